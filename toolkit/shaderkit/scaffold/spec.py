"""`shaderkit new`: a spec written from a shader's reflection."""

import json
import keyword
import os
import re
from collections.abc import Iterator
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.errors import CompileError, UsageError
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, EntryPoint, Layout, Resource
from shaderkit.model.names import SPEC_SUFFIX
from shaderkit.model.source import Source
from shaderkit.paths import source_stem
from shaderkit.run.layouts import describe, scalars
from shaderkit.run.packing import flat_count
from shaderkit.scaffold.project import create_new

_TAKEN = {"n", "case", "np", "sk", "reference"}
_UNSIZED_LENGTH = 2
_SIZE_FIELD = re.compile(r"(?i)^(n|ne|k|len|length|size|count|cols|total|num\w*|n_\w+)$")


def write_spec(source: Source) -> Path:
    stem = source_stem(Path(source.path.name))
    path = source.path.with_name(f"{stem}{SPEC_SUFFIX}")
    if not create_new(path, spec_text(source, stem)):
        raise UsageError(f"{shown(path)} exists already")
    return path


def spec_text(source: Source, stem: str) -> str:
    try:
        artifact = compiler.build(source, "sim", entries=())
    except CompileError as error:
        hint = "If the shader takes macros or includes from its host, give them with -D and -I."
        raise UsageError(f"{error}\n{hint}") from None
    several = len(artifact.entry_points) > 1
    parts = [
        f'"""The spec of {_quoted(source.path.name)[1:-1]}. Each TODO is a guess to check."""\n',
        "import numpy as np\n",
        "import shaderkit as sk\n",
    ]
    for entry in artifact.entry_points:
        name = _identifier(f"{stem}_{entry.name}" if several else stem)
        parts += ["", "\n".join(_Draft(source, artifact, entry, name).lines()) + "\n"]
    return "\n".join(parts)


class _Draft:
    def __init__(self, source: Source, artifact: Artifact, entry: EntryPoint, name: str) -> None:
        self._source, self._artifact, self._entry, self._name = source, artifact, entry, name
        resources = [artifact.resources[index] for index in entry.resources]
        self._buffers = {
            _identifier(each.names[0] if each.names else f"buffer{index}"): each
            for index, each in enumerate(resources)
            if each.kind == "storage"
        }
        self._blocks = [each for each in resources if each.kind != "storage"]

    def lines(self) -> Iterator[str]:
        singles = {name: each for name, each in self._buffers.items() if each.length is None}
        inputs = [name for name, each in singles.items() if not each.writable]
        outputs = [name for name, each in singles.items() if each.writable]
        yield f"def {self._name}_reference({', '.join(f'{name}: np.ndarray' for name in inputs)}):"
        what = " and ".join(outputs) or "the result"
        yield f'    raise NotImplementedError("TODO: compute {what} with numpy")\n\n'
        yield from self._decorator()
        yield f"def {self._name}(case: sk.Case, n: int) -> None:"
        for name, resource in self._buffers.items():
            yield f"    {name} = {_buffer(resource)}"
        yield from self._dispatch()
        results = outputs or [f"{name}[0]" for name in self._buffers.keys() - singles.keys()]
        compared = results[0] if len(results) == 1 else f"({', '.join(results)})"
        yield f"    case.expect({', '.join([compared, f'{self._name}_reference', *inputs])})"

    def _decorator(self) -> Iterator[str]:
        source = self._source
        yield "@sk.kernel("
        yield f"    {_quoted(source.path.name)},"
        yield '    shapes={"n": sk.dim(1, 1000)},  # TODO: one argument for each size that varies'
        if source.defines:
            yield f"    defines={json.dumps(source.defines)},"
        if source.include:
            folders = [os.path.relpath(folder, source.path.parent) for folder in source.include]
            yield f"    include={json.dumps(folders)},"
        yield ")"

    def _dispatch(self) -> Iterator[str]:
        width, *_ = size = self._entry.workgroup_size
        yield "    case.dispatch("
        yield f"        {_quoted(self._entry.name)},"
        groups = f"(n + {width - 1}) // {width}" if width > 1 else "n"
        yield f"        groups={groups},  # TODO: the workgroup size is {size}"
        yield "        bind={"
        for name, resource in self._buffers.items():
            yield f"            {_key(resource)}: {name},"
        for block in self._blocks:
            named = (
                [(_quoted(m.name), m.layout) for m in block.layout.members] if block.loose else []
            )
            for key, layout in named or [(_key(block), block.layout)]:
                yield from _field(key, layout, depth=3)
        yield "        },"
        if constants := self._artifact.constants:
            values = (
                f"{_quoted(each.name) if each.name else each.id}: "
                f"{1 if each.default is None else each.default}"
                for each in constants
            )
            yield f"        constants={{{', '.join(values)}}},"
        yield "    )"


def _buffer(resource: Resource) -> str:
    layout = resource.layout
    while len(layout.members) == 1:
        layout = layout.members[0].layout
    dtypes = set(scalars(layout))
    raw = "uint8" if (layout.stride or layout.size) % 4 else "uint32"
    dtype = dtypes.pop() if len(dtypes) == 1 else raw
    width = 4 if dtype == "bool" else int(re.sub(r"\D", "", dtype)) // 8
    if layout.kind == "array" and layout.count is None:
        across = layout.stride // width
        shape = "(n,)" if across == 1 else f"(n, {across})"
    else:
        shape = f"({max(1, layout.size // width)},)"
    arguments = shape if dtype == "float32" else f'{shape}, "{dtype}"'
    if resource.length is not None:
        made = f"case.random({arguments})"
        made = f"case.state({made})" if resource.writable else made
        count = resource.length or _UNSIZED_LENGTH
        return f"[{made} for _ in range({count})]  # TODO: an array of buffers"
    if resource.writable:
        return f"case.output({arguments})  # TODO: case.state(array) if the shader reads it too"
    return f"case.random({arguments})  # {describe(layout)}"


def _field(key: str, layout: Layout, depth: int) -> Iterator[str]:
    indent = "    " * depth
    if layout.members and all(member.name for member in layout.members):
        yield f"{indent}{key}: {{"
        for member in layout.members:
            yield from _field(_quoted(member.name), member.layout, depth + 1)
        yield f"{indent}}},"
    else:
        value = _value(layout, is_size=bool(_SIZE_FIELD.match(key.strip('"'))))
        yield f"{indent}{key}: {value},  # TODO: {describe(layout)}"


def _value(layout: Layout, is_size: bool = False) -> str:
    if layout.element:
        item, count = _value(layout.element), layout.count or 1
        return (
            f"[{', '.join([item] * count)}]"
            if (flat_count(layout) or 5) <= 4
            else f"[{item}] * {count}"
        )
    if layout.members and all(member.name for member in layout.members):
        return (
            "{" + ", ".join(f"{_quoted(m.name)}: {_value(m.layout)}" for m in layout.members) + "}"
        )
    if layout.members:
        return f"[{', '.join(_value(member.layout) for member in layout.members)}]"
    if layout.dtype == "bool":
        return "False"
    return "1.0" if "float" in str(layout.dtype) else "n" if is_size else "1"


def _key(resource: Resource) -> str:
    return _quoted(resource.names[0]) if resource.names else repr(resource.address or "push")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text)
    name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name
