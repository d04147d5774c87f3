"""Spells out what naga's HLSL gets wrong."""

from typing import Any

from shaderkit.compile.program import unsupported
from shaderkit.spirv.code import Code, Value, operation, rewrite
from shaderkit.spirv.constants import count
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import ARRAYS, layout_of
from shaderkit.spirv.module import Id, Instruction

_MATRIX_ARITHMETIC = ("MatrixTimes", "VectorTimesMatrix", "Transpose", "ExtInst", "FConvert")
_MATRIX_LAYOUT = ("MatrixStride", "ColMajor", "RowMajor")


def functions(code: Code, inst: Instruction) -> Value | None:
    name, operands = operation(code.editor, inst)
    if name == "FSign":  # HLSL's gives an integer
        value = code[operands[0]]
        negative = value.test("FOrdLessThan", 0).select(value.like(-1), 0)
        return value.test("FOrdGreaterThan", 0).select(value.like(1), negative)
    if name == "Atanh":  # naga writes a product with no parentheses around it
        value = code.repeat(inst, *inst.args)
        return value.like(1).apply("FMul", value)
    if name.startswith("UnpackSnorm"):  # naga lets the lowest code fall below -1
        value = code.repeat(inst, *inst.args)
        return code.standard("FMax", value.type, value, value.like(-1))
    return None


def wide_bitcast(code: Code, inst: Instruction) -> Value | None:
    """naga writes nothing for it. Only naga takes a conversion to the same width."""
    if inst.op != "Bitcast" or (result := code[inst.id].scalar).bits != 64:
        return None
    if "float" in (result.kind, code[inst.args[0]].scalar.kind):
        raise unsupported("this target cannot take a 64-bit float apart", inst.location)
    return code.op("SConvert" if result.kind == "int" else "UConvert", inst.type, inst.args[0])


def matrices_as_columns(editor: Editor) -> None:
    """naga splits a struct's matrix of two rows, and loses stores to it.

    Such a type becomes an array of columns, which has the same bytes and the same indices. It is
    a matrix only for the length of an operation.
    """
    members = {
        (inst.id, index): matrix
        for inst in editor.module.globals
        for index, type in enumerate(inst.args if inst.op == "TypeStruct" else ())
        if (matrix := _two_rows_within(editor, type))
    }
    if not members:
        return
    matrices = {}
    for type in dict.fromkeys(members.values()):
        inst, stride = editor[type], layout_of(editor, type).stride
        matrices[type] = editor.declare("TypeMatrix", *inst.args)
        inst.op, inst.args = "TypeArray", [inst.args[0], editor.uint(inst.args[1])]
        editor.decorate(type, "ArrayStride", stride)
    editor.module.decorations = [
        inst
        for inst in editor.module.decorations
        if tuple(inst.args[:2]) not in members or inst.args[2] not in _MATRIX_LAYOUT
    ]
    editor.index()

    def rebuilt(value: Value, type: Id) -> Value:
        return value.code.construct(type, [value.part(i) for i in range(count(editor, type))])

    def operand(code: Code, arg: Any) -> Any:
        is_columns = isinstance(arg, Id) and editor[arg].type in matrices
        return rebuilt(code[arg], matrices[editor[arg].type]).id if is_columns else arg

    def rule(code: Code, inst: Instruction) -> Value | None:
        if not inst.op.startswith(_MATRIX_ARITHMETIC):
            return None
        inst.args = [operand(code, arg) for arg in inst.args]
        if inst.type not in matrices:
            return None
        return rebuilt(code.repeat(inst, *inst.args, type=matrices[inst.type]), inst.type)

    rewrite(editor, rule)


def _two_rows_within(editor: Editor, type: Id) -> Id | None:
    while editor[type].op in ARRAYS:
        type = editor.part(type)
    is_matrix = editor[type].op == "TypeMatrix"
    return type if is_matrix and editor.lanes(editor.part(type)) == 2 else None
