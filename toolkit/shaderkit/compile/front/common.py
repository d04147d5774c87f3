"""What the front ends share, once they have SPIR-V."""

from shaderkit.compile.front.opaque import refuse_nested_arrays, refuse_opaque_types
from shaderkit.compile.program import Program, chosen_value
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources, not_compute
from shaderkit.errors import NoEntryPointError
from shaderkit.model.artifact import Constant
from shaderkit.model.source import Number
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.constants import default
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Location, Module


def compute_only(module: Module, staged: StagedSources) -> Editor:
    """Drops the entry points of other stages, and refuses what is out of scope."""
    stages = {entry.args[2]: entry.args[0] for entry in module.entry_points}
    kernels = [name for name, stage in stages.items() if stage == "GLCompute"]
    if not kernels:
        other = next((str(stage).lower() for stage in stages.values()), None)
        raise NoEntryPointError(not_compute(other) if other else "it has no compute entry point")
    editor = Editor(module)
    if len(kernels) < len(stages):
        graph.keep_entry_points(module, kernels)
        graph.prune(editor)
    refuse_opaque_types(editor, staged)
    refuse_nested_arrays(editor, staged)
    return editor


def program_of(staged: StagedSources, module: Module, request: BuildRequest) -> Program:
    """For a module whose constants are specialization constants."""
    editor = compute_only(module, staged)
    constants: dict[int, Constant] = {}
    specialization: dict[int, Number] = {}
    # glslang declares the constant of a workgroup size a second time, with no name.
    for inst in sorted(module.globals, key=lambda inst: not editor.name(inst.id)):
        number, scalar = editor.decoration("SpecId", inst.id), editor.scalar(inst.type)
        if number is None or scalar is None:
            continue
        name, declared = editor.name(inst.id) or None, default(editor, inst)
        if (value := chosen_value(request.constants, name, number, scalar)) is not None:
            specialization[number] = value
        constants.setdefault(number, Constant(name, number, scalar.dtype, declared, None, None))
    editor.specialization = specialization
    listed = [
        Constant(c.name, number, c.dtype, c.default, None, specialization.get(number, c.default))
        for number, c in sorted(constants.items())
    ]
    warnings = [
        f"unless it is set, {constants[number].name} is {constants[number].default} in the code "
        f"but {default(editor, editor[size])} as the workgroup size"
        for size in reflect.workgroup_size_ids(editor, module.entry_points[0].args[1])
        if (number := editor.decoration("SpecId", size)) in constants.keys() - specialization.keys()
        and constants[number].default != default(editor, editor[size])
    ]
    warnings += _shared_ids(editor)
    places = {entry.args[2]: _place_of(module, entry.args[1]) for entry in module.entry_points}
    return Program(staged, editor, listed, entry_places=places, warnings=warnings)


def _shared_ids(editor: Editor) -> list[str]:
    """A host that sets such an id sets both, and one that does not leaves each its default."""
    sharing: dict[int, list[str]] = {}
    for inst in editor.module.globals:
        number, name = editor.decoration("SpecId", inst.id), editor.name(inst.id)
        if number is not None and name and number not in editor.specialization:
            sharing.setdefault(number, []).append(f"{name} = {default(editor, inst)}")
    return [
        f"the specialization constants {' and '.join(constants)} share the id {number}, "
        "so setting one sets the other"
        for number, constants in sharing.items()
        if len(constants) > 1
    ]


def _place_of(module: Module, start: Id) -> Location | None:
    function = graph.reachable(module, start)[0]
    return next(
        (x.location for x in (function.header, *function.instructions()) if x.location), None
    )


def staged_name(path: str) -> str:
    """Compilers put their working folder before it."""
    return path.replace("\\", "/").rpartition("/")[2]


def use_staged_names(module: Module) -> None:
    for inst in module.instructions():
        if inst.location:
            inst.location = Location(staged_name(inst.location.file), inst.location.line)
    graph.drop_source_text(module)
