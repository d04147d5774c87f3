"""Validating one variant: the same cases on every backend, side by side."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, SpecError
from shaderkit.model.names import DEFAULT_CASES, DEFAULT_TIMEOUT
from shaderkit.model.result import Finding, Result, written
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate import limits
from shaderkit.validate.budget import Size
from shaderkit.validate.cases import CaseId, Shapes
from shaderkit.validate.doubts import Doubts
from shaderkit.validate.explain import Explainer
from shaderkit.validate.oracle import Oracle
from shaderkit.validate.saved import SavedFailures
from shaderkit.validate.simulation import Schedule
from shaderkit.validate.supply import Supply, Trial
from shaderkit.validate.tester import Attempt
from shaderkit.validate.track import Track, tracks_for


@dataclass(frozen=True)
class Options:
    seed: int
    cases: int = DEFAULT_CASES
    timeout: float = DEFAULT_TIMEOUT
    shape: Shape | None = None
    """Arguments to hold fixed."""
    replay: CaseId | None = None
    saved: SavedFailures | None = None
    on_progress: Callable[[str], None] = lambda _: None
    on_simulated: Callable[[Attempt], None] = lambda _: None


def run_seed(given: int | None) -> int:
    """A new one unless it is given; short enough to type again."""
    return secrets.randbelow(10**6) if given is None else given


def validate_variant(
    variant: Variant, backends: Sequence[str], pool: Pool, options: Options
) -> list[Result]:
    """One result for each of `backends` that the kernel is meant for."""
    tracks = tracks_for(variant, backends, pool, options.timeout)
    with variant.kernel.scope.active():
        return _Search(variant, tracks, pool, options).run() if tracks else []


class _Search:
    def __init__(self, variant: Variant, tracks: list[Track], pool: Pool, options: Options) -> None:
        self._variant = variant
        self._tracks = tracks
        self._options = options
        self._shapes = Shapes(variant, options.seed, options.cases)
        self._schedule = Schedule(
            variant.kernel.subgroup_sizes, self._shapes.first_seed, options.cases, options.timeout
        )
        flags = ("--device", pool.device) if pool.device else ()
        slow = options.timeout != DEFAULT_TIMEOUT
        self._flags = (*flags, "--timeout", f"{options.timeout:g}") if slow else flags
        self._doubts = Doubts(variant)

    def run(self) -> list[Result]:
        try:
            supply = self._supply()
            self._explore(supply)
            self._follow_up()
            too_many_groups = supply.over_limit or self._plan_corners()
        except SpecError as error:
            for track in self._tracks:
                track.error = str(error)
            return [track.result([], None) for track in self._tracks]

        if any(track.sightings for track in self._tracks):
            self._options.on_progress("shrinking")
        explainer = Explainer(self._variant, self._shapes, self._tracks, self._flags)
        limit = too_many_groups and explainer.limit(*too_many_groups)
        doubts = list(self._doubts.warnings(supply.discards))
        results = []
        for track in self._tracks:
            findings = explainer.findings(track)
            if limit:
                findings.append(explainer.named(limit[1], limit[0], track))
            track.warnings |= dict.fromkeys(doubts if track.compared else ())
            self._save(track, findings)
            results.append(track.result(findings, _why_nothing(supply)))
        return results

    def _supply(self) -> Supply:
        options, shapes, seed = self._options, self._shapes, self._shapes.first_seed
        if options.replay:
            return Supply(self._variant, [options.replay], iter(()), seed, 0)
        stream = shapes.stream(options.cases)
        if options.shape is not None:
            fixed = options.shape
            whole = fixed.keys() >= self._variant.kernel.shapes.keys()
            given = (CaseId({**case.shape, **fixed}, 0) for case in stream)
            stream = itertools.repeat(CaseId(fixed, 0)) if whole else given
            return Supply(self._variant, [], stream, seed, options.cases)
        first = options.saved.cases(self._variant, shapes) if options.saved else []
        first += [CaseId(shape, seed, origin="example") for shape in self._variant.kernel.examples]
        return Supply(self._variant, first, stream, seed, options.cases)

    def _explore(self, supply: Supply) -> None:
        trial = supply.next()
        for number in itertools.count(1):
            if trial is None or not any(track.is_open for track in self._tracks):
                return
            self._options.on_progress(f"case {number}: {written(trial.case.shape)}")
            started = self._start(trial)
            # The reference and the next plan are computed while the backends work.
            usable = self._consult(trial, supply)
            if usable:
                halves = (each.prepared and each.prepared.adds_in_f16 for _, each in started)
                self._doubts.observe(trial.oracle, any(halves))
            upcoming = supply.next()
            for track, attempt in started:
                with track.guard():
                    track.tester.wait(attempt)
            for track, attempt in started if usable else ():
                self._finish(track, trial.case, attempt)
            trial = upcoming

    def _start(self, trial: Trial) -> list[tuple[Track, Attempt]]:
        started = []
        for track in self._tracks:
            subgroup_size, work_limit = None, inf
            if track.is_open and track.tester.lane.is_simulator:
                size = Size.of(trial.oracle.plan)
                subgroup_size, work_limit = self._schedule.next(trial.case, size)
            if track.is_open and work_limit:
                with track.guard():
                    started.append(
                        (track, track.tester.start(trial.oracle, subgroup_size, work_limit))
                    )
        return started

    def _consult(self, trial: Trial, supply: Supply) -> bool:
        try:
            _ = trial.oracle.fixed
        except Discard as reason:
            supply.discard(reason)
            supply.make_up_for(trial.case)
            return False
        except SpecError as error:
            shape = written(trial.case.shape)
            raise SpecError(f"{error} (at {shape})" if shape else str(error)) from None
        return True

    def _finish(self, track: Track, case: CaseId, attempt: Attempt) -> None:
        if not (attempt.outcome or attempt.failures):
            return
        with track.guard():
            track.tester.judge(attempt)
            track.record(case, attempt, count=case.origin != "saved")
            if track.tester.lane.is_simulator:
                self._schedule.record(case, attempt)
                self._options.on_simulated(attempt)
                if case.origin == "example" and not attempt.failures and not _finished(attempt):
                    track.leave_out(f"the example {written(case.shape)} is too large to simulate")

    def _follow_up(self) -> None:
        track = next((each for each in self._tracks if each.tester.lane.is_simulator), None)
        for case, is_new in self._schedule.follow_ups():
            assert track
            self._options.on_progress(f"simulating {written(case.shape)}")
            with track.guard():
                try:
                    oracle = Oracle(self._variant.plan(case.shape, case.seed))
                    if track.is_open:
                        attempt = track.tester.test(oracle, case.subgroup_size)
                        track.record(case, attempt, count=is_new)
                        self._options.on_simulated(attempt)
                except Discard:
                    continue

    def _plan_corners(self) -> tuple[CaseId, Finding] | None:
        if self._options.replay or self._options.shape is not None:
            return None
        seed = self._shapes.first_seed
        for shape in limits.corners(self._shapes):
            if finding := limits.sketched_over_limit(self._variant, shape, seed):
                return CaseId(shape, seed, origin="edge"), finding
        return None

    def _save(self, track: Track, findings: list[Finding]) -> None:
        saved = self._options.saved
        if saved and not self._options.replay and self._options.shape is None:
            try:
                saved.add(self._variant, findings)
            except OSError as error:
                track.warnings[f"failures were not saved to {saved.path}: {error.strerror}"] = None


def _finished(attempt: Attempt) -> bool:
    return bool(attempt.outcome and attempt.outcome.finished)


def _why_nothing(supply: Supply) -> str:
    if supply.discards:
        return f"every case was discarded: {supply.discards.most_common(1)[0][0]}"
    return "nothing was compared: every expected output is empty, or no workgroup has it bound"
