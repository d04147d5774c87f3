"""Cooperative matrices: what a shader asks of a device, and what a device offers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MatrixUse = Literal["A", "B", "accumulator"]
MatrixScope = Literal["subgroup", "workgroup"]

NV2_CAPABILITIES = (
    "CooperativeMatrixReductionsNV",
    "CooperativeMatrixConversionsNV",
    "CooperativeMatrixPerElementOperationsNV",
    "CooperativeMatrixTensorAddressingNV",
    "CooperativeMatrixBlockLoadsNV",
)
"""Those of SPV_NV_cooperative_matrix2."""


class MatrixType(NamedTuple):
    component: str
    """Named as a dtype is."""
    rows: int
    columns: int
    use: MatrixUse
    scope: MatrixScope = "subgroup"


class MultiplyAdd(NamedTuple):
    shape: tuple[int, int, int]
    """M, N and K."""
    components: tuple[str, str, str, str]
    """Of A, B, C and the result."""
    saturating: bool = False
    scope: MatrixScope = "subgroup"

    def types(self) -> list[MatrixType]:
        (m, n, k), (a, b, c, result) = self.shape, self.components
        return [
            MatrixType(a, m, k, "A", self.scope),
            MatrixType(b, k, n, "B", self.scope),
            MatrixType(c, m, n, "accumulator", self.scope),
            MatrixType(result, m, n, "accumulator", self.scope),
        ]


@dataclass(frozen=True)
class MatrixNeeds:
    types: tuple[MatrixType, ...] = ()
    multiply_adds: tuple[MultiplyAdd, ...] = ()
    capabilities: tuple[str, ...] = ()
    """Those among `NV2_CAPABILITIES`."""


class MatrixOffer(NamedTuple):
    multiply_add: MultiplyAdd
    up_to: int = 0
    """If set, each side may be any multiple of the shape's, up to this."""
    invocations: int = 0
    """The size of workgroup that it is for, at workgroup scope."""


@dataclass(frozen=True)
class MatrixSupport:
    """By default the simulator's: any shape and type at subgroup scope, at any subgroup size."""

    offers: tuple[MatrixOffer, ...] | None = None
    capabilities: tuple[str, ...] = ()
    subgroup_size: int | None = None
