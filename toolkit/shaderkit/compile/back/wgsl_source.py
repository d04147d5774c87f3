"""WGSL from WGSL: the author's text, with a few edits that leave every line where it was."""

import re
from collections.abc import Mapping
from functools import partial

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import bindings, builtins, narrow, portable
from shaderkit.compile.lower.zeroing import ZeroedRegion, regions_to_zero
from shaderkit.compile.wgsl.rewrites import (
    control_flow,
    dialects,
    remainder,
    shifts,
    uniform_matrices,
)
from shaderkit.compile.wgsl.shader import Rewriter
from shaderkit.compile.wgsl.tree import Declaration
from shaderkit.model.artifact import Feature
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.module import Id


def suffices(context: LoweringContext) -> bool:
    """Whether edits can do it. Otherwise the source is translated like any other."""
    shader = context.program.wgsl
    if shader is None or any(b.resource.length is not None for b in context.bindings):
        return False
    if context.request.target == "wgsl-naga" and (
        builtins.needs_one_dimension(context.editor)
        or not remainder.can_restate(shader)
        or uniform_matrices.are_nested(shader)
    ):
        return False
    if "f16" in context.request.features or not dialects.uses_f16(shader.tree):
        return True
    inst = narrow.half_arithmetic(context.editor)
    return bool(inst and context.require(["f16"], inst.location))


def edit(context: LoweringContext) -> tuple[str, frozenset[Feature]]:
    program = context.program
    shader = program.wgsl
    assert shader is not None
    used = reflect.needs(context.editor) | set(reflect.uses(context.editor))
    used -= {"integer-dot", "int8", "storage8", "storage16"}  # naga's means to WGSL's built-ins
    needs = context.require(used | ({"f16"} if dialects.uses_f16(shader.tree) else set()))
    context.kept = {constant.name for constant in program.constants if constant.name}
    moved = _move_push_constants(context)
    for_browser = context.request.target == "wgsl"
    if not for_browser:
        shader = remainder.restated(dialects.for_naga(shader))
        shader = shader.rewritten("wrap-shift-counts", shifts.wrap_counts)
    shader = shader.rewritten("push-constants", partial(_bind, moved))
    shader = shader.rewritten("override-defaults", partial(_new_defaults, context))
    shader = shader.rewritten("loop-initializers", control_flow.loop_initializers)
    if for_browser:
        shader = dialects.for_browsers(shader, subgroups="subgroups" in needs)
    else:
        shader = shader.rewritten("workgroup-zeroing", partial(_zero, context.editor))
    program.rewrites.extend(dict.fromkeys(shader.rewrites))
    return shader.text, needs


def _move_push_constants(context: LoweringContext) -> dict[str, str]:
    """For each that must become a buffer, what now precedes its name."""
    editor = context.editor
    moved = {}
    for binding, (buffer,) in list(context.parts()):
        if buffer.kind == "push" and not portable.fits_immediates(context, buffer):
            as_uniform = is_natural(layout_of(editor, buffer.block), uniform=True)
            graph.move(editor, buffer.variable, "Uniform" if as_uniform else "StorageBuffer")
            editor.decorate(buffer.variable, "NonWritable")
            moved[binding.label] = buffer.variable, "uniform" if as_uniform else "storage"
    bindings.assign_descriptors(context)
    return {
        name: f"@group(0) @binding({editor.decoration('Binding', variable)}) var<{space}> "
        for name, (variable, space) in moved.items()
    }


def _bind(moved: Mapping[str, str], rewriter: Rewriter) -> None:
    for name, head in moved.items():
        variable = rewriter.shader.declaration(name)
        rewriter.replace(variable.keyword_start, variable.name_start, head)


