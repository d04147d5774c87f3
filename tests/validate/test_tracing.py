"""From a mismatch to its line and its suspects."""

from pathlib import Path

import numpy as np
import pytest

from shaderkit.validate.check.elements import pattern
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
    assert list(map(marked, finding.suspects[:2])) == ["load", "base"]
    assert finding.suspects[0].why == (
        "line 10 reads x[0, 3], which the reference does not use for y[1]; "
        "it uses x[1, 3], which the shader never read"
    )


def test_an_input_that_is_lost_on_the_way_is_named(project):
    finding = mismatch(project, PARTS="1u")
    assert "also uses x[0, 0], which does not reach it" in finding.suspects[0].why


def test_wrong_arithmetic_has_no_suspect(project):
    finding = mismatch(project, SCALED="sum * 1.01")
    assert finding.suspects == ()
    assert "the indexing is right and the arithmetic is not" in finding.message


def test_an_input_that_the_reference_only_closes_over_is_not_judged(project):
    finding = mismatch(project, expect="case.expect(y, lambda: x.sum(axis=1))", STRIDE="3u")
    assert (marked(finding), finding.suspects) == ("store", ())
    assert "indexing" not in finding.message


def test_a_nan_has_the_line_where_an_infinity_first_arose(project):
    finding = mismatch(project, SCALED="sum + exp(f32(n) + 99.0) * f32(n - n)")
    assert marked(finding) == "scale"
    assert "computes exp(100) = inf" in finding.message
    assert f"at {Path(finding.file).name}:23" in finding.message


def test_a_failed_check_has_the_line_of_the_last_store(project):
    assert marked(mismatch(project, expect="case.check(lambda y: False, y)")) == "store"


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
