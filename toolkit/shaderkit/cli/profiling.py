"""The `profile` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shaderkit.cli import options

if TYPE_CHECKING:
    from shaderkit.model.result import Report
    from shaderkit.report.terminal import Terminal


@click.command()
@options.paths
@options.keywords
@options.shape
@options.reports("json", "html")
def profile(json: Path | None, html: Path | None, **given: Any) -> None:
    """Count idle lanes, bank conflicts and wasted sectors by line.

    It simulates a few workgroups of each kernel's first `bench` shape, and needs no GPU.

    \b
    Example:
      shaderkit profile -k softmax --shape cols=4096 --html profile.html
    """
    from shaderkit.backends.pool import Pool
    from shaderkit.cli import output
    from shaderkit.commands import profile
    from shaderkit.settings import load_settings

    def command(terminal: "Terminal") -> "Report":
        arguments = profile.ProfileArguments(**given)
        with Pool() as pool:
            return profile.profile(arguments, load_settings(), pool, terminal)

    output.run(command, {"json": json, "html": html})
