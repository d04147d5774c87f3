"""Restates standard WGSL that naga rejects or misreads. Lines stay put."""

import math
import re
from collections.abc import Iterator

from shaderkit.compile.text import scan
from shaderkit.compile.text.scopes import Scope, result_type
from shaderkit.compile.text.wgsl import Declaration, Wgsl
from shaderkit.spirv.editor import F32

_HELPERS = {
    "subgroupElect": "() -> bool { return subgroupExclusiveAdd(1u) == 0u; }",
    "sk_unpack2": "(v: u32) -> vec2h { return vec2h(unpack2x16float(v)); }",
    "sk_unpack4": "(v: vec2u) -> vec4h "
    "{ return vec4h(vec4(unpack2x16float(v.x), unpack2x16float(v.y))); }",
    "sk_pack2": "(v: vec2h) -> u32 { return pack2x16float(vec2f(v)); }",
    "sk_pack4": "(v: vec4h) -> vec2u "
    "{ return vec2(pack2x16float(vec2f(v.xy)), pack2x16float(vec2f(v.zw))); }",
}
_LANE_CALL = re.compile(
    r"\b(?:subgroupBroadcast|quadBroadcast|subgroupShuffle(?:Xor|Up|Down)?)\s*\("
)
_BITCAST = re.compile(r"\bbitcast\s*<((?:[^<>]|<[^<>]*>)*)>\s*\(")
_HALVES = re.compile(r"f16|vec(\d)(?:h|<f16>)")
_WORDS = re.compile(r"[fiu]32|(vec2)(?:[fiu]|<[fiu]32>)")
_FLOAT_BITS = re.compile(r"\bbitcast\s*<\s*f32\s*>\s*\(\s*(0[xX][\da-fA-F]+|[1-9]\d{0,9})u?\s*\)")
_LOOP = re.compile(r"\bloop\s*\{")


def bridged(source: Wgsl) -> Wgsl:
    edits = [
        edit
        for function in source.all("fn")
        for gap in (_signed_lanes, _half_bitcasts, _endless_loops)
        for edit in gap(source, function)
    ]
    text = scan.edited(source.text, [*_float_constants(source), *edits])
    code = scan.masked(text, nested=True)
    missing = [
        name for name in _HELPERS if name not in source.named and re.search(rf"\b{name}\b", code)
    ]
    return Wgsl(text + "".join(f"fn {name}{_HELPERS[name]}\n" for name in missing))


def _wrapped(function: str, start: int, end: int) -> list[scan.Edit]:
    return [(start, start, f"{function}("), (end, end, ")")]


def _arguments(source: Wgsl, call: re.Match[str]) -> list[tuple[int, int]]:
    end = scan.closing(source.code, call.end() - 1) - 1
    return scan.argument_spans(source.code, call.end(), end)


def _signed_lanes(source: Wgsl, function: Declaration) -> Iterator[scan.Edit]:
    """naga wants a lane's number as `u32`, and takes even a bare `1` for an `i32`."""
    for call in _LANE_CALL.finditer(source.code, function.tail, function.end):
        for start, end in _arguments(source, call)[1:2]:
            if not re.fullmatch(r"\d+u", source.code[start:end]):
                yield from _wrapped("u32", start, end)


def _half_bitcasts(source: Wgsl, function: Declaration) -> Iterator[scan.Edit]:
    """naga has no bitcast that changes the number of lanes."""
    casts = list(_BITCAST.finditer(source.code, function.tail, function.end))
    if not casts:
        return
    scope = Scope(source, function)
    for cast in casts:
        target = source.unaliased(cast[1].strip()).replace(" ", "")
        for start, end in _arguments(source, cast)[:1]:
            from_halves = _HALVES.fullmatch(scope.leading_type(start, end).replace(" ", ""))
            if (
                (halves := _HALVES.fullmatch(target))
                and halves[1] in ("2", "4")
                and not from_halves
            ):
                words = "u32" if halves[1] == "2" else "vec2u"
                lines = source.removal(*cast.span())[2]
                yield *cast.span(), f"sk_unpack{halves[1]}(bitcast<{words}>({lines}"
                yield end, end, ")"
            elif words_of := _WORDS.fullmatch(target):
                lanes = 4 if words_of[1] else 2
                if from_halves or _builds_vector(source.code, start, end, lanes):
                    yield from _wrapped(f"sk_pack{lanes}", start, end)


def _builds_vector(code: str, start: int, end: int, lanes: int) -> bool:
    """Twice as many lanes as a bitcast gives can only be halves, whatever their type is called."""
    call = re.compile(rf"vec{lanes}\s*\(").match(code, start)
    return call is not None and scan.closing(code, start) == end


def _float_constants(source: Wgsl) -> Iterator[scan.Edit]:
    """naga has no bitcast in a `const`, where it spells floats such as the lowest."""
    for constant in re.finditer(r"\bconst\b[^;]*", source.code):
        for cast in _FLOAT_BITS.finditer(source.code, *constant.span()):
            bits = int(cast[1], 0)
            if bits < 1 << 32 and math.isfinite(value := F32.decode(bits)):
                yield *cast.span(), f"({float(value).hex()}f){source.removal(*cast.span())[2]}"


def _endless_loops(source: Wgsl, function: Declaration) -> Iterator[scan.Edit]:
    """naga wants a value returned after a loop that only `return` leaves."""
    type = result_type(source, function)
    for loop in _LOOP.finditer(source.code, function.tail, function.end) if type else ():
        end = scan.closing(source.code, loop.start())
        if "@" not in type and not re.search(r"\bbreak\b", source.code[loop.end() : end]):
            yield end, end, f" return {type}();"
