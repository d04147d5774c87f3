"""Ships a spec's constants: as the defaults of the code, and as a list of pipelines to make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shaderkit.model.artifact import Artifact, Constant, EntryPoint, Specialization
from shaderkit.model.source import Constants, Number


@dataclass(frozen=True)
class ConstantsUse:
    """Entry points that a spec runs with one set of constants, and what was built for that."""

    entries: tuple[str, ...]
    constants: Constants
    artifact: Artifact

    @property
    def entry_points(self) -> list[EntryPoint]:
        return [entry for entry in self.artifact.entry_points if entry.name in self.entries]

    def value(self, constant: Constant) -> Number | None:
        keys = (constant.name, constant.id, str(constant.id))
        given = (self.constants[key] for key in keys if key is not None and key in self.constants)
        kind = {"b": bool, "f": float}.get(constant.dtype[0], int)
        return next(map(kind, given), None)


def defaults(uses: Sequence[ConstantsUse]) -> dict[str | int, Number]:
    """For uses that share one code, the constants with which it runs as tested with nothing set.

    Where passes differ, the source's own default stays if one of them runs with it.
    """
    chosen: dict[str | int, Number] = {}
    for index, constant in enumerate(uses[0].artifact.constants):
        users = [use for use in uses if any(index in e.constants for e in use.entry_points)]
        values = [use.value(constant) for use in (users if constant.key and users else uses[:1])]
        given = [value for value in values if value is not None]
        if len(given) == len(values):
            key = (constant.name or "") if constant.id is None else constant.id
            chosen[key] = next((v for v in given if v == constant.default), given[0])
    return chosen


def is_as_declared(use: ConstantsUse, constants: Constants) -> bool:
    """Whether the code and reflection of this use are also those for these constants."""
    return all(
        each.value(constant) in (None, constant.default)
        for each in (use, replace(use, constants=constants))
        for constant in use.artifact.constants
        if constant.key
    )


def listed(uses: Sequence[ConstantsUse]) -> tuple[Specialization, ...]:
    found = (_specialization(use, entry) for use in uses for entry in use.entry_points)
    return tuple(dict.fromkeys(found))


def _specialization(use: ConstantsUse, entry: EntryPoint) -> Specialization:
    used = (use.artifact.constants[index] for index in entry.constants)
    values = tuple((c.key, value) for c in used if c.key and (value := use.value(c)) is not None)
    return Specialization(entry.name, values, entry.workgroup_size, entry.workgroup_bytes)
