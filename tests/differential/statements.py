"""Random statements. Every loop has a counter that nothing else writes, so every program ends."""

from contextlib import contextmanager
from dataclasses import dataclass, replace

from differential import nodes as n
from differential.datatypes import BOOL, I32, U32, Primitive, Vec, nested, scalar_of
from differential.expressions import ARITHMETIC, Root, apply, converted, splat


@dataclass(frozen=True)
class Nesting:
    """Where a statement stands: how much deeper it may nest, and which jumps it may take."""

    depth: int
    jumps: frozenset = frozenset()

    def deeper(self, allow=(), forbid=()):
        return Nesting(self.depth - 1, (self.jumps | set(allow)) - set(forbid))


class Bodies:
    """The statements of one function, about `budget` of them."""

    def __init__(self, terms, new_name, types, result, budget):
        self.terms, self.rng, self.chance = terms, terms.rng, terms.chance
        self.new_name, self.types, self.result, self.budget = new_name, types, result, budget

    @contextmanager
    def scope(self):
        outer = len(self.terms.roots), len(self.terms.constants)
        yield
        del self.terms.roots[outer[0] :], self.terms.constants[outer[1] :]

    def declare(self, type, value, kind="var", is_writable=True):
        name = self.new_name(type, kind, [root.origin for root in self.terms.roots])
        self.terms.roots.append(Root(n.Use(type, name), name, is_writable and kind == "var"))
        return n.Declare(name, value)

    def observe(self, term):
        scalars = [each for each in nested(term.type) if isinstance(each, Primitive)]
        return n.Observe(converted(self.terms.inside(term, self.rng.choice(scalars)), U32))

    def block(self, nesting, jump_share=0.0):
        with self.scope():
            body = self.sequence(nesting, self.rng.choice([1, 1, 2, 3]))
            if nesting.jumps and self.chance(jump_share):
                body.append(self.jump(nesting))
            return body

    def sequence(self, nesting, count):
        """What it declares stays in scope, and is observed at its end."""
        outer = len(self.terms.roots)
        body = [each for _ in range(count) for each in self.statement(nesting)]
        return body + [self.observe(root.term) for root in self.terms.roots[outer:]]

    def jump(self, nesting):
        keywords = sorted(nesting.jumps)
        (keyword,) = self.rng.choices(keywords, [1 if k == "return" else 3 for k in keywords])
        return self.leave() if keyword == "return" else n.Jump(keyword)

    def leave(self):
        return n.Jump("return", self.result and self.terms.operand(self.result, 1))

    def statement(self, nesting):
        self.budget -= 1
        if self.budget < 0:
            return [n.Observe(n.word(self.rng.randrange(100)))]
        if nesting.depth > 0 and self.chance(0.5):
            forms = [self.branch, self.switch, self.loop, self.braces]
            return self.rng.choices(forms, [3, 5, 5, 1])[0](nesting)
        if nesting.jumps - {"return"} and self.chance(0.25):
            return [n.Branch(self.terms.condition(0), [self.jump(nesting)], [])]
        forms = [self.declaration, self.assignment, self.call, self.pointer]
        made = self.rng.choices(forms, [3, 5, 1, self.terms.is_wgsl])[0]()
        return [made or n.Observe(self.terms.value(U32, 2, effects=True))]

    def declaration(self):
        type = self.rng.choice(self.types)
        if type in (I32, U32) and self.chance(0.15):
            name = self.new_name(type, "const", self.terms.constants)
            self.terms.constants.append(name)
            return n.Declare(name, self.terms.literal(type))
        if self.terms.is_wgsl and self.chance(0.3):
            return self.declare(type, None)
        kind = self.rng.choice(["var", "var", "let"])
        return self.declare(type, self.terms.value(type, 2, effects=True), kind)

    def writable(self, effects, in_vectors=True):
        roots = [root for root in self.terms.roots if root.is_writable]
        if not roots:
            return None, None
        root = self.rng.choice(roots)
        self.terms.touched.add(root.origin)
        type = self.rng.choice(nested(root.term.type))
        return root, self.terms.inside(root.term, type, effects, in_vectors)

    def assignment(self):
        terms = self.terms
        if self.chance(0.1) and (step := terms.increment(terms.integer_type())):
            return n.Evaluate(step)
        _, target = self.writable(effects=terms.is_wgsl)
        if target is None:
            return None
        type = target.type
        is_integer = isinstance(type, Primitive | Vec) and "int" in scalar_of(type).kind
        if is_integer and self.chance(0.5):
            is_signed = scalar_of(type).kind == "int" and not terms.is_wgsl
            sign = self.rng.choice([x for x in ARITHMETIC if x != "%" or not is_signed])
            return n.Assign(target, terms.right_operand(sign, type, 1, terms.is_wgsl), sign)
        if isinstance(type, Vec) and not terms.is_wgsl and self.chance(0.5):
            indices = self.rng.sample(range(type.count), self.rng.randint(2, type.count))
            target = n.Lanes(Vec(type.element, len(indices)), target, tuple(indices))
        effects = terms.is_wgsl or isinstance(target, n.Use)
        return n.Assign(target, terms.operand(target.type, 2, effects))

    def call(self, callee=None):
        callee = callee or (self.terms.callees and self.rng.choice(self.terms.callees))
        call = callee and self.terms.call(callee)
        if call and call.type and self.chance(0.8):
            return self.declare(call.type, call, "let")
        return call and n.Evaluate(call)

    def pointer(self):
        root, place = self.writable(effects=True, in_vectors=False)
        if place is None:
            return None
        name = self.new_name(place.type, "pointer", [each.origin for each in self.terms.roots])
        self.terms.roots.append(replace(root, term=n.Use(place.type, name)))
        return n.Declare(name, place)

    def braces(self, nesting):
        return [n.Braces(self.block(nesting.deeper()))]

    def branch(self, nesting):
        condition = self.terms.condition(1, effects=True)
        body, form = self.block(nesting.deeper(), 0.3), self.rng.randrange(4)
        if form == 0 and self.budget > 0:
            return [n.Branch(condition, body, self.branch(nesting))]
        return [n.Branch(condition, body, self.block(nesting.deeper(), 0.1) if form == 1 else [])]

    def cases(self, needs_default):
        """A selector, and the labels of each arm."""
        type = self.terms.integer_type()
        first = self.rng.choice([0, 0, 1, -2, (1 << 31) - 3])
        selector = self.terms.below(5, self.chance(0.3), type)
        if first:
            selector = apply("+", selector, splat(type, first))
        labels = [type.wrap(first + i) for i in self.rng.sample(range(5), self.rng.randrange(5))]
        if needs_default or not labels or self.chance(0.7):
            labels.insert(self.rng.randint(0, len(labels)), None)
        groups = []
        for label in labels:
            if not groups or self.chance(0.65):
                groups.append([])
            groups[-1].append(label)
        return selector, groups

    def switch(self, nesting):
        is_wgsl, inner = self.terms.is_wgsl, nesting.deeper(allow=["break"])
        selector, groups = self.cases(needs_default=is_wgsl)
        arms = []
        for labels in groups:
            body = [] if self.chance(0.12) else self.block(inner, 0.35)
            has_jumped = body and isinstance(body[-1], n.Jump)
            if not has_jumped and not is_wgsl and (not body or self.chance(0.55)):
                body.append(n.Jump("break"))
            arms.append(n.Arm(labels, body))
        return [n.Select(selector, arms)]

    def loop(self, nesting, only_returns=False):
        terms, type = self.terms, self.terms.integer_type()
        forms = ["for", "while", "loop" if terms.is_wgsl else "do"]
        form = self.rng.choice(forms if not only_returns else forms[2:] * 2 + forms[:1])
        limit = (
            terms.below(4, type=type) if self.chance(0.4) else splat(type, self.rng.randint(1, 3))
        )
        inner = nesting.deeper(["break", "continue"], ["break"] if only_returns else [])
        with self.scope():
            is_zeroed = terms.is_wgsl and self.chance(0.3)
            start = self.declare(type, None if is_zeroed else splat(type, 0), is_writable=False)
            counter = n.Use(type, start.name)
            step = n.Evaluate(n.Increment(type, counter, 1))
            going, done = (apply(sign, counter, limit, type=BOOL) for sign in ("<", ">="))
            if self.chance(0.25):
                going = apply("&&", going, terms.condition(1, effects=True))
            loop = n.Repeat(form, [], start if form == "for" else None)
            if only_returns or self.chance(0.2):
                loop.body = [
                    n.Branch(done, [self.leave() if only_returns else n.Jump("break")], [])
                ]
            elif form in ("for", "while"):
                loop.condition = going
            else:
                loop.last_test = going if form == "do" else apply("not", going)
            if form in ("for", "loop") and self.chance(0.8):
                loop.continuing = [step]
            else:
                loop.body.append(step)
            if form == "loop" and self.chance(0.6):
                if self.chance(0.5):  # `continuing` sees it, as no `continue` comes before
                    loop.body.append(self.declare(U32, terms.value(U32, 1), "let"))
                loop.continuing = self.block(Nesting(min(inner.depth, 1))) + loop.continuing
            loop.body += self.block(inner, 0.1)
        return [loop] if loop.start else [start, loop]

    def ending(self, nesting):
        """Statements that return on every path."""
        form = self.rng.randrange(6) if nesting.depth > 0 and self.budget > -3 else 0
        self.budget -= 1
        inner = nesting.deeper()
        if form == 1:
            return [n.Branch(self.terms.condition(), self.ending(inner), self.ending(inner))]
        if form == 2:
            selector, groups = self.cases(needs_default=True)
            return [n.Select(selector, [n.Arm(labels, self.ending(inner)) for labels in groups])]
        return self.loop(nesting, only_returns=True) if form == 3 else [self.leave()]
