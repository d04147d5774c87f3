"""Pointing at the user's line of Python, never at shaderkit's or a library's."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from shaderkit.errors import Discard, ShaderkitError
from shaderkit.model.plan import Place
from shaderkit.toolchain.watchdog import Overdue

STOPS = (KeyboardInterrupt, Discard, Overdue)
"""All else that user code raises is its fault, also `SystemExit` and pytest's outcomes."""
_FOREIGN = (
    str(Path(__file__).parent.parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)


def is_users(file: str) -> bool:
    return (
        Path(file).is_absolute() and not file.startswith(_FOREIGN) and "site-packages" not in file
    )


def caller() -> Place:
    """The nearest line outside shaderkit that led here."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_FOREIGN[0] + os.sep):
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def at(place: Place, message: str) -> str:
    return f"{place}: {message}"


def place_of(error: BaseException) -> Place | None:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Place(error.filename, error.lineno)
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    return nearest((frame.f_code.co_filename, line) for frame, line in frames)


def nearest(stack: Iterable[tuple[str, int]]) -> Place | None:
    return next((Place(file, line) for file, line in stack if is_users(file)), None)


def summary(error: BaseException) -> str:
    text = (error.msg if isinstance(error, SyntaxError) else str(error)).strip()
    if isinstance(error, ShaderkitError):
        return text
    if text.endswith("cannot contain null bytes"):
        return "Python cannot read a module that this line imports; save it as UTF-8"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def describe(error: BaseException, fallback: Place) -> str:
    """An exception from the user's code, as one message."""
    return at(place_of(error) or fallback, summary(error))
