"""Random expressions that the language defines for every input.

Every operation has an operand that is known only at run time, since WGSL rejects in a constant
expression what it defines otherwise. Floats hold small whole numbers, so their results are exact.
"""

from dataclasses import dataclass, field
from functools import cache

from differential import nodes as n
from differential.datatypes import (
    BOOL,
    F32,
    I32,
    U32,
    Arr,
    Mat,
    Primitive,
    Record,
    Vec,
    filled,
    nested,
    parts,
    scalar_of,
    shaped_like,
)
from differential.operations import OPERATIONS

EDGES = (-1, -2, -7, 31, 32, 33, 255, 1 << 16, (1 << 31) - 1, 1 << 31)
ARITHMETIC = ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")
_BIT_COUNTS = ("count bits", "reverse bits", "highest bit", "lowest bit")
_UNARY = ("complement", *_BIT_COUNTS, "leading zeros", "trailing zeros")
_holds = cache(lambda outer, inner: inner in nested(outer))


def draw_scalar(rng, scalar):
    if scalar in (F32, BOOL):
        return rng.randrange(256 if scalar == F32 else 2)
    return scalar.wrap(rng.choice([rng.randrange(9), rng.choice(EDGES), rng.getrandbits(32)]))


def apply(name, *operands, type=None):
    return n.Apply(type or operands[0].type, name, list(operands))


def converted(term, type):
    return term if term.type == type else apply("convert", term, type=type)


def splat(type, number):
    return n.Number(type, filled(type, lambda scalar: scalar.wrap(number)))


@dataclass(frozen=True)
class Root:
    """A place in scope. `origin` is the variable or parameter whose memory it is."""

    term: n.Term
    origin: n.Name
    is_writable: bool


@dataclass
class Callee:
    routine: n.Routine
    touched: set
    """The variables that it reaches by name, which no pointer argument may alias."""


