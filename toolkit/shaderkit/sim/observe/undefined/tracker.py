"""Marks what unwritten memory and undefined operations give, and reports it if it matters."""

import operator
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial, reduce

import numpy as np

from shaderkit.model.job import View
from shaderkit.model.result import FindingKind
from shaderkit.sim.exec.access import AtomicResult, BadIndex, BoundAccess
from shaderkit.sim.exec.events import Rerun
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import NO_ORIGIN, LaneData, Undefined, bits_of, known, tainted
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.nodes import If, Step
from shaderkit.sim.ir.operations import Atomic, Barrier, ReadRegister, Scope, UndefinedIf
from shaderkit.sim.ir.types import Variable
from shaderkit.sim.observe import cost
from shaderkit.sim.observe.bounds import is_harmless
from shaderkit.sim.observe.faults import FaultSite, site_of
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.observe.undefined.branches import Selections
from shaderkit.sim.observe.undefined.shadow import Shadow, ShadowWindow

_ALL = slice(None)
_LANGUAGES = {"wgsl": "WGSL", "glsl": "GLSL", "slang": "Slang", "hlsl": "HLSL", "spirv": "SPIR-V"}


class _Shadows(dict[Region, Shadow]):
    def __missing__(self, region: Region) -> Shadow:
        shadow = self[region] = Shadow(len(region.data))
        return shadow


