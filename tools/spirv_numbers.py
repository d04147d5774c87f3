"""Writes spirv/numbers.txt from the grammars in a checkout of KhronosGroup/SPIRV-Headers.

python tools/spirv_numbers.py SPIRV-Headers > toolkit/shaderkit/spirv/numbers.txt
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_HEADER = """\
# Opcode and enumerant numbers of SPIR-V {major_version}.{minor_version} revision {revision} \
and GLSL.std.450, from Khronos's grammars.
# Written by tools/spirv_numbers.py; do not edit.
# A row is: number, name, operands. A starred operand repeats; any trailing operand may be absent.
# [Name] starts a table of values, [Name bits] a table of flags."""
_KINDS = {
    "IdResultType": "type",
    "IdResult": "result",
    "LiteralString": "string",
    "LiteralContextDependentNumber": "int*",
    "LiteralSpecConstantOpInteger": "Op id*",
    "PairLiteralIntegerIdRef": "cases",
    "PairIdRefIdRef": "id*",
    "PairIdRefLiteralInteger": "id int*",
}


def _operand(operand: dict[str, str]) -> str:
    kind = operand["kind"]
    if kind in _KINDS:
        word = _KINDS[kind]
    else:
        word = "id" if kind.startswith("Id") else "int" if kind.startswith("Literal") else kind
    repeats = operand.get("quantifier") == "*" and not kind.startswith("Pair")
    return word + "*" * repeats


def _row(number: int, name: str, operands: list[dict[str, str]]) -> str:
    return " ".join([str(number), name, *map(_operand, operands)])


def name_of(item: dict[str, Any], key: str) -> str:
    """Cooperative matrices go by NVIDIA's names, which are those that compilers and drivers use."""
    aliases = (a for a in item.get("aliases", ()) if "CooperativeMatrix" in a and a.endswith("NV"))
    return str(next(aliases, item[key]))


def rows(core: dict[str, Any], standard: dict[str, Any]) -> Iterator[str]:
    yield _HEADER.format_map(core)
    yield "[Op]"
    for inst in core["instructions"]:
        name = name_of(inst, "opname").removeprefix("Op")
        yield _row(inst["opcode"], name, inst.get("operands", []))
    for kind in core["operand_kinds"]:
        if "enumerants" in kind:
            yield f"[{kind['kind']}{' bits' if kind['category'] == 'BitEnum' else ''}]"
        for item in kind.get("enumerants", ()):
            number = int(str(item["value"]), 0)
            yield _row(number, name_of(item, "enumerant"), item.get("parameters", []))
    yield "[GLSL.std.450]"
    for inst in standard["instructions"]:
        yield _row(inst["opcode"], inst["opname"], [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headers", type=Path)
    folder = parser.parse_args().headers / "include" / "spirv" / "unified1"
    names = ("spirv.core.grammar.json", "extinst.glsl.std.450.grammar.json")
    core, standard = (json.loads((folder / name).read_bytes()) for name in names)
    print(*rows(core, standard), sep="\n")


if __name__ == "__main__":
    main()
