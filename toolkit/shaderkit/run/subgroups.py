"""The subgroup size with which a plan runs on a backend."""

from dataclasses import replace

from shaderkit.model.behaviour import SUBGROUP_SIZES, Behaviour
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.plan import Plan
from shaderkit.model.subgroups import pipeline_subgroups
from shaderkit.run import probes
from shaderkit.run.runner import BackendRunner, PreparedJob, split_entry


def usual_size(plan: Plan) -> int:
    sizes = plan.subgroup_sizes or (USUAL_SUBGROUP_SIZE,)
    if plan.subgroup_size in (plan.subgroup_sizes or SUBGROUP_SIZES):
        return plan.subgroup_size
    return min(sizes, key=lambda size: abs(size - USUAL_SUBGROUP_SIZE))


def within_wave_sizes(runner: BackendRunner, plan: Plan) -> Plan:
    """Claims only the sizes that the `[WaveSize]` of every pass allows, if any remain."""
    if not any(runner.wave_sizes.values()):
        return plan
    sizes = claimed = plan.subgroup_sizes or SUBGROUP_SIZES
    for step in plan.passes:
        file, entry = split_entry(runner.sources, step.entry)
        sizes = tuple(n for n in sizes if n in (runner.wave_sizes[file].get(entry) or sizes))
    return replace(plan, subgroup_sizes=sizes) if sizes and sizes != claimed else plan


def subgroup_size(runner: BackendRunner, plan: Plan, behaviour: Behaviour) -> int:
    """The simulator's or the device's; the usual one, if there is none that the plan claims."""
    if not runner.backend.takes_behaviour:
        behaviour = probes.behaviour(runner.worker)
    size, plan = behaviour.subgroup_size, within_wave_sizes(runner, plan)
    return size if size and size in (plan.subgroup_sizes or (size,)) else usual_size(plan)


def with_size_for_shaders(runner: BackendRunner, plan: Plan, behaviour: Behaviour) -> Plan:
    """A shader may ask for the size although its spec does not."""
    if plan.subgroup_size or not runner.asks_subgroup_size:
        return plan
    return replace(plan, subgroup_size=subgroup_size(runner, plan, behaviour))


def unpromised(
    runner: BackendRunner, plan: Plan, prepared: PreparedJob
) -> tuple[str, tuple[int, ...]] | None:
    """Why the driver may not form subgroups as the plan counts on, and the sizes that would do."""
    support, assumes_full = runner.device.subgroups, "full-subgroups" in plan.assumes
    for launch, artifact in zip(prepared.job.launches, prepared.artifacts, strict=True):
        entry = next(each for each in artifact.entry_points if each.name == launch.entry)
        if not (support.sizes and entry.uses_subgroups):
            continue
        asked = pipeline_subgroups(support, artifact, entry, assumes_full=assumes_full)
        possible = asked.open_sizes or (subgroup_size(runner, plan, Behaviour()),)
        meant = (plan.subgroup_size,) if plan.subgroup_size else plan.subgroup_sizes or possible
        sizes = tuple(size for size in possible if size in meant)
        if sizes != possible:
            listed, chosen = (", ".join(map(str, each)) for each in (meant, possible))
            reason = f"it is meant for subgroups of {listed}, and the driver chooses from {chosen}"
            return reason, sizes or meant
        if assumes_full and not asked.full:
            return "it assumes full subgroups, which this driver cannot be held to", sizes
    return None
