"""Shifts, bit fields and searches, in single words and in the four words of a ballot."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from shaderkit.sim.exec.alu.entries import table
from shaderkit.sim.exec.values import LaneData, select
from shaderkit.sim.ir.dtypes import U32, all_bits, signed, unsigned


def _insert(base: LaneData, insert: LaneData, offset: LaneData, count: LaneData) -> LaneData:
    mask = ~(all_bits(base.dtype) << count) << offset
    return base & ~mask | insert << offset & mask


def _extract_unsigned(base: LaneData, offset: LaneData, count: LaneData) -> LaneData:
    return base >> offset & ~(all_bits(base.dtype) << count)


def _extract_signed(base: LaneData, offset: LaneData, count: LaneData) -> LaneData:
    spare = 8 * base.dtype.itemsize - count
    return base >> offset << spare >> spare


def _reverse(x: LaneData) -> LaneData:
    width = 4 * x.dtype.itemsize
    while width:
        mask = all_bits(x.dtype) // x.dtype.type((1 << width) + 1)
        x = (x & mask) << width | x >> width & mask
        width //= 2
    return x


def _highest_bit(x: LaneData) -> LaneData:
    shift = 1
    while shift < 8 * x.dtype.itemsize:
        x = x | x >> shift
        shift *= 2
    return np.bitwise_count(x).astype(x.dtype) - 1


def _bit_in_word(index: LaneData, word: LaneData) -> LaneData:
    return (index >> 5 == word).astype(U32) << (index & 31)


def _bits_below(index: LaneData, word: LaneData) -> LaneData:
    return ~(all_bits(U32) << np.maximum(index, 32 * word) - 32 * word)


def _count_in_words(*words: LaneData) -> LaneData:
    return reduce(operator.add, (np.bitwise_count(word).astype(U32) for word in words))


def _lowest_in_words(*words: LaneData) -> LaneData:
    found = all_bits(U32)
    for number, word in reversed(list(enumerate(words))):
        found = select(word != 0, _count_in_words(~word & word - 1) + 32 * number, found)
    return found


def _highest_in_words(*words: LaneData) -> LaneData:
    found = all_bits(U32)
    for number, word in enumerate(words):
        length = np.frexp(word.astype(np.float64))[1].astype(U32)
        found = select(word != 0, length + 32 * number - 1, found)
    return found


_UNSIGNED: dict[str, Callable[..., LaneData]] = {
    "ShiftRightLogical": operator.rshift,
    "BitFieldInsert": _insert,
    "BitFieldUExtract": _extract_unsigned,
    "BitReverse": _reverse,
    "BitCount": np.bitwise_count,
    "FindILsb": lambda x: _highest_bit(x & -x),
    "FindUMsb": _highest_bit,
    "BitInWord": _bit_in_word,
    "BitsBelow": _bits_below,
    "CountInWords": _count_in_words,
    "LowestInWords": _lowest_in_words,
    "HighestInWords": _highest_in_words,
}
_SIGNED: dict[str, Callable[..., LaneData]] = {
    "ShiftRightArithmetic": operator.rshift,
    "BitFieldSExtract": _extract_signed,
    "FindSMsb": lambda x: _highest_bit(select(x < 0, ~x, x)),
}

FUNCTIONS = (
    table({"ShiftLeftLogical": operator.lshift})
    | table(_UNSIGNED, unsigned)
    | table(_SIGNED, signed)
)
