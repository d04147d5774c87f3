"""Control and memory barriers."""

from collections.abc import Iterator
from contextlib import contextmanager

from shaderkit.sim.decode.builder import Builder, Decoder
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import Barrier, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.spirv.reflect import BUFFER_MEMORY, SUBGROUP_SCOPE, WORKGROUP_MEMORY, WORKGROUP_SCOPE

_INVOCATION_SCOPE = 4
_SCOPES = {WORKGROUP_SCOPE: Scope.WORKGROUP, SUBGROUP_SCOPE: Scope.SUBGROUP}
_ACQUIRE, _RELEASE, _BOTH = 0x2, 0x4, 0x8 | 0x10
_ACQUIRES, _RELEASES = _ACQUIRE | _BOTH, _RELEASE | _BOTH
_MAKE_AVAILABLE, _MAKE_VISIBLE = 0x2000, 0x4000
# naga's subgroup barrier names only "subgroup memory", and means all that a subgroup shares.
_SUBGROUP_MEMORY = 0x80
_SPACE_BITS: dict[Space, int] = {
    "buffer": BUFFER_MEMORY | _SUBGROUP_MEMORY,
    "workgroup": WORKGROUP_MEMORY | _SUBGROUP_MEMORY,
}


def scope_of(operand: Operand) -> Scope:
    narrowest = operand.value == _INVOCATION_SCOPE
    return Scope.SUBGROUP if narrowest else _SCOPES.get(int(operand.value), Scope.DEVICE)


def _barrier(b: Builder, scope: Operand, semantics: int, execution: Scope | None = None) -> None:
    spaces = tuple(space for space, bit in _SPACE_BITS.items() if semantics & bit)
    reach = scope_of(scope)
    if b.shader.language == "wgsl":  # naga gives its storage barrier more than WGSL promises
        reach = min(reach, Scope.WORKGROUP)
    ordering = semantics & (_RELEASES | _ACQUIRES) or _BOTH  # old compilers name none
    releases, acquires = bool(ordering & _RELEASES), bool(ordering & _ACQUIRES)
    spaces = spaces if scope.value != _INVOCATION_SCOPE else ()
    if reach is Scope.DEVICE and "buffer" in spaces:
        b.shader.makes_available |= bool(semantics & _MAKE_AVAILABLE)
        b.shader.makes_visible |= bool(semantics & _MAKE_VISIBLE)
    b.perform(Barrier(spaces, reach, execution, releases, acquires), ())


@contextmanager
def fenced(b: Builder, scope: Operand, semantics: Operand) -> Iterator[None]:
    """The fences that come with an atomic instruction which releases or acquires."""
    bits = int(semantics.value)
    memory = bits & ~(_RELEASES | _ACQUIRES)
    if bits & _RELEASES:
        _barrier(b, scope, memory | _RELEASE)
    yield
    if bits & _ACQUIRES:
        _barrier(b, scope, memory | _ACQUIRE)


def _control_barrier(
    b: Builder, result: None, execution: Operand, scope: Operand, semantics: Operand
) -> None:
    if int(execution.value) not in _SCOPES:
        raise b.unsupported(f"OpControlBarrier with execution scope {execution.value}")
    _barrier(b, scope, int(semantics.value), _SCOPES[int(execution.value)])


DECODERS: dict[str, Decoder] = {
    "ControlBarrier": _control_barrier,
    "MemoryBarrier": lambda b, result, scope, semantics: _barrier(b, scope, int(semantics.value)),
}
