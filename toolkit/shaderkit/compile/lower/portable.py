"""The passes in order: from any compute module to one that naga translates faithfully."""

from collections.abc import Collection

from shaderkit.compile.interface import Interface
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
    subgroups,
    variables,
    words,
    zeroing,
)
from shaderkit.compile.program import unsupported
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Feature
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Rule, Value, rewrite
from shaderkit.spirv.editor import F16, Editor, ScalarType
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.module import Instruction
from shaderkit.spirv.reflect import Buffer

_IMMEDIATE_BYTES = 128
"""What every Vulkan device has for push constants."""
_KEPT_DECORATIONS = (
    *("Block", "Offset", "ArrayStride", "MatrixStride", "ColMajor", "RowMajor", "BuiltIn"),
    *("DescriptorSet", "Binding", "SpecId"),
)
_NATIVE: frozenset[Feature] = frozenset({"subgroups", "f16", "f64", "int64", "int64-atomics"})


def lower(interface: Interface, *, overrides: bool = False, fences: bool = False) -> None:
    """With `overrides`, constants stay settable where they can. `fences`: the target has them."""
    editor, program = interface.editor, interface.program
    _refuse_early(interface)
    if problem := specialization.bad_array_size(editor):
        raise SpecError(problem)
    if interface.request.as_defaults:
        specialization.set_defaults(editor)
    zeroing.zero_in_parallel(editor)
    kept = specialization.overridable(editor) if overrides else set()
    interface.kept = set(kept)
    specialization.fix(editor, kept)
    _apply(editor, _strip_hints)
    interface.prune()
    shared = [b.variable for b in reflect.buffers(editor)] + [
        v.id for v in editor.variables("Workgroup")
    ]
    calls.expose_accesses(program, shared)
    bindings.use_storage_class(editor)
    if not fences:
        barriers.absorb_fences(editor)
    buffer_arrays.split(interface)
    interface.prune()
    widened = narrow_types(interface)
    lay_out_buffers(interface, widened, natural=True)
    _apply(editor, calls.split_copy, barriers.normalize, *subgroups.RULES, arithmetic.integer_dot)
    _apply(editor, arithmetic.extended, arithmetic.remainder, arithmetic.classification)
    _apply(editor, arithmetic.float_parts, arithmetic.composites)
    widen(interface, widened)
    _strip_declarations(interface, fences)
    builtins.resolve_flat_axes(editor)
    builtins.flatten_workgroup(editor)
    interface.prune()
    _strip_unused_layouts(editor)
    _refuse_late(interface)


def finish(interface: Interface) -> None:
    """The last steps before naga, after any of the target's own."""
    editor = interface.editor
    for inst in editor.module.globals:
        inst.op = "ConstantNull" if inst.op == "Undef" else inst.op
    _apply(editor, _define_undefined)
    variables.replace_phis(editor)
    variables.localize_pointers(editor)
    if interface.request.target == "wgsl":
        control.offer_exits(editor)
        control.reconverge_after_continue(editor)
    control.simplify_switches(editor)
    if not interface.request.target.startswith("wgsl"):
        control.detach_loop_steps(editor)
    constant_errors.shield(editor)
    control.return_from_dead_ends(editor)
    interface.prune()


def needs(editor: Editor) -> frozenset[Feature]:
    """Of lowered code."""
    return _NATIVE.intersection(reflect.uses(editor))


def _apply(editor: Editor, *rules: Rule) -> None:
    for rule in rules:
        rewrite(editor, rule)


def narrow_types(interface: Interface) -> list[ScalarType]:
    """Those that the target or the device lacks."""
    features = interface.request.features
    lacking = [*narrow.INT8] if not features >= {"int8", "storage8"} else []
    lacking += narrow.INT16 if not features >= {"int16", "storage16"} else ()
    if "f16" not in features:
        if inst := narrow.half_arithmetic(interface.editor):
            interface.require(["f16"], inst.location)
        lacking.append(F16)
    return lacking


def widen(interface: Interface, types: Collection[ScalarType]) -> None:
    _apply(interface.editor, integers.split_bitcast, integers.match_signedness)
    interface.prune()
    narrow.widen(interface.editor, types)


