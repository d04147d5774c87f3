"""Finds the operation at which an element's NaN or infinity arose."""

from collections.abc import Callable, Sequence

import numpy as np

from shaderkit.model.trace import Event
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.values import LaneData, known
from shaderkit.sim.ir.matrices import MatrixProduct
from shaderkit.sim.ir.nodes import Step
from shaderkit.sim.ir.operations import SubgroupOperation
from shaderkit.sim.observe.trace.records import BatchTrace, LaneSet, Record, lowest, place_of
from shaderkit.sim.observe.trace.slicing import Hit, Slice
from shaderkit.sim.observe.trace.spelling import formula


class _NonFiniteSlice(Slice):
    """Stops at every finite float. An integer may be a float's bits, so it is followed."""

    def need_value(self, record: Record, key: int, value: LaneData, lanes: LaneSet) -> None:
        if lanes and value.dtype.kind == "f":
            lanes &= record.where(_is_non_finite(known(value)))
        super().need_value(record, key, value, lanes)

    def need_choice(self, key: int, lanes: LaneSet) -> None:
        pass


def _is_non_finite(value: LaneData) -> LaneData:
    return ~np.isfinite(value)


def origin_of_non_finite(
    batches: Sequence[BatchTrace], region: Region, element: slice
) -> Event | None:
    """The first made from finite values; failing that, the first NaN made from infinities."""
    hits = _NonFiniteSlice(batches, region, element).hits
    for is_bad in (_is_non_finite, np.isnan):
        for hit in reversed(hits):
            if lanes := _makes(hit, is_bad):
                lane = lowest(lanes)
                text = f"{hit.batch.name(lane)} computes {formula(hit.record, lane)}"
                return Event(place_of(hit.record.node.line), text)
    return None


def _makes(hit: Hit, is_bad: Callable[[LaneData], LaneData]) -> LaneSet:
    record, step = hit.record, hit.record.node
    if not isinstance(step, Step) or not step.results or step.results[0].dtype.kind != "f":
        return 0
    combines = isinstance(step.op, MatrixProduct) or (
        isinstance(step.op, SubgroupOperation) and step.op.operator == "Add"
    )
    if not (isinstance(step.op, str) or combines) or step.op in ("Reinterpret", "FromBFloat16"):
        return 0
    spoiled = 0
    for value in (each for each in record.operands if each.dtype.kind == "f"):
        spoiled |= record.where(is_bad(known(value)))
    if combines and spoiled:
        return 0
    return hit.lanes & record.where(is_bad(known(record.results[0]))) & ~spoiled
