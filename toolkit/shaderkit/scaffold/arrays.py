"""The lines of a draft that make one buffer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shaderkit.launches.parameters import Parameter
from shaderkit.model.artifact import Layout
from shaderkit.run import layouts
from shaderkit.scaffold.survey import Survey, SurveyedBuffer, unit_of

_FILLS = {"zeros": 0, "ones": 1, "eights": 8}


@dataclass(frozen=True)
class ArrayDraft:
    name: str
    buffer: SurveyedBuffer
    dtype: str
    unit: int
    """The bytes for each of `buffer.count`."""
    is_mixed: bool = False
    """Whether `dtype` only stands for its raw bytes."""
    parameters: Sequence[Parameter] = ()
    """Those that lie in it."""

    @classmethod
    def of(
        cls, name: str, buffer: SurveyedBuffer, layout: Layout, parameters: Sequence[Parameter]
    ) -> "ArrayDraft":
        dtypes, unit = set(layouts.scalars(layout)), unit_of(layout)
        step = unit if unit > 1 else layouts.padded_size(layout, layout.size + 1) | layout.size
        is_mixed = len(dtypes) > 1
        raw = "uint8" if step % 2 else "uint16" if step % 4 else "uint32"
        dtype = raw if is_mixed else dtypes.pop().replace("bool", "uint32")
        return cls(name, buffer, dtype, unit, is_mixed, parameters)

    @property
    def before(self) -> str | None:
        """The name of its first contents, which a reference takes."""
        return {"input": self.name, "state": f"{self.name}_before"}.get(self.buffer.use)

    @property
    def _width(self) -> int:
        return 2 if self.dtype == "bfloat16" else np.dtype(self.dtype).itemsize

    @property
    def _shape(self) -> str:
        count, across = self.buffer.count, self.unit // self._width
        if count == "0" and self.buffer.use != "output":
            count = "1"
        if self.unit >= self._width:
            return count if across == 1 else f"({count}, {across})"
        parts = self._width // self.unit
        return str(-(-int(count) // parts)) if count.isdecimal() else f"({count}) // {parts}"

    def lines(self, survey: Survey | None) -> Iterator[str]:
        note = f"  # {self.buffer.note}" * bool(self.buffer.note)
        if self.before is None:
            yield f"{self.name} = case.output({self._shape}{self._typed})"
            return
        values = survey.values if survey else {}
        own = [each for each in self.parameters if self._is_own(each)]
        patterns = {values[each.name] for each in own}
        is_plain = not self.is_mixed or len(own) == len(self.parameters)
        pattern = patterns.pop() if len(patterns) == 1 and is_plain else None
        is_dense = all(each.input.stride == self._width for each in own)
        if pattern in ("ascending", "swapped") and not is_dense:
            pattern = None
        is_input = self.buffer.use == "input"
        yield f"{self.before} = {self._filled(pattern, survey)}{note * is_input}"
        for each in self.parameters if survey else ():
            if survey and not (pattern and each in own) and self._matters(each, survey):
                yield from self._assignment(each, survey)
        if not is_input:
            yield f"{self.name} = case.state({self.before}){note}"

    @property
    def _typed(self) -> str:
        return "" if self.dtype == "float32" else f', "{self.dtype}"'

    def _is_own(self, each: Parameter) -> bool:
        return each.input.kind == "elements" and each.input.dtype.name == self.dtype

    def _matters(self, each: Parameter, survey: Survey) -> bool:
        if each.is_length or survey.values[each.name] == "bits":
            return False
        use = each.use
        if each.is_float and survey.values[each.name] not in (*_FILLS, "ascending"):
            return each in survey.domain_limited and self.is_mixed
        return use.decides or use.indexes or use.divides or each in survey.domain_limited

    def _filled(self, pattern: object, survey: Survey | None) -> str:
        shape, dtype = self._shape, f'"{self.dtype}"'
        is_domain_limited = survey and not survey.domain_limited.isdisjoint(self.parameters)
        if pattern in _FILLS:
            return f"np.full({shape}, {_FILLS[str(pattern)]}, {dtype})"
        if pattern in ("ascending", "swapped"):
            return f"{_counting(shape, pattern)}.astype({dtype})"
        if "float" not in self.dtype:
            if not (is_domain_limited or self.is_mixed) or self._width == 1:
                return f"case.random({shape}{self._typed})"
            # Whatever floats are packed in these bits are then moderate ones.
            repeat = 0x0001000100010001 >> 64 - 8 * self._width
            return (
                f"case.random({shape}, {dtype}) & {0x83FF * repeat:#x} | {0x3C00 * repeat:#x}"
                if self.dtype.startswith("u")
                else f"case.random({shape}, {dtype}, low=1, high=16)"
            )
        if survey and "positive" in survey.values.values() and self.dtype != "bfloat16":
            return f"case.rng.uniform(0.5, 2, {shape}).astype({dtype})"
        if survey and not survey.takes_any_floats and self.dtype != "bfloat16":
            return f"case.rng.standard_normal({shape}).astype({dtype})"
        return f"case.random({shape}{self._typed})"

    def _assignment(self, each: Parameter, survey: Survey) -> Iterator[str]:
        value, dtype = survey.values[each.name], each.input.dtype
        start, step = each.input.offset // dtype.itemsize, each.input.stride // dtype.itemsize
        flat = f'{self.before}.reshape(-1).view("{dtype.name}")'
        part = f"{flat}[{start}::{step}]" if step else f"{flat}[{start} : {start + 1}]"
        if value in ("ascending", "swapped"):
            yield f"part = {part}  # {each.name}"
            yield f"part[:] = {_counting('len(part)', value)}"
        else:
            number = _FILLS.get(value, 1) if isinstance(value, str) else value
            yield f"{part} = {survey.formulas.get(each.name, number)}  # {each.name}"


def _counting(count: str, pattern: object) -> str:
    return f"(np.arange({count}) ^ 1)" if pattern == "swapped" else f"np.arange({count})"
