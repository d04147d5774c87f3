"""The commands that give a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shaderkit.cli import options
from shaderkit.errors import UsageError
from shaderkit.model.names import BACKENDS, DEFAULT_CASES, TARGETS

if TYPE_CHECKING:
    from shaderkit.model.result import Report
    from shaderkit.report.terminal import Terminal


def _report_files(given: dict[str, Any]) -> dict[str, Path | None]:
    return {name: given.pop(name, None) for name in ("json", "junit", "sarif", "html", "lcov")}


@click.command()
@options.paths
@options.keywords
@options.backends
@options.profiles
@options.device
@click.option(
    "--cases",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Cases to draw for each variant, besides its examples. Default: {DEFAULT_CASES}.",
)
@options.seed
@options.shape
@click.option("--replay", metavar="TOKEN", help="Run the one case that a finding names.")
@options.timeout
@click.option("--strict", is_flag=True, help="Fail on a skip.")
@click.option("--fail-fast", is_flag=True, help="Stop after the first variant that fails.")
@options.against
@click.option("--changed", metavar="GIT_REF", help="Only kernels touched since GIT_REF.")
@click.option("--shard", metavar="I/N", callback=options.shard, help="The Ith of N parts.")
@options.jobs
@options.reports("json", "junit", "sarif", "html", "lcov")
def validate(device: str | None, seed: int | None, backends: Sequence[str], **given: Any) -> None:
    """Check kernels against their references on every backend.

    PATH is a spec file or a folder of them; the default is shaders/, or the `paths` setting.

    \b
    Example:
      shaderkit validate shaders/softmax -b sim -b vulkan --cases 200
    """
    from shaderkit.backends.pool import Pool
    from shaderkit.backends.registry import REGISTRY
    from shaderkit.cli import output
    from shaderkit.settings import load_settings

    if given["shape"] is not None and given["replay"] is not None:
        raise click.UsageError("--replay fixes the shape, so it cannot go with --shape")
    files, profiles = _report_files(given), given.pop("profiles")

    def command(terminal: "Terminal") -> "Report":
        settings = load_settings().with_profiles(profiles)
        requested = backends or settings.backends
        if files["lcov"] and not any(REGISTRY[b].records_coverage for b in requested or BACKENDS):
            raise UsageError("--lcov needs the simulator, which records coverage; add -b sim")
        with Pool(device) as pool:
            pool.start(requested or BACKENDS)  # they boot while the rest is imported
            from shaderkit.commands import validate
            from shaderkit.validate.search.variant import run_seed

            arguments = validate.ValidateArguments(seed=run_seed(seed), backends=requested, **given)
            return validate.validate(arguments, settings, pool, terminal)

    output.run(command, files)


@click.command()
@options.paths
@click.option("--replay", required=True, metavar="TOKEN", help="The case that a finding names.")
@click.option("--at", metavar="ELEMENT", help="Such as 'y[0,8]'. Default: the worst.")
@click.option(
    "--print",
    "prints",
    multiple=True,
    metavar="FILE:LINE:NAME",
    help="Show a variable each time that the line has run. Repeatable.",
)
@click.option(
    "--all-invocations", is_flag=True, help="Print for all, not only those that fed the element."
)
@click.option("--dump", type=options.FILE, metavar="FILE.npz", help="Write the case for numpy.")
@options.against
@options.profiles
@options.timeout
@options.reports("json", "html")
def explain(profiles: Sequence[str], **given: Any) -> None:
    """Replay one case on the simulator, and show how one element came by its value.

    \b
    Example:
      shaderkit explain shaders/softmax --replay TOKEN --at 'y[0,8]' --print softmax.wgsl:17:sum
    """
    from shaderkit.backends.pool import Pool
    from shaderkit.cli import output
    from shaderkit.commands import explain
    from shaderkit.settings import load_settings

    files = _report_files(given)

    def command(terminal: "Terminal") -> "Report":
        settings = load_settings().with_profiles(profiles)
        with Pool() as pool:
            return explain.explain(explain.ExplainArguments(**given), settings, pool, terminal)

    output.run(command, files)


@click.command("compile")
@options.paths
@click.option(
    "-t",
    "--target",
    "targets",
    multiple=True,
    type=click.Choice(TARGETS),
    help="Repeatable. Default: wgsl, spirv and glsl.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Default: build/shaders.",
)
@options.defines
@options.include
@options.preamble
@options.constants
@options.workgroup_size
@options.assignments(
    "--array-length",
    "array_lengths",
    convert=int,
    metavar="NAME=N",
    help="The length of an unsized array of buffers. Repeatable.",
)
@options.profiles
@click.option("--check", is_flag=True, help="Write nothing; fail if the outputs are stale.")
@click.option("--verify", is_flag=True, help="Run each source and its output on sim, and compare.")
@options.reports("json")
def compile_(profiles: Sequence[str], **given: Any) -> None:
    """Translate shaders across WGSL, SPIR-V and GLSL.

    PATH is a spec file, a shader, or a folder of either.

    \b
    Example:
      shaderkit compile blur.comp -t wgsl -D RADIUS=3 -o web/shaders
    """
    from shaderkit.cli import output
    from shaderkit.commands.compile import CompileArguments, compile_paths
    from shaderkit.settings import load_settings

    files = _report_files(given)

    def command(terminal: "Terminal") -> "Report":
        settings = load_settings().with_profiles(profiles)
        return compile_paths(CompileArguments(**given), settings, terminal)

    output.run(command, files)


@click.command()
@options.paths
@options.keywords
@options.backends
@options.device
@click.option("--label", metavar="TEXT", help="Only the bench shapes with TEXT in their label.")
@options.timeout
@click.option("--baseline", type=options.FILE, help="Fail on a slowdown against this JSON report.")
@click.option("--against", metavar="GIT_REF", help="Time the shaders at GIT_REF too, in turns.")
@options.reports("json", "html")
def bench(device: str | None, **given: Any) -> None:
    """Time each kernel's `bench` shapes on every backend.

    \b
    Example:
      shaderkit bench -k softmax --json today.json --baseline main.json
    """
    from shaderkit.backends.pool import Pool
    from shaderkit.cli import output
    from shaderkit.commands import bench
    from shaderkit.settings import load_settings

    files = _report_files(given)

    def command(terminal: "Terminal") -> "Report":
        with Pool(device) as pool:
            return bench.bench(bench.BenchArguments(**given), load_settings(), pool, terminal)

    output.run(command, files)


@click.command()
@options.paths
@options.keywords
@click.option(
    "--mutants",
    type=click.IntRange(min=1),
    default=100,
    metavar="N",
    help="The most to try for each kernel; a sample where there are more. Default: 100.",
)
@options.seed
@options.jobs
@options.reports("json", "html")
def mutate(seed: int | None, **given: Any) -> None:
    """Plant small faults, and list those that the spec misses.

    \b
    Example:
      shaderkit mutate -k softmax
    """
    from shaderkit.cli import output
    from shaderkit.commands import mutate
    from shaderkit.settings import load_settings
    from shaderkit.validate.search.variant import run_seed

    files = _report_files(given)
    arguments = mutate.MutateArguments(seed=run_seed(seed), **given)
    output.run(lambda terminal: mutate.mutate(arguments, load_settings(), terminal), files)


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.FILE, metavar="REPORT...")
@options.reports("json", "junit", "sarif", "html", "lcov")
def merge(reports: Sequence[Path], **files: Path | None) -> None:
    """Join the JSON reports of shards; exit as the whole run would.

    \b
    Example:
      shaderkit merge shard-*.json --html report.html
    """
    from shaderkit.cli import output
    from shaderkit.report import json_format, merge

    def command(terminal: "Terminal") -> "Report":
        report = merge.merge([json_format.load(path) for path in reports])
        terminal.replay(report)
        if files["lcov"] and not any(result.coverage for result in report.results):
            terminal.note("these reports hold no coverage, so the LCOV file is empty")
        return report

    output.run(command, files)


COMMANDS = (validate, explain, compile_, bench, mutate, merge)