@dataclass
class Terms:
    """The expressions of one function. `effects` lets one call functions and increment."""

    rng: object
    language: str
    roots: list
    constants: list
    callees: list
    scalars: list
    touched: set = field(default_factory=set)
    open_indices: int = 0

    @property
    def is_wgsl(self):
        return self.language == "wgsl"

    def chance(self, share):
        return self.rng.random() < share

    def integer_type(self):
        return self.rng.choice([I32, U32])

    def literal(self, type):
        return n.Number(type, filled(type, lambda scalar: draw_scalar(self.rng, scalar)))

    def root_with(self, type, allowed=lambda root: True):
        """Recent ones are likelier."""
        found = [root for root in self.roots if _holds(root.term.type, type) and allowed(root)]
        if not found:
            return None
        (root,) = self.rng.choices(found, range(2, len(found) + 2))
        self.touched.add(root.origin)
        return root

    def inside(self, term, type, effects=False, in_vectors=True):
        """A part of `term` that has this type, or None if only a vector's component has."""
        while term.type != type:
            if isinstance(term.type, Vec) and not in_vectors:
                return None
            inner = parts(term.type)
            index = self.rng.choice([i for i, part in enumerate(inner) if _holds(part, type)])
            if isinstance(term.type, Record) or self.chance(0.65):
                term = n.Part(inner[index], term, index)
            else:
                term = n.Element(inner[index], term, self.below(len(inner), effects))
        return term

    def below(self, limit, effects=False, type=U32):
        if self.open_indices > 20:  # an index may hold indices, more than one on average
            return converted(apply("%", self.made(U32, False), n.word(limit)), type)
        self.open_indices += 1
        value = self.value(U32, int(effects), effects)
        self.open_indices -= 1
        return converted(apply("%", value, n.word(limit)), type)

    def operand(self, type, depth, effects=False):
        """Unlike a `value`, it may be constant."""
        if self.chance(0.7):
            return self.value(type, depth, effects)
        named = [name for name in self.constants if name.type == type]
        return n.Use(type, self.rng.choice(named)) if named else self.literal(type)

    def value(self, type, depth=2, effects=False):
        if effects and self.chance(0.35) and (effect := self.effect(type)):
            return effect
        if type == BOOL and (depth or self.chance(0.7)):
            return self.condition(depth, effects)
        ordered = effects and self.is_wgsl  # only WGSL fixes the order of operands
        is_numeric = isinstance(type, Primitive | Vec) and scalar_of(type).kind in ("int", "uint")
        if is_numeric and depth > 0 and self.chance(0.8):
            if not self.is_wgsl and self.chance(0.12):
                arms = [self.value(type, depth - 1, effects) for _ in range(2)]
                return apply("?:", self.condition(depth - 1, effects), *arms, type=type)
            return self.computed(type, depth - 1, ordered)
        if self.chance(0.9) and (root := self.root_with(type)):
            return self.inside(root.term, type, ordered)
        return self.made(type, ordered)

    def made(self, type, effects):
        if isinstance(type, Mat) and self.chance(0.5):
            flipped = Mat(Vec(F32, type.count), type.element.count)
            if root := self.root_with(flipped):
                return apply("transpose", self.inside(root.term, flipped), type=type)
        if inner := parts(type):
            live = self.rng.randrange(len(inner))
            return n.Compose(
                type,
                [
                    self.value(part, 0, effects) if i == live else self.filler(part, effects)
                    for i, part in enumerate(inner)
                ],
            )
        if type == F32:
            return converted(apply("&", self.value(U32, 0), n.word(255)), F32)
        return converted(n.Input(U32, self.rng.randrange(n.INPUTS)), type)

    def filler(self, type, effects):
        return self.value(type, 0, effects) if self.chance(0.3) else self.literal(type)

    def effect(self, type):
        callees = [each for each in self.callees if each.routine.name.type == type]
        if callees and self.chance(0.8):
            return self.call(self.rng.choice(callees))
        if not self.is_wgsl and type in (I32, U32):
            return self.increment(type, is_prefix=self.chance(0.5))
        return None

    def increment(self, type, is_prefix=False):
        root = self.root_with(type, lambda root: root.is_writable)
        by = self.rng.choice([1, -1])
        return root and n.Increment(type, self.inside(root.term, type), by, is_prefix)

    def call(self, callee):
        """None if nothing in scope can be passed for a pointer."""
        taken, operands = set(callee.touched), []
        for name in callee.routine.parameters:
            if name.kind != "pointer":
                operands.append(self.operand(name.type, 1, self.is_wgsl and self.chance(0.2)))
                continue

            def fits(root, name=name):
                is_in_space = root.origin.space == name.space or not self.is_wgsl
                return root.is_writable and root.origin not in taken and is_in_space

            root = self.root_with(name.type, fits)
            place = root and self.inside(root.term, name.type, in_vectors=not self.is_wgsl)
            if place is None:
                return None
            taken.add(root.origin)
            operands.append(place)
        self.touched |= callee.touched
        return n.Invoke(callee.routine.name.type, callee.routine.name, operands)

    def condition(self, depth=1, effects=False):
        ordered, type = effects and self.is_wgsl, self.integer_type()
        form = self.rng.randrange(8 if depth else 4)
        if form < 2:
            bits = apply(
                "&", self.value(type, depth, effects), splat(type, self.rng.choice([1, 2, 3]))
            )
            return apply(self.rng.choice(["==", "!="]), bits, splat(type, 0), type=BOOL)
        if form < 4:
            sides = self.value(type, depth, ordered), self.value(type, 0, ordered)
            return apply(self.rng.choice(["<", "<=", ">", ">="]), *sides, type=BOOL)
        if form < 7:
            sides = [self.value(BOOL, depth - 1, effects) for _ in range(2)]
            both = apply(self.rng.choice(["&&", "||"]), *sides)
            return apply("not", both) if form == 6 else both
        mask = self.mask(Vec(type, self.rng.randint(2, 4)))
        return apply(self.rng.choice(["any", "all"]), mask, type=BOOL)

    def mask(self, type):
        if not isinstance(type, Vec):
            return self.condition(0)
        sides = self.value(type, 0), self.operand(type, 0)
        return apply("less", *sides, type=shaped_like(type, BOOL))

    def computed(self, type, depth, effects):
        """An integer, or a vector of them, that some operation gives."""
        scalar, form = scalar_of(type), self.rng.randrange(20)
        if form < 2:
            other = self.rng.choice([each for each in self.scalars if each != scalar])
            value = self.value(shaped_like(type, other), depth, effects)
            is_bitcast = {scalar, other} == {I32, U32} and self.chance(0.5)
            if other == F32:  # to 32 bits, where it is in range
                value = converted(value, shaped_like(type, I32))
            return apply("bitcast", value, type=type) if is_bitcast else converted(value, type)
        if form == 2:
            return converted(converted(self.product(type), shaped_like(type, I32)), type)
        if form == 3 and isinstance(type, Vec):
            whole = self.value(Vec(scalar, self.rng.randint(2, 4)), depth, effects)
            indices = self.rng.choices(range(whole.type.count), k=type.count)
            return n.Lanes(type, whole, tuple(indices))
        tables = [name for name in self.constants if isinstance(name.type, Arr)]
        if form == 3 and tables:
            table = self.rng.choice(tables)
            index = self.below(table.type.count)
            return converted(n.Element(table.type.element, n.Use(table.type, table), index), type)
        first = self.value(type, depth, effects)
        if form < 14 or scalar.bits < 32:
            sign = self.rng.choice(ARITHMETIC)
            if sign == "%" and scalar.kind == "int" and not self.is_wgsl:
                first = apply("&", first, splat(type, (1 << scalar.bits - 1) - 1))
            operands = [first, self.right_operand(sign, type, depth, effects)]
            if sign in "+-*&|^" and self.chance(0.3):
                operands.reverse()
            return apply(sign, *operands)
        return self.builtin(first, depth, effects)

    def right_operand(self, sign, type, depth, effects):
        """Outside WGSL, it is brought into the range that the operator is defined for."""
        if sign not in ("/", "%", "<<", ">>"):
            return self.operand(type, depth, effects)
        bits, is_shift = scalar_of(type).bits, sign in ("<<", ">>")
        type = shaped_like(type, U32) if is_shift and bits == 32 else type
        if self.chance(0.3):
            return splat(type, self.rng.randrange(1, bits))
        value = self.value(type, depth, effects)
        if self.is_wgsl:
            return value
        if is_shift:
            return apply("&", value, splat(type, bits - 1))
        divisor = apply("+", apply("&", value, splat(type, 15)), splat(type, 2))
        may_be_negative = sign == "/" and scalar_of(type).kind == "int"
        return apply("negate", divisor) if may_be_negative and self.chance(0.5) else divisor

    def builtin(self, first, depth, effects):
        type, kind = first.type, scalar_of(first.type).kind
        unary = [*_UNARY, *(("negate", "abs", "sign") * 2 if kind == "int" else ())]
        others = ["min", "max", "clamp", "select", "select", f"extract {kind}", "insert"]
        name = self.rng.choice([x for x in unary + others if getattr(OPERATIONS[x], self.language)])
        operands = [first]
        if name in ("min", "max", "select", "insert"):
            operands.append(self.operand(type, depth, effects))
        if name == "select":
            operands.append(self.mask(type))
        if name == "clamp":
            bounds = sorted(draw_scalar(self.rng, scalar_of(type)) for _ in range(2))
            operands += [splat(type, bound) for bound in bounds]
        if name in ("insert", f"extract {kind}"):
            operands += [self.below(40 if self.is_wgsl else 17) for _ in range(2)]
        return apply(name, *operands)

    def product(self, like):
        """Floats of the shape of `like`, too large to be stored and multiplied again."""
        vector = Vec(F32, self.rng.randint(2, 4))
        if not isinstance(like, Vec):
            return apply("dot", self.value(vector, 0), self.operand(vector, 0), type=F32)
        column = Vec(F32, like.count)
        held = [each for root in self.roots for each in nested(root.term.type)]
        matrices = [each for each in held if isinstance(each, Mat) and each.element == column]
        matrix = self.value(self.rng.choice(matrices or [Mat(column, 2)]), 0)
        factor = self.operand(Vec(F32, matrix.type.count), 0)
        return apply("matrix times vector", matrix, factor, type=column)
