"""Rewrites that let the simulator show values: names for `let`, and wgpu's `debugPrintf`."""

import re

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.rewrites import dialects
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tokens import PRINTF
from shaderkit.errors import CompileError

_EXTENSION = "wgpu_debug_printf"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def store_locals(rewriter: Rewriter) -> None:
    """Makes each `let` and `var` with a value a variable that is stored at its own line.

    naga names no `let`, and moves a variable's constant value to the start of the function.
    """
    unit, types = rewriter.tree, rewriter.shader.types
    loops = {loop.initializer: loop for loop in unit.find(tree.LoopStmt)}
    for local in unit.find(tree.Declaration):
        type = types[local]
        is_value = type is not None and type.kind != "pointer"
        if not (local.is_local and local.keyword in ("let", "var") and local.value and is_value):
            continue
        if local.value in types.constant:
            name = rewriter.fresh("value")
            written = f": {rewriter.spelled(local.type)}" if local.type else ""
            start = loops.get(local, local).start
            rewriter.insert(start, f"let {name}{written} = {rewriter.spelled(local.value)}; ")
            rewriter.replace(local.name_end, local.end, f" = {name}")
        rewriter.replace(local.keyword_start, local.keyword_start + len("let"), "var")


def without_printf(shader: WgslShader) -> tuple[WgslShader, dict[str, str]]:
    """Each call goes to an empty function instead. Also gives the format for each one's name."""
    formats: dict[str, str] = {}

    def rewrite(rewriter: Rewriter) -> None:
        formats.clear()
        dialects.disable(rewriter, {_EXTENSION})
        for call in rewriter.tree.calls(PRINTF):
            text, types = _signature(rewriter.shader, call)
            name = rewriter.fresh("printf")
            formats[name] = text
            parameters = ", ".join(f"v{index}: {type}" for index, type in enumerate(types))
            rewriter.declare(f"fn {name}({parameters}) {{}}")
            end = call.arguments[1].start if types else call.end - 1
            rewriter.replace(call.start, end, f"{name}(")

    return shader.rewritten("debug-printf", rewrite), formats


def _signature(shader: WgslShader, call: tree.CallExpr) -> tuple[str, list[str]]:
    """The format, and the types of the values. It refuses what wgpu does."""

    def refused(reason: str) -> CompileError:
        place = shader.place(call.start)
        return CompileError(f"{PRINTF} {reason}", *((place.file, place.line) if place else ()))

    if _EXTENSION not in dialects.extensions(shader.tree):
        raise refused(f"needs `enable {_EXTENSION};`")
    if not call.arguments or not isinstance(first := call.arguments[0], tree.StringExpr):
        raise refused("takes a format in quotes first")
    types = [shader.types[value] for value in call.arguments[1:]]
    if any(type and type.kind != "scalar" for type in types):
        raise refused("takes only scalars: pass each component by itself")
    text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), first.text[1:-1])
    # A value of no known type is faulty, and naga will say why.
    return text, [type.concrete.text if type else "u32" for type in types]
