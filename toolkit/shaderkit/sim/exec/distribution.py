"""Which invocation of a subgroup holds which element of a cooperative matrix."""

import zlib
from functools import cache

import numpy as np

from shaderkit.model.matrices import MatrixType
from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.subgroups import Subgroups
from shaderkit.sim.exec.values import Indices, LaneData
from shaderkit.sim.ir.matrices import matrix_length


def by_lane(value: LaneData, length: int, count: int) -> LaneData:
    """A register's matrix, with a row for each invocation."""
    return (value if value.shape == (length, count) else np.broadcast_to(value, (length, count))).T


class Distribution:
    def __init__(self, matrix: MatrixType, subgroup_size: int, order: Indices) -> None:
        """The elements, numbered row by row, are dealt to the lanes in this `order`."""
        self.matrix, self.length = matrix, matrix_length(matrix, subgroup_size)
        self.held: Indices = np.resize(order, (self.length, subgroup_size)).T.copy()
        """By lane and index. An index past a lane's length repeats another lane's element."""
        index, lane = divmod(order.argsort(), subgroup_size)
        self._places = lane * self.length + index

    def assemble(self, subgroups: Subgroups, value: LaneData) -> LaneData:
        """Each subgroup's matrix. An invocation that is not active contributes zeros."""
        shares = by_lane(value, self.length, subgroups.count)
        if not subgroups.complete:
            grid = np.zeros((len(subgroups.starts), *self.held.shape), value.dtype)
            grid[subgroups.subgroup, subgroups.lane] = shares
            shares = grid
        elements = shares.reshape(-1, self.held.size).take(self._places, axis=1)
        return elements.reshape(-1, self.matrix.rows, self.matrix.columns)

    def deal(self, subgroups: Subgroups, whole: LaneData) -> LaneData:
        shares = whole.reshape(len(whole), -1).take(self.held, axis=1)
        if subgroups.complete:
            return shares.reshape(subgroups.count, -1).T
        return shares[subgroups.subgroup, subgroups.lane].T


def distribution(matrix: MatrixType, geometry: Geometry) -> Distribution:
    if geometry.nvidia_matrices and matrix.rows == matrix.columns == 16:
        return _nvidia(matrix)
    return _scrambled(matrix, geometry.subgroup_size)


@cache
def _scrambled(matrix: MatrixType, subgroup_size: int) -> Distribution:
    """Differently for each type, so that no kernel can rely on it by luck."""
    rng = np.random.RandomState(zlib.crc32(repr(tuple(matrix)).encode()))
    return Distribution(matrix, subgroup_size, rng.permutation(matrix.rows * matrix.columns))


@cache
def _nvidia(matrix: MatrixType) -> Distribution:
    """As measured on an H200, with float16 and float32."""
    index, lane = divmod(np.arange(256), 32)
    row, column = lane // 4 + index // 4 * 8, lane % 4 * 2 + index % 2 + index // 2 % 2 * 8
    return Distribution(matrix, 32, 16 * column + row if matrix.use == "B" else 16 * row + column)
