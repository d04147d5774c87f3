"""What else a host might give a launch that showed a fault, the likeliest to mend it first."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import prod

from shaderkit.launches import Run, Values
from shaderkit.launches.constants import key_of
from shaderkit.launches.parameters import Parameter, ParameterValue
from shaderkit.model.artifact import Constant
from shaderkit.model.job import Fault
from shaderkit.model.source import Constants
from shaderkit.validate.bare.faults import is_unordered_read
from shaderkit.validate.bare.sites import FaultCode

_SIZES = (8, 32, 64, 4, 16, 128, 256, 512, 1024, 2, 1)
_UNEVEN = ("ascending", "swapped", "normal", "bits")
"""The patterns whose elements differ."""


class Alternatives:
    def __init__(self, fault: Fault, witness: Run, code: FaultCode) -> None:
        self._kind, self._witness, self._code = fault.kind, witness, code
        self._is_unordered_read = is_unordered_read(fault)
        self._width = prod(witness.launcher.entry.workgroup_size)

    def constants(self, unset: Sequence[Constant]) -> Iterator[Constants]:
        """A default may be a placeholder."""
        size = self._witness.behaviour.subgroup_size or 0
        keys = [
            key_of(each)
            for each in unset
            if key_of(each) in self._witness.launcher.constants
            or (each.default in (0, 1) and not self._is_unordered_read)
        ]
        few = () if self._kind == "race" else (1, 2, 4)
        for value in dict.fromkeys((self._width, size, *_SIZES[:-2], *few)):
            yield from ({key: value} for key in keys)
            if len(keys) > 1:
                yield dict.fromkeys(keys, value)

    def values(self) -> Iterator[Values]:
        indexing = self._code.parameters(only_indices=True) if self._is_unordered_read else ()
        for changes in self._changes():
            values = {**self._witness.values, **changes}
            # With ascending indices each invocation may keep to its own place, by chance.
            yield values | {p.name: "swapped" for p in indexing if values[p.name] == "ascending"}

    def _changes(self) -> Iterator[Values]:
        code, parameters = self._code, self._code.parameters()
        if self._kind == "out-of-bounds":
            parameters = [each for each in parameters if not code.only_bounds_the_grid(each)]
        sizes = [each for each in parameters if each.is_size]
        offsets = (each for each in parameters if each.is_offset and code.is_index(each))
        yield {each.name: each.fitted(n * self._width) for n, each in enumerate(offsets)}
        for row, size in zip_longest(zip_longest(*map(self._choices, parameters)), _SIZES):
            if size:
                yield {each.name: each.fitted(size) for each in sizes}
            for parameter, value in zip(parameters, row or (), strict=False):
                if value is not None:
                    yield {parameter.name: value}

    def _choices(self, parameter: Parameter) -> list[ParameterValue]:
        choices = parameter.choices()
        if parameter.is_size:
            sizes = (*_SIZES[:4], self._width, max(self._width - 1, 2))
            choices = [*map(parameter.fitted, sizes), *choices]
        if self._kind == "race" and parameter.input.kind == "elements":
            # Equal values cannot race, and to read one's own place is no use of an index.
            choices = [each for each in choices if each in _UNEVEN[self._is_unordered_read :]]
        if self._is_unordered_read and not self._code.is_index(parameter):
            least = self._witness.values[parameter.name] if parameter.is_size else None
            choices = [x for x in choices if isinstance(least, int) and int(x) > least]
        return list(dict.fromkeys(choices))
