"""The devices that the simulator acts as: a few sets of freedoms, at each subgroup size."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import get_args

from shaderkit.model.behaviour import HABITS, RULED_OUT_BY, Behaviour, Freedom
from shaderkit.model.plan import Plan
from shaderkit.spec import values
from shaderkit.spec.kernel import Kernel

Freedoms = frozenset[Freedom]

_ROUGH: Freedoms = frozenset(
    {"reciprocal-division", "reciprocal-sqrt", "from-exponentials", "flushed-subnormals"}
)
_REVERSED: Freedoms = _ROUGH.union(
    ("unfused-fma", "nan-operand", "median-clamp"),
    ("reversed-atomics", "reversed-workgroups", "partial-subgroups"),
)
_SHUFFLED: Freedoms = _ROUGH.union(
    ("fused-products", "shuffled-atomics", "shuffled-workgroups", "column-lanes"),
    ("nvidia-matrix-layout",),
)
_LATE: Freedoms = frozenset({"late-workgroup"})
_WIDENED: Freedoms = frozenset({"widened-float16"})

# An ordinary fault shows on any device, so most cases lose nothing by running on a hostile one.
# Widening hides an overflow, so the hard value classes never get it.
_FOR_ORDINARY = _WIDENED, _REVERSED, _WIDENED | _LATE, _SHUFFLED
_FOR_HARD = _REVERSED, _SHUFFLED, _LATE, frozenset[Freedom]()
"""One for each round of seeds."""


class Behaviours:
    def __init__(
        self, kernel: Kernel, first_seed: int, habits: Collection[Freedom], sizes: Sequence[int]
    ) -> None:
        """`habits`: those of the chosen profiles."""
        self.sizes = sizes
        ruled_out = [RULED_OUT_BY[each] for each in kernel.assumes]
        everywhere = frozenset(get_args(Freedom)) - HABITS
        self.allowed: Freedoms = everywhere.union(habits).difference(*ruled_out)
        self.for_ordinary = [self._permitted(each) for each in _FOR_ORDINARY]
        self._first_seed = first_seed

    def _permitted(self, freedoms: Freedoms) -> Freedoms:
        return self.allowed.intersection([*freedoms, "starvation"])

    def includes(self, behaviour: Behaviour) -> bool:
        """A case from another run may be of a device that these profiles do not have."""
        is_size = behaviour.subgroup_size in (None, *self.sizes)
        return is_size and self.allowed.issuperset(behaviour.freedoms or ())

    def round_of(self, seed: int) -> int:
        return (seed % values.FAR_NEGATIVE - self._first_seed) // values.ROUND

    def freedoms(self, seed: int, turn: int) -> Freedoms:
        """`turn` counts the ordinary cases so far."""
        if values.is_ordinary(seed):
            return self.for_ordinary[turn % len(_FOR_ORDINARY)]
        return self._permitted(_FOR_HARD[self.round_of(seed) % len(_FOR_HARD)])


def fitted(behaviour: Behaviour, plan: Plan) -> Behaviour:
    """Tiny inputs lie at the edge of float16's subnormals, where flushing spoils any kernel."""
    if "tiny" in plan.value_classes and behaviour.freedoms:
        return replace(behaviour, freedoms=behaviour.freedoms - {"flushed-subnormals"})
    return behaviour
