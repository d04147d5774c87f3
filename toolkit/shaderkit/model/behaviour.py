"""The choices that the languages leave to a device, and what a host may promise about them."""

from dataclasses import dataclass
from typing import Literal

SUBGROUP_SIZES = (4, 8, 16, 32, 64, 128)

Assumption = Literal["robust-access", "full-subgroups", "forward-progress"]

Freedom = Literal[
    "reciprocal-division",
    "reciprocal-sqrt",
    "from-exponentials",
    "flushed-subnormals",
    "fused-products",
    "unfused-fma",
    "nan-operand",
    "median-clamp",
    "widened-float16",
    "reversed-atomics",
    "shuffled-atomics",
    "reversed-workgroups",
    "shuffled-workgroups",
    "late-workgroup",
    "partial-subgroups",
    "column-lanes",
    "starvation",
    "plain-path",
    "nvidia-matrix-layout",
]
"""A legal departure from exact arithmetic and the plain order. Replay tokens number these, so a
new one goes at the end."""

HABITS: frozenset[Freedom] = frozenset({"partial-subgroups", "column-lanes", "starvation"})
"""Those that only a profile turns on."""

RULED_OUT_BY: dict[Assumption, frozenset[Freedom]] = {
    "robust-access": frozenset(),
    "full-subgroups": frozenset({"partial-subgroups", "column-lanes"}),
    "forward-progress": frozenset({"starvation"}),
}


@dataclass(frozen=True)
class Behaviour:
    """One legal device, for the simulator to act as. Real backends ignore it."""

    subgroup_size: int | None = None
    """`None` where the code has no subgroup operations, so that any will do."""
    freedoms: frozenset[Freedom] | None = None
    """`None` leaves the choice open; the simulator then takes none."""

    def filled_from(self, other: "Behaviour") -> "Behaviour":
        """With `other`'s choices where this one leaves them open."""
        freedoms = other.freedoms if self.freedoms is None else self.freedoms
        return Behaviour(self.subgroup_size or other.subgroup_size, freedoms)

    def on_plain_path(self) -> "Behaviour":
        """As a device without cooperative matrices, for the sources that test for them."""
        return Behaviour(self.subgroup_size, (self.freedoms or frozenset()) | {"plain-path"})

    def takes(self, freedom: Freedom) -> bool:
        return freedom in (self.freedoms or ())
