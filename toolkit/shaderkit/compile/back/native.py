"""Metal's and Direct3D's languages. No compiler of theirs checks the result."""

import re

from shaderkit.compile.back import common
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import features
from shaderkit.model.artifact import Artifact, Feature
from shaderkit.spirv import reflect

NOT_VALIDATED = "not validated: no compiler for this language has checked it, and it has not run"
_UNBOUND = re.compile(r"(\w+) \[\[user\(fake0\)\]\]")


def _lowered(context: LoweringContext) -> frozenset[Feature]:
    common.lower(context)
    context.program.warnings.append(NOT_VALIDATED)
    return context.require(features.of_lowered_code(context.editor))


def _artifact(
    context: LoweringContext, suffix: str, text: str, needs: frozenset[Feature], kernel: str
) -> Artifact:
    names = re.findall(kernel, text)
    symbols = {entry.name: name for entry, name in zip(context.entry_points, names, strict=True)}
    return context.artifact({suffix: f"// {NOT_VALIDATED}\n{text}".encode()}, needs, symbols)


def emit_msl(context: LoweringContext) -> Artifact:
    needs, editor = _lowered(context), context.editor
    numbers = {}
    for buffer in reflect.buffers(editor):
        # naga cannot be told bindings, so they are filled in by name: one that it leaves alone.
        number = editor.decoration("Binding", buffer.variable)
        stem = re.sub(r"[^A-Za-z0-9]+", "_", editor.name(buffer.variable)).strip("_0123456789")
        name = f"{stem or 'data'}_{number}_buffer"
        editor.set_name(name, buffer.variable)
        numbers[name] = number
    sizes = max(numbers.values(), default=-1) + 1
    text = common.through_naga(context, editor.module, "out.metal", ["--metal-version", "2.4"])
    if "_buffer_sizes" in text:
        context.program.warnings.append(f"buffer({sizes}) takes `_mslBufferSizes`: sizes in bytes")
    text = _UNBOUND.sub(lambda m: f"{m[1]} [[buffer({numbers.get(m[1], sizes)})]]", text)
    return _artifact(context, ".metal", text, needs, r"\bkernel void (\w+)")


def emit_hlsl(context: LoweringContext) -> Artifact:
    needs, editor = _lowered(context), context.editor
    text = common.through_naga(context, editor.module, "out.hlsl", ["--shader-model", "62"])
    return _artifact(context, ".hlsl", text, needs, r"\[numthreads\(.*\)\]\s*void (\w+)")
