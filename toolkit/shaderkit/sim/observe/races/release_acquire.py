"""Decides whether a chain of releases and acquires orders one access before another.

An atomic write sends all that its invocation has released or received. An atomic read whose result
is used receives all that was sent to its address, and the next barrier spreads that through its
workgroup or subgroup. One pass follows many accesses at once, each as a bit of an integer.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add, attrgetter, or_

import numpy as np

from shaderkit.sim.exec.values import Flags, Indices, spread
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe import cost
from shaderkit.sim.observe.observer import Observations
from shaderkit.sim.observe.races.columns import Columns
from shaderkit.sim.observe.races.ordering import NEVER, AtomicEvent, Ordering, Pairs

_BITS_AT_ONCE = 1 << 13
# What a row stands for. Of those at one time, offers come first and atomics last.
_OFFER, _SUBGROUP_OFFER, _GROUP_OFFER, _OFFER_ITSELF, _ASK, _FENCE, _RECEIVE, _SEND, _BOTH = range(
    9
)


@dataclass(frozen=True)
class _ChainRows(Columns):
    kind: Indices
    time: Indices
    invocation: Indices
    subject: Indices
    """An atomic's address, the bit that is offered, or the number of the pair that asks."""


def _rows(kind: int, time: Indices, invocation: Indices, subject: Indices) -> _ChainRows:
    return _ChainRows(np.full(len(time), kind), time, invocation, subject)


