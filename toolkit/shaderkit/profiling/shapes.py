"""The shape at which a kernel is profiled."""

from shaderkit.errors import Discard
from shaderkit.model.plan import Plan
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.search.budget import CaseSize

_MEMORY_LIMIT = 8 << 30
_SEED = 0
"""Even, so the values are standard normal."""
_DRAWS = 25


def large_case(variant: Variant, given: Shape) -> tuple[Shape, Plan]:
    """The first bench shape, or else the largest that the spec allows, with what is `given`.

    Raises `Discard` or `SpecError`.
    """
    kernel = variant.kernel
    shape: Shape = {**next(iter(kernel.bench.values()), {}), **given}
    if not kernel.bench and given.keys() != kernel.shapes.keys():
        shape = _largest(variant, given)
    return shape, variant.plan(shape, _SEED, memory_limit=_MEMORY_LIMIT)


def _largest(variant: Variant, given: Shape) -> Shape:
    """If none will do, the simplest, whose plan then says why."""
    shapes = Shapes(variant, _SEED, _DRAWS)
    candidates = [shapes.pool[0], {**shapes.pool[0], **shapes.tops()}, *variant.kernel.examples]
    if not _size(variant, {**candidates[1], **given}):
        candidates += [*shapes.corners(), *shapes.pool]
    return max(({**each, **given} for each in candidates), key=lambda each: _size(variant, each))


def _size(variant: Variant, shape: Shape) -> int:
    """0 for one that cannot run."""
    try:
        plan = variant.plan(shape, _SEED, dry_run=True)
    except Discard:
        return 0
    return 0 if over_limit(plan) else CaseSize.of(plan).bytes
