"""Tables as dataclasses of arrays."""

from typing import Self

import numpy as np

from shaderkit.sim.exec.values import LaneData


class Columns:
    """A dataclass whose fields are arrays of one length."""

    def __getitem__(self, which: LaneData) -> Self:
        return type(self)(*(column[which] for column in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))
