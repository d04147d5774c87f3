"""GLSL for desktop OpenGL, one file an entry point."""

import re
from dataclasses import replace

from shaderkit.compile.back import common, glsl_repairs, glsl_source
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import bindings, features, nvidia, specialization, switches
from shaderkit.compile.request import EXPRESSIBLE
from shaderkit.compile.tools.run import run
from shaderkit.model.artifact import Artifact
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor


def emit(context: LoweringContext) -> Artifact:
    if _may_keep_text(context):
        # On a copy, since a failure must leave the module as it was.
        attempt = LoweringContext(context.program.copy(), context.request)
        attempt.program.rewrites[:] = ["opengl-layouts"]
        needs = attempt.require(set(reflect.uses(attempt.editor)))
        text = glsl_source.edit(attempt)
        if "__" not in text and objection(text) is None:  # NVIDIA refuses such names
            return attempt.artifact({".main.glsl": text.encode()}, needs)
    return _translate(context)


def _may_keep_text(context: LoweringContext) -> bool:
    editor = context.editor
    return (
        glsl_source.is_candidate(context)
        and not specialization.bad_array_size(editor)
        and not switches.continues_from_nested_switch(editor)
        and not any(nvidia.columns_to_choose(editor, inst) for inst in graph.body(editor.module))
    )


def _translate(context: LoweringContext) -> Artifact:
    common.lower(context)
    files, needs = {}, {}
    for entry in context.entry_points:
        editor = Editor(graph.clone(context.editor.module))
        graph.keep_entry_points(editor.module, [entry.name])
        graph.prune(editor)
        needs[entry.name] = features.of_lowered_code(editor)
        # Each has a file of its own, so one may run on a device that cannot run another.
        will_run = context.request.entries is None or entry.name in context.request.entries
        context.require(needs[entry.name] if will_run else needs[entry.name] - EXPRESSIBLE["glsl"])
        files[f".{entry.name}.glsl"] = _entry_point(context, editor).encode()
    artifact = context.artifact(files, ())
    entries = (replace(e, symbol="main", needs=needs[e.name]) for e in artifact.entry_points)
    return replace(artifact, entry_points=tuple(entries))


def _entry_point(context: LoweringContext, editor: Editor) -> str:
    editor.module.entry_points[0].args[2] = "main"
    names = {}
    for buffer in reflect.buffers(editor):
        # naga wants one set of numbers, and names each block after its own.
        address = (int(buffer.kind == "uniform"), editor.decoration("Binding", buffer.variable))
        bindings.place(editor, [buffer], *address)
        names[address] = editor.name(buffer.variable)
    text = common.through_naga(context, editor.module, "out.comp", ["--profile", "core450"])
    repaired = glsl_repairs.repaired(text, subgroups="subgroups" in reflect.uses(editor))
    text = context.program.rewrites.record("repair-glsl", text, repaired)
    # A source's name may be a keyword in GLSL.
    for suffix in ("", "_buffer"):
        named = glsl_repairs.with_names(text, names, suffix)
        if (reason := objection(named)) is None:
            return named
    raise common.untranslatable(context, reason or "")


def objection(text: str) -> str | None:
    """Why glslang rejects it as OpenGL's GLSL, if it does."""
    answer = run("glslang", ["in.comp"], {"in.comp": text.encode()})
    found = re.search(r"^ERROR: (?:\S+:\d+: )?(.*)", answer.log, re.MULTILINE)
    return None if answer.ok else f"glslang: {found[1].strip() if found else answer.log.strip()}"
