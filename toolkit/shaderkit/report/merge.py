"""One report from those of a run's shards."""

from collections.abc import Sequence

from shaderkit.errors import UsageError
from shaderkit.model.result import Report


def merge(reports: Sequence[Report]) -> Report:
    """A shard that is missing fails the whole, since its kernels did not run."""
    if len(commands := {report.command for report in reports}) > 1:
        raise UsageError(f"these reports are of different commands: {', '.join(sorted(commands))}")
    shards = dict.fromkeys((r.selection, *r.shard) for r in reports if r.shard)
    runs = dict.fromkeys((selection, count) for selection, _, count in shards)
    differing = "; the reports differ in their kernels, backends, profiles or number of shards"
    missing = dict.fromkeys(
        f"the report of shard {index}/{count} is missing{differing * (len(runs) > 1)}"
        for selection, count in runs
        for index in range(1, count + 1)
        if (selection, index, count) not in shards
    )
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
