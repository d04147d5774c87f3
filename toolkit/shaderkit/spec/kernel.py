"""A kernel: its sources, its spec, and the variants that it comes in."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from hypothesis.errors import UnsatisfiedAssumption
from hypothesis.strategies import SearchStrategy

from shaderkit.errors import Discard, SpecError, TooLarge
from shaderkit.model.behaviour import SUBGROUP_SIZES, Assumption
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.plan import Place, Plan
from shaderkit.model.result import titled, written
from shaderkit.model.source import Revision, Scalar, Source
from shaderkit.spec import origin
from shaderkit.spec.case import MEMORY_LIMIT, Case, recorded, when_large
from shaderkit.spec.imports import ImportScope
from shaderkit.spec.supervision import supervised
from shaderkit.spec.values import seeded_globally
from shaderkit.spec.variants import Rows

Shape = Mapping[str, Scalar]


class _DiscardAtSize(Discard):
    """Another subgroup size may do."""


@dataclass(frozen=True, eq=False)
class Kernel:
    name: str
    function: Callable[..., object]
    spec: Path
    place: Place
    scope: ImportScope
    sources: Mapping[str, Source]
    """By the path as the spec wrote it."""
    shapes: Mapping[str, SearchStrategy[Any]]
    examples: tuple[Shape, ...]
    bench: Mapping[str, Shape]
    choices: Mapping[str, tuple[Scalar, ...]]
    subgroup_sizes: tuple[int, ...]
    backends: tuple[str, ...] | None
    assumes: frozenset[Assumption]
    rows: Rows
    compare: bool
    against: Revision | None = None

    def variants(self) -> Iterator["Variant"]:
        for combination in itertools.product(*self.choices.values()):
            yield Variant(self, dict(zip(self.choices, combination, strict=True)))

    def is_meant_for(self, backend: str) -> bool:
        return self.backends is None or backend in self.backends


@dataclass(frozen=True, eq=False)
class Variant:
    kernel: Kernel
    values: Mapping[str, Scalar]

    @property
    def title(self) -> str:
        return titled(self.kernel.name, self.values)

    @cached_property
    def defines(self) -> dict[str, Scalar]:
        """Its values, with the defines of each row in place of that row's name."""
        rows, found = self.kernel.rows, dict[str, Scalar]()
        for axis, value in self.values.items():
            found |= rows[axis][value] if axis in rows else {axis: value}
        return found

    @cached_property
    def sources(self) -> dict[str, Source]:
        varied = frozenset(self.defines)
        return {
            name: replace(source, defines={**source.defines, **self.defines}, varied=varied)
            for name, source in self.kernel.sources.items()
        }

    def plan(
        self, shape: Shape, seed: int, *, memory_limit: int = MEMORY_LIMIT, dry_run: bool = False
    ) -> Plan:
        """Runs the spec. Raises `Discard`, or `SpecError` for whatever went wrong in it.

        If it reads the subgroup size, it gets the most usual one that it claims and accepts.
        """
        given = {**next(iter(self.sources.values())).defines, **self.values}

        def replan(size: int, dry_run: bool) -> Plan:
            case = Case(seed, given, memory_limit, dry_run, size)
            if not dry_run:
                dry = Case(seed, given, memory_limit, True, size)
                when_large(case, partial(self._refuse_if_too_large, dry, shape, seed))
            try:
                with supervised(self.kernel.place):
                    plan = self._recorded(case, shape, seed)
            except Discard as reason:
                if recorded(case).subgroup_size:
                    raise _DiscardAtSize(*reason.args) from None
                raise
            plan = replace(plan, reseeded=partial(self.plan, shape, memory_limit=memory_limit))
            return replace(plan, replan=replan) if plan.subgroup_size else plan

        *sizes, last = sorted(
            self.kernel.subgroup_sizes, key=lambda n: abs(n - USUAL_SUBGROUP_SIZE)
        )
        for size in sizes:
            with suppress(_DiscardAtSize):
                return replan(size, dry_run)
        return replan(last, dry_run)

    def _refuse_if_too_large(self, dry: Case, shape: Shape, seed: int) -> None:
        """A dry run's values are made up, so no other objection to them counts."""
        try:
            self._recorded(dry, shape, seed)
        except TooLarge:
            raise
        except (Discard, SpecError):
            return

    def _recorded(self, case: Case, shape: Shape, seed: int) -> Plan:
        try:
            with seeded_globally(seed):
                self.kernel.function(case, **shape)
        except MemoryError:
            raise TooLarge("the spec ran out of memory") from None
        except UnsatisfiedAssumption:
            raise Discard(origin.at(self.kernel.place, "`assume` was false")) from None
        except origin.STOPS:
            raise
        except BaseException as error:
            message = origin.describe(error, self.kernel.place)
            if size := recorded(case).subgroup_size:
                shape = {**shape, "subgroup_size": size}
            raise SpecError(f"{message} (at {written(shape)})" if shape else message) from None
        plan = recorded(case)
        compares = bool(plan.expectations or plan.checks)
        if self.kernel.compare and not compares:
            problem = "has no `expect` or `check`, so nothing would be compared"
            raise SpecError(
                origin.at(self.kernel.place, f"the spec {problem}; add one, or write compare=False")
            )
        claimed = self.kernel.subgroup_sizes
        return replace(
            plan,
            subgroup_sizes=None if claimed == SUBGROUP_SIZES else claimed,
            against=self.kernel.against,
            assumes=self.kernel.assumes,
            needs_comparison=compares,
        )
