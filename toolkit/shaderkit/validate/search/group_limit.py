"""Finding a shape that needs too many groups, by planning shapes and running none."""

from dataclasses import replace

from shaderkit.errors import Discard
from shaderkit.model.result import Finding
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.search.shrink import shrink_arguments


def at_corners(variant: Variant, shapes: Shapes) -> tuple[CaseId, Finding] | None:
    for shape in shapes.corners():
        if finding := _planned(variant, shape, shapes.first_seed):
            return CaseId(shape, shapes.first_seed, origin="edge"), finding
    return None


def shrunk(
    variant: Variant, shapes: Shapes, case: CaseId, finding: Finding
) -> tuple[CaseId, Finding]:
    def fails(shape: Shape) -> bool:
        return _planned(variant, shape, case.seed) is not None

    if case.origin != "given":
        case = replace(case, shape=shrink_arguments(shapes, case.shape, fails))
    return case, _planned(variant, case.shape, case.seed) or finding


def _planned(variant: Variant, shape: Shape, seed: int) -> Finding | None:
    try:
        return over_limit(variant.plan(shape, seed, dry_run=True))
    except Discard:
        return None
