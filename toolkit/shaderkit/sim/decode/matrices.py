"""The instructions of SPV_KHR_cooperative_matrix, and the core ones that it extends.

A matrix is one operand. So unlike the other decoders, these need the types of their operands.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import gcd
from typing import Any

import numpy as np

from shaderkit.model.matrices import MatrixType
from shaderkit.sim.decode import arithmetic, bfloat
from shaderkit.sim.decode.builder import Builder, Decoder, Tree
from shaderkit.sim.decode.pointers import Pointer, declare, load, store, with_memory_operands
from shaderkit.sim.ir.dtypes import BOOL, F64, U32, Dtype, signed, unsigned
from shaderkit.sim.ir.matrices import (
    MatrixAccess,
    MatrixLoad,
    MatrixProduct,
    MatrixStore,
    Redistribute,
    Tangled,
)
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.operations import Axis, MemoryPath, SubgroupOperation, UndefinedIf
from shaderkit.sim.ir.types import Type, Variable
from shaderkit.spirv.matrices import SATURATING, SIGNED_A, SIGNED_B, SIGNED_C, SIGNED_RESULT

Types = Sequence[Any]
"""The type of each operand; `None` for a literal or a pointer."""

_I64 = np.dtype(np.int64)
_CONVERSION = re.compile(r"Convert|Bitcast")
_SCALAR_VARIES = UndefinedIf(
    "applies to a whole matrix a scalar that differs within its subgroup",
    "use one value for all, or set the elements one by one",
)
_PRODUCT_OVERFLOWS = UndefinedIf(
    "gets a matrix product of {} before the saturating add, past the range of the result",
    "only the add saturates, so use a wider accumulator",
)


def _matrix(type_: Type) -> MatrixType:
    assert type_.matrix is not None
    return type_.matrix


def _tangle(b: Builder, action: str, type_: Type) -> None:
    b.perform(Tangled(action, type_.length), ())


def _redistributed(b: Builder, x: Operand, source: Type, result: Type) -> Operand:
    if source.matrix == result.matrix or not x.key:
        return x
    return b.perform(Redistribute(_matrix(source), _matrix(result)), [x.dtype], x)[0]


def _uniform(b: Builder, scalar: Operand) -> Operand:
    if not scalar.key:
        return scalar
    bits = b.view(scalar, unsigned(scalar.dtype))
    varies = b.perform(SubgroupOperation("Varies"), [BOOL], bits)[0]
    checked: Operand = b.undefined_if(scalar, varies, _SCALAR_VARIES)
    return checked


def _in_array(b: Builder, pointer: Pointer) -> Pointer:
    """The pointer with its array as its last axis. A matrix may span the rows of nested arrays."""
    array = pointer
    while array.parent and array.parent.type.kind == "array":
        array = array.parent
    if array is pointer and pointer.variable.addressed:
        return pointer.along(b, constant(U32, 0), pointer.type, pointer.type.size, None)
    if array is pointer or pointer.parent is None:
        raise b.unsupported("a matrix load or store whose pointer is not an array's element")
    stride, outer = pointer.parent.type.stride, len(array.axes)
    dtype = max((x.dtype for x in pointer.indices[outer:]), key=lambda t: t.itemsize, default=U32)
    index = constant(dtype, (pointer.offset - array.offset) // stride)
    for axis, inner in zip(pointer.axes[outer:], pointer.indices[outer:], strict=True):
        index = b.add(index, b.multiply(b.convert(inner, dtype), axis.stride // stride))
    count = None if array.type.count is None else array.type.size // stride
    return replace(
        array,
        type=pointer.type,
        axes=(*array.axes, Axis(stride, count, array.offset, array.path, dtype)),
        indices=(*array.indices, index),
        path=array.path + "[{}]",
    )


def _stored_dtype(type_: Type) -> Dtype:
    return type_.dtype if type_.bfloat else np.dtype(_matrix(type_).component)


def _accesses(
    b: Builder,
    kind: type[MatrixAccess],
    type_: Type,
    pointer: Pointer,
    layout: Operand,
    stride: Operand,
    *memory: Any,
) -> tuple[list[MatrixAccess], list[Operand]]:
    """One for each part of a component, and the operands that say where."""
    if layout.value not in (0, 1):
        raise b.unsupported(f"the cooperative matrix layout {layout.value}")
    pointer = with_memory_operands(_in_array(b, pointer), *memory)
    component, element = _stored_dtype(type_), pointer.axes[-1].stride
    size = gcd(component.itemsize, element, pointer.type.size)
    access = MemoryPath(
        pointer.variable,
        component if size == component.itemsize else np.dtype(f"u{size}"),
        (pointer.offset,),
        (*pointer.axes, Axis(size, element // size, 0, "", U32)),
        pointer.path,
        pointer.coherent or pointer.variable.coherent,
        non_private=pointer.non_private,
    )
    parts = [
        kind(access, _matrix(type_), not layout.value, pointer.type.size, component.itemsize, part)
        for part in range(0, component.itemsize, size)
    ]
    where = [*pointer.indices, b.convert(b.view(stride, unsigned(stride.dtype)), U32)]
    action = "matrix store" if kind.writes else "matrix load"
    b.perform(Tangled(action, type_.length, parts[0]), (), *where)
    return parts, where


def _load(types: Types, b: Builder, result: Type, pointer: Pointer, *how: Any) -> Operand:
    accesses, where = _accesses(b, MatrixLoad, result, pointer, *how)
    parts = [b.perform(op, [op.access.dtype], *where)[0] for op in accesses]
    whole = b.join_bits(parts, _stored_dtype(result)) if parts[1:] else parts[0]
    return b.convert(whole, result.dtype)


def _store(types: Types, b: Builder, result: None, to: Pointer, x: Operand, *how: Any) -> None:
    accesses, where = _accesses(b, MatrixStore, types[1], to, *how)
    x = b.convert(x, _stored_dtype(types[1]))
    parts = b.split_bits(x, accesses[0].access.dtype) if accesses[1:] else [x]
    for op, part in zip(accesses, parts, strict=True):
        b.perform(op, (), *where, part)


def _multiply_add(
    types: Types, b: Builder, result: Type, x: Operand, y: Operand, z: Operand, mask: int = 0
) -> Operand:
    _tangle(b, "matrix multiply-add", result)
    product = MatrixProduct(_matrix(types[0]), _matrix(types[1]), _matrix(result))
    z = _redistributed(b, z, types[2], result)
    if result.bfloat or result.dtype.kind == "f":
        x, y, z = map(partial(bfloat.widened, b), (x, y, z), types)
        total = b.add(b.perform(product, [F64], x, y)[0], b.convert(z, F64))
        return bfloat.narrowed(b, total, result)

    def reading(dtype: Dtype, bit: int) -> Dtype:
        return signed(dtype) if mask & bit else unsigned(dtype)

    x, y, z = (
        b.view(each, reading(each.dtype, bit))
        for each, bit in ((x, SIGNED_A), (y, SIGNED_B), (z, SIGNED_C))
    )
    dtype, exact = reading(result.dtype, SIGNED_RESULT), b.perform(product, [_I64], x, y)[0]
    total = b.convert(exact, dtype)
    if mask & SATURATING:
        overflows = b.apply("INotEqual", BOOL, b.convert(total, _I64), exact)
        total = b.undefined_if(total, overflows, _PRODUCT_OVERFLOWS, exact)
    total = b.binary("AddSaturating" if mask & SATURATING else "IAdd", total, b.convert(z, dtype))
    return b.view(total, result.dtype)


def _length(types: Types, b: Builder, result: Type, type_: Type) -> Operand:
    """Where the elements do not go round evenly, the last invocations hold one fewer."""
    matrix, size = _matrix(type_), b.shader.subgroup_size
    if matrix.rows * matrix.columns % size == 0:
        return constant(result.dtype, type_.length)
    lane = b.perform(SubgroupOperation("Lane"), [U32])[0]
    left = b.subtract(constant(U32, matrix.rows * matrix.columns + size - 1), lane)
    return b.view(b.binary("UDiv", left, size), result.dtype)


def _construct(b: Builder, result: Type, scalar: Operand) -> Operand:
    _tangle(b, "matrix constructor", result)
    return _uniform(b, scalar)


def _elementwise(
    name: str, plain: Decoder, types: Types, b: Builder, result: Type, *operands: Operand
) -> Operand:
    _tangle(b, "matrix conversion" if _CONVERSION.search(name) else "matrix arithmetic", result)
    if name == "MatrixTimesScalar":
        operands = operands[0], _uniform(b, operands[1])
    return _redistributed(b, plain(b, result, *operands), types[0], result)


def _copy(b: Builder, matrix: Operand, type_: Type) -> Pointer:
    """In a variable, so that an index gets the checks of any other."""
    return declare(b, Variable("(matrix)", "private", type_), matrix)


def _matrix_before(type_: Type, path: Sequence[int]) -> Type | None:
    """The matrix that a path's last index goes into, if it is one."""
    for index in path[:-1]:
        type_ = type_.element or type_.fields[index].type
    return type_ if type_.matrix else None


