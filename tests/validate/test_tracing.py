"""From a mismatch to its line and its suspects."""

from pathlib import Path

import numpy as np
import pytest

from shaderkit.errors import UnsupportedError
from shaderkit.validate.check.elements import pattern
from shaderkit.validate.search import triage
from shaderkit.validate.trace.inputs import Input
from support import marked, validate

SUM = """enable subgroups;
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> parts: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> n: u32;
var<workgroup> tile: array<f32, 4>;
@compute @workgroup_size(4)
fn pairs(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {
    let base = group.x * STRIDE; // base
    tile[t] = x[base + t]; // load
    workgroupBarrier();
    let mirrored = tile[3u - t];
    let both = mirrored + subgroupShuffleXor(mirrored, 1u);
    if t % 2u == 0u { parts[group.x * 2u + t / 2u] = both; }
}
@compute @workgroup_size(1)
fn total(@builtin(workgroup_id) group: vec3u) {
    var sum = 0.0;
    for (var k = 0u; k < PARTS; k++) { // loop
        sum += parts[group.x * 2u + k];
    }
    let scaled = SCALED; // scale
    y[group.x] = scaled + 0.0 * f32(n); // store
}
"""
BODY = """
x = case.random((n, 4), low=-2, high=2)
parts, y = case.scratch(2 * n), case.output(n)
case.dispatch("pairs", groups=n, bind={"x": x, "parts": parts})
case.dispatch("total", groups=n, bind={"parts": parts, "y": y, "n": n})
"""
EXPECT = "case.expect(y, lambda x: x.sum(axis=1), x)"


def mismatch(project, backend="sim", expect=EXPECT, **changes):
    text = SUM
    for name, value in ({"STRIDE": "4u", "PARTS": "2u", "SCALED": "sum"} | changes).items():
        text = text.replace(name, value)
    spec = project.spec("k.wgsl", text, BODY + expect, 'shapes={"n": sk.dim(1, 9)}')
    (finding,) = validate(spec, backend, cases=4).findings
    assert finding.kind == "mismatch"
    return finding


@pytest.mark.parametrize("backend", ["sim", "vulkan"])
def test_a_wrong_index_is_followed_through_a_pass_a_shuffle_and_a_tile(project, backend):
    finding = mismatch(project, backend, STRIDE="3u")
    assert marked(finding) == "store"
    assert "The last store to y[1] was by invocation 0 of workgroup 1" in finding.message
    assert list(map(marked, finding.suspects[:2])) == ["base", "load"]
    assert "with 4 in place of 3 as an operand of `*` on line 9" in finding.suspects[0].why
    assert finding.suspects[1].why == (
        "line 10 reads x[0, 3], which the reference does not use for y[1]; "
        "it uses x[1, 3], which the shader never read"
    )


def test_an_input_that_is_lost_on_the_way_is_named(project):
    finding = mismatch(project, PARTS="1u")
    assert marked(finding.suspects[0]) == "loop"
    assert "also uses x[0, 0], which is lost" in finding.suspects[1].why


def test_wrong_arithmetic_has_no_suspect(project):
    finding = mismatch(project, SCALED="sum * 1.01")
    assert finding.suspects == ()
    assert "the indexing is right and the arithmetic is not" in finding.message


def test_an_input_that_the_reference_only_closes_over_is_not_judged(project):
    finding = mismatch(project, expect="case.expect(y, lambda: x.sum(axis=1))", STRIDE="3u")
    assert [each.why.startswith("with 4 in place of 3") for each in finding.suspects] == [True]
    assert "indexing" not in finding.message


def test_a_nan_has_the_line_where_an_infinity_first_arose(project):
    finding = mismatch(project, SCALED="sum + exp(f32(n) + 99.0) * f32(n - n)")
    assert marked(finding) == "scale"
    assert "computes exp(100) = inf" in finding.message
    assert f"at {Path(finding.file).name}:23" in finding.message


def test_a_failed_check_has_the_line_of_the_last_store(project):
    assert marked(mismatch(project, expect="case.check(lambda y: False, y)")) == "store"


FILTER = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer W { float w[]; };
layout(binding = 2) buffer Y { float y[]; };
layout(push_constant) uniform P { uint rows; uint cols; } p;
void main() {
    uint row = gl_WorkGroupID.x, col = gl_LocalInvocationID.x;
    if (col >= p.cols) return; // guard
    uint start = row * (p.cols + 2u) + col; // start
    float sum = 0.0;
    for (uint k = 0u; k < 3u; k++) { // loop
        float tap = w[k]; // tap
        sum += tap * x[start + k];
    }
    uint at = row * p.cols + col; // at
    y[at] += sum; // store
}
"""
FILTER_BODY = """
x, w, y = case.random((n, 6)), case.random(3), case.state(np.zeros((n, 4), "f4"))
padded, p = np.append(x, np.float32(9)), {"rows": n, "cols": 4}
case.dispatch(groups=n, bind={"x": padded, "w": w, "y": y, "p": p})
def filtered(x, w):
    return np.array([np.correlate(row, w) for row in x])
