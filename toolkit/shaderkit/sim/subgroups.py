"""Subgroup instructions, over those invocations of each subgroup that are in the cohort."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.arithmetic import Reading
from shaderkit.sim.builder import Builder, Lowering, Tree, each, flatten
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.geometry import Geometry
from shaderkit.sim.ir import Effect, Scalar, constant
from shaderkit.sim.types import Type
from shaderkit.sim.values import (
    BOOL,
    U32,
    Dtype,
    Indices,
    Undefined,
    Value,
    all_bits,
    bits_of,
    known,
    origins_of,
    select,
    signed,
    smear,
    spread,
    take,
    unsigned,
    with_undefined,
)

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Source = Callable[["Teams", Value], Value]
"""The seat that each invocation of a shuffle reads, given the shuffle's operand."""
Route = tuple[Indices, Value]
"""Each source's place in the cohort, and which of them are present; `None` if all are."""


class Teams:
    """A cohort cut into subgroups, or into clusters of `size` within them."""

    def __init__(self, geometry: Geometry, cohort: Cohort, size: int) -> None:
        self.size, self.count = size, cohort.count
        self.seat: Indices = cohort.lanes % geometry.group_size % size
        """Each invocation's index in its team."""
        leader = cohort.lanes - self.seat
        self.leads = np.concatenate(([True], leader[1:] != leader[:-1]))
        self.starts = self.leads.nonzero()[0]
        self.team = self.leads.cumsum() - 1
        self._routes: dict[tuple[Source, int], Route] = {}

    @cached_property
    def occupant(self) -> Indices:
        """For each seat of each team, the invocation's place in the cohort, or -1."""
        table = np.full(len(self.starts) * self.size, -1)
        table[self.team * self.size + self.seat] = np.arange(self.count)
        return table

    def reduce(self, ufunc: np.ufunc, identity: Value, value: Value) -> Value:
        totals = ufunc.reduceat(spread(value, self.count), self.starts, dtype=value.dtype)
        return totals[self.team] if len(totals) > 1 else totals[0]

    def scan(self, ufunc: np.ufunc, identity: Value, value: Value, shift: int = 0) -> Value:
        grid = np.full((len(self.starts), self.size + 1), identity)
        grid[self.team, self.seat + shift] = value
        return ufunc.accumulate(grid, axis=1, dtype=value.dtype)[self.team, self.seat]

    def fetch(self, value: Value, source: Source, operand: Value) -> Value:
        """An absent invocation gives a value that no correct result can come from."""
        if operand.ndim:
            places, present = self._route(source, operand)
        else:
            if (key := (source, int(operand))) not in self._routes:
                self._routes[key] = self._route(source, operand)
            places, present = self._routes[key]
        fetched = value.take(places) if type(value) is np.ndarray else take(value, places)
        return fetched if present is None else select(present, fetched, _garbage(value.dtype))

    def _route(self, source: Source, operand: Value) -> Route:
        seat = source(self, operand.astype(np.intp))
        inside = (seat >= 0) & (seat < self.size)
        places = self.occupant[self.team * self.size + seat * inside]
        present = inside & (places >= 0)
        return places, None if present.all() else present


def _garbage(dtype: Dtype) -> Value:
    if dtype.kind == "f":
        return dtype.type(np.nan)
    return np.True_ if dtype == BOOL else (all_bits(dtype) // 255 * 0x5A).view(dtype)


@dataclass(eq=False)
class Collective(Effect):
    function: Callable[..., Value]
    """Takes the teams and the operands."""
    cluster: int | None = None
    removable = True
    weight = 3.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        geometry, function = machine.geometry, self.function
        size = min(self.cluster or geometry.subgroup_size, geometry.subgroup_size)
        key = ("teams", size)

        def run(cohort: Cohort, *operands: Value) -> tuple[Value]:
            if key not in cohort.memo:
                cohort.memo[key] = Teams(geometry, cohort, size)
            return (function(cohort.memo[key], *operands),)

        return run


def _emit(
    b: Builder, function: Callable[..., Value], dtype: Dtype, *operands: Scalar, cluster: Any = None
) -> Scalar:
    effect = Collective(function, int(cluster.value) if cluster else None)
    return b.perform(effect, [dtype], *operands)[0]


def _combine(method: Any, ufunc: np.ufunc, identity: Value, teams: Teams, value: Value) -> Value:
    result = method(teams, ufunc, identity, known(value))
    if type(value) is not Undefined:
        return result
    bits, origins = (
        method(teams, np.bitwise_or, plane.dtype.type(0), plane)
        for plane in (value.bits, value.origins)
    )
    return with_undefined(result, smear(bits, result.dtype), origins)


_METHODS = {
    "Reduce": Teams.reduce,
    "ClusteredReduce": Teams.reduce,
    "InclusiveScan": Teams.scan,
    "ExclusiveScan": partial(Teams.scan, shift=1),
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
        b: Builder, result: Type, scope: Scalar, how: str, value: Tree, *size: Scalar
    ) -> Tree:
        if how not in _METHODS:
            raise b.unsupported(f"the group operation {how}")
        dtype = reading(result.dtype) if reading else result.dtype
        function = partial(_combine, _METHODS[how], ufunc, _identity(ufunc, dtype))

        def one(x: Scalar) -> Scalar:
            total = _emit(b, function, dtype, b.view(x, dtype), cluster=size[0] if size else None)
            return b.view(total, result.dtype)

        return each(one, value)

    return lower


def _vote(ufunc: np.ufunc) -> Lowering:
    return lambda b, result, scope, value: _arithmetic(ufunc)(b, result, scope, "Reduce", value)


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
        if type(operand) is not Undefined:
            return fetched
        bits = bits_of(fetched) | smear(operand.bits, value.dtype)
        return with_undefined(known(fetched), bits, origins_of(fetched) | operand.origins)

    def lower(
        b: Builder, result: Type, scope: Scalar, value: Tree, by: Scalar, *size: Scalar
    ) -> Tree:
        cluster = constant(U32, 4) if quad else size[0] if size else None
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
    seat, vote = _seat(b), b.convert(predicate, U32)
    words = tuple(b.multiply(b.binary(_bit_in_word, seat, word), vote) for word in range(4))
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
