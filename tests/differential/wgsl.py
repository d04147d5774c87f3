"""A syntax tree as WGSL."""

from differential import nodes as n
from differential.datatypes import I32, Arr, Mat, Record, Vec
from differential.printer import CHECKSUM, Printer, indented

_SCALARS = {"bool": "bool", "int": "i32", "uint": "u32", "float": "f32"}
_SPACES = {"storage": "storage, read_write", "read": "storage"}
_FRAME = [
    ["@group(0) @binding(0) var<storage, read_write> results: array<u32>;"],
    ["@group(0) @binding(1) var<storage, read> inputs: array<u32>;"],
    ["var<private> invocation: u32;", "var<private> checksum: u32;"],
    [f"fn observe(mixed: u32) {{ {CHECKSUM} }}"],
]


class WgslPrinter(Printer):
    SUFFIX = ".wgsl"
    BARRIER = "workgroupBarrier();"

    def type(self, type):
        match type:
            case Record(symbol):
                return self.name(symbol)
            case Arr(element, count):
                return f"array<{self.type(element)}, {count}>"
            case Mat(column, count):
                return f"mat{count}x{column.count}" + self.pick(type, "f", "<f32>")
            case Vec(element, count):
                scalar = self.type(element)
                is_short = scalar != "bool" and self.pick(type, True, False)
                return f"vec{count}" + (scalar[0] if is_short else f"<{scalar}>")
        return _SCALARS[type.kind]

    def scalar(self, type, value):
        if type == I32:
            return "i32(-2147483648)" if value == -(1 << 31) else f"{value}i"
        return super().scalar(type, value)

    def use(self, name):
        return f"(*{self.name(name)})" if name.kind == "pointer" else self.name(name)

    def member(self, base, name):
        is_pointer = isinstance(base, n.Use) and base.name.kind == "pointer"
        if is_pointer and self.pick(base.name.number, True, False):
            return f"{self.name(base.name)}.{name}"
        return super().member(base, name)

    def address(self, term):
        is_pointer = isinstance(term, n.Use) and term.name.kind == "pointer"
        return self.name(term.name) if is_pointer else f"&{self.term(term)}"

    def argument(self, parameter, term):
        return self.address(term) if parameter.kind == "pointer" else self.term(term)

    def declaration(self, name, value):
        if name.kind == "pointer":
            return f"let {self.name(name)} = {self.address(value)}{self.scope_of(name)}"
        is_global = name.kind == "var" and name.space != "function"
        text = f"{f'var<{name.space}>' if is_global else name.kind} {self.name(name)}"
        if value is None or self.pick(name.number, True, False):
            text += f": {self.type(name.type)}"
        return text + (f" = {self.term(value)}" if value else "") + self.scope_of(name)

    def simple(self, statement):
        is_unused = isinstance(statement, n.Evaluate) and isinstance(statement.value, n.Invoke)
        if is_unused and statement.value.type:
            return self.pick(statement.value.function.number, "_ = ", "") + super().simple(
                statement
            )
        return super().simple(statement)

    def label(self, type, value):
        if value is None:
            return "default"
        return self.pick(value, self.scalar(type, value), str(value), f"{value + 2} - 2")

    def switch(self, statement):
        lines, type = [], statement.selector.type
        for arm in statement.arms:
            labels = ", ".join(self.label(type, label) for label in arm.labels)
            head = self.pick(labels, "default", "case default") if arm.labels == [None] else None
            lines += self.braced((head or f"case {labels}") + self.pick(labels, ":", ""), arm.body)
        return [f"switch {self.term(statement.selector)} {{", *indented(lines), "}"]

    def loop(self, loop):
        if loop.form != "loop":
            return super().loop(loop)
        body, last = self.lines(loop.body), self.lines(loop.continuing)
        if loop.last_test:
            last.append(f"break if {self.term(loop.last_test)};")
        if last:
            body += ["continuing {«", *indented(last), "»}"]
        return ["loop {«", *indented(body), "»}"]

    def signature(self, routine):
        def parameter(name):
            type = self.type(name.type)
            if name.kind == "pointer":
                access = ", read_write" * (name.space == "storage")
                type = f"ptr<{name.space}, {type}{access}>"
            return f"{self.name(name)}: {type}"

        parameters = ", ".join(map(parameter, routine.parameters))
        result = f" -> {self.type(routine.name.type)}" if routine.name.type else ""
        scopes = "".join(map(self.scope_of, routine.parameters))
        return f"fn {self.declared(routine.name)}({parameters}){result}«{scopes}"

    def struct(self, record, is_unsized=False):
        lines = []
        for member in record.members:
            type, size = self.type(member.type), member.size
            if is_unsized and member is record.members[-1]:
                type, size = f"array<{self.type(member.type.element)}>", 0
            attributes = f"@align({member.align}) " * bool(member.align)
            lines.append(f"{attributes}{f'@size({size}) ' * bool(size)}{member.name}: {type},")
        return [f"struct {self.declared(record.symbol)} {{", *indented(lines), "}"]

    def buffer(self, buffer):
        name = buffer.name
        is_unsized = name.space == "storage" and self.pick("unsized", True, False)
        variable = f"var<{_SPACES.get(name.space, name.space)}> {self.declared(name)}"
        return [
            *self.struct(name.type, is_unsized),
            f"@group(0) @binding({buffer.binding}) {variable}: {self.type(name.type)};",
        ]

    def module(self):
        head = (
            f"@compute @workgroup_size({n.INVOCATIONS}) "
            "fn main(@builtin(local_invocation_index) position: u32)"
        )
        declarations = [
            *_FRAME,
            *map(self.struct, self.shader.records),
            *map(self.buffer, self.shader.buffers),
            *map(self.statement, self.shader.variables),
            *map(self.function, self.shader.functions),
            self.entry_point(head, "position"),
        ]
        order = self.pick("order", 1, 1, -1)  # a declaration may follow its use
        return [line for lines in declarations[::order] for line in lines]