"""
FILTERED = "case.expect(y, filtered, x, w)"
CHECKED = "case.check(lambda y: np.allclose(y, filtered(x, w), 1e-3, 1e-3 * abs(y).max()), y)"


def filter_fault(project, right, wrong, expect=FILTERED):
    text = FILTER.replace(right, wrong)
    spec = project.spec("k.comp", text, FILTER_BODY + expect, 'shapes={"n": sk.dim(1, 4)}')
    (finding,) = validate(spec, "sim", cases=4).findings
    return finding, {marked(each): each.why for each in finding.suspects}


def test_right_factors_in_wrong_pairs_are_no_fault_of_the_arithmetic(project):
    finding, suspects = filter_fault(project, "w[k]", "w[2u - k]")
    assert "in wrong pairs: only the reference combines x[0, 2] with w[0]" in suspects["tap"]
    assert "arithmetic" not in finding.message


def test_a_transposed_store_says_where_the_value_belongs(project):
    _, suspects = filter_fault(project, "row * p.cols + col", "col * p.rows + row")
    assert "what belongs in y[" in suspects["store"]


def test_a_wrong_parameter_is_found_by_trying_the_others(project):
    _, suspects = filter_fault(project, "row * (p.cols + 2u)", "row * (p.rows + 2u)")
    assert "`p.cols` in place of `p.rows` as an operand of `+`" in suspects["start"]


def test_an_element_that_nothing_stored_has_the_closest_store_or_else_the_guard(project):
    finding, suspects = filter_fault(project, "col >= p.cols", "col >= p.cols / 2u")
    assert (marked(finding), next(iter(suspects))) == ("store", "guard")
    assert "the closest store is to y[1] by invocation 1 of workgroup 0" in finding.message
    finding, _ = filter_fault(project, "col >= p.cols", "col < p.cols")
    assert (marked(finding), "Nothing stored y[0, " in finding.message) == ("guard", True)


def test_a_subtraction_that_wraps_is_suspected_where_nothing_else_points(project):
    wrapped = "uint shift = col - 1u; // shift\nsum = shift > 9u ? 0.0 : sum;\nuint at ="
    spec = project.spec(
        "k.comp",
        FILTER.replace("uint at =", wrapped),
        FILTER_BODY + FILTERED,
        'shapes={"n": sk.dim(1, 1)}',
    )
    (finding,) = validate(spec, "sim", cases=1).findings
    assert marked(finding.suspects[0]) == "shift"


def test_a_failed_check_has_the_edit_that_passes_it(project):
    _, suspects = filter_fault(project, "k < 3u", "k < 2u", CHECKED)
    assert "this case is right" in suspects["loop"]


def test_an_edit_that_only_the_smallest_case_accepts_is_not_offered(project):
    """With one element, `+ 0u` for `+ 1u` is right, and hides the square."""
    body = "y[i] = 2.0 * x[(i * i + 1u) % (n + 1u)];"
    spec = project.kernel(body=body, before="bind['x'] = np.append(x, np.float32(9))")
    (finding,) = validate(spec, "sim", cases=4).findings
    assert finding.shape == {"n": 1}
    assert [each.why.partition(";")[0] for each in finding.suspects][:1] == [
        "line 9 reads x, but for y[0] the reference also uses x[0], which the shader never read"
    ]
    assert not any("case is right" in each.why for each in finding.suspects)
    replayed = project.run("validate", spec, "-b", "sim", "--replay", finding.replay.split()[-1])
    assert (replayed.code, "case is right" in replayed.out) == (1, False)


def test_a_loop_that_is_long_enough_to_be_probed_is_traced(project):
    body = "var s = 0.0;\nfor (var k = 0u; k < 300u; k++) { s += x[i]; }\ny[i] = s; // store"
    (finding,) = validate(project.kernel(body=body), "sim", cases=1).findings
    assert (marked(finding), "indexing is right" in finding.message) == ("store", True)


SOFTMAX = """#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform P { uint n; } p;
shared float s[8];
void main() {
    uint t = gl_LocalInvocationID.x, r = gl_WorkGroupID.x * p.n;
    float m = x[r];
    for (uint i = 1; i < p.n; i++) m = max(m, x[r + i]);
    s[t] = t < p.n ? exp(x[r + t] - m) : 0.0; // term
    for (uint h = 4; h > 0; h >>= 1) {
        barrier();
        if (t < h) s[t] += s[t + h];
    }
    barrier();
    if (t < p.n) y[r + t] = exp(x[r + t] - m) / s[0];
}
"""
SOFTMAX_BODY = """
x, y = case.random((2, n)), case.output((2, n))
case.dispatch(groups=2, bind={"x": x, "y": y, "p": {"n": n}})
def softmax(x):
    terms = np.exp(x - x.max(1, keepdims=True))
    return terms / terms.sum(1, keepdims=True)
