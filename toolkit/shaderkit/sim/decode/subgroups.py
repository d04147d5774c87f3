"""The subgroup instructions."""

from shaderkit.sim.decode.builder import Builder, Decoder, Tree, each, flatten
from shaderkit.sim.exec.subgroups import SUBGROUP_OPERATIONS
from shaderkit.sim.ir.dtypes import BOOL, U32, Dtype, Signedness, all_bits, signed, unsigned
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.operations import SubgroupOperation, UndefinedIf
from shaderkit.sim.ir.types import Type

_QUAD = constant(U32, 4)
_ABSENT = UndefinedIf(
    "reads from a lane that is inactive or outside its subgroup",
    "keep that lane active, or drop what comes from it",
)
_VARIES = UndefinedIf(
    "gives a subgroup operation a lane, distance or ballot that differs within the subgroup",
    "use a plain shuffle, which takes any lane",
)
_NO_BIT = UndefinedIf("looks for a bit in an empty ballot", "test the ballot first")
_PAST_THE_LANES = UndefinedIf("asks a ballot for lane {}", "keep it under the subgroup's size")
_WIDE_CLUSTER = UndefinedIf(
    "uses clusters of {} in a subgroup of {}", "claim only larger sizes in `subgroup_sizes`"
)
_UNIFORM_OPERAND = "Broadcast", "QuadBroadcast", "RotateKHR"
_UNIFORM_IN_WGSL = "ShuffleXor", "ShuffleUp", "ShuffleDown"


def _emit(
    b: Builder,
    name: str,
    dtype: Dtype,
    *operands: Operand,
    operator: str | None = None,
    cluster: Operand | None = None,
) -> Operand:
    op = SubgroupOperation(name, operator, int(cluster.value) if cluster else None)
    return b.perform(op, [dtype], *operands)[0]


def _within_subgroup(b: Builder, result: Tree, cluster: Operand | None) -> Tree:
    if cluster is None or cluster.value <= _QUAD.value:
        return result
    too_wide = b.compare("ULessThan", size := _emit(b, "ReportedSize", U32), cluster.value)
    return b.undefined_if(result, too_wide, _WIDE_CLUSTER, cluster, size)


def _arithmetic(operator: str, signedness: Signedness | None = None) -> Decoder:
    def decode(
        b: Builder, result: Type, scope: Operand, how: str, value: Tree, part: Tree = ()
    ) -> Tree:
        if how not in SUBGROUP_OPERATIONS:
            raise b.unsupported(f"the group operation {how}")
        dtype = signedness(result.dtype) if signedness else result.dtype
        cluster, ballot = (part, ()) if isinstance(part, Operand) else (None, part)

        def one(x: Operand) -> Operand:
            x = _emit(b, how, dtype, b.view(x, dtype), *ballot, operator=operator, cluster=cluster)
            return b.view(x, result.dtype)

        return _within_subgroup(b, each(one, value), cluster)

    return decode


def _vote(operator: str) -> Decoder:
    return lambda b, result, scope, value: _arithmetic(operator)(b, result, scope, "Reduce", value)


def _quad_vote(operator: str) -> Decoder:
    return lambda b, result, value: _arithmetic(operator)(b, result, None, "Reduce", value, _QUAD)


def _partition(b: Builder, result: Type, value: Tree) -> Tree:
    return tuple(_emit(b, "Match", U32, constant(U32, n), *flatten(value)) for n in range(4))


def _broadcast_first(b: Builder, result: Type, scope: Operand, value: Tree) -> Tree:
    return each(lambda x: _emit(b, "BroadcastFirst", x.dtype, x), value)


def _all_equal(b: Builder, result: Type, scope: Operand, value: Tree) -> Tree:
    def equals_first(x: Operand) -> Operand:
        first = _broadcast_first(b, result, scope, x)
        return b.apply("FOrdEqual" if x.dtype.kind == "f" else "IEqual", BOOL, x, first)

    return _vote("And")(b, result, scope, b.reduce("LogicalAnd", each(equals_first, value)))


def _shuffle(name: str, quad: bool = False) -> Decoder:
    def decode(
        b: Builder, result: Type, scope: Operand, value: Tree, by: Operand, *size: Operand
    ) -> Tree:
        cluster = _QUAD if quad else size[0] if size else None
        found = each(lambda x: _emit(b, name, x.dtype, x, by, cluster=cluster), value)
        in_wgsl = name in _UNIFORM_IN_WGSL and b.shader.language == "wgsl"
        if by.key and (name in _UNIFORM_OPERAND or in_wgsl):
            varies = _emit(b, "Varies", BOOL, by, cluster=_QUAD if quad else None)
            found = b.undefined_if(found, varies, _VARIES)
        absent = _emit(b, f"{name}Absent", BOOL, by, cluster=cluster)
        return _within_subgroup(b, b.undefined_if(found, absent, _ABSENT), cluster)

    return decode


