"""Finds the calls that glslang gets wrong, as in `f(i, i++)`.

GLSL copies arguments from left to right, and glslang reads a variable only after all are evaluated.
This is not repaired, since a host that runs glslang itself gets the same code.
"""

from collections.abc import Iterator

from shaderkit.spirv import graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Function, Id, Instruction


def warnings(editor: Editor) -> Iterator[str]:
    for function in editor.module.functions:
        for call, variable in _late_reads(editor, function):
            name = f"`{editor.name(variable)}`" if editor.name(variable) else "a buffer"
            place = f" at {call.location.file}:{call.location.line}" if call.location else ""
            yield (
                f"glslang reads {name} for the call{place} after a later argument may have "
                "changed it, where GLSL reads it before; pass a copy"
            )


def _late_reads(editor: Editor, function: Function) -> Iterator[tuple[Instruction, Id]]:
    code = list(function.instructions())
    starts: dict[Id, int] = {}  # where the expression that gives each value begins
    stored: dict[Id, Id] = {}
    ends = {inst.id: at for at, inst in enumerate(code)}
    for at, inst in enumerate(code):
        operands = list(inst.used_ids())
        if inst.op == "Store":
            stored[inst.args[0]] = inst.args[1]
        elif inst.op == "FunctionCall":
            operands = [stored.get(x, x) if editor.name(x) == "param" else x for x in operands[1:]]
            for position, value in enumerate(operands):
                if editor[value].op == "Load":
                    later = min((starts.get(x, at) for x in operands[position + 1 :]), default=at)
                    root = graph.trace(editor, editor[value].args[0]).root
                    if any(_writes(editor, each, root) for each in code[later : ends[value]]):
                        yield inst, root
        if inst.id and inst.op != "Variable":
            starts[inst.id] = min((starts.get(x, at) for x in operands), default=at)


def _writes(editor: Editor, inst: Instruction, variable: Id) -> bool:
    if inst.op == "FunctionCall":
        callees = graph.reachable(editor.module, inst.args[0])
        code = (each for callee in callees for each in callee.instructions())
        return any(_writes(editor, x, variable) for x in code if x.op != "FunctionCall")
    changes = graph.is_access(inst) and not inst.op.endswith(("Load", "Length"))
    return changes and graph.trace(editor, inst.args[0]).root == variable
