"""What HLSL and Slang promise of `static` variables, and Slang's SPIR-V leaves out."""

from collections.abc import Iterator
from functools import cache

from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction


def zero(editor: Editor) -> bool:
    """HLSL's start as zeros. Slang runs their initializers as code, after this."""
    statics = [v for v in editor.variables("Private") if _is_data(editor, editor.pointee(v.id))]
    unset = [variable for variable in statics if not variable.args[1:]]
    for variable in unset:
        variable.args.append(editor.null(editor.pointee(variable.id)))
    return bool(unset)


def _is_data(editor: Editor, type: Id) -> bool:
    inst = editor[type]
    if inst.op in ("TypeStruct", "TypeArray"):
        parts = inst.args if inst.op == "TypeStruct" else inst.args[:1]
        return all(_is_data(editor, part) for part in parts)
    return editor.scalar(type) is not None


def aliased_arguments(editor: Editor) -> Iterator[tuple[Instruction, int, str]]:
    """Each pointer into a static that the callee also reaches by name.

    It is given as the call, the place among its operands, and the parameter's name.
    """
    module = editor.module
    statics = {variable.id for variable in editor.variables("Private")}
    functions = {function.id: function for function in module.functions}
    reached = cache(lambda callee: graph.referenced(module, callee) & statics)
    for call in graph.body(module) if statics else ():
        if call.op == "FunctionCall":
            for place, parameter in enumerate(functions[call.args[0]].parameters, 1):
                if graph.trace(editor, call.args[place]).root in reached(call.args[0]):
                    yield call, place, editor.name(parameter.id)


def copy_arguments(editor: Editor) -> bool:
    """HLSL copies an argument in and out, where Slang passes a pointer. `this` is no copy."""
    places: dict[Instruction, dict[int, str]] = {}
    for call, place, name in aliased_arguments(editor):
        if name != "this":
            places.setdefault(call, {})[place] = name

    def rule(code: Code, call: Instruction) -> Value | None:
        if call not in places:
            return None
        operands = list(call.args)
        for place, name in places[call].items():
            # The callee takes a private pointer, and no call is recursive.
            operands[place] = editor.variable("Private", editor.pointee(call.args[place]), name)
            code.do("Store", operands[place], code.load(call.args[place]))
        result = code.repeat(call, *operands)
        for place in places[call]:
            code.do("Store", call.args[place], code.load(operands[place]))
        return result

    if places:
        rewrite(editor, rule)
    return bool(places)
