"""What a host chooses for a launch, and the values that are worth a try for each."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np

from shaderkit.model.source import Number
from shaderkit.sim.passes.input_dependence import InputDependence, InputUse, LaunchInput

ParameterValue = Number | str
"""Text names a pattern of `contents`."""
Values = Mapping[str, ParameterValue]
"""By `Parameter.name`. With a seed, they decide every byte of a launch."""

_OFFSET = re.compile(r"(?i)off(?:set|s)?(?![a-z])|start|begin|base|first|pad|misalign|past")
_SIZES = (0, 1, 256, 2, 5, 64, 1024, 3, 16, 96, 128, 33, 4096)
_INTEGER_PATTERNS = ("ascending", "small", "eights", "zeros", "swapped", "bits", "ones")
_FLOAT_PATTERNS = ("normal", "zeros", "ascending", "ones")
_MOST_CONSTANTS = 12


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    input: LaunchInput
    use: InputUse

    @property
    def is_float(self) -> bool:
        return bool(self.input.dtype.kind == "f")

    @property
    def is_size(self) -> bool:
        """As far as its use and its name tell: no flag, and no offset."""
        use, kind = self.use, self.input.kind
        is_flag = use.decides and not (use.indexes or use.in_order_test or use.divides)
        is_flag |= bool(use.constants) and not (use.in_order_test or use.divides) and self._is_small
        return kind == "length" or (
            kind == "field" and not (self.is_float or is_flag or self.is_offset or use.atomic)
        )

    @property
    def is_offset(self) -> bool:
        is_whole = self.input.kind == "field" and not (self.is_float or self.use.divides)
        return is_whole and bool(_OFFSET.search(self.name.rpartition(".")[2]))

    @property
    def is_flag(self) -> bool:
        """A field that is tested for a few values."""
        is_whole = self.input.kind == "field" and not (self.is_float or self.use.atomic)
        return (
            is_whole and bool(self.use.constants) and not (self.is_size or self.use.in_order_test)
        )

    @property
    def _is_small(self) -> bool:
        return self.use.constants <= {0, 1, 2}

    def usual(self, size: int) -> ParameterValue:
        """In a launch whose sizes are all `size`."""
        if self.input.kind == "groups":
            # A global id that indexes workgroup memory is meant for one workgroup.
            return 1 if self.input.offset or self.use.indexes_locally else 2
        if self.use.atomic:  # counters, tickets and flags start cleared
            return "zeros" if self.input.kind == "elements" else 0
        if self.input.kind == "elements":
            is_index = self.use.decides or self.use.indexes
            return "normal" if self.is_float else "ascending" if is_index else "bits"
        return 0.75 if self.is_float else self.fitted(size) if self.is_size else 0

    def fitted(self, size: int) -> int:
        return min(size, int(np.iinfo(self.input.dtype).max) // 2 + 1)

    def choices(self) -> list[ParameterValue]:
        """The likeliest to take another path first."""
        if self.input.kind == "groups":
            return [1, 2, 3]
        if self.input.kind == "elements":
            return list(_FLOAT_PATTERNS if self.is_float else _INTEGER_PATTERNS)
        tested = sorted(filter(isfinite, self.use.constants), key=abs)[:_MOST_CONSTANTS]
        if self.is_float:
            return list(dict.fromkeys([0.0, *map(float, tested), 2.0, -1.0, 100.0]))
        near = [int(each) + step for step in (0, 1) for each in tested]
        sizes = _SIZES if self.is_size or self.use.in_order_test else (0, 1, 2, 8)
        top, least = int(np.iinfo(self.input.dtype).max), self.use.divides or self.is_length
        return [each for each in dict.fromkeys([*near, *sizes]) if least <= each <= top]

    @property
    def is_length(self) -> bool:
        return self.input.kind == "length"


def parameters_of(dependence: InputDependence) -> Iterator[Parameter]:
    names: set[str] = set()
    for each in dependence.inputs:
        if each.kind != "subgroups":
            name = each.name
            while name in names:  # an alias of another type
                name += "'"
            names.add(name)
            use = dependence.uses[each]
            yield Parameter(
                name, each, replace(use, decides=True) if each.kind == "length" else use
            )
