"""Gives WGSL's `debugPrintf` the instruction that glslang writes for `debugPrintfEXT`."""

from collections.abc import Mapping

from shaderkit.spirv import graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction

_DEBUG_PRINTF = 1


def restore(editor: Editor, formats: Mapping[str, str]) -> None:
    """`formats` has the names of the empty functions whose calls stand for it."""
    module = editor.module
    calls = [
        inst
        for inst in graph.body(module)
        if inst.op == "FunctionCall" and editor.name(inst.args[0]) in formats
    ]
    if not calls:
        return

    def added(section: list[Instruction], op: str, text: str) -> Id:
        section.append(Instruction(op, [text], id=module.new_id()))
        return section[-1].id

    module.extensions.append(Instruction("Extension", ["SPV_KHR_non_semantic_info"]))
    library = added(module.imports, "ExtInstImport", "NonSemantic.DebugPrintf")
    for call in calls:
        text = added(module.sources, "String", formats[editor.name(call.args[0])])
        call.op, call.args[:1] = "ExtInst", [library, _DEBUG_PRINTF, text]
    editor.index()
