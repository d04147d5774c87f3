"""Decodes one entry point of a module."""

from collections.abc import Mapping

from shaderkit.model.source import Language, Number
from shaderkit.sim.decode.context import DecodingContext
from shaderkit.sim.decode.functions import InlinedCall
from shaderkit.sim.ir.nodes import Shader
from shaderkit.spirv import reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Module


def decode(
    module: Module,
    symbol: str,
    constants: Mapping[str, Number],
    language: Language,
    widened: bool,
    subgroup_size: int,
    named: bool = False,
    profiled: bool = False,
) -> Shader:
    """`constants` are by their SpecId. With `widened`, float16 is held in 32 bits.

    Only cooperative matrices need the `subgroup_size`; it is 0 without them. With `named`, values
    keep their names, and `printf` is kept.
    """
    editor = Editor(module, {int(key): value for key, value in constants.items()})
    context = DecodingContext(editor, widened, named, profiled)
    entries = (i.args[1] for i in module.entry_points if i.args[0:3:2] == ["GLCompute", symbol])
    if (entry := next(entries, None)) is None:
        raise context.builder.unsupported(f"`{symbol}`, which is no compute entry point")
    shader = context.builder.shader
    shader.workgroup_size = reflect.workgroup_size(editor, entry)
    shader.language, shader.subgroup_size = language, subgroup_size
    modes = (mode.args[:2] for mode in module.execution_modes)
    shader.preserves_subnormals = [entry, "DenormPreserve"] in modes
    InlinedCall(context, context.functions[entry], (), None).decode()
    shader.body[:0] = context.prologue
    return shader
