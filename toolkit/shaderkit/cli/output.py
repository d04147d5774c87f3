"""The edge of the program: errors become messages, and reports become files and an exit status."""

import gc
import importlib
import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import NoReturn, TextIO

import click

from shaderkit import system
from shaderkit.errors import ShaderkitError, UsageError
from shaderkit.files import shown, write_atomically
from shaderkit.gate import verdict
from shaderkit.model.names import SOURCE_SUFFIXES
from shaderkit.model.result import Report
from shaderkit.report.terminal import Terminal
from shaderkit.report.wording import printable

_FORMATS = {
    "json": "json_format",
    "junit": "junit",
    "sarif": "sarif",
    "html": "html",
    "lcov": "lcov",
}
_SECONDS_TO_STOP = 2
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, a compile spends much of its time scanning modules that are still in use."""


@contextmanager
def guarded() -> Iterator[None]:
    """Ends the program with a short message for each error that is not a bug."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    sys.unraisablehook = _interrupt_again
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=system.redirected_encoding(), errors="backslashreplace")
    _keep_hypothesis_out_of_the_project()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    except ShaderkitError as error:
        _fail(str(error))
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        _fail(f"{shown(error.filename)}: {error.strerror}" if error.filename else str(error))
    except UnicodeEncodeError as error:
        _fail(f"{error.object[:300]} cannot be written in {error.encoding}; set PYTHONUTF8=1")
    except KeyboardInterrupt:
        _fail("interrupted", verdict.INTERRUPTED)


def _interrupt(*_: object) -> NoReturn:
    """Then ignores Ctrl-C for a moment, since a second one would cut the clean-up short."""
    until = time.monotonic() + _SECONDS_TO_STOP
    signal.signal(signal.SIGINT, lambda *_: time.monotonic() > until and _interrupt())
    raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer or a garbage-collection hook."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, system.interrupt).start()
    else:
        sys.__unraisablehook__(lost)


def _fail(message: str, code: int = verdict.BROKEN) -> NoReturn:
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(code)


def _keep_hypothesis_out_of_the_project() -> None:
    from shaderkit.toolchain.folders import cache_folder

    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache_folder() / "hypothesis"))


def say(text: str) -> None:
    click.echo(printable(text))


def _terminal_on(stream: TextIO) -> Terminal:
    is_terminal = stream.isatty() and os.environ.get("TERM") != "dumb"
    colour = not os.environ.get("NO_COLOR") and (is_terminal or bool(os.environ.get("FORCE_COLOR")))
    return Terminal(stream, colour, live=is_terminal)


def run(command: Callable[[Terminal], Report], files: Mapping[str, Path | None]) -> NoReturn:
    """Runs a command that gives a report; `files` says where to write it, by format."""
    wanted = {name: path for name, path in files.items() if path}
    stream = sys.stderr if Path("-") in wanted.values() else sys.stdout
    terminal = _terminal_on(stream)
    with guarded():
        if len({path.resolve() for path in wanted.values()}) < len(wanted):
            raise UsageError("two reports are to be written to one file")
        for name, path in wanted.items():
            if path.suffix.lower() in (*SOURCE_SUFFIXES, ".py"):
                raise UsageError(f"--{name} takes the file to write, and {shown(path)} is a source")
        with _github_commands_off(stream), redirect_stdout(stream):
            try:
                report = command(terminal)
            finally:
                terminal.close()
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C would lose the reports
            unwritten = [_write(name, path, report) for name, path in wanted.items()]
            terminal.finish(report)
        _tell_github(report, stream)
        if any(unwritten):
            _fail("\n".join(filter(None, unwritten)))
    sys.exit(report.exit_code)


def _write(name: str, path: Path, report: Report) -> str | None:
    """Gives the reason if it cannot."""
    text: str = importlib.import_module(f"shaderkit.report.{_FORMATS[name]}").render(report)
    data = text.encode(errors="backslashreplace")
    try:
        if path == Path("-"):
            click.echo(data, sys.__stdout__, nl=False)
        else:
            write_atomically(path, data)
    except OSError as error:
        return f"{shown(path)} cannot be written: {error.strerror}"
    return None


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


@contextmanager
def _github_commands_off(stream: TextIO) -> Iterator[None]:
    """Keeps the runner from obeying a line of a shader or a message as a workflow command."""
    token = os.urandom(16).hex()
    if _on_github():
        click.echo(f"::stop-commands::{token}", stream)
    try:
        yield
    finally:
        if _on_github():
            click.echo(f"::{token}::", stream)


def _tell_github(report: Report, stream: TextIO) -> None:
    from shaderkit.report import github

    for annotation in github.annotations(report) if _on_github() else ():
        click.echo(annotation, stream)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("ab") as summary:
            summary.write(github.summary(report, summary.tell()).encode())