class UndefinedTracker(Observer):
    def job_started(self) -> None:
        self._selections = Selections()
        self._shadows = _Shadows()
        for memory, region in zip(self.job.memories, self.buffers, strict=True):
            if memory.role in ("output", "scratch") and memory.size:
                self._shadows[region].forget(slice(memory.size))

    def subscribe(self, machine: Machine) -> None:
        events = machine.events
        events.batch_started.append(self._start_workgroups)
        events.launch_ended.append(self._drop_variables)
        events.declared.append(self._declare)
        events.bound.append(self._watch)
        events.undefined_read.append(self._read_register)
        events.undefined_result.append(self._undefined_result)
        events.suspended.append(self._keep_variables)
        events.bad_index.append(self._index)
        events.undefined_branch.append(self._branch)
        events.selected.append(self._selections.settle)
        events.barrier.append(self._barrier)

    def read_back(self, memory: int) -> None:
        """Judged late, since an undefined value that is overwritten in time does no harm."""
        if shadow := self._shadows.get(self.buffers[memory]):
            buffer = self.job.memories[memory]
            self._matters(shadow.stored_origins(slice(buffer.size)), f"reaches `{buffer.name}`")

    def counts_read(self, view: View) -> None:
        if shadow := self._shadows.get(self.buffers[view.memory]):
            origins = shadow.stored_origins(slice(view.offset, view.offset + view.size))
            self._matters(origins, f"reaches `{view.name}`, the counts of an indirect dispatch")

    def _matters(self, origins: LaneData, outcome: str) -> None:
        if origins is not NO_ORIGIN and not self.machine.speculating:
            self.seen.origins.report(origins, outcome)

    def _origin(
        self,
        site: FaultSite,
        describe: Callable[[], str],
        kind: FindingKind = "uninitialized",
        advice: str = "",
    ) -> np.uint64:
        def reporter() -> Callable[[str], None]:
            cause, faults = describe(), self.faults
            return lambda use: faults.add(
                kind, site, lambda: f"{cause}, and the value {use}{advice}"
            )

        if self.machine.speculating:
            return np.uint64(1)
        return self.seen.origins.bit((kind, site), reporter)

    def _start_workgroups(self) -> None:
        for (region, *_), zeroed in self.machine.memory.workgroup:
            if not zeroed:
                self._shadows[region].forget(_ALL)
            elif not self._shadows[region].clean:
                self._shadows[region].undefined[:] = 0

    def _drop_variables(self) -> None:
        for region in [region for region in self._shadows if not region.role]:
            del self._shadows[region]

    def _keep_variables(self) -> Callable[[], None]:
        """The overtaking workgroups declare theirs, which forgets those of the whole batch."""
        ranges = self.machine.memory.ranges
        private = (ranges[each][0].region for each in ranges if each.space == "private")
        kept = [(shadow, deepcopy(shadow)) for shadow in map(self._shadows.__getitem__, private)]

        def restore() -> None:
            for shadow, copy in kept:
                shadow.undefined[:], shadow.origins, shadow.clean = (
                    copy.undefined,
                    copy.origins,
                    copy.clean,
                )

        return restore

    def _declare(self, variable: Variable) -> None:
        # A function's invocations run to its return, so no other still needs the variable.
        self._shadows[self.machine.memory.ranges[variable][0].region].forget(_ALL)

    def _barrier(self, barrier: Barrier, line: Line | None, active: ActiveLanes) -> None:
        """Those who missed a barrier may have missed their stores, which is the same fault."""
        batch = self.machine.batch
        if barrier.execution is Scope.WORKGROUP and not batch.attendance(active).complete:
            groups, counts, _ = batch.attendance(active)
            split = groups[counts < batch.geometry.group_size] - batch.first_group
            for (region, size, _), _ in self.machine.memory.workgroup:
                self._shadows[region].undefined.reshape(-1, size)[split] = 0

    def _watch(self, bound: BoundAccess) -> None:
        op, region = bound.op, bound.region
        if not (op.atomic or region in self._shadows or self.machine.memory.is_written(region)):
            return
        shadow = self._shadows[region]
        windows = [ShadowWindow(shadow, bound.access.dtype, start) for start in bound.starts]

        def read(
            bound: BoundAccess, active: ActiveLanes, at: Position, got: list[LaneData]
        ) -> None:
            if not shadow.clean or op.atomic:
                shadow.refresh_clean(active.count)
                self._read(windows, bound, active, at, got)

        def write(
            _: BoundAccess, active: ActiveLanes, at: Position, new: Sequence[LaneData]
        ) -> None:
            if not shadow.clean or Undefined in map(type, new):
                for window, value in zip(windows, new, strict=True):
                    window.write(at, value)

        def set_element(
            bound: BoundAccess, active: ActiveLanes, at: Position, new: Sequence[LaneData]
        ) -> None:
            write(bound, active, at, self._selections.stored(active, new))

        if op.reads:
            bound.on_read.append(read)
        if op.writes:
            bound.on_access.append(set_element if bound.access.is_matrix_element else write)
        if isinstance(op, Atomic) and op.operator == "CompareExchange":
            bound.on_atomic.append(self._exchange)

    def _read(
        self,
        windows: list[ShadowWindow],
        bound: BoundAccess,
        active: ActiveLanes,
        at: Position,
        values: list[LaneData],
    ) -> None:
        def origin(fresh: LaneData) -> np.uint64:
            return self._origin(
                site_of(bound),
                lambda: (
                    f"{bound.batch.name(active, fresh)} reads "
                    f"`{bound.element(part, at, fresh)}`, which nothing has written"
                ),
            )

        for part, window in enumerate(windows):
            values[part] = window.read(at, values[part], origin)
        fixed, each = cost.UNDEFINED if Undefined in map(type, values) else cost.SHADOW
        self.seen.work += len(values) * (fixed + each * active.count)

    def _read_register(
        self, op: ReadRegister, line: Line | None, active: ActiveLanes, value: Undefined
    ) -> LaneData:
        fresh = (value.bits != 0) & (value.origins == NO_ORIGIN)
        if not fresh.any():
            return value
        who = partial(self.machine.batch.name, active, fresh)
        bit = self._origin(
            FaultSite(op.name, line), lambda: f"{who()} reads {op.what}, which nothing has set"
        )
        return Undefined(value.value, value.bits, value.origins | fresh * bit)

    def _undefined_result(
        self, step: Step, active: ActiveLanes, operands: Sequence[LaneData]
    ) -> LaneData:
        op, (value, condition, *shown) = step.op, operands
        assert isinstance(op, UndefinedIf)
        # An operand that is undefined already is the fault, whatever stands in for it.
        fresh = known(condition) & ~bits_of(condition)
        if not np.count_nonzero(fresh):
            return value

        def describe() -> str:
            flags, *planes = np.broadcast_arrays(fresh, *map(known, shown))
            numbers = (plane.flat[flags.argmax()] for plane in planes)
            action = op.action.format(*map(_written, numbers))
            language = _LANGUAGES[self.machine.shader.language]
            who = self.machine.batch.name(active, fresh)
            return f"{who} {action}, which {language} leaves undefined"

        # One finding for a line, however many of its operations are undefined.
        bit = self._origin(FaultSite("", step.line), describe, "undefined", f"; {op.advice}")
        return tainted(value, fresh * bit)

    def _index(self, bad: BadIndex) -> LaneData | None:
        origins = [index.origins for index in bad.indices if type(index) is Undefined]
        if origins and is_harmless(bad, self.job, self.machine):
            return reduce(operator.or_, origins)
        for each in origins:
            self._matters(each, "is used as an index")
        return None

    def _exchange(self, bound: BoundAccess, active: ActiveLanes, result: AtomicResult) -> None:
        if type(result.found) is Undefined:
            blind = bits_of(result.operands[1]) == 0
            self._matters(result.found.origins * blind, "decides an atomic exchange")

    def _branch(self, node: If, active: ActiveLanes, condition: Undefined, rerun: Rerun) -> None:
        if node.selection is None:
            self._matters(condition.origins, "decides a branch")
        else:
            self._selections.branch(self.machine, node, active, condition, rerun)


def _written(x: np.number) -> str:
    """In six digits, unless they would put it on the edge of a domain, as 1 is for `acos`."""
    is_short = x.dtype.kind == "f" and (abs(float(f"{x:g}")) != 1 or abs(x) == 1)
    return f"{x:g}" if is_short else str(x)
