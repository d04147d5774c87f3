"""Has Slang read HLSL as DXC does.

Slang's own HLSL mode lets a `for` loop's variable outlive the loop, which HLSL 2021 ended. Its
Slang mode differs in nothing else but two macros and a struct's closing brace.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from shaderkit.compile.edits import Edit, edited, keeping_lines
from shaderkit.compile.preprocess.lexer import NAME, CodeTokens
from shaderkit.compile.staging import StagedSources
from shaderkit.spirv.module import Module

MACROS = {"__HLSL__": "1", "__SLANG__": "0", "dword": "uint"}
LACKS_CAST = re.compile(r"expected an expression of type '[^']*', got '(vector|matrix)<")
_CASTS_FILE = "narrowing-casts"
_SCALARS = ("bool", "half", "float", "double", "int", "uint")
_SIZED = tuple(f"{kind}{bits}_t" for kind in ("int", "uint") for bits in (16, 64))


def for_slang(staged: StagedSources, *, casts: bool) -> StagedSources:
    """Every token keeps its line, but for a struct's closing brace."""
    files = {name: _respelled(staged.text(name)).encode() for name in staged.files}
    files[staged.main] += _narrowing_casts().encode() if casts else b""
    return replace(staged, files=files, defines={**MACROS, **staged.defines})


@lru_cache(maxsize=32)
def _respelled(text: str) -> str:
    code = CodeTokens(text)
    return edited(text, [*_unsigned(code), *_struct_ends(code)])


def _unsigned(code: CodeTokens) -> Iterator[Edit]:
    for index in code.find("unsigned"):
        if kind := re.fullmatch("int[1-4x]*", "".join(code.words[index + 1 : index + 2])):
            yield keeping_lines(code.text, *code.span(index, index + 1), f"u{kind[0]}")


def _struct_ends(code: CodeTokens) -> Iterator[Edit]:
    """In Slang mode, a struct's declaration ends with a line that ends in its brace."""
    for index in code.find("struct"):
        opener = next((i for i in (index + 1, index + 2) if code.has(i, "{")), None)
        end = code.closer(opener) if opener else len(code.words)
        is_declarator = any(code.has(end + 2, word) for word in ";,[=:")
        if is_declarator and NAME.fullmatch(code.words[end + 1]):
            yield Edit(*code.span(end, end), "")
            yield Edit(code.starts[end + 1], code.starts[end + 1], "} ")


def _narrowing_casts() -> str:
    """Text to append. They stay explicit, or `a3 + b4` would become a sum of two scalars."""

    def cast(target: str, source: str, value: str) -> str:
        init = f"[ForceInline] __init({source} v) {{ this = {value}; }}"
        return f"extension {target} {{ {init} }}"

    lines = ["", "", f'#line 1 "{_CASTS_FILE}"']
    for target in (*_SCALARS, *_SIZED):
        for source in (*_SCALARS, *_SIZED):
            lines += (
                cast(
                    f"{target}{kept}" if kept > 1 else target,
                    f"{source}{lanes}",
                    f"{target}{kept if kept > 1 else ''}(v.{'xyz'[:kept]})",
                )
                for lanes in (2, 3, 4)
                for kept in range(1, lanes)
            )
    lines += (
        cast(f"float{n}x{n}", f"float{rows}x{columns}", f"float{n}x{n}({kept})")
        for n, kept in ((2, "v[0].xy, v[1].xy"), (3, "v[0].xyz, v[1].xyz, v[2].xyz"))
        for rows in range(n, 5)
        for columns in range(n, 5)
        if rows * columns > n * n
    )
    return "\n".join(lines)


def place_casts(module: Module) -> None:
    """An inlined cast takes the line of the code before it."""
    for function in module.functions:
        last = function.header.location
        for inst in function.instructions():
            if inst.location and inst.location.file.endswith(_CASTS_FILE):
                inst.location = last
            last = inst.location or last
