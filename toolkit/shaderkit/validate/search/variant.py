"""Validating one variant: the same cases on every backend, side by side."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, SpecError, ToolError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.names import DEFAULT_CASES, DEFAULT_TIMEOUT
from shaderkit.model.result import Finding, Result, written
from shaderkit.profiles.profile import Profile
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases import replay
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.generator import CaseGenerator
from shaderkit.validate.cases.saved import SavedFailures
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.check.limits import ProfileCheck, beyond_every_profile
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search import group_limit
from shaderkit.validate.search.behaviours import Behaviours, fitted
from shaderkit.validate.search.breaches import BreachSearch, unseen
from shaderkit.validate.search.budget import CaseSize
from shaderkit.validate.search.lints import SpecLints
from shaderkit.validate.search.results import BackendResults, joined, runners_for
from shaderkit.validate.search.schedule import Schedule
from shaderkit.validate.search.simulated import ProfileGroup, profile_groups
from shaderkit.validate.search.triage import Triage


def _ignore(_: object) -> None:
    """Unlike a lambda, it can be pickled."""


@dataclass(frozen=True)
class SearchOptions:
    seed: int
    cases: int = DEFAULT_CASES
    timeout: float = DEFAULT_TIMEOUT
    shape: Shape | None = None
    """Arguments to hold fixed."""
    replay: CaseId | None = None
    saved: SavedFailures | None = None
    also: Sequence[CaseId] = ()
    """Cases to try first."""
    profiles: Sequence[Profile] = ()
    on_failure: Callable[[CaseId], None] = _ignore
    on_progress: Callable[[str], None] = _ignore
    on_simulated: Callable[[tuple[Execution, Oracle]], None] = _ignore


def run_seed(given: int | None) -> int:
    """A new one unless it is given; short enough to type again."""
    return secrets.randbelow(10**6) if given is None else given


def validate_variant(
    variant: Variant, backends: Sequence[str], pool: Pool, options: SearchOptions
) -> list[Result]:
    """One result for each of `backends` that the kernel is meant for."""
    runners = runners_for(variant, backends, pool, options.timeout)
    if not runners:
        return []
    simulator = next((each for each in runners if each.backend.takes_behaviour), None)
    with variant.kernel.scope.active():
        first, *others = profile_groups(
            variant, options.profiles if simulator else (), options.timeout
        )
        if simulator:
            simulator.sources = first.sources(variant)
        backend_results = [BackendResults(variant, runner) for runner in runners]
        results = _Search(variant, backend_results, pool, options, first).run()
        for group in others:
            assert simulator
            index = runners.index(simulator)
            runner = BackendRunner(group.sources(variant), simulator.worker, options.timeout)
            again = BackendResults(variant, runner, coverage=backend_results[index].coverage)
            # The first search has looked for the breaches of every profile.
            unchecked = replace(options, profiles=())
            (later,) = _Search(variant, [again], pool, unchecked, group).run()
            results[index] = joined(results[index], later)
    return results


class _Search:
    def __init__(
        self,
        variant: Variant,
        backends: list[BackendResults],
        pool: Pool,
        options: SearchOptions,
        group: ProfileGroup,
    ) -> None:
        self._variant = variant
        self._backends = backends
        self._pool = pool
        self._options = options
        self._shapes = Shapes(variant, options.seed, options.cases)
        kernel, first_seed = variant.kernel, self._shapes.first_seed
        self._behaviours = Behaviours(kernel, first_seed, group.habits, group.sizes(kernel))
        self._group = group
        self._check = ProfileCheck(variant.sources, options.profiles, options.timeout)
        self._breaches = BreachSearch(variant, self._shapes, self._check)
        self._schedule = Schedule(self._behaviours, options.cases, options.timeout)
        self._scheduled = next((each for each in backends if each.runner.backend.counts_work), None)
        flags = ("--device", pool.device) if pool.device else ()
        slow = options.timeout != DEFAULT_TIMEOUT
        self._flags = (*flags, "--timeout", f"{options.timeout:g}") if slow else flags
        self._lints = SpecLints(variant)
        self._draws_shapes = not options.replay and options.shape is None

    def run(self) -> list[Result]:
        variant, shapes = self._variant, self._shapes
        try:
            generator = self._generator()
            self._explore(generator)
            if self._scheduled:
                self._follow_up(self._scheduled)
            over_limit = generator.over_limit
            if self._draws_shapes and not over_limit:
                over_limit = group_limit.at_corners(variant, shapes)
            if self._draws_shapes and self._check.profiles:
                self._breaches.try_corners()
            breaches = list(self._breaches.shrunk())
        except (SpecError, ToolError) as error:
            for results in self._backends:
                results.error = str(error)
            return [results.result([], None) for results in self._backends]

        if failed := any(results.smallest for results in self._backends):
            self._options.on_progress("shrinking")
        triage = Triage(variant, shapes, self._backends, self._pool, self._behaviours.sizes)
        everywhere = [group_limit.shrunk(variant, shapes, *over_limit)] if over_limit else []
        warnings = list(self._lints.warnings(generator.discards, not failed))
        warnings += self._check.warnings
        concluded = []
        for results in self._backends:
            found = triage.findings(results) + everywhere
            results.warnings |= dict.fromkeys(warnings if results.compared else ())
            self._save(results, found)
            for case, finding in found if self._draws_shapes else ():
                if finding.kind not in ("compile", "limit", "timeout", "crash"):
                    self._options.on_failure(case)
            findings = [
                self._with_case(finding, case, results)
                for case, finding in found + unseen(breaches, found)
            ]
            concluded.append(results.result(findings, _why_nothing(generator)))
        return concluded

    def _with_case(self, finding: Finding, case: CaseId, results: BackendResults) -> Finding:
        names = [finding.profile] if finding.profile else []
        if not names and results is self._scheduled:
            names = [profile.name for profile in self._group.profiles]
            finding = self._group.named_in(finding)
        flags = (*self._flags, *(part for name in names for part in ("--profile", name)))
        return replay.with_case(finding, self._variant, case, results.runner.name, flags)

    def _generator(self) -> CaseGenerator:
        options, shapes, seed = self._options, self._shapes, self._shapes.first_seed
        if options.replay:
            return CaseGenerator(self._variant, [options.replay], iter(()), seed, 0)
        stream = shapes.stream(options.cases)
        if options.shape is not None:
            fixed = options.shape
            whole = fixed.keys() >= self._variant.kernel.shapes.keys()
            given = (CaseId({**case.shape, **fixed}, 0) for case in stream)
            stream = itertools.repeat(CaseId(fixed, 0)) if whole else given
            return CaseGenerator(self._variant, [], stream, seed, options.cases)
        first = list(options.also)
        if options.cases:
            saved, examples = options.saved, self._variant.kernel.examples
            first += saved.cases(self._variant, shapes, self._behaviours.allowed) if saved else []
            first += [CaseId(shape, seed, origin="example") for shape in examples]
        first = [case for case in first if self._behaviours.includes(case.behaviour)]
        return CaseGenerator(self._variant, first, stream, seed, options.cases)

    def _explore(self, generator: CaseGenerator) -> None:
        planned = generator.next()
        for number in itertools.count(1):
            if planned is None or not any(results.is_active for results in self._backends):
                return
            case, oracle = planned.case, Oracle(planned.plan)
            self._options.on_progress(f"case {number}: {written(case.shape)}")
            self._breaches.observe(case, planned.plan)
            started = self._start(case, oracle)
            # The reference and the next plan are computed while the backends work.
            usable = self._compute_reference(case, oracle, generator)
            if usable:
                halves = (each.prepared and each.prepared.adds_in_f16 for _, each, _ in started)
                self._lints.observe(oracle, any(halves))
            planned = generator.next()
            for results, execution, _ in started:
                with results.recording_errors():
                    execution.wait()
            for results, execution, sized in started if usable else ():
                self._finish(results, case, execution, sized)

    def _start(
        self, case: CaseId, oracle: Oracle
    ) -> list[tuple[BackendResults, Execution, Oracle]]:
        started = []
        for results in (each for each in self._backends if each.is_active):
            behaviour, work_limit = case.behaviour, inf
            if results is self._scheduled:
                behaviour, work_limit = self._schedule.next(case, CaseSize.of(oracle.plan))
            with results.recording_errors():
                if work_limit and (sized := self._sized(results, oracle, behaviour)):
                    execution = Execution(results.runner, sized.plan)
                    execution.start(fitted(behaviour, sized.plan), work_limit)
                    started.append((results, execution, sized))
        return started

    def _sized(self, results: BackendResults, oracle: Oracle, wanted: Behaviour) -> Oracle | None:
        """For the backend's subgroup size, unless the spec discards the shape at that one."""
        sizes = self._behaviours.sizes if results is self._scheduled else ()
        later = [replace(wanted, subgroup_size=size) for size in sizes]
        for behaviour in (wanted, *later):
            try:
                return oracle.on(results.runner, behaviour)
            except Discard as reason:
                why = f"the spec discards every case at this subgroup size: {reason}"
        results.discarded = why
        return None

    def _compute_reference(self, case: CaseId, oracle: Oracle, generator: CaseGenerator) -> bool:
        """Whether the case is of any use."""
        try:
            _ = oracle.fixed
        except Discard as reason:
            generator.discard(reason)
            generator.make_up_for(case)
            return False
        except SpecError as error:
            shape = written(case.shape)
            raise SpecError(f"{error} (at {shape})" if shape else str(error)) from None
        return True

    def _finish(
        self, results: BackendResults, case: CaseId, execution: Execution, oracle: Oracle
    ) -> None:
        if not (execution.outcome or execution.failures):
            return
        with results.recording_errors(), suppress(Discard):  # by the reference at another size
            execution.judge(self._pool, against(oracle))
            results.record(case, execution, oracle, count=case.origin != "saved")
            self._lints.measure(execution.errors)
            if not (self._group.profiles or self._options.profiles):
                results.warnings |= dict.fromkeys(beyond_every_profile(execution.prepared))
            if results is self._scheduled:
                self._schedule.record(case, execution)
                self._options.on_simulated((execution, oracle))
                if case.origin == "example" and not (execution.failures or execution.finished):
                    results.leave_out(f"the example {written(case.shape)} is too large to simulate")

    def _follow_up(self, results: BackendResults) -> None:
        for case, is_new in self._schedule.follow_ups():
            self._options.on_progress(f"simulating {written(case.shape)}")
            with results.recording_errors(), suppress(Discard):
                oracle = Oracle(self._variant.plan(case.shape, case.seed))
                if results.is_active:
                    oracle = oracle.on(results.runner, case.behaviour)
                    execution = check_plan(
                        results.runner,
                        oracle.plan,
                        self._pool,
                        against(oracle),
                        fitted(case.behaviour, oracle.plan),
                    )
                    results.record(case, execution, oracle, count=is_new)
                    self._lints.measure(execution.errors)
                    self._options.on_simulated((execution, oracle))

    def _save(self, results: BackendResults, found: list[tuple[CaseId, Finding]]) -> None:
        saved = self._options.saved
        if saved and self._draws_shapes and (warning := saved.add(self._variant, found)):
            results.warnings[warning] = None


def _why_nothing(generator: CaseGenerator) -> str:
    if generator.discards:
        return f"every case was discarded: {generator.discards.most_common(1)[0][0]}"
    return "nothing was compared: every expected output is empty, or no workgroup has it bound"
