"""Random structured programs against the Vulkan driver, as written and in SSA form."""

import random

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.model.source import Source
from shaderkit.toolchain import programs
from sim.harness import glsl, output, simulate, write

GROUPS, SIZE = 3, 20


class Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counters = 0
        self.functions = self.calls_left = 0

    def expression(self, depth=2):
        if depth == 0:
            return self.random.choice(
                ["a", "b", "v.x", "v.y", "g", "3u", "x[1]", "gl_WorkGroupID.x"]
            )
        left, right = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        forms = [
            "({} + {})",
            "({} * 5u ^ {})",
            "({} - {} / 3u)",
            "r[({} + {}) % 3u]",
            "x[({} ^ {}) % 8u]",
        ]
        return self.random.choice([*forms, "({0} % 2u == 0u ? {1} : {0})"]).format(left, right)

    def condition(self):
        test = f"{self.expression(1)} % 4u < {self.random.randint(1, 3)}u"
        return test + self.random.choice(["", "", " && a % 3u != 0u", " || b++ % 2u == 0u"])

    def block(self, depth, exits):
        body = "\n".join(self.statement(depth, exits) for _ in range(self.random.randint(1, 3)))
        return f"{{\n{body}\n}}"

    def statement(self, depth, exits):
        kind = self.random.randrange(9 if depth else 3)
        if kind == 0:
            return f"if ({self.condition()}) {{ a += 7u; {self.random.choice(exits)} }}"
        if kind == 1 and self.calls_left:
            self.calls_left -= 1
            return f"a = f{self.random.randrange(self.functions)}({self.expression(1)}, b);"
        if kind < 3:
            target = self.random.choice(["a", "b", "g", "v.y", "r[b % 3u]", "r[1]"])
            return f"{target} {self.random.choice(['=', '+='])} {self.expression()}; v = v.yx;"
        if kind < 5:
            otherwise = f" else {self.block(depth - 1, exits)}" * (kind == 4)
            return f"if ({self.condition()}) {self.block(depth - 1, exits)}{otherwise}"
        return self.switch(depth, exits) if kind == 5 else self.loop(depth, exits, kind == 6)

    def switch(self, depth, exits):
        labels = self.random.sample(["case 0u:", "case 1u: case 4u:", "case 2u:", "default:"], 3)
        cases = (
            label + self.block(depth - 1, [*exits, "break;"]) + self.random.choice(["", "break;"])
            for label in labels
        )
        return f"switch ({self.expression(1)} % 5u) {{ {' '.join(cases)} }}"

    def loop(self, depth, exits, tests_last):
        self.counters += 1
        k, end = f"k{self.counters}", f"{self.expression(1)} % 4u"
        body = self.block(depth - 1, [*exits, "break;", "continue;"])
        if tests_last:
            return f"uint {k} = 0u; do {body} while (++{k} < {end});"
        return f"for (uint {k} = 0u; {k} < {end}; {k}++) {{ b += {k}; {body} }}"

    def shader(self):
        functions = []
        for number, depth in enumerate((1, 1, 2)):
            body = "".join(self.block(depth, ["return a ^ v.x;"]) for _ in range(2))
            functions.append(
                f"uint f{number}(uint a, inout uint b) {{ uvec2 v = uvec2(a, 1); "
                f"uint r[3] = {{a, b, 2}}; {body} "
                "return a + v.x * 3 + v.y + r[0] + r[1] * 7 + r[2]; }"
            )
            self.functions, self.calls_left = number + 1, 2
        main = "uint b = x[i % 8]; y[3 * i] = f2(i, b); y[3 * i + 1] = b; y[3 * i + 2] = g;"
        return glsl(main, "\n".join(["uint g = 1;", *functions]), size=SIZE)


def in_ssa_form(path):
    plain = write(build(Source(path), "sim").files[".spv"], ".spv")
    optimized = plain.with_suffix(".opt.spv")
    programs.run("spirv-opt", ["-O", "--preserve-bindings", str(plain), "-o", str(optimized)])
    return optimized


@pytest.mark.parametrize("nothing", ["{}", "{ if (OFF) y[0] = 9; }", "{} else { uint u = t; }"])
def test_everyone_goes_on_after_a_branch_with_nothing_in_it(nothing):
    shader = glsl(
        f"if (t < 5) {nothing} y[t] = t;", "layout(constant_id = 0) const bool OFF = false;"
    )
    assert list(simulate(shader, y=output(64))["y"]) == list(range(64))


@pytest.mark.parametrize("seed", range(20))
def test_a_random_program(seed):
    shader = Author(seed).shader()
    x = np.random.default_rng(seed).integers(1000, size=8, dtype=np.uint32)
    y = np.zeros(3 * GROUPS * SIZE, np.uint32)
    expected = sk.run_kernel(shader, groups=GROUPS, bind={"x": x, "y": y}, backend="vulkan")["y"]
    for form in (shader, in_ssa_form(shader)):
        run = simulate(form, groups=GROUPS, x=x, y=output(len(y)))
        assert run.outcome.faults == ()
        np.testing.assert_array_equal(run["y"], expected)
