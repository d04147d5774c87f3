import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from shaderkit.compile.preprocess.preprocessor import preprocess
from shaderkit.errors import CompileError

PROPERTY = settings(max_examples=200, deadline=None, database=None)


def expand(text, defines=(), **others):
    return preprocess({"main": text, **others}, ["main"], dict(defines))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#define N 4u\nN N2 xN 1N a.N", "4u N2 xN 1N a. 4u"),
        ("#define f 9\n#define e5 9\n1.5f 1.e5 0x1f", "1.5f 1.e5 0x1f"),
        ("#define A B\n#define B A 1\nA", "A 1"),
        ("#define N 1\n#undef N\nN", "N"),
        ("#define AT (N + 1)\n#define N 2\nAT", "(2 + 1)"),
        ("#define SQ(x) ((x) * (x))\nSQ(f(a, b)) SQ", "((f(a, b)) * (f(a, b))) SQ"),
        ("#define ID(x) x\nID(ID(1))", "1"),
        ("#define VEC(n, t) vec ## n<t>\n#define N 4\nVEC(4, N)", "vec4<4>"),
        ("#define SUM(a, b) a + \\\n b\nSUM(1, // one\n 2)", "1 + \n2"),
        ("#define N 4 // four\nN /* N */ // N", "4 /* N */ // N"),
        ("/* a /* b */\n#error no\n*/ x", "/* a /* b */\n#error no\n*/ x"),
        ("#define N 4 /* two\nlines */\nN", "4"),
        ("#ifdef A\na\n#elif 2 > 1\nb\n#elif 1 / 0\nc\n#else\nd\n#endif // A", "b"),
        ("#if 0\n#if nonsense(\n#bogus\n#else\na\n#endif\n#else\nb\n#endif", "b"),
        ("#define A\n#if defined A && !defined(B) && A && !B\na\n#endif", "a"),
        ("#define N 128u\n  #  if N == 0x80 && true ? 1 : 1 / 0\na\n#endif", "a"),
        ("#define OP +\n#define N 4\na OP= N.0 + 0xE+N", "a += 4.0 + 0xE+4"),
        ("#define V(t) vec4<##t##>\nV(f32)", "vec4<f32>"),
        ("a // b \\\nc", "a // b \\\nc"),
        ("#ifndef A\na\n#else ifdef B\nb\n#endif\n#", "a"),
    ],
)
def test_directives_and_macros(text, expected):
    assert expand(text).text.strip() == expected


def test_lines_map_back_through_includes_and_imports():
    result = expand('a\n#include "x"\n#import "y"\n#include "x"\nb', x='#import "y"\n\nx', y="y")
    assert result.text.split("\n") == ["a", "y", "", "x", "", "x", "b", ""]
    places = [f"{origin.file}:{origin.line}" for origin in result.origins]
    assert places == ["main:1", "y:1", "x:2", "x:3", "x:2", "x:3", "main:5"]


def test_the_arguments_of_a_call_keep_their_lines():
    result = expand("#define SWAP(a, b) b a\nSWAP(one,\n\ntwo) three\nfour")
    lines = zip(result.text.split("\n"), result.origins, strict=False)
    placed = [(word, origin.line) for line, origin in lines for word in line.split()]
    assert placed == [("two", 4), ("one", 2), ("three", 4), ("four", 5)]


def test_a_define_may_have_parameters():
    assert expand("F(1, 2)", {"F(a, ...)": "a + __VA_ARGS__"}).text == "1 + 2\n"


def test_guarded_files_may_include_each_other():
    guarded = '#ifndef X\n#define X\n#include "y"\nx\n#endif'
    result = expand('#include "x"\n#include "y"', x=guarded, y='#pragma once\n#include "x"\ny')
    assert result.text == "y\nx\n"


def test_a_comment_is_a_slot_for_a_define_of_several_lines():
    result = expand("// HELPERS\n// ONE\nz", {"HELPERS": "\nfn a() {}\nfn b() {}\n", "ONE": "1"})
    assert result.text == "fn a() {}\nfn b() {}\n// ONE\nz\n"
    assert [origin.line for origin in result.origins] == [1, 1, 2, 3]


DOUBLING = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
CHAIN = {f"i{n}": f'#include "i{n + 1}"' for n in range(99)}
FAN = {f"i{n}": f'#include "i{n + 1}"\n' * 2 for n in range(40)} | {"i40": ""}


