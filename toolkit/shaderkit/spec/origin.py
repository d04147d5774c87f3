"""Pointing at the user's line of Python, never at shaderkit's or a library's."""

import sys
import sysconfig
import traceback
from pathlib import Path
from types import FrameType

from shaderkit.errors import ShaderkitError
from shaderkit.files import shown
from shaderkit.model.plan import Place

_FOREIGN = (
    str(Path(__file__).parent.parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<",
)


def caller() -> Place:
    """The line that called the function that calls this."""
    frame: FrameType = sys._getframe(2)
    return Place(frame.f_code.co_filename, frame.f_lineno)


def at(place: Place, message: str) -> str:
    return f"{shown(place.file)}:{place.line}: {message}"


def place_of(error: BaseException) -> Place | None:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Place(error.filename, error.lineno)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file = frame.f_code.co_filename
        if not file.startswith(_FOREIGN) and "site-packages" not in file:
            return Place(file, line)
    return None


def summary(error: BaseException) -> str:
    text = (error.msg if isinstance(error, SyntaxError) else str(error)).strip()
    if isinstance(error, ShaderkitError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def describe(error: BaseException, fallback: Place) -> str:
    """An exception from the user's code, as one message."""
    return at(place_of(error) or fallback, summary(error))
