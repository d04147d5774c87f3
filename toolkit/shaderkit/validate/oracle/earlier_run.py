"""Running a plan with the shaders of an earlier commit, as today's have just run it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from shaderkit.errors import LocatedError, SpecError, UnsupportedError
from shaderkit.model.behaviour import Behaviour, Freedom
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding
from shaderkit.model.source import Revision
from shaderkit.validate.check.execution import Execution
from shaderkit.validate.check.failures import from_fault
from shaderkit.validate.check.readback import Readback

_LEAST_WORK, _MOST_SLOWDOWN = 10.0, 30
"""Of the simulator, in all and over today's shaders."""
_REVERSED: frozenset[Freedom] = frozenset({"reversed-atomics", "reversed-workgroups"})
_SHUFFLED: frozenset[Freedom] = frozenset({"shuffled-atomics", "shuffled-workgroups"})


def run_earlier(run: Readback, revision: Revision, plan: Plan) -> Readback:
    """Raises `UnsupportedError` if they do not come to an end."""
    behaviour = run.prepared.job.behaviour
    # Only the freedoms that matter to today's code are in a replay token.
    freedoms = (behaviour.freedoms or frozenset()) & run.outcome.sensitive_to
    behaviour = replace(behaviour, freedoms=freedoms)
    if run.prepared.plain_path:
        behaviour = behaviour.on_plain_path()
    execution = Execution(run.runner.at(revision), plan)
    with _blaming(revision):
        execution.start(behaviour, max(_LEAST_WORK, _MOST_SLOWDOWN * run.outcome.work))
        execution.wait()
    if not (execution.prepared and execution.outcome):
        raise _unusable(revision, next(iter(execution.failures.values())))
    earlier = Readback(execution.runner, execution.plan, execution.prepared, execution.outcome)
    if not execution.finished:
        require_no_fault(earlier, revision)
        raise UnsupportedError(f"the shaders at {revision.ref} take too long to simulate")
    return earlier


def require_no_fault(earlier: Readback, revision: Revision) -> None:
    for fault in earlier.outcome.faults:
        raise _unusable(revision, from_fault(fault, earlier.runner.first_source)[1])


def _unusable(revision: Revision, finding: Finding) -> UnsupportedError:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    cause = revision.without_folder(f"{finding.kind} at {place}: {finding.message}")
    return UnsupportedError(f"the shaders at {revision.ref} fail themselves: {cause}")


@contextmanager
def _blaming(revision: Revision) -> Iterator[None]:
    try:
        yield
    except (SpecError, LocatedError) as error:
        cause = revision.without_folder(str(error))
        problem = f"the shaders at {revision.ref} cannot run with today's spec: {cause}"
        raise UnsupportedError(problem) from None


def in_another_order(earlier: Readback) -> Readback | None:
    """A driver can only be asked again."""
    behaviour = earlier.prepared.job.behaviour
    freedoms = behaviour.freedoms or frozenset()
    others = (freedoms - _SHUFFLED) ^ _REVERSED
    return earlier.again(behaviour=Behaviour(behaviour.subgroup_size, others))
