"""Finds results that change with the subgroup size, where no other fault tells of it."""

from collections.abc import Iterator, Sequence

import numpy as np

from shaderkit.launches import Run
from shaderkit.sim.exec.memory import scalars
from shaderkit.sim.ir.nodes import Step
from shaderkit.sim.ir.operations import Atomic, Builtin, MemoryOperation, SubgroupOperation
from shaderkit.sim.observe.faults import FaultSite, fault_at
from shaderkit.sim.passes.input_dependence import SUBGROUPS
from shaderkit.validate.bare.attribution import is_meant_for
from shaderkit.validate.bare.faults import AttributedFault
from shaderkit.validate.bare.runs import EntryPointRuns

_GROSS = 0.05
"""Of the largest result. Another order of a sum does far less, even in float16."""


def size_dependence(tried: EntryPointRuns, runs: Sequence[Run]) -> Iterator[AttributedFault]:
    """At most one fault, from those of `runs` that are at another size than the usual."""
    if not tried.sizes or tried.is_fitted_to_device:
        return
    usual_size = min(tried.sizes, key=lambda size: abs(size - tried.usual_size))
    pairs = (
        (tried.at_size(run, usual_size), run)
        for run in sorted(
            runs, key=lambda run: abs((run.behaviour.subgroup_size or 0) - usual_size)
        )
        if run.behaviour.subgroup_size != usual_size and not run.behaviour.freedoms
    )
    if not (pair := next((each for each in pairs if _difference(*each)), None)):
        return
    usual, run = pair
    difference = _difference(usual, run)
    differing = {size for size in tried.sizes if _difference(usual, tried.at_size(run, size))}
    steps = [step for step in run.launcher.dependence.steps if step in run.paths.steps]
    operations = [step for step in steps if isinstance(step.op, SubgroupOperation)]
    if not operations or any(map(run.launcher.races_in_buffers, (usual, run))):
        return
    is_blind = not any(map(_asks_size, run.launcher.dependence.steps))
    message = f"{difference}{', and the code never asks for the size' * is_blind}"
    fault = fault_at("mismatch", message, FaultSite("", operations[0].line))
    # Without a gathering step, a result for each subgroup may be just what is wanted.
    if is_blind:
        gathers = any(_gathers(step, run) for step in steps)
    else:
        gathers = any(map(_shares_floats, steps)) and bool(_difference(usual, run, kinds="f"))
    # A host that sets the workgroup's size may make it one subgroup.
    is_shaders = gathers and not (
        tried.open_axes or is_meant_for(tried, {*tried.sizes} - differing)
    )
    yield AttributedFault(fault, run, "(subgroups)", (), is_shaders, sizes=tuple(sorted(differing)))


def _is_sound(run: Run) -> bool:
    return run.outcome.finished and not run.outcome.faults


def _asks_size(step: Step) -> bool:
    return isinstance(step.op, Builtin) and step.op.name in ("SubgroupSize", "NumSubgroups")


def _gathers(step: Step, run: Run) -> bool:
    """A store to workgroup memory, or one that an invocation makes for others."""
    if not (isinstance(op := step.op, MemoryOperation) and op.writes):
        return False
    dependence = run.launcher.dependence
    guards = dependence.guards(step) & run.paths.split
    # A subgroup's first lane counts only where its place is the same at every size.
    choosers = set() if SUBGROUPS in dependence.of_indices(step) else {SUBGROUPS}
    is_chosen = any(choosers.issuperset(dependence.of([branch.condition])) for branch in guards)
    return op.access.variable.space == "workgroup" or (
        op.access.variable.space == "buffer" and is_chosen
    )


def _shares_floats(step: Step) -> bool:
    """As a reduction over subgroups does. Code that asks for the size may mean to store that."""
    return (
        isinstance(op := step.op, MemoryOperation)
        and op.writes
        and (op.access.variable.space, op.access.dtype.kind) == ("workgroup", "f")
    )


def _difference(usual: Run, run: Run, kinds: str = "fiub") -> str | None:
    """In words. Atomics may come in any order, and rounding may flip any bit of an integer."""
    is_alike = usual.launcher is run.launcher and usual.paths.written == run.paths.written
    if not (is_alike and _is_sound(usual) and _is_sound(run)):
        return None
    steps = run.launcher.dependence.steps
    accesses = [step.op for step in steps if isinstance(step.op, MemoryOperation)]
    if any(isinstance(op, Atomic) and op.acquires for op in accesses):
        return None
    rounds = any(
        isinstance(step.op, SubgroupOperation) and any(x.dtype.kind == "f" for x in step.operands)
        for step in steps
    )
    for memory, data in sorted(run.results.items()):
        stores = [
            op.access
            for op in accesses
            if op.writes and memory in run.launcher.memories_at(op.access.variable.binding)
        ]
        dtypes = {each.dtype for each in stores}
        if len(dtypes) != 1 or stores[0].dtype.kind not in ("f" if rounds else kinds):
            continue
        ours, theirs = (scalars(each, stores[0].dtype, 0) for each in (usual.results[memory], data))
        with np.errstate(all="ignore"):
            wrong = ours != theirs
            if ours.dtype.kind == "f":
                scale = np.abs(ours[np.isfinite(ours)]).max(initial=1e-3)
                wrong = np.isfinite(ours - theirs) & (np.abs(ours - theirs) > _GROSS * scale)
        if wrong.any():
            at, variable, width = int(wrong.argmax()), stores[0].variable, ours.itemsize
            element = variable.spell(variable.type.path_to(at * width, width))
            return (
                f"`{element}` is {ours[at]:g} with subgroups of {usual.behaviour.subgroup_size} "
                f"and {theirs[at]:g} with {run.behaviour.subgroup_size}"
            )
    return None
