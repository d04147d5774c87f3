"""Records which lines and blocks ran."""

from collections import defaultdict
from weakref import WeakKeyDictionary

from shaderkit.model.job import Executed
from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.nodes import BasicBlock, Shader, blocks_in
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.passes.reachability import reachable_blocks

_Lines = frozenset[tuple[str, int]]
_LIVE_LINES: WeakKeyDictionary[Shader, _Lines] = WeakKeyDictionary()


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
        lines: _Lines = frozenset()
        reached: _Lines = frozenset()
        labels: dict[str, frozenset[int]] = defaultdict(frozenset)
        for (artifact, shader), ran in self._ran.items():
            own = frozenset().union(*[block.lines for block in ran])
            reached |= own
            lines |= _live_lines(shader, own) | own
            labels[artifact] = labels[artifact].union(*[block.labels for block in ran])
        self.seen.executed = Executed(lines, reached, dict(labels))


def _live_lines(shader: Shader, reached: _Lines) -> _Lines:
    if shader not in _LIVE_LINES:
        all_ran = all(block.lines <= reached for block in blocks_in(shader.body))
        live = [reached] if all_ran else [block.lines for block in reachable_blocks(shader)]
        _LIVE_LINES[shader] = frozenset().union(*live)
    return _LIVE_LINES[shader]
