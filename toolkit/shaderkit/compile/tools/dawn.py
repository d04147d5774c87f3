"""Dawn, Chrome's WebGPU, as the judge of standard WGSL."""

import re

from shaderkit.compile.tools.run import run
from shaderkit.compile.tools.versions import version_of

UNCHECKED = "unchecked for browsers: Dawn is not installed (pip install 'shaderkit[dawn]')"


def is_installed() -> bool:
    return version_of("dawn") is not None


def objection(text: str) -> tuple[str, int | None] | None:
    """Dawn's message and the line of the text, if it rejects it."""
    answer = run("dawn", ["in.wgsl"], {"in.wgsl": text.encode()})
    if answer.ok:
        return None
    if found := re.search(r":(\d+):\d+ error: (.*)", answer.log):
        return f"Dawn: {found[2]}", int(found[1])
    return f"Dawn: {answer.log.strip().splitlines()[0]}", None
