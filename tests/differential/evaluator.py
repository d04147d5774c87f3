"""Runs a syntax tree in Python, which gives the output that every backend must match."""

from differential import nodes as n
from differential.datatypes import U32, filled, scalar_of
from differential.operations import OPERATIONS, TooLongError, UndefinedError, is_portable

MOST_STEPS = 4000


def expected(shader):
    """Each invocation's checksum, and each buffer's final value by its name."""
    shared = {buffer.name: [_copy(buffer.contents)] for buffer in shader.buffers}
    invocations = [_Invocation(shader, index, shared) for index in range(n.INVOCATIONS)]
    for statement in shader.main:  # in lockstep, which is one order that the barriers allow
        for each in invocations:
            each.has_returned = each.has_returned or bool(each.run([statement]))
    return [each.checksum for each in invocations], {k: cell[0] for k, cell in shared.items()}


def _copy(value):
    return [_copy(part) for part in value] if isinstance(value, list) else value


def _store(holder, key, value):
    """In place, since pointers into the old value live on."""
    if isinstance(value, list):
        for index, part in enumerate(value):
            _store(holder[key], index, part)
    else:
        holder[key] = value


class _Invocation:
    """A reference is a list and an index into it."""

    def __init__(self, shader, index, shared):
        self.shader, self.index = shader, index
        self.functions = {function.name: function for function in shader.functions}
        self.checksum = self.steps = 0
        self.has_returned = False
        self.references = {}
        self.run(shader.variables)
        for name, (cell, _) in self.references.items():
            if name.space == "workgroup":
                shared.setdefault(name, cell)
        self.references |= {name: (cell, 0) for name, cell in shared.items()}

    def run(self, body):
        """Gives the keyword and value of the jump that left the body, if one did."""
        self.steps += len(body) + 1
        if self.steps > MOST_STEPS:
            raise TooLongError
        for statement in body:
            if jump := self.execute(statement):
                return jump
        return None

    def execute(self, statement):
        match statement:
            case n.Declare(name, value) if name.kind == "pointer":
                self.references[name] = self.reference(value)
            case n.Declare(name, None):
                blank = 0 if self.shader.language == "wgsl" else None
                self.references[name] = [filled(name.type, lambda _: blank)], 0
            case n.Declare(name, value):
                self.references[name] = [self.value(value)], 0
            case n.Assign(n.Lanes(_, base, indices), value):
                holder, key = self.reference(base)
                for index, part in zip(indices, self.value(value), strict=True):
                    holder[key][index] = part
            case n.Assign(target, value, None):
                _store(*self.reference(target), self.value(value))
            case n.Assign(target, value, operation):
                holder, key = self.reference(target)
                operands = [_copy(holder[key]), self.value(value)]
                _store(holder, key, self.apply(operation, target.type, operands))
            case n.Evaluate(value):
                self.value(value)
            case n.Observe(value):
                mixed = self.value(value)
                self.checksum = U32.wrap((self.checksum ^ self.checksum >> 15) * 31 + mixed + 1)
            case n.Braces(body):
                return self.run(body)
            case n.Branch(condition, body, otherwise):
                return self.run(body if self.value(condition) else otherwise)
            case n.Select():
                return self.switch(statement)
            case n.Repeat():
                return self.loop(statement)
            case n.Jump(keyword, value):
                return keyword, value and self.value(value)
        return None

    def switch(self, statement):
        first = {label: i for i, arm in enumerate(statement.arms) for label in arm.labels}
        start = first.get(self.value(statement.selector), first.get(None, len(statement.arms)))
        for arm in statement.arms[start : start + 1 if self.shader.language == "wgsl" else None]:
            if jump := self.run(arm.body):
                return None if jump[0] == "break" else jump
        return None

    def loop(self, loop):
        if loop.start:
            self.execute(loop.start)
        while loop.condition is None or self.value(loop.condition):
            jump = self.run(loop.body)
            if jump and jump[0] != "continue":
                return None if jump[0] == "break" else jump
            self.run(loop.continuing)
            if loop.last_test and self.value(loop.last_test) == (loop.form == "loop"):
                break
        return None

    def reference(self, term):
        match term:
            case n.Use(_, name):
                return self.references[name]
            case n.Part() | n.Element() | n.Own():
                holder, key = self.reference(term.base)
                if isinstance(term, n.Own):
                    return holder[key], (self.index + term.ahead) % n.INVOCATIONS
                index = term.index if isinstance(term, n.Part) else self.value(term.index)
                if not 0 <= index < len(holder[key]):
                    raise UndefinedError("an index is out of bounds")
                return holder[key], index
        return [self.value(term)], 0

    def value(self, term):
        match term:
            case n.Number(_, value):
                return _copy(value)
            case n.Input(_, index):
                return self.shader.inputs[self.index * n.INPUTS + index]
            case n.Lanes(_, base, indices):
                whole = self.value(base)
                return [whole[index] for index in indices]
            case n.Compose(_, operands):
                return [self.value(operand) for operand in operands]
            case n.Apply(_, "&&", (left, right)):
                return self.value(left) and self.value(right)
            case n.Apply(_, "||", (left, right)):
                return self.value(left) or self.value(right)
            case n.Apply(_, "?:", (test, yes, no)):
                return self.value(yes if self.value(test) else no)
            case n.Apply(type, name, operands):
                return self.apply(name, type, [self.value(operand) for operand in operands])
            case n.Invoke(_, name, operands):
                return self.call(self.functions[name], operands)
            case n.Increment(type, target, by, is_prefix):
                holder, key = self.reference(target)
                before, holder[key] = holder[key], type.wrap(holder[key] + by)
                return holder[key] if is_prefix else before
        holder, key = self.reference(term)
        if self.shader.language != "wgsl" and _is_blank(holder[key]):
            raise UndefinedError("a variable is read before it is written")
        return _copy(holder[key])

    def call(self, function, operands):
        """Nothing recurses, and no two arguments alias, so `inout` works as a pointer does."""
        self.references |= {
            name: self.reference(operand) if name.kind == "pointer" else ([self.value(operand)], 0)
            for name, operand in zip(function.parameters, operands, strict=True)
        }
        _, result = self.run(function.body) or (None, None)
        if function.name.type and result is None:
            raise UndefinedError("a function returns no value")
        return result

    def apply(self, name, type, operands):
        meaning = OPERATIONS[name]
        widths = [len(operand) for operand in operands if isinstance(operand, list)]
        if meaning.is_whole:
            result = meaning.compute(*operands)
            return result if isinstance(result, list) else type.wrap(result)
        if widths:
            columns = [x if isinstance(x, list) else [x] * widths[0] for x in operands]
            return [self.apply(name, type, row) for row in zip(*columns, strict=True)]
        if self.shader.language != "wgsl" and not is_portable(name, operands):
            raise UndefinedError(f"{name} of {operands}")
        return scalar_of(type).wrap(meaning.compute(*operands))


def _is_blank(value):
    return any(map(_is_blank, value)) if isinstance(value, list) else value is None
