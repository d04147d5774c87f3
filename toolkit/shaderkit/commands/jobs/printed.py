"""What specs print in a job's process, kept so that it comes out in the order of the tasks."""

import sys
import tempfile
from functools import cache
from typing import IO


@cache
def _file() -> IO[str]:
    """A real file, and always the same: a spec may reconfigure it, or hand it to `logging`."""
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")


def capture() -> None:
    sys.stdout = _file()


def take() -> str:
    """All since the last time."""
    sys.stdout.flush()
    file = _file()
    file.seek(0)
    text = file.read()
    file.seek(0)
    file.truncate()
    return text
