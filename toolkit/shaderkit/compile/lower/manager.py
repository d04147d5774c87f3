"""Runs a list of named passes, and notes which of them changed the code."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from shaderkit.compile import debugging
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import ToolError
from shaderkit.files import write_atomically
from shaderkit.spirv import binary, graph
from shaderkit.spirv.code import Rule, rewrite
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Module

PassCondition = Callable[[LoweringContext], object]


@dataclass(frozen=True)
class LoweringPass:
    name: str
    run: Callable[[LoweringContext], object]
    condition: PassCondition | None = None
    is_rewrite: bool = True
    """False if it only checks, renames, or drops what nothing uses, and so is never a suspect."""


def of_editor(
    name: str, edit: Callable[[Editor], None], condition: PassCondition | None = None
) -> LoweringPass:
    return LoweringPass(name, lambda context: edit(context.editor), condition)


def of_rules(name: str, *rules: Rule, condition: PassCondition | None = None) -> LoweringPass:
    def edit(editor: Editor) -> None:
        for rule in rules:
            rewrite(editor, rule)

    return of_editor(name, edit, condition)


def run(context: LoweringContext, passes: Iterable[LoweringPass]) -> None:
    before = None
    for step in passes:
        if step.condition and not step.condition(context):
            continue
        if step.is_rewrite:
            before = before or _contents(context.editor.module)
            step.run(context)
            before = context.program.rewrites.record(
                step.name, before, _contents(context.editor.module)
            )
        else:
            step.run(context)
            before = None
        if debugging.watches_passes():
            _inspect(context, step.name)


def _contents(module: Module) -> list[object]:
    """All that can change a result."""
    sections = [module.execution_modes, module.decorations, module.globals]
    sections += [block.instructions for function in module.functions for block in function.blocks]
    return [(i.op, i.type, i.id, *i.args) for section in sections for i in section]


def _inspect(context: LoweringContext, name: str) -> None:
    module = graph.ordered(context.editor.module)
    if folder := debugging.dump_folder():
        staged = context.program.staged
        route = f"{Path(staged.paths[staged.main]).name}.{context.request.target}"
        context.dumps += 1
        path = folder / route / f"{context.dumps:02}-{name}.spv"
        write_atomically(path, binary.write(module, lines=True))
    if debugging.validates_passes() and (objection := spirv_tools.malformation(module)):
        raise ToolError(f"the module is invalid after the pass {name}: {objection}")
