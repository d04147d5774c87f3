"""The state of one launch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import prod

import numpy as np

from shaderkit.errors import UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Launch
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.sim.exec.batch import Batch
from shaderkit.sim.exec.codegen import Handler
from shaderkit.sim.exec.events import Events
from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.memory import LaunchMemory, Region, Uses
from shaderkit.sim.exec.values import Indices
from shaderkit.sim.ir.nodes import BasicBlock, LabeledBlock, Shader, Step

BATCH_LANES = 1 << 14
"""Wider registers fall out of the cache."""
_BATCH_BYTES = 1 << 24
_REORDERED_BATCHES = 4
_WORKGROUP_ORDERS = frozenset({"reversed-workgroups", "shuffled-workgroups"})
_MOST_GROUP_BYTES = 1 << 30
_MOST_GROUP_SIZE = 1 << 16


class Handlers(dict[Step, Handler]):
    """Links each operation when it first runs, since much of a large shader never does."""

    def __init__(self, link: Callable[[Step], Handler]) -> None:
        self._link = link

    def __missing__(self, step: Step) -> Handler:
        handler = self[step] = self._link(step)
        return handler


class Machine:
    handlers: Handlers

    def __init__(
        self,
        shader: Shader,
        uses: Uses,
        launch: Launch,
        buffers: Sequence[Region],
        behaviour: Behaviour,
        one_by_one: bool,
        only: Indices | None,
    ) -> None:
        """With `one_by_one`, each workgroup ends before the next starts."""
        self.shader, self.launch, self.one_by_one = shader, launch, one_by_one
        self.freedoms = behaviour.freedoms or frozenset()
        reported = behaviour.subgroup_size or USUAL_SUBGROUP_SIZE
        size = max(reported // 2, 4) if behaviour.takes("partial-subgroups") else reported
        by_columns = behaviour.takes("column-lanes")
        self.geometry = Geometry(
            launch.groups,
            shader.workgroup_size,
            size,
            reported,
            by_columns,
            behaviour.takes("nvidia-matrix-layout"),
        )
        batches = _REORDERED_BATCHES if self.freedoms & _WORKGROUP_ORDERS else 1
        self.workgroups = prod(launch.groups) if only is None else len(only)
        """How many run."""
        capacity = 1 if one_by_one else _capacity(self.geometry, uses, self.workgroups, batches)
        self.batch = Batch(self.geometry, capacity, only)
        self.memory = LaunchMemory(uses, launch, buffers, self.batch)
        self.events = Events()
        self.waiting: dict[LabeledBlock, tuple[ActiveLanes, list[int], list[ActiveLanes]]] = {}
        """For each block that is running: who entered, what it changes, who is at its end."""
        self.edited: dict[BasicBlock, list[Step]] = {}
        """Steps to run in place of a block's own."""
        self.speculating = False
        self.overtake: Callable[[], None] | None = None
        """While late workgroups run: lets the others of their batch run to the end first."""
        self.overtaking = self.has_ticket = False

    @cached_property
    def rng(self) -> np.random.Generator:
        """For shuffled orders, which are the same on every run."""
        return np.random.default_rng(prod(self.launch.groups))

    @contextmanager
    def speculation(self) -> Iterator[None]:
        """For an observer to try code that writes no memory. The others take no note of it."""
        before, self.speculating = self.speculating, True
        try:
            yield
        finally:
            self.speculating = before


def _capacity(geometry: Geometry, uses: Uses, total: int, batches: int) -> int:
    """How many workgroups run at once, such that the batches are even."""
    size = geometry.group_size
    if not 0 < size <= _MOST_GROUP_SIZE:
        raise UnsupportedError(f"the simulator cannot run workgroups of {size:,} invocations")
    copies = {"workgroup": 1, "private": size}
    needed = sum(variable.type.size * copies.get(variable.space, 0) for variable in uses)
    if needed > _MOST_GROUP_BYTES:
        raise UnsupportedError(f"the simulator cannot hold {needed:,} bytes for each workgroup")
    most = max(1, min(BATCH_LANES // size, _BATCH_BYTES // (needed + 1)))
    return -(-total // max(batches, -(-total // most))) if total else 1
