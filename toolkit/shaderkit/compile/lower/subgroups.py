"""Builds the subgroup operations that WGSL and naga lack from those that they have."""

from functools import reduce

from shaderkit.compile.program import unsupported
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import BOOL, U32
from shaderkit.spirv.module import Instruction

_PREFIX = "GroupNonUniform"
_MOVES = ("Broadcast", "Shuffle", "QuadBroadcast", "QuadSwap", "Rotate")
_BROADCASTS = ("Broadcast", "QuadBroadcast")
_OLD_VOTES = {"SubgroupAllKHR": "All", "SubgroupAnyKHR": "Any"}
_MASKS = {
    "SubgroupEqMask": (0, 1),
    "SubgroupGeMask": (0, None),
    "SubgroupGtMask": (1, None),
    "SubgroupLeMask": (None, 1),
    "SubgroupLtMask": (None, 0),
}
"""Where each mask starts and ends, from an invocation's own bit. `None` is the subgroup's edge."""


def _group(code: Code, name: str, type_of: Value, *args: object) -> Value:
    return code.op(_PREFIX + name, type_of.type, code.uint(reflect.SUBGROUP_SCOPE), *args)


def _lane(code: Code) -> Value:
    return code.builtin("SubgroupLocalInvocationId", "subgroup_lane")


def _size(code: Code) -> Value:
    return code.builtin("SubgroupSize", "subgroup_size")


def _below(end: Value) -> Value:
    """A ballot with the bits below `end`."""
    code = end.code
    words = []
    for first in range(0, 128, 32):
        bits = code.standard("UClamp", end.type, end, end.like(first), end.like(first + 32)) - first
        words.append(bits.test("IEqual", 32).select(end.like(-1), (end.like(1) << (bits & 31)) - 1))
    return code.vector(words)


def _bit(ballot: Value, index: Value) -> Value:
    word = ballot.code.op("VectorExtractDynamic", index.type, ballot, index >> 5)
    return (word >> (index & 31) & 1).test("INotEqual", 0)


def masks(code: Code, inst: Instruction) -> Value | None:
    access = graph.trace(code.editor, inst.args[0]) if inst.op == "Load" else None
    edges = access and _MASKS.get(code.editor.decoration("BuiltIn", access.root))
    if not (access and edges):
        return None
    start, end = edges
    mask = _below(_size(code) if end is None else _lane(code) + end)
    if start is not None:
        mask = mask & ~_below(_lane(code) + start)
    if access.indices:
        return code.op("VectorExtractDynamic", inst.type, mask, access.indices[0])
    return mask


def ballots(code: Code, inst: Instruction) -> Value | None:
    name = inst.op.removeprefix(_PREFIX)
    if name == "InverseBallot":
        return _bit(code[inst.args[1]], _lane(code))
    if name == "BallotBitExtract":
        return _bit(code[inst.args[1]], code[inst.args[2]].viewed("uint"))
    if name == "BallotBitCount":
        scan = inst.args[1]
        end = _size(code) if scan == "Reduce" else _lane(code) + int(scan == "InclusiveScan")
        return reduce(
            Value.__add__, (code[inst.args[2]] & _below(end)).apply("BitCount").components()
        )
    if name not in ("BallotFindLSB", "BallotFindMSB"):
        return None
    words = list(enumerate((code[inst.args[1]] & _below(_size(code))).components()))
    found = code.uint(0xFFFFFFFF)
    for index, word in reversed(words) if name.endswith("LSB") else words:
        bit = code.standard("FindILsb" if name.endswith("LSB") else "FindUMsb", word.type, word)
        found = word.test("INotEqual", 0).select(bit + 32 * index, found)
    return found


def votes(code: Code, inst: Instruction) -> Value | None:
    if inst.op == f"{_PREFIX}Elect":
        lane = _lane(code)
        return lane.test("IEqual", _group(code, "BroadcastFirst", lane, lane))
    if inst.op in _OLD_VOTES:
        return _group(code, _OLD_VOTES[inst.op], code[inst.id], inst.args[0])
    if inst.op not in (f"{_PREFIX}AllEqual", "SubgroupAllEqualKHR"):
        return None
    value = _as_number(code[inst.args[-1]])
    first = _group(code, "BroadcastFirst", value, value)
    same = value.test("FOrdEqual" if value.scalar.kind == "float" else "IEqual", first)
    same = code.op("All", inst.type, same) if same.lanes > 1 else same
    return _group(code, "All", same, same)


def _as_number(value: Value) -> Value:
    return value.select(value.code.uint(1, value.lanes), 0) if value.scalar == BOOL else value


def booleans(code: Code, inst: Instruction) -> Value | None:
    """WGSL moves and reduces only numbers."""
    name = inst.op.removeprefix(_PREFIX)
    if name == inst.op or not name.startswith((*_MOVES, "Logical")) or code[inst.id].scalar != BOOL:
        return None
    operands = inst.args[1:]
    position = int(name.startswith("Logical"))
    number = operands[position] = _as_number(code[operands[position]])
    moved = _group(code, name.replace("Logical", "Bitwise"), number, *operands)
    return (moved & 1).test("INotEqual", 0)


def shuffles(code: Code, inst: Instruction) -> Value | None:
    """A broadcast from a lane that is no constant, a rotation, and signed lane numbers."""
    name = inst.op.removeprefix(_PREFIX)
    if name == inst.op or not (name.startswith("Shuffle") or name in (*_BROADCASTS, "RotateKHR")):
        return None
    value, amount = code[inst.args[1]], code[inst.args[2]]
    if name == "RotateKHR":
        last = (code[inst.args[3]].viewed("uint") if inst.args[3:] else _size(code)) - 1
        lane = _lane(code)
        return _group(
            code, "Shuffle", value, value, (lane + amount.viewed("uint") & last) | lane & ~last
        )
    if name in _BROADCASTS and (fixed := known(code.editor, amount.id)) is not None:
        return _group(code, name, value, value, code.uint(fixed))
    amount = amount.viewed("uint").convert("UConvert", U32)
    if name == "QuadBroadcast":
        amount = _lane(code) & ~3 | amount
    return _group(code, "Shuffle" if name in _BROADCASTS else name, value, value, amount)


def reductions(code: Code, inst: Instruction) -> Value | None:
    """Clusters, by visiting each lane, since a butterfly would lose what inactive lanes relay."""
    name = inst.op.removeprefix(_PREFIX)
    if (
        name == inst.op
        or len(inst.args) < 3
        or inst.args[1] == "Reduce"
        or not isinstance(inst.args[1], str)
    ):
        return None
    if inst.args[1] != "ClusteredReduce":
        if name.endswith(("Add", "Mul")) and "Partitioned" not in inst.args[1]:
            return None
        raise unsupported(f"this target has no subgroup {inst.args[1]} of {name}", inst.location)
    total = value = code[inst.args[2]]
    lane = _lane(code)
    true = code[code.editor.constant(code.editor.type(BOOL), True)]
    active = _group(code, "Ballot", code.uint(0, 4), true)
    for distance in range(1, known(code.editor, inst.args[3])):
        other = _group(code, "ShuffleXor", value, value, code.uint(distance))
        is_standard = name.endswith(("Min", "Max"))
        joined = (
            code.standard(name, value.type, total, other)
            if is_standard
            else total.apply(name, other)
        )
        total = _bit(active, lane ^ distance).select(joined, total)
    return total


RULES = (masks, ballots, votes, booleans, shuffles, reductions)
