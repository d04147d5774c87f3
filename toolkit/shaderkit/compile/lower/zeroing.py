"""Zeroes workgroup memory as WGSL promises: with every invocation, and only where it shows."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from shaderkit.compile.lower.first_writes import written_before_read
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Routine, Value, prepend
from shaderkit.spirv.constants import count
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import Path, member_path
from shaderkit.spirv.module import Id, Instruction


@dataclass(frozen=True)
class ZeroedRegion:
    """All the scalars, vectors or matrices at one path of a variable."""

    variable: Id
    path: Path
    types: tuple[Id, ...]
    """The type before each step, and the last after them."""
    atomic: bool

    def lengths(self, editor: Editor) -> list[int]:
        steps = zip(self.path, self.types, strict=False)
        return [count(editor, type) for step, type in steps if step is None]


def regions_to_zero(editor: Editor, entry: Id, *, sizes_fixed: bool = True) -> list[ZeroedRegion]:
    """What an entry point may read of its zero-initialized variables before writing it."""
    variables = {inst.id for inst in editor.variables("Workgroup") if len(inst.args) > 1}
    if not variables:
        return []
    reads = _reads(editor, entry, variables)
    needed = {variable for variable, _, _ in reads}
    if sizes_fixed and needed:
        needed -= written_before_read(editor, entry, needed)
    regions = []
    for variable in sorted(needed):
        for path, types in _leaves(editor, editor.pointee(variable)):
            kinds = {atomic for v, p, atomic in reads if v == variable and p == path[: len(p)]}
            if kinds:
                regions.append(ZeroedRegion(variable, path, types, True in kinds))
    return regions


def _leaves(editor: Editor, type: Id) -> Iterator[tuple[Path, tuple[Id, ...]]]:
    op = editor[type].op
    if op not in ("TypeStruct", "TypeArray"):
        yield (), (type,)
        return
    for step in range(count(editor, type)) if op == "TypeStruct" else [None]:
        for path, types in _leaves(editor, editor.part(type, step or 0)):
            yield (step, *path), (type, *types)


def _reads(editor: Editor, entry: Id, variables: set[Id]) -> set[tuple[Id, Path, bool]]:
    """A pointer that is passed to a function counts as read."""
    reads = set()
    for function in graph.reachable(editor.module, entry):
        for inst in function.instructions():
            if inst.op in (*graph.CHAINS, "Store", "AtomicStore"):
                continue
            for access in (graph.trace(editor, used) for used in inst.used_ids()):
                if access.root in variables:
                    path = member_path(editor, access)
                    reads.add((access.root, path, inst.op.startswith("Atomic")))
    return reads


def zero_in_parallel(editor: Editor) -> None:
    """Replaces the null initializers, which few drivers take."""
    for entry in editor.module.entry_points:
        if regions := regions_to_zero(editor, entry.args[1]):
            code = Code(editor)
            code.call(_zeroing_function(editor, entry, regions))
            prepend(graph.reachable(editor.module, entry.args[1])[0], code)
    for variable in editor.variables("Workgroup"):
        del variable.args[1:]


def _zeroing_function(editor: Editor, entry: Instruction, regions: list[ZeroedRegion]) -> Id:
    invocations = math.prod(reflect.workgroup_size(editor, entry.args[1]))
    code = Routine(editor, "zero_workgroup_memory", editor.void)
    first = code.builtin("LocalInvocationIndex", "local_index")
    for region in regions:
        lengths = region.lengths(editor)
        total = math.prod(lengths)
        with ExitStack() as scope:
            index = first
            if total > invocations:
                index = scope.enter_context(
                    code.counting(first, code.uint(total), code.uint(invocations))
                )
            elif total < invocations:
                scope.enter_context(code.when(first.test("ULessThan", total)))
            places = iter(_digits(index, lengths))
            indices = [next(places) if step is None else code.uint(step) for step in region.path]
            code.do("Store", code.chain(region.variable, indices), editor.null(region.types[-1]))
    scope_id = editor.uint(reflect.WORKGROUP_SCOPE)
    semantics = editor.uint(reflect.ACQUIRE_RELEASE | reflect.WORKGROUP_MEMORY)
    code.do("ControlBarrier", scope_id, scope_id, semantics)
    return code.finish()


def _digits(index: Value, lengths: list[int]) -> list[Value]:
    """A flat index as one index for each of some nested arrays."""
    digits = [index // math.prod(lengths[level + 1 :]) for level in range(len(lengths))]
    return [d.apply("UMod", lengths[level]) if level else d for level, d in enumerate(digits)]
