"""Gives declarations names that shadow and collide as much as the program's meaning allows.

A printer writes `$7` for the seventh name, `¡7` where its scope begins, and `«` and `»` around
a scope. A name may be any word that its scope does not use for something else.
"""

import re

from differential import nodes as n
from differential.operations import UndefinedError

# What translators call their own variables, and what is reserved in some other language.
_GENERATED = """
    _e1 _e2 _e5 _e12 local local_1 global global_1 param param_1 member member_1 type_1 type_2
    main_1 loop_init loop_bound phi_12_ should_continue do_continue naga_div naga_mod
    _group_0_binding_0_cs unnamed inner v v_ v_1 v1 v1_ tint_symbol x_1 _1 _0 S1 value index
    lhs rhs result kernel device thread constant metal words bytes flag
"""
AWKWARD = {
    language: (_GENERATED + words).split()
    for language, words in {
        "wgsl": """float int uint uvec3 mat4 inout out in buffer input output half sample flat
            gl_Position gl_x a__b double findMSB bitCount define defined
            x̂ é é Δθ 变量 ﬁ 𐐀 a·b ſ""",
        "glsl": """fn let var loop alias override ptr array f32 u32 i32 vec3u select bitcast
            continuing enable self ref target move set storage function private workgroup
            countOneBits arrayLength float3 cbuffer""",
        "slang": """fn loop alias ptr array f32 u32 i32 vec3 uvec2 mat4 bitcast continuing enable
            self target move storage function workgroup countOneBits arrayLength findMSB
            buffer layout flat gl_x a__b""",
    }.items()
}
BUILT_IN = {
    language: f"min max abs dot clamp any all sign step length {words}".split()
    for language, words in {
        "wgsl": """select array vec2 vec3 vec4 i32 f32 bool bitcast ptr atomic function private
            workgroup storage read workgroupBarrier""",
        "glsl": "mix barrier main",
        "slang": "lerp mul main",
    }.items()
}
_TOKEN = re.compile(r"[«»]|[$¡]\d+|\.?[^\W\d][^\s!-/:-@[-^`{-~«»¡]*")


def resolve(text, names, grants_wishes):
    """`names` holds each `Name` by its number."""
    tokens = _TOKEN.findall(text)
    spans, scopes = _scopes(tokens)
    chosen = {}
    for mark, (start, end) in sorted(spans.items(), key=lambda item: (item[1][0], -item[1][1])):
        name = names[int(mark[1:])]
        wish = chosen.get(f"${name.wish.number}") if isinstance(name.wish, n.Name) else name.wish
        rivals = [*tokens[start:end], *scopes[mark]]
        is_free = grants_wishes and wish and all(chosen.get(x, x) != wish for x in rivals)
        chosen[mark] = wish if is_free else f"n{name.number}"
    try:
        return re.sub(r"\$\d+", lambda use: chosen[use[0]], re.sub(r"[«»]|¡\d+", "", text))
    except KeyError:
        raise UndefinedError("a name is not declared") from None


def _scopes(tokens):
    """For each name, the tokens that see it, and the names that its scope declares."""
    spans, scopes, stack = {}, {}, [{}]
    for index, token in enumerate([*tokens, "»"]):
        if token == "«":
            stack.append({})
        elif token[0] == "¡":
            stack[-1][f"${token[1:]}"] = index if len(stack) > 1 else 0
        elif token == "»":
            declared = stack.pop()
            spans |= {mark: (start, index) for mark, start in declared.items()}
            scopes |= dict.fromkeys(declared, declared)
    return spans, scopes
