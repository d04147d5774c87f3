"""Records a job that carries a `TraceRequest`, and answers it when the job ends."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf

import numpy as np

from shaderkit.model.trace import Event, SourcePlace, Trace
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position
from shaderkit.sim.exec.values import Flags, LaneData, known
from shaderkit.sim.ir.nodes import If, Step
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.observe.trace.contrast import Contrast, underflows
from shaderkit.sim.observe.trace.edits import TrialEdits
from shaderkit.sim.observe.trace.flow import FlowGraph
from shaderkit.sim.observe.trace.non_finite import origin_of_non_finite
from shaderkit.sim.observe.trace.printing import Printer, has_printf
from shaderkit.sim.observe.trace.records import BatchTrace, Record, Touch, lane_set, place_of
from shaderkit.sim.observe.trace.sites import access_sites
from shaderkit.sim.observe.trace.slicing import Slice, UnwrittenSlice
from shaderkit.sim.observe.trace.story import story_of
from shaderkit.sim.passes.control_dependence import ControlDependence

_MOST_BYTES = 1 << 29
_STEP_WORK, _SLICE_WORK = 15e-6, 6e-6
"""To record and slice one step, and to slice it again, in the units of `cost`."""
_MOST_TO_CONTRAST = 15_000
_LANES_PER_STEP = 2048
"""A step of this many invocations counts double."""
_dependence_of = lru_cache(8)(ControlDependence)
"""Not weak: it refers to its shader."""


class TraceRecorder(Observer):
    def job_started(self) -> None:
        assert self.job.trace
        gc.freeze()  # or a full collection amid the reruns scans every kept shader, for a second
        self._request = request = self.job.trace
        self._region = self.buffers[request.memory]
        self._element = slice(request.start, request.start + request.size)
        self._batches: list[BatchTrace] = []
        self._touches: list[Touch] = []
        self._loaded: dict[tuple[int, SourcePlace | None], Flags] = {}
        self._store: Event | None = None
        self._nearest: tuple[float, slice, Event | None] = inf, slice(0), None
        """Its distance in bytes, the bytes that it wrote, and the store."""
        self._launches, self._steps, self._bytes, self._is_cut = 0, 0.0, 0, False

    def subscribe(self, machine: Machine) -> None:
        self._launches += 1
        if self._launches <= self._request.launches:
            machine.events.bound.append(self._watch)
            if not self._is_cut:
                machine.events.batch_started.append(self._start_batch)
                machine.events.step_ran.append(self._step)
                machine.events.branched.append(self._branch)

    def _start_batch(self) -> None:
        machine, shader = self.machine, self.machine.shader
        ranges = machine.memory.ranges.items()
        batch = BatchTrace(
            self._launches,
            machine.launch.entry,
            shader,
            machine.geometry,
            machine.batch.first_group * machine.geometry.group_size,
            _dependence_of(shader),
            {variable: [each.region for each in bound] for variable, bound in ranges},
        )
        self._batches.append(batch)

    def _watch(self, bound: BoundAccess) -> None:
        if bound.op.writes:
            bound.on_access.append(self._touch)
        elif not bound.op.pure:
            bound.on_read.append(self._touch)

    def _touch(self, bound: BoundAccess, active: ActiveLanes, at: Position, _: object) -> None:
        if self.machine.speculating:
            return
        touch, parts = Touch(bound, active.indices, at), range(len(bound.starts))
        if bound.op.writes and bound.region is self._region:
            for part in parts:
                starts, size = touch.starts(part), bound.access.dtype.itemsize
                gaps = np.maximum(starts - self._element.stop, self._element.start - starts - size)
                if (flags := gaps < 0).any():
                    self._store = Event(place_of(bound.line), bound.batch.name(active, flags))
                elif not self._store and (gap := int(gaps.min())) < self._nearest[0]:
                    flags, start = gaps == gap, int(starts[gaps.argmin()])
                    text = f"{bound.element(part, at, flags)} by {bound.batch.name(active, flags)}"
                    store = Event(place_of(bound.line), text)
                    self._nearest = gap, slice(start, start + size), store
        if self._is_cut:
            return
        self._touches.append(touch)
        self._bytes += 8 * active.count
        if bound.op.reads and bound.region.role in ("input", "state"):
            key = self.buffers.index(bound.region), place_of(bound.line)
            if key not in self._loaded:
                self._loaded[key] = np.zeros(len(bound.region.data), np.bool_)
                self._bytes += len(bound.region.data)
            for part in parts:
                self._loaded[key][touch.bytes(part)] = True

    def _step(
        self,
        step: Step | If,
        active: ActiveLanes,
        operands: Sequence[LaneData],
        results: Sequence[LaneData],
    ) -> None:
        if self.machine.speculating:  # as when a long loop's trips are tried ahead
            return
        if (lanes := active.memo.get("lane set")) is None:
            lanes = active.memo["lane set"] = lane_set(active.indices)
        record = Record(step, lanes, active.indices, operands, results, self._touches)
        self._batches[-1].records.append(record)
        self._touches = []
        self._steps += 1 + active.count / _LANES_PER_STEP
        for result in results:
            self._bytes += known(result).nbytes
        if self._steps > self._request.most_steps or self._bytes > _MOST_BYTES:
            self._is_cut, self._batches = True, []
            self.machine.events.step_ran.clear()
            self.machine.events.branched.clear()

    def _branch(self, node: If, active: ActiveLanes, condition: LaneData) -> None:
        self._step(node, active, [condition], ())

    def job_ended(self, finished: bool) -> None:
        trace = Trace(self._store, None if self._store else self._nearest[2], is_cut=self._is_cut)
        if not self._is_cut:
            start = self._batches, self._region
            if self._store:
                cut = Slice(*start, self._element)
            else:
                cut = UnwrittenSlice(*start, self._nearest[1])
            if self._request.is_non_finite and self._store:
                trace = replace(trace, non_finite=origin_of_non_finite(*start, self._element))
            answer = self._with_sites if self._request.watches is None else self._with_story
            trace = answer(trace, cut)
        self.seen.trace = trace
        self.seen.work += _STEP_WORK * self._steps

    def _with_sites(self, trace: Trace, cut: Slice) -> Trace:
        request, right = self._request, None
        if request.right is not None and len(request.right) and self._steps < _MOST_TO_CONTRAST:
            places = request.right[:, None] + np.arange(request.size)
            right = Slice(self._batches, self._region, places)
            self.seen.work += _SLICE_WORK * self._steps
        contrast = Contrast(cut, right)
        graph = FlowGraph(self._batches)
        vouched, peculiar = contrast.lines(graph.deciding)
        branches = (hit.record.node for hit in cut.hits if isinstance(hit.record.node, If))
        return replace(
            trace,
            vouched=vouched,
            peculiar=peculiar,
            sites=access_sites(graph, cut, self.buffers),
            branches=graph.lines_behind(dict.fromkeys(branches)),
            loaded=self._loaded,
            edits=TrialEdits(self._batches, graph, contrast).all(),
            underflows=underflows(cut.hits),
        )

    def _with_story(self, trace: Trace, cut: Slice) -> Trace:
        printer = Printer(self._request.watches or ())
        prints_all = self._request.prints_all or not cut.hits
        for batch in self._batches:
            if self._request.watches or has_printf(batch.shader):
                printer.add(batch, -1 if prints_all else cut.involved[batch])
        return replace(
            trace,
            story=tuple(story_of(cut)),
            printed=tuple(printer.printed),
            unprinted=printer.unprinted,
            names={place: frozenset(names) for place, names in printer.names.items()},
        )
