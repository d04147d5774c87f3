"""Dawn, Chrome's WebGPU, as the judge of standard WGSL."""

import re

from shaderkit.compile.tools.run import run

UNCHECKED = (
    "unchecked for browsers: Dawn is missing or does not load (pip install 'shaderkit[dawn]')"
)


def objection(text: str) -> tuple[str, int | None] | None:
    """Dawn's message and the line of the text, if it rejects it. Raises `UnavailableError`."""
    answer = run("dawn", ["in.wgsl"], {"in.wgsl": text.encode()})
    if answer.ok:
        return None
    if found := re.search(r":(\d+):\d+ error: (.*)", answer.log):
        return f"Dawn: {found[2]}", int(found[1])
    return f"Dawn: {answer.log.strip().splitlines()[0]}", None
