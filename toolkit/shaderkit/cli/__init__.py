"""The command line: parses arguments and calls the rest. Slow imports wait until a command runs."""

import click

from shaderkit.cli import bare, checking, profiling, starting
from shaderkit.version import __version__


@click.group(
    commands=[bare.check, *checking.COMMANDS, profiling.profile, *starting.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "--version", message="shaderkit %(version)s")
def main() -> None:
    """Translate, validate and benchmark GPU compute shaders.

    \b
    Example:
      shaderkit init && shaderkit validate

    Exit status: 0 when something ran and all of it passed, 1 for a finding, 2 for a wrong call or
    a broken spec or tool.
    """
