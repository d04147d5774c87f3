"""What passes between the scheduler and a job's process, pickled."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shaderkit.backends.pool import Pool
from shaderkit.toolchain.contention import Stage

ShowStatus = Callable[[str], None]
"""Takes what a task is doing just now."""


@dataclass(frozen=True)
class Assignment:
    function: Callable[[Any, Pool, ShowStatus], Any]
    item: Any
    is_shared: bool
    """Whether other tasks may run meanwhile."""


@dataclass(frozen=True)
class Completion:
    value: Any = None
    error: Exception | None = None
    printed: str = ""
    suspected: bool = False
    """Whether it met a fault that contention can cause."""
    death: str | None = None
    """How its process ended, if it did."""


Message = str | Stage | Completion
"""From the process. A string is a status."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """A spec's own kind of number or string, such as an `IntEnum`, goes as a plain one."""
        for plain in (int, float, str):
            if isinstance(value, plain) and not type(value).__module__.startswith("shaderkit."):
                return plain, plain.__getnewargs__(value)  # type: ignore[arg-type]
        return NotImplemented


def pickled(value: Message | Assignment | None) -> bytes:
    _Pickler(data := io.BytesIO()).dump(value)
    return data.getvalue()
