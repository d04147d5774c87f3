"""What the subgroups' accesses take: passes through the banks, or sectors of a buffer."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from shaderkit.model.counts import BANK_BYTES, BANKS, SECTOR_BYTES, AccessPattern
from shaderkit.sim.exec.values import Indices

_ADDRESS_BITS = 40
"""A key holds a subgroup's number above an address, so that one sort serves all subgroups."""


class Transfers(NamedTuple):
    bytes: int
    taken: int
    fewest: int
    worst: AccessPattern | None


def keys_of(subgroups: Indices, addresses: Indices) -> Indices:
    return np.sort(subgroups.astype(np.int64) << _ADDRESS_BITS | addresses)


def transfers(keys: Indices, parts: Indices, unit: int, *, banked: bool) -> Transfers:
    """Each lane asks for `unit` bytes at each of `parts` past its address. None spans two words."""
    asked = _distinct(keys)
    if len(parts) > 1 or parts[0]:
        asked = _distinct(np.sort((asked[:, None] + parts).ravel()))
    subgroup = asked >> _ADDRESS_BITS
    sizes = np.bincount(subgroup) * unit
    if banked:
        words = _distinct(asked // BANK_BYTES)
        banks = (words * BANK_BYTES >> _ADDRESS_BITS) * BANKS + words % BANKS
        taken = np.bincount(banks, minlength=len(sizes) * BANKS).reshape(-1, BANKS).max(axis=1)
        fewest = -(-sizes // (BANKS * BANK_BYTES))
    else:
        taken = np.bincount(_distinct(asked // SECTOR_BYTES) * SECTOR_BYTES >> _ADDRESS_BITS)
        fewest = -(-sizes // SECTOR_BYTES)
    worst = (taken - fewest).argmax()
    pattern = _pattern(asked[subgroup == worst], unit) if taken[worst] > fewest[worst] else None
    return Transfers(int(sizes.sum()), int(taken.sum()), int(fewest.sum()), pattern)


def atomic_turns(keys: Indices) -> tuple[int, int]:
    """How many subgroups there are, and the sum of the most lanes of each at one address."""
    addresses, lanes = np.unique(keys, return_counts=True)
    _, firsts = np.unique(addresses >> _ADDRESS_BITS, return_index=True)
    return len(firsts), int(np.maximum.reduceat(lanes, firsts).sum())


def _distinct(ascending: Indices) -> Indices:
    is_new = np.ones(len(ascending), np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=is_new[1:])
    return ascending[is_new]


def _pattern(asked: Indices, unit: int) -> AccessPattern:
    starts = asked[np.diff(asked, prepend=asked[0]) != unit]
    strides = Counter(np.diff(starts).tolist()).most_common(1)
    is_regular = strides and 4 * strides[0][1] >= 3 * (len(starts) - 1)
    return AccessPattern(
        len(starts), len(asked) // len(starts) * unit, strides[0][0] if is_regular else None
    )
