"""SPIR-V for Vulkan, and for the simulator."""

from copy import copy, deepcopy
from dataclasses import replace

from shaderkit.compile.back import common
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import bindings, features
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError
from shaderkit.model.artifact import Artifact
from shaderkit.spirv import binary, graph
from shaderkit.spirv.module import Location
from shaderkit.spirv.requirements import requirements


def emit(context: LoweringContext) -> Artifact:
    """The simulator gets the source's own code, with lines of the staged files."""
    common.lower(context)
    needs = context.require(features.declared(context))
    data = _validated(context, lines=context.request.target == "sim")
    artifact = context.artifact({".spv": data}, needs)
    if context.request.target == "sim":
        return artifact
    return replace(artifact, requirements=requirements(context.editor))


def snapshot(context: LoweringContext) -> Artifact:
    """The module as it is between two passes, for the simulator. Nothing validates it."""
    now = copy(context)
    now.program, now.bindings = context.program.copy(), deepcopy(context.bindings)
    bindings.use_storage_class(now.editor)
    bindings.assign_descriptors(now)
    return now.artifact({".spv": binary.write(graph.ordered(now.editor.module))}, ())


def _validated(context: LoweringContext, *, lines: bool) -> bytes:
    data = binary.write(context.editor.module, lines=lines)
    if objection := spirv_tools.objection(data):
        # naga has passed a WGSL source already, where glslang leaves some checks to spirv-val.
        raise (
            common.untranslatable(context, objection)
            if context.program.wgsl
            else CompileError(objection)
        )
    return data


def with_author_lines(data: bytes, staged: StagedSources) -> bytes:
    module = binary.read(data)
    locations = {inst.location for inst in graph.body(module) if inst.location}
    places = {place: staged.locate(place.file, place.line) for place in locations}
    for inst in graph.body(module):
        if inst.location:
            file, line = places[inst.location]
            inst.location = Location(file, line) if line else None
    module.sources = [inst for inst in module.sources if inst.args[0] not in staged.files]
    return binary.write(module, lines=True)
