"""Finding the shapes at which a kernel breaches a profile, by planning them and running none."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from shaderkit.errors import Discard, TooLarge
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding
from shaderkit.spec.case import MEMORY_LIMIT
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.limits import BreachKey, ProfileCheck
from shaderkit.validate.search.shrink import shrink_arguments

Found = list[tuple[CaseId, Finding]]


def unseen(breaches: Found, found: Found) -> Found:
    """Less the errors in a profile's code that the backend has met itself."""
    seen = {(each.kind, each.file, each.line) for _, each in found if each.kind == "compile"}
    return [
        (case, each) for case, each in breaches if (each.kind, each.file, each.line) not in seen
    ]


class BreachSearch:
    def __init__(self, variant: Variant, shapes: Shapes, check: ProfileCheck) -> None:
        self._variant = variant
        self._shapes = shapes
        self._check = check
        self._first: dict[BreachKey, tuple[CaseId, Finding]] = {}

    @property
    def breached(self) -> set[str]:
        return {key.profile for key in self._first}

    def observe(self, case: CaseId, plan: Plan) -> None:
        for key, finding in self._check.breaches(plan).items():
            self._first.setdefault(key, (case.under(Behaviour()), finding))

    def try_corners(self) -> None:
        shapes, profiles = self._shapes, self._check.profiles
        too_large = self._try([shapes.pool[0], *shapes.kernel.examples, *shapes.corners()])
        # On the way down from a corner that is too large to plan, a binding may still be too large.
        for profile in (each for each in profiles if each.limits.storage_bytes < MEMORY_LIMIT // 2):
            for shape in too_large[:1]:
                fails = partial(self._overflows, profile.name)
                self._try([shrink_arguments(shapes, shape, fails)])

    def shrunk(self) -> Iterator[tuple[CaseId, Finding]]:
        for key, (case, finding) in self._first.items():
            if case.origin != "given":
                fails = partial(self._shows, key, case.seed)
                case = replace(case, shape=shrink_arguments(self._shapes, case.shape, fails))
            yield case, self._at(case.shape, case.seed).get(key, finding)

    def _try(self, shapes: Iterable[Shape]) -> list[Shape]:
        """Gives those that are too large to plan."""
        seed, too_large = self._shapes.first_seed, []
        for shape in shapes:
            try:
                self.observe(CaseId(shape, seed, origin="edge"), self._plan(shape, seed))
            except Discard as reason:
                too_large += [shape] * isinstance(reason, TooLarge)
        return too_large

    def _plan(self, shape: Shape, seed: int) -> Plan:
        return self._variant.plan(shape, seed, dry_run=True)

    def _at(self, shape: Shape, seed: int) -> dict[BreachKey, Finding]:
        with suppress(Discard):
            return self._check.breaches(self._plan(shape, seed))
        return {}

    def _shows(self, key: BreachKey, seed: int, shape: Shape) -> bool:
        return key in self._at(shape, seed)

    def _overflows(self, profile: str, shape: Shape) -> bool:
        try:
            found = self._check.breaches(self._plan(shape, self._shapes.first_seed))
        except Discard as reason:
            return isinstance(reason, TooLarge)
        return any((key.profile, key.topic) == (profile, "binding") for key in found)
