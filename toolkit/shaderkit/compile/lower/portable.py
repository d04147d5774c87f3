"""Chooses the buffers and types that a target or device cannot take as they are declared."""

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import atomics, narrow, words
from shaderkit.spirv import graph
from shaderkit.spirv.editor import F16, ScalarType
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.reflect import BufferVariable

_IMMEDIATE_BYTES = 128
"""What every Vulkan device has for push constants."""


def _narrow_types(context: LoweringContext) -> list[ScalarType]:
    """Those that the target or the device lacks."""
    features = context.request.features
    lacking = [*narrow.INT8] if not features >= {"int8", "storage8"} else []
    lacking += narrow.INT16 if not features >= {"int16", "storage16"} else ()
    return lacking if "f16" in features else [*lacking, F16]


def widen(context: LoweringContext) -> None:
    narrow.widen(context.editor, _narrow_types(context))


def lay_out_buffers(context: LoweringContext, *, natural: bool) -> None:
    """Takes words for buffers of lacking types; with `natural`, for all that needs offsets."""
    lacking = _narrow_types(context) + [F16] * ("storage16" in context.lacking)
    editor = context.editor
    odd_atomics = atomics.needing_words(editor)

    def needs_words(aliases: list[BufferVariable]) -> bool:
        if any(editor.scalars_within(buffer.block).intersection(lacking) for buffer in aliases):
            return True
        layout = layout_of(editor, aliases[0].block)
        declarable = is_natural(layout, uniform=aliases[0].kind != "storage")
        return natural and (
            len(aliases) > 1 or aliases[0].variable in odd_atomics or not declarable
        )

    for binding, aliases in context.parts():
        for buffer in aliases:
            if not editor.name(buffer.variable) and binding.resource.names:
                editor.set_name(binding.label, buffer.variable)
    chosen = [(binding, aliases) for binding, aliases in context.parts() if needs_words(aliases)]
    redeclared = words.redeclare(editor, [aliases for _, aliases in chosen])
    for (binding, aliases), variable in zip(chosen, redeclared, strict=True):
        binding.parts[binding.parts.index([buffer.variable for buffer in aliases])] = [variable]
    for _, (buffer, *_) in list(context.parts()) if natural else ():
        if buffer.kind == "push" and not fits_immediates(context, buffer):
            graph.move(editor, buffer.variable, "Uniform")


def fits_immediates(context: LoweringContext, buffer: BufferVariable) -> bool:
    layout = layout_of(context.editor, buffer.block)
    is_narrow = any(scalar.bits < 32 for scalar in context.editor.scalars_within(buffer.block))
    return (
        "immediates" in context.request.features
        and layout.size <= _IMMEDIATE_BYTES
        and not is_narrow
    )
