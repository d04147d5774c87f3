"""Which cases a run tries, and in what order."""

import contextlib
import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from shaderkit.errors import SpecError
from shaderkit.spec import values
from shaderkit.spec.dimension import range_of
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.draws import ShapeBatch

_BATCH = 250
_STRIDE = 4
_KEPT_BATCHES = 8


_drawn = lru_cache(maxsize=_KEPT_BATCHES)(ShapeBatch.shapes)


class Shapes:
    """The shapes of one variant in one run."""

    def __init__(self, variant: Variant, run_seed: int, wanted: int) -> None:
        self.kernel = variant.kernel
        self._mixed = zlib.crc32(f"{run_seed} {variant.title}".encode())
        self.first_seed = self._mixed % 100_000 * values.ROUND
        self._first = ShapeBatch(self.kernel, self._mixed, min(max(_STRIDE * wanted, 20), _BATCH))

    @cached_property
    def pool(self) -> Sequence[Shape]:
        """A sample of what the strategies give, the simplest first."""
        return _drawn(self._first)

    def tops(self) -> dict[str, int]:
        ranges = {name: range_of(strategy) for name, strategy in self.kernel.shapes.items()}
        return {name: each.sizes[-1] for name, each in ranges.items() if each and each.sizes[1:]}

    def corners(self) -> Iterator[Shape]:
        """Each `dim` at its top: alone, with all the others, and with all but one."""
        tops, simplest = self.tops(), self.pool[0]
        for name, top in tops.items():
            yield {**simplest, name: top}
        if len(tops) > 1:
            yield {**simplest, **tops}
        if len(tops) > 2:
            yield from ({**simplest, **tops, name: simplest[name]} for name in tops)

    def draw_ahead(self, wanted: int) -> None:
        """For when there is time to spare, as while the workers start."""
        with contextlib.suppress(SpecError), self.kernel.scope.active():  # the search reports it
            list(itertools.islice(self.stream(wanted), min(wanted, (_KEPT_BATCHES - 1) * _BATCH)))

    def stream(self, wanted: int) -> Iterator[CaseId]:
        """Without end. The seeds are for the caller to fill in."""
        yield CaseId(self.pool[0], 0, origin="simplest", batch=self._first)
        for name, top in list(self.tops().items())[: wanted // 3]:
            yield CaseId({**self.pool[0], name: top}, 0, origin="edge")
        batch, shapes = self._first, self.pool
        # Hypothesis starts small, and follows each new shape with a few near copies of it.
        for offset in range(1, _STRIDE + 1):
            for shape in shapes[1:][-offset::-_STRIDE]:
                yield CaseId(shape, 0, origin="drawn", batch=batch)
        for number in itertools.count(1):
            if len(shapes) == batch.count:
                batch = replace(self._first, seed=self._mixed + number)
                shapes = _drawn(batch)
            yield from (CaseId(shape, 0, origin="drawn", batch=batch) for shape in shapes)
