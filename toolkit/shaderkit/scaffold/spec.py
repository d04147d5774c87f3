"""The text of a spec that repeats a launch which ran on the simulator."""

import json
import keyword
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shaderkit import compile as compiler
from shaderkit.errors import SpecError, UnsupportedError
from shaderkit.launches import Launcher, made_up_constants
from shaderkit.launches.constants import key_of, names_subgroup_size
from shaderkit.launches.parameters import Parameter
from shaderkit.model.artifact import Artifact, EntryPoint, Layout, Resource
from shaderkit.model.job import GUARD
from shaderkit.model.names import SUBGROUP_SIZE_MACRO, USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Source
from shaderkit.paths import relative
from shaderkit.run import layouts
from shaderkit.run.packing import flat_count
from shaderkit.scaffold.arrays import ArrayDraft
from shaderkit.scaffold.formulas import rounded_up
from shaderkit.scaffold.survey import LARGEST, Survey, SurveyedBuffer, survey, unit_of

_TAKEN = {"n", "case", "np", "sk", "part", "len", "range"}
_UNSIZED_LENGTH = 2


def spec_text(source: Source, name: str, preamble: Path | None) -> tuple[str, list[str]]:
    """With a warning for each kernel whose launch is in doubt. `source` includes `preamble`."""
    bare = compiler.build(source, "sim", entries=())
    several = len(bare.entry_points) > 1
    parts = [
        f'"""The spec of {_quoted(source.path.name)[1:-1]}. Each TODO is a guess to check."""\n',
        "import numpy as np\n",
        "import shaderkit as sk\n",
    ]
    warnings = []
    for entry in bare.entry_points:
        draft = _Draft(
            source, bare, entry, _identifier(f"{name}_{entry.name}" if several else name)
        )
        parts += ["", "\n".join(draft.lines(preamble)) + "\n"]
        warnings += [f"{entry.name}: {draft.doubt}"] if draft.doubt else []
    return "\n".join(parts), warnings


