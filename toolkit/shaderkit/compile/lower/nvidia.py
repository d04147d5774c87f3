"""Spells out valid code that NVIDIA's compilers (580) get wrong."""

from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Value
from shaderkit.spirv.constants import count, known
from shaderkit.spirv.editor import U32, Editor, ScalarType
from shaderkit.spirv.module import Instruction

_LOCAL = ("Function", "Private")


def columns_to_choose(editor: Editor, inst: Instruction) -> int:
    """How many columns of a local matrix this store of one component chooses from at run time."""
    if inst.op != "Store" or editor[editor[inst.args[0]].type].args[0] not in _LOCAL:
        return 0
    access = graph.trace(editor, inst.args[0])
    if len(access.indices) < 2 or known(editor, access.indices[-2]) is not None:
        return 0
    matrix = editor.type_at(access.root, access.indices[:-2])
    return count(editor, matrix) if editor[matrix].op == "TypeMatrix" else 0


def store_to_each_column(code: Code, inst: Instruction) -> Value | None:
    """OpenGL can lose a store that chooses its column."""
    if not (columns := columns_to_choose(code.editor, inst)):
        return None
    access = graph.trace(code.editor, inst.args[0])
    *outer, column, row = map(code.__getitem__, access.indices)
    for number in range(columns):
        place = code.chain(access.root, [*outer, column.like(number), row])
        chosen = column.test("IEqual", number)
        code.do("Store", place, chosen.select(code[inst.args[1]], code.load(place)))
    return code.nothing


def add_to_addresses(code: Code, inst: Instruction) -> Value | None:
    """Vulkan takes the offset of `pointer - 1` as 32 bits with no sign."""
    editor = code.editor
    if inst.op != "PtrAccessChain" or editor[inst.type].args[0] != "PhysicalStorageBuffer":
        return None
    base, element, *indices = map(code.__getitem__, inst.args)
    stride = editor.decoration("ArrayStride", base.type)
    if stride is None or not _may_be_negative(element):
        return None
    low, high = code.op("Bitcast", editor.type(U32, 2), base).components()
    offset_low, offset_high = _offset(element.viewed("int"), stride)
    moved = low + offset_low
    carry = moved.test("ULessThan", low).select(low.like(1), 0)
    address = code.vector([moved, high + offset_high + carry])
    pointer = code.op("Bitcast", base.type, address)
    return code.op("AccessChain", inst.type, pointer, *indices) if indices else pointer


def _may_be_negative(element: Value) -> bool:
    editor = element.code.editor
    if (value := known(editor, element.id)) is not None:
        return bool(value >> element.scalar.bits - 1)
    return element.scalar.kind == "int" or editor[element.id].op == "SNegate"


def _offset(element: Value, stride: int) -> list[Value]:
    """The low and high words of the product."""
    code, editor = element.code, element.code.editor
    if element.scalar.bits == 64:
        return code.op("Bitcast", editor.type(U32, 2), element * stride).components()
    element = element.convert("SConvert", ScalarType("int"))
    pair = editor.intern("TypeStruct", element.type, element.type)
    product = code.op("SMulExtended", pair, element, element.like(stride))
    return [product.part(half).viewed("uint") for half in (0, 1)]