def _extract(
    plain: Decoder, types: Types, b: Builder, result: Type, whole: Tree, *path: int
) -> Tree:
    if (type_ := _matrix_before(types[0], path)) is None:
        return plain(b, result, whole, *path)
    copy = _copy(b, plain(b, type_, whole, *path[:-1]), type_)
    return load(b, copy.part(b, constant(U32, path[-1])))


def _insert(
    plain: Decoder, types: Types, b: Builder, result: Type, part: Tree, whole: Tree, *path: int
) -> Tree:
    if (type_ := _matrix_before(result, path)) is None:
        return plain(b, result, part, whole, *path)
    matrix = whole
    for index in path[:-1]:
        matrix = matrix[index]
    copy = _copy(b, matrix, type_)
    store(b, copy.part(b, constant(U32, path[-1])), part)
    return plain(b, result, load(b, copy), whole, *path[:-1])


DECODERS: dict[str, Decoder] = {
    "CooperativeMatrixLoadKHR": _load,
    "CooperativeMatrixStoreKHR": _store,
    "CooperativeMatrixMulAddKHR": _multiply_add,
    "CooperativeMatrixLengthKHR": _length,
}
"""They take the operands' types first, which `adapted` supplies."""


def adapted(name: str, decoder: Decoder, result: Type | None, types: Types) -> Decoder:
    """The decoder of an instruction, for when matrices may be among its operands."""
    if name in DECODERS:
        return partial(decoder, types)
    if name in ("CompositeExtract", "CompositeInsert"):
        return partial(_extract if name == "CompositeExtract" else _insert, decoder, types)
    if result is None or result.matrix is None:
        return decoder
    if name.startswith("CompositeConstruct"):
        return _construct
    if name in arithmetic.DECODERS and name != "Select":
        return partial(_elementwise, name, decoder, types)
    return decoder
