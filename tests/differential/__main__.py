"""`PYTHONPATH=tests python -m differential 0 2000` runs those seeds on every backend."""

import os
import tempfile
from pathlib import Path

import click

from differential.generator import SIZE, generate
from differential.reducer import reduce
from differential.runner import disagreements, source_of
from support import ALL_BACKENDS


@click.command()
@click.argument("first", type=int)
@click.argument("count", type=int, default=1)
@click.option(
    "-b", "backends", multiple=True, type=click.Choice(ALL_BACKENDS), default=ALL_BACKENDS
)
@click.option("--size", default=SIZE, help="About how many statements a program draws.")
@click.option("--reduce/--no-reduce", "reduces", default=True, help="Cut failing programs down.")
def main(first, count, backends, size, reduces):
    """Runs COUNT generated programs, from the seed FIRST on, and prints those that fail."""
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHADERKIT_CACHE"] = folder
        for seed in range(first, first + count):
            shader = generate(seed, size)
            found = disagreements(shader, backends, Path(folder))
            click.echo(f"seed {seed} ({shader.language}): {'FAIL' if found else 'pass'}")
            if found:
                failed += 1
                click.echo("\n".join(f"seed {seed} on {each}" for each in found))
                if reduces:
                    reduce(shader, found[0], Path(folder))
                click.echo(source_of(shader))
    click.echo(f"{count - failed} of {count} programs pass on {', '.join(backends)}")
    raise SystemExit(bool(failed))


main()
