"""Holds bfloat16 as 16-bit integers. No driver is given that type, nor the 8-bit floats."""

from shaderkit.compile.lower import narrow
from shaderkit.compile.program import unsupported
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.editor import F32, U32, Editor, ScalarType
from shaderkit.spirv.module import Id, Instruction

_U16 = ScalarType("uint", 16)
_TO_FLOAT = ("FConvert", "ConvertSToF", "ConvertUToF")
_FROM_FLOAT = ("FConvert", "ConvertFToS", "ConvertFToU")


def lower(editor: Editor) -> None:
    """Its extension has little but moves and conversions, and the rest is refused."""
    module = editor.module
    types = _encoded_types(editor)
    if not types:
        return
    _refuse_the_rest(editor, types)

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst.op in _TO_FLOAT and inst.type in types:
            wide = code[inst.args[0]].convert(inst.op, F32)
            return code.op("UConvert", inst.type, _rounded(wide.viewed("uint")))
        if inst.op in _FROM_FLOAT and editor[inst.args[0]].type in types:
            wide = (code[inst.args[0]].convert("UConvert", U32) << 16).viewed("float")
            return wide.convert(inst.op, code[inst.id].scalar)
        return None

    rewrite(editor, rule)
    for inst in module.globals:
        if inst.op == "TypeFloat" and inst.id in types:
            inst.op, inst.args = "TypeInt", [_U16.bits, 0]
    graph.merge_equal_types(editor)
    rewrite(editor, _idle_bitcast)
    kept = [inst for inst in module.capabilities if not _is_for_encodings(inst)]
    module.capabilities = [*kept, Instruction("Capability", ["Int16"])]
    module.extensions = [inst for inst in module.extensions if not _is_for_encodings(inst)]
    graph.prune(editor, keep=[inst.id for inst in module.globals])


def _encoded_types(editor: Editor) -> set[Id]:
    """With the vectors and matrices of them."""
    types: set[Id] = set()
    for inst in editor.module.globals:
        is_made_of = inst.op.startswith(("TypeVector", "TypeCooperative")) and inst.args[0] in types
        if is_made_of or (inst.op == "TypeFloat" and inst.args[1:]):
            types.add(inst.id)
    return types


def _refuse_the_rest(editor: Editor, types: set[Id]) -> None:
    for inst in (*graph.body(editor.module), *editor.module.globals):
        values = (inst, *(editor.definitions.get(used, inst) for used in inst.used_ids()))
        for type in types.intersection(value.type for value in values):
            is_matrix = editor[type].op.startswith("TypeCooperative")
            scalar = editor.scalar(editor.part(type) if is_matrix else type)
            if scalar != _U16:
                what = "8-bit floats"
            elif is_matrix:
                what = "cooperative matrices of bfloat16"
            elif inst.op.startswith(("Constant", "Undef")) or narrow.only_holds(inst):
                continue
            else:
                what = f"Op{inst.op} on bfloat16"
            takers = "`compile -t spirv`" + " and `sim`" * (scalar == _U16)
            message = f"it uses {what}, which nothing takes but {takers}"
            raise unsupported(message, inst.location)


def _rounded(bits: Value) -> Value:
    """The high half of a 32-bit float, to the nearest even. A NaN stays one."""
    is_nan = (bits & 0x7FFFFFFF).test("UGreaterThan", 0x7F800000)
    return is_nan.select(bits | 1 << 22, bits + (bits >> 16 & 1) + 0x7FFF) >> 16


def _idle_bitcast(code: Code, inst: Instruction) -> Value | None:
    is_idle = inst.op == "Bitcast" and code[inst.args[0]].type == inst.type
    return code[inst.args[0]] if is_idle else None


def _is_for_encodings(declaration: Instruction) -> bool:
    return any(word in str(declaration.args[0]).lower() for word in ("bfloat16", "float8"))
