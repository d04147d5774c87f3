"""Small correct shaders. One workgroup runs, `o` starts as zeros, and ends as listed."""

import numpy as np

import shaderkit as sk

WORDS = {
    "default_shares_case.comp": [10, 11, 12, 10],
    "default_in_list.wgsl": [10, 11, 12, 10],
    "shadowed_pointer.wgsl": [6, 8],
    "continued_comment.comp": [1],
    "comment_in_macro.comp": [2],
    "combining_mark.wgsl": [3],
    "negative_macro.wgsl": [6],
    "c_conditions.wgsl": [1, 1],
    "loop_left_by_return.wgsl": [3, 4],
    "default_row_major.comp": [1, 4],
    "nested_continue.wgsl": [100, 0, 111, 100],
    "shadowed_builtins.wgsl": [12, 4, 7, 8],
    "shadowed_locals.wgsl": [5, 23, 23, 3, 10],
    "colliding_names.wgsl": [232, 12, 15],
    "odd_blankspace.wgsl": [1, 2, 3, 4, 2, 10],
    "unicode_names.wgsl": [6, 102],
    "returning_loops.wgsl": [3, 4, 765, 94],
    "nested_alignment.wgsl": [1, 0, 2, 0, 3, 0, 0, 0, 4, 0, 0, 0],
    "signed_remainder.wgsl": [7, 4, 2, 10],
    "macro_rules.wgsl": [10, 4, 6, 2],
    "glsl_comments.comp": [6, 1, 1, 4, 101],
    "slang_comments.slang": [2, 1],
}


def register(source: str, words: list[int]) -> None:
    @sk.kernel(source, name=source.split(".")[0])
    def body(case: sk.Case) -> None:
        o = case.state(np.zeros(len(words), np.uint32))
        matrix = {"m": np.arange(16, dtype=np.float32)} if "major" in source else {}
        case.dispatch(groups=1, bind={"o": o, **matrix})
        case.expect(o, lambda: np.uint32(words))


for source, words in WORDS.items():
    register(source, words)
