"""Hides a program behind macros, conditions and comments that leave its tokens as they were."""

import operator
import random
import re

DECOY = "observe(666u);"
"""It stands only where it must not run."""

_TOKEN = re.compile(r'"[^"]*"|\d[\w.]*|[^\s!-/:-@[-^`{-~]+|[-+*/%&|^<>=!:]+|\S')
_REMARKS = [
    *(DECOY, "} else {", "break; continue; return;", "it's \"open", "var x: u32;", "é ∑ 变"),
    *("#define checksum 0u", "#endif", "#include <none>", "fn main() {", "@binding(7)", "a // b"),
]
_COMPARED = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
_COMBINED = {"+": operator.add, "-": operator.sub, "*": operator.mul, "|": operator.or_}


def disguised(text, shader):
    """What becomes of a line depends on that line alone, so that reducing keeps it."""
    rng = random.Random(shader.seed)
    share, ending = rng.choice([0, 0.1, 0.3]), rng.choice(["\n", "\n", "\r\n"])
    has_directives = shader.language != "wgsl" or rng.random() < 0.6
    lines = []
    for line in text.splitlines():
        rng = random.Random(f"{shader.seed} {line.strip()}")
        if has_directives and " - -" in line:
            line = _object_macro(rng, _TOKEN.findall(line), shader.language)
        elif not line.startswith("#") and rng.random() < share:
            tricks = _COMMENTS + (_DIRECTIVES if has_directives else [])
            line = rng.choice(tricks)(rng, _TOKEN.findall(line), shader.language)
        lines.append(line)
    return ("\n".join(lines) + "\n").replace("\n", ending)


def _spaced(tokens):
    return " ".join(tokens)


def _comment(rng, language):
    remark = rng.choice(_REMARKS)
    inner = f"/* {remark} */ {DECOY}" if language == "wgsl" else f"/* {remark}"
    return rng.choice(["/**/", "/***/", f"/*/ {remark} */", f"/*\n{remark}\n*/", f"/* {inner} */"])


def _block_comments(rng, tokens, language):
    """A comment parts two tokens as a space does."""
    gaps = [
        _comment(rng, language) if rng.random() < 3 / len(tokens) and token[-1] not in "/*" else " "
        for token in tokens
    ]
    return "".join(token + gap for token, gap in zip(tokens, gaps, strict=True))


def _line_comment(rng, tokens, language):
    """A backslash continues a comment, except in WGSL, which also has more line breaks."""
    cut = rng.randint(0, len(tokens))
    continued = "\\" if language == "wgsl" else f"\\\n{DECOY}"
    remark = rng.choice([rng.choice(_REMARKS), "/* not opened", "*/", continued, continued])
    ending = rng.choice("\n\n\n\v\f\x85\u2028\u2029") if language == "wgsl" else "\n"
    return f"{_spaced(tokens[:cut])} // note: {remark}{ending}{_spaced(tokens[cut:])}"


def _spliced(rng, tokens, language):
    text = _spaced(tokens)
    cut = rng.randint(0, len(text))
    return text if language != "glsl" else f"{text[:cut]}\\\n{text[cut:]}"


def _with_macro(rng, language, head, body, before, use, after):
    """The macro touches its neighbours, so that `a-M` must not become `a--1`."""
    gaps = [" ", " ", " ", " \\\n  ", " /* a */ ", " /* a \\\n b */ "]
    definition = "".join(rng.choice(gaps) + token for token in body)
    left = _spaced(before) + " " * bool(before and not re.search(r"[-+(,\[]$", before[-1]))
    right = " " * bool(after and after[0][0] not in "-+),;]") + _spaced(after)
    remark = rng.choice(["", " // " + DECOY])
    name = head.partition("(")[0]
    return f"#define {head}{definition}{remark}\n{left}{use}{right}\n#undef {name}"


