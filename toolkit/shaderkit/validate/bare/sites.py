"""What the code says about the place of a fault: its accesses, and the inputs that steer them."""

from functools import cached_property
from itertools import chain, pairwise

from shaderkit.launches import Run
from shaderkit.launches.parameters import Parameter
from shaderkit.model.job import Fault
from shaderkit.sim.ir.nodes import If, Loop, Step, steps_in
from shaderkit.sim.ir.operations import (
    Atomic,
    Barrier,
    Load,
    MemoryOperation,
    ReadRegister,
    Store,
)
from shaderkit.sim.observe.faults import FaultSite
from shaderkit.sim.passes.input_dependence import LaunchInput


def site_of(step: Step) -> FaultSite:
    if isinstance(step.op, MemoryOperation):
        return FaultSite(step.op.access.name, step.line)
    return FaultSite(step.op.name if isinstance(step.op, ReadRegister) else "", step.line)


def reaches(run: Run, fault: Fault) -> bool:
    """Whether it ran each of the fault's accesses or operations."""
    if fault.kind == "timeout":
        return True
    return set(fault.sites) <= {str(site_of(step)) for step in run.paths.steps}


def _is_update(load: Step, store: Step) -> bool:
    if not (isinstance(load.op, Load) and isinstance(store.op, Store)):
        return False
    count = len(load.op.access.axes)
    places = ([(x.key, x.value) for x in step.operands[:count]] for step in (load, store))
    return load.line == store.line or next(places) == next(places)


