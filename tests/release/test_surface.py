"""Programs are written against surface.txt. A line may be added to it, but never taken out."""

import inspect
from pathlib import Path

import click

import shaderkit as sk
from shaderkit.cli import main


def arguments(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"position {position}"
        default = "" if each.default is each.empty else f" = {each.default!r}"
        yield f"{name}({each.name}{default}), {place}"


def surface():
    for name in sk.__all__:
        yield f"sk.{name}"
        if inspect.isfunction(member := getattr(sk, name)):
            yield from arguments(f"sk.{name}", member)
    for name, member in vars(sk.Case).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            yield from arguments(f"Case.{name}", member)
    for name, command in main.commands.items():
        yield f"shaderkit {name}"
        options = (each for each in command.params if isinstance(each, click.Option))
        yield from (f"shaderkit {name} {flag}" for option in options for flag in option.opts)


def test_the_public_surface_is_the_recorded_one():
    recorded = Path(__file__).with_name("surface.txt").read_text().splitlines()
    assert sorted(surface()) == recorded
