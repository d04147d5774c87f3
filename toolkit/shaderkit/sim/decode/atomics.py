"""Atomic instructions."""

from collections.abc import Callable

from shaderkit.sim.decode.barriers import fenced, scope_of
from shaderkit.sim.decode.builder import Builder, Decoder
from shaderkit.sim.decode.pointers import Pointer
from shaderkit.sim.ir.dtypes import signed
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.operations import Atomic, MemoryPath, Scope
from shaderkit.sim.ir.types import Type


def _emit(
    b: Builder, atomic: Atomic, pointer: Pointer, scope: Operand, *values: Operand
) -> Operand | None:
    sharers = Scope.WORKGROUP if pointer.variable.space == "workgroup" else Scope.DEVICE
    if scope_of(scope) < sharers:
        atomic.scope = scope_of(scope)
    dtype = atomic.access.dtype
    cast = b.convert if dtype.kind == "f" else b.view  # float16 may be held in 32 bits
    operands = [*pointer.indices, *(cast(value, dtype) for value in values)]
    results = b.perform(atomic, [dtype] * atomic.reads, *operands)
    if results and values and dtype.kind == "f":
        return b.convert(results[0], values[0].dtype)
    return results[0] if results else None


def _access(b: Builder, pointer: Pointer) -> MemoryPath:
    if pointer.type.kind != "scalar":
        raise b.unsupported("an atomic instruction on a vector")
    return pointer.accesses()[0][0]


def _read_modify_write(operator: str, operand: Callable[..., Operand] | None = None) -> Decoder:
    def decode(b: Builder, result: Type | None, pointer: Pointer, *rest: Operand) -> Operand | None:
        value = operand(b, pointer.type.dtype, *rest[2:]) if operand else rest[2]
        with fenced(b, *rest[:2]):
            atomic = Atomic(_access(b, pointer), operator, bool(result))
            return _emit(b, atomic, pointer, rest[0], value)

    return decode


def _load(b: Builder, result: Type, pointer: Pointer, *ordering: Operand) -> Operand | None:
    with fenced(b, *ordering):
        found = _emit(
            b, Atomic(_access(b, pointer), "Exchange", writes=False), pointer, ordering[0]
        )
        return found and b.convert(found, result.dtype)


def _compare_exchange(b: Builder, result: Type, pointer: Pointer, *rest: Operand) -> Operand | None:
    with fenced(b, *rest[:2]):
        return _emit(b, Atomic(_access(b, pointer), "CompareExchange"), pointer, rest[0], *rest[3:])


def _step(amount: int) -> Callable[..., Operand]:
    return lambda b, dtype: constant(signed(dtype), amount)


_PLAIN = "SMin", "UMin", "SMax", "UMax", "And", "Or", "Xor", "Exchange"

DECODERS: dict[str, Decoder] = {
    **{f"Atomic{name}": _read_modify_write(name) for name in _PLAIN},
    **{f"Atomic{name}EXT": _read_modify_write(name) for name in ("FMin", "FMax")},
    **dict.fromkeys(("AtomicIAdd", "AtomicFAddEXT"), _read_modify_write("Add")),
    **dict.fromkeys(("AtomicCompareExchange", "AtomicCompareExchangeWeak"), _compare_exchange),
    "AtomicLoad": _load,
    "AtomicStore": _read_modify_write("Exchange"),
    "AtomicISub": _read_modify_write("Add", lambda b, dtype, x: b.apply("SNegate", x.dtype, x)),
    "AtomicIIncrement": _read_modify_write("Add", _step(1)),
    "AtomicIDecrement": _read_modify_write("Add", _step(-1)),
}
