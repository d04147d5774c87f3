"""Where Slang reads a source otherwise than HLSL's own compilers do."""

import re
from collections.abc import Iterator

from shaderkit.compile.front.common import staged_name
from shaderkit.compile.preprocess.lexer import TOKEN, LogicalLine, logical_lines, without_comments
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import UnsupportedError

_IGNORED_PRAGMA = re.compile(r"--> (\S+):(\d+):\d+\n.*\n.*\n.*directive '#pragma pack_matrix'")
_MATRIX = re.compile(r"matrix|(float|half|double|u?int|bool)\w*[1-4]x[1-4]")


def is_emitted(staged: StagedSources) -> bool:
    """Whether it has the header of the `hlsl` target, whose padding suits Direct3D's layout."""
    return bool(re.match(r"// not validated: .*\n// dxc ", staged.text(staged.main)))


def asks_for_row_major(staged: StagedSources, log: str) -> bool:
    """Slang ignores `#pragma pack_matrix`, and has only one default for a whole source.

    Its warnings say which pragmas the conditionals left active.
    """
    active = {(staged_name(file), int(line)) for file, line in _IGNORED_PRAGMA.findall(log)}
    if staged.language != "hlsl" or not active:
        return False
    row_major = False
    orders: set[bool] = set()
    for file, line in _lines(staged):
        words = TOKEN.findall(line.code)
        if (file, line.number) in active and "pack_matrix" in words:
            active.remove((file, line.number))
            row_major = "row_major" in words
            if orders - {row_major}:
                raise _refusal(file, line.number)
        elif any(map(_MATRIX.fullmatch, words)):
            orders.add(row_major)
    if active:  # `#line` has moved it
        raise _refusal(*min(active))
    return row_major


def _refusal(file: str, line: int) -> UnsupportedError:
    message = (
        "`#pragma pack_matrix` must come before every matrix; "
        "move it up, or mark each matrix `row_major` or `column_major`"
    )
    return UnsupportedError(message, file, line)


def warnings(staged: StagedSources, log: str) -> list[str]:
    if staged.language != "hlsl":
        return ["Slang ignores `#pragma pack_matrix`"] if _IGNORED_PRAGMA.search(log) else []
    texts = [*map(staged.text, staged.files), *staged.defines.values()]
    return [
        f"{literal} has 64 bits here, as in HLSL 202x, but 32 in earlier HLSL; "
        f"write {literal}u or {literal}ll"
        for literal in dict.fromkeys(each for text in texts for each in _wide_literals(text))
    ]


def _wide_literals(text: str) -> list[str]:
    code = without_comments(text) if re.search(r"\d{10}", text) else ""
    words = TOKEN.findall(re.sub(r"-\s*2147483648", "-0", code))
    return [w for w in words if re.fullmatch("[1-4][0-9]{9}", w) and 1 << 31 <= int(w) < 1 << 32]


def _lines(staged: StagedSources) -> Iterator[tuple[str, LogicalLine]]:
    """In the order of inclusion, active or not, and each file once."""
    waiting = set(staged.files)

    def of(file: str) -> Iterator[tuple[str, LogicalLine]]:
        if file in waiting:
            waiting.remove(file)
            for line in logical_lines(staged.text(file), wgsl=False):
                yield file, line
                if line.first == "#" and line.directive()[0] == "include":
                    yield from of(line.directive()[1].strip('"'))

    for file in (staged.preamble, staged.main, *staged.files):
        yield from of(file)