class _Draft:
    def __init__(self, source: Source, bare: Artifact, entry: EntryPoint, name: str) -> None:
        self._source, self._artifact, self._entry, self._name = source, bare, entry, name
        self._constants = made_up_constants(bare, entry, {})
        names = [bare.constants[index].name for index in entry.constants]
        self._told = [SUBGROUP_SIZE_MACRO] * compiler.asks_subgroup_size(source)
        self._told += [name for name in names if name and names_subgroup_size(name)]
        self._survey: Survey | None = None
        self.doubt: str | None = None
        try:
            self._survey = self._surveyed()
        except (SpecError, UnsupportedError) as error:
            self.doubt = f"the simulator cannot run it, so all sizes are guesses: {error}"
        self._names = {*_TAKEN, name, f"{name}_reference"}
        self._arrays: dict[object, ArrayDraft] = {}

    def _surveyed(self) -> Survey:
        used = [self._artifact.constants[index] for index in self._entry.constants]
        # In GLSL an id may have another default as the workgroup's size, unless it is set.
        kept = {key_of(c): c.default for c in used if c.key and c.default is not None}
        self._constants = {**kept, **self._constants}
        name = self._entry.name
        built = compiler.build(self._source, "sim", constants=self._constants, entries=[name])
        self._artifact, self._entry = built, next(e for e in built.entry_points if e.name == name)
        found = survey(Launcher(built, self._entry, self._constants), at_one_size=bool(self._told))
        if not found.recording.outcome.finished and not found.recording.faults:
            self.doubt = "no launch that was tried ends within the simulator's budget"
        for fault in found.faults[:1]:
            place = f" at line {fault.line}" if fault.line else ""
            self.doubt = f"every launch that was tried has a fault, such as {fault.kind}{place}"
        return found

    def lines(self, preamble: Path | None) -> Iterator[str]:
        dispatch = list(self._dispatch())  # finds the arrays
        arrays = list(self._arrays.values())
        inputs = [each.before for each in arrays if each.before]
        outputs = [each.name for each in arrays if each.buffer.use != "input"]
        yield f"def {self._name}_reference({', '.join(f'{name}: np.ndarray' for name in inputs)}):"
        what = " and ".join(outputs) or "the result"
        yield f'    raise NotImplementedError("TODO: compute {what} with numpy")\n\n'
        has_size = self._survey is None or bool(self._survey.formulas)
        yield from self._decorator(has_size, preamble)
        yield f"def {self._name}(case: sk.Case{', n: int' * has_size}) -> None:"
        if self.doubt:
            yield f"    # TODO: {' '.join(self.doubt.split())}"
        elif not has_size:
            yield "    # TODO: this is one made-up launch; add `shapes` for the sizes that vary"
        yield from (f"    {line}" for each in arrays for line in each.lines(self._survey))
        yield from dispatch
        if outputs:
            compared = outputs[0] if len(outputs) == 1 else f"({', '.join(outputs)})"
            yield f"    # case.expect({', '.join([compared, f'{self._name}_reference', *inputs])})"

    def _decorator(self, has_size: bool, preamble: Path | None) -> Iterator[str]:
        source = self._source
        yield "@sk.kernel("
        yield f"    {_quoted(source.path.name)},"
        if has_size:
            shapes = f'{{"n": sk.dim(1, {LARGEST})}}'
            yield f"    shapes={shapes},  # TODO: one argument for each size that varies"
        if source.defines:
            yield f"    defines={json.dumps(source.defines, ensure_ascii=False)},"
        if source.include:
            folders = [relative(folder, source.path.parent) for folder in source.include]
            yield f"    include={json.dumps(folders, ensure_ascii=False)},"
        if preamble:
            directive = f'#include "{relative(preamble, source.path.parent)}"'
            yield f"    preamble={directive!r},"
        if self._told:
            sizes = f"subgroup_sizes=[{USUAL_SUBGROUP_SIZE}]"
            yield f"    {sizes},  # TODO: {self._told[0]} is that here; see case.subgroup_size"
        yield "    compare=False,  # TODO: write the reference, restore `expect`, and delete this"
        yield ")"

    def _dispatch(self) -> Iterator[str]:
        size = self._entry.workgroup_size
        counts = [rounded_up(size[0])]
        if found := self._survey:
            names = [f"groups.{axis}" for axis in "xyz"]
            counts = [found.formulas.get(name) or str(found.values.get(name, 1)) for name in names]
            while counts[1:] and counts[-1] == "1":
                counts.pop()
        groups = f"({', '.join(counts)})" if counts[1:] else counts[0]
        yield "    case.dispatch("
        yield f"        {_quoted(self._entry.name)},"
        yield f"        groups={groups},  # TODO: the workgroup size is {size}"
        yield "        bind={"
        for index in self._entry.resources:
            yield from self._binding(index, self._artifact.resources[index])
        yield "        },"
        used = (self._artifact.constants[index] for index in self._entry.constants)
        values = {key_of(c): self._constants.get(key_of(c), c.value) for c in used}
        if pairs := [f"{json.dumps(k)}: {v}" for k, v in values.items() if v is not None]:
            yield f"        constants={{{', '.join(pairs)}}},"
        yield "    )"

    def _binding(self, index: int, resource: Resource) -> Iterator[str]:
        found, key = self._survey, _key(resource)
        count = 1 if resource.length is None else resource.length or _UNSIZED_LENGTH
        memories = list(found.launcher.memories_of[index]) if found else [-1] * count
        is_table = found and found.recording.job.memories[memories[0]].addresses
        if resource.kind == "storage" and not is_table:
            names = [self._array(resource, number, part) for part, number in enumerate(memories)]
            value = names[0] if resource.length is None else f"[{', '.join(names)}]"
            yield f"            {key}: {value},"
        elif resource.length is not None:
            blocks = (self._value(resource, each, 0, resource.layout, key) for each in memories)
            yield f"            {key}: [{', '.join(blocks)}],"
        else:
            loose = [(_quoted(m.name), m.offset, m.layout) for m in resource.layout.members]
            for name, offset, layout in loose if resource.loose else [(key, 0, resource.layout)]:
                yield from self._field(resource, memories[0], name, offset, layout, depth=3)

    def _fresh(self, text: str) -> str:
        name = _identifier(text)
        while {name, f"{name}_before"} & self._names:
            name += "_"
        self._names |= {name, f"{name}_before"}
        return name

    def _parameters(self, resource: Resource) -> list[Parameter]:
        places = {"push" if s.kind == "push" else (s.group, s.binding) for s in resource.slots}
        known = self._survey.launcher.parameters.values() if self._survey else ()
        return [each for each in known if each.input.binding in places]

    def _array(self, resource: Resource, memory: int, part: int) -> str:
        stem = resource.names[0] if resource.names else f"buffer{len(self._arrays)}"
        name = self._fresh(stem if resource.length is None else f"{stem}{part}")
        if self._survey:
            buffer = self._survey.buffers[memory]
        else:
            is_open = unit_of(resource.layout) > 1
            count = "n" if is_open else str(max(resource.layout.size, resource.min_size))
            buffer = SurveyedBuffer("state" if resource.writable else "input", count)
        self._arrays[name] = ArrayDraft.of(
            name, buffer, resource.layout, self._parameters(resource)
        )
        return name

    def _target(self, found: Survey, memory: int, key: str) -> str:
        """The array that an address leads to."""
        if memory not in self._arrays:
            usage = found.recording.usage.buffers.get(memory)
            dtypes = {each.name for each in usage.dtypes} if usage else set()
            is_mixed = len(dtypes) != 1
            dtype = "uint32" if is_mixed else dtypes.pop()
            name, buffer = self._fresh(key.strip('"')), found.buffers[memory]
            known = found.launcher.parameters.values()
            own = [each for each in known if each.input.binding == "addressed" and "int" in dtype]
            self._arrays[memory] = ArrayDraft(name, buffer, dtype, unit_of(None), is_mixed, own)
        return self._arrays[memory].name

    def _field(
        self, resource: Resource, memory: int, key: str, offset: int, layout: Layout, depth: int
    ) -> Iterator[str]:
        indent = "    " * depth
        if layout.members and all(member.name for member in layout.members):
            yield f"{indent}{key}: {{"
            for each in layout.members:
                name, at = _quoted(each.name), offset + each.offset
                yield from self._field(resource, memory, name, at, each.layout, depth + 1)
            yield f"{indent}}},"
        else:
            value = self._value(resource, memory, offset, layout, key)
            yield f"{indent}{key}: {value},  # TODO: {layouts.describe(layout)}"

    def _value(self, resource: Resource, memory: int, offset: int, layout: Layout, key: str) -> str:
        found = self._survey
        addresses = dict(found.recording.job.memories[memory].addresses) if found else {}
        if found and offset in addresses and layouts.can_hold_address(layout):
            return self._target(found, addresses[offset].memory, key)
        if layout.element:
            usage = found.recording.usage.buffers.get(memory) if found else None
            count = layout.count or max(
                1, -((offset - (usage.end if usage else 0)) // layout.stride)
            )
            starts = range(offset, offset + count * layout.stride, layout.stride)
            items = [self._value(resource, memory, at, layout.element, key) for at in starts]
            is_repeated = len(set(items)) == 1 and (flat_count(layout) or 5) > 4
            return f"[{items[0]}] * {count}" if is_repeated else f"[{', '.join(items)}]"
        parts = {
            _quoted(m.name or str(m.offset)): self._value(
                resource, memory, offset + m.offset, m.layout, m.name or key
            )
            for m in layout.members
        }
        if not parts:
            return self._scalar(resource, memory, offset, str(layout.dtype))
        if all(member.name for member in layout.members):
            return "{" + ", ".join(f"{name}: {value}" for name, value in parts.items()) + "}"
        return f"[{', '.join(parts.values())}]"

    def _scalar(self, resource: Resource, memory: int, offset: int, dtype: str) -> str:
        """As the launch had it, but zero where that was filler."""
        found, is_float = self._survey, "float" in dtype
        number: float = 0 if found else 1
        for each in self._parameters(resource) if found else ():
            assert found is not None
            start, stride, value = each.input.offset, each.input.stride, found.values[each.name]
            is_here = (
                offset >= start and not (offset - start) % stride if stride else offset == start
            )
            if each.is_length or not is_here:
                continue
            if each.name in found.formulas:
                return found.formulas[each.name]
            if value in ("normal", "positive", "bits"):
                number = 1
            else:
                data = found.recording.job.memories[memory].data[GUARD + offset :]
                number = np.frombuffer(data, each.input.dtype, 1)[0].item()
        return str(bool(number) if dtype == "bool" else float(number) if is_float else int(number))


def _key(resource: Resource) -> str:
    return _quoted(resource.names[0]) if resource.names else repr(resource.address or "push")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text)
    name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name
