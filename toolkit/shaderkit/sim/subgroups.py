"""The subgroup instructions, in terms of `teams`."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from shaderkit.sim.arithmetic import Reading
from shaderkit.sim.builder import Builder, Lowering, Tree, each, flatten
from shaderkit.sim.ir import Scalar, constant
from shaderkit.sim.teams import Collective, Source, Teams
from shaderkit.sim.types import Type
from shaderkit.sim.values import (
    BOOL,
    U32,
    Dtype,
    Undefined,
    Value,
    all_bits,
    known,
    select,
    signed,
    smear,
    tainted,
    take,
    unsigned,
    with_undefined,
)

_QUAD = constant(U32, 4)


def _emit(
    b: Builder, function: Callable[..., Value], dtype: Dtype, *operands: Scalar, cluster: Any = None
) -> Scalar:
    effect = Collective(function, int(cluster.value) if cluster else None)
    return b.perform(effect, [dtype], *operands)[0]


def _combine(
    method: Any, ufunc: np.ufunc, identity: Value, teams: Teams, value: Value, *ballot: Value
) -> Value:
    result = method(teams, ufunc, identity, known(value), *ballot)
    if type(value) is not Undefined:
        return result
    bits, origins = (
        method(teams, np.bitwise_or, plane.dtype.type(0), plane, *ballot)
        for plane in (value.bits, value.origins)
    )
    bitwise = ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
    return with_undefined(result, bits if bitwise else smear(bits, result.dtype), origins)


_METHODS = {
    "Reduce": Teams.reduce,
    "ClusteredReduce": Teams.reduce,
    "InclusiveScan": Teams.scan,
    "ExclusiveScan": partial(Teams.scan, shift=1),
    "PartitionedReduceEXT": partial(Teams.partitioned, shift=None),
    "PartitionedInclusiveScanEXT": partial(Teams.partitioned, shift=0),
    "PartitionedExclusiveScanEXT": partial(Teams.partitioned, shift=1),
}


def _identity(ufunc: np.ufunc, dtype: Dtype) -> Value:
    if ufunc in (np.fmin, np.fmax):
        limits = (
            (np.inf, -np.inf) if dtype.kind == "f" else (np.iinfo(dtype).max, np.iinfo(dtype).min)
        )
        return dtype.type(limits[ufunc is np.fmax])
    return np.array(ufunc.identity).astype(dtype)[()]


def _arithmetic(ufunc: np.ufunc, reading: Reading | None = None) -> Lowering:
    def lower(
        b: Builder, result: Type, scope: Scalar, how: str, value: Tree, part: Tree = ()
    ) -> Tree:
        if how not in _METHODS:
            raise b.unsupported(f"the group operation {how}")
        dtype = reading(result.dtype) if reading else result.dtype
        function = partial(_combine, _METHODS[how], ufunc, _identity(ufunc, dtype))

        cluster, ballot = (part, ()) if isinstance(part, Scalar) else (None, part)

        def one(x: Scalar) -> Scalar:
            total = _emit(b, function, dtype, b.view(x, dtype), *ballot, cluster=cluster)
            return b.view(total, result.dtype)

        return each(one, value)

    return lower


def _vote(ufunc: np.ufunc) -> Lowering:
    return lambda b, result, scope, value: _arithmetic(ufunc)(b, result, scope, "Reduce", value)


def _quad_vote(ufunc: np.ufunc) -> Lowering:
    return lambda b, result, value: _arithmetic(ufunc)(b, result, None, "Reduce", value, _QUAD)


def _partition(b: Builder, result: Type, value: Tree) -> Tree:
    def word(number: int) -> Scalar:
        def function(teams: Teams, *values: Value) -> Value:
            mask = teams.matches(number, values)
            return reduce(tainted, (x.origins for x in values if type(x) is Undefined), mask)

        return _emit(b, function, U32, *flatten(value))

    return tuple(map(word, range(4)))


def _first(teams: Teams, value: Value) -> Value:
    return take(value, teams.starts[teams.team] if len(teams.starts) > 1 else 0)


def _broadcast_first(b: Builder, result: Type, scope: Scalar, value: Tree) -> Tree:
    return each(lambda x: _emit(b, _first, x.dtype, x), value)


def _all_equal(b: Builder, result: Type, scope: Scalar, value: Tree) -> Tree:
    same = [b.apply(operator.eq, BOOL, x, _emit(b, _first, x.dtype, x)) for x in flatten(value)]
    agreed = reduce(lambda x, y: b.binary(operator.and_, x, y), same)
    return _vote(np.bitwise_and)(b, result, scope, agreed)


def _shuffle(source: Source, quad: bool = False) -> Lowering:
    def function(teams: Teams, value: Value, operand: Value) -> Value:
        fetched = teams.fetch(value, source, known(operand))
        return tainted(fetched, operand.origins) if type(operand) is Undefined else fetched

    def lower(
        b: Builder, result: Type, scope: Scalar, value: Tree, by: Scalar, *size: Scalar
    ) -> Tree:
        cluster = _QUAD if quad else size[0] if size else None
        return each(lambda x: _emit(b, function, x.dtype, x, by, cluster=cluster), value)

    return lower


def _seat(b: Builder) -> Scalar:
    return _emit(b, lambda teams: teams.seat.astype(U32), U32)


def _size(b: Builder) -> Scalar:
    return _emit(b, lambda teams: U32.type(teams.size), U32)


def _bit_in_word(index: Value, word: Value) -> Value:
    return (index >> 5 == word).astype(U32) << (index & 31)


def _bits_below(index: Value, word: Value) -> Value:
    return ~(all_bits(U32) << np.maximum(index, 32 * word) - 32 * word)


def _ballot(b: Builder, result: Type, scope: Scalar, predicate: Scalar) -> Tree:
    seat, vote = _seat(b), b.multiply(b.convert(predicate, U32), all_bits(U32))
    # By a mask, so that an undefined vote spoils only its own bit.
    words = tuple(b.binary(operator.and_, b.binary(_bit_in_word, seat, n), vote) for n in range(4))
    return _vote(np.bitwise_or)(b, result, scope, words)


def _masked(b: Builder, ballot: Tree, mask: Callable[..., Value], index: Scalar) -> list[Scalar]:
    index = b.convert(index, U32)
    return [
        b.binary(operator.and_, b.view(x, U32), b.binary(mask, index, word))
        for word, x in enumerate(ballot)
    ]


def _ballot_bit(b: Builder, result: Type, scope: Scalar, ballot: Tree, index: Any = None) -> Tree:
    words = _masked(b, ballot, _bit_in_word, index or _seat(b))
    return b.compare(operator.ne, reduce(b.add, words), 0)


def _count(*words: Value) -> Value:
    return reduce(operator.add, (np.bitwise_count(word).astype(U32) for word in words))


def _ballot_count(b: Builder, result: Type, scope: Scalar, how: str, ballot: Tree) -> Tree:
    end = _size(b) if how == "Reduce" else b.add(_seat(b), int(how == "InclusiveScan"))
    return b.convert(b.apply(_count, U32, *_masked(b, ballot, _bits_below, end)), result.dtype)


def _lowest(*words: Value) -> Value:
    found = all_bits(U32)
    for number, word in reversed(list(enumerate(words))):
        found = select(word != 0, _count(~word & word - 1) + 32 * number, found)
    return found


def _highest(*words: Value) -> Value:
    found = all_bits(U32)
    for number, word in enumerate(words):
        length = np.frexp(word.astype(np.float64))[1].astype(U32)
        found = select(word != 0, length + 32 * number - 1, found)
    return found


def _ballot_find(find: Callable[..., Value]) -> Lowering:
    return lambda b, result, scope, ballot: b.convert(
        b.apply(find, U32, *_masked(b, ballot, _bits_below, _size(b))), result.dtype
    )


_OPERATIONS: dict[str, Lowering] = {
    **dict.fromkeys(("IAdd", "FAdd"), _arithmetic(np.add)),
    **dict.fromkeys(("IMul", "FMul"), _arithmetic(np.multiply)),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), _arithmetic(np.bitwise_and)),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), _arithmetic(np.bitwise_or)),
    **dict.fromkeys(("BitwiseXor", "LogicalXor"), _arithmetic(np.bitwise_xor)),
    **dict.fromkeys(("Broadcast", "Shuffle"), _shuffle(lambda teams, seat: seat)),
    **dict.fromkeys(("InverseBallot", "BallotBitExtract"), _ballot_bit),
    "SMin": _arithmetic(np.fmin, signed),
    "UMin": _arithmetic(np.fmin, unsigned),
    "FMin": _arithmetic(np.fmin),
    "SMax": _arithmetic(np.fmax, signed),
    "UMax": _arithmetic(np.fmax, unsigned),
    "FMax": _arithmetic(np.fmax),
    "Elect": lambda b, result, scope: _emit(b, lambda teams: teams.leads, BOOL),
    "All": _vote(np.bitwise_and),
    "Any": _vote(np.bitwise_or),
    "AllEqual": _all_equal,
    "BroadcastFirst": _broadcast_first,
    "ShuffleXor": _shuffle(lambda teams, mask: teams.seat ^ mask),
    "ShuffleUp": _shuffle(lambda teams, delta: teams.seat - delta),
    "ShuffleDown": _shuffle(lambda teams, delta: teams.seat + delta),
    "RotateKHR": _shuffle(lambda teams, delta: (teams.seat + delta) % teams.size),
    "QuadBroadcast": _shuffle(lambda teams, seat: seat, quad=True),
    "QuadSwap": _shuffle(lambda teams, direction: teams.seat ^ direction + 1, quad=True),
    "QuadAllKHR": _quad_vote(np.bitwise_and),
    "QuadAnyKHR": _quad_vote(np.bitwise_or),
    "PartitionEXT": _partition,
    "Ballot": _ballot,
    "BallotBitCount": _ballot_count,
    "BallotFindLSB": _ballot_find(_lowest),
    "BallotFindMSB": _ballot_find(_highest),
}


def _without_scope(name: str) -> Lowering:
    return lambda b, result, *operands: _OPERATIONS[name](b, result, None, *operands)


_OLDER = {
    "Ballot": "Ballot",
    "FirstInvocation": "BroadcastFirst",
    "ReadInvocation": "Shuffle",
    "All": "All",
    "Any": "Any",
    "AllEqual": "AllEqual",
}

LOWERINGS: dict[str, Lowering] = {
    **{f"GroupNonUniform{name}": lowering for name, lowering in _OPERATIONS.items()},
    **{f"Subgroup{old}KHR": _without_scope(name) for old, name in _OLDER.items()},
}
