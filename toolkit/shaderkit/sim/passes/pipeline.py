"""The passes that every shader goes through, in order."""

from collections.abc import Callable

from shaderkit.sim.ir.nodes import Shader
from shaderkit.sim.passes.atomic_idioms import mark_atomic_idioms
from shaderkit.sim.passes.contraction import mark_contractions
from shaderkit.sim.passes.footprints import drop_undefined_checks, mark_footprints
from shaderkit.sim.passes.hoisting import hoist_invariants
from shaderkit.sim.passes.liveness import remove_dead_code
from shaderkit.sim.passes.naming import name_stores
from shaderkit.sim.passes.promotion import promote_variables
from shaderkit.sim.passes.propagation import propagate
from shaderkit.sim.passes.selections import mark_selections
from shaderkit.sim.passes.simplification import simplify_control_flow

PASSES: tuple[Callable[[Shader], None], ...] = (
    promote_variables,
    simplify_control_flow,
    propagate,
    simplify_control_flow,
    hoist_invariants,
    simplify_control_flow,
    mark_contractions,
    remove_dead_code,
    mark_atomic_idioms,
    mark_selections,
)
PROFILING = (mark_footprints, drop_undefined_checks, *PASSES)


def passes_for(named: bool, fused: bool) -> list[Callable[[Shader], None]]:
    """Code that is to be explained keeps its names, and computes each value on its own line."""
    if not named:
        return list(PASSES)
    left_out = [hoist_invariants] if fused else [hoist_invariants, mark_contractions]
    return [name_stores, *(each for each in PASSES if each not in left_out)]
