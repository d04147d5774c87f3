"""The operations on cooperative matrices. Those that go element by element are plain arithmetic."""

from dataclasses import dataclass

from shaderkit.model.matrices import MatrixType
from shaderkit.sim.ir.operations import MemoryOperation, Operation


def matrix_length(matrix: MatrixType, subgroup_size: int) -> int:
    """The most elements that one invocation holds."""
    return -(-matrix.rows * matrix.columns // subgroup_size)


@dataclass(eq=False)
class MatrixAccess(MemoryOperation):
    """Its last two axes are the element of the array and the scalar within that element.

    Its operands are the indices up to the element where the matrix starts, the stride, and for a
    store the matrix.
    """

    matrix: MatrixType
    row_major: bool
    stride_unit: int
    """In bytes, as the next two are."""
    component_size: int
    part: int
    """Where its scalar lies in a component, if the array's scalars are narrower than those."""
    cooperative = True

    @property
    def run_size(self) -> int:
        """The bytes of a row or column, whichever lies contiguous."""
        return self.component_size * (self.matrix.columns if self.row_major else self.matrix.rows)

    @property
    def verb(self) -> str:
        return "stores a matrix element to" if self.writes else "loads a matrix element from"


class MatrixLoad(MatrixAccess):
    pass


class MatrixStore(MatrixAccess):
    reads = False
    writes = True


@dataclass(eq=False)
class MatrixProduct(Operation):
    """Of two matrices, in the dtype of its result."""

    left: MatrixType
    right: MatrixType
    result: MatrixType
    removable = True


@dataclass(eq=False)
class Redistribute(Operation):
    """Hands each element to the invocation that holds it in a matrix of another type."""

    source: MatrixType
    result: MatrixType
    removable = True


@dataclass(eq=False)
class Tangled(Operation):
    """Marks an instruction that all invocations of a subgroup must run together."""

    action: str
    """Such as "matrix load"."""
    length: int
    """Of the matrix that it works on."""
    access: MatrixAccess | None = None
    """If set, its operands are the indices and the stride of that."""
