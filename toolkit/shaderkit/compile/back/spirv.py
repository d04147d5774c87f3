"""SPIR-V for Vulkan, and for the simulator."""

from shaderkit.compile.back.common import untranslatable
from shaderkit.compile.bundle import Bundle
from shaderkit.compile.interface import Interface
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
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError, SpecError
from shaderkit.model.artifact import Artifact, Feature
from shaderkit.spirv import binary, graph, reflect
from shaderkit.spirv.code import rewrite
from shaderkit.spirv.editor import F16
from shaderkit.spirv.module import Location

_NARROW: frozenset[Feature] = frozenset({"f16", "int8", "int16", "storage8", "storage16"})
_LOWERED = _NARROW | {"buffer-arrays", "integer-dot"}


def emit(interface: Interface) -> Artifact:
    editor, program = interface.editor, interface.program
    _keep_constants(interface)
    if program.wgsl:
        rewrite(editor, naga_output.wrap_shift_counts)
        zeroing.zero_in_parallel(editor)
        naga_output.strip_workgroup_layouts(editor)
        interface.prune(keep_unused=True)
    lacking = reflect.needs(editor) - interface.request.features
    if lacking:
        reflect.drop_unused_capabilities(editor)
        lacking = reflect.needs(editor) - interface.request.features
    interface.require(lacking - _LOWERED)
    if lacking:
        _lower(interface, lacking)
    bindings.assign_descriptors(interface)
    needs = interface.require(reflect.needs(editor))
    data = _validated(interface, lines=False)
    return interface.artifact({".spv": data}, needs)


def _keep_constants(interface: Interface) -> None:
    if problem := specialization.bad_array_size(interface.editor):
        if interface.request.entries is not None:
            raise SpecError(problem)
        interface.program.warnings.append(problem)  # the host may yet set them
    if interface.request.as_defaults:
        specialization.set_defaults(interface.editor)
    if interface.program.wgsl is None:
        interface.kept = {c.id for c in interface.program.constants if c.id is not None}


def _lower(interface: Interface, lacking: set[Feature]) -> None:
    """For a device that lacks what the source uses."""
    editor = interface.editor
    interface.prune()
    if "integer-dot" in lacking:
        rewrite(editor, arithmetic.integer_dot)
    if lacking - {"integer-dot"}:
        calls.expose_accesses(interface.program, [b.variable for b in reflect.buffers(editor)])
        bindings.use_storage_class(editor)
    if lacking & {"buffer-arrays", *_NARROW}:
        buffer_arrays.split(interface)
        interface.prune()
    if lacking & _NARROW:
        specialization.fix(editor)
        interface.kept = set()
        types = portable.narrow_types(interface)
        in_buffers = [*types, F16] if "storage16" in lacking else types
        portable.lay_out_buffers(interface, in_buffers, natural=False)
        portable.widen(interface, types)
    interface.prune()
    reflect.drop_unused_capabilities(editor)
    module = editor.module
    module.capabilities = [
        inst
        for inst in module.capabilities
        if reflect.feature_of(inst.args[0]) not in lacking & {"storage8", "storage16"}
    ]


def emit_for_simulator(interface: Interface) -> Artifact:
    """The source's own code, with lines of the staged files."""
    editor = interface.editor
    _keep_constants(interface)
    if interface.program.wgsl:
        naga_output.strip_workgroup_layouts(editor)
        interface.prune(keep_unused=True)
    if any("BufferBlock" in inst.args for inst in editor.module.decorations):
        calls.expose_accesses(interface.program, [b.variable for b in reflect.buffers(editor)])
        bindings.use_storage_class(editor)
        interface.prune(keep_unused=True)
    bindings.assign_descriptors(interface)
    if reflect.needs(editor) - interface.request.features:
        reflect.drop_unused_capabilities(editor)
    needs = interface.require(reflect.needs(editor))
    return interface.artifact({".spv": _validated(interface, lines=True)}, needs)


def _validated(interface: Interface, *, lines: bool) -> bytes:
    data = binary.write(interface.editor.module, lines=lines)
    if objection := spirv_tools.objection(data):
        # naga has passed a WGSL source already, where glslang leaves some checks to spirv-val.
        raise (
            untranslatable(interface, objection)
            if interface.program.wgsl
            else CompileError(objection)
        )
    return data


def with_author_lines(data: bytes, bundle: Bundle) -> bytes:
    module = binary.read(data)
    staged = {inst.location for inst in graph.body(module) if inst.location}
    places = {place: bundle.locate(place.file, place.line) for place in staged}
    for inst in graph.body(module):
        if inst.location:
            file, line = places[inst.location]
            inst.location = Location(file, line) if line else None
    module.sources = [inst for inst in module.sources if inst.args[0] not in bundle.files]
    return binary.write(module, lines=True)