def _lane(b: Builder) -> Operand:
    return _emit(b, "Lane", U32)


def _size(b: Builder) -> Operand:
    return _emit(b, "Size", U32)


def _ballot(b: Builder, result: Type, scope: Operand, predicate: Operand) -> Tree:
    lane, vote = _lane(b), b.multiply(b.convert(predicate, U32), all_bits(U32))
    # By a mask, so that an undefined vote spoils only its own bit.
    words = tuple(b.binary("BitwiseAnd", b.binary("BitInWord", lane, n), vote) for n in range(4))
    return _vote("Or")(b, result, scope, words)


def _masked(b: Builder, ballot: Tree, mask: str, index: Operand) -> list[Operand]:
    index = b.convert(index, U32)
    return [
        b.binary("BitwiseAnd", b.view(x, U32), b.binary(mask, index, word))
        for word, x in enumerate(ballot)
    ]


def _ballot_bit(
    b: Builder, result: Type, scope: Operand, ballot: Tree, index: Operand | None = None
) -> Tree:
    words = _masked(b, ballot, "BitInWord", index or _lane(b))
    bit = b.compare("INotEqual", b.reduce("IAdd", words), 0)
    if index is None:
        varies = b.reduce("LogicalOr", each(lambda x: _emit(b, "Varies", BOOL, x), ballot))
        return b.undefined_if(bit, varies, _VARIES)
    past = b.apply("UGreaterThanEqual", BOOL, b.convert(index, U32), _emit(b, "ReportedSize", U32))
    return b.undefined_if(bit, past, _PAST_THE_LANES, index)


def _ballot_count(b: Builder, result: Type, scope: Operand, how: str, ballot: Tree) -> Tree:
    end = _size(b) if how == "Reduce" else b.add(_lane(b), int(how == "InclusiveScan"))
    count = b.apply("CountInWords", U32, *_masked(b, ballot, "BitsBelow", end))
    return b.convert(count, result.dtype)


def _ballot_find(name: str) -> Decoder:
    def decode(b: Builder, result: Type, scope: Operand, ballot: Tree) -> Tree:
        found = b.apply(name, U32, *_masked(b, ballot, "BitsBelow", _size(b)))
        found = b.undefined_if(found, b.compare("IEqual", found, all_bits(U32)), _NO_BIT)
        return b.convert(found, result.dtype)

    return decode


_SHUFFLES = "Broadcast", "Shuffle", "ShuffleXor", "ShuffleUp", "ShuffleDown", "RotateKHR"
_OPERATIONS: dict[str, Decoder] = {
    **{f"{kind}{name}": _arithmetic(name) for kind in "IF" for name in ("Add", "Mul")},
    **{
        f"{kind}{name}": _arithmetic(name)
        for kind in ("Bitwise", "Logical")
        for name in ("And", "Or", "Xor")
    },
    **{
        f"{kind}{name}": _arithmetic(name, signedness)
        for kind, signedness in (("S", signed), ("U", unsigned), ("F", None))
        for name in ("Min", "Max")
    },
    **{name: _shuffle(name) for name in _SHUFFLES},
    **{name: _shuffle(name, quad=True) for name in ("QuadBroadcast", "QuadSwap")},
    **dict.fromkeys(("InverseBallot", "BallotBitExtract"), _ballot_bit),
    "Elect": lambda b, result, scope: _emit(b, "Elect", BOOL),
    "All": _vote("And"),
    "Any": _vote("Or"),
    "AllEqual": _all_equal,
    "BroadcastFirst": _broadcast_first,
    "QuadAllKHR": _quad_vote("And"),
    "QuadAnyKHR": _quad_vote("Or"),
    "PartitionEXT": _partition,
    "Ballot": _ballot,
    "BallotBitCount": _ballot_count,
    "BallotFindLSB": _ballot_find("LowestInWords"),
    "BallotFindMSB": _ballot_find("HighestInWords"),
}


def _without_scope(name: str) -> Decoder:
    return lambda b, result, *operands: _OPERATIONS[name](b, result, None, *operands)


_OLDER = {
    "Ballot": "Ballot",
    "FirstInvocation": "BroadcastFirst",
    "ReadInvocation": "Shuffle",
    "All": "All",
    "Any": "Any",
    "AllEqual": "AllEqual",
}

DECODERS: dict[str, Decoder] = {
    **{f"GroupNonUniform{name}": decoder for name, decoder in _OPERATIONS.items()},
    **{f"Subgroup{old}KHR": _without_scope(name) for old, name in _OLDER.items()},
}
