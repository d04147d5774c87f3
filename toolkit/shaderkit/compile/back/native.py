"""What Metal's and Direct3D's languages share. No compiler of theirs checks the result."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from shaderkit.compile.back import common
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import features
from shaderkit.compile.tools import cache
from shaderkit.model.artifact import Artifact, Feature, Resource, Slot

_NOT_VALIDATED = (
    "not validated: no compiler for this language has checked it, and no GPU has run it"
)
_ZEROING = re.compile(r"^    if .*\{\n(?: {8}.*\n)*    \}\n    .*[bB]arrier.*\n", re.MULTILINE)
"""naga's entry points only pass the built-ins on, so this is their one `if`."""


def lowered(context: LoweringContext) -> frozenset[Feature]:
    common.lower(context)
    context.program.warnings.append(_NOT_VALIDATED)
    return context.require(features.of_lowered_code(context.editor))


def without_serial_zeroing(text: str, entry_marker: str) -> str:
    """naga has one invocation zero all workgroup memory. What must be zero is, in parallel."""
    entry_point = re.compile(rf"{re.escape(entry_marker)}.*?^\}}$", re.DOTALL | re.MULTILINE)
    return entry_point.sub(lambda found: _ZEROING.sub("", found[0]), text)


def described(
    context: LoweringContext, suffix: str, needs: frozenset[Feature], symbols: Sequence[str]
) -> Artifact:
    """With no code yet, since the header is written from the reflection."""
    names = (entry.name for entry in context.entry_points)
    return context.artifact({suffix: b""}, needs, dict(zip(names, symbols, strict=True)))


def with_code(artifact: Artifact, header: Iterable[str], code: str) -> Artifact:
    comments = "".join(f"// {line}\n" for line in (_NOT_VALIDATED, *header))
    files = dict.fromkeys(artifact.files, f"{comments}\n{code}".encode())
    return replace(artifact, key=cache.digest(artifact.target, files), files=files)


def named_slots(resource: Resource) -> Iterator[tuple[str, Slot]]:
    name = resource.names[0] if resource.names else f"the source's binding {resource.address}"
    for index, slot in enumerate(resource.slots):
        yield name if resource.length is None else f"{name}[{index}]", slot
