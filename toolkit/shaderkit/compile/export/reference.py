"""What a translation is compared with: its source for `sim`, and the module after each pass."""

from dataclasses import replace

from shaderkit.compile.artifacts import fulfil, staged_for
from shaderkit.compile.export.batch import Unit, request_for
from shaderkit.compile.routes import stages
from shaderkit.model.artifact import Artifact


def reference_for(unit: Unit, emitted: Artifact, entry: str) -> Artifact:
    """With the target's macros and arrays of buffers, and the unit's constants as its defaults."""
    request = request_for(unit, emitted.target, as_defaults=True)
    source = replace(unit.source, defines={**request.macros(), **unit.source.defines})
    artifact = fulfil(
        source, replace(request, target="sim", device=None, entries=frozenset([entry]))
    )
    resources = (
        replace(own, length=len(lowered.slots))
        if own.length == 0 and lowered.slots and lowered.slots[0].count is None
        else own
        for own, lowered in zip(artifact.resources, emitted.resources, strict=False)
    )
    return replace(artifact, resources=tuple(resources))


def stages_of(unit: Unit, emitted: Artifact) -> list[tuple[str, Artifact]]:
    """Before any pass of the target, under no name, and after each that changed the code."""
    request = request_for(unit, emitted.target, as_defaults=True)
    found = stages(*staged_for(unit.source, request))
    return [(name, each) for name, each in found if not name or name in emitted.rewrites]
