"""Compares what a module uses with what its target and device offer."""

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import narrow, specialization
from shaderkit.compile.program import unsupported
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Feature
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor

NARROW: frozenset[Feature] = frozenset({"f16", "int8", "int16", "storage8", "storage16"})
LOWERED: frozenset[Feature] = frozenset({*NARROW, "buffer-arrays", "integer-dot"})
"""What SPIR-V can do without on a device that lacks it."""
_NATIVE: frozenset[Feature] = frozenset({"subgroups", "f16", "f64", "int64", "int64-atomics"})
_NARROW_STORAGE = {
    "StorageInputOutput16": (16, ["Input", "Output"]),
    "StoragePushConstant16": (16, ["PushConstant"]),
    "UniformAndStorageBuffer16BitAccess": (16, ["Uniform"]),
    "StoragePushConstant8": (8, ["PushConstant"]),
    "UniformAndStorageBuffer8BitAccess": (8, ["Uniform"]),
}
"""The width and the storage classes that each capability adds to storage buffers."""


def of_lowered_code(editor: Editor) -> frozenset[Feature]:
    """What naga's translation will need."""
    return _NATIVE.intersection(reflect.uses(editor))


def check_translatable(context: LoweringContext) -> None:
    editor = context.editor
    if "cooperative-matrix" in reflect.uses(editor):
        context.require(["cooperative-matrix"])
    for inst in (*graph.body(editor.module), *editor.module.globals):
        if "PhysicalStorageBuffer" in (editor[inst.type] if inst.type else inst).args[:2]:
            needed, target = "device addresses (buffer references)", context.request.target
            raise unsupported(f"it needs {needed}, which the {target} target lacks", inst.location)
    if problem := specialization.bad_array_size(editor):
        raise SpecError(problem)


def check_half_arithmetic(context: LoweringContext) -> None:
    """16-bit floats can be stored without the feature, but not computed with."""
    if "f16" not in context.request.features and (inst := narrow.half_arithmetic(context.editor)):
        context.require(["f16"], inst.location)


def declared(context: LoweringContext) -> set[Feature]:
    """A capability that the device lacks is dropped if nothing uses it."""
    if reflect.needs(context.editor) - context.request.features:
        reflect.drop_unused_capabilities(context.editor)
    return reflect.needs(context.editor)


def drop_unused_storage(context: LoweringContext) -> None:
    """naga declares 16-bit storage of every class for any `f16`, and few devices have them all."""
    editor, module = context.editor, context.editor.module
    names = {inst.args[0] for inst in module.capabilities}

    def is_unused(bits: int, classes: list[str]) -> bool:
        held = (editor.scalars_within(editor.pointee(v.id)) for v in editor.variables(*classes))
        is_used = any(scalar.bits == bits for scalars in held for scalar in scalars)
        return f"StorageBuffer{bits}BitAccess" in names and not is_used

    unused = {name for name in names & _NARROW_STORAGE.keys() if is_unused(*_NARROW_STORAGE[name])}
    module.capabilities = [inst for inst in module.capabilities if inst.args[0] not in unused]


def find_lacking(context: LoweringContext) -> None:
    context.lacking = declared(context) - context.request.features
    context.require(context.lacking - LOWERED)


def drop_lowered(context: LoweringContext) -> None:
    reflect.drop_unused_capabilities(context.editor)
    module, storage = context.editor.module, context.lacking & {"storage8", "storage16"}
    module.capabilities = [
        inst for inst in module.capabilities if reflect.feature_of(inst.args[0]) not in storage
    ]
