"""Metal's shading language, under a header that says how to compile and bind it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shaderkit.compile.back import common, native
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.program import unsupported
from shaderkit.errors import ToolError
from shaderkit.model.artifact import Artifact, BufferSizes
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor

_OPTIONS = ("-fno-fast-math",)
"""By default Metal assumes that no value is infinite or NaN."""
_BUFFER_INDICES = 31
_UNBOUND = re.compile(r"(\w+) \[\[user\(fake0\)\]\]")
_KERNEL = re.compile(r"(\bkernel void (\w+)\(\n)((?:[ ,] .*\n)*)\) \{\n")
_SIZES = re.compile(r"struct _mslBufferSizes \{\n((?:.*;\n)*?)\};\n\n")
_SIZES_ARGUMENT = re.compile(
    r"(\s*,\s*)?(constant _mslBufferSizes& )?\b_buffer_sizes\b( \[\[.*\]\])?(?=\s*[,)])"
)
_WEAK_EXCHANGE = re.compile(
    r"    bool swapped = (metal::atomic_compare_exchange_weak_explicit\(\s*atomic_ptr, &cmp,[^;]*;)"
)
_BALLOT = re.compile(r"(\(uint64_t\)metal::simd_ballot\(.*\)), 0, 0, 0\);")
"""naga keeps only the first 32 lanes."""


def emit(context: LoweringContext) -> Artifact:
    needs, editor = native.lowered(context), context.editor
    indices = _name_buffers(editor)
    text = common.through_naga(context, editor.module, "out.metal", ["--metal-version", "2.4"])
    if any(inst.op == "AtomicCompareExchange" for inst in graph.body(editor.module)):
        text = context.program.rewrites.record("repair-msl", text, _with_strong_exchanges(text))
    wide = _BALLOT.sub(r"as_type<metal::uint2>(\1), 0, 0);", text)
    text = context.program.rewrites.record("repair-msl", text, wide)
    sizes = None
    if any(inst.op == "ArrayLength" for inst in graph.body(editor.module)):
        sizes = BufferSizes(max(indices.values()) + 1, _sized_buffers(editor, text))
        indices["_buffer_sizes"] = sizes.binding
    else:
        text = _SIZES_ARGUMENT.sub("", _SIZES.sub("", text))
    if (count := max(indices.values(), default=0) + 1) > _BUFFER_INDICES:
        raise unsupported(f"it needs {count} buffers, and Metal binds {_BUFFER_INDICES}", None)
    text = _UNBOUND.sub(lambda found: f"{found[1]} [[buffer({indices[found[1]]})]]", text)
    text = _KERNEL.sub(
        _with_own_threadgroup_memory, native.without_serial_zeroing(text, " kernel void ")
    )
    artifact = native.described(context, ".metal", needs, re.findall(r"\bkernel void (\w+)", text))
    artifact = replace(artifact, compiler_options=_OPTIONS, buffer_sizes=sizes)
    return native.with_code(artifact, _header(artifact), text)


def _name_buffers(editor: Editor) -> dict[str, int]:
    """naga cannot be told indices, so they are filled in by name: one that it leaves alone."""
    indices = {}
    for buffer in reflect.buffers(editor):
        index = editor.decoration("Binding", buffer.variable)
        stem = re.sub(r"[^A-Za-z0-9]+", "_", editor.name(buffer.variable)).strip("_0123456789")
        name = f"{stem or 'data'}_{index}_buffer"
        editor.set_name(name, buffer.variable)
        indices[name] = index
    return indices


def _with_strong_exchanges(text: str) -> str:
    """SPIR-V's compare-exchange never fails spuriously, as Metal's may."""

    def retried(found: re.Match[str]) -> str:
        attempt = found[1].replace("\n", "\n    ")
        return (
            "    const auto expected = cmp;\n    bool swapped;\n"
            f"    do {{\n        swapped = {attempt}\n    }} while (!swapped && cmp == expected);"
        )

    text, count = _WEAK_EXCHANGE.subn(retried, text)
    if not count:
        raise ToolError("this naga writes a compare-exchange in a way that shaderkit does not know")
    return text


def _sized_buffers(editor: Editor, text: str) -> tuple[int, ...]:
    """naga has a member for each buffer that ends in a runtime-sized array, in their order."""
    indices = tuple(
        editor.decoration("Binding", buffer.variable)
        for buffer in reflect.buffers(editor)
        if editor[editor.part(buffer.block, -1)].op == "TypeRuntimeArray"
    )
    declared = _SIZES.search(text)
    if declared is None or declared[1].count(";") != len(indices):
        raise ToolError(
            "this naga passes the sizes of buffers in a way that shaderkit does not know"
        )
    return indices


def _with_own_threadgroup_memory(kernel: re.Match[str]) -> str:
    """naga makes it arguments, whose lengths a host would have to set."""
    arguments = [line[2:] for line in kernel[3].splitlines()]
    shared = [argument for argument in arguments if argument.startswith("threadgroup ")]
    rest = "\n, ".join(argument for argument in arguments if argument not in shared)
    variables = "".join(f"    {argument.replace('&', '')};\n" for argument in shared)
    return f"{kernel[1]}  {rest}\n) {{\n{variables}"


def _header(artifact: Artifact) -> Iterator[str]:
    yield f"Compile as Metal 2.4 or later, with {' '.join(artifact.compiler_options)}."
    for entry in artifact.entry_points:
        yield f"{entry.symbol}: threadgroups of {' x '.join(map(str, entry.workgroup_size))}"
    for resource in artifact.resources:
        for name, slot in native.named_slots(resource):
            yield f"buffer({slot.binding}): {name}"
    if sizes := artifact.buffer_sizes:
        listed = ", ".join(f"buffer({index})" for index in sizes.buffers)
        yield f"buffer({sizes.binding}): one uint each, the size in bytes of {listed}"
