"""Decides whether atomics hand an access on from one invocation to another.

An atomic write sends all that its invocation has released or received. An atomic read whose result
is used receives all that was sent to its address, and the next barrier spreads that through its
workgroup. One pass over the atomics follows many accesses at once, each as a bit of an integer.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from shaderkit.sim import cost
from shaderkit.sim.ordering import NEVER, AtomicEvent, Pairs
from shaderkit.sim.types import Space
from shaderkit.sim.values import Columns, Flags, Indices, spread

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

_BITS_AT_ONCE = 1 << 13
# What a row stands for. Those of one time take effect in this order.
_OFFER, _GROUP_OFFER, _OFFER_ITSELF, _ASK, _RECEIVE, _SEND, _BOTH = range(7)


@dataclass(frozen=True)
class _Rows(Columns):
    kind: Indices
    time: Indices
    invocation: Indices
    subject: Indices
    """An atomic's address, the bit that is offered, or the number of the pair that asks."""


def _rows(kind: int, time: Indices, invocation: Indices, subject: Indices) -> _Rows:
    return _Rows(np.full(len(time), kind), time, invocation, subject)


def by_atomics(machine: Machine, pairs: Pairs, space: Space) -> Flags:
    ordered = np.zeros(len(pairs.first), np.bool_)
    size, events = machine.geometry.group_size, machine.ordering.atomics
    start, stop = (
        bisect_left(events, time, key=attrgetter("time"))
        for time in (pairs.first_time.min(), pairs.second_time.max())
    )
    if not any(event.receives for event in events[start:stop]):
        return ordered
    atomics = _that_meet(events[start:stop])
    receivers = atomics.invocation[atomics.kind != _SEND] // size
    hopeful = np.isin(pairs.second // size, receivers).nonzero()[0]
    machine.work += cost.HANDOVER + cost.HANDOVER_ROW * len(atomics.kind)
    if not len(hopeful):
        return ordered
    pairs = pairs[hopeful]
    bits, offers = _offers(machine, pairs, space, atomics[atomics.kind != _RECEIVE])
    asks = _rows(_ASK, pairs.second_time, pairs.second, np.arange(len(bits)))
    wanted = (bits % _BITS_AT_ONCE).tolist()
    for turn in range(bits.max() // _BITS_AT_ONCE + 1):
        rows = offers[offers.subject // _BITS_AT_ONCE == turn] + asks[bits // _BITS_AT_ONCE == turn]
        ordered[hopeful[_follow(machine, rows + atomics, wanted)]] = True
    return ordered


def _that_meet(events: list[AtomicEvent]) -> _Rows:
    """The sends that something receives later, and the receipts that follow a send."""
    counts = [len(event.invocations) for event in events]
    sends = np.concatenate([spread(event.sends, len(event.invocations)) for event in events])
    receives = np.repeat([event.receives for event in events], counts)
    address = np.concatenate([event.addresses for event in events])
    places, place = np.unique(address, return_inverse=True)
    turn = np.arange(len(place))
    first_send, last_receipt = np.full(len(places), len(turn)), np.full(len(places), -1)
    np.minimum.at(first_send, place[sends], turn[sends])
    np.maximum.at(last_receipt, place[receives], turn[receives])
    sends &= turn < last_receipt[place]
    receives &= turn > first_send[place]
    rows = _Rows(
        np.where(sends, np.where(receives, _BOTH, _SEND), _RECEIVE),
        np.repeat([event.time for event in events], counts),
        np.concatenate([event.invocations for event in events]),
        address,
    )
    return rows[sends | receives]


def _offers(machine: Machine, pairs: Pairs, space: Space, sends: _Rows) -> tuple[Indices, _Rows]:
    """A bit for each first access, and from when on it is sent. Those sent alike share a bit."""
    size = machine.geometry.group_size
    own, joint = machine.ordering.release_times(pairs, space)
    own = np.where(np.isin(pairs.first, sends.invocation), own, NEVER)
    # An atomic needs no fence to send itself, and no other access shares its time.
    is_send = np.isin(pairs.first * NEVER + pairs.first_time, sends.invocation * NEVER + sends.time)
    itself = np.where(is_send, pairs.first_time, NEVER)
    bits = np.where(np.minimum(own, itself) < NEVER, pairs.first, pairs.first // size * size)
    for column in (own, joint, itself):
        _, one, bits = np.unique(bits * (NEVER + 1) + column, True, True)
    own_rows, joint_rows, itself_rows = (
        _rows(kind, time[one], pairs.first[one], bits[one])
        for kind, time in ((_OFFER, own), (_GROUP_OFFER, joint), (_OFFER_ITSELF, itself))
    )
    rows = own_rows + joint_rows + itself_rows
    return bits, rows[rows.time < NEVER]


def _is_repeated(rows: _Rows, barrier: Indices) -> Flags:
    """The receipts that a waiting invocation makes again before they can matter."""
    order = rows.invocation.argsort(kind="stable")
    this, after = order[:-1], order[1:]
    same = (rows.kind[this] == _RECEIVE) & np.isin(rows.kind[after], (_RECEIVE, _BOTH))
    for column in (rows.invocation, rows.subject, barrier):
        same &= column[this] == column[after]
    repeated = np.zeros(len(order), np.bool_)
    repeated[this[same]] = True
    return repeated


def _follow(machine: Machine, rows: _Rows, wanted: list[int]) -> list[int]:
    """The pairs whose second invocation has received its `wanted` bit when it asks."""
    rows = rows[rows.time.argsort(kind="stable")]
    groups = rows.invocation // machine.geometry.group_size
    barriers = machine.ordering.last_barrier(groups, rows.time)
    kept = ~_is_repeated(rows, barriers)
    machine.work += cost.HANDOVER_ROW * len(kept) + cost.HANDOVER_STEP * np.count_nonzero(kept)
    columns = (rows.kind, rows.invocation, rows.subject, groups, barriers)
    offered, offered_once, received, at_address = (defaultdict[int, int](int) for _ in range(4))
    group_offered, group_received, group_knows = (defaultdict[int, int](int) for _ in range(3))
    last_barrier: dict[int, int] = {}
    answered = []
    for kind, who, subject, group, barrier in zip(
        *(c[kept].tolist() for c in columns), strict=True
    ):
        if last_barrier.get(group) != barrier:
            last_barrier[group], group_knows[group] = barrier, group_received[group]
        if kind == _OFFER:
            offered[who] |= 1 << subject % _BITS_AT_ONCE
        elif kind == _GROUP_OFFER:
            group_offered[group] |= 1 << subject % _BITS_AT_ONCE
        elif kind == _OFFER_ITSELF:
            offered_once[who] |= 1 << subject % _BITS_AT_ONCE
        elif kind == _ASK:
            if (received.get(who, 0) | group_knows[group]) >> wanted[subject] & 1:
                answered.append(subject)
        else:
            if kind != _SEND:
                received[who] |= at_address[subject]
                group_received[group] |= at_address[subject]
            if kind != _RECEIVE:
                own = offered[who] | offered_once.pop(who, 0) | received[who]
                at_address[subject] |= own | group_offered[group] | group_knows[group]
    return answered