def _new_defaults(context: LoweringContext, rewriter: Rewriter) -> None:
    given = (
        {str(key) for key in context.request.constants} if context.request.as_defaults else set()
    )
    for constant in context.program.constants:
        if constant.name and given.intersection((constant.name, str(constant.id))):
            found = rewriter.tree.named[constant.name]
            value = f": {_scalar_name(constant.dtype)} = {str(constant.value).lower()};"
            rewriter.replace(found.name_end, found.end, value)


def _scalar_name(dtype: str) -> str:
    return re.sub(r"(?<=^[iuf])[a-z]+", "", dtype)


def _zero(editor: Editor, rewriter: Rewriter) -> None:
    """wgpu-py does not zero workgroup memory, as a browser does."""
    has_overrides = bool(rewriter.tree.all("override"))  # then the text outlives these values
    for entry in editor.module.entry_points:
        if regions := regions_to_zero(editor, entry.args[1], sizes_fixed=not has_overrides):
            function = rewriter.tree.named[entry.args[2]]
            size = function.attribute("workgroup_size")
            assert size is not None and function.body is not None
            step = " * ".join(f"u32({rewriter.spelled(extent)})" for extent in size.arguments)
            name, first = rewriter.fresh(f"zero_{function.name}"), rewriter.fresh("first", "first")
            loops = "".join(f"    {_zeroing_loop(editor, rewriter, r, step)}\n" for r in regions)
            rewriter.declare(f"\nfn {name}({first}: u32) {{\n{loops}    workgroupBarrier();\n}}")
            call = f" {name}({_local_index(rewriter, function)});"
            rewriter.insert(function.body.start + 1, call)


def _local_index(rewriter: Rewriter, entry: Declaration) -> str:
    """An expression for it, from a new parameter if there is none."""

    def is_index(declaration: Declaration) -> bool:
        builtin = declaration.attribute("builtin")
        return builtin is not None and "local_invocation_index" in builtin.words

    for parameter in entry.members:
        if is_index(parameter):
            return parameter.name
        type = None if parameter.attributes else rewriter.shader.types[parameter]
        for member in filter(is_index, rewriter.tree.named[type.text].members) if type else ():
            return f"{parameter.name}.{member.name}"
    name = rewriter.fresh("index", "index")
    rewriter.insert(entry.members_start, f"@builtin(local_invocation_index) {name}: u32, ")
    return name


def _zeroing_loop(editor: Editor, rewriter: Rewriter, region: ZeroedRegion, step: str) -> str:
    variable = rewriter.shader.declaration(editor.name(region.variable))
    place, first, i = variable.name, rewriter.names["first"], rewriter.fresh("i", "i")
    lengths = [f"{length}u" for length in region.lengths(editor)]
    if region.path[:1] == (None,):  # only the outermost length may be an override
        array = variable.type
        while array and array.declaration:
            array = array.declaration.type  # an alias
        assert array is not None
        lengths[0] = f"u32({rewriter.spelled(array.template[1])})"
    level = 0
    for member, type in zip(region.path, region.types, strict=False):
        if member is None:
            index = i + "".join(f" / {length}" for length in lengths[level + 1 :])
            place += f"[{index} % {lengths[level]}]" if level else f"[{index}]"
            level += 1
        else:
            place += f".{editor.name(type, member)}"
    zero = f"{_type_name(editor, region.types[-1])}()"
    store = f"atomicStore(&{place}, {zero});" if region.atomic else f"{place} = {zero};"
    if not lengths:
        return f"if {first} == 0u {{ {store} }}"
    return f"for (var {i} = {first}; {i} < {' * '.join(lengths)}; {i} += {step}) {{ {store} }}"


def _type_name(editor: Editor, type: Id) -> str:
    inst, scalar = editor[type], editor.scalar(type)
    assert scalar is not None
    name = _scalar_name(scalar.dtype)
    if inst.op == "TypeMatrix":
        return f"mat{inst.args[1]}x{editor.lanes(inst.args[0])}<{name}>"
    return f"vec{inst.args[1]}<{name}>" if inst.op == "TypeVector" else name
