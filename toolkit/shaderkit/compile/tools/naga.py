"""naga, and reading what it says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shaderkit.compile.tools.run import run

_PLACE = re.compile(r"┌─ .*?:(\d+):\d+")
_EXCERPT = re.compile(r"^\s*(\d+) [│╭]")
_LABEL = re.compile(r"^\s+│[ │╭╰─^'-]*(.*)")
_HANDLE = re.compile(r" ?(?:naga::(?:\w+::)*\w+ )?\[\d+\]")
_NAMELESS = re.compile(r"\b(Call|Bindings) (?:to|for) \[\d+\]")


@dataclass
class RejectionError(Exception):
    message: str
    line: int | None
    """In the text that naga was given."""


def translate(data: bytes, suffix: str, output: str, arguments: Sequence[str] = ()) -> bytes:
    """With no `output` it only validates. Raises `RejectionError`."""
    files = [f"in{suffix}", *([output] if output else [])]
    answer = run("naga", [*arguments, *files], {files[0]: data}, output)
    if not answer.ok:
        raise _rejection(answer.log)
    return answer.output


def _rejection(log: str) -> RejectionError:
    log = re.sub(r"^\[(WARN|INFO|ERROR naga::valid).*\n(?:[ \t].*\n)*", "", log, flags=re.MULTILINE)
    log = re.sub(r"Could not parse WGSL:|Generating \S+ output requires.*", "", log)
    parts, labelled = [], []
    line = None
    for row in log.splitlines():
        if excerpt := _EXCERPT.match(row):
            line = int(excerpt[1])
        elif label := _LABEL.match(row):
            labelled.append(line)
            if "naga::" not in label[1] and re.search(r"\w", label[1]):
                parts.append(label[1])
        elif re.search(r"\w", row) and "┌─" not in row:
            parts.append(re.sub(r"^\s*(error: |= (note: )?)?", "", row))
    texts = [_HANDLE.sub("", _NAMELESS.sub(r"\1", part)).strip(": ") for part in parts]
    message = ": ".join(t for i, t in enumerate(texts) if not any(t in seen for seen in texts[:i]))
    place = _PLACE.search(log)
    # A validation error starts at the whole function; its last label is the culprit.
    if labelled and " is invalid" in message.partition(":")[0]:
        return RejectionError(f"naga: {message}", labelled[-1])
    return RejectionError(f"naga: {message}", int(place[1]) if place else None)
