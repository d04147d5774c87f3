"""How the inputs that the shader uses for an element differ from those of the reference."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from shaderkit.model.floats import is_float
from shaderkit.model.trace import AccessSite, Trace
from shaderkit.validate.trace.allowance import Spent
from shaderkit.validate.trace.inputs import Elements, Input
from shaderkit.validate.trace.perturbation import Changes, Perturbation

_SAMPLES = 12
"""Of the scalars that one line read, so many are put to the reference."""
_PACKED_SAMPLES = 4


class Discrepancy(NamedTuple):
    """Between what the shader and the reference use of one input."""

    source: Input
    loads: list[AccessSite]
    """Those that read a `stray` element, or else all that read the input."""
    stray: int | None = None
    """An element that only the shader uses."""
    missing: int | None = None
    """One that only the reference uses."""
    remark: str | None = None
    """What is amiss with the loads, if both use the same elements."""


class InputComparison:
    """Each side's claim is put to the test, by changing the element."""

    def __init__(self, trace: Trace, probe: Perturbation) -> None:
        self._trace, self._probe = trace, probe
        self.discrepancies: list[Discrepancy] = []
        self.agreed: list[Input] = []
        """Those of which both were shown to use the same elements."""
        self.is_same = False
        """Whether that is all that the shader read, and in the same pairs."""
        self.is_complete = False
        with suppress(Spent):
            for source in probe.inputs:
                self._compare(source)
            self._drop_idle_strays()
            if len(self.agreed) == len(probe.inputs):
                self._compare_packed()
                self._compare_pairs()
                is_same = not self.discrepancies and self._is_all_probed()
                self.is_same = is_same and self._responds() and not self._mispairs_bits()
            self.is_complete = True

    def loads(self, source: Input) -> list[AccessSite]:
        return [site for site in self._trace.sites if len(_starts(source, site))]

    def _is_all_probed(self) -> bool:
        read = {m for site in self._trace.sites for m, at in site.reads.items() if len(at)}
        indexed = {memory for memory, _ in self._trace.loaded}
        inputs, _, reference = self._probe
        # Where no input matters, as in a softmax of one value, nothing was learnt of the indexing.
        return read & indexed <= {each.memory for each in inputs} and any(
            reference.uses(each, np.arange(each.values.size)) for each in inputs
        )

    def _responds(self) -> bool:
        """A slice holds inputs that cancel too, as where a term is divided by itself."""
        inputs, shader, reference = self._probe
        for source in inputs:
            read = _read(source, self.loads(source))
            for element in np.union1d(read[:1], read[-1:]):
                changes = ({source: each} for each in source.changed(np.array([element])))
                noticed = next(filter(reference.notices, changes), None)
                if noticed and shader.overlooks(noticed):
                    return False
        return True

    def _mispairs_bits(self) -> bool:
        """Whether a word's lowest bit meets the wrong factor, as where nibbles are out of order."""
        read = {each: at for each in self.agreed if len(at := _read(each, self.loads(each)))}
        words = [each for each in read if not is_float(each.values.dtype)]
        factors = [each for each in read if each not in words and len(read[each]) > 1]
        return any(
            self._lost_partner(word, read[word][0], factor, read[factor]) is not None
            for word, factor in product(words, factors)
        )

    def _drop_idle_strays(self) -> None:
        """If the reference needs nothing of an input here, its right reads look wrong as well."""
        found = self.discrepancies
        if len({site.place for each in found for site in each.loads}) > 1 and all(
            each.missing is None for each in found
        ):
            ignores = self._probe.reference.ignores
            self.discrepancies = [
                each
                for each in found
                if not ignores(each.source, np.arange(each.source.values.size))
            ]

    def _compare(self, source: Input) -> None:
        loads, shader = self.loads(source), self._probe.shader
        loads.sort(key=lambda site: -len(_starts(source, site)))
        missing = self._missing(source, loads)
        strays = [(s, at) for s in loads if (at := self._stray(source, s)) is not None]
        is_sure = missing is None
        while strays and not shader.uses(source, strays[0][1]):
            del strays[0]  # a slice may hold more than matters
        if missing is not None and not shader.ignores(source, np.array([missing])):
            missing = None
        if strays:
            straying = [site for site, _ in strays]
            self.discrepancies.append(Discrepancy(source, straying, int(strays[0][1][0]), missing))
        elif missing is not None:
            self.discrepancies.append(Discrepancy(source, loads, None, missing))
        elif skipped := _skipped(source, loads):
            self.discrepancies.append(skipped)
        elif is_sure:
            self.agreed.append(source)

    def _stray(self, source: Input, site: AccessSite) -> Elements | None:
        """A scalar may hold several elements, and is needed if any of them is."""
        starts = _starts(source, site)
        for place in np.unique(np.linspace(0, len(starts) - 1, _SAMPLES).astype(int)):
            elements = source.elements_of(starts[place : place + 1], site.width)
            if self._probe.reference.ignores(source, elements):
                return elements
        return None

    def _missing(self, source: Input, loads: Sequence[AccessSite]) -> int | None:
        unread = np.setdiff1d(np.arange(source.values.size), _read(source, loads))
        return _bisected(unread, lambda some: self._probe.reference.uses(source, some))

    def _compare_packed(self) -> None:
        """The right word may be read, and the wrong part of it taken."""
        _, shader, reference = self._probe
        for source in self.agreed[:]:
            loads = [site for site in self.loads(source) if site.width > source.values.itemsize]
            stray = missing = None
            for element in _read(source, loads)[:_PACKED_SAMPLES]:
                one = np.array([element])
                if reference.uses(source, one):
                    missing = int(element) if shader.ignores(source, one) else missing
                elif reference.ignores(source, one) and shader.uses(source, one):
                    stray = int(element)
            if (stray, missing) != (None, None):
                self.discrepancies.append(Discrepancy(source, loads, stray, missing))
                self.agreed.remove(source)

    def _compare_pairs(self) -> None:
        """Right factors in wrong pairs, as where a filter is applied backward."""
        floats = (each for each in self.agreed if is_float(each.values.dtype))
        read = {each: at for each in floats if len(at := _read(each, self.loads(each))) > 1}
        for one, other in combinations(read, 2):
            for element in read[one][[0, -1]]:
                if (partner := self._lost_partner(one, element, other, read[other])) is not None:
                    pair = f"{one.spell(int(element))} with {other.spell(partner)}"
                    said = f"in wrong pairs: only the reference combines {pair}"
                    both = (Discrepancy(s, self.loads(s), remark=said) for s in (one, other))
                    self.discrepancies += both
                    return

    def _lost_partner(self, one: Input, element: int, other: Input, among: Elements) -> int | None:
        """One that only the reference joins the element to, if the shader takes another."""
        _, shader, reference = self._probe

        def changed(source: Input, elements: Elements) -> Changes:
            return {source: next(source.changed(elements))}

        whole, lowest_bit = one.changed(np.array([element]))
        own = {one: whole if is_float(whole.dtype) else lowest_bit}
        partner = _bisected(among, lambda some: reference.joins(own, changed(other, some)))
        if partner is None or shader.joins(own, changed(other, np.array([partner]))):
            return None
        rest = changed(other, among[among != partner])
        return partner if shader.joins(own, rest) and not reference.joins(own, rest) else None


