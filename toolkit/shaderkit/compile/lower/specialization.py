"""Fixes specialization constants where the target cannot keep them."""

from collections.abc import Collection
from typing import Any

from shaderkit.compile.context import LoweringContext
from shaderkit.errors import SpecError
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.constants import count, evaluate
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction

_LEAVES = ("SpecConstant", "SpecConstantTrue", "SpecConstantFalse")
_CONSTANT_OPERANDS = ("Variable", "Barrier", "Atomic", "GroupNonUniformBroadcast", "QuadBroadcast")


def _sources(editor: Editor) -> dict[Id, frozenset[int]]:
    """For each specialization constant or expression, the SpecIds that it depends on."""
    sources: dict[Id, frozenset[int]] = {}
    for inst in editor.module.globals:
        if inst.op.startswith("SpecConstant"):
            own = editor.decorations(inst.id).get("SpecId", ())
            sources[inst.id] = frozenset(own).union(*(sources.get(u, ()) for u in inst.used_ids()))
    return sources


def _overridable(editor: Editor) -> set[int]:
    """The constants that only feed run-time arithmetic, which WGSL can keep as overrides."""
    module, sources = editor.module, _sources(editor)
    fixed = [
        size for e in module.entry_points for size in reflect.workgroup_size_ids(editor, e.args[1])
    ]
    owners: dict[frozenset[int], Id] = {}  # WGSL lets no two overrides share an id
    for inst in module.globals:
        scalar = editor.scalar(inst.type)
        if not inst.op.startswith("SpecConstant"):
            fixed += inst.used_ids()
        elif inst.op in _LEAVES:
            is_shared = owners.setdefault(sources[inst.id], inst.id) != inst.id
            if is_shared or scalar is None or scalar.bits != 32:
                fixed.append(inst.id)
    for inst in graph.body(module):
        if any(part in inst.op for part in _CONSTANT_OPERANDS) or "ClusteredReduce" in inst.args:
            fixed += inst.used_ids()
        elif inst.op == "Phi":  # which no code may precede
            fixed += [
                used
                for used in inst.used_ids()
                if editor.definitions.get(used, inst).op not in _LEAVES
            ]
    numbers = {number for found in sources.values() for number in found if number < 1 << 16}
    return numbers.difference(*(sources.get(constant, ()) for constant in fixed))


def keep_all(context: LoweringContext) -> None:
    """For SPIR-V. naga has fixed those of WGSL already."""
    if problem := bad_array_size(context.editor):
        if context.request.entries is not None:
            raise SpecError(problem)
        context.program.warnings.append(problem)  # the host may yet set them
    if context.program.wgsl is None:
        context.kept = {c.id for c in context.program.constants if c.id is not None}


def settle(context: LoweringContext, *, overrides: bool) -> None:
    """Fixes them all; with `overrides`, only those that WGSL cannot keep."""
    kept = _overridable(context.editor) if overrides else set()
    context.kept = set(kept)
    _fix(context.editor, kept)


def _fix(editor: Editor, keep: Collection[int]) -> None:
    """Expressions of the constants that stay move into the functions that use them."""
    module, sources = editor.module, _sources(editor)
    _fix_workgroup_sizes(editor)
    values = {c: evaluate(editor, c) for c, numbers in sources.items() if numbers.isdisjoint(keep)}
    for constant, value in values.items():
        inst = editor[constant]
        inst.op, inst.args = _literal(editor, inst.type, value)
        editor.undecorate(constant, "SpecId")
    moved = {c for c in sources if c not in values and editor[c].op not in _LEAVES}

    def computed(code: Code, operand: Any) -> Any:
        if not isinstance(operand, Id) or operand not in moved:
            return operand
        inst = editor[operand]
        op, *args = inst.args if inst.op == "SpecConstantOp" else ("CompositeConstruct", *inst.args)
        return code.op(op, inst.type, *(computed(code, arg) for arg in args)).id

    def rule(code: Code, inst: Instruction) -> Value | None:
        inst.args = [computed(code, arg) for arg in inst.args]
        return None

    if moved:
        rewrite(editor, rule)
        module.globals = [inst for inst in module.globals if inst.id not in moved]


def _fix_workgroup_sizes(editor: Editor) -> None:
    module = editor.module
    sizes = {e.args[1]: reflect.workgroup_size(editor, e.args[1]) for e in module.entry_points}
    others = [mode for mode in module.execution_modes if "LocalSize" not in str(mode.args[1])]
    fixed = [Instruction("ExecutionMode", [f, "LocalSize", *size]) for f, size in sizes.items()]
    module.execution_modes = fixed + others
    for inst in module.globals:
        if editor.decoration("BuiltIn", inst.id) == "WorkgroupSize":
            editor.undecorate(inst.id, "BuiltIn")


def _literal(editor: Editor, type: Id, value: Any) -> tuple[str, list[Any]]:
    if not isinstance(value, tuple):
        return editor.literal(type, value)
    parts = []
    for index, part in enumerate(value):
        op, operands = _literal(editor, editor.part(type, index), part)
        parts.append(editor.intern(op, *operands, type=editor.part(type, index)))
    return "ConstantComposite", parts


def set_defaults(editor: Editor) -> None:
    """Makes the chosen values the defaults of constants that stay settable."""
    for inst in editor.module.globals:
        if inst.op in _LEAVES:
            op, inst.args = editor.literal(inst.type, evaluate(editor, inst.id))
            inst.op = f"Spec{op}"


def bad_array_size(editor: Editor) -> str | None:
    """No validator sees a specialized size, and a driver may crash on a bad one."""
    sources = _sources(editor)
    names = {editor.decoration("SpecId", c): editor.name(c) for c in sources if editor.name(c)}
    for inst in editor.module.globals:
        if inst.op == "TypeArray" and inst.args[1] in sources and count(editor, inst.id) < 1:
            listed = ", ".join(names.get(n, f"id {n}") for n in sorted(sources[inst.args[1]]))
            return (
                f"an array has {count(editor, inst.id)} elements with these values of {listed}; "
                "give others in `constants`, or with --constant"
            )
    return None
