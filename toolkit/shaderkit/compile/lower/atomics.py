"""The atomics that naga cannot translate: any 32-bit type is served by unsigned words."""

from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Routine, Value
from shaderkit.spirv.editor import U32, Editor
from shaderkit.spirv.layout import member_path
from shaderkit.spirv.module import Id, Instruction

_BY_RETRY = {
    "AtomicFAddEXT": "FAdd",
    "AtomicFMinEXT": "FMin",
    "AtomicFMaxEXT": "FMax",
    "AtomicSMin": "SMin",
    "AtomicSMax": "SMax",
}
"""Those whose result depends on the type, with what each computes."""


def word_atomic(code: Code, inst: Instruction, variable: Id, index: Value) -> Value:
    editor = code.editor
    values_from = 4 if inst.op == "AtomicCompareExchange" else 3
    values = [code[value] for value in inst.args[values_from:]]
    if inst.op in _BY_RETRY:
        operand = values[0].viewed("float" if "AtomicF" in inst.op else "int")
        old = code.call(_retry_loop(editor, inst.op, variable, operand.type), index, operand)
    else:
        pointer = code.chain(variable, [code.uint(0), index])
        operands = [*inst.args[1:values_from], *(value.viewed("uint") for value in values)]
        old = code.repeat(inst, pointer, *operands, type=editor.type(U32))
    return old.viewed(code[inst.id].scalar.kind) if inst.id else old


def _retry_loop(editor: Editor, op: str, variable: Id, operand_type: Id) -> Id:
    """A function that swaps in the new value until no other invocation came between."""
    word = editor.type(U32)
    name = f"atomic_{_BY_RETRY[op].lower()}_{editor.name(variable)}"
    code = Routine(editor, name, word, [word, operand_type])
    index, operand = code.parameters
    pointer = code.chain(variable, [code.uint(0), index])
    scope, relaxed = code.uint(reflect.DEVICE_SCOPE), code.uint(0)
    seen = code.local(word, "seen")
    code.do("Store", seen, code.op("AtomicLoad", word, pointer, scope, relaxed))
    header, body, again, merge = code.labels(4)
    code.do("Branch", header)
    code.start(header)
    code.do("LoopMerge", merge, again, 0)
    code.do("Branch", body)
    code.start(body)
    expected = code.load(seen)
    current = expected.viewed(operand.scalar.kind)
    if op == "AtomicFAddEXT":
        wanted = current.apply("FAdd", operand)
    else:
        wanted = code.standard(_BY_RETRY[op], operand_type, current, operand)
    swap = (pointer, scope, relaxed, relaxed, wanted.viewed("uint"), expected)
    found = code.op("AtomicCompareExchange", word, *swap)
    code.do("Store", seen, found)
    code.do("BranchConditional", found.test("IEqual", expected), merge, again)
    code.start(again)
    code.do("Branch", header)
    code.start(merge)
    return code.finish(code.load(seen))


def subtraction(code: Code, inst: Instruction) -> Value | None:
    """naga's GLSL puts a bare minus before the operand, which turns `-x` into `--x`."""
    if inst.op != "AtomicISub":
        return None
    amount = code[inst.args[3]]
    return code.op("AtomicIAdd", inst.type, *inst.args[:3], amount.like(0) - amount)


def needing_words(editor: Editor) -> set[Id]:
    """The variables with atomics that WGSL cannot declare.

    Its atomics are integers of one signedness, are no part of a vector, and are never copied.
    """
    accesses = [
        (inst, graph.trace(editor, inst.args[0]))
        for inst in graph.body(editor.module)
        if graph.is_access(inst) and inst.op != "ArrayLength"
    ]
    atomics = [(inst, access) for inst, access in accesses if inst.op.startswith("Atomic")]
    roots = {access.root for _, access in atomics}
    reached = {(a.root, member_path(editor, a)) for _, a in accesses if a.root in roots}
    found = set()
    for inst, access in atomics:
        path = member_path(editor, access)
        is_copied = any((access.root, path[:depth]) in reached for depth in range(len(path)))
        if is_copied or len(path) < len(access.indices) or _has_wrong_type(editor, inst):
            found.add(access.root)
    return found


def _has_wrong_type(editor: Editor, inst: Instruction) -> bool:
    scalar = editor.scalar(editor.pointee(inst.args[0]))
    if scalar is None or scalar.bits != 32:
        return False
    wrong_kind = {"AtomicS": "uint", "AtomicU": "int"}.get(
        inst.op.removesuffix("Min").removesuffix("Max")
    )
    return scalar.kind in ("float", wrong_kind)
