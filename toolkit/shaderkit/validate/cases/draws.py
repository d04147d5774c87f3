"""Hypothesis, used to draw shapes and to shrink one that fails."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky, HypothesisException, NoSuchExample, Unsatisfiable
from hypothesis.internal.conjecture import providers

from shaderkit.errors import SpecError
from shaderkit.spec import arguments, origin
from shaderkit.spec.kernel import Kernel, Shape
from shaderkit.spec.supervision import supervised

Fails = Callable[[Shape], bool]


class ShrinkLimitError(Exception):
    """Raised by a `Fails` whose budget is spent."""


@dataclass(frozen=True)
class ShapeBatch:
    """Draws that can be made again, which is how a failure gets back into Hypothesis's hands."""

    kernel: Kernel
    seed: int
    count: int

    def shapes(self) -> list[Shape]:
        """The simplest comes first. Fewer than `count` when there are no more."""
        if not self.kernel.shapes:
            return [{}]
        drawn: list[Shape] = []

        def record(shape: Shape) -> bool:
            drawn.append({key: arguments.scalar(f"shapes[{key!r}]", v) for key, v in shape.items()})
            return False

        place = self.kernel.place
        with supervised(place):
            try:
                self._find(record)
            except Unsatisfiable:
                raise SpecError(origin.at(place, "`shapes` gives no value")) from None
            except Exception as error:
                raise SpecError(origin.describe(error, place)) from None
        return drawn

    def shrink(self, start: Shape, fails: Fails) -> Shape:
        """Draws up to `start` again without running anything, then lets Hypothesis shrink it."""
        failing: list[Shape] = []
        spent = False

        def condition(shape: Mapping[str, Any]) -> bool:
            nonlocal spent
            shape = {key: arguments.scalar(key, value) for key, value in shape.items()}
            failed = shape == start or shape in failing
            if failing and not failed and not spent:
                try:
                    failed = fails(shape)
                except ShrinkLimitError:
                    spent = True
            if failed:
                failing.append(shape)
            return failed

        with contextlib.suppress(Flaky, HypothesisException):
            self._find(condition)
        return failing[-1] if failing else start

    def _find(self, condition: Fails) -> None:
        options = settings(
            settings.get_profile("default"),  # the `ci` profile would draw the same every run
            max_examples=self.count,
            database=None,
            deadline=None,
            derandomize=False,
            phases=[Phase.generate, Phase.shrink],
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )
        names = list(self.kernel.shapes)
        strategy = st.tuples(*self.kernel.shapes.values())
        with contextlib.suppress(NoSuchExample), _without_local_constants():
            hypothesis.find(
                strategy,
                lambda values: condition(dict(zip(names, values, strict=True))),
                settings=options,
                random=Random(self.seed),
            )


@contextlib.contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis mixes in literals from the modules that are loaded, and has no setting for that.

    A seed's shapes would then depend on which kernels this process ran before.
    """
    names = vars(providers)
    if "CONSTANTS_CACHE" not in names:  # a release that does no such thing
        yield
        return
    original, none = names["_get_local_constants"], names["Constants"]()
    names["_get_local_constants"] = lambda: none
    names["CONSTANTS_CACHE"].cache.clear()
    try:
        yield
    finally:
        names["_get_local_constants"] = original
        names["CONSTANTS_CACHE"].cache.clear()
