"""From a failing case to a finding: shrink it, and see which other backends fail it."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import inf

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, ShaderkitError, SpecError, ToolError, UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import DROPPED
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Finding
from shaderkit.run import probes
from shaderkit.run.runner import BackendRunner, PreparedJob
from shaderkit.run.subgroups import with_size_for_shaders, within_wave_sizes
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.draws import Fails, ShrinkLimitError
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.check.failures import Failures, Signature
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search import conditions, driver_faults
from shaderkit.validate.search.blame import Evidence, compilers_of, diagnose
from shaderkit.validate.search.results import BackendResults
from shaderkit.validate.search.shrink import shrink_arguments
from shaderkit.validate.trace.locating import located
from shaderkit.validate.trace.repairs import Oracles

_MOST_SHRUNK = 12
_HYPOTHESIS_EFFORT = 40.0
_ARGUMENTS_EFFORT = 240.0
"""For one fault and shrinker, in runs of a quick case."""
_QUICK_WORK = 0.03
_RESTART_EFFORT = 20.0
_COMPILE_EFFORT = 10.0
_RERUN_WORK = 3.0
_LEGAL_DEVICE = "the simulator acted as another legal device, which these need not be"


class Triage:
    def __init__(
        self,
        variant: Variant,
        shapes: Shapes,
        backends: list[BackendResults],
        pool: Pool,
        sizes: Sequence[int],
    ) -> None:
        """`sizes`: those of the subgroups that the simulator runs."""
        self._sizes = tuple(sizes)
        self._variant = variant
        self._shapes = shapes
        self._backends = backends
        self._pool = pool
        self._oracles: OrderedDict[str, Oracle | None] = OrderedDict()
        self._verdicts: dict[tuple[str, str], Failures | None] = {
            (results.runner.name, seen.case.key): seen.failures
            for results in backends
            for seen in results.smallest.values()
        }
        self._shrunk: dict[Signature, CaseId] = {}
        self._effort = 0.0

    def findings(self, results: BackendResults) -> list[tuple[CaseId, Finding]]:
        found: dict[object, tuple[CaseId, Finding]] = {}
        for number, signature in enumerate(results.smallest):
            kind, identity = signature
            if (
                identity.endswith(DROPPED)
                and (kind, identity.removesuffix(DROPPED)) in results.smallest
            ):
                continue  # the value does matter in other cases
            case, finding = self._finding(results, signature, shrink=number < _MOST_SHRUNK)
            # One wrong value spoils every output that follows from it: that is one fault.
            same_case = (case.seed, str(dict(case.shape)), signature[1].split()[:1])
            key = str(same_case) if finding.kind == "mismatch" else signature
            if key not in found:
                found[key] = case, self._concluded(finding, results, signature, case)
        return list(found.values())

    def _finding(
        self, results: BackendResults, signature: Signature, shrink: bool
    ) -> tuple[CaseId, Finding]:
        seen = results.smallest[signature]
        case, first = seen.case, seen.failures[signature]
        if _cannot_be_retried(first):
            return case, first
        fails = partial(self._shows, results.runner, signature)
        case = conditions.isolated(case, fails)
        if shrink and case.origin != "given":
            case = self._shrunk[signature] = self._shrink(results.runner, signature, case)
            case = conditions.isolated(case, fails)
        finding = (self._verdict(results.runner, case) or {}).get(signature, first)
        if first.kind != "timeout" and shrink:
            finding = self._with_subgroup_sizes(finding, results, signature, case)
            finding = self._with_other_backends(finding, results, signature, case)
        return case, finding

    def _concluded(
        self, finding: Finding, results: BackendResults, signature: Signature, case: CaseId
    ) -> Finding:
        with suppress(ShaderkitError, Discard):  # then nothing shows that it is the driver
            finding = self._with_driver_fault(finding, results.runner, case)
        if _cannot_be_retried(finding):
            return finding
        if finding.kind in ("mismatch", "unwritten"):
            try:
                finding = self._located(finding, results, signature, case)
            except ShaderkitError as error:
                cause = f"It has no line, as `{SIMULATOR}` could not trace it: {error}"
                finding = replace(finding, message=f"{finding.message}. {cause}")
        return conditions.with_condition(finding, case)

    def _with_driver_fault(self, finding: Finding, runner: BackendRunner, case: CaseId) -> Finding:
        """If that driver alone fails, in a known way, and the simulator vouches for the source."""
        failing = [each.runner for each in self._backends if each.runner.name in finding.fails_on]
        known = [x for x in driver_faults.KNOWN if all(map(x.is_on, [runner, *failing]))]
        is_faulty = any(x.smallest for x in self._backends if x.runner.backend.checks_accesses)
        if is_faulty or not (known and (usual := self._oracle(case))):
            return finding
        rewrites = _prepared(runner, usual, case).rewrites
        if not (known := [each for each in known if each.looks_like(finding, rewrites)]):
            return finding
        oracle = usual.on(runner, case.behaviour)
        simulator = BackendRunner(runner.sources, self._pool[SIMULATOR], runner.timeout)
        behaviour = self._acting_as(runner, case)
        run = check_plan(
            simulator, oracle.plan, self._pool, against(oracle), behaviour, _RERUN_WORK
        )
        if run.failures or not (run.finished and run.prepared):
            return finding
        diagnoses = (each.diagnosis(code) for each in known for code in run.prepared.artifacts)
        if not (diagnosis := next(filter(None, diagnoses), None)):
            return finding
        return replace(
            finding,
            fails_on=finding.fails_on or (runner.name,),
            passes_on=tuple(dict.fromkeys((SIMULATOR, *finding.passes_on))),
            diagnosis=diagnosis,
        )

    def _located(
        self, finding: Finding, results: BackendResults, signature: Signature, case: CaseId
    ) -> Finding:
        """By a trace on the simulator, if that fails the case too."""
        if not (usual := self._oracle(case)):
            return finding
        runner = results.runner
        oracle = usual.on(runner, case.behaviour)
        work_limit = inf if runner.backend.takes_behaviour else _RERUN_WORK  # it has ended once

        def check(runner: BackendRunner, behaviour: Behaviour) -> Execution:
            return check_plan(
                runner, oracle.plan, self._pool, against(oracle), behaviour, work_limit
            )

        own = simulated = check(runner, case.behaviour)
        if not runner.backend.takes_behaviour:
            simulator = BackendRunner(runner.sources, self._pool[SIMULATOR], runner.timeout)
            simulated = check(simulator, self._acting_as(runner, case))
        wrong = own.readback and own.readback.wrong_elements.get(signature[1])
        if not (wrong and simulated.readback and simulated.failures and simulated.finished):
            return finding
        run, larger = simulated.readback, None
        if (quick := results.quick.get(signature)) and (other := self._oracle(quick.case)):
            with suppress(Discard):
                larger = other.on(run.runner, run.prepared.job.behaviour)
        has_suspects = finding.kind == "mismatch" and signature in simulated.failures
        oracles = Oracles(oracle, larger) if has_suspects else None
        return located(finding, run, wrong, oracles)

    def _shrink(self, runner: BackendRunner, signature: Signature, case: CaseId) -> CaseId:
        if known := self._shrunk.get(signature):
            known = known.under(case.behaviour)
            if self._shows(runner, signature, known):
                return known

        def fails_within(effort: float) -> Fails:
            end = self._effort + effort

            def fails(shape: Shape) -> bool:
                if self._effort >= end:
                    raise ShrinkLimitError
                return self._shows(runner, signature, replace(case, shape=shape))

            return fails

        shape = case.shape
        if case.batch:
            shape = case.batch.shrink(shape, fails_within(_HYPOTHESIS_EFFORT))
        shape = shrink_arguments(self._shapes, shape, fails_within(_ARGUMENTS_EFFORT))
        return replace(case, shape=shape)

    def _with_subgroup_sizes(
        self, finding: Finding, results: BackendResults, signature: Signature, case: CaseId
    ) -> Finding:
        if case.behaviour.subgroup_size is None:
            return finding

        def fails_at(size: int) -> bool:
            behaviour = replace(case.behaviour, subgroup_size=size)
            return behaviour in results.behaviours[signature] or any(
                self._shows(results.runner, signature, each.under(behaviour))
                for each in (case, results.largest[signature].case)
            )

        claimed = self._variant.kernel.subgroup_sizes
        if any(results.runner.wave_sizes.values()) and (oracle := self._oracle(case)):
            claimed = within_wave_sizes(results.runner, oracle.plan).subgroup_sizes or claimed
        failing = tuple(size for size in self._sizes if size in claimed and fails_at(size))
        listed = ", ".join(map(str, failing))
        sizes = (
            "every subgroup size"
            if failing == claimed and len(claimed) > 1
            else f"subgroup size{'s' * (len(failing) > 1)} {listed}"
        )
        return replace(finding, message=f"{finding.message} (at {sizes})", subgroup_sizes=failing)

    def _with_other_backends(
        self, finding: Finding, results: BackendResults, signature: Signature, case: CaseId
    ) -> Finding:
        ours = results.runner
        verdicts: dict[BackendRunner, Failures] = {}
        for other in self._backends:
            backend = other.runner.backend
            if other is results:
                verdicts[ours] = {signature: finding} | (self._verdict(ours, case) or {})
            elif other.is_active:
                behaviour = self._acting_as(ours, case) if backend.takes_behaviour else Behaviour()
                verdict = self._verdict(other.runner, case.under(behaviour))
                # A simulator that has faults to show does not vouch for the source.
                vouches = not (backend.checks_accesses and other.smallest)
                if verdict is not None and (verdict or vouches):
                    verdicts[other.runner] = verdict
        diagnosis: str | None = _LEGAL_DEVICE
        if (case.behaviour.freedoms or frozenset()) <= {"plain-path"}:
            diagnosis = diagnose(finding, list(self._evidence(ours, case, verdicts)))
        return replace(
            finding,
            fails_on=tuple(runner.name for runner, failed in verdicts.items() if failed),
            passes_on=tuple(runner.name for runner, failed in verdicts.items() if not failed),
            diagnosis=diagnosis,
        )

    def _acting_as(self, runner: BackendRunner, case: CaseId) -> Behaviour:
        behaviour, oracle = probes.behaviour(runner.worker), self._oracle(case)
        is_plain = oracle and not _prepared(runner, oracle, case).uses_matrices
        return behaviour.on_plain_path() if is_plain else behaviour

    def _evidence(
        self, ours: BackendRunner, case: CaseId, verdicts: dict[BackendRunner, Failures]
    ) -> Iterator[Evidence]:
        if len(verdicts) < 2 or not (oracle := self._oracle(case)):
            return
        for runner, failures in verdicts.items():
            if any(kind == "compile" for kind, _ in failures):
                continue  # it ran nothing
            with suppress(ShaderkitError):  # a device that cannot be probed proves nothing
                own = _prepared(ours, oracle, case, case.behaviour.takes("plain-path"))
                plain_path = runner.backend.takes_behaviour and not own.uses_matrices
                prepared = _prepared(runner, oracle, case, plain_path)
                if prepared.uses_matrices != own.uses_matrices:
                    continue  # it took the source's other path
                alike = prepared.uses_subgroups == own.uses_subgroups
                if prepared.uses_subgroups and alike and not failures:
                    alike = self._fails_with_subgroups_of(runner, ours, case)
                compilers = compilers_of(prepared.artifacts)
                yield Evidence(runner.name, failures, prepared.rewrites, compilers, alike)

    def _fails_with_subgroups_of(
        self, other: BackendRunner, ours: BackendRunner, case: CaseId
    ) -> bool:
        if other.backend.takes_behaviour:
            return True  # it was given our device's
        behaviour = probes.behaviour(other.worker)
        if ours.backend.takes_behaviour:
            return bool(self._verdict(ours, case.under(behaviour.filled_from(case.behaviour))))
        return behaviour == probes.behaviour(ours.worker)

    def _shows(self, runner: BackendRunner, signature: Signature, case: CaseId) -> bool:
        return signature in (self._verdict(runner, case) or {})

    def _verdict(self, runner: BackendRunner, case: CaseId) -> Failures | None:
        """`None` when the case cannot be run to its end."""
        key = (runner.name, case.key)
        if key not in self._verdicts:
            self._verdicts[key] = None
            if oracle := self._oracle(case):
                self._verdicts[key] = self._run(runner, case, oracle)
        return self._verdicts[key]

    def _run(self, runner: BackendRunner, case: CaseId, oracle: Oracle) -> Failures | None:
        self._effort += 1 if runner.is_compiled_for(oracle.plan) else _COMPILE_EFFORT
        try:
            oracle = oracle.on(runner, case.behaviour)
            execution = check_plan(
                runner, oracle.plan, self._pool, against(oracle), case.behaviour, _RERUN_WORK
            )
        except (SpecError, ToolError, UnsupportedError, Discard):
            return None
        if execution.outcome is None:
            hung = ("timeout", "") in execution.failures
            self._effort += _ARGUMENTS_EFFORT if hung else _RESTART_EFFORT
            return execution.failures
        self._effort += execution.outcome.work // _QUICK_WORK
        return execution.failures if execution.finished else execution.failures or None

    def _oracle(self, case: CaseId) -> Oracle | None:
        key = case.under(Behaviour()).key
        if key not in self._oracles:
            try:
                plan = self._variant.plan(case.shape, case.seed)
                self._oracles[key] = None if over_limit(plan) else Oracle(plan)
            except (Discard, SpecError):
                self._oracles[key] = None
            if len(self._oracles) > 4:
                self._oracles.popitem(last=False)
        return self._oracles[key]


def _cannot_be_retried(finding: Finding) -> bool:
    """Every try would cost the whole timeout."""
    return finding.kind == "compile" or (finding.kind == "timeout" and finding.line is None)


def _prepared(
    runner: BackendRunner, oracle: Oracle, case: CaseId, plain_path: bool = False
) -> PreparedJob:
    with suppress(Discard):
        oracle = oracle.on(runner, case.behaviour)
    plan = with_size_for_shaders(runner, oracle.plan, case.behaviour)
    return runner.prepare(plan, plain_path=plain_path)
