"""Edits the WGSL that naga writes, so that it means what the module did and browsers take it."""

import re

from shaderkit.compile.lower import uniformity
from shaderkit.compile.text import scan
from shaderkit.compile.text.wgsl import Wgsl

_UNIFORM_BUILTIN = re.compile(
    r"@builtin\((?:workgroup_id|num_workgroups|subgroup_size|num_subgroups)\) (\w+)"
)
_LARGEST_FLOAT = re.compile(r"\b340282350{31}f\b|\b3\.4028235e38f\b")
_WEAK_EXCHANGE = re.compile(r"^( *)let (\w+) = (atomicCompareExchangeWeak(\(.*\)));$", re.MULTILINE)


def repaired(text: str) -> str:
    def retried(call: re.Match[str]) -> str:
        indent, result, exchange = call[1], call[2], call[3]
        expected = scan.split_arguments(call[4][1:-1])[1]
        spurious = f"!{result}.exchanged && {result}.old_value == {expected}"
        retry = f"while {spurious} {{ {result} = {exchange}; }}"
        return f"{indent}var {result} = {exchange};\n{indent}{retry}"

    text = _WEAK_EXCHANGE.sub(retried, text).replace("subgroupBallot()", "subgroupBallot(true)")
    # naga's shortest decimal for the largest float is above it, which Chrome rejects.
    text = _LARGEST_FLOAT.sub("0x1.fffffep+127f", text)
    return text.replace(f"= {uniformity.AGREED};", f"= workgroupUniformLoad(&{uniformity.AGREED});")


def with_subgroups(text: str) -> str:
    """GLSL and Slang define subgroup operations in divergent code, and so do the drivers."""
    enables = "".join(re.findall(r"^enable .*\n", text, re.MULTILINE))
    directives = f"{enables}enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n"
    return directives + text.removeprefix(enables)


def with_builtins_passed(text: str) -> str:
    """naga copies built-ins to private variables, which a browser never takes for uniform."""
    for parameter in dict.fromkeys(_UNIFORM_BUILTIN.findall(text)):
        copy = re.search(rf"^    (\w+) = (?:\S+\()?{parameter}\)?;$", text, re.MULTILINE)
        if copy and (
            declared := re.search(rf"^var<private> ({copy[1]}: .*);\n", text, re.MULTILINE)
        ):
            text = _as_parameter(text.replace(declared[0], ""), copy[1], declared[1])
    return text


def _as_parameter(text: str, name: str, declaration: str) -> str:
    takers: list[str] = []
    edits = []
    source = Wgsl(text)
    for function in source.all("fn"):  # naga writes each after those that it calls
        body = text[function.tail : function.end]
        calls = list(re.finditer(rf"\b(?:{'|'.join(takers)})\((\)?)", body)) if takers else []
        for call in calls:
            at = function.tail + call.start(1)
            edits.append((at, at, name if call[1] else f"{name}, "))
        if "compute" in function.attributes:
            at = function.tail + body.find(f"    {name} = ") + 4
            edits += [(at, at, "let ")] if f"    {name} = " in body else []
        elif calls or re.search(rf"\b{name}\b", body):
            takers.append(function.name)
            at = function.tail + 1
            edits.append((at, at, declaration if body[1] == ")" else f"{declaration}, "))
    return scan.edited(text, edits)
