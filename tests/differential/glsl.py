"""A syntax tree as GLSL."""

from differential import nodes as n
from differential.datatypes import Arr, Mat, Record, Vec
from differential.printer import CPrinter, indented

_STORAGE = {"storage": "buffer", "read": "readonly buffer", "uniform": "uniform"}
_ORDERS = {True: "row_major", False: "column_major"}


class GlslPrinter(CPrinter):
    SUFFIX = ".comp"
    BARRIER = "barrier();"

    def __init__(self, shader):
        super().__init__(shader)
        self.extensions, self.defaults = set(), {"buffer": False, "uniform": False}

    def type(self, type):
        match type:
            case Record(symbol):
                return self.name(symbol)
            case Arr(element, count):
                base, bracket, inner = self.type(element).partition("[")
                return f"{base}[{count}]{bracket}{inner}"
            case Mat(column, count):
                return f"mat{count}x{column.count}"
            case Vec(element, count):
                letter = "" if self.type(element) == "float" else element.kind[0]
                return f"{letter}{element.bits if element.bits < 32 else ''}vec{count}"
        if type.bits == 32:
            return type.kind
        self.extensions |= {"shader_explicit_arithmetic_types", f"shader_{type.bits}bit_storage"}
        return f"{type.kind}{type.bits}_t"

    def declaration(self, name, value):
        qualifier = {"const": "const ", "override": "layout(constant_id = 3) const "}.get(
            name.kind, "shared " * (name.space == "workgroup")
        )
        initializer = f" = {self.term(value)}" if value else ""
        return (
            f"{qualifier}{self.type(name.type)} {self.name(name)}{initializer}{self.scope_of(name)}"
        )

    def members(self, record, is_unsized=False):
        for member in record.members:
            layout = [f"align = {member.align}"] if member.align else []
            layout += [] if member.row_major is None else [_ORDERS[member.row_major]]
            text = f"{self.type(member.type)} {member.name}"
            if is_unsized and member is record.members[-1]:
                text = f"{self.type(member.type.element)} {member.name}[]"
            yield f"layout({', '.join(layout)}) " * bool(layout) + text + ";"

    def struct(self, record):
        return [f"struct {self.declared(record.symbol)} {{", *indented(self.members(record)), "};"]

    def buffer(self, buffer):
        """The matrices' order is stated on the block, or is the default that a line before sets."""
        name, storage = buffer.name, _STORAGE[buffer.name.space]
        if buffer.rules == "scalar":
            self.extensions.add("scalar_block_layout")
        kind, lines = storage.split()[-1], []
        if (default := self.pick(f"default {buffer.binding}", True, False, None, None)) is not None:
            self.defaults[kind] = default
            lines.append(f"layout({_ORDERS[default]}) {kind};")
        layout = f"{buffer.rules}, binding = {buffer.binding}"
        if self.defaults[kind] != buffer.row_major:
            layout += f", {_ORDERS[buffer.row_major]}"
        is_unsized = name.space == "storage" and self.pick("unsized", True, False)
        return [
            *lines,
            f"layout({layout}) {storage} Block{buffer.binding} {{",
            *indented(self.members(name.type, is_unsized)),
            f"}} {self.declared(name)};",
        ]

    def module(self):
        lines = [
            f"layout(local_size_x = {n.INVOCATIONS}) in;",
            "layout(std430, binding = 0) buffer Results { uint results[]; };",
            "layout(std430, binding = 1) readonly buffer Inputs { uint inputs[]; };",
            "uint invocation, checksum = 0u;",
            *(line for record in self.shader.records for line in self.struct(record)),
            *(line for buffer in self.shader.buffers for line in self.buffer(buffer)),
            *self.lines(self.shader.variables),
            *self.functions(),
            *self.entry_point("void main()", "gl_LocalInvocationIndex"),
        ]
        enabled = [f"#extension GL_EXT_{name} : require" for name in sorted(self.extensions)]
        return ["#version 450", *enabled, *lines]
