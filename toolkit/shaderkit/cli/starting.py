"""The commands for starting out and looking around."""

import sys
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from shaderkit.cli import options
from shaderkit.model.names import BACKENDS


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(file_okay=False, path_type=Path), metavar="[DIR]"
)
def init(folder: Path) -> None:
    """Write a small working project; overwrite nothing.

    \b
    Example:
      shaderkit init && shaderkit validate
    """
    from shaderkit.cli.output import guarded, say
    from shaderkit.files import shown
    from shaderkit.scaffold.project import write_project

    with guarded():
        for path, written in write_project(folder):
            say(f"{'wrote' if written else 'kept '} {shown(path)}")
        say("\nNext: `shaderkit validate`, then `shaderkit new SHADER` for a shader of your own.")


@click.command()
@click.argument(
    "paths",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="SHADER_OR_FOLDER...",
)
@options.defines
@options.include
@options.preamble
def new(paths: Sequence[Path], **given: Any) -> None:
    """Write a spec beside each shader, which runs as it is; overwrite nothing.

    \b
    Example:
      shaderkit new shaders/rope.comp -D DIM=128
    """
    from shaderkit.cli.output import guarded, say
    from shaderkit.commands.new import write_drafts
    from shaderkit.commands.sources import SourceFlags
    from shaderkit.errors import UsageError
    from shaderkit.report.terminal import Terminal
    from shaderkit.report.wording import printable

    outcomes = set()
    with guarded():
        quiet = Terminal(sys.stdout, colour=False, live=False)
        for each in write_drafts(paths, SourceFlags(**given), quiet):
            outcomes.add(each.outcome)
            if each.outcome == "error":
                click.echo(f"error: {printable(each.text)}", err=True)
            else:
                say(f"{each.outcome:5} {each.text}")
            for warning in each.warnings:
                say(f"  warning: {warning}")
        if "wrote" in outcomes:
            say("\nNext: run `shaderkit validate`, then check the TODOs and add a reference.")
        elif outcomes <= {"skip"}:
            raise UsageError("no shader was found that a spec could be written for")
    sys.exit(2 if "error" in outcomes else 0)


@click.command("list")
@options.paths
@options.keywords
def list_(paths: Sequence[Path], keywords: Sequence[str]) -> None:
    """Show which backends can run each kernel, and what it needs.

    \b
    Example:
      shaderkit list -k attention
    """
    from shaderkit.cli.output import guarded, say
    from shaderkit.commands import listing
    from shaderkit.settings import load_settings

    with guarded():
        rows = list(listing.rows(paths, keywords, load_settings()))
        width = max(6, *(len(row.title) for row in rows))
        say(f"{'kernel':{width}}  {''.join(f'{name:8}' for name in BACKENDS)}spec")
        for row in rows:
            say(f"{row.title:{width}}  {''.join(f'{c:8}' for c in row.cells.values())}{row.spec}")
            for reason, group in groupby(row.reasons, row.reasons.get):
                say(f"  {', '.join(group)}: {reason}")
        if table := [{"kernel": row.title, **row.needs} for row in rows if row.needs]:
            say("")
            widths = {head: max(len(head), *(len(row[head]) for row in table)) for head in table[0]}
            for cells in ({head: head for head in widths}, *table):
                say("  ".join(cells[head].ljust(size) for head, size in widths.items()).rstrip())
    sys.exit(2 if any("error" in row.cells.values() for row in rows) else 0)


@click.command()
@options.device
@click.option(
    "--write-profile", "file", type=options.FILE, help="Only write a profile of the device."
)
def doctor(device: str | None, file: Path | None) -> None:
    """List tools, devices and features, and how to get what is missing.

    \b
    Example:
      shaderkit doctor --write-profile laptop.toml
    """
    from shaderkit.cli.output import guarded, say
    from shaderkit.commands.doctor import examine, write_profile

    healthy = True
    with guarded():
        if file:
            say(write_profile(file, device))
            return
        for topic, items in groupby(examine(device), lambda item: item.topic):
            say(topic)
            for item in items:
                healthy &= not item.is_needed
                say(f"  {' ' if item.present else '!'} {item.name:11}{item.text}")
    sys.exit(0 if healthy else 1)


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would be installed.")
@click.option("--validation-layers", is_flag=True, help="Also the Khronos Vulkan layers.")
def setup(dry_run: bool, validation_layers: bool) -> None:
    """Install the compilers and software drivers that this machine lacks.

    They come from conda-forge where micromamba, mamba or conda exists, else from the system's
    packages; cargo builds naga. A real GPU stays in use.

    \b
    Example:
      shaderkit setup --dry-run
    """
    from shaderkit.cli.output import guarded, say
    from shaderkit.commands import setup

    with guarded():
        setup.setup(say, dry_run=dry_run, validation_layers=validation_layers)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in a shell.

    \b
    Example:
      eval "$(shaderkit completion bash)"
    """
    from click.shell_completion import shell_complete

    root = context.find_root().command
    shell_complete(root, {}, "shaderkit", "_SHADERKIT_COMPLETE", f"{shell}_source")


COMMANDS = (init, new, list_, doctor, setup, completion)
