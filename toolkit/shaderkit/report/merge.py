"""One report from those of a run's shards."""

from collections.abc import Sequence

from shaderkit.errors import UsageError
from shaderkit.model.result import Report


def merge(reports: Sequence[Report]) -> Report:
    """A shard that is missing fails the whole, since its kernels did not run."""
    if len(commands := {report.command for report in reports}) > 1:
        raise UsageError(f"these reports are of different commands: {', '.join(sorted(commands))}")
    shards = {report.shard for report in reports if report.shard}
    if len(counts := {count for _, count in shards}) > 1:
        raise UsageError(f"these reports are of runs with {sorted(counts)} shards")
    missing = [
        f"the report of shard {index}/{count} is missing"
        for count in counts
        for index in range(1, count + 1)
        if (index, count) not in shards
    ]
    seeds = {report.seed for report in reports}
    results = {repr(result): result for report in reports for result in report.results}
    return Report(
        reports[0].command,
        tuple(results.values()),
        max(2 * bool(missing), *(report.exit_code for report in reports)),
        seeds.pop() if len(seeds) == 1 else None,
        {name: version for report in reports for name, version in report.tools.items()},
        (*dict.fromkeys(text for report in reports for text in report.problems), *missing),
        tuple(dict.fromkeys(text for report in reports for text in report.notes)),
    )
