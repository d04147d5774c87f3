"""Finds what a device may do otherwise and the simulator does not try, to warn of it.

Many right kernels lean on these, and pass on most devices, so they are no findings.
"""

from collections.abc import Iterator

from shaderkit.files import shown
from shaderkit.sim.ir.nodes import COPY, Loop, Shader, Step, steps_in, walk
from shaderkit.sim.ir.operations import Atomic
from shaderkit.spirv.module import Id, Module

_RELAXED = (
    "this is `mediump` or `lowp`, which a mobile GPU may compute in float16, and `sim` does not; "
    "write `highp`, or `float16_t` to have it checked"
)
_ROUND = (
    "`round` may take a half either way, and `sim` takes it to the even number; "
    "write `roundEven` if that matters"
)
_WEAK = (
    "`atomicCompareExchangeWeak` may fail although the values are equal, and on `sim` it never "
    "does; try again in a loop while `exchanged` is false and `old_value` is the expected one"
)


def caveats(shader: Shader, module: Module) -> tuple[str, ...]:
    """Each kind at its first line. The shader has no dead code left."""
    found: dict[str, str] = {}
    for step, text in (*_inexact(shader, module), *_weak_exchanges(shader)):
        place = f"{shown(step.line.file)}:{step.line.line}: " if step.line else ""
        found.setdefault(text, place + text)
    return tuple(found.values())


def _id(step: Step) -> Id | None:
    return step.line.instruction.id if step.line and step.line.instruction else None


def _inexact(shader: Shader, module: Module) -> Iterator[tuple[Step, str]]:
    if shader.language not in ("glsl", "spirv"):
        return
    relaxed = {each.args[0] for each in module.decorations if each.args[1] == "RelaxedPrecision"}
    for step in steps_in(shader.body):
        if step.op == "Round":
            yield step, _ROUND
        # What `unpackHalf2x16` gives is `mediump` and exact: only arithmetic counts.
        elif relaxed and isinstance(step.op, str) and _id(step) in relaxed:
            floats = all(x.dtype.kind == "f" for x in (*step.operands, *step.results))
            if floats and step.op not in (COPY, "Convert"):
                yield step, _RELAXED


def _weak_exchanges(shader: Shader) -> Iterator[tuple[Step, str]]:
    """Those outside any loop, and those whose `exchanged`, a comparison of naga's, is unused."""
    exchanges = [
        step
        for step in (steps_in(shader.body) if shader.language == "wgsl" else ())
        if isinstance(step.op, Atomic) and step.op.operator == "CompareExchange"
    ]
    if not exchanges:
        return
    loops = [node for node in walk(shader.body) if isinstance(node, Loop)]
    tests = (step.line for step in steps_in(loops) if step.op == "IEqual")
    tested = {line.instruction.args[0] for line in tests if line and line.instruction}
    yield from ((x, _WEAK) for x in exchanges if _id(x) not in tested)
