"""What a module requires of a Vulkan device."""

from collections.abc import Iterator

from shaderkit.model.artifact import Requirements
from shaderkit.spirv import graph
from shaderkit.spirv.constants import is_constant, known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import layout_of, needs_scalar_rules
from shaderkit.spirv.module import Instruction
from shaderkit.spirv.reflect import SUBGROUP_SCOPE

_FLOAT_ATOMICS = {
    "AtomicFAddEXT": "AtomicAdd",
    "AtomicFMinEXT": "AtomicMinMax",
    "AtomicFMaxEXT": "AtomicMinMax",
}
_FLOAT_CONTROLS = (
    "DenormPreserve",
    "DenormFlushToZero",
    "SignedZeroInfNanPreserve",
    "RoundingModeRTE",
    "RoundingModeRTZ",
)
_BROADCASTS = ("GroupNonUniformBroadcast", "GroupNonUniformQuadBroadcast")


def requirements(editor: Editor) -> Requirements:
    """Vulkan holds the whole module to them, whichever entry point runs."""
    module = editor.module
    features = [*_of_declarations(editor)]
    features += [name for inst in graph.body(module) for name in _of_instruction(editor, inst)]
    # glslang imports AMD's instruction sets without declaring their extensions.
    imports = (inst for inst in module.imports if inst.args[0].startswith("SPV_"))
    return Requirements(
        module.version,
        tuple(str(inst.args[0]) for inst in (*module.capabilities, *module.extensions, *imports)),
        tuple(dict.fromkeys(features)),
    )


def _of_declarations(editor: Editor) -> Iterator[str]:
    for _, mode, *operands in (inst.args for inst in editor.module.execution_modes):
        if mode in _FLOAT_CONTROLS:
            yield f"shader{mode}Float{operands[0]}"
        elif mode == "LocalSizeId":
            yield "maintenance4"
    for pointer in (inst for inst in editor.module.globals if inst.op == "TypePointer"):
        space, type_ = pointer.args
        is_block = not editor.decorations(type_).keys().isdisjoint(("Block", "BufferBlock"))
        if is_block and needs_scalar_rules(layout_of(editor, type_)):
            is_shared = space == "Workgroup"
            yield (
                "workgroupMemoryExplicitLayoutScalarBlockLayout"
                if is_shared
                else "scalarBlockLayout"
            )
    if any(variable.args[1:] for variable in editor.variables("Workgroup")):
        yield "shaderZeroInitializeWorkgroupMemory"


def _of_instruction(editor: Editor, inst: Instruction) -> Iterator[str]:
    if inst.op.startswith("Atomic"):
        yield from _of_atomic(editor, inst)
    elif inst.op.startswith("GroupNonUniform"):
        yield from _of_group_operation(editor, inst)
    elif inst.op == "ReadClockKHR":
        is_subgroup = known(editor, inst.args[0]) == SUBGROUP_SCOPE
        yield "shaderSubgroupClock" if is_subgroup else "shaderDeviceClock"
    elif inst.op == "FmaKHR" and (scalar := editor.scalar(inst.type)):
        yield f"shaderFmaFloat{scalar.bits}"


def _of_atomic(editor: Editor, inst: Instruction) -> Iterator[str]:
    type_ = inst.type or editor[inst.args[-1]].type
    scalar = editor.scalar(type_)
    if scalar is None or editor.lanes(type_) > 1:  # vectors have a capability of their own
        return
    memory = "Shared" if editor[editor[inst.args[0]].type].args[0] == "Workgroup" else "Buffer"
    if scalar.kind == "float":
        yield f"shader{memory}Float{scalar.bits}{_FLOAT_ATOMICS.get(inst.op, 'Atomics')}"
    elif scalar.bits == 64:
        yield f"shader{memory}Int64Atomics"


def _of_group_operation(editor: Editor, inst: Instruction) -> Iterator[str]:
    for operand in inst.used_ids():
        scalar = editor.scalar(editor[operand].type)
        if scalar and scalar.dtype not in ("bool", "int32", "uint32", "float32", "float64"):
            yield "shaderSubgroupExtendedTypes"
    if inst.op == "GroupNonUniformRotateKHR" and inst.args[3:]:
        yield "shaderSubgroupRotateClustered"
    if inst.op in _BROADCASTS and not is_constant(editor[inst.args[2]]):
        yield "subgroupBroadcastDynamicId"
