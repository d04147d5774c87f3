"""From the launches of each entry point to a verdict on the files of one target."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import shorten

from shaderkit import compile as compiler
from shaderkit.compile import Unit
from shaderkit.compile.export.reference import reference_for, stages_of
from shaderkit.errors import ShaderkitError
from shaderkit.files import shown
from shaderkit.launches import Launcher, made_up_constants
from shaderkit.launches.launcher import USUAL
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.names import SUBGROUP_SIZE_MACRO
from shaderkit.model.result import Finding, written
from shaderkit.model.source import Constants, Number, Source
from shaderkit.sim.passes.reachability import reachable_blocks
from shaderkit.verify.comparison import Agreement, Disagreement, Inconclusive, compare
from shaderkit.verify.translation import ReflectionError, Translation, as_read_back
from shaderkit.verify.trials import SourceTrial, trials_of

_LEAST_COVERAGE = 0.7
_LONGEST = 240
_MOST_VALUES_SHOWN = 12


@dataclass(frozen=True)
class EntryVerdict:
    """Neither a finding nor a reason: it is verified."""

    finding: Finding | None = None
    reason: str | None = None
    warning: str | None = None


@dataclass(frozen=True)
class _SourceRuns:
    launcher: Launcher
    trials: list[SourceTrial]


class Verifier:
    """Targets that see the same source share its launches."""

    def __init__(self) -> None:
        self._references: dict[object, _SourceRuns] = {}

    def verdicts(
        self, unit: Unit, emitted: Artifact, files: Mapping[str, Path]
    ) -> Iterator[EntryVerdict]:
        """One for each entry point. `files` are where `emitted.files` lie."""
        if emitted.target == "msl":
            yield EntryVerdict(reason="nothing here can read Metal's language back")
            return
        for entry in emitted.entry_points:
            if unit.entries is None or entry.name in unit.entries:
                try:
                    verdict = self._verdict(unit, emitted, entry, files[entry.file])
                except ShaderkitError as error:
                    verdict = EntryVerdict(reason=f"the simulator cannot run it: {error}")
                prefix = f"{entry.name}: " * (len(emitted.entry_points) > 1)
                reason, warning = (x and prefix + x for x in (verdict.reason, verdict.warning))
                yield replace(verdict, reason=reason, warning=warning)

    def _verdict(
        self, unit: Unit, emitted: Artifact, entry: EntryPoint, file: Path
    ) -> EntryVerdict:
        constants = _constants(unit, emitted, entry)
        reference = self._reference(replace(unit, constants=constants), emitted, entry)
        to_set = _to_set(emitted, constants, is_bare=unit.entries is None)
        try:
            code = compiler.build(Source(file), "sim", constants=to_set, entries=[entry.symbol])
        except ShaderkitError as error:
            return EntryVerdict(
                reason=f"its file cannot be read back: {shorten(str(error), _LONGEST)}"
            )
        agreed: dict[SourceTrial, Agreement] = {}
        doubts: dict[SourceTrial, str] = {}
        try:
            translation = Translation(emitted, entry, code, to_set)
            for trial in reference.trials:
                outcome = _compared(reference, trial, translation)
                if isinstance(outcome, Disagreement):
                    culprit = _culprit(unit, emitted, entry, reference, trial, code)
                    launch = f" (in a made-up launch with {_shown(trial)})"
                    message = outcome.message + launch * bool(_shown(trial))
                    return _mismatch(
                        unit, emitted, entry, replace(outcome, message=message), culprit
                    )
                if isinstance(outcome, Inconclusive):
                    doubts[trial] = outcome.reason
                else:
                    agreed[trial] = outcome
        except ReflectionError as error:
            return _mismatch(unit, emitted, entry, Disagreement(str(error)), None)
        return _sufficiency(reference, agreed, doubts)

    def _reference(self, unit: Unit, emitted: Artifact, entry: EntryPoint) -> _SourceRuns:
        artifact = reference_for(unit, emitted, entry.name)
        key = (artifact.key, entry.name, artifact.resources)
        if key not in self._references:
            own = next(each for each in artifact.entry_points if each.name == entry.name)
            size = str(unit.source.defines.get(SUBGROUP_SIZE_MACRO, "")).rstrip("uU")
            device = replace(USUAL, subgroup_size=int(size)) if size.isdecimal() else USUAL
            # Its code has the values as defaults, so nothing is to be set.
            settled = tuple(replace(each, key=None) for each in artifact.constants)
            launcher = Launcher(replace(artifact, constants=settled), own, {}, behaviour=device)
            self._references[key] = _SourceRuns(launcher, trials_of(launcher, device))
        return self._references[key]


def _constants(unit: Unit, emitted: Artifact, entry: EntryPoint) -> Constants:
    """With a made-up value for each that has none."""
    made = made_up_constants(emitted, entry, unit.constants)
    lacking = {each.name for each in emitted.constants if each.key and each.default is None}
    return {**{key: value for key, value in made.items() if key in lacking}, **unit.constants}


def _to_set(emitted: Artifact, constants: Constants, *, is_bare: bool) -> dict[str | int, Number]:
    """A bare source's constants became the defaults of its code, which are put to the test too."""
    return {
        each.key: value
        for each in emitted.constants
        for name, value in constants.items()
        if each.key and name in (each.name, each.id, str(each.id))
        if each.default is None or not is_bare
    }


