"""The choices that the languages leave to a device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Behaviour:
    """One legal device, for the simulator to act as. Real backends ignore it."""

    subgroup_size: int | None = None
    """`None` where the code has no subgroup operations, so that any will do."""
