"""What the back ends share."""

import re
from collections.abc import Sequence

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import manager
from shaderkit.compile.lower.pipelines import PIPELINES
from shaderkit.compile.program import unsupported
from shaderkit.compile.tools import naga
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import Instruction, Module


def lower(context: LoweringContext) -> None:
    manager.run(context, PIPELINES[context.request.target])


def through_naga(
    context: LoweringContext, module: Module, output: str, options: Sequence[str] = ()
) -> str:
    plain = graph.clone(module)
    # naga goes by the instructions, and stops at any declaration that it has not heard of.
    plain.capabilities, plain.extensions = [Instruction("Capability", ["Shader"])], []
    plain.memory_model = [Instruction("MemoryModel", ["Logical", "GLSL450"])]
    plain.sources = []
    context.program.rewrites.append(f"naga-to-{context.request.target.removesuffix('-naga')}")
    try:
        arguments = ["--keep-coordinate-space", *options]
        return naga.translate(binary.write(plain), ".spv", output, arguments).decode()
    except naga.RejectionError as error:
        raise untranslatable(context, error.message) from None


def untranslatable(context: LoweringContext, reason: str) -> UnsupportedError:
    """The source is valid, so a tool that rejects its translation shows a gap, not a fault."""
    module, editor = context.editor.module, context.editor
    unknown = re.search(r"(?<=unknown instruction )\d+", reason)
    if unknown and (entry := tables()["Op"].by_number.get(int(unknown[0]))):
        reason = reason.replace(unknown[0], entry.name)
    words = set(re.findall(r"\w+", reason))
    places = [inst.location for inst in graph.body(module) if inst.op in words]
    places += [
        next((inst.location for inst in function.instructions() if inst.location), None)
        for function in module.functions
        if editor.name(function.id).partition("(")[0] in words
    ]
    message = f"it cannot be translated to {context.request.target}: {reason}"
    return unsupported(message, next(filter(None, places), None))
