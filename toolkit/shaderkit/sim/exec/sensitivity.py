"""Which of a device's freedoms can make a difference to a shader."""

from shaderkit.model.behaviour import Freedom
from shaderkit.sim.exec.alu.rough import freedoms_of, use_of
from shaderkit.sim.ir.dtypes import F16
from shaderkit.sim.ir.nodes import COPY, Shader, steps_in
from shaderkit.sim.ir.operations import Atomic, Builtin, SubgroupOperation


def sensitivity(shader: Shader) -> frozenset[Freedom]:
    found: set[Freedom] = set()
    for step in steps_in(shader.body):
        op = step.op
        if any(x.dtype == F16 for x in step.operands):
            found.add("widened-float16")
        if isinstance(op, str):
            if op != COPY and step.operands[0].dtype.kind == "f":
                found |= freedoms_of(use_of(step))
        elif isinstance(op, Atomic):
            found |= {"reversed-atomics", "shuffled-atomics"}
            # Without atomics, workgroups that could tell their order have a race.
            if op.access.variable.space == "buffer":
                found |= {
                    "reversed-workgroups",
                    "shuffled-workgroups",
                    "late-workgroup",
                    "starvation",
                }
        elif isinstance(op, SubgroupOperation) or (
            isinstance(op, Builtin) and "Subgroup" in op.name
        ):
            found |= {"partial-subgroups", "column-lanes"}
    if shader.subgroup_size:  # Vulkan gives cooperative matrices full subgroups
        found -= {"partial-subgroups", "column-lanes"}
    if shader.subgroup_size == 32:
        found.add("nvidia-matrix-layout")
    if shader.preserves_subnormals:
        found.discard("flushed-subnormals")
    if shader.language != "wgsl":  # elsewhere, such a clamp is undefined
        found.discard("median-clamp")
    return frozenset(found)
