"""Names that read well in the emitted code."""

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower.uniformity import AGREED
from shaderkit.spirv import reflect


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
    for inst in list(editor.module.names):
        if inst.op == "Name" and AGREED in inst.args[1]:  # the back end finds its own by name
            editor.set_name("agreed", inst.args[0])
