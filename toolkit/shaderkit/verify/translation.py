"""Emitted code as the simulator runs it, bound as its reflection tells a host to bind it."""

from dataclasses import replace

import numpy as np

from shaderkit.launches import Launcher
from shaderkit.launches.recording import Recorder, Recording
from shaderkit.model.artifact import Artifact, EntryPoint, Resource, Slot
from shaderkit.model.job import GUARD, Binding, Job, Launch, Memory, View
from shaderkit.model.source import Constants, Language
from shaderkit.run import layouts


class ReflectionError(Exception):
    """The code declares something else than its reflection says."""


class Translation:
    """`code` is what was read back from a file of `emitted`; `constants` go by their keys."""

    def __init__(
        self, emitted: Artifact, entry: EntryPoint, code: Artifact, constants: Constants
    ) -> None:
        self._emitted, self._entry, self.code = emitted, entry, code
        found = next((each for each in code.entry_points if each.name == entry.symbol), None)
        if found is None:
            raise ReflectionError(f"it has no entry point {entry.symbol}")
        self._own_entry = found
        self._constants = {
            c.key: constants[c.key] for c in code.constants if c.key and c.key in constants
        }
        # The languages differ on such as `log(0)`, which devices compute alike in all of them.
        self._recorder = Recorder(code, checks_domains=False)

    def run(self, job: Job, launcher: Launcher, work_limit: float) -> Recording:
        """`job` is the source's. Its memories keep their numbers."""
        (launch,) = job.steps
        assert isinstance(launch, Launch)
        memories, bindings, push = list(job.memories), [], b""
        for resource in (self.code.resources[index] for index in self._own_entry.resources):
            index, part = self._bound_to(resource)
            if index in launcher.memories_of:
                numbers = list(launcher.memories_of[index])
                numbers = numbers if resource.length is not None else [numbers[part]]
            else:  # only HLSL adds a resource: the counts of workgroups
                numbers = [len(memories)]
                memories.append(_counts(launch))
            for number in numbers if resource.kind != "storage" else ():
                memories[number] = _padded(memories[number], resource.min_size)
            if resource.kind == "push":
                push = memories[numbers[0]].data[GUARD:].tobytes()
            elif resource.slots:
                views = tuple(View(number, memories[number].size) for number in numbers)
                bindings.append(Binding(resource.slots[0], views))
        launch = replace(
            launch,
            artifact=self.code.key,
            entry=self._own_entry.name,
            bindings=tuple(bindings),
            push=push,
            constants=self._constants,
        )
        job = replace(job, memories=tuple(memories), steps=(launch,), work_limit=work_limit)
        return self._recorder.run(job)

    def _bound_to(self, declared: Resource) -> tuple[int, int]:
        """The index of the source's resource, and of the slot in it."""
        for index in self._entry.resources:
            resource = self._emitted.resources[index]
            for part, slot in enumerate(resource.slots):
                if (
                    _is_at(declared, slot)
                    if declared.address
                    else _is_same(declared, resource, slot)
                ):
                    return index, part
        name = layouts.name_of(declared)
        raise ReflectionError(f"it uses `{name}`, at a binding that its reflection does not list")


def as_read_back(stage: Artifact, language: Language) -> Artifact:
    """SPIR-V with a resource for each slot, as reading its code would give."""
    resources: list[Resource] = []
    numbers: list[range] = []
    for each in stage.resources:
        numbers.append(range(len(resources), len(resources) + len(each.slots)))
        for slot in each.slots:
            address = slot.group, slot.binding
            resources.append(
                replace(each, kind=slot.kind, address=address, slots=(slot,), length=slot.count)
            )
    entries = (
        replace(entry, resources=tuple(n for index in entry.resources for n in numbers[index]))
        for entry in stage.entry_points
    )
    return replace(
        stage, entry_points=tuple(entries), resources=tuple(resources), language=language
    )


def _is_at(declared: Resource, slot: Slot) -> bool:
    if slot.kind == "push":
        return declared.kind == "push"
    return (declared.kind, declared.address) == (slot.kind, (slot.group, slot.binding))


def _is_same(declared: Resource, resource: Resource, slot: Slot) -> bool:
    """For push constants and loose uniforms, which have no binding of their own."""
    return declared.kind == slot.kind and (slot.kind == "push" or declared.names == resource.names)


def _counts(launch: Launch) -> Memory:
    data = np.array([*launch.groups, 0], np.uint32).view(np.uint8)
    return Memory("num_workgroups", "input", np.pad(data, (GUARD, 0)), data.size)


def _padded(memory: Memory, size: int) -> Memory:
    extra = max(0, size - memory.size)
    return replace(memory, data=np.pad(memory.data, (0, extra)), size=memory.size + extra)
