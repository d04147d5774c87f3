"""Whether a device offers the cooperative matrices that an entry point uses."""

from collections.abc import Iterable, Sequence
from math import prod

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import EntryPoint
from shaderkit.model.matrices import MatrixOffer, MatrixSupport, MatrixType, MultiplyAdd


def check_matrices(support: MatrixSupport, entry: EntryPoint) -> None:
    needs, width = entry.matrices, entry.workgroup_size[0]
    lacking = [name for name in needs.capabilities if name not in support.capabilities]
    if support.offers is None and any(each.scope == "workgroup" for each in needs.types):
        lacking.append("workgroup scope")
    if lacking:
        raise UnsupportedError(
            f"it needs NV_cooperative_matrix2 ({', '.join(lacking)}), which this device lacks"
        )
    if support.offers is None:
        return
    offers = [o for o in support.offers if o.invocations in (0, prod(entry.workgroup_size))]
    for wanted in needs.multiply_adds:
        _check_multiply_add(offers, wanted)
    for matrix in needs.types:
        _check_type(offers, matrix)
    size = support.subgroup_size
    if size and width % size and needs.types:
        raise UnsupportedError(
            f"its cooperative matrices need full subgroups, but the workgroup's size along x, "
            f"{width}, is no multiple of the device's subgroup size, {size}"
        )


def _fits(offer: MatrixOffer, offered: Sequence[int], wanted: Sequence[int]) -> bool:
    sides = zip(offered, wanted, strict=True)
    return all(n == unit or (0 < n <= offer.up_to and n % unit == 0) for unit, n in sides)


def _check_multiply_add(offers: list[MatrixOffer], wanted: MultiplyAdd) -> None:
    alike = [(o, o.multiply_add.shape) for o in offers if o.multiply_add[1:] == wanted[1:]]
    if not any(_fits(offer, shape, wanted.shape) for offer, shape in alike):
        a, b, c, result = wanted.components
        what = f"{a} × {b} + {c}" + f" → {result}" * (result != c)
        what += ", saturating" * wanted.saturating + f", {wanted.scope} scope"
        raise _refusal(f"a {_spelled(wanted.shape)} matrix multiply-add ({what})", alike)


def _check_type(offers: list[MatrixOffer], wanted: MatrixType) -> None:
    def kind(matrix: MatrixType) -> tuple[str, ...]:
        """Only a multiply-add says whether integers are signed."""
        return matrix.component.removeprefix("u"), matrix.use, matrix.scope

    alike = [
        (offer, (matrix.rows, matrix.columns))
        for offer in offers
        for matrix in offer.multiply_add.types()
        if kind(matrix) == kind(wanted)
    ]
    shape = wanted.rows, wanted.columns
    if not any(_fits(offer, offered, shape) for offer, offered in alike):
        what = f"{wanted.component}, use {wanted.use}, {wanted.scope} scope"
        raise _refusal(f"a {_spelled(shape)} cooperative matrix ({what})", alike)


def _spelled(shape: Sequence[int]) -> str:
    return " × ".join(map(str, shape))


def _refusal(what: str, alike: Iterable[tuple[MatrixOffer, Sequence[int]]]) -> UnsupportedError:
    shapes = {_spelled(shape): " and its multiples" * bool(offer.up_to) for offer, shape in alike}
    listed = ", ".join(shape + more for shape, more in shapes.items())
    return UnsupportedError(
        f"it needs {what}, and the device offers {listed or 'none of that type'}"
    )
