"""Logic errors that float16's rounding would hide, and honest kernels that round on purpose."""

import re

import pytest

from support import validate

HEAD = """enable f16;
@group(0) @binding(0) var<storage, read> x: array<IN>;
@group(0) @binding(1) var<storage, read_write> y: array<OUT>;
@group(0) @binding(2) var<uniform> n: u32;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    let i = id.x;
    if i >= n { return; }
"""
SPEC = """
import numpy as np
import shaderkit as sk

def half(x):
    return x.astype(np.float16).astype(np.float64)

def windowed(x):
    weights = np.exp(x)
    return np.array([np.average(x[max(0, i - 63):i + 1], weights=weights[max(0, i - 63):i + 1])
                     for i in range(len(x))])

@sk.kernel("k.wgsl", shapes={{"n": sk.dim(65, 200)}}, defines={{"IN": "{0}", "OUT": "{1}"}})
def k(case, n):
    x = case.random(n, "{0}".replace("f", "float"), low=-4, high=4)
    y = case.output(n, "{1}".replace("f", "float"))
    case.dispatch(groups=-(-n // 64), bind={{"x": x, "y": y, "n": n}})
    case.expect(y, {2})
"""
RMS_NORM = """var sum = 0.0h;
    for (var k = 0u; k < n; k++) { sum += x[k] * x[k]; }
    y[i] = x[i] * inverseSqrt(sum / f16(n) + 0.01h) * %s;"""
WINDOW = """var total = 0.0h; var sum = 0.0h;
    for (var k = max(i, %s) - %s; k <= i; k++) { total += exp(x[k]); sum += exp(x[k]) * x[k]; }
    y[i] = sum / total;"""
PRODUCT = """var sum = 0.0;
    for (var k = 0u; k < n; k++) { sum += f32(f16(x[k])) * f32(f16(x[(k + i) %% n])); }
    y[i] = sum * %s;"""
GELU = """let v = x[i];
    y[i] = 0.5h * v * (1.0h + tanh(0.79788h * (v + %s * v * v * v)));"""
GELUED = "lambda x: x / 2 * (1 + np.tanh(0.79788 * (x + 0.044715 * x**3))), x"
NORMED = "lambda x: x / np.sqrt((x * x).mean() + 0.01), x"
ROLLED = "lambda x: np.array([{0} @ np.roll({0}, -i) for i in range(n)]), x"


def status(project, types, body, expect, backend="sim"):
    project.write("k.wgsl", f"{HEAD}{body}\n}}")
    return validate(project.write("k_spec.py", SPEC.format(*types, expect)), backend, cases=12)


@pytest.mark.parametrize(
    ("types", "body", "right", "wrong", "expect"),
    [
        (("f16", "f16"), RMS_NORM, "1.0h", "1.01h", NORMED),
        (("f16", "f16"), WINDOW, ("63u", "63u"), ("64u", "64u"), "windowed, x"),
        (("f16", "f16"), GELU, "0.044715h", "0.0485h", GELUED),
        (("f32", "f32"), PRODUCT, "1.0", "1.001", ROLLED.format("x")),
        (("f32", "f32"), PRODUCT, "1.0", "1.001", ROLLED.format("half(x)")),
        (("f32", "f32"), PRODUCT, "1.0", "1.05", ROLLED.format("x") + ', precision="float16"'),
    ],
    ids=[
        "rms norm",
        "window",
        "gelu",
        "staged product",
        "reference that rounds",
        "stated precision",
    ],
)
def test_logic_is_told_from_rounding(project, types, body, right, wrong, expect):
    honest = status(project, types, body % right, expect)
    assert honest.status == "pass"
    assert 0 < honest.worst_error <= 1
    faulty = status(project, types, body % wrong, expect)
    assert faulty.status == "fail"
    assert faulty.worst_error > 1


def test_a_staged_product_passes_on_a_driver_too(project):
    result = status(project, ("f32", "f32"), PRODUCT % "1.0", ROLLED.format("x"), "vulkan")
    assert result.status == "pass"


def test_the_rounding_error_itself_may_be_the_result(project):
    body = "y[i] = x[i] - f32(f16(x[i]));"
    assert status(project, ("f32", "f32"), body, "lambda x: x - half(x), x").status == "pass"


def test_a_running_sum_in_a_buffer_is_no_logic_error(project):
    body = "y[i] = 0.0h; for (var k = 0u; k < n; k++) { y[i] += abs(x[(k + i) % n]); }"
    expect = "lambda x: np.full(n, np.abs(x).sum()), x"
    assert status(project, ("f16", "f16"), body, expect).status == "pass"


def test_a_loose_bound_gets_numbers_that_hold(project):
    def run(bounds):
        expect = f"case.expect(y, lambda x: x / 3, x, {bounds})"
        return validate(project.kernel(body="y[i] = x[i] / 3.0;", expect=expect), "sim")

    loose = run("rtol=0.05")
    assert loose.worst_error < 1e-4
    (warning,) = loose.warnings
    tight = run(re.search(r"rtol=\S+ atol=\S+", warning)[0])
    assert (tight.status, tight.warnings) == ("pass", ())
    assert tight.worst_error > 0.05


@pytest.mark.parametrize(("scale", "expected"), [("1.0", "pass"), ("1.005", "fail")])
@pytest.mark.parametrize("function", ["asin", "acos", "atan"])
def test_a_driver_gets_the_error_that_its_specification_allows(project, function, scale, expected):
    spec = project.kernel(
        body=f"y[i] = {scale} * {function}(clamp(x[i], -0.99, 0.99));",
        expect=f"case.expect(y, lambda x: np.arc{function[1:]}(x.clip(-0.99, 0.99)), x)",
    )
    assert validate(spec, "vulkan", cases=12).status == expected


BRAIN_SPEC = """
import shaderkit as sk

@sk.kernel("k.wgsl", shapes={{"n": sk.dim(65, 200)}}, defines={{"IN": "f32", "OUT": "u32"}})
def k(case, n):
    x, y = case.random(2 * n), case.output(2 * n, "bfloat16")
    case.dispatch(groups=-(-n // 64), bind={{"x": x, "y": y, "n": n}})
    case.expect(y, lambda x: 1.7 * x, x, precision={!r})
"""


@pytest.mark.parametrize(
    ("factor", "precision", "verdict", "warns"),
    [(1.7, None, "pass", False), (1.734, None, "pass", True), (1.717, "float32", "fail", False)],
)
def test_bfloat16_that_is_off_by_more_than_a_truncation(project, factor, precision, verdict, warns):
    body = f"""let bits = bitcast<vec2u>(vec2(x[2 * i], x[2 * i + 1]) * {factor});
        y[i] = (bits.x >> 16) | (bits.y & 0xffff0000);"""
    project.write("k.wgsl", f"{HEAD}{body}\n}}")
    result = validate(project.write("k_spec.py", BRAIN_SPEC.format(precision)), "sim", cases=4)
    assert (result.status, "one rounding" in "".join(result.warnings)) == (verdict, warns)
