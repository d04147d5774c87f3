"""The choices that the languages leave to a device."""

from dataclasses import asdict, dataclass, replace


@dataclass(frozen=True)
class Behaviour:
    """One legal device, for the simulator to act as. Real backends ignore it."""

    subgroup_size: int | None = None
    """`None` where the code has no subgroup operations, so that any will do."""

    def filled_from(self, other: "Behaviour") -> "Behaviour":
        """With `other`'s choices where this one leaves them open, as `None`."""
        made = {name: choice for name, choice in asdict(self).items() if choice is not None}
        return replace(other, **made)
