"""The subgroup size with which a plan runs on a backend."""

from dataclasses import replace

from shaderkit.model.behaviour import Behaviour
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.plan import Plan
from shaderkit.run import probes
from shaderkit.run.runner import BackendRunner


def usual_size(plan: Plan) -> int:
    sizes = plan.subgroup_sizes or (USUAL_SUBGROUP_SIZE,)
    return plan.subgroup_size or min(sizes, key=lambda size: abs(size - USUAL_SUBGROUP_SIZE))


def subgroup_size(runner: BackendRunner, plan: Plan, behaviour: Behaviour) -> int:
    """The simulator's or the device's; the usual one, if there is none that the plan claims."""
    if not runner.backend.takes_behaviour:
        behaviour = probes.behaviour(runner.worker)
    size = behaviour.subgroup_size
    return size if size and size in (plan.subgroup_sizes or (size,)) else usual_size(plan)


def with_size_for_shaders(runner: BackendRunner, plan: Plan, behaviour: Behaviour) -> Plan:
    """A shader may ask for the size although its spec does not."""
    if plan.subgroup_size or not runner.asks_subgroup_size:
        return plan
    return replace(plan, subgroup_size=subgroup_size(runner, plan, behaviour))
