"""Prebuilt SPIR-V."""

from shaderkit.compile.declared import is_nagas
from shaderkit.compile.front.common import program_of
from shaderkit.compile.lower import naga_output
from shaderkit.compile.program import Program
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Location, Module

_DEBUG_INFO = "NonSemantic.Shader.DebugInfo"
_DEBUG_LINE = 103


def load(staged: StagedSources, request: BuildRequest) -> Program:
    data = staged.files[staged.main]
    module = binary.read(data)
    called = {
        inst.args[0] for inst in graph.body(module) if inst.op == "FunctionCall" and inst.args
    }
    called |= {function for entry in module.entry_points for function in entry.args[1:2]}
    if not module.functions or not called <= {function.id for function in module.functions}:
        raise CompileError("not a valid SPIR-V module: it is truncated, and functions are missing")
    if _is_for_opengl(module):
        raise CompileError("this is SPIR-V for OpenGL; compile it for Vulkan, or pass its source")
    # Everything after this may take the module's structure on trust.
    objection = spirv_tools.objection(data)
    if objection and "explicit layout" in objection and is_nagas(module):
        editor = Editor(module)
        naga_output.strip_workgroup_layouts(editor)
        graph.prune(editor, keep=[inst.id for inst in module.globals if inst.op == "Variable"])
        objection = spirv_tools.objection(binary.write(module))
    if objection:
        raise CompileError(objection)
    if any(inst.op == "DecorationGroup" for inst in module.decorations):
        module = spirv_tools.optimized(module, "--flatten-decorations")
    _use_debug_lines(module)
    return program_of(staged, module, request)


def _use_debug_lines(module: Module) -> None:
    """`glslang -gVS` and `slangc -g` give lines as extended instructions, not as `OpLine`."""
    definitions = module.definitions()
    sets = {inst.id for inst in module.imports if inst.args[0].startswith(_DEBUG_INFO)}
    for function in module.functions if sets else ():
        place = None
        for inst in function.instructions():
            if inst.op == "ExtInst" and inst.args[0] in sets and inst.args[1] == _DEBUG_LINE:
                source, line = (definitions[operand] for operand in inst.args[2:4])
                place = Location(definitions[source.args[2]].args[0], line.args[0])
            inst.location = place or inst.location


def _is_for_opengl(module: Module) -> bool:
    located = {inst.args[0] for inst in module.decorations if inst.args[1:2] == ["Location"]}
    return any(inst.id in located and inst.args == ["UniformConstant"] for inst in module.globals)
