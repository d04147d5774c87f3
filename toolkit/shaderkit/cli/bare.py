"""The command for shaders that have no spec."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from shaderkit.cli import options

if TYPE_CHECKING:
    from shaderkit.model.result import Report
    from shaderkit.report.terminal import Terminal

_REPORTS = ("json", "junit", "sarif", "html", "lcov")


@click.command()
@options.paths
@options.defines
@options.include
@options.preamble
@options.constants
@options.profiles
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="Of the data. Default: 0."
)
@click.option("--replay", metavar="TOKEN", help="Run the one launch that a finding names.")
@click.option("--changed", metavar="GIT_REF", help="Only shaders touched since GIT_REF.")
@options.jobs
@options.reports(*_REPORTS)
def check(profiles: Sequence[str], **given: Any) -> None:
    """Find races and other faults in shaders that have no spec.

    PATH is a shader or a folder of them; the default is shaders/, or the `paths` setting. The
    launches are made up, so buffers and computed values go unchecked.

    \b
    Example:
      shaderkit check src/shaders -D WG_SIZE=64 --profile webgpu
    """
    from shaderkit.cli import output
    from shaderkit.commands import check
    from shaderkit.settings import load_settings

    files = {name: given.pop(name) for name in _REPORTS}

    def command(terminal: "Terminal") -> "Report":
        settings = load_settings().with_profiles(profiles)
        return check.check(check.CheckArguments(**given), settings, terminal)

    output.run(command, files)
