"""The preprocessor gives the tokens that the system's `cpp` gives."""

import random
import subprocess

import pytest

from shaderkit.compile.preprocess.lexer import CodeTokens
from shaderkit.compile.preprocess.preprocessor import preprocess
from shaderkit.errors import CompileError


def by_cpp(text):
    """`None` if it refuses."""
    command = ["cpp", "-P", "-undef", "-nostdinc", "-w"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    return None if done.returncode else CodeTokens(done.stdout).words


def by_us(text):
    try:
        return CodeTokens(preprocess({"main": text}, ["main"], {}).text).words
    except CompileError:
        return None


@pytest.mark.parametrize(
    "text",
    [
        "#define NEG -1\n#define PLUS +\n#define NONE\na-NEG a+PLUS+b -NONE- <NONE< 1.NONE",
        "#define ID(x) x\nID(a)ID(b) ID(1)ID(2) ID(/)/ ID(/)* ID(&)& ID(-)> ID(1e)+1",
        "#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)",
        "#define SELF SELF + ID(SELF)\n#define ID(x) x\nID(ID(SELF))",
        "#define OPEN ID(\n#define ID(x) x\nOPEN ID(1) 2 ) OPEN\n3)",
        "#define LATER(f) f NONE\n#define NONE\n#define F() 1\n#define ID(x) x\n"
        "LATER(F)() ID(LATER(F)())",
        '#define S(x) #x\n#define X(x) S(x)\n#define N 4\nS( a  +/**/b ) X(N) S("a\\n" \'"\') S()',
        "#define J(a, b, c) a ## b ## c\n#define N 4\nJ(1,2,3) J(,4,5) J(6,,7) J(,,) J(N,N,)",
        "#define J(a, b) [a ## b]\nJ(x y, z w) J(<, <) J(,)",
        "#define V(...) [__VA_ARGS__] #__VA_ARGS__\nV() V(1) V(1, (2, 3) , 4)",
        "#define V(a, rest...) f(a, ## rest)\nV(1) V(1,) V(1, 2, 3)",
        "#define V(a, ...) a __VA_OPT__(, (__VA_ARGS__)) a ## __VA_OPT__(x)\n#define NONE\n"
        "V(1) V(1, NONE) V(1, 2)",
        "#define F(x) [x]\nF\n\n(1) F /* */ (2) F\n#define G\n(3)",
        "#define F(x) [x]\nF(1\n#ifdef F\n2\n#else\n3\n#endif\n)",
        "#def\\\nine LO\\\nNG 1 /* a \\\n b */ 2 // c \\\n 3\nLO\\\nNG",
        "/* a\n */ # /* b\n */ define A/**/(1)\nA",
        "#define D defined(D) && defined E\n#define E\n#if D\nyes\n#endif",
        "\n\n__LINE__\n#if __LINE__ == 4 && 'a' == 97 && '\\n' == 10 && 0b11 == 3\nyes\n#endif",
    ],
)
def test_fixed_inputs(text):
    expected = by_cpp(text + "\n")
    assert expected
    assert by_us(text) == expected


NUMBERS = ["0", "1", "2", "7", "63", "64", "010", "0x1F", "0u", "1u", "3ul", "5LL", "4294967296"]
NUMBERS += ["UNSET", "defined(UNSET)", str(2**63 - 1), hex(2**63), hex(2**64 - 1)]
SIGNS = [*"+-*&|^<>,", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"]


def condition(draw, depth):
    if depth == 0:
        return draw.choice(NUMBERS)
    a, b, c = (condition(draw, draw.randrange(depth)) for _ in range(3))
    return draw.choice(
        [
            *[f"{a} {draw.choice(SIGNS)} {b}"] * 4,
            f"({a}) {draw.choice('/%')} (({b}) | 1)",
            f"{draw.choice('-+!~')} {a}",
            f"({a})",
            f"{a} ? {b} : {c}",
            f"(1 || ({a}) / 0)",
        ]
    )


def test_random_conditions():
    draw, lines = random.Random(1), []
    for number in range(400):
        value = f"({condition(draw, 5)})"
        tests = [value, f"{value} < 0", f"{value} * 0 - 1 < 0", f"{value} >> {number % 64} & 1"]
        lines += [f"#if {test}\nyes{number}\n#else\nno{number}\n#endif\n" for test in tests]
    expected = by_cpp("".join(lines))
    assert len(expected) == len(lines)
    assert by_us("".join(lines)) == expected


def macro_program(draw):
    def tokens(names, count):
        words = []
        for _ in range(draw.randrange(count)):
            call = f"{draw.choice('FG')}({draw.choice(names)} {draw.choice(names)})"
            pair = f"{draw.choice('HV')}({draw.choice(names)},{draw.choice([*names, ''])})"
            words.append(draw.choice([*names, *names, call, pair, *"-+<1", "(x)", "/**/"]))
        return " ".join(words).replace(" -", "-").replace("- ", "-")

    names = [*"ABFGHVx"]
    pasted = ["a ## b", "b ## 1", "x ## a"]
    lines = [
        *(f"#define {name} {tokens(names, 4)}" for name in "AB"),
        *(f"#define {name}(a) {tokens([*names, *'aaa'], 5)}" for name in "FG"),
        f"#define H(a, b) {tokens([*names, *'aabb', *pasted], 5)}",
        f"#define V(a, ...) {tokens([*names, 'a', '__VA_ARGS__', '__VA_OPT__(a)'], 5)}",
        *(tokens(names, 9) for _ in range(4)),
    ]
    return "\n".join(lines) + "\n"


def test_random_macros():
    draw, compared = random.Random(2), 0
    for _ in range(200):
        text = macro_program(draw)
        if (expected := by_cpp(text)) is not None:
            assert by_us(text) == expected, text
            compared += 1
    assert compared > 100