def by_atomics(
    ordering: Ordering, seen: Observations, pairs: Pairs, space: Space, acquired: Indices
) -> Flags:
    """`acquired`: by when the chain must have reached the second access's workgroup."""
    ordered = np.zeros(len(pairs.first), np.bool_)
    size, events = ordering.geometry.group_size, ordering.atomics
    start, stop = (
        bisect_left(events, time, key=attrgetter("time"))
        for time in (pairs.first_time.min(), pairs.second_time.max())
    )
    if not any(event.acquires for event in events[start:stop]):
        return ordered
    atomics = _that_meet(events[start:stop])
    receivers = atomics.invocation[atomics.kind != _SEND] // size
    hopeful = (np.isin(pairs.second // size, receivers) & (acquired >= 0)).nonzero()[0]
    seen.work += cost.CHAIN + cost.CHAIN_ROW * len(atomics.kind)
    if not len(hopeful):
        return ordered
    pairs, acquired = pairs[hopeful], acquired[hopeful]
    times = _offer_times(ordering, pairs, space, atomics[atomics.kind != _RECEIVE])
    by_group = times[_GROUP_OFFER] < NEVER
    # What whole workgroups send takes far fewer bits, and mostly suffices.
    for kinds, eligible in (([_GROUP_OFFER], by_group), (list(times), np.True_)):
        left = (eligible & ~ordered[hopeful]).nonzero()[0]
        if len(left):
            offers = {kind: times[kind][left] for kind in kinds}
            ordered[hopeful[left]] = _received(
                ordering, seen, pairs[left], acquired[left], offers, atomics
            )
    return ordered


def _that_meet(events: list[AtomicEvent]) -> _ChainRows:
    """The sends that something receives later, and the receipts that follow a send."""
    counts = [len(event.invocations) for event in events]
    sends = np.concatenate([spread(event.sends, len(event.invocations)) for event in events])
    receives = np.repeat([event.acquires for event in events], counts)
    address = np.concatenate([event.addresses for event in events])
    places, place = np.unique(address, return_inverse=True)
    turn = np.arange(len(place))
    first_send, last_receipt = np.full(len(places), len(turn)), np.full(len(places), -1)
    np.minimum.at(first_send, place[sends], turn[sends])
    np.maximum.at(last_receipt, place[receives], turn[receives])
    sends &= turn < last_receipt[place]
    receives &= turn > first_send[place]
    rows = _ChainRows(
        np.where(sends, np.where(receives, _BOTH, _SEND), _RECEIVE),
        np.repeat([event.time for event in events], counts),
        np.concatenate([event.invocations for event in events]),
        address,
    )
    return rows[sends | receives]


def _offer_times(
    ordering: Ordering, pairs: Pairs, space: Space, sends: _ChainRows
) -> dict[int, Indices]:
    """For each kind of offer, from when on it covers each first access."""
    own, subgroup, group = ordering.release_times(pairs, space)
    own = np.where(np.isin(pairs.first, sends.invocation), own, NEVER)
    # An atomic needs no fence to send itself, and no other access shares its time.
    is_send = np.isin(pairs.first * NEVER + pairs.first_time, sends.invocation * NEVER + sends.time)
    itself = np.where(is_send, pairs.first_time, NEVER)
    return {_OFFER: own, _SUBGROUP_OFFER: subgroup, _GROUP_OFFER: group, _OFFER_ITSELF: itself}


def _received(
    ordering: Ordering,
    seen: Observations,
    pairs: Pairs,
    acquired: Indices,
    times: dict[int, Indices],
    atomics: _ChainRows,
) -> Flags:
    """First accesses that are offered alike share a bit."""
    size = ordering.geometry.group_size
    personal = (time < NEVER for kind, time in times.items() if kind != _GROUP_OFFER)
    bits = np.where(reduce(or_, personal, np.False_), pairs.first, pairs.first // size * size)
    for time in times.values():
        _, one, bits = np.unique(bits * (NEVER + 1) + time, return_index=True, return_inverse=True)
    parts = (_rows(kind, time[one], pairs.first[one], bits[one]) for kind, time in times.items())
    offers = reduce(add, parts)
    offers = offers[offers.time < NEVER]
    asks = _rows(_ASK, pairs.second_time, pairs.second, np.arange(len(bits)))
    early = (acquired < pairs.second_time).nonzero()[0]
    asks += _rows(_FENCE, acquired[early], pairs.second[early], early)
    received, wanted = np.zeros(len(bits), np.bool_), (bits % _BITS_AT_ONCE).tolist()
    for turn in np.unique(offers.subject // _BITS_AT_ONCE):
        rows = offers[offers.subject // _BITS_AT_ONCE == turn]
        rows += asks[bits[asks.subject] // _BITS_AT_ONCE == turn]
        received[_follow(ordering, seen, rows + atomics, wanted)] = True
    return received


def _is_repeated(rows: _ChainRows, barriers: tuple[Indices, Indices]) -> Flags:
    """The receipts that a waiting invocation makes again before they can matter."""
    order = rows.invocation.argsort(kind="stable")
    this, after = order[:-1], order[1:]
    same = (rows.kind[this] == _RECEIVE) & np.isin(rows.kind[after], (_RECEIVE, _BOTH))
    for column in (rows.invocation, rows.subject, *barriers):
        same &= column[this] == column[after]
    repeated = np.zeros(len(order), np.bool_)
    repeated[this[same]] = True
    return repeated


@dataclass(slots=True)
class _Party:
    """An invocation, subgroup or workgroup."""

    offered: int = 0
    offered_once: int = 0
    received: int = 0
    known_to_all: int = 0
    """What its members had received by their last barrier."""
    barrier: int = -1


def _follow(
    ordering: Ordering, seen: Observations, rows: _ChainRows, wanted: list[int]
) -> list[int]:
    """The pairs whose second invocation has received its `wanted` bit when it asks."""
    rows, geometry = rows[rows.time.argsort(kind="stable")], ordering.geometry
    barriers = ordering.last_barriers(rows.invocation, rows.time)
    kept = ~_is_repeated(rows, barriers)
    seen.work += cost.CHAIN_ROW * len(kept) + cost.CHAIN_STEP * np.count_nonzero(kept)
    who = rows.invocation[kept]
    steps = zip(
        *(column[kept].tolist() for column in (rows.kind, rows.subject, *barriers)),
        *map(_parties, (who, geometry.subgroup_of(who), who // geometry.group_size)),
        strict=True,
    )
    at_address: dict[int, int] = defaultdict(int)
    answered, unfenced = [], set()
    for kind, subject, group_barrier, subgroup_barrier, own, subgroup, group in steps:
        if group.barrier != group_barrier:
            group.barrier, group.known_to_all = group_barrier, group.received
        if subgroup.barrier != subgroup_barrier:
            subgroup.barrier, subgroup.known_to_all = subgroup_barrier, subgroup.received
        if kind == _OFFER_ITSELF:
            own.offered_once |= 1 << subject % _BITS_AT_ONCE
        elif kind < _ASK:
            (own, subgroup, group)[kind].offered |= 1 << subject % _BITS_AT_ONCE
        elif kind in (_RECEIVE, _BOTH):
            for party in (own, subgroup, group):
                party.received |= at_address[subject]
        known = own.received | subgroup.known_to_all | group.known_to_all
        if kind == _ASK and known >> wanted[subject] & 1:
            answered.append(subject)
        elif kind == _FENCE and not group.received >> wanted[subject] & 1:
            unfenced.add(subject)
        elif kind in (_SEND, _BOTH):
            offered = own.offered | own.offered_once | subgroup.offered | group.offered
            at_address[subject] |= known | offered
            own.offered_once = 0
    return [pair for pair in answered if pair not in unfenced]


def _parties(numbers: Indices) -> Iterator[_Party]:
    return map(defaultdict[int, _Party](_Party).__getitem__, numbers.tolist())
