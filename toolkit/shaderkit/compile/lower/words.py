"""Redeclares memory as 32-bit words, and each access as arithmetic on them.

That serves any layout, any number of aliases and any width of element, and moves no byte.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from shaderkit.compile.lower.atomics import word_atomic
from shaderkit.compile.program import unsupported
from shaderkit.model.artifact import Layout
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.constants import count, known
from shaderkit.spirv.editor import BOOL, F16, F32, U32, Editor, ScalarType
from shaderkit.spirv.layout import layout_of
from shaderkit.spirv.module import Id, Instruction
from shaderkit.spirv.reflect import BufferVariable

_WHOLE = 0xFFFFFFFF


@dataclass(frozen=True)
class _Address:
    """Something of a type, at `4 * words + bytes + offset` in the buffer."""

    type: Id
    layout: Layout
    words: Value | None = None
    bytes: Value | None = None
    offset: int = 0


def redeclare(editor: Editor, groups: list[list[BufferVariable]]) -> list[Id]:
    """Gives, for each group of aliases, the one variable that replaces it."""
    variables = [_declare(editor, aliases) for aliases in groups]
    pairs = zip(variables, groups, strict=True)
    _redirect(editor, {buffer.variable: new for new, aliases in pairs for buffer in aliases})
    return variables


def redeclare_shared(editor: Editor, chosen: Collection[Id]) -> None:
    """Those of the chosen that are workgroup variables, and its blocks, which alias each other."""
    shared = [variable.id for variable in editor.variables("Workgroup")]
    blocks = [v for v in shared if "Block" in editor.decorations(editor.pointee(v))]
    groups = [[v] for v in shared if v in chosen and v not in blocks]
    replacements: dict[Id, Id] = {}
    for aliases in [*groups, blocks] if blocks else groups:
        size = max(layout_of(editor, editor.pointee(variable)).size for variable in aliases)
        array = editor.declare("TypeArray", editor.type(U32), editor.uint(-(-size // 4)))
        name = editor.name(aliases[0]) or "shared_memory"
        variable = editor.variable("Workgroup", _holder(editor, array, name), name)
        replacements |= dict.fromkeys(aliases, variable)
    _redirect(editor, replacements)


def _redirect(editor: Editor, replacements: dict[Id, Id]) -> None:
    types = {variable: editor.pointee(variable) for variable in replacements}
    wholes = {variable: _Address(type, layout_of(editor, type)) for variable, type in types.items()}

    def rule(code: Code, inst: Instruction) -> Value | None:
        access = graph.trace(editor, inst.args[0]) if graph.is_access(inst) else None
        if access is None or access.root not in replacements:
            return None
        words, place = _Words(code, replacements[access.root]), wholes[access.root]
        for index in access.indices:
            place = words.step(place, index)
        return words.perform(inst, place)

    if replacements:
        rewrite(editor, rule)


def _holder(editor: Editor, array: Id, name: str) -> Id:
    struct = editor.declare("TypeStruct", array)
    editor.set_name("words", struct, 0)
    editor.set_name(f"{name}Words", struct)
    return struct


def _declare(editor: Editor, aliases: list[BufferVariable]) -> Id:
    first = aliases[0]
    if first.kind == "storage":
        array = editor.declare("TypeRuntimeArray", editor.type(U32))
    else:
        size = max(layout_of(editor, buffer.block).size for buffer in aliases)
        array = editor.declare("TypeArray", editor.type(U32, 4), editor.uint(-(-size // 16)))
    editor.decorate(array, "ArrayStride", 4 if first.kind == "storage" else 16)
    block = _holder(editor, array, editor.name(first.block) or editor.name(first.variable))
    editor.decorate(block, "Block")
    editor.decorate(block, "Offset", 0, member=0)
    variable = editor.variable(editor[first.variable].args[0], block, editor.name(first.variable))
    if first.kind == "storage" and not any(buffer.writable for buffer in aliases):
        editor.decorate(variable, "NonWritable")
    for qualifier in ("Coherent", "Volatile"):
        if any(reflect.has_qualifier(editor, b.variable, b.block, qualifier) for b in aliases):
            editor.decorate(variable, qualifier)
    return variable


class _Words:
    """Writes the code of one access."""

    def __init__(self, code: Code, variable: Id) -> None:
        self._code = code
        self._editor = code.editor
        self._variable = variable
        self._loaded: dict[int, Value] = {}

    def step(self, place: _Address, index: Id) -> _Address:
        if (fixed := known(self._editor, index)) is not None:
            return self._part(place, fixed)
        value, stride = (
            self._code[index].viewed("uint").convert("UConvert", U32),
            place.layout.stride,
        )
        inner = self._part(place, 0)
        if stride % 4:
            return replace(inner, bytes=_sum(place.bytes, value * stride))
        return replace(inner, words=_sum(place.words, value * (stride // 4)))

    def _part(self, place: _Address, index: int) -> _Address:
        layout = place.layout
        if layout.element is None:
            inner, offset = layout.members[index].layout, layout.members[index].offset
        else:
            inner, offset = layout.element, index * layout.stride
        part_type = self._editor.part(place.type, index)
        return replace(place, type=part_type, layout=inner, offset=place.offset + offset)

    def _parts(self, place: _Address) -> list[_Address]:
        return [self._part(place, index) for index in range(count(self._editor, place.type))]

    def perform(self, inst: Instruction, place: _Address) -> Value:
        code = self._code
        if inst.op == "Load":
            return self._load(place)
        if inst.op == "Store":
            self._store(place, code[inst.args[1]])
            return code.nothing
        if inst.op == "ArrayLength":
            array = self._part(place, inst.args[1])
            words = code.op("ArrayLength", inst.type, self._variable, 0)
            if array.layout.stride % 4 or array.offset % 4:
                return (words * 4 - array.offset) // array.layout.stride
            return (words - array.offset // 4) // (array.layout.stride // 4)
        if place.layout.size != 4:
            bits = 8 * place.layout.size
            raise unsupported(f"{bits}-bit atomics cannot be made of 32-bit words", inst.location)
        return word_atomic(code, inst, self._variable, self._index(place))

    def _index(self, place: _Address) -> Value:
        if place.bytes is not None:
            return _sum(place.words, (place.bytes + place.offset) >> 2)
        if place.words is None:
            return self._code.uint(place.offset // 4)
        return place.words + place.offset // 4

    def _pointer(self, place: _Address) -> Id:
        code, index = self._code, self._index(place)
        if self._editor[self._variable].args[0] in ("StorageBuffer", "Workgroup"):
            return code.chain(self._variable, [code.uint(0), index])
        if (fixed := known(self._editor, index.id)) is not None:
            return code.chain(self._variable, [code.uint(n) for n in (0, *divmod(fixed, 4))])
        return code.chain(self._variable, [code.uint(0), index >> 2, index & 3])

    def _shift(self, place: _Address) -> Value | int:
        if place.bytes is None:
            return place.offset % 4 * 8
        return ((place.bytes + place.offset) & 3) << 3

    def _word(self, place: _Address) -> Value:
        if place.bytes is not None:
            return self._code.load(self._pointer(place))
        if place.offset // 4 not in self._loaded:
            self._loaded[place.offset // 4] = self._code.load(self._pointer(place))
        return self._loaded[place.offset // 4]

    def _load(self, place: _Address) -> Value:
        code = self._code
        if place.layout.kind != "scalar":
            return code.op("CompositeConstruct", place.type, *map(self._load, self._parts(place)))
        scalar = self._editor.scalar(place.type)
        assert scalar is not None
        if scalar == BOOL:
            return self._word(place).test("INotEqual", 0)
        if scalar.bits == 64:
            halves = [self._word(replace(place, offset=place.offset + at)) for at in (0, 4)]
            return code.op("Bitcast", place.type, code.vector(halves))
        if scalar.bits == 32:
            return self._word(place).viewed(scalar.kind)
        return from_bits(self._word(place) >> self._shift(place), scalar)

    def _pieces(self, place: _Address, value: Value) -> Iterator[tuple[_Address, Value, int]]:
        """Each scalar of at most 32 bits: its place, its bits and their mask."""
        if place.layout.kind != "scalar":
            for index, part in enumerate(self._parts(place)):
                yield from self._pieces(part, value.part(index))
        elif value.scalar == BOOL:
            yield place, value.select(self._code.uint(1), 0), _WHOLE
        elif value.scalar.bits == 64:
            halves = self._code.op("Bitcast", self._editor.type(U32, 2), value)
            for index, half in enumerate(halves.components()):
                yield replace(place, offset=place.offset + 4 * index), half, _WHOLE
        else:
            yield place, to_bits(value), (1 << value.scalar.bits) - 1

    def _store(self, place: _Address, value: Value) -> None:
        code = self._code
        words: dict[int, tuple[_Address, Value, int]] = {}
        for piece, bits, mask in self._pieces(place, value):
            shift = self._shift(piece) if mask != _WHOLE else 0
            if isinstance(shift, Value):
                self._store_part(piece, bits << shift, ~(code.uint(mask) << shift))
                continue
            key, bits, mask = piece.offset // 4, bits << shift, mask << shift
            if key in words and piece.bytes is None:
                bits, mask = words[key][1] | bits, words[key][2] | mask
            words[key if piece.bytes is None else len(words)] = piece, bits, mask
        for piece, bits, mask in words.values():
            if mask == _WHOLE:
                code.do("Store", self._pointer(piece), bits)
            else:
                self._store_part(piece, bits, code.uint(mask ^ _WHOLE))

    def _store_part(self, place: _Address, bits: Value, others: Value) -> None:
        """Another invocation may be storing the rest of the word, so this takes atomics."""
        code = self._code
        ordering: tuple[Any, ...] = (code.uint(reflect.DEVICE_SCOPE), code.uint(0))
        pointer = self._pointer(place)
        code.op("AtomicAnd", bits.type, pointer, *ordering, others)
        code.op("AtomicOr", bits.type, pointer, *ordering, bits)


def _sum(first: Value | None, second: Value) -> Value:
    return second if first is None else first + second


def from_bits(bits: Value, scalar: ScalarType) -> Value:
    """A scalar of at most 32 bits from the low bits of a word."""
    code = bits.code
    if scalar == F16:
        halves = code.standard("UnpackHalf2x16", code.editor.type(F32, 2), bits)
        return halves.part(0).convert("FConvert", F16)
    return bits.convert("UConvert", ScalarType("uint", scalar.bits)).viewed(scalar.kind)


def to_bits(value: Value) -> Value:
    """A scalar of at most 32 bits in the low bits of a word, with zeros above."""
    code = value.code
    if value.scalar == F16:
        wide = value.convert("FConvert", F32)
        return code.standard(
            "PackHalf2x16", code.editor.type(U32), code.vector([wide, wide.like(0)])
        )
    return value.viewed("uint").convert("UConvert", U32)
