"""Building and taking apart vectors, matrices, arrays and structs; products of matrices."""

from functools import reduce

from shaderkit.sim.decode.builder import Builder, Decoder, Tree, flatten
from shaderkit.sim.decode.pointers import Pointer, declare, load, store
from shaderkit.sim.ir.dtypes import stored_as
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.types import Type, Variable


def _construct(b: Builder, result: Type, *parts: Tree) -> Tree:
    return tuple(flatten(parts)) if result.kind == "vector" else parts


def _extract(b: Builder, result: Type, composite: Tree, *path: int) -> Tree:
    for index in path:
        if index >= len(composite):
            raise b.unsupported(f"OpCompositeExtract of part {index} of {len(composite)}")
        composite = composite[index]
    return composite


def _insert(b: Builder, result: Type, part: Tree, composite: Tree, *path: int) -> Tree:
    if not path:
        return part
    index = path[0]
    changed = _insert(b, result, part, _extract(b, result, composite, index), *path[1:])
    return (*composite[:index], changed, *composite[index + 1 :])


def _shuffle(b: Builder, result: Type, first: Tree, second: Tree, *picks: int) -> Tree:
    both = first + second
    return tuple(both[i] if i < len(both) else constant(result.dtype, 0) for i in picks)


def _in_memory(b: Builder, vector: tuple[Operand, ...]) -> Pointer:
    """A copy in a variable, so that a dynamic index gets the checks of any other."""
    dtype = vector[0].dtype
    width = stored_as(dtype).itemsize
    element = Type("scalar", width, dtype)
    type_ = Type("vector", width * len(vector), dtype, element, len(vector), width)
    return declare(b, Variable("(vector)", "private", type_), vector)


def _extract_dynamic(b: Builder, result: Type, vector: Tree, index: Operand) -> Tree:
    return load(b, _in_memory(b, vector).part(b, index))


def _insert_dynamic(b: Builder, result: Type, vector: Tree, part: Operand, index: Operand) -> Tree:
    pointer = _in_memory(b, vector)
    store(b, pointer.part(b, index), part)
    return load(b, pointer)


def _times_vector(b: Builder, matrix: Tree, vector: Tree) -> Tree:
    return reduce(b.add, map(b.multiply, matrix, vector))


def _same(b: Builder, result: Type, value: Tree, *hints: Tree) -> Tree:
    return value


def _replicate(b: Builder, result: Type, part: Tree) -> Tree:
    return tuple(part for _ in result.children())


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(("CompositeConstruct", "ConstantComposite"), _construct),
    **dict.fromkeys(
        ("CompositeConstructReplicateEXT", "ConstantCompositeReplicateEXT"), _replicate
    ),
    **dict.fromkeys(("CopyObject", "CopyLogical", "ExpectKHR", "ArithmeticFenceEXT"), _same),
    "CompositeExtract": _extract,
    "CompositeInsert": _insert,
    "VectorShuffle": _shuffle,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "Transpose": lambda b, result, m: tuple(zip(*m, strict=True)),
    "Dot": lambda b, result, x, y: b.dot(x, y),
    "OuterProduct": lambda b, result, x, y: tuple(b.multiply(x, scale) for scale in y),
    "MatrixTimesVector": lambda b, result, m, v: _times_vector(b, m, v),
    "VectorTimesMatrix": lambda b, result, v, m: tuple(b.dot(v, column) for column in m),
    "MatrixTimesMatrix": lambda b, result, m, n: tuple(_times_vector(b, m, v) for v in n),
}
