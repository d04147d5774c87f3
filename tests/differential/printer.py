"""What the printers of the three languages share. The text has the marks of `naming`."""

import random

from differential import nodes as n
from differential.datatypes import BOOL, F32, I32, U32, Record, Vec, parts
from differential.disguise import disguised
from differential.naming import resolve
from differential.operations import INFIX, OPERATIONS

_OPERATORS = {*INFIX, "?:", "negate", "complement", "not"}
_COMPARISONS = {"<", "<=", ">", ">=", "==", "!="}
CHECKSUM = "checksum = (checksum ^ (checksum >> 15u)) * 31u + mixed + 1u;"
FINISH = "results[invocation] = checksum;"


def indented(lines):
    return ["  " + line for line in lines]


class Printer:
    """A language adds `type`, `declaration`, `signature`, `switch` and `module`."""

    def __init__(self, shader):
        self.shader, self.names, self.is_in_main = shader, {}, False

    def source(self):
        text = resolve("\n".join(self.module()), self.names, self.shader.grants_wishes) + "\n"
        return disguised(text, self.shader) if self.shader.is_disguised else text

    def pick(self, key, *styles):
        """The same for a key whatever the rest of the program is, so that reducing keeps it."""
        return random.Random(f"{self.shader.seed} {key}").choice(styles)

    def name(self, name):
        self.names[name.number] = name
        return f"${name.number}"

    def scope_of(self, name):
        return f"¡{name.number}"

    def declared(self, name):
        return self.name(name) + self.scope_of(name)

    def scalar(self, type, value):
        if type == BOOL:
            return "true" if value else "false"
        if type == F32:
            return f"{value}.0f"
        if type == U32:
            return f"{value:#x}u" if value > 999 else f"{value}u"
        if type == I32:
            return "(-2147483647 - 1)" if value == -(1 << 31) else str(value)
        return f"{self.type(type)}({value})"

    def composite(self, type, operands):
        return f"{self.type(type)}({', '.join(operands)})"

    def use(self, name):
        return self.name(name)

    def argument(self, parameter, term):
        return self.term(term)

    def tight(self, term):
        text = self.term(term)
        is_loose = isinstance(term, n.Apply) and term.operation in _OPERATORS
        return f"({text})" if is_loose or isinstance(term, n.Increment) else text

    def operand(self, term, of):
        """Leaves out parentheses where all three languages agree on the precedence."""
        inner = term.operation if isinstance(term, n.Apply) else None
        if of not in _OPERATORS:
            return self.term(term)
        is_plain = inner in _COMPARISONS and of in ("&&", "||") and self.shader.language != "slang"
        return self.term(term) if is_plain or (inner == "*" and of in "+-") else self.tight(term)

    def listed(self, text):
        """Between commas, `a < b, c > d` would be read as a template list."""
        return f"({text})" if " < " in text and not text.startswith(("&", "{")) else text

    def term(self, term):
        match term:
            case n.Number(type, value) if parts(type):
                inner = map(n.Number, parts(type), value)
                return self.composite(type, list(map(self.term, inner)))
            case n.Number(type, value):
                return self.scalar(type, value)
            case n.Input(_, index):
                return f"inputs[invocation * {n.INPUTS}u + {index}u]"
            case n.Use(_, name):
                return self.use(name)
            case n.Part(_, base, index) if isinstance(base.type, Record):
                return self.member(base, base.type.members[index].name)
            case n.Part(_, base, index) if isinstance(base.type, Vec):
                return f"{self.tight(base)}.{'xyzw'[index]}"
            case n.Part(_, base, index):
                return f"{self.tight(base)}[{index}]"
            case n.Element(_, base, index):
                return f"{self.tight(base)}[{self.term(index)}]"
            case n.Own(_, base, 0):
                return f"{self.tight(base)}[invocation]"
            case n.Own(_, base, ahead):
                return f"{self.tight(base)}[(invocation + {ahead}u) % {n.INVOCATIONS}u]"
            case n.Lanes(_, base, indices):
                return f"{self.tight(base)}.{''.join('xyzw'[i] for i in indices)}"
            case n.Compose(type, operands):
                return self.composite(type, [self.listed(self.term(each)) for each in operands])
            case n.Apply(type, operation, operands):
                spelling = getattr(OPERATIONS[operation], self.shader.language)
                texts = [self.operand(each, operation) for each in operands]
                texts = texts if operation in _OPERATORS else map(self.listed, texts)
                return spelling.format(*texts, T=self.type(type))
            case n.Invoke(_, function, operands):
                (routine,) = [each for each in self.shader.functions if each.name is function]
                texts = map(self.listed, map(self.argument, routine.parameters, operands))
                return f"{self.name(function)}({', '.join(texts)})"
            case n.Increment(_, target, by, is_prefix):
                sign = "++" if by > 0 else "--"
                return sign + self.term(target) if is_prefix else self.term(target) + sign
        raise TypeError(term)

    def member(self, base, name):
        return f"{self.tight(base)}.{name}"

    def lines(self, body):
        return [line for statement in body for line in self.statement(statement)]

    def braced(self, head, body, tail=""):
        return [f"{head} {{«".lstrip(), *indented(self.lines(body)), f"»}}{tail}"]

    def simple(self, statement):
        """A statement that may stand in the head of a `for`, without its semicolon."""
        match statement:
            case n.Declare(name, value):
                return self.declaration(name, value)
            case n.Assign(target, value, operation):
                return f"{self.term(target)} {operation or ''}= {self.term(value)}"
            case n.Observe(value):
                return f"observe({self.term(value)})"
        return self.term(statement.value)

    def statement(self, statement):
        match statement:
            case n.Braces(body):
                return self.braced("", body)
            case n.Branch(condition, body, otherwise):
                lines = self.braced(f"if ({self.term(condition)})", body)
                if len(otherwise) == 1 and isinstance(otherwise[0], n.Branch):
                    first, *rest = self.statement(otherwise[0])
                    return [*lines, f"else {first}", *rest]
                return lines + (self.braced("else", otherwise) if otherwise else [])
            case n.Select():
                return self.switch(statement)
            case n.Repeat():
                return self.loop(statement)
            case n.Jump("return", None) if self.is_in_main:
                return [FINISH, "return;"]
            case n.Jump(keyword, value):
                return [f"{keyword} {self.term(value)};" if value else f"{keyword};"]
            case n.Synchronize():
                return [self.BARRIER]
        return [self.simple(statement) + ";"]

    def loop(self, loop):
        condition = loop.condition and self.term(loop.condition)
        if loop.form == "while":
            return self.braced(f"while ({condition or 'true'})", loop.body)
        if loop.form == "do":
            test = self.term(loop.last_test) if loop.last_test else "true"
            return self.braced("do", loop.body, f" while ({test});")
        start = self.simple(loop.start) if loop.start else ""
        head = f"for («{start}; {condition or ''}; {', '.join(map(self.simple, loop.continuing))})"
        if self.shader.language == "wgsl":
            return self.braced(head, loop.body, "»")
        return [head + " {", *indented(self.lines(loop.body)), "»}"]  # one scope with its head

    def function(self, routine):
        return [self.signature(routine) + " {", *indented(self.lines(routine.body)), "»}"]

    def entry_point(self, head, index):
        self.is_in_main = True
        body = [f"invocation = {index};", *self.lines(self.shader.main), FINISH]
        self.is_in_main = False
        return [head + " {«", *indented(body), "»}"]


class CPrinter(Printer):
    """What GLSL and Slang both have from C."""

    def signature(self, routine):
        parameters = ", ".join(
            f"{'inout ' * (name.kind == 'pointer')}{self.type(name.type)} {self.declared(name)}"
            for name in routine.parameters
        )
        result = self.type(routine.name.type) if routine.name.type else "void"
        return f"{result} {self.declared(routine.name)}(«{parameters})"

    def switch(self, statement):
        lines, type = [], statement.selector.type
        for arm in statement.arms:
            labels = " ".join(
                "default:" if label is None else f"case {self.scalar(type, label)}:"
                for label in arm.labels
            )
            if not arm.body or any(isinstance(each, n.Declare) for each in arm.body):
                lines += self.braced(labels, arm.body)
            else:
                lines += [labels, *indented(self.lines(arm.body))]
        return [f"switch ({self.term(statement.selector)}) {{", *indented(lines), "}"]

    def functions(self):
        lines = [line for routine in self.shader.functions for line in self.function(routine)]
        return [f"void observe(uint mixed) {{ {CHECKSUM} }}", *lines]
