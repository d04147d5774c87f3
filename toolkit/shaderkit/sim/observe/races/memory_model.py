"""Which conflicting accesses the memory model leaves unordered, and what each lacks."""

from dataclasses import replace

import numpy as np

from shaderkit.sim.exec.values import Flags, Indices
from shaderkit.sim.ir.nodes import Shader
from shaderkit.sim.ir.operations import MemoryOperation, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe.observer import Observations
from shaderkit.sim.observe.races.ordering import Ordering, Pairs
from shaderkit.sim.observe.races.release_acquire import by_atomics

_NO_DEVICE_SCOPE = (
    "and in WGSL no barrier reaches past the workgroup, so the write may not have arrived when "
    "the atomic has; pass the data in atomics, or use a second dispatch"
)
_NOT_COHERENT = (
    "but the buffer is not coherent, so each workgroup may use its own cache whatever the "
    "barriers; declare it `coherent` (`globallycoherent` in Slang and HLSL)"
)
_NARROW_SCOPE = (
    "but an atomic whose scope leaves out the other invocation is no atomic to it; widen the "
    "scope, as to `gl_ScopeDevice`"
)
_NO_RELEASE = (
    "and the write may arrive after the atomic that announces it; put a memory barrier of device "
    "scope, such as `memoryBarrierBuffer()`, between the two"
)
_NO_ACQUIRE = (
    "and the later access may be made before the atomic that it waits for; put a memory barrier "
    "of device scope, such as `memoryBarrierBuffer()`, after that atomic too"
)


class MemoryModel:
    def __init__(self, ordering: Ordering, seen: Observations, shader: Shader) -> None:
        self.ordering, self.seen, self._shader = ordering, seen, shader

    def _crosses(self, pairs: Pairs) -> Flags:
        size = self.ordering.geometry.group_size
        return np.asarray(pairs.first // size != pairs.second // size)

    def instance_of(self, scope: Scope, invocations: Indices) -> Indices:
        """The subgroup or the workgroup."""
        geometry = self.ordering.geometry
        if scope is Scope.SUBGROUP:
            return np.asarray(geometry.subgroup_of(invocations))
        return invocations // geometry.group_size

    def coherence(self, op: MemoryOperation) -> tuple[bool, bool]:
        """Whether fences can order it with another workgroup's access: after it, and before it."""
        if op.access.coherent or not op.access.non_private:
            return op.access.coherent, op.access.coherent
        return self._shader.makes_available, op.writes or self._shader.makes_visible

    def _chained(self, pairs: Pairs, space: Space, acquired: Indices | None = None) -> Flags:
        acquired = pairs.second_time if acquired is None else acquired
        return by_atomics(self.ordering, self.seen, pairs, space, acquired)

    def unordered(self, pairs: Pairs, space: Space, coherent: Flags, plain: Flags) -> Indices:
        """`coherent`: both accesses are. `plain`: the second needs a fence before it."""
        loose = (~self.ordering.by_barriers(pairs, space)).nonzero()[0]
        if not len(loose):
            return loose
        pairs, acquired = pairs[loose], None
        passes_data = pairs.needs_fence & self._crosses(pairs)
        if passes_data.any():
            fences = self.ordering.acquire_times(pairs)
            acquired = np.where(passes_data & plain[loose], fences, pairs.second_time)
        return loose[~(self._chained(pairs, space, acquired) & (coherent[loose] | ~passes_data))]

    def cause(self, pair: Pairs, space: Space, coherent: bool, out_of_scope: bool) -> str:
        """Of one pair that is unordered."""
        if out_of_scope:
            return _NARROW_SCOPE
        if not self._crosses(pair)[0]:
            memory = "storage" if space == "buffer" else "workgroup"
            barrier = f"barrier for {memory} memory" if pair.needs_fence[0] else "barrier"
            return f"with no {barrier} between them"
        if not self._chained(replace(pair, needs_fence=np.zeros(1, np.bool_)), space)[0]:
            return "and nothing orders the two workgroups"
        if self._shader.language == "wgsl":
            return _NO_DEVICE_SCOPE
        if not coherent:
            return _NOT_COHERENT
        return _NO_ACQUIRE if self._chained(pair, space)[0] else _NO_RELEASE