class FaultCode:
    """As it is in the launch that showed the fault."""

    def __init__(self, fault: Fault, run: Run) -> None:
        self._fault, self._run = fault, run
        self._dependence = run.launcher.dependence_under(run.behaviour)
        self._steps = [step for step in run.paths.steps if str(site_of(step)) in fault.sites]
        self._accesses = [step for step in self._steps if isinstance(step.op, MemoryOperation)]

    @cached_property
    def variable(self) -> str:
        return min((site_of(step).name for step in self._steps), default="")

    @cached_property
    def indices(self) -> set[LaunchInput]:
        return {each for step in self._accesses for each in self._dependence.of_indices(step)}

    @property
    def is_indexed_by_data(self) -> bool:
        """By what a buffer holds, which may be a permutation, or within bounds, by design."""
        stores = (step for step in self._causes if isinstance(step.op, MemoryOperation))
        return any(
            map(self._is_data, self.indices.union(*map(self._dependence.of_indices, stores)))
        )

    @property
    def is_guarded_by_data(self) -> bool:
        """Whether a buffer picks the invocations that store, which may be just the right ones."""
        guards = {branch for step in self._causes for branch in self._dependence.guards(step)}
        if self._fault.kind == "uninitialized":
            guards = guards.difference(*map(self._dependence.guards, self._steps))
        else:
            # A test of the variable itself, as in a compare and swap, is part of the race.
            accesses = (step.op for step in self._accesses if isinstance(step.op, MemoryOperation))
            tested = self._dependence.reached_from(op.access.variable for op in accesses)
            guards = {
                each for each in guards & self._run.paths.split if each.condition.key not in tested
            }
        inputs = self._dependence.of(branch.condition for branch in guards)
        return any(each.kind == "elements" and each.dtype.kind != "f" for each in inputs)

    @property
    def is_never_set(self) -> bool:
        """For unwritten memory: the code at most adds to it, so no index could find a value."""
        accesses = (step.op for step in self._accesses if isinstance(step.op, MemoryOperation))
        return not (self._causes or any(op.access.variable.overlaid for op in accesses))

    def is_index(self, parameter: Parameter) -> bool:
        return parameter.input in self.indices

    def only_bounds_the_grid(self, parameter: Parameter) -> bool:
        """That is no cap: a shader with such a bound is meant to fill its workgroups."""
        if any(x.kind == "groups" and not self.expects_workgroups(x) for x in self.indices):
            return False
        use = parameter.use
        return use.decides and not (use.in_local_test or self.is_index(parameter))

    def expects_workgroups(self, count: LaunchInput) -> bool:
        """For a count of workgroups: whether a global id along that axis is not just a local one.

        So it is beside the workgroup's id, or beside a local id if it also places a result.
        """
        dependence, axis = self._dependence, count.offset
        if count.kind != "groups" or not dependence.reads("GlobalInvocationId", axis):
            return False
        results = (
            step
            for step in dependence.steps
            if isinstance(op := step.op, MemoryOperation)
            and op.writes
            and op.access.variable.space == "buffer"
        )
        has_local_id = any(dependence.reads(f"LocalInvocation{x}", axis) for x in ("Id", "Index"))
        return dependence.reads("WorkgroupId", axis) or (
            has_local_id and any(count in dependence.of_indices(step) for step in results)
        )

    def _is_data(self, source: LaunchInput) -> bool:
        return source.kind == "elements" or source.binding in self._run.launcher.written_bindings

    @cached_property
    def is_histogram(self) -> bool:
        """Whether a line adds to a fixed place or to those that data picks, and more than one visit
        is a given: it only counts, or the places collide although the data do not."""
        steps = self._dependence.steps
        own = (s for s in steps if site_of(s).name == self.variable or isinstance(s.op, Barrier))
        for load, store in pairwise(own):
            if store in self._accesses and _is_update(load, store):
                data = set(filter(self._is_data, self._dependence.of_indices(load)))
                counts = data >= set(filter(self._is_data, self._dependence.of(store.operands)))
                indexing = (each for each in self.parameters(True) if each.input in data)
                is_fixed = not self._dependence.of_indices(load)
                is_usual = all(self._run.values[p.name] == p.usual(8) for p in indexing)
                if (counts and is_fixed) or (data and (counts or is_usual)):
                    return True
        return False

    @cached_property
    def _causes(self) -> list[Step]:
        """For unwritten memory, the stores that should have come first. To add sets nothing."""
        if self._fault.kind != "uninitialized":
            return self._steps
        return [
            step
            for step in self.writes
            if not (
                isinstance(op := step.op, Atomic) and op.reads and "Exchange" not in op.operator
            )
        ]

    @cached_property
    def writes(self) -> list[Step]:
        """All of the variable's."""
        return [
            step
            for step in self._dependence.steps
            if isinstance(op := step.op, MemoryOperation)
            and op.writes
            and op.access.name == self.variable
        ]

    @cached_property
    def guards(self) -> set[If]:
        """The tests that parted a workgroup on its way to the fault. A loop's own counts only
        around a barrier, and at round sizes: elsewhere it is how work is shared out."""
        run, exits = self._run, set(chain(*self._dependence.loop_exits.values()))
        sizes = (run.values[each.name] for each in run.launcher.parameters.values() if each.is_size)
        if self._fault.kind == "divergent-barrier" and not any(int(size) % 8 for size in sizes):
            inputs = {branch: self._dependence.of([branch.condition]) for branch in exits}
            exits = {
                branch for branch in exits if any(x.kind == "elements" for x in inputs[branch])
            }
        around = {branch for step in self._causes for branch in self._dependence.guards(step)}
        return (around - exits) & self._run.paths.split

    @cached_property
    def barrier_loops(self) -> set[Loop]:
        """Those that went round, and hold a barrier."""
        return {
            loop
            for loop in self._run.paths.repeated
            if any(isinstance(step.op, Barrier) for step in steps_in(loop.body))
        }

    @cached_property
    def loops_around(self) -> set[Loop]:
        """Those that went round, and hold one of the fault's accesses."""
        accesses, loops = set(self._accesses), self._run.paths.repeated
        return {loop for loop in loops if accesses.intersection(steps_in(loop.body))}

    def parameters(self, only_indices: bool = False) -> list[Parameter]:
        """Those that could have a part in it, the likeliest first."""
        dependence, known = self._dependence, self._run.launcher.parameters
        inputs = [each for each in dependence.inputs if each in self.indices]
        for step in () if only_indices else (*self._causes, *self._steps):
            is_access = isinstance(step.op, MemoryOperation)
            inputs += dependence.of_indices(step) if is_access else dependence.of(step.operands)
        chosen = [known[each] for each in inputs if each in known]
        # Whether a value matters, or a barrier comes between, may hang on any branch.
        others = [] if only_indices else [each for each in known.values() if each.use.decides]
        guards = {branch for step in self._causes for branch in dependence.guards(step)}
        guarding = dependence.of(branch.condition for branch in guards)
        chosen += sorted(others, key=lambda each: each.input not in guarding)
        return [each for each in dict.fromkeys(chosen) if each.use.decides]