@pytest.mark.parametrize(
    ("text", "others", "line", "message"),
    [
        ("a\n#if 1\nb", {}, 2, "this #if has no #endif"),
        ("#else", {}, 1, "#else has no #if"),
        ("#if 1\n#else\n#elif 1\n#endif", {}, 3, "#elif follows #else"),
        ("#if 1 +\n#endif", {}, 1, "the #if ends too early"),
        ("#if 1.5\n#endif", {}, 1, "unexpected `1.5` in #if"),
        ("#if 1 % 0\n#endif", {}, 1, "division by zero in #if"),
        ("\n#error too wide", {}, 2, "#error too wide"),
        ("#defin A", {}, 1, "unknown directive #defin"),
        ("#define F(a) a\nF(1, 2)", {}, 2, "macro F takes 1 arguments, not 2"),
        ("#define F(a) a\nF(1", {}, 2, "the call of macro F has no closing parenthesis"),
        ("#define F(a) #b", {}, 1, "`#` must be followed by a parameter"),
        ("#define F(a) a ##", {}, 1, "`##` needs a token on each side"),
        ("#define F(a, a)", {}, 1, "must be different names"),
        ("#if defined(\n#endif", {}, 1, "`defined` needs the name of a macro"),
        ("#if 08\n#endif", {}, 1, "unexpected `08` in #if"),
        ("a\n#define A /* /* */\nb", {}, 2, "this comment has no end"),
        ('#include "gone"', {}, 1, 'cannot find "gone"'),
        ('#include "x"', {"x": '#include "main"'}, 1, "include cycle: main -> x -> main"),
        ('#include "i0"', CHAIN, 1, "includes are nested more than 64 deep"),
        ('#include "i0"', FAN, 1, "includes exceed the limit of 10,000 directives"),
        (f"{DOUBLING}M60", {}, 61, "macros expand past the limit of 500,000 tokens"),
        ("#define F(a) a\n" + "F(" * 99 + ")" * 99, {}, 2, "nested more than 48 deep"),
        ("#if " + "(" * 999 + "\n#endif", {}, 1, "nested more than 48 deep"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_errors(text, others, line, message):
    with pytest.raises(CompileError) as caught:
        expand(text, **others)
    assert message in caught.value.message
    assert caught.value.line in (line, 2 if others is FAN else line)


conditions = st.sampled_from([("0", 0), ("1u", 1), ("2 < 1", 0), ("!defined(A)", 1)])


def _conditional(branches, otherwise):
    """Text with the names that survive in it, from those of its branches."""
    heads = [f"#{'elif' if n else 'if'} {test[0]}\n" for n, (test, _) in enumerate(branches)]
    text = "".join(head + body[0] for head, (_, body) in zip(heads, branches, strict=True))
    kept = next((body[1] for test, body in branches if test[1]), otherwise[1])
    return f"{text}#else\n{otherwise[0]}#endif\n", kept


programs = st.recursive(
    st.integers(0, 999).map(lambda n: (f"name{n}\n", [f"name{n}"])),
    lambda inner: (
        st.builds(lambda a, b: (a[0] + b[0], a[1] + b[1]), inner, inner)
        | st.builds(
            _conditional, st.lists(st.tuples(conditions, inner), min_size=1, max_size=3), inner
        )
    ),
    max_leaves=8,
)


@seed(2)
@PROPERTY
@given(programs)
def test_the_right_lines_survive_and_know_their_place(program):
    text, kept = program
    result = expand(text)
    assert result.text.split() == kept
    assert [text.split("\n")[origin.line - 1] for origin in result.origins] == kept


FRAGMENTS = (
    *("\n#define ", "\n#if ", "\n#ifdef ", "\n#elif ", "\n#else", "\n#endif", "\n#undef "),
    *('\n#include "main"', "\n#import ", "A", "B", "F(", "F(a) ", "a", "defined", "0", "1u"),
    *'()#,\\\n"/*?:<-! é',
    *("##", "/*", "*/", "//"),
)


@seed(3)
@PROPERTY
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_any_text_is_expanded_or_refused_at_a_line(text):
    try:
        result = expand(text)
    except CompileError as error:
        assert 1 <= error.line <= text.count("\n") + 1
    else:
        assert len(result.origins) == result.text.count("\n")
