"""Finds the loads of which the source asks for only a part, as in `v[i].xy`.

Compilers load the whole there, and pick from it at once.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem

from shaderkit.sim.decode.builder import Tree, flatten
from shaderkit.sim.ir.nodes import Operand
from shaderkit.spirv.module import Id, Instruction, Module

Parts = list[tuple[int, ...]]
"""Each as the indices that lead to it."""


def swizzled_loads(module: Module) -> dict[Id, Parts]:
    code = [inst for function in module.functions for inst in function.instructions()]
    users: dict[Id, list[Instruction]] = defaultdict(list)
    for inst in code:
        for used in inst.args:
            if isinstance(used, Id):
                users[used].append(inst)
    loads = ((inst.id, _parts(inst, users)) for inst in code if inst.op == "Load")
    return {id_: parts for id_, parts in loads if () not in parts}


def _parts(value: Instruction, users: Mapping[Id, Sequence[Instruction]]) -> Parts:
    parts: Parts = []
    for user in users[value.id]:
        is_at_once = user.location == value.location
        if is_at_once and user.op == "CompositeExtract":
            parts += [(*user.args[1:], *rest) for rest in _parts(user, users)]
        elif is_at_once and user.op == "VectorShuffle" and user.args[0] == user.args[1]:
            parts += [(component,) for component in user.args[2:]]
        else:
            return [()]
    return parts or [()]


def left_out(value: Tree, parts: Parts) -> set[Operand]:
    picked = (reduce(getitem, rest, value[first % len(value)]) for first, *rest in parts)
    return set(flatten(value)).difference(*map(flatten, picked))
