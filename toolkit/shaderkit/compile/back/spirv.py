"""SPIR-V for Vulkan, and for the simulator."""

from shaderkit.compile.back.common import untranslatable
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import (
    arithmetic,
    bindings,
    buffer_arrays,
    calls,
    naga_output,
    portable,
    specialization,
    zeroing,
)
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError, SpecError
from shaderkit.model.artifact import Artifact, Feature
from shaderkit.spirv import binary, graph, reflect
from shaderkit.spirv.code import rewrite
from shaderkit.spirv.editor import F16
from shaderkit.spirv.module import Location

_NARROW: frozenset[Feature] = frozenset({"f16", "int8", "int16", "storage8", "storage16"})
_LOWERED = _NARROW | {"buffer-arrays", "integer-dot"}


def emit(context: LoweringContext) -> Artifact:
    editor, program = context.editor, context.program
    _keep_constants(context)
    if program.wgsl:
        rewrite(editor, naga_output.wrap_shift_counts)
        zeroing.zero_in_parallel(editor)
        naga_output.strip_workgroup_layouts(editor)
        context.prune(keep_unused=True)
    lacking = reflect.needs(editor) - context.request.features
    if lacking:
        reflect.drop_unused_capabilities(editor)
        lacking = reflect.needs(editor) - context.request.features
    context.require(lacking - _LOWERED)
    if lacking:
        _lower(context, lacking)
    bindings.assign_descriptors(context)
    needs = context.require(reflect.needs(editor))
    data = _validated(context, lines=False)
    return context.artifact({".spv": data}, needs)


def _keep_constants(context: LoweringContext) -> None:
    if problem := specialization.bad_array_size(context.editor):
        if context.request.entries is not None:
            raise SpecError(problem)
        context.program.warnings.append(problem)  # the host may yet set them
    if context.request.as_defaults:
        specialization.set_defaults(context.editor)
    if context.program.wgsl is None:
        context.kept = {c.id for c in context.program.constants if c.id is not None}


def _lower(context: LoweringContext, lacking: set[Feature]) -> None:
    """For a device that lacks what the source uses."""
    editor = context.editor
    context.prune()
    if "integer-dot" in lacking:
        rewrite(editor, arithmetic.integer_dot)
    if lacking - {"integer-dot"}:
        calls.expose_accesses(context.program, [b.variable for b in reflect.buffers(editor)])
        bindings.use_storage_class(editor)
    if lacking & {"buffer-arrays", *_NARROW}:
        buffer_arrays.split(context)
        context.prune()
    if lacking & _NARROW:
        specialization.fix(editor)
        context.kept = set()
        types = portable.narrow_types(context)
        in_buffers = [*types, F16] if "storage16" in lacking else types
        portable.lay_out_buffers(context, in_buffers, natural=False)
        portable.widen(context, types)
    context.prune()
    reflect.drop_unused_capabilities(editor)
    module = editor.module
    module.capabilities = [
        inst
        for inst in module.capabilities
        if reflect.feature_of(inst.args[0]) not in lacking & {"storage8", "storage16"}
    ]


def emit_for_simulator(context: LoweringContext) -> Artifact:
    """The source's own code, with lines of the staged files."""
    editor = context.editor
    _keep_constants(context)
    if context.program.wgsl:
        naga_output.strip_workgroup_layouts(editor)
        context.prune(keep_unused=True)
    if any("BufferBlock" in inst.args for inst in editor.module.decorations):
        calls.expose_accesses(context.program, [b.variable for b in reflect.buffers(editor)])
        bindings.use_storage_class(editor)
        context.prune(keep_unused=True)
    bindings.assign_descriptors(context)
    if reflect.needs(editor) - context.request.features:
        reflect.drop_unused_capabilities(editor)
    needs = context.require(reflect.needs(editor))
    return context.artifact({".spv": _validated(context, lines=True)}, needs)


def _validated(context: LoweringContext, *, lines: bool) -> bytes:
    data = binary.write(context.editor.module, lines=lines)
    if objection := spirv_tools.objection(data):
        # naga has passed a WGSL source already, where glslang leaves some checks to spirv-val.
        raise (
            untranslatable(context, objection) if context.program.wgsl else CompileError(objection)
        )
    return data


def with_author_lines(data: bytes, staged: StagedSources) -> bytes:
    module = binary.read(data)
    locations = {inst.location for inst in graph.body(module) if inst.location}
    places = {place: staged.locate(place.file, place.line) for place in locations}
    for inst in graph.body(module):
        if inst.location:
            file, line = places[inst.location]
            inst.location = Location(file, line) if line else None
    module.sources = [inst for inst in module.sources if inst.args[0] not in staged.files]
    return binary.write(module, lines=True)
