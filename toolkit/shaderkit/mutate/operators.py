"""The faults that can be planted in a SPIR-V module, each at a line of the author's."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial

from shaderkit.spirv import graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.liveness import dead_instructions
from shaderkit.spirv.module import Block, Function, Id, Instruction

_SIGNS = {
    **{f"{kind}LessThan": "<" for kind in "US"},
    **{f"{kind}LessThanEqual": "<=" for kind in "US"},
    **{f"{kind}GreaterThan": ">" for kind in "US"},
    **{f"{kind}GreaterThanEqual": ">=" for kind in "US"},
    "IAdd": "+",
    "ISub": "-",
    "IMul": "*",
    "UDiv": "/",
    "UMod": "%",
    "SDiv": "/",
    "SRem": "%",
    "FAdd": "+",
    "FSub": "-",
    "FMul": "*",
    "FDiv": "/",
    "FOrdLessThan": "<",
    "FOrdLessThanEqual": "<=",
    "FOrdGreaterThan": ">",
    "FOrdGreaterThanEqual": ">=",
    "IEqual": "==",
    "INotEqual": "!=",
    "LogicalAnd": "&&",
    "LogicalOr": "||",
    "BitwiseAnd": "&",
    "BitwiseOr": "|",
    "BitwiseXor": "^",
    "ShiftLeftLogical": "<<",
    "ShiftRightLogical": ">>",
    "GroupNonUniformFAdd": "subgroupAdd",
    "GroupNonUniformFMax": "subgroupMax",
}


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


_OFF_BY_ONE = _both_ways(
    *((f"{k}{way}Than", f"{k}{way}ThanEqual") for k in "US" for way in ("Less", "Greater"))
)
_SWAPS = {"IMul": "IAdd", "BitwiseXor": "BitwiseAnd"} | _both_ways(
    ("IAdd", "ISub"),
    ("UDiv", "UMod"),
    ("SDiv", "SRem"),
    ("FAdd", "FSub"),
    ("FMul", "FDiv"),
    ("FOrdLessThan", "FOrdGreaterThan"),
    ("FOrdLessThanEqual", "FOrdGreaterThanEqual"),
    ("IEqual", "INotEqual"),
    ("LogicalAnd", "LogicalOr"),
    ("BitwiseAnd", "BitwiseOr"),
    ("ShiftLeftLogical", "ShiftRightLogical"),
    ("GroupNonUniformFAdd", "GroupNonUniformFMax"),
)
_EXTREMES = _both_ways(*((f"{kind}Min", f"{kind}Max") for kind in "FNUS"))
_MATRIX_LAYOUT_OPERAND = {"CooperativeMatrixLoadKHR": 1, "CooperativeMatrixStoreKHR": 2}
_MATRIX_LAYOUTS = ("row-major", "column-major")
_EXITS = ("Return", "ReturnValue")


@dataclass(frozen=True, order=True)
class Site:
    """Names one fault alike in every build of a source."""

    file: str
    line: int
    operator: str
    change: str
    occurrence: int


Plant = Callable[[], object]


@dataclass(frozen=True)
class Mutator:
    block: int
    """The label of the block that it changes."""
    plant: Plant


def sites(editor: Editor, entries: Collection[str]) -> dict[Site, Mutator]:
    """Those that the entry points can reach. Planting one changes the editor's module."""
    module = editor.module
    starts = [each.args[1] for each in module.entry_points if each.args[2] in entries]
    reached = {function.id for start in starts for function in graph.reachable(module, start)}
    found: dict[Site, Mutator] = {}
    seen: Counter[object] = Counter()
    dead = dead_instructions(editor)  # glslang computes a matrix's index twice, and uses one
    for function in module.functions:
        for block in function.blocks if function.id in reached else ():
            for inst in block.instructions:
                for operator, change, plant in _faults(editor, function, block, inst):
                    if inst.location and inst not in dead:
                        place = (inst.location.file, inst.location.line, operator, change)
                        seen[place] += 1
                        found[Site(*place, seen[place])] = Mutator(block.label, plant)
    return found


def _faults(
    editor: Editor, function: Function, block: Block, inst: Instruction
) -> Iterator[tuple[str, str, Plant]]:
    for operator, table in (("off-by-one", _OFF_BY_ONE), ("swapped-operator", _SWAPS)):
        if other := table.get(inst.op):
            change = f"`{_SIGNS[inst.op]}` became `{_SIGNS[other]}`"
            yield operator, change, partial(setattr, inst, "op", other)
    if inst.op in ("IAdd", "ISub") and editor[inst.args[1]].op == "Constant":
        constant = editor[inst.args[1]]
        value = constant.args[0]
        if len(constant.args) == 1 and value < 1 << 15 and constant.type == inst.type:
            change = f"`{_SIGNS[inst.op]} {value}` became `{_SIGNS[inst.op]} {value + 1}`"
            yield "off-by-one", change, partial(_set_operand, editor, inst, 1, inst.type, value + 1)
    elif inst.op == "ExtInst" and editor[inst.args[0]].args == ["GLSL.std.450"]:
        standard = tables()["GLSL.std.450"]
        if other := _EXTREMES.get(name := standard.by_number[inst.args[1]].name):
            change = f"`{name[1:].lower()}` became `{other[1:].lower()}`"
            plant = partial(inst.args.__setitem__, 1, standard.by_name[other].number)
            yield "swapped-operator", change, plant
    elif inst.op == "ControlBarrier":
        yield "dropped-barrier", "the barrier was dropped", partial(block.instructions.remove, inst)
    elif inst.op == "Store" and _is_shared(editor, inst.args[0]):
        yield "dropped-store", "the store was dropped", partial(block.instructions.remove, inst)
    elif inst.op.startswith("CooperativeMatrix"):
        yield from _matrix_faults(editor, block, inst)
    elif inst.op == "BranchConditional" and (way := _unguarded(function, block)) is not None:
        plant = partial(_set_operand, editor, inst, 0, editor[inst.args[0]].type, way)
        yield "dropped-guard", f"the condition became `{str(way).lower()}`", plant


def _matrix_faults(
    editor: Editor, block: Block, inst: Instruction
) -> Iterator[tuple[str, str, Plant]]:
    if inst.op == "CooperativeMatrixStoreKHR":
        yield "dropped-store", "the store was dropped", partial(block.instructions.remove, inst)
    if (index := _MATRIX_LAYOUT_OPERAND.get(inst.op)) is not None:
        layout = editor[inst.args[index]]
        if layout.op == "Constant" and (given := layout.args[0]) in (0, 1):
            change = f"{_MATRIX_LAYOUTS[given]} became {_MATRIX_LAYOUTS[1 - given]}"
            plant = partial(_set_operand, editor, inst, index, layout.type, 1 - given)
            yield "swapped-operator", change, plant


def _set_operand(editor: Editor, inst: Instruction, index: int, type: Id, value: int) -> None:
    inst.args[index] = editor.constant(type, value)


def _is_shared(editor: Editor, pointer: Id) -> bool:
    return editor[editor[pointer].type].args[0] in ("StorageBuffer", "Uniform", "Workgroup")


def _unguarded(function: Function, block: Block) -> bool | None:
    """The value that disables an `if` with no `else`: false for an early exit, else true."""
    *_, merge, branch = [None, *block.instructions]
    if merge is None or branch is None or merge.op != "SelectionMerge":
        return None
    if branch.args[2] != merge.args[0]:
        return None
    body = next(each for each in function.blocks if each.label == branch.args[1]).instructions
    leaves = body[-1].op in _EXITS or (len(body) == 1 and body[0].args != [merge.args[0]])
    return not leaves