def _skipped(source: Input, loads: Sequence[AccessSite]) -> Discrepancy | None:
    """Where one loop reads all, as for a maximum, that hides what another leaves out."""
    everything = _read(source, loads[:1])
    for site in loads[1:]:
        own = _read(source, [site])
        rest = np.setdiff1d(everything, own)
        if 0 < len(rest) <= len(own) == len(everything) - len(rest) > 1:
            said = f"but not {source.spell(int(rest[0]))}, which line {loads[0].place[1]} does"
            return Discrepancy(source, [site], remark=said)
    return None


def _starts(source: Input, site: AccessSite) -> Elements:
    return source.within(site.reads.get(source.memory, np.zeros(0, np.intp)), site.width)


def _read(source: Input, loads: Sequence[AccessSite]) -> Elements:
    parts = [source.elements_of(_starts(source, site), site.width) for site in loads]
    return np.unique(np.concatenate([np.zeros(0, np.intp), *parts]))


def _bisected(elements: Elements, holds: Callable[[Elements], bool]) -> int | None:
    """One for which it holds, given that it then holds for every set with that one."""
    if not len(elements) or not holds(elements):
        return None
    while len(elements) > 1:
        first, second = np.array_split(elements, 2)
        elements = first if holds(first) else second
    return int(elements[0]) if holds(elements) else None
