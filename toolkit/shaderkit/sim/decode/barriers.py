"""Control and memory barriers."""

from shaderkit.sim.decode.builder import Builder, Decoder
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import Barrier, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.spirv.reflect import BUFFER_MEMORY, SUBGROUP_SCOPE, WORKGROUP_MEMORY, WORKGROUP_SCOPE

_INVOCATION_SCOPE = 4
_SCOPES = {WORKGROUP_SCOPE: Scope.WORKGROUP, SUBGROUP_SCOPE: Scope.SUBGROUP}
_RELEASES = 0x4 | 0x8 | 0x10
# naga's subgroup barrier names only "subgroup memory", and means all that a subgroup shares.
_SUBGROUP_MEMORY = 0x80
_SPACE_BITS: dict[Space, int] = {
    "buffer": BUFFER_MEMORY | _SUBGROUP_MEMORY,
    "workgroup": WORKGROUP_MEMORY | _SUBGROUP_MEMORY,
}


def _barrier(scope: Operand, semantics: Operand, execution: Scope | None = None) -> Barrier:
    spaces = tuple(space for space, bit in _SPACE_BITS.items() if semantics.value & bit)
    reach = _SCOPES.get(int(scope.value), Scope.DEVICE)
    return Barrier(spaces if scope.value != _INVOCATION_SCOPE else (), reach, execution)


def release(b: Builder, scope: Operand, semantics: Operand) -> None:
    """The fence that comes with an atomic instruction which releases."""
    if semantics.value & _RELEASES:
        b.perform(_barrier(scope, semantics), ())


def _control_barrier(
    b: Builder, result: None, execution: Operand, scope: Operand, semantics: Operand
) -> None:
    if int(execution.value) not in _SCOPES:
        raise b.unsupported(f"OpControlBarrier with execution scope {execution.value}")
    b.perform(_barrier(scope, semantics, _SCOPES[int(execution.value)]), ())


DECODERS: dict[str, Decoder] = {
    "ControlBarrier": _control_barrier,
    "MemoryBarrier": lambda b, result, *memory: b.perform(_barrier(*memory), ()),
}
