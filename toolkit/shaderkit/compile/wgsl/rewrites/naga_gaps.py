"""Standard literals and built-ins that naga rejects."""

import contextlib
import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.inference import literal_scalar
from shaderkit.compile.wgsl.shader import Rewriter
from shaderkit.compile.wgsl.types import ABSTRACT_INT, WgslType

_LANE_CALLS = (
    *("subgroupBroadcast", "quadBroadcast", "subgroupShuffle"),
    *("subgroupShuffleXor", "subgroupShuffleUp", "subgroupShuffleDown"),
)
_LONGEST_SEARCH = 32
_ELECT = "() -> bool { return subgroupExclusiveAdd(1u) == 0u; }"
_UNPACK = {
    2: "(v: u32) -> vec2h { return vec2h(unpack2x16float(v)); }",
    4: "(v: vec2u) -> vec4h { return vec4h(vec4(unpack2x16float(v.x), unpack2x16float(v.y))); }",
}
_PACK = {
    2: "(v: vec2h) -> u32 { return pack2x16float(vec2f(v)); }",
    4: "(v: vec4h) -> vec2u "
    "{ return vec2(pack2x16float(vec2f(v.xy)), pack2x16float(vec2f(v.zw))); }",
}


def hexadecimal_floats(rewriter: Rewriter) -> None:
    """naga reads none whose type is `f16`."""
    restated = {
        word: text
        for word in rewriter.tree.words
        if word[:2] in ("0x", "0X") and word[-1] == "h" and (text := _restated(word))
    }
    for literal in rewriter.tree.find(tree.LiteralExpr) if restated else ():
        if literal.text in restated:
            rewriter.replace(literal.start, literal.end, restated[literal.text])


def _restated(literal: str) -> str | None:
    with contextlib.suppress(ValueError, OverflowError):  # naga names the fault
        value = float.fromhex(literal[:-1])
        if struct.unpack("e", struct.pack("e", value)) == (value,):
            return f"f16({value.hex()})"
    return None


def constant_bitcasts(rewriter: Rewriter) -> None:
    """naga has no bitcast in a `const`, where it spells floats such as the lowest."""
    if "bitcast" not in rewriter.tree.words:
        return
    types, constant = rewriter.shader.types, range(0)
    for declaration in rewriter.tree.declarations:
        for node in reversed(declaration.nodes):  # so each comes before its children
            if isinstance(node, tree.Declaration) and node.keyword in ("const", "override"):
                constant = range(node.start, node.end)
            elif (
                isinstance(node, tree.CallExpr)
                and node.callee.predeclared == "bitcast"
                and node.start in constant
                and (target := types[node])
                and target.text == "f32"
                and (value := _float_with_bits(node)) is not None
            ):
                rewriter.replace(node.start, node.end, f"({value.hex()}f)")


def _float_with_bits(call: tree.CallExpr) -> float | None:
    match call.arguments:
        case [tree.LiteralExpr(text=text)] if literal_scalar(text) in (ABSTRACT_INT, "u32", "i32"):
            try:
                (value,) = struct.unpack("f", struct.pack("I", int(text.rstrip("iu"), 0)))
            except (ValueError, struct.error):
                return None
            return float(value) if math.isfinite(value) else None
    return None


def half_bitcasts(rewriter: Rewriter) -> None:
    """naga has no bitcast that changes the number of lanes."""
    for call in rewriter.tree.calls("bitcast") if "f16" in rewriter.tree.words else ():
        types = rewriter.shader.types
        if len(call.arguments) != 1:
            continue
        argument = call.arguments[0]
        to_halves, from_halves = _halves(types[call]), _halves(types[argument])
        if to_halves and not from_halves:
            words = "u32" if to_halves == 2 else "vec2u"
            unpack = rewriter.helper(f"unpack{to_halves}", _UNPACK[to_halves])
            rewriter.replace(call.callee.start, call.callee.end, unpack)
            rewriter.wrap(argument, f"bitcast<{words}>(")
        elif from_halves and not to_halves:
            rewriter.wrap(argument, rewriter.helper(f"pack{from_halves}", _PACK[from_halves]) + "(")


def _halves(type: WgslType | None) -> int:
    """How many, if they fill whole words."""
    fits = type and type.kind == "vector" and type.scalar == "f16" and type.count in _PACK
    return type.count if type and fits else 0


def half_frexp(rewriter: Rewriter) -> None:
    """naga makes the exponent as wide as the float, where WGSL's is an `i32`."""
    for call in rewriter.tree.calls("frexp"):
        type = rewriter.shader.types[call.arguments[0]] if call.arguments else None
        if type is None or type.scalar != "f16":
            continue
        key = f"frexp of {type.text}"
        if key not in rewriter.names:
            members = f"fract: {type.text}, exp: {type.of('i32').text}"
            rewriter.declare(f"struct {rewriter.fresh('frexp_result', key)} {{ {members} }}")
        result = rewriter.names[key]
        wide = f"frexp({type.of('f32').text}(v))"
        body = f"let r = {wide}; return {result}({type.text}(r.fract), r.exp);"
        helper = rewriter.helper("frexp", f"(v: {type.text}) -> {result} {{ {body} }}")
        rewriter.replace(call.callee.start, call.callee.end, helper)


def subgroup_calls(rewriter: Rewriter) -> None:
    """naga lacks `subgroupElect`, and wants a lane's number as `u32`, even a bare `1`."""
    for call in rewriter.tree.calls("subgroupElect"):
        rewriter.replace(call.callee.start, call.callee.end, rewriter.helper("elect", _ELECT))
    for call in rewriter.tree.calls(*_LANE_CALLS):
        for lane in call.arguments[1:2]:
            type = rewriter.shader.types[lane]
            if type is None or type.text in ("i32", ABSTRACT_INT):
                rewriter.wrap(lane, "u32(")


def run_time_operands(rewriter: Rewriter) -> None:
    """A zero divisor or a wide shift is an error only in a const-expression.

    naga also finds one behind a `let`, or in one lane of a vector, but not behind a call.
    """
    for declaration in rewriter.tree.all("fn"):
        for node in declaration.nodes:
            match node:
                case tree.BinaryExpr(operator="/" | "%" | "<<" | ">>"):
                    _hide(rewriter, node.operator, node.right)
                case tree.AssignStmt(operator="/=" | "%=" | "<<=" | ">>=") if node.value:
                    _hide(rewriter, node.operator, node.value)


def _hide(rewriter: Rewriter, operator: str, operand: tree.SyntaxNode) -> None:
    is_shift = operator[0] in "<>"
    if any(n >= 32 if is_shift else n == 0 for n in _integers_behind(operand)):
        types = rewriter.shader.types
        if operand not in types.constant and (type := types[operand]):
            rewriter.wrap(operand, rewriter.identity(type) + "(")


def _integers_behind(operand: tree.SyntaxNode) -> Iterator[int]:
    """The literals that it is made of, as far as a short search finds them."""
    pending: list[tree.SyntaxNode | None] = [operand]
    for node in islice(pending, _LONGEST_SEARCH):
        match node:
            case tree.LiteralExpr() if literal_scalar(node.text) in (ABSTRACT_INT, "u32", "i32"):
                with suppress(ValueError):
                    yield int(node.text.rstrip("iu"), 0)
            case tree.ParenExpr():
                pending.append(node.inner)
            case tree.NameExpr(declaration=tree.Declaration(keyword="let" | "const") as found):
                pending.append(found.value)
            case tree.CallExpr() if node.callee.predeclared.startswith(("vec", "u32", "i32")):
                pending += node.arguments
