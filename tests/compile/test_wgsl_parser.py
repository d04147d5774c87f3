"""The syntax tree of WGSL: its tokens, its names, and what is said of bad or huge input."""

import random

import pytest

from shaderkit.compile import build, limits
from shaderkit.compile.preprocess.preprocessor import preprocess
from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.rewrites import dialects, remainder
from shaderkit.compile.wgsl.shader import WgslShader
from shaderkit.compile.wgsl.tokens import TEMPLATE_END, TEMPLATE_START, tokenize
from shaderkit.errors import CompileError
from shaderkit.spirv import binary, graph
from support import REPOSITORY


def read(text):
    return preprocess({"main": text}, ["main"], {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("array<vec2<f32>>", "array ⟨ vec2 ⟨ f32 ⟩ ⟩"),
        ("a<b<c>>=d", "a ⟨ b ⟨ c ⟩ ⟩ = d"),
        ("a<b || c>d", "a < b || c > d"),
        ("a<(b||c)>d", "a ⟨ ( b || c ) ⟩ d"),
        ("f(a<b, c>d)", "f ( a ⟨ b , c ⟩ d )"),
        ("f(a<b)>c", "f ( a < b ) > c"),
        ("a<1<<2>", "a ⟨ 1 << 2 ⟩"),
        ("a<b<=c>", "a ⟨ b <= c ⟩"),
        ("a<b;c>d 1<2>3", "a < b ; c > d 1 < 2 > 3"),
        ("0x1.8p+2f-1e-3h.x 0xe+1", "0x1.8p+2f - 1e-3h . x 0xe + 1"),
    ],
)
def test_tokens(text, expected):
    brackets = {TEMPLATE_START: "⟨", TEMPLATE_END: "⟩"}
    assert [brackets.get(word, word) for word in tokenize(text).words[:-1]] == expected.split()


def test_a_name_means_its_innermost_declaration():
    shader = read("""const a = 1;
        fn f(a: array<u32, a>) {
            { let a = a;
              _ = a; }
            for (var a = 0; a < 1;) { let a = 2; }
            loop { let a = a; continuing { _ = a; } }
        }
        const b = a;""")
    names = [name for name in shader.tree.find(tree.NameExpr) if name.name == "a"]
    lines = [(shader.line_at(n.start), shader.line_at(n.declaration.start)) for n in names]
    assert lines == [(2, 1), (3, 2), (4, 3), (5, 5), (6, 2), (6, 6), (8, 1)]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("fn f() {\n  let a = 1\n  let b = 2;\n}", 2, "expected `;`, found `let`"),
        ("fn f() {\n  let a = ;\n}", 2, "expected an expression, found `;`"),
        ("fn f() {\n  let a = 1;\n\n", 2, "expected `}`, but the text ends"),
        ("struct S {\n  a: u32;\n}", 2, "expected `,` or `}`, found `;`"),
        ("\nlet a = 1;", 2, "expected a declaration, found `let`"),
        ("fn f() {\n  uint a = 1;\n}", 2, "expected an assignment or a call, found `a`"),
        ("\nconst a\xa0= 1;", 2, "the character U+00A0 NO-BREAK SPACE is not allowed here"),
        ("\n" + '\\"' * 100_000, 2, "this string has no end"),
        ("\nconst a = " + "(" * 100_000, 2, "brackets are nested more than 200 deep"),
        ("\nalias A = " + "array<" * 999 + "u32" + ">" * 999 + ";", 2, "nested more than 200 deep"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_syntax_error_names_the_authors_file_and_line(write, text, line, message):
    part = write("part.wgsl", text.encode())
    with pytest.raises(CompileError) as caught:
        build(write("k.wgsl", '// one\n\n#include "part.wgsl"'), "spirv")
    assert (caught.value.file, caught.value.line) == (str(part.path), line)
    assert len(caught.value.message) < 200
    with pytest.raises(CompileError, match="parser: ") as caught:
        _ = read(text).tree
    assert caught.value.message.endswith(message)


DEEP, LONG = limits.SYNTAX_DEPTH - 2, 3000


@pytest.mark.parametrize(
    "body",
    [
        "x = " + "(1 | 1 ^ 1 & 1 + 1 * -" * DEEP + "x" + ")" * DEEP + ";",
        "x = " + "abs(" * DEEP + "x" + ")" * DEEP + ";",
        "if true {" * DEEP + "}" * DEEP,
        "loop {" * DEEP + "}" * DEEP,
        "x = x" + " % x" * LONG + ";",
        "x = " + "- " * LONG + "vec2(x)" + ".yx" * LONG + ".x;",
        "if x == 0 {}" + " else if x == 1 {}" * LONG,
        "let p = &a[0];"
        + "{ }".join(f"let p{n + 1} = p{n or ''};" for n in range(LONG))
        + "g(p3000);",
    ],
    ids=lambda body: body[:16],
)
def test_deep_and_long_code_is_rewritten(body):
    shader = WgslShader(f"""fn g(p: ptr<function, i32>) {{}}
        fn f() -> i32 {{ var x = 1; var a = array(x); {body} loop {{ return x % 2; }} }}""")
    result = remainder.restated(dialects.for_naga(shader))
    assert {"final-returns", "signed-remainder"} <= set(result.rewrites)


def test_damaged_shaders_are_rewritten_or_refused_at_a_line():
    draw, rewritten = random.Random(1), 0
    paths = sorted((REPOSITORY / "tests" / "correct" / "translation").glob("*.wgsl"))
    for path in paths * 40:
        words = path.read_text("utf-8").split(" ")
        words[draw.randrange(len(words))] = draw.choice([*words, ""])
        try:
            written = read(" ".join(words))
            assert written.tree
        except CompileError as error:
            assert error.line
        else:
            rewritten += bool(remainder.restated(dialects.for_naga(written)).tree)
    assert rewritten > 50


def test_what_the_next_tool_takes_stays_untouched(write):
    text = "/* é /* */ */ @compute @workgroup_size(1)\nfn main() { var a: u32;\t} // \\\n\n"
    for target in ("wgsl", "wgsl-naga"):
        artifact = build(write("k.wgsl", text), target)
        assert ([*artifact.files.values()], artifact.rewrites) == ([text.encode()], ())


def test_the_simulator_gets_the_lines_of_jumps_and_of_each_version_of_a_function(write):
    text = """
        var<workgroup> a: u32;
        var<workgroup> b: u32;
        fn flip(p: ptr<workgroup, u32>) -> bool {
            *p = ~*p;
            return a > 0 && b > 0;
        }
        @compute @workgroup_size(1) fn main() {
            var n = 1u;
            loop {
                if flip(&a) {
                    break;
                } else if flip(&b) {
                    continue;
                }
                a = n;
            }
        }"""
    code = list(graph.body(binary.read(build(write("k.wgsl", text), "sim").files[".spv"])))

    def lines(op):
        return [inst.location.line for inst in code if inst.op == op and inst.location]

    assert (lines("Not"), lines("ReturnValue")) == ([4, 4], [5, 5])
    assert {11, 13} <= set(lines("Branch"))
    assert 1 not in lines("Load")