def _compared(
    reference: _SourceRuns, trial: SourceTrial, translation: Translation
) -> Agreement | Inconclusive | Disagreement:
    source = trial.recording
    limit = 1 + 30 * source.outcome.work
    return compare(trial, translation.run(source.job, reference.launcher, limit))


def _shown(trial: SourceTrial) -> str:
    numbers = [(k, v) for k, v in trial.values.items() if not isinstance(v, str)]
    return written(dict(numbers[:_MOST_VALUES_SHOWN])) + ",..." * (
        len(numbers) > _MOST_VALUES_SHOWN
    )


def _culprit(
    unit: Unit,
    emitted: Artifact,
    entry: EntryPoint,
    reference: _SourceRuns,
    trial: SourceTrial,
    code: Artifact,
) -> str | None:
    """The step after the last at which the module still does as the source does."""
    with suppress(ShaderkitError, ReflectionError):
        later = None
        for name, stage in reversed(stages_of(unit, emitted)):
            own = next(each for each in stage.entry_points if each.name == entry.name)
            translation = Translation(stage, own, as_read_back(stage, code.language), {})
            if isinstance(_compared(reference, trial, translation), Agreement):
                rest = emitted.rewrites[emitted.rewrites.index(name) + 1 :] if name else ()
                return f"the pass {later}" if later else " or ".join(rest) or None
            later = name
    return None


def _mismatch(
    unit: Unit, emitted: Artifact, entry: EntryPoint, difference: Disagreement, culprit: str | None
) -> EntryVerdict:
    blame = f" It goes wrong in {culprit}." if culprit else ""
    message = (
        f"the {emitted.target} translation of {entry.name} is wrong: {difference.message}.{blame} "
        f"The rewrites that ran: {', '.join(emitted.rewrites) or 'none'}"
    )
    at = difference.line
    file, line = (at.file, at.line) if at else (unit.source.path, entry.line)
    return EntryVerdict(Finding("mismatch", message, file=shown(file), line=line))


def _sufficiency(
    reference: _SourceRuns,
    agreed: Mapping[SourceTrial, Agreement],
    doubts: Mapping[SourceTrial, str],
) -> EntryVerdict:
    """Equal results say something only of the code that led to numbers."""
    if not reference.trials:
        return EntryVerdict(reason="no made-up launch of it ends within the simulator's budget")
    informative = [trial for trial, each in agreed.items() if each.informative]
    shown_in = {memory for each in agreed.values() for memory in each.informative}
    ran, live = _coverage(informative), _coverage(reference.trials, live=True)
    for trial, reason in doubts.items():
        if not (_coverage([trial]) <= ran and shown_in.issuperset(trial.recording.written)):
            return EntryVerdict(
                reason=f"the results differ in a made-up launch, but there {reason}"
            )
    for trial in agreed:
        for memory in sorted(set(trial.recording.written) - shown_in):
            name = trial.recording.job.memories[memory].name
            return EntryVerdict(reason=f"all that it wrote to `{name}` was NaN or undefined")
    if not informative:
        return EntryVerdict(reason="it wrote nothing in any made-up launch")
    unit = "lines" if _has_lines(informative[0]) else "blocks"
    if len(ran) < _LEAST_COVERAGE * len(live):
        return EntryVerdict(
            reason=f"only {len(ran)} of its {len(live)} {unit} ran in made-up launches"
        )
    missed = f"{len(live - ran)} of its {len(live)} {unit} never ran, so they are not verified"
    return EntryVerdict(warning=missed if live - ran else None)


def _has_lines(trial: SourceTrial) -> bool:
    executed = trial.recording.outcome.executed
    return bool(executed and executed.lines)


def _coverage(trials: Sequence[SourceTrial], *, live: bool = False) -> set[object]:
    found: set[object] = set()
    for trial in trials:
        executed = trial.recording.outcome.executed
        assert executed is not None
        if executed.lines:
            found |= executed.lines if live else executed.reached
        else:
            usage = trial.recording.usage
            blocks = reachable_blocks(usage.shader) if live and usage.shader else usage.blocks
            found.update(block for block in blocks if block.steps)
    return found
