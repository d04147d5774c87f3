"""Dawn, Chrome's WebGPU, as the judge of standard WGSL."""

import re

from shaderkit.compile.tools.run import run
from shaderkit.compile.wgsl.tokens import LINE_BREAKS

UNCHECKED = (
    'unchecked for browsers: Dawn is missing or does not load (pip install "shaderkit[dawn]")'
)


def objection(text: str) -> tuple[str, int | None] | None:
    """Dawn's message and the line of the text, if it rejects it. Raises `UnavailableError`."""
    answer = run("dawn", ["in.wgsl"], {"in.wgsl": text.encode()})
    if answer.ok:
        return None
    if found := re.search(r":(\d+):\d+ error: (.*)", answer.log):
        return f"Dawn: {found[2]}", _line(text, int(found[1]))
    return f"Dawn: {answer.log.strip().splitlines()[0]}", None


def _line(text: str, number: int) -> int:
    """Dawn counts each of WGSL's line breaks, and editors only newlines."""
    return 1 + re.findall(f"[{LINE_BREAKS}]", text)[: number - 1].count("\n")
