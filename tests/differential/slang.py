"""A syntax tree as Slang."""

from differential import nodes as n
from differential.datatypes import Arr, Mat, Record, Vec
from differential.printer import CPrinter, indented

_BUFFERS = {
    "storage": "RWStructuredBuffer",
    "read": "StructuredBuffer",
    "uniform": "ConstantBuffer",
}
_GLOBALS = {"var": "static", "const": "static const", "override": "[vk::constant_id(3)] const"}
# What Slang calls a row is a column elsewhere.
_ORDERS = {True: "column_major ", False: "row_major ", None: ""}


class SlangPrinter(CPrinter):
    SUFFIX = ".slang"
    BARRIER = "GroupMemoryBarrierWithGroupSync();"

    def type(self, type):
        match type:
            case Record(symbol):
                return self.name(symbol)
            case Arr(element, count):
                return f"Array<{self.type(element)}, {count}>"
            case Mat(row, count):
                return f"float{count}x{row.count}"
            case Vec(element, count):
                return f"{self.type(element)}{count}"
        return type.kind if type.bits == 32 else f"{type.kind}{type.bits}_t"

    def composite(self, type, operands):
        if isinstance(type, Arr):
            return f"{{{', '.join(operands)}}}"
        return super().composite(type, operands)

    def use(self, name):
        return self.name(name) + "[0]" * (
            name.space in ("storage", "read") and name.kind == "global"
        )

    def declaration(self, name, value):
        if name.space == "function":
            qualifier = "" if name.kind == "var" else "const "
        else:
            qualifier = "groupshared " if name.space == "workgroup" else _GLOBALS[name.kind] + " "
        initializer = f" = {self.term(value)}" if value else ""
        return f"{qualifier}{self.type(name.type)} {self.declared(name)}{initializer}"

    def struct(self, record):
        members = [f"{_ORDERS[x.row_major]}{self.type(x.type)} {x.name};" for x in record.members]
        return [f"struct {self.declared(record.symbol)} {{", *indented(members), "};"]

    def buffer(self, buffer):
        name, rules = buffer.name, f"{buffer.rules.title()}DataLayout"
        type = f"{_BUFFERS[name.space]}<{self.type(name.type)}, {rules}>"
        binding = f"[[vk::binding({buffer.binding})]]"
        return [*self.struct(name.type), f"{binding} {type} {self.declared(name)};"]

    def module(self):
        head = (
            f'[shader("compute")] [numthreads({n.INVOCATIONS}, 1, 1)] '
            "void main(uint position : SV_GroupIndex)"
        )
        return [
            "[[vk::binding(0)]] RWStructuredBuffer<uint> results;",
            "[[vk::binding(1)]] StructuredBuffer<uint> inputs;",
            "static uint invocation;",
            "static uint checksum = 0u;",
            *(line for record in self.shader.records for line in self.struct(record)),
            *(line for buffer in self.shader.buffers for line in self.buffer(buffer)),
            *self.lines(self.shader.variables),
            *self.functions(),
            *self.entry_point(head, "position"),
        ]
