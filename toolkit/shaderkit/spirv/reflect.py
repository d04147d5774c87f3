"""What a module declares: buffers, workgroup sizes and memory, and the features that it needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from shaderkit.model.artifact import Feature, ResourceKind
from shaderkit.spirv import graph
from shaderkit.spirv.constants import count, evaluate, known
from shaderkit.spirv.editor import F16, Editor
from shaderkit.spirv.layout import ARRAYS, footprint, layout_of, round_up
from shaderkit.spirv.module import Id, Instruction, Location

DEVICE_SCOPE, WORKGROUP_SCOPE, SUBGROUP_SCOPE = 1, 2, 3
ACQUIRE_RELEASE, BUFFER_MEMORY, WORKGROUP_MEMORY = 0x8, 0x40, 0x100

_CAPABILITIES: dict[Feature, tuple[str, ...]] = {
    "cooperative-matrix": ("CooperativeMatrix",),
    "subgroups": ("GroupNonUniform", "Subgroup"),
    "f16": ("Float16",),
    "f64": ("Float64",),
    "int64-atomics": ("Int64Atomics",),
    "int64": ("Int64",),
    "int8": ("Int8",),
    "int16": ("Int16",),
    "storage8": ("StorageBuffer8", "UniformAndStorageBuffer8", "StoragePushConstant8"),
    "storage16": ("StorageBuffer16", "UniformAndStorageBuffer16", "StoragePushConstant16"),
    "float-atomics": ("AtomicFloat",),
    "integer-dot": ("DotProduct",),
    "buffer-arrays": ("RuntimeDescriptorArray", "StorageBufferArray", "UniformBufferArray"),
}
"""How the names of each feature's capabilities start."""
_EXTENSIONS: dict[Feature, str] = {
    "cooperative-matrix": "cooperative_matrix",
    "float-atomics": "atomic_float",
    "integer-dot": "integer_dot",
    "storage8": "8bit_storage",
}
"""What the names of each feature's extensions hold."""
_TYPE_FEATURES: dict[tuple[bool, int], tuple[Feature, ...]] = {
    (True, 16): ("f16", "storage16"),
    (True, 64): ("f64",),
    (False, 8): ("int8", "storage8"),
    (False, 16): ("int16", "storage16"),
    (False, 64): ("int64",),
}
"""By whether a scalar is a float, and its bits."""
_OP_FEATURES: dict[Feature, tuple[str, ...]] = {
    "cooperative-matrix": ("CooperativeMatrix", "TypeCooperativeMatrix"),
    "subgroups": ("GroupNonUniform", "Subgroup"),
    "float-atomics": ("AtomicF",),
    "integer-dot": ("SDot", "UDot", "SUDot"),
}
_ADDING = re.compile(
    r"FAdd|FSub|^Dot|Matrix(TimesVector|TimesMatrix|MulAdd|Reduce)|VectorTimesMatrix"
)
_ROUNDING = re.compile("Convert|FMul|FDiv|TimesScalar|ExtInst")
_ADDING_FUNCTIONS = (46, 50)
"""FMix and Fma, in GLSL.std.450."""


@dataclass(frozen=True)
class BufferVariable:
    """A variable that the host binds."""

    variable: Id
    kind: ResourceKind
    block: Id
    """The struct type, inside any array of buffers."""
    address: tuple[int, int] | None
    writable: bool
    length: int | None
    """Set for an array of buffers; 0 when it is unsized."""


def buffers(editor: Editor) -> list[BufferVariable]:
    variables = editor.variables("StorageBuffer", "Uniform", "PushConstant")
    return [_buffer(editor, variable) for variable in variables]


def _buffer(editor: Editor, variable: Instruction) -> BufferVariable:
    block, length = editor.pointee(variable.id), None
    while editor[block].op in ARRAYS:
        length = count(editor, block) if editor[block].op == "TypeArray" else 0
        block = editor.part(block)
    if variable.args[0] == "PushConstant":
        return BufferVariable(variable.id, "push", block, None, False, None)
    group, binding = (editor.decoration(d, variable.id) or 0 for d in ("DescriptorSet", "Binding"))
    if variable.args[0] == "Uniform" and "BufferBlock" not in editor.decorations(block):
        return BufferVariable(variable.id, "uniform", block, (group, binding), False, length)
    writable = not has_qualifier(editor, variable.id, block, "NonWritable")
    return BufferVariable(variable.id, "storage", block, (group, binding), writable, length)


def has_qualifier(editor: Editor, variable: Id, block: Id, decoration: str) -> bool:
    """Compilers put a buffer's qualifiers either on its variable or on every member."""
    members = range(len(editor[block].args))
    return decoration in editor.decorations(variable) or all(
        decoration in editor.decorations(block, member) for member in members
    )


def workgroup_size_ids(editor: Editor, function: Id) -> list[Id]:
    """The constants that set it, if literals do not."""
    for inst in editor.module.globals:
        if inst.op != "Variable" and editor.decoration("BuiltIn", inst.id) == "WorkgroupSize":
            return list(inst.args)
    modes = editor.module.execution_modes
    return next((mode.args[2:] for mode in modes if mode.args[:2] == [function, "LocalSizeId"]), [])


