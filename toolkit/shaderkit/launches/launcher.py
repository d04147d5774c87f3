"""Turns made-up values into a job for one entry point, and runs that on the simulator."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shaderkit.launches import contents
from shaderkit.launches.constants import pipeline_constants
from shaderkit.launches.parameters import Parameter, Values, parameters_of
from shaderkit.model.artifact import Artifact, EntryPoint, Resource, Slot
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import (
    GUARD,
    Addresses,
    Binding,
    Bytes,
    Job,
    Launch,
    Memory,
    Outcome,
    Role,
    View,
)
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Constants
from shaderkit.run import fit, layouts
from shaderkit.sim import Simulator
from shaderkit.sim.ir.nodes import Loop, Shader, Step, walk
from shaderkit.sim.ir.operations import UndefinedIf
from shaderkit.sim.observe.local import Chosen, local_observers, racing_read_observers
from shaderkit.sim.observe.paths import Paths
from shaderkit.sim.observe.races.consequences import RacingReads
from shaderkit.sim.observe.races.detector import RaceDetector
from shaderkit.sim.passes.input_dependence import SUBGROUPS, InputDependence, InputLocation

USUAL = Behaviour(USUAL_SUBGROUP_SIZE, frozenset())
_UNSIZED_BUFFERS = 4
_ADDRESSES_IN_A_TABLE = 128
_ADDRESSED: InputLocation = "addressed"


@dataclass(frozen=True, eq=False)
class Run:
    launcher: "Launcher"
    values: Values
    behaviour: Behaviour
    outcome: Outcome
    """Less its memories. Its faults are those that buffers play no part in."""
    paths: Paths
    """Its `read` and `written` go by the memories of `launcher.job`."""
    results: Mapping[int, Bytes]
    """For code with subgroups: each written memory, up to its last written byte."""


class Launcher:
    """`artifact` is for `sim`, and was built with these `constants`.

    Raises `UnsupportedError` for what the simulator cannot run.
    """

    def __init__(
        self,
        artifact: Artifact,
        entry: EntryPoint,
        constants: Constants,
        seed: int = 0,
        behaviour: Behaviour = USUAL,
    ) -> None:
        self.artifact, self.entry, self.constants, self.seed = artifact, entry, constants, seed
        fit.check_entry(Simulator.device, artifact, entry)
        self._simulator = Simulator()
        self._simulator.load(artifact)
        chosen = pipeline_constants(artifact, constants)
        self._launch = Launch(artifact.key, entry.name, (1, 1, 1), (), constants=chosen)
        self._dependences: dict[Shader, InputDependence] = {}
        self._chosen: dict[Shader, Chosen] = {}
        self.dependence = self.dependence_under(behaviour)
        self.parameters = {each.input: each for each in parameters_of(self.dependence)}
        self.memories_of: dict[int, range] = {}
        """For each resource in use, its memories in a job: one, or those of an array of buffers.
        Push constants have one too, which is not bound. What addresses lead to comes last."""
        first = 0
        for index in entry.resources:
            length = artifact.resources[index].length
            count = 1 if length is None else length or _UNSIZED_BUFFERS
            self.memories_of[index], first = range(first, first + count), first + count

    @property
    def uses_subgroups(self) -> bool:
        return SUBGROUPS in self.dependence.uses

    @cached_property
    def written_bindings(self) -> set[InputLocation]:
        resources = (self.artifact.resources[index] for index in self.entry.resources)
        return {_place(each.slots[0]) for each in resources if each.writable and each.slots}

    def dependence_under(self, behaviour: Behaviour) -> InputDependence:
        """Code with cooperative matrices differs with the subgroup size."""
        shader = self._simulator.decoded(self._launch, Job((), (), behaviour))
        if shader not in self._dependences:
            found = self._dependences[shader] = InputDependence(shader)
            self._chosen[shader] = set(_beyond_the_host(found))
        return self._dependences[shader]

    def usual(self, size: int) -> Values:
        """All sizes alike, which keeps most of the relations that a host would."""
        return {each.name: each.usual(size) for each in self.parameters.values()}

    def run(self, values: Values, behaviour: Behaviour, work_limit: float | None) -> Run:
        paths, shader = Paths(), self.dependence_under(behaviour).shader
        self._simulator.observers = local_observers(paths, self._chosen[shader])
        outcome = self._simulator.run(replace(self.job(values, behaviour), work_limit=work_limit))
        ends = paths.written.items() if self.uses_subgroups else ()
        results = {n: outcome.memories[n][GUARD : GUARD + end].copy() for n, end in ends}
        return Run(self, values, behaviour, replace(outcome, memories=()), paths, results)

    def memories_at(self, place: InputLocation) -> Sequence[int]:
        for index, numbers in self.memories_of.items():
            if place in map(_place, self.artifact.resources[index].slots):
                return numbers
        return ()

    def races_in_buffers(self, run: Run) -> bool:
        """As made-up strides can make it do, so that its results hang on an order."""
        self._simulator.observers = [RaceDetector]
        return bool(self._simulator.run(self.job(run.values, run.behaviour)).faults)

    def race_matters(self, run: Run, sites: Collection[str]) -> bool:
        """Whether a value that a racing read at one of the `sites` gives reaches a result."""
        reads, job = RacingReads(sites), self.job(run.values, run.behaviour)
        self._simulator.observers = racing_read_observers(reads)
        for is_second_run in (False, True):
            reads.is_second_run = is_second_run
            self._simulator.run(replace(job, work_limit=4 * run.outcome.work))
        return reads.matter

    def job(self, values: Values, behaviour: Behaviour = USUAL) -> Job:
        """Of one launch, and the same to the byte each time."""
        memories: list[Memory] = []
        targets: list[Memory] = []
        launch, count = self._launch, sum(map(len, self.memories_of.values()))
        for index, numbers in self.memories_of.items():
            resource = self.artifact.resources[index]
            for number in numbers:
                memory = self._memory(resource, number - numbers.start, values)
                addresses = self._addresses(index, memory, count, targets, values)
                memories.append(replace(memory, addresses=addresses))
            views = tuple(View(number, memories[number].size) for number in numbers)
            if resource.slots and resource.slots[0].kind == "push":
                push = memories[-1].data[GUARD:].tobytes()
                launch = replace(launch, push=push, addresses=memories[-1].addresses)
            elif resource.slots:
                bindings = (*launch.bindings, Binding(resource.slots[0], views))
                launch = replace(launch, bindings=bindings)
        x, y, z = (int(values.get(f"groups.{axis}", 1)) for axis in "xyz")
        reachable = tuple(_view(count + n, each) for n, each in enumerate(targets))
        launch = replace(launch, groups=(x, y, z), reachable=reachable)
        return Job(
            (*memories, *targets), (launch,), behaviour, assumes=frozenset({"robust-access"})
        )

    @cached_property
    def _in_binding(self) -> Mapping[InputLocation, list[Parameter]]:
        found = defaultdict(list)
        for each in self.parameters.values():
            found[each.input.binding].append(each)
        return found

    def _memory(self, resource: Resource, element: int, values: Values) -> Memory:
        parameters = self._in_binding[_place(resource.slots[0])] if resource.slots else []
        name = layouts.name_of(resource) + f"[{element}]" * (resource.length is not None)
        size = contents.size_of(resource.layout, parameters, values)
        role: Role = "state" if resource.writable else "input"
        return self._filled(name, role, -(-size // 4) * 4, parameters, values)

    def _filled(
        self, name: str, role: Role, size: int, parameters: list[Parameter], values: Values
    ) -> Memory:
        data = contents.filled(name, size, parameters, values, self.seed)
        return Memory(name, role, np.concatenate([np.zeros(GUARD, np.uint8), data]), size)

    def _addresses(
        self, resource: int, holder: Memory, first: int, targets: list[Memory], values: Values
    ) -> Addresses:
        """A field gets a buffer of its own; a table gets one for all its entries."""
        sources = self.entry.address_sources
        sure = {spans[0] for spans in sources if len(spans) == 1}
        # What only ever joins a sure address is an offset.
        spans = sure.union(*(spans for spans in sources if sure.isdisjoint(spans)))
        addresses: dict[int, View] = {}
        for _, start, end in sorted(span for span in spans if span[0] == resource):
            if places := range(start, min(end, holder.size) - 7, 8)[:_ADDRESSES_IN_A_TABLE]:
                name, size = f"{holder.name}+{start}", contents.BUFFER_BYTES
                parameters = self._in_binding[_ADDRESSED]
                targets.append(self._filled(name, "state", size, parameters, values))
                addresses |= dict.fromkeys(places, _view(first + len(targets) - 1, targets[-1]))
        return tuple(addresses.items())


def _place(slot: Slot) -> InputLocation:
    return "push" if slot.kind == "push" else (slot.group, slot.binding)


def _view(number: int, memory: Memory) -> View:
    return View(number, memory.size, name=memory.name)


def _beyond_the_host(dependence: InputDependence) -> Iterator[Step | Loop]:
    """The operations that subgroups, and no made-up data, can make undefined; and the loops in
    whose end the host has no say."""
    for step in dependence.steps:
        if isinstance(step.op, UndefinedIf):
            inputs = dependence.of(step.operands[1:2])
            if SUBGROUPS in inputs and all(each.kind != "elements" for each in inputs):
                yield step
    for loop, exits in dependence.loop_exits.items():
        deciding = set(exits).union(*map(dependence.guards, exits)).intersection(walk(loop.body))
        if set(dependence.of(branch.condition for branch in deciding)) <= {SUBGROUPS}:
            yield loop
