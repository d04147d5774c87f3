"""A spec may give zero for a device address, as long as the kernel does not follow it."""

from shaderkit.backends.pool import Pool
from shaderkit.errors import LocatedError, SpecError, UnsupportedError
from shaderkit.model.job import NULL, Outcome
from shaderkit.model.names import SIMULATOR
from shaderkit.model.plan import Plan
from shaderkit.run import probes
from shaderkit.run.packing import no_address
from shaderkit.run.runner import BackendRunner, PreparedJob

_WORK = 10.0


def require_unfollowed(prepared: PreparedJob, outcome: Outcome) -> None:
    for fault in outcome.faults:
        if NULL in fault.identity:
            problem = no_address(" or ".join(dict.fromkeys(prepared.null_addresses)), 0)
            raise SpecError(str(LocatedError(str(problem), fault.file, fault.line)))


def explain_crash(runner: BackendRunner, plan: Plan, pool: Pool) -> None:
    """Raises unless the simulator has a fault of the kernel to show, or cannot tell."""
    simulator = BackendRunner(runner.sources, pool[SIMULATOR], runner.timeout)
    prepared = simulator.prepare(plan).under(probes.behaviour(runner.worker), _WORK)
    outcome = simulator.run(prepared)
    require_unfollowed(prepared, outcome)
    if outcome.finished and not outcome.faults:
        # lavapipe loads from a uniform address even in a branch that no invocation takes.
        raise UnsupportedError("the driver crashed on a null address that the kernel never follows")