def _object_macro(rng, tokens, language):
    negatives = [i for i in range(1, len(tokens)) if tokens[i] == "-" and tokens[i - 1] in "+-"]
    start = rng.choice(negatives or range(len(tokens)))
    end = start + 2 if negatives else rng.randint(start, len(tokens))
    return _with_macro(rng, language, "M", tokens[start:end], tokens[:start], "M", tokens[end:])


def _function_macro(rng, tokens, language):
    """Its arguments are a word and a group in parentheses, which may hold commas."""
    body, arguments = list(tokens), ["", ""]
    depths = [tokens[: i + 1].count("(") - tokens[: i + 1].count(")") for i in range(len(tokens))]
    if "(" in tokens:
        start = rng.choice([i for i, token in enumerate(tokens) if token == "("])
        end = depths.index(depths[start] - 1, start) + 1
        arguments[0], body[start:end] = _spaced(tokens[start:end]), ["P"]
    if words := [token for token in body if token.isidentifier() and token != "P"]:
        arguments[1] = rng.choice(words)
        body = ["Q" if token == arguments[1] else token for token in body]
    if not all(arguments):
        return _spaced(tokens)
    use = "F" + rng.choice(["", " "]) + "(" + rng.choice([",", " ,\n"]).join(arguments) + ")"
    return _with_macro(rng, language, "F(P, Q)", body, [], use, [])


def _pasted(rng, tokens, language):
    words = [i for i, token in enumerate(tokens) if re.fullmatch(r"[a-z]{2}[a-zA-Z]+", token)]
    if not words:
        return _spaced(tokens)
    at = rng.choice(words)
    cut = rng.randint(1, len(tokens[at]) - 1)
    use = f"J({tokens[at][:cut]}, {tokens[at][cut:]})"
    return _with_macro(rng, language, "J(P, Q)", ["P ## Q"], tokens[:at], use, tokens[at + 1 :])


def _number(rng, depth, language):
    """A constant expression and its value."""
    if depth == 0:
        value = rng.randrange(20)
        octal = f"{value}" if language == "slang" else f"0{value:o}"  # Slang's `#if` has none
        return rng.choice([f"{value}", octal, f"{value:#x}"]), value
    (left, a), (right, b) = _number(rng, depth - 1, language), _number(rng, 0, language)
    sign, compute = rng.choice(list(_COMBINED.items()))
    return rng.choice(
        [(f"({left} {sign} {right})", compute(a, b)), (f"(-{left} / 3)", int(-a / 3))]
    )


def _test(rng, language, outcome):
    (left, a), (right, b) = _number(rng, 2, language), _number(rng, 1, language)
    sign, compare = rng.choice(list(_COMPARED.items()))
    tests = [(f"{left} {sign} {right}", compare(a, b))] * 3
    tests += [("defined(NOWHERE) && NOWHERE > 1", False), ("!defined NOWHERE || 0", True)]
    if language == "wgsl":  # C's rules, which the other two preprocessors do not all follow
        tests += [("-1 < 0u", False), ("1 ? 2 : 1 / 0", True), ("1 << 40", True)]
    text, value = rng.choice(tests)
    return text if value == outcome else f"!({text})"


def _conditional(rng, tokens, language):
    line, true, false = _spaced(tokens), _test(rng, language, True), _test(rng, language, False)
    dead = rng.choice([DECOY, "#error not skipped", f"#if 1\n{DECOY}\n#else\n{DECOY}\n#endif"])
    return rng.choice(
        [
            f"#if {true} // {DECOY}\n{line}\n#else\n{dead}\n#endif",
            f"#if {false}\n{dead}\n#elif {true}\n{line}\n#elif 1\n{dead}\n#endif",
            f"  #  ifdef NOWHERE\n{dead}\n/*\n#else\n*/\n{DECOY}\n#else\n{line}\n#endif /* a */",
        ]
    )


_COMMENTS = [_block_comments, _line_comment, _line_comment, _spliced]
_DIRECTIVES = [_object_macro, _object_macro, _function_macro, _pasted, _conditional]
