"""Between a `Module` and the bytes of a .spv file."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from shaderkit.errors import CompileError
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import SECTIONS, Block, Function, Id, Instruction, Location, Module

MAGIC = 0x07230203
_SECTION_OF = {op: section for section, ops in SECTIONS.items() for op in ops}
_UNKNOWN = "Unknown"
"""With its number, the name of an opcode that the tables lack. Its operands stay raw words."""
_LEADING_IDS = {"CompositeExtract": 1, "CompositeInsert": 2, "VectorShuffle": 2}


def _malformed(cause: str) -> CompileError:
    return CompileError(f"not a valid SPIR-V module: {cause}")


def read(data: bytes) -> Module:
    if len(data) < 20 or len(data) % 4:
        raise _malformed(f"it is truncated ({len(data)} bytes)")
    order = ">" if data[:4] == MAGIC.to_bytes(4, "big") else "<"
    words = struct.unpack(f"{order}{len(data) // 4}I", data)
    if words[0] != MAGIC:
        raise _malformed("it does not start with the magic number")
    module = Module((words[1] >> 16 & 255, words[1] >> 8 & 255), words[2], words[3])
    _arrange(module, _decode_all(words))
    return module


def _decode_all(words: Sequence[int]) -> Iterator[Instruction]:
    wide_types: set[Id] = set()
    wide_values: set[int] = set()
    position = 5
    while position < len(words):
        count, opcode = divmod(words[position], 1 << 16)
        if count == 0:
            raise _malformed(f"the instruction at word {position} has no length")
        if position + count > len(words):
            raise _malformed(f"it is truncated inside the instruction at word {position}")
        inst = _decode(opcode, words[position + 1 : position + count], wide_values)
        if inst.op == "TypeInt" and inst.args[:1] == [64]:
            wide_types.add(inst.id)
        elif inst.type in wide_types:
            wide_values.add(inst.id)
        position += count
        yield inst


def _decode(opcode: int, words: Sequence[int], wide_values: set[int]) -> Instruction:
    entry = tables()["Op"].by_number.get(opcode)
    if entry is None:
        return Instruction(f"{_UNKNOWN}{opcode}", list(words))
    inst = Instruction(entry.name)
    pending = list(reversed(entry.operands))
    position = 0
    while position < len(words):
        kind = pending.pop() if pending else "int"
        if kind.endswith("*"):
            pending.append(kind)
            kind = kind[:-1]
        word = words[position]
        position += 1
        if kind == "type":
            inst.type = Id(word)
        elif kind == "result":
            inst.id = Id(word)
        elif kind == "id":
            inst.args.append(Id(word))
        elif kind == "int":
            inst.args.append(word)
        elif kind == "string":
            text, position = _decode_string(words, position - 1)
            inst.args.append(text)
        elif kind == "cases":
            inst.args.append(word)
            pending += ["cases", "id", *["int"] * (inst.args[0] in wide_values)]
        else:
            value, operands = _decode_enumerant(kind, word)
            inst.args.append(value)
            pending += reversed(operands)
    if {"type", "result"} & set(pending) or ("result" in entry.operands and not inst.id):
        raise _malformed(f"Op{inst.op} has no result")
    return inst


def _decode_string(words: Sequence[int], position: int) -> tuple[str, int]:
    text, ended, _ = struct.pack(f"<{len(words) - position}I", *words[position:]).partition(b"\0")
    if not ended:
        raise _malformed("a string has no end")
    return text.decode("utf-8", "surrogateescape"), position + len(text) // 4 + 1


def _decode_enumerant(kind: str, word: int) -> tuple[int | str, Sequence[str]]:
    """The operand, and the kinds of the further operands that it brings."""
    table = tables()[kind]
    if table.bits:
        return word, [o for bit, e in table.by_number.items() if word & bit for o in e.operands]
    entry = table.by_number.get(word)
    if entry is None:
        return word, ()
    if kind == "Op":
        ids = _LEADING_IDS.get(entry.name)
        return entry.name, ["id"] * ids + ["int*"] if ids else ()
    return entry.name, entry.operands


_JUMPS = ("Branch", "Return", "ReturnValue", "Unreachable")


def _arrange(module: Module, instructions: Iterator[Instruction]) -> None:
    strings: dict[int, str] = {}
    location: Location | None = None
    function: Function | None = None
    carried = False
    for inst in instructions:
        inst.location = None if carried and inst.op in _JUMPS else location
        if inst.op == "Line":
            if len(inst.args) < 2:
                raise _malformed("OpLine has no line")
            location = Location(strings.get(inst.args[0], ""), inst.args[1])
            carried = False
        elif inst.op == "NoLine":
            location = None
        elif function is None:
            if inst.op == "Function":
                function = Function(inst)
            elif inst.op in ("FunctionEnd", "FunctionParameter", "Label"):
                raise _malformed(f"Op{inst.op} stands outside a function")
            else:
                getattr(module, _SECTION_OF.get(inst.op, "globals")).append(inst)
            if inst.op == "String" and inst.args:
                strings[inst.id] = inst.args[0]
        elif inst.op == "FunctionEnd":
            module.functions.append(function)
            function = location = None
        elif inst.op == "Label":
            # The line carries over: compilers leave OpLine out where it would say the same.
            # A mere jump is no part of that line, though, and may run when the line does not.
            carried = True
            function.blocks.append(Block(inst.id))
        elif function.blocks:
            function.blocks[-1].instructions.append(inst)
        else:
            function.parameters.append(inst)
    if function is not None:
        raise _malformed("it is truncated inside a function")


def write(module: Module, *, lines: bool = False) -> bytes:
    """With `lines`, the locations of instructions inside functions are written as `OpLine`."""
    bound = module.bound
    files: dict[str, Id] = {}
    body: list[Instruction] = []
    for function in module.functions:
        body += [function.header, *function.parameters]
        for block in function.blocks:
            body.append(Instruction("Label", id=block.label))
            current: Location | None = None
            for index, inst in enumerate(block.instructions):
                after_merge = index > 0 and block.instructions[index - 1].op.endswith("Merge")
                if lines and inst.location and inst.location != current and not after_merge:
                    current = inst.location
                    file = files.setdefault(current.file, Id(bound + len(files)))
                    body.append(Instruction("Line", [file, current.line, 0]))
                body.append(inst)
        body.append(Instruction("FunctionEnd"))

    major, minor = module.version
    words = [MAGIC, major << 16 | minor << 8, module.generator, bound + len(files), 0]
    for section in SECTIONS:
        if section == "sources":
            for name, file in files.items():
                words += _encode(Instruction("String", [name], id=file))
        for inst in getattr(module, section):
            words += _encode(inst)
    for inst in body:
        words += _encode(inst)
    return struct.pack(f"<{len(words)}I", *words)


def _encode(inst: Instruction) -> list[int]:
    if inst.op.startswith(_UNKNOWN):
        return [len(inst.args) + 1 << 16 | int(inst.op[len(_UNKNOWN) :]), *inst.args]
    entry = tables()["Op"].by_name[inst.op]
    words: list[int] = [inst.type] if "type" in entry.operands else []
    if "result" in entry.operands:
        words.append(inst.id)
    pending = [kind for kind in reversed(entry.operands) if kind not in ("type", "result")]
    for arg in inst.args:
        kind = pending.pop() if pending else "int"
        if kind.endswith("*"):
            pending.append(kind)
        words += _encode_operand(arg, kind.rstrip("*"), pending)
    return [len(words) + 1 << 16 | entry.number, *words]


def _encode_operand(arg: Any, kind: str, pending: list[str]) -> Sequence[int]:
    if not isinstance(arg, str):
        return (arg,)
    if kind == "string":
        text = arg.encode("utf-8", "surrogateescape")
        return struct.unpack(f"<{len(text) // 4 + 1}I", text + bytes(4 - len(text) % 4))
    entry = tables()[kind].by_name[arg]
    if kind != "Op":
        pending += reversed(entry.operands)
    return (entry.number,)
