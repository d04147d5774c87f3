"""Finds the variables whose contents decide which code runs, or which addresses it takes."""

from collections import defaultdict

from shaderkit.sim.ir.nodes import If, Shader, steps_in, walk
from shaderkit.sim.ir.operations import MemoryOperation
from shaderkit.sim.ir.types import Variable


def steering_variables(shader: Shader) -> set[Variable]:
    """Whatever may reach a condition or an index, through registers or memory, in any order."""
    sources: dict[int | Variable, list[int | Variable]] = defaultdict(list)
    pending: list[int | Variable] = [
        node.condition.key for node in walk(shader.body) if isinstance(node, If)
    ]
    for step in steps_in(shader.body):
        given: list[int | Variable] = [x.key for x in step.operands]
        if isinstance(step.op, MemoryOperation):
            variable = step.op.access.variable
            if variable.space != "private":
                pending += given[: len(step.op.access.axes)]
            if step.op.writes:
                sources[variable] += given
            given = [*given, variable]
        for result in step.results:
            sources[result.key] += given
    reached: set[int | Variable] = set()
    while pending:
        if (each := pending.pop()) not in reached:
            reached.add(each)
            pending += sources[each]
    return {each for each in reached if isinstance(each, Variable)}
