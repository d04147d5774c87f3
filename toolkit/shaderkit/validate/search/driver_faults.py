"""Faults that drivers are known to have, and that no translation works round."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shaderkit.compile.lower import barriers, uniformity
from shaderkit.compile.lower.flow import scopes_of
from shaderkit.model.artifact import Artifact
from shaderkit.model.result import Finding
from shaderkit.run.runner import BackendRunner
from shaderkit.spirv import binary, graph
from shaderkit.spirv.constants import is_constant
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Function, Id, Instruction

_DRIVERS = {
    "lavapipe": ("vulkan", "llvmpipe"),
    "NVIDIA's Vulkan driver": ("vulkan", "(?!.*Mesa).*NVIDIA"),
    "NVIDIA's OpenGL driver": ("egl", "(?!.*Mesa).*NVIDIA"),
}
"""The API of each, and how the description of its devices starts."""


@dataclass(frozen=True)
class DriverFault:
    driver: str
    what: str
    find: Callable[[Editor], Iterator[Instruction]]
    """The code that brings it out, in the source's own module."""
    log: str | None = None
    """What the driver's compiler prints. Without that, the symptom is a wrong result."""
    in_kept_text: bool = False
    """Whether it spares GLSL that was translated."""

    def is_on(self, runner: BackendRunner) -> bool:
        api, start = _DRIVERS[self.driver]
        return runner.backend.api == api and bool(re.match(start, runner.device.description))

    def looks_like(self, finding: Finding, rewrites: tuple[str, ...]) -> bool:
        if self.in_kept_text and "opengl-layouts" not in rewrites:
            return False
        if self.log:
            return finding.kind == "compile" and self.log in finding.message
        return finding.kind in ("mismatch", "unwritten")

    def diagnosis(self, simulated: Artifact) -> str | None:
        """`None` unless the module has the code that brings it out."""
        inst = next(self.find(Editor(binary.read(simulated.files[".spv"]))), None)
        if inst is None:
            return None
        place = f" ({Path(inst.location.file).name}:{inst.location.line})" if inst.location else ""
        return f"the driver is at fault: {self.driver} is known to {self.what}{place}"


def _storage(editor: Editor, pointer: Id) -> str:
    return str(editor[editor[pointer].type].args[0])


def _partly_reached_subgroup_barriers(editor: Editor) -> Iterator[Instruction]:
    flat = Editor(uniformity.flattened(editor.module))
    for analysis in uniformity.analyses(flat):
        for label, inst in analysis.barriers():
            varies = analysis.control[label] == uniformity.Level.VARYING
            if varies and barriers.is_subgroup_barrier(flat, inst):
                yield inst


def _overwritten_loads(editor: Editor, storage: str, between: str = "") -> Iterator[Instruction]:
    """Loads that are followed by an operation `between`, and then a store to their variable."""
    for function in editor.module.functions:
        stored: set[Id] = set()
        beyond = set[Id]() if between else stored
        for inst in reversed(list(function.instructions())):
            if inst.op == between:
                beyond |= stored
            elif inst.op in ("Load", "Store") and _storage(editor, inst.args[0]) == storage:
                root = graph.trace(editor, inst.args[0]).root
                if inst.op == "Store":
                    stored.add(root)
                elif root in beyond:
                    yield inst


def _private_matrix_copies(editor: Editor) -> Iterator[Instruction]:
    return (x for x in _overwritten_loads(editor, "Private") if editor[x.type].op == "TypeMatrix")


def _fixed_shared_loads(editor: Editor) -> Iterator[Instruction]:
    for load in _overwritten_loads(editor, "Workgroup", "ControlBarrier"):
        if all(is_constant(editor[index]) for index in graph.trace(editor, load.args[0]).indices):
            yield load


def _chosen_lanes(editor: Editor) -> Iterator[tuple[Instruction, Id]]:
    """Each access by a run-time index, with the type that the index goes into."""
    for inst in graph.body(editor.module):
        if inst.op == "VectorExtractDynamic":
            yield inst, editor[inst.args[0]].type
        elif inst.op == "AccessChain" and inst.args[1:] and not is_constant(editor[inst.args[-1]]):
            yield inst, editor.type_at(inst.args[0], inst.args[1:-1])


def _indexed_short_vectors(editor: Editor) -> Iterator[Instruction]:
    loads = (inst for inst in graph.body(editor.module) if inst.op == "Load")
    copied = {inst.type for inst in loads if _storage(editor, inst.args[0]) == "Uniform"}
    for inst, type_ in _chosen_lanes(editor):
        scalar = editor.scalar(type_)
        if type_ in copied and editor.lanes(type_) == 4 and scalar and scalar.dtype == "uint16":
            yield inst


def _runtime_arrays(editor: Editor) -> Iterator[Instruction]:
    return (inst for inst in editor.module.globals if inst.op == "TypeRuntimeArray")


def _writes_parameter(editor: Editor, function: Function) -> bool:
    stores = (inst for inst in function.instructions() if inst.op == "Store")
    return any(
        editor[graph.trace(editor, x.args[0]).root].op == "FunctionParameter" for x in stores
    )


def _jumps_beside_inout(editor: Editor) -> Iterator[Instruction]:
    for function in editor.module.functions:
        for block, scope in scopes_of(function).items() if function.parameters else ():
            last = block.instructions[-1]
            returns = scope.switch and last.op.startswith("Return")
            ends_do_loop = scope.loop and scope.loop.args[1] == block.label and last.args[1:]
            if (returns or ends_do_loop) and _writes_parameter(editor, function):
                yield last


KNOWN = (
    DriverFault(
        "lavapipe",
        "lose the writes after a subgroup barrier that only some subgroups reach",
        _partly_reached_subgroup_barriers,
    ),
    DriverFault(
        "NVIDIA's Vulkan driver",
        "let a copy of a private matrix see a later store to the original",
        _private_matrix_copies,
    ),
    DriverFault(
        "NVIDIA's Vulkan driver",
        "give stray upper bits for a run-time index into a u16vec4 copied from a uniform block",
        _indexed_short_vectors,
    ),
    DriverFault(
        "NVIDIA's OpenGL driver",
        "repeat a load of a fixed place in shared memory after a later barrier",
        _fixed_shared_loads,
        in_kept_text=True,
    ),
    DriverFault(
        "NVIDIA's OpenGL driver",
        "ignore a `return` in a `switch`, or a `do` loop's stores, beside an `inout` parameter",
        _jumps_beside_inout,
        in_kept_text=True,
    ),
    DriverFault(
        "NVIDIA's OpenGL driver",
        "refuse an index into a runtime-sized array that turns out to be constant",
        _runtime_arrays,
        log="C1068",
    ),
)
