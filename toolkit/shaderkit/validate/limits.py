"""The `limit` check, which needs only a plan."""

from collections.abc import Iterator

from shaderkit.errors import Discard
from shaderkit.files import shown
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases import Shapes

MOST_GROUPS = 65_535


def over_limit(plan: Plan) -> Finding | None:
    for step in plan.passes:
        for axis, count in zip("xyz", step.groups, strict=True):
            if count > MOST_GROUPS:
                message = (
                    f"`{step.entry}` is dispatched with {count:,} groups along {axis}, and devices "
                    f"promise only {MOST_GROUPS:,}; spread them over a second axis, or loop"
                )
                return Finding("limit", message, file=shown(step.place.file), line=step.place.line)
    return None


def sketched_over_limit(variant: Variant, shape: Shape, seed: int) -> Finding | None:
    try:
        return over_limit(variant.plan(shape, seed, sketch=True))
    except Discard:
        return None


def corners(shapes: Shapes) -> Iterator[Shape]:
    """Each `dim` at its top: alone, with all the others, and with all but one."""
    tops, simplest = shapes.tops(), shapes.pool[0]
    for name, top in tops.items():
        yield {**simplest, name: top}
    if len(tops) > 1:
        yield {**simplest, **tops}
    if len(tops) > 2:
        yield from ({**simplest, **tops, name: simplest[name]} for name in tops)
