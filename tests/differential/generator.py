"""A whole program from a seed: types, buffers, variables, functions and the entry point."""

import itertools
import random
from dataclasses import replace

from differential import nodes as n
from differential.datatypes import (
    BOOL,
    F32,
    I32,
    NARROW,
    U32,
    Arr,
    Mat,
    Record,
    Slot,
    Vec,
    filled,
    nested,
    scalar_count,
)
from differential.evaluator import expected
from differential.expressions import Callee, Root, Terms, draw_scalar
from differential.layouts import placement
from differential.naming import AWKWARD, BUILT_IN
from differential.operations import LANGUAGES, TooLongError
from differential.statements import Bodies, Nesting

SIZE = 12


def generate(seed, size=SIZE):
    """Seeds take the languages in turn. `size` is about the number of statements drawn."""
    rng = random.Random(seed)
    while True:
        shader = _Generator(rng, LANGUAGES[seed % len(LANGUAGES)]).shader(seed, size)
        try:
            expected(shader)
        except TooLongError:
            continue
        return shader


class _Generator:
    def __init__(self, rng, language):
        self.rng, self.language, self.is_wgsl = rng, language, language == "wgsl"
        self.numbers = itertools.count()
        self.scalars = [I32, U32, F32]
        if not self.is_wgsl and self.chance(0.2):
            self.scalars += rng.sample(NARROW if language == "glsl" else NARROW[:2], 2)
        self.records, self.buffers, self.variables = [], [], []
        self.roots, self.constants, self.callees = [], [], []

    def chance(self, share):
        return self.rng.random() < share

    def name(self, type, kind, visible=(), space="function"):
        words = AWKWARD[self.language]
        if self.is_wgsl or (space == "function" and kind != "global"):
            words = words + BUILT_IN[self.language]
        wishes = [self.rng.choice(words), None]
        if visible:
            outer = [each.routine.name for each in self.callees] + [x.origin for x in self.roots]
            wishes += [self.rng.choice(visible), self.rng.choice(outer), self.rng.choice(outer)]
        return n.Name(next(self.numbers), self.rng.choice(wishes), type, kind, space)

    def type(self, depth, is_uniform=False):
        """With `is_uniform`, it meets WGSL's rule that strides are multiples of 16."""
        form = self.rng.randrange(9 if depth else 6)
        if form < 5:
            scalar = self.rng.choice(self.scalars)
            return scalar if form < 3 else Vec(scalar, self.rng.choice([2, 3, 3, 4]))
        if form == 5:
            return Mat(Vec(F32, self.rng.randint(2, 4)), self.rng.randint(2, 3))
        if form == 6:
            return self.record(depth - 1, is_uniform)
        element = self.type(depth - 1, is_uniform)
        if scalar_count(element) > 6 or (is_uniform and placement(element, "std430").align < 16):
            return element
        return Arr(element, self.rng.randint(1, 3))

    def members(self, types, is_block=False):
        names = self.rng.sample(AWKWARD[self.language], len(types))
        members = [Slot(name, type) for name, type in zip(names, types, strict=True)]
        for index, member in enumerate(members):
            if (self.is_wgsl or (is_block and self.language == "glsl")) and self.chance(0.2):
                least = placement(member.type, "std430").align
                member = replace(member, align=least * self.rng.choice([1, 2, 4]))
            if self.is_wgsl and self.chance(0.15):
                least = placement(member.type, "std430").size
                member = replace(member, size=least + self.rng.choice([0, 4, 8, 20]))
            is_allowed = is_block if self.language == "glsl" else isinstance(member.type, Mat)
            if not self.is_wgsl and is_allowed and self.chance(0.4):
                member = replace(member, row_major=self.chance(0.5))
            members[index] = member
        return members

    def record(self, depth, is_uniform=False):
        types = [self.type(depth, is_uniform) for _ in range(self.rng.randint(1, 3))]
        members = self.members(types)
        if is_uniform:
            members[0] = replace(members[0], align=max(16, placement(types[0], "std430").align))
        self.records.append(Record(self.name(None, "global"), tuple(members)))
        return self.records[-1]

    def buffer(self, space):
        """Only the last member of a `storage` buffer is written: one element an invocation."""
        is_uniform = space == "uniform"
        count = self.rng.randint(0, 1) if space == "storage" else self.rng.randint(2, 3)
        types = [self.type(2, is_uniform and self.is_wgsl) for _ in range(count)]
        if space == "storage":
            types.append(Arr(self.record(1) if self.chance(0.7) else self.type(2), n.INVOCATIONS))
        block = Record(self.name(None, "global"), tuple(self.members(types, is_block=True)))
        rules = self.rng.choice(["std140", "scalar"] + ["std430"] * (0 if is_uniform else 2))
        is_transposed = self.chance(0.3) if self.language == "glsl" else self.language == "slang"
        contents = filled(block, lambda scalar: draw_scalar(self.rng, scalar))
        name = self.name(block, "global", space=space)
        binding = 2 + len(self.buffers)
        rules = "std430" if self.is_wgsl else rules
        self.buffers.append(n.Bound(name, binding, rules, is_transposed, contents))
        members = [n.Part(type, n.Use(block, name), i) for i, type in enumerate(types)]
        self.roots += [Root(member, name, False) for member in members[:count]]
        if space == "storage":
            self.roots.append(Root(n.Own(types[-1].element, members[-1]), name, True))

    def variable(self, type, kind, space="private"):
        name = self.name(type, kind, space=space)
        is_blank = space == "workgroup" or (self.is_wgsl and kind == "var" and self.chance(0.4))
        value = n.Number(type, filled(type, lambda scalar: draw_scalar(self.rng, scalar)))
        self.variables.append(n.Declare(name, None if is_blank else value))
        if kind != "var":
            self.constants.append(name)
        elif space == "workgroup":
            self.roots.append(Root(n.Own(type.element, n.Use(type, name)), name, True))
        else:
            self.roots.append(Root(n.Use(type, name), name, True))

    def bodies(self, roots, result, budget):
        terms = Terms(
            self.rng, self.language, roots, [*self.constants], [*self.callees], self.scalars
        )
        held = [each for root in self.roots for each in nested(root.term.type)]
        types = [I32, U32, U32, BOOL, self.type(0), self.rng.choice(held), self.rng.choice(held)]
        return Bodies(terms, self.name, types, result, budget)

    def function(self, budget):
        """A variable that a pointer parameter is meant for is out of the function's reach."""
        parameters, hidden = [], set()
        origins = [root.origin for root in self.roots]
        for _ in range(self.rng.randint(1, 3)):
            root = self.rng.choice([root for root in self.roots if root.is_writable])
            type = self.rng.choice(nested(root.term.type))
            # Slang takes no matrix for `inout` whose stated order differs from the parameter's.
            is_refused = self.language == "slang" and isinstance(type, Mat)
            if root.origin in hidden or self.chance(0.4) or is_refused:
                type = self.rng.choice([I32, U32, type])
                parameters.append(self.name(type, "let" if self.is_wgsl else "var", origins))
                continue
            hidden.add(root.origin)
            parameters.append(self.name(type, "pointer", [root.origin]))
            parameters[-1].space = "function" if self.chance(0.3) else root.origin.space
        roots = [root for root in self.roots if root.origin not in hidden]
        roots += [Root(n.Use(name.type, name), name, name.kind != "let") for name in parameters]
        result = self.rng.choice([None, I32, U32, U32, BOOL, self.type(1)])
        bodies, nesting = self.bodies(roots, result, budget), Nesting(3, frozenset(["return"]))
        bodies.terms.callees = [each for each in self.callees if not each.touched & hidden]
        body = [bodies.observe(n.Use(name.type, name)) for name in parameters]
        body += self.spend(bodies, nesting) + bodies.ending(nesting)
        routine = n.Routine(self.name(result, "global"), parameters, body)
        self.callees.append(Callee(routine, bodies.terms.touched))

    def spend(self, bodies, nesting):
        body = []
        while bodies.budget > 0:
            body += bodies.sequence(nesting, 2)
        return body

    def main(self, budget):
        bodies = self.bodies([], None, budget)
        terms = bodies.terms
        body = [bodies.declare(type, terms.made(type, False)) for type in (U32, I32)]
        tiles = [root.term for root in self.roots if root.origin.space == "workgroup"]
        for tile in tiles:
            if not self.is_wgsl or self.chance(0.5):
                body.append(n.Assign(tile, terms.made(tile.type, False)))
        terms.roots[:0] = self.roots
        for callee in self.callees:
            for name in callee.routine.parameters:
                if name.kind == "pointer" and name.space == "function":
                    body.append(bodies.declare(name.type, terms.value(name.type, 0)))
            body += filter(None, [bodies.call(callee)])
        may_return = not tiles and self.chance(0.3)
        body += self.spend(bodies, Nesting(4, frozenset(["return"] * may_return)))
        body += [bodies.observe(root.term) for root in terms.roots]
        terms.roots = [root for root in terms.roots if root.origin.space != "workgroup"]
        for tile in tiles:
            neighbour = replace(tile, ahead=self.rng.randrange(1, n.INVOCATIONS))
            body += [n.Synchronize(), bodies.observe(neighbour)]
        return body

    def shader(self, seed, size):
        for space, share in (("storage", 0.7), (self.rng.choice(["uniform", "read"]), 0.5)):
            if self.chance(share):
                self.buffer(space)
        self.variable(self.rng.choice([I32, U32, self.type(2)]), "var")
        if self.chance(0.35):
            self.variable(Arr(self.type(1), n.INVOCATIONS), "var", "workgroup")
        for kind, type in (("const", I32), ("const", Arr(U32, 3)), ("override", U32)):
            if self.chance(0.25):
                self.variable(type, kind)
        count = self.rng.randint(1, 2 + size // 20)
        for _ in range(count):
            self.function(size // 2 // count)
        main = self.main(size // 2)
        inputs = [draw_scalar(self.rng, U32) for _ in range(n.INVOCATIONS * n.INPUTS)]
        functions = [callee.routine for callee in self.callees]
        return n.Shader(
            self.language, seed, inputs, self.records, self.buffers, self.variables, functions, main
        )
