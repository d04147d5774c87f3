"""Names that read well in the emitted code."""

import re

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower.uniformity import AGREED
from shaderkit.spirv import reflect

_NAGA_PREFIXES = ("_group", "_immediates")
"""In GLSL naga puts `gen_` before these, and NVIDIA refuses the double underscore."""
_TAKEN = {
    "glsl": re.compile(r"GL_|VULKAN$"),
    "hlsl": re.compile(r"Construct|ZeroValue|NagaBufferLength"),
}
"""Predefined macros, and the functions that naga adds without looking."""


def tidy(context: LoweringContext) -> None:
    """glslang appends a function's signature to its name, and Slang leaves some things unnamed."""
    editor = context.editor
    for variable in editor.variables("Input"):
        if not editor.name(variable.id):
            editor.set_name(str(editor.decoration("BuiltIn", variable.id)), variable.id)
    for buffer in reflect.buffers(editor):
        if editor.name(buffer.block, 0) in ("", "__member0"):
            editor.set_name("data", buffer.block, 0)
    for function in editor.module.functions:
        if "(" in (name := editor.name(function.id)):
            editor.set_name(name.partition("(")[0], function.id)
    taken = _TAKEN.get(context.request.target)
    for *target, name in [inst.args for inst in editor.module.names]:
        if AGREED in name:  # the WGSL back end finds its own variable by this name
            editor.set_name("agreed", *target)
        elif name.startswith(_NAGA_PREFIXES):
            editor.set_name(name.lstrip("_"), *target)
        elif taken and taken.match(name):
            editor.set_name(f"own_{name}", *target)
