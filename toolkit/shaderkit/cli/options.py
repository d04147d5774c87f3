"""Arguments that several commands take."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from shaderkit.model.names import BACKENDS, DEFAULT_TIMEOUT, PROFILES
from shaderkit.toolchain.machine import blas_threads

Decorated = TypeVar("Decorated", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


def _positive(context: click.Context, option: click.Parameter, value: float | None) -> Any:
    if value is not None and not value > 0:
        raise click.BadParameter(f"{value} is not above 0")
    return value


def _one_thread_a_job(context: click.Context, option: click.Parameter, value: int | None) -> Any:
    """Before numpy loads, and for any -j: how a BLAS rounds depends on its number of threads."""
    os.environ.update({**blas_threads(1), **os.environ})
    return value


paths = click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
keywords = click.option(
    "-k",
    "keywords",
    multiple=True,
    metavar="TEXT",
    help="Only kernels with TEXT in their name, or the variant NAME[MACRO=VALUE]. Repeatable.",
)
backends = click.option(
    "-b",
    "--backend",
    "backends",
    multiple=True,
    type=click.Choice(BACKENDS),
    help="Repeatable. Default: the `backends` setting, else all that this machine has.",
)
profiles = click.option(
    "--profile",
    "profiles",
    multiple=True,
    metavar="NAME",
    help=f"A class of device that the kernels must work on: {', '.join(PROFILES)}, or a file. "
    "Repeatable. Default: the `profiles` setting.",
)
device = click.option("--device", metavar="TEXT", help="Use the device with TEXT in its name.")
seed = click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Default: a new one.")
against = click.option(
    "--against", metavar="GIT_REF", help="Also compare with the shaders at GIT_REF."
)
timeout = click.option(
    "--timeout",
    type=float,
    callback=_positive,
    metavar="SECONDS",
    help=f"For one case on one backend. Default: {DEFAULT_TIMEOUT:g}.",
)
jobs = click.option(
    "-j",
    "jobs",
    type=click.IntRange(min=1),
    callback=_one_thread_a_job,
    metavar="N",
    help="How many to run side by side. Default: the cores, as far as memory allows.",
)
include = click.option(
    "-I",
    "include",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder for includes and imports. Repeatable.",
)


def reports(*formats: str) -> Callable[[Decorated], Decorated]:
    names = {
        "json": "a JSON",
        "junit": "a JUnit XML",
        "sarif": "a SARIF",
        "html": "an HTML",
        "lcov": "an LCOV coverage",
    }

    def decorate(command: Decorated) -> Decorated:
        for each in reversed(formats):
            text = f"Write {names[each]} report; - is standard output."
            command = click.option(f"--{each}", type=FILE, help=text)(command)
        return command

    return decorate


def assignments(
    *flags: str,
    convert: Callable[[str], Any],
    bare: str | None = None,
    names: str = r"\w+",
    **details: Any,
) -> Callable[[Decorated], Decorated]:
    """A repeatable NAME=VALUE option, as a dict. `bare` is the value of a lone NAME."""

    def parse(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
        parsed = {}
        for text in given:
            name, equals, value = text.partition("=")
            try:
                if not re.fullmatch(names, name) or (not equals and bare is None):
                    raise ValueError
                parsed[name] = convert(value if equals else bare or "")
            except ValueError:
                raise click.BadParameter(f"{text!r} is not {option.metavar}") from None
        return parsed

    return click.option(*flags, multiple=True, callback=parse, **details)


defines = assignments(
    "-D",
    "defines",
    convert=str,
    bare="1",
    names=r"\w+(\([\w\s,.]*\))?",
    metavar="NAME=VALUE",
    help="Define a macro, which may have parameters: 'F(x)=(2 * x)'. Repeatable.",
)
preamble = click.option(
    "--preamble",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Text that the host puts before each shader.",
)


def number(text: str) -> bool | int | float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text, 0)
    except ValueError:
        return float(text)


constants = assignments(
    "--constant",
    "constants",
    convert=number,
    metavar="NAME=NUMBER",
    help="Fix an override or specialization constant, by name or id. Repeatable.",
)


def _extents(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,8}(, ?[1-9][0-9]{0,8}){0,2}", text):
        raise click.BadParameter(f"{text!r} is not one to three numbers above 0, such as 8,8,1")
    return (*map(int, text.split(",")), 1, 1)[:3]


workgroup_size = click.option(
    "--workgroup-size",
    callback=_extents,
    metavar="X,Y,Z",
    help="For shaders that leave it to their host.",
)


def joined(context: click.Context, option: click.Parameter, parts: tuple[str, ...]) -> str | None:
    return ",".join(parts) if parts else None


shape = click.option(
    "--shape",
    multiple=True,
    callback=joined,
    metavar="NAME=VALUE,...",
    help="Hold these arguments fixed. Repeatable.",
)


def shard(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])
