"""From a failing case to a finding: shrink it, and see who else fails it."""

from collections import OrderedDict
from dataclasses import replace

from shaderkit.errors import Discard, SpecError, ToolError, UnsupportedError
from shaderkit.excerpts import with_excerpt
from shaderkit.model.result import Finding
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate import replay
from shaderkit.validate.cases import CaseId, Shapes
from shaderkit.validate.descent import descend
from shaderkit.validate.draws import EnoughError, Fails
from shaderkit.validate.judge import Failures, Signature
from shaderkit.validate.limits import over_limit, sketched_over_limit
from shaderkit.validate.oracle import Oracle
from shaderkit.validate.track import Sighting, Track

_MOST_SHRUNK = 12
_EFFORT = {"hypothesis": 40.0, "descent": 240.0}
"""For one fault, in runs of a quick case."""
_QUICK_WORK = 0.03
_RESTART_EFFORT = 20.0
_COMPILE_EFFORT = 10.0
_SECOND_OPINION_WORK = 3.0


def naming(
    finding: Finding, variant: Variant, case: CaseId, backend: str, flags: tuple[str, ...] = ()
) -> Finding:
    """The finding, with the case that shows it and the command that replays it."""
    return replace(
        with_excerpt(finding),
        shape=dict(case.shape),
        seed=case.seed,
        subgroup_size=case.subgroup_size,
        replay=replay.command(variant, case, backend, flags),
    )


class Explainer:
    def __init__(
        self, variant: Variant, shapes: Shapes, tracks: list[Track], flags: tuple[str, ...]
    ) -> None:
        self._variant = variant
        self._shapes = shapes
        self._tracks = tracks
        self._flags = flags
        self._oracles: OrderedDict[str, Oracle | None] = OrderedDict()
        self._verdicts: dict[tuple[str, str], Failures | None] = {}
        self._smallest: dict[Signature, CaseId] = {}
        self._effort = 0.0
        for track in tracks:
            for seen in track.sightings.values():
                self._verdicts[track.tester.name, seen.case.key] = seen.failures

    def findings(self, track: Track) -> list[Finding]:
        found: dict[object, Finding] = {}
        for number, (signature, seen) in enumerate(track.sightings.items()):
            finding = self._explain(track, signature, seen, shrink=number < _MOST_SHRUNK)
            # One wrong value spoils every output that follows from it: that is one fault.
            same_case = (finding.kind, finding.seed, str(finding.shape), signature[1].split()[:1])
            found.setdefault(str(same_case) if finding.kind == "mismatch" else signature, finding)
        return list(found.values())

    def limit(self, case: CaseId, finding: Finding) -> tuple[CaseId, Finding]:
        def fails(shape: Shape) -> bool:
            return sketched_over_limit(self._variant, shape, case.seed) is not None

        if case.origin != "given":
            case = replace(case, shape=descend(self._shapes, case.shape, fails))
        return case, sketched_over_limit(self._variant, case.shape, case.seed) or finding

    def named(self, finding: Finding, case: CaseId, track: Track) -> Finding:
        return naming(finding, self._variant, case, track.tester.name, self._flags)

    def _explain(self, track: Track, signature: Signature, seen: Sighting, shrink: bool) -> Finding:
        case, first = seen.case, seen.failures[signature]
        kind = first.kind
        if kind == "compile" or (kind == "timeout" and first.line is None):
            return self.named(first, case, track)  # every try would cost the whole timeout
        if shrink and case.origin != "given":
            case = self._smallest[signature] = self._shrink(track, signature, case)
        finding = (self._verdict(track, case) or {}).get(signature, first)
        if kind != "timeout" and shrink:
            finding = self._with_sizes(
                finding, track, signature, [case, track.largest[signature].case]
            )
            finding = self._with_opinions(finding, track, case)
        return self.named(finding, case, track)

    def _shrink(self, track: Track, signature: Signature, case: CaseId) -> CaseId:
        if known := self._smallest.get(signature):
            known = replace(known, subgroup_size=case.subgroup_size)
            if signature in (self._verdict(track, known) or {}):
                return known
        shape = case.shape
        if case.batch:
            shape = case.batch.shrink(shape, self._fails(track, signature, case, "hypothesis"))
        shape = descend(self._shapes, shape, self._fails(track, signature, case, "descent"))
        return replace(case, shape=shape)

    def _fails(self, track: Track, signature: Signature, case: CaseId, phase: str) -> Fails:
        end = self._effort + _EFFORT[phase]

        def fails(shape: Shape) -> bool:
            if self._effort >= end:
                raise EnoughError
            return signature in (self._verdict(track, replace(case, shape=shape)) or {})

        return fails

    def _with_sizes(
        self, finding: Finding, track: Track, signature: Signature, cases: list[CaseId]
    ) -> Finding:
        if cases[0].subgroup_size is None:
            return finding
        claimed = self._variant.kernel.subgroup_sizes
        failing = tuple(
            size
            for size in claimed
            if size in track.subgroup_sizes[signature]
            or any(
                signature in (self._verdict(track, replace(case, subgroup_size=size)) or {})
                for case in cases
            )
        )
        listed = ", ".join(map(str, failing))
        sizes = (
            "every subgroup size"
            if failing == claimed
            else f"subgroup size{'s' * (len(failing) > 1)} {listed}"
        )
        return replace(finding, message=f"{finding.message} (at {sizes})", subgroup_sizes=failing)

    def _with_opinions(self, finding: Finding, track: Track, case: CaseId) -> Finding:
        fails: list[str] = []
        passes: list[str] = []
        for other in self._tracks:
            if other is track:
                fails.append(other.tester.name)
            elif other.is_open:
                simulates = other.tester.lane.is_simulator
                size = track.tester.subgroup_size() if simulates else None
                verdict = self._verdict(other, replace(case, subgroup_size=size))
                # A simulator that has faults to show does not vouch for the source.
                if verdict or (verdict is not None and not (simulates and other.sightings)):
                    (fails if verdict else passes).append(other.tester.name)
        return replace(finding, fails_on=tuple(fails), passes_on=tuple(passes))

    def _verdict(self, track: Track, case: CaseId) -> Failures | None:
        """`None` when the case cannot be run to its end."""
        key = (track.tester.name, case.key)
        if key not in self._verdicts:
            self._verdicts[key] = None
            if oracle := self._oracle(case):
                self._verdicts[key] = self._run(track, case, oracle)
        return self._verdicts[key]

    def _run(self, track: Track, case: CaseId, oracle: Oracle) -> Failures | None:
        self._effort += 1 if track.tester.lane.is_compiled_for(oracle.plan) else _COMPILE_EFFORT
        try:
            attempt = track.tester.test(oracle, case.subgroup_size, _SECOND_OPINION_WORK)
        except (SpecError, ToolError, UnsupportedError, Discard):
            return None
        if attempt.outcome is None:
            hung = ("timeout", "") in attempt.failures
            self._effort += _EFFORT["descent"] if hung else _RESTART_EFFORT
            return attempt.failures
        self._effort += attempt.outcome.work // _QUICK_WORK
        return attempt.failures if attempt.outcome.finished else attempt.failures or None

    def _oracle(self, case: CaseId) -> Oracle | None:
        key = replace(case, subgroup_size=None).key
        if key not in self._oracles:
            try:
                plan = self._variant.plan(case.shape, case.seed)
                self._oracles[key] = None if over_limit(plan) else Oracle(plan)
            except (Discard, SpecError):
                self._oracles[key] = None
            if len(self._oracles) > 4:
                self._oracles.popitem(last=False)
        return self._oracles[key]
