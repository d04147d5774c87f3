"""Restates the built-ins that say where an invocation is."""

import math

from shaderkit.compile.context import BoundResource, LoweringContext
from shaderkit.model.artifact import Resource
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import U32, Editor
from shaderkit.spirv.layout import layout_of
from shaderkit.spirv.module import Id, Instruction

_POSITIONS = ("LocalInvocationId", "GlobalInvocationId")
_SUBGROUP_POSITIONS = ("SubgroupId", "SubgroupLocalInvocationId")


def _sizes(editor: Editor) -> set[tuple[int, int, int]]:
    return {reflect.workgroup_size(editor, entry.args[1]) for entry in editor.module.entry_points}


def _inputs(editor: Editor, *builtins: str) -> set[Id]:
    variables = (variable.id for variable in editor.variables("Input"))
    return {
        variable for variable in variables if editor.decoration("BuiltIn", variable) in builtins
    }


def _read(editor: Editor, inst: Instruction) -> tuple[str | None, tuple[Id, ...]]:
    """The built-in that an instruction loads, and the indices into it."""
    if inst.op != "Load":
        return None, ()
    access = graph.trace(editor, inst.args[0])
    return editor.decoration("BuiltIn", access.root), access.indices


def _workgroup_id(code: Code) -> Value:
    return code.builtin("WorkgroupId", "workgroup_id", 3)


def resolve_flat_axes(editor: Editor) -> None:
    """Along an axis of size 1 all invocations have one position, which a browser cannot tell."""
    flat = [axis for axis in range(3) if all(size[axis] == 1 for size in _sizes(editor))]

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst.op == "CompositeExtract":
            (builtin, _), axis = _read(editor, editor[inst.args[0]]), inst.args[1]
        else:
            builtin, indices = _read(editor, inst)
            axis = known(editor, indices[0]) if indices else None
        if builtin not in _POSITIONS or axis not in flat:
            return None
        position = (
            code.uint(0) if builtin == "LocalInvocationId" else _workgroup_id(code).part(axis)
        )
        return position.viewed(code[inst.id].scalar.kind)

    rewrite(editor, rule)


def needs_one_dimension(editor: Editor) -> bool:
    """naga refuses positions in subgroups where the workgroup has several dimensions."""
    module = editor.module
    positions = _inputs(editor, *_SUBGROUP_POSITIONS)
    return any(
        reflect.workgroup_size(editor, entry.args[1])[1:] != (1, 1)
        and positions & graph.referenced(module, entry.args[1])
        for entry in module.entry_points
    )


def flatten_workgroup(editor: Editor) -> None:
    """Declares the workgroup as one row, and works out each position from the index in it."""
    if not needs_one_dimension(editor) or len(sizes := _sizes(editor)) > 1:
        return
    width, height, _ = size = sizes.pop()

    def rule(code: Code, inst: Instruction) -> Value | None:
        builtin, indices = _read(editor, inst)
        if builtin not in _POSITIONS:
            return None
        index = code.builtin("LocalInvocationIndex", "local_index")
        row = index // width
        position = code.vector(
            [index.apply("UMod", width), row.apply("UMod", height), row // height]
        )
        if builtin == "GlobalInvocationId":
            position = _workgroup_id(code) * code.vector([code.uint(n) for n in size]) + position
        if indices:
            position = code.op("VectorExtractDynamic", index.type, position, indices[0])
        return position.viewed(code[inst.id].scalar.kind)

    rewrite(editor, rule)
    for mode in editor.module.execution_modes:
        mode.args[2:] = [math.prod(size), 1, 1]


def pass_workgroup_count(context: LoweringContext) -> None:
    """HLSL has no built-in for the number of workgroups, so the host must bind it as a uniform."""
    editor, module = context.editor, context.editor.module
    counts = _inputs(editor, "NumWorkgroups")
    if not counts:
        return
    users = {
        entry.args[2]
        for entry in module.entry_points
        if counts & graph.referenced(module, entry.args[1])
    }
    block = editor.declare("TypeStruct", editor.type(U32, 3))
    editor.decorate(block, "Block")
    editor.decorate(block, "Offset", 0, member=0)
    variable = editor.variable("Uniform", block, "num_workgroups")

    def rule(code: Code, inst: Instruction) -> Value | None:
        builtin, indices = _read(editor, inst)
        if builtin != "NumWorkgroups":
            return None
        pointer = code.chain(variable, [code.uint(0), *(code[index] for index in indices)])
        return code.load(pointer).viewed(code[inst.id].scalar.kind)

    rewrite(editor, rule)
    resource = Resource(
        ("num_workgroups",), "uniform", None, layout_of(editor, editor.part(block)), ()
    )
    context.add(BoundResource(resource, [[variable]], True), users)
    context.program.warnings.append("bind the dispatch's three group counts as `num_workgroups`")
    context.prune()
