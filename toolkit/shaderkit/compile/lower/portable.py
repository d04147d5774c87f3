"""The passes in order: from any compute module to one that naga translates faithfully."""

from collections.abc import Collection

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import (
    arithmetic,
    atomics,
    barriers,
    bindings,
    buffer_arrays,
    builtins,
    calls,
    constant_errors,
    control,
    integers,
    narrow,
    specialization,
    stripping,
    subgroups,
    variables,
    words,
    zeroing,
)
from shaderkit.compile.program import unsupported
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Feature
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Rule, rewrite
from shaderkit.spirv.editor import F16, Editor, ScalarType
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.reflect import BufferVariable

_IMMEDIATE_BYTES = 128
"""What every Vulkan device has for push constants."""
_NATIVE: frozenset[Feature] = frozenset({"subgroups", "f16", "f64", "int64", "int64-atomics"})


def lower(context: LoweringContext, *, overrides: bool = False, fences: bool = False) -> None:
    """With `overrides`, constants stay settable where they can. `fences`: the target has them."""
    editor, program = context.editor, context.program
    _refuse_early(context)
    if problem := specialization.bad_array_size(editor):
        raise SpecError(problem)
    if context.request.as_defaults:
        specialization.set_defaults(editor)
    zeroing.zero_in_parallel(editor)
    kept = specialization.overridable(editor) if overrides else set()
    context.kept = set(kept)
    specialization.fix(editor, kept)
    _apply(editor, stripping.hints)
    context.prune()
    shared = [b.variable for b in reflect.buffers(editor)] + [
        v.id for v in editor.variables("Workgroup")
    ]
    calls.expose_accesses(program, shared)
    bindings.use_storage_class(editor)
    if not fences:
        barriers.absorb_fences(editor)
    buffer_arrays.split(context)
    context.prune()
    widened = narrow_types(context)
    words.redeclare_shared(editor, atomics.needing_words(editor))
    lay_out_buffers(context, widened, natural=True)
    _apply(editor, calls.split_copy, barriers.normalize, *subgroups.RULES, arithmetic.integer_dot)
    _apply(editor, arithmetic.extended, arithmetic.remainder, arithmetic.classification)
    _apply(editor, arithmetic.float_parts, arithmetic.scalar_geometry, arithmetic.composites)
    widen(context, widened)
    stripping.declarations(context, fences)
    builtins.resolve_flat_axes(editor)
    builtins.flatten_workgroup(editor)
    context.prune()
    stripping.unused_layouts(editor)


def finish(context: LoweringContext) -> None:
    """The last steps before naga, after any of the target's own."""
    editor = context.editor
    for inst in editor.module.globals:
        inst.op = "ConstantNull" if inst.op == "Undef" else inst.op
    _apply(editor, stripping.undefined_values)
    variables.replace_phis(editor)
    variables.localize_pointers(editor)
    if context.request.target == "wgsl":
        control.offer_exits(editor)
        control.reconverge_after_continue(editor)
    control.simplify_switches(editor)
    if not context.request.target.startswith("wgsl"):
        control.detach_loop_steps(editor)
    constant_errors.shield(editor)
    control.return_from_dead_ends(editor)
    context.prune()


def needs(editor: Editor) -> frozenset[Feature]:
    """Of lowered code."""
    return _NATIVE.intersection(reflect.uses(editor))


def _apply(editor: Editor, *rules: Rule) -> None:
    for rule in rules:
        rewrite(editor, rule)


def narrow_types(context: LoweringContext) -> list[ScalarType]:
    """Those that the target or the device lacks."""
    features = context.request.features
    lacking = [*narrow.INT8] if not features >= {"int8", "storage8"} else []
    lacking += narrow.INT16 if not features >= {"int16", "storage16"} else ()
    if "f16" not in features:
        if inst := narrow.half_arithmetic(context.editor):
            context.require(["f16"], inst.location)
        lacking.append(F16)
    return lacking


def widen(context: LoweringContext, types: Collection[ScalarType]) -> None:
    _apply(context.editor, integers.split_bitcast, integers.match_signedness)
    context.prune()
    narrow.widen(context.editor, types)


def lay_out_buffers(
    context: LoweringContext, lacking: Collection[ScalarType], *, natural: bool
) -> None:
    """Takes words for buffers of lacking types; with `natural`, for all that needs offsets."""
    editor = context.editor
    odd_atomics = atomics.needing_words(editor)

    def needs_words(aliases: list[BufferVariable]) -> bool:
        if any(editor.scalars_within(buffer.block).intersection(lacking) for buffer in aliases):
            return True
        layout = layout_of(editor, aliases[0].block)
        declarable = is_natural(layout, uniform=aliases[0].kind != "storage")
        return natural and (
            len(aliases) > 1 or aliases[0].variable in odd_atomics or not declarable
        )

    for binding, aliases in context.parts():
        for buffer in aliases:
            if not editor.name(buffer.variable) and binding.resource.names:
                editor.set_name(binding.label, buffer.variable)
    chosen = [(binding, aliases) for binding, aliases in context.parts() if needs_words(aliases)]
    redeclared = words.redeclare(editor, [aliases for _, aliases in chosen])
    for (binding, aliases), variable in zip(chosen, redeclared, strict=True):
        binding.parts[binding.parts.index([buffer.variable for buffer in aliases])] = [variable]
    for _, (buffer, *_) in list(context.parts()) if natural else ():
        if buffer.kind == "push" and not fits_immediates(context, buffer):
            graph.move(editor, buffer.variable, "Uniform")


def fits_immediates(context: LoweringContext, buffer: BufferVariable) -> bool:
    layout = layout_of(context.editor, buffer.block)
    is_narrow = any(scalar.bits < 32 for scalar in context.editor.scalars_within(buffer.block))
    return (
        "immediates" in context.request.features
        and layout.size <= _IMMEDIATE_BYTES
        and not is_narrow
    )


def _refuse_early(context: LoweringContext) -> None:
    editor = context.editor
    if "cooperative-matrix" in reflect.uses(editor):
        context.require(["cooperative-matrix"])
    for inst in (*graph.body(editor.module), *editor.module.globals):
        if "PhysicalStorageBuffer" in (editor[inst.type] if inst.type else inst).args[:2]:
            message = f"it needs buffer references, which the {context.request.target} target lacks"
            raise unsupported(message, inst.location)
