"""Records which lines and blocks ran."""

from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

from shaderkit.model.job import Executed
from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.nodes import BasicBlock, Shader, blocks_in
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.passes.reachability import reachable_blocks


class _Extent(NamedTuple):
    lines: frozenset[tuple[str, int]]
    labels: frozenset[int]


_LIVE: WeakKeyDictionary[Shader, _Extent] = WeakKeyDictionary()


class CoverageRecorder(Observer):
    def job_started(self) -> None:
        self._ran: dict[tuple[str, Shader], set[BasicBlock]] = defaultdict(set)

    def subscribe(self, machine: Machine) -> None:
        ran = self._ran[machine.launch.artifact, machine.shader]

        def record(compiled: CompiledBlock, active: ActiveLanes) -> None:
            if not machine.speculating:
                ran.add(compiled.block)

        machine.events.block_ran.append(record)

    def job_ended(self, finished: bool) -> None:
        if not finished:
            return
        lines: frozenset[tuple[str, int]] = frozenset()
        reached = lines
        blocks: dict[str, frozenset[int]] = {}
        live_blocks: dict[str, frozenset[int]] = {}
        for (artifact, shader), ran in self._ran.items():
            own, live = _extent(ran), _live(shader, ran)
            reached, lines = reached | own.lines, lines | live.lines | own.lines
            blocks[artifact] = own.labels.union(blocks.get(artifact, ()))
            live_blocks[artifact] = live.labels.union(own.labels, live_blocks.get(artifact, ()))
        self.seen.executed = Executed(lines, reached, blocks, live_blocks)


def _extent(blocks: set[BasicBlock]) -> _Extent:
    return _Extent(
        frozenset().union(*[block.lines for block in blocks]),
        frozenset().union(*[block.labels for block in blocks]),
    )


def _live(shader: Shader, ran: set[BasicBlock]) -> _Extent:
    if shader not in _LIVE:
        all_ran = all(block in ran for block in blocks_in(shader.body) if block.lines)
        _LIVE[shader] = _extent(ran if all_ran else reachable_blocks(shader))
    return _LIVE[shader]