def workgroup_size(editor: Editor, function: Id) -> tuple[int, int, int]:
    sizes = [evaluate(editor, size) for size in workgroup_size_ids(editor, function)]
    modes = editor.module.execution_modes
    literals = (mode.args[2:] for mode in modes if mode.args[:2] == [function, "LocalSize"])
    x, y, z = sizes or next(literals, [1, 1, 1])
    return x, y, z


def spec_ids(editor: Editor, function: Id) -> set[int]:
    """Of the constants that an entry point's code, types and workgroup size depend on."""
    used = {*graph.referenced(editor.module, function), *workgroup_size_ids(editor, function)}
    for inst in reversed(editor.module.globals):
        if inst.id in used:
            used.update(inst.used_ids())
    return {number for each in used for number in editor.decorations(each).get("SpecId", ())}


def workgroup_bytes(editor: Editor, used: set[Id], unit: int) -> int:
    """Each variable is rounded up to `unit`, which WebGPU sets at 16."""
    variables = [inst.id for inst in editor.variables("Workgroup") if inst.id in used]
    return sum(round_up(footprint(layout_of(editor, editor.pointee(v))), unit) for v in variables)


def adds_in_f16(editor: Editor, function: Id) -> bool:
    """Whether a sum may be kept in 16-bit floats, as opposed to only stored or scaled in them."""
    return any(
        _ADDING.search(inst.op) or (inst.op == "ExtInst" and inst.args[1] in _ADDING_FUNCTIONS)
        for inst in _f16_results(editor, function)
    )


def rounds_to_f16(editor: Editor, function: Id) -> bool:
    """Whether it rounds a value to 16 bits and goes on to use it, not just to store it."""
    rounded = {inst.id for inst in _f16_results(editor, function) if _ROUNDING.search(inst.op)}
    for callee in graph.reachable(editor.module, function) if rounded else ():
        for inst in callee.instructions():
            if rounded.isdisjoint(inst.used_ids()) or inst.op == "Bitcast":
                continue
            if inst.op == "CompositeConstruct":
                rounded.add(inst.id)
            elif not inst.op.endswith(("Store", "StoreKHR")) or _is_own(editor, inst.args[0]):
                return True
    return False


def _is_own(editor: Editor, pointer: Id) -> bool:
    return editor[editor[pointer].type].args[0] in ("Function", "Private", "Workgroup")


def _f16_results(editor: Editor, function: Id) -> Iterator[Instruction]:
    for callee in graph.reachable(editor.module, function):
        for inst in (inst for inst in callee.instructions() if inst.type):
            result = editor[inst.type]
            is_cooperative = result.op.startswith("TypeCooperative")
            if editor.scalar(result.args[0] if is_cooperative else inst.type) == F16:
                yield inst


def feature_of(capability: object) -> Feature | None:
    starts = _CAPABILITIES.items()
    return next((feature for feature, names in starts if str(capability).startswith(names)), None)


def needs(editor: Editor) -> set[Feature]:
    """By the capabilities that the module declares."""
    found = {
        feature for inst in editor.module.capabilities if (feature := feature_of(inst.args[0]))
    }
    if any(buffer.length is not None for buffer in buffers(editor)):
        found.add("buffer-arrays")
    return found


def uses(editor: Editor) -> dict[Feature, Location | None]:
    """The features that the module's instructions and types can call for, with the first use."""
    found: dict[Feature, Location | None] = {}
    for inst in (*graph.body(editor.module), *editor.module.globals):
        for feature in _features(editor, inst):
            if found.get(feature) is None:
                found[feature] = inst.location
    return found


def _features(editor: Editor, inst: Instruction) -> list[Feature]:
    found = [feature for feature, starts in _OP_FEATURES.items() if inst.op.startswith(starts)]
    if scalar := editor.scalar(inst.type or inst.id):
        found += _TYPE_FEATURES.get((scalar.kind == "float", scalar.bits), ())
    if inst.op.startswith("Atomic") and (target := editor.scalar(editor.pointee(inst.args[0]))):
        found += ["int64-atomics"] if target.bits == 64 else []
        found += ["float-atomics"] if target.kind == "float" else []
    if inst.op.endswith("Barrier") and known(editor, inst.args[0]) == SUBGROUP_SCOPE:
        found.append("subgroups")
    if inst.op == "Load" and "Subgroup" in str(editor.decoration("BuiltIn", inst.args[0])):
        found.append("subgroups")
    if inst.op == "Variable" and "Subgroup" in str(editor.decoration("BuiltIn", inst.id)):
        found.append("subgroups")
    return found


def drop_unused_capabilities(editor: Editor) -> None:
    used = {None, *uses(editor)}
    if any(buffer.length is not None for buffer in buffers(editor)):
        used.add("buffer-arrays")
    module = editor.module
    module.capabilities = [i for i in module.capabilities if feature_of(i.args[0]) in used]
    unused = [part for feature, part in _EXTENSIONS.items() if feature not in used]
    module.extensions = [i for i in module.extensions if not any(x in i.args[0] for x in unused)]
