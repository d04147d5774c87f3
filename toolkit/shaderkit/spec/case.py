"""`Case`: what a spec records its plan with."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from inspect import isasyncgenfunction, iscoroutinefunction
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike, NDArray

from shaderkit.errors import Discard, SpecError, TooLarge
from shaderkit.model.buffer import is_contiguous, on_device, same_part, whole
from shaderkit.model.floats import is_float
from shaderkit.model.job import Role
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.plan import SPECIAL, Buffer, Check, Expectation, Pass, Plan
from shaderkit.model.source import BindKey, Constants, Number, Scalar
from shaderkit.spec import arguments, origin, values

MEMORY_LIMIT = 1 << 30
"""Bytes of arrays and buffers in one validated case."""
_LARGE_BYTES = 64 << 20
_DRY_RUN_VALUES = 4099
"""A plan that will not run repeats this many values in overlapping rows, and copies no array."""


class Case:
    """One run of a spec. It records buffers, passes and expectations, and touches no device."""

    def __init__(
        self,
        seed: int,
        variant: Mapping[str, Scalar],
        memory_limit: int = MEMORY_LIMIT,
        dry_run: bool = False,
        subgroup_size: int = USUAL_SUBGROUP_SIZE,
    ) -> None:
        self._subgroup_size, self._reads_subgroup_size = subgroup_size, False
        self._dry_run = dry_run
        self._value_classes: list[str] = []
        self._variant = dict(variant)
        self._reads_variant = False
        self._seed = seed
        self._memory_limit = memory_limit
        self._when_large: list[Callable[[], None]] = []
        self._drawn_bytes = 0
        self._buffer_bytes = 0
        self._draws = 0
        self._buffers: list[Buffer] = []
        self._inputs: dict[int, tuple[NDArray[Any], Buffer]] = {}
        self._steps: list[Pass | Buffer] = []
        self._expectations: list[Expectation] = []
        self._checks: list[Check] = []
        self._cost = (0.0, 0.0)

    @property
    def variant(self) -> Mapping[str, Any]:
        """This case's `defines` and `variants` values, as given."""
        self._reads_variant = True
        return self._variant

    @property
    def subgroup_size(self) -> int:
        """The size that this case runs with. A spec that reads it is planned for each size."""
        self._reads_subgroup_size = True
        return self._subgroup_size

    @cached_property
    def rng(self) -> np.random.Generator:
        """A numpy generator, seeded for this case."""
        return np.random.default_rng(self._seed)

    def random(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = "float32",
        *,
        low: float | None = None,
        high: float | None = None,
        special: Sequence[float] | None = None,
    ) -> NDArray[Any]:
        """Floats of this case's value class, clipped to the bounds; integers in [low, high).

        In some cases, the `special` values replace a few elements, runs or whole rows.
        """
        sizes, element = arguments.array_shape(shape), arguments.element_type(dtype)
        specials = arguments.specials(special, element)
        self._drawn_bytes += prod(sizes) * element.itemsize
        self._stay_within_memory(self._drawn_bytes)
        self._draws += 1
        value_class = values.value_class(self._seed, self._draws)
        if is_float(element) and value_class != "normal":
            self._value_classes.append(value_class)
        count = min(prod(sizes), _DRY_RUN_VALUES) if self._dry_run else prod(sizes)
        drawn = values.draw(self._seed, self._draws, count, element, low, high)
        if count == prod(sizes):
            drawn = drawn.reshape(sizes)
            if specials and count and values.has_specials(self._seed):
                values.add_specials(self._seed, self._draws, drawn, specials)
                self._value_classes.append(SPECIAL)
            return drawn
        overlapping = [element.itemsize] * len(sizes)
        row = np.zeros(sum(sizes), element)  # pages that are never written take no memory
        filled = min(row.size, _LARGE_BYTES // element.itemsize)
        row[:filled] = np.resize(drawn, filled)
        return as_strided(row, sizes, overlapping)

    def assume(self, condition: object) -> None:
        """Discards this shape unless the condition holds."""
        if not condition:
            raise Discard(origin.at(origin.caller(), "`assume` was false"))

    def output(self, shape: int | Sequence[int], dtype: DTypeLike = "float32") -> Buffer:
        """A buffer that starts poisoned and must be wholly written."""
        return self._add("output", arguments.array_shape(shape), arguments.element_type(dtype))

    def scratch(self, shape: int | Sequence[int], dtype: DTypeLike = "float32") -> Buffer:
        """A buffer that starts poisoned and is never compared."""
        return self._add("scratch", arguments.array_shape(shape), arguments.element_type(dtype))

    def state(self, array: ArrayLike) -> Buffer:
        """A buffer that starts as a copy of `array` and that the kernel may update."""
        return self._filled("state", np.asarray(array))

    def snapshot(self, buffer: Buffer) -> Buffer:
        """The buffer's contents after the passes recorded so far, for `expect` or `check`."""
        source = whole(self._own("buffer", buffer))
        if source.snapshot_of:
            return buffer
        snapshot = Buffer(source.role, source.shape, source.dtype, snapshot_of=source)
        self._steps.append(snapshot)
        return same_part(buffer, snapshot)

    def dispatch(
        self,
        entry: str = "main",
        *,
        groups: int | Sequence[int] | Buffer,
        bind: Mapping[Any, Any],
        constants: Mapping[Any, Any] | None = None,
    ) -> None:
        """Records one pass. Passes run in order, each seeing the writes before it.

        `groups` is one to three counts, or a buffer that holds three when the pass starts.
        """
        if not isinstance(entry, str):
            arguments.reject("entry", entry, "the name of an entry point")
        counts = list(groups) if isinstance(groups, tuple | list | np.ndarray) else [groups]
        indirect = self._counts(groups) if isinstance(groups, Buffer) else None
        counts = [1] if indirect else counts
        if not 1 <= len(counts) <= 3:
            arguments.reject("groups", groups, "one to three counts")
        x, y, z = (arguments.whole("groups", count) for count in [*counts, 1, 1][:3])
        if not isinstance(bind, Mapping):
            arguments.reject("bind", bind, "a dict from the shader's names to values")
        bound = {_bind_key(key): self._bound(value) for key, value in bind.items()}
        place = origin.caller()
        self._steps.append(Pass(entry, (x, y, z), bound, _constants(constants), place, indirect))

    def expect(
        self,
        buffer: Buffer | Sequence[Buffer],
        fn: Callable[..., Any],
        *args: Any,
        rtol: float | None = None,
        atol: float | None = None,
        precision: str | None = None,
    ) -> None:
        """After the last pass, `buffer` equals `fn(*args)`; `fn` gets float arrays as float64."""
        several = isinstance(buffer, tuple | list)
        given = buffer if isinstance(buffer, tuple | list) else [buffer]
        buffers = tuple(self._own("buffer", each) for each in given)
        if not callable(fn):
            arguments.reject("fn", fn, "the reference function, with its arguments after it")
        if precision not in (None, "bfloat16", "float16", "float32", "float64"):
            arguments.reject(
                "precision", precision, '"bfloat16", "float16", "float32" or "float64"'
            )
        if any(each.dtype.kind == "V" and not is_float(each.dtype) for each in buffers):
            raise SpecError("`expect` compares numbers; use `check` for a structured dtype")
        rtol = None if rtol is None else arguments.non_negative("rtol", rtol)
        atol = None if atol is None else arguments.non_negative("atol", atol)
        kept = args if self._dry_run else _kept(args)
        self._expectations.append(
            Expectation(buffers, several, fn, kept, rtol, atol, precision, origin.caller())
        )

    def check(self, fn: Callable[..., object], *buffers: Buffer) -> None:
        """After the last pass, `fn` gets the buffers as arrays; any exception is a mismatch."""
        if not callable(fn) or iscoroutinefunction(fn) or isasyncgenfunction(fn):
            arguments.reject("fn", fn, "a plain function that asserts")
        if not buffers:
            raise SpecError("`check` was given no buffer, so it cannot see what the kernel did")
        owned = tuple(self._own("buffer", each) for each in buffers)
        self._checks.append(Check(fn, owned, origin.caller()))

    def cost(self, *, flops: float = 0, bytes: float = 0) -> None:
        """The least work that this case needs, for `bench`."""
        self._cost = (
            arguments.non_negative("flops", flops) or self._cost[0],
            arguments.non_negative("bytes", bytes) or self._cost[1],
        )

    def _plan(self) -> Plan:
        return Plan(
            tuple(self._buffers),
            tuple(self._steps),
            tuple(self._expectations),
            tuple(self._checks),
            *self._cost,
            value_classes=tuple(dict.fromkeys(self._value_classes)),
            reads_variant=self._reads_variant,
            subgroup_size=self._subgroup_size if self._reads_subgroup_size else None,
        )

    def _stay_within_memory(self, used: int) -> None:
        if used > self._memory_limit:
            raise TooLarge(f"its arrays pass the limit of {self._memory_limit >> 30} GiB a case")
        if used > _LARGE_BYTES and self._when_large:
            self._when_large.pop()()

    def _add(
        self,
        role: Role,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        initial: NDArray[Any] | None = None,
    ) -> Buffer:
        self._buffer_bytes += prod(shape) * dtype.itemsize
        self._stay_within_memory(self._buffer_bytes)
        copy = initial if initial is None or self._dry_run else np.array(initial, dtype, order="C")
        self._buffers.append(Buffer(role, shape, dtype, copy))
        return self._buffers[-1]

    def _filled(self, role: Role, array: NDArray[Any]) -> Buffer:
        return self._add(role, array.shape, arguments.element_type(array.dtype), array)

    def _input(self, array: NDArray[Any]) -> Buffer:
        if id(array) not in self._inputs:
            # Holding the array keeps its id from passing to another.
            self._inputs[id(array)] = (array, self._filled("input", array))
        elif not self._dry_run and _has_changed(array, self._inputs[id(array)][1]):
            raise SpecError(
                "an array was changed between two passes, but one array is one buffer; bind a copy"
            )
        return self._inputs[id(array)][1]

    def _own(self, name: str, value: Any) -> Buffer:
        if isinstance(value, np.ndarray) and id(value) in self._inputs:
            raise SpecError("this array is an input; make it with `case.state` to update it")
        if not isinstance(value, Buffer) or on_device(value) not in self._buffers:
            arguments.reject(name, value, "from this case's `output`, `state` or `snapshot`")
        return value

    def _range(self, name: str, buffer: Buffer) -> Buffer:
        if whole(self._own(name, buffer)).snapshot_of:
            raise SpecError("a snapshot cannot be bound; it is for `expect` and `check`")
        if not is_contiguous(buffer):
            raise SpecError(
                f"{name} is {buffer!r}, which is strided, but a device takes one contiguous range; "
                "give the whole buffer or whole rows, and keep this view for `expect` and `check`"
            )
        return buffer

    def _counts(self, groups: Buffer) -> Buffer:
        if groups.dtype != np.uint32 or groups.size != 3:
            raise SpecError(
                f"groups is {groups!r}, but an indirect dispatch reads three uint32; "
                'write `case.scratch(3, "uint32")`, or a view of three such as `counts[4:7]`'
            )
        return self._range("groups", groups)

    def _bound(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._input(value)
        is_list = isinstance(value, list | tuple) and value
        if is_list and all(isinstance(each, np.ndarray | Buffer) for each in value):
            return [self._bound(each) for each in value]
        return self._field(value)

    def _field(self, value: Any) -> Any:
        """Only the shader can tell whether an array stands for its numbers or for its address."""
        if isinstance(value, Buffer):
            return self._range("a value in bind", value)
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biufcV":
            known = None if self._dry_run else self._inputs.get(id(value))
            if known and _has_changed(value, known[1]):
                del self._inputs[id(value)]
            return self._input(value)
        if isinstance(value, Mapping):
            return {key: self._field(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self._field, value))
        return _kept(value)


def recorded(case: Case) -> Plan:
    return case._plan()


def when_large(case: Case, callback: Callable[[], None]) -> None:
    """Called once, before the array that makes the case a large one is drawn or copied."""
    case._when_large.append(callback)


def _has_changed(array: NDArray[Any], buffer: Buffer) -> bool:
    assert buffer.initial is not None
    return np.asarray(array, buffer.dtype).tobytes() != buffer.initial.tobytes()


def _kept(value: Any) -> Any:
    """A value as it is now, safe from what the spec does to it later."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if type(value) is dict:
        return {key: _kept(each) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_kept, value))
    return value


def _bind_key(key: Any) -> BindKey:
    if isinstance(key, str):
        return key
    if not isinstance(key, tuple) or len(key) != 2:
        arguments.reject("a key of bind", key, "a name or (set, binding)")
    return arguments.whole("set", key[0]), arguments.whole("binding", key[1])


def _constants(given: Any) -> Constants:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        arguments.reject("constants", given, "a dict from names or ids to numbers")
    constants: dict[str | int, Number] = {}
    for key, value in given.items():
        number = value.item() if isinstance(value, np.generic) else value
        if not isinstance(number, int | float):
            arguments.reject(f"constants[{key!r}]", value, "a number or a bool")
        constants[key if isinstance(key, str) else arguments.whole("a constant's id", key)] = number
    return constants