case.expect(y, softmax, x)
"""


def softmax_fault(project, right, wrong, most):
    text = SOFTMAX.replace(right, wrong)
    spec = project.spec("k.comp", text, SOFTMAX_BODY, f'shapes={{"n": sk.dim(1, {most})}}')
    (finding,) = validate(spec, "sim", cases=4).findings
    return finding


def test_a_softmax_of_one_value_does_not_make_its_right_reads_suspects(project):
    finding = softmax_fault(project, "? exp(x[r + t]", "? exp(x[t]", 8)
    assert (finding.shape, marked(finding.suspects[0])) == ({"n": 1}, "term")
    assert "reads x[0, " in finding.suspects[0].why
    assert finding.suspects[0].why.endswith("(in a larger case)")


def test_a_buffer_that_the_shader_never_touches_is_missed(project):
    finding, _ = filter_fault(project, "w[k]", "1.0")
    assert finding.message.endswith("uses w[0] for it, which the shader never read")


def test_nibbles_out_of_order_are_no_fault_of_the_arithmetic(project):
    body = """
w, x, y = np.array([0x4321], "u4"), case.random(4), case.output(1)
case.dispatch(groups=1, bind={"w": w, "x": x, "y": y})
case.expect(y, lambda w, x: (w[:, None] >> 4 * np.arange(4) & 15) @ x, w, x)
"""
    text = """#version 450
layout(binding = 0) buffer W { uint w[]; };
layout(binding = 1) buffer X { float x[]; };
layout(binding = 2) buffer Y { float y[]; };
layout(local_size_x = 1) in;
void main() {
    y[0] = 0.0;
    for (uint j = 0; j < 4; j++) y[0] += (w[0] >> (12 - 4 * j) & 15) * x[j];
}"""
    (finding,) = validate(project.spec("k.comp", text, body), "sim", cases=1).findings
    assert (finding.kind, "arithmetic" in finding.message) == ("mismatch", False)


def test_inputs_that_cancel_do_not_vouch_for_the_indexing(project):
    assert "indexing" not in softmax_fault(project, "/ s[0]", "/ s[t]", 2).message


def test_an_element_on_the_diagonal_does_not_vouch_for_a_transposed_read(project):
    body = """
x, y = np.array([[9, 1], [2, 9]], "f4"), case.output((2, 2))
case.dispatch(groups=1, bind={"x": x, "y": y})
case.expect(y, lambda x: x * np.array([[3, 1], [1, 3]]), x)
"""
    text = """#version 450
layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) buffer X { float x[2][2]; };
layout(binding = 1) buffer Y { float y[2][2]; };
void main() {
    uvec3 id = gl_LocalInvocationID;
    y[id.y][id.x] = x[id.x][id.y]; // read
}"""
    (finding,) = validate(project.spec("k.comp", text, body), "sim", cases=1).findings
    assert "worst y[0, 0]" in finding.message
    assert "reads x[1, 0], which the reference does not use for y[0, 1]" in finding.suspects[0].why


def test_huge_inputs_do_not_hide_what_the_reference_uses():
    values = np.array([300, -2e4, 0, 300, 7, -np.inf], "f4")
    tamed = Input(0, values, None, 0, 0, "x").tamed().values
    assert tamed.tolist() == [1.5, -2, 0, 1.5, 1, -np.inf]


def test_a_trace_that_fails_says_so(project, monkeypatch):
    def refuse(*_):
        raise UnsupportedError("it is too deep")

    monkeypatch.setattr(triage, "located", refuse)
    (finding,) = validate(project.kernel(body="y[i] = x[i];"), "sim", cases=1).findings
    assert finding.message.endswith("could not trace it: it is too deep")


@pytest.mark.parametrize(
    ("index", "words"),
    [
        (np.s_[:, 1::2], "the odd columns"),
        (np.s_[-1], "the last row"),
        (np.s_[:, 3:], "every column from 3 on"),
        (np.s_[:2], "the first 2 rows"),
        (np.s_[1:3, 2], None),
        (np.s_[:], None),
    ],
)
def test_a_pattern_is_named_only_if_it_is_exact(index, words):
    wrong = np.zeros((4, 6), bool)
    wrong[index] = True
    assert pattern(wrong) == words


def test_an_input_that_only_a_freedom_wipes_out_makes_no_suspect(project):
    body = "y[i] = 2.0 * x[i] * floor(f32(n) / f32(arrayLength(&x)));"
    spec = project.kernel(body=body, shapes='{"n": st.just(41)}')
    (finding,) = validate(spec, "sim", cases=12).findings
    assert (finding.condition, finding.suspects) == ("division by a reciprocal", ())


def test_data_of_another_type_is_named_and_the_arithmetic_is_not_blamed(project):
    spec = project.kernel(before="x = bind['x'] = case.random(n, 'int32', low=1, high=99)")
    (finding,) = validate(spec, "sim", cases=1).findings
    assert "x holds int32, but the shader declares float32" in finding.message
    assert "arithmetic" not in finding.message