def lay_out_buffers(
    interface: Interface, lacking: Collection[ScalarType], *, natural: bool
) -> None:
    """Takes words for buffers of lacking types; with `natural`, for all that needs offsets."""
    editor = interface.editor
    odd_atomics = {
        graph.trace(editor, inst.args[0]).root
        for inst in graph.body(editor.module)
        if inst.op.startswith("Atomic") and atomics.needs_words(editor, inst)
    }

    def needs_words(aliases: list[Buffer]) -> bool:
        if any(editor.scalars_within(buffer.block).intersection(lacking) for buffer in aliases):
            return True
        layout = layout_of(editor, aliases[0].block)
        declarable = is_natural(layout, uniform=aliases[0].kind != "storage")
        return natural and (
            len(aliases) > 1 or aliases[0].variable in odd_atomics or not declarable
        )

    for binding, aliases in interface.parts():
        for buffer in aliases:
            if not editor.name(buffer.variable) and binding.resource.names:
                editor.set_name(binding.label, buffer.variable)
    chosen = [(binding, aliases) for binding, aliases in interface.parts() if needs_words(aliases)]
    redeclared = words.redeclare(editor, [aliases for _, aliases in chosen])
    for (binding, aliases), variable in zip(chosen, redeclared, strict=True):
        binding.parts[binding.parts.index([buffer.variable for buffer in aliases])] = [variable]
    for _, (buffer, *_) in list(interface.parts()) if natural else ():
        if buffer.kind == "push" and not fits_immediates(interface, buffer):
            graph.move(editor, buffer.variable, "Uniform")


def fits_immediates(interface: Interface, buffer: Buffer) -> bool:
    layout = layout_of(interface.editor, buffer.block)
    is_narrow = any(scalar.bits < 32 for scalar in interface.editor.scalars_within(buffer.block))
    return (
        "immediates" in interface.request.features
        and layout.size <= _IMMEDIATE_BYTES
        and not is_narrow
    )


def _refuse_early(interface: Interface) -> None:
    editor = interface.editor
    if "cooperative-matrix" in reflect.uses(editor):
        interface.require(["cooperative-matrix"])
    for inst in graph.body(editor.module):
        if inst.type and editor[inst.type].args[:1] == ["PhysicalStorageBuffer"]:
            message = (
                f"it needs buffer references, which the {interface.request.target} target lacks"
            )
            raise unsupported(message, inst.location)


def _refuse_late(interface: Interface) -> None:
    editor = interface.editor
    for inst in graph.body(editor.module):
        if inst.op.startswith("Atomic") and atomics.needs_words(editor, inst):
            message = (
                f"it needs Op{inst.op} on workgroup memory of this type, which this target lacks"
            )
            raise unsupported(message, inst.location)


def _strip_hints(code: Code, inst: Instruction) -> Value | None:
    """Debug information, and what only advises an optimizer."""
    if inst.op == "ExpectKHR":
        return code[inst.args[0]]
    if inst.op in ("Load", "Store"):
        del inst.args[1 if inst.op == "Load" else 2 :]
    is_debug = inst.op == "ExtInst" and code.editor[inst.args[0]].args[0].startswith("NonSemantic")
    return code.nothing if is_debug or inst.op in ("Nop", "AssumeTrueKHR") else None


def _strip_unused_layouts(editor: Editor) -> None:
    """Of types that left their buffer for words: naga would hold local copies to the offsets."""
    types = [buffer.block for buffer in reflect.buffers(editor)]
    for type in types:
        types += [used for used in editor[type].used_ids() if editor[used].op.startswith("Type")]
    module = editor.module
    module.decorations = [
        inst
        for inst in module.decorations
        if inst.args[0] in types or not editor[inst.args[0]].op.startswith("Type")
    ]
    editor.index()


def _define_undefined(code: Code, inst: Instruction) -> Value | None:
    return code[code.editor.null(inst.type)] if inst.op == "Undef" else None


def _strip_declarations(interface: Interface, fences: bool) -> None:
    """naga stops at what it does not know, `writeonly` among it."""
    editor, module = interface.editor, interface.editor.module
    dropped = [
        f"the execution mode {m.args[1]}"
        for m in module.execution_modes
        if m.args[1] != "LocalSize"
    ]
    if any("NoContraction" in inst.args for inst in module.decorations):
        dropped.append("`precise`")
    target = interface.request.target
    interface.program.warnings += [f"{target} cannot express {x}" for x in dropped]
    qualifiers = ("NonWritable", "Coherent", "Volatile") if fences else ("NonWritable",)
    wanted = [
        (buffer.variable, qualifier)
        for buffer in reflect.buffers(editor)
        for qualifier in qualifiers
        if buffer.kind == "storage"
        and reflect.has_qualifier(editor, buffer.variable, buffer.block, qualifier)
    ]
    module.execution_modes = [
        mode for mode in module.execution_modes if mode.args[1] == "LocalSize"
    ]
    module.decorations = [
        inst for inst in module.decorations if any(a in _KEPT_DECORATIONS for a in inst.args[1:3])
    ]
    module.imports = [inst for inst in module.imports if not inst.args[0].startswith("NonSemantic")]
    module.sources, module.processes = [], []
    editor.index()
    for variable, qualifier in wanted:
        editor.decorate(variable, qualifier)
