"""The default bound passes honest arithmetic on hard values, and catches 0.1% on ordinary ones."""

import cmath
import math
from contextlib import suppress

import numpy as np
import pytest

from shaderkit.errors import Discard
from shaderkit.spec.case import Case, recorded
from shaderkit.spec.values import nth_seed
from shaderkit.validate.oracle.compare import difference
from shaderkit.validate.oracle.expected import Oracle
from support import ALL_BACKENDS, kinds, validate


def in_order(terms):
    """The least accurate honest sum: one term after another."""
    return np.cumsum(terms, axis=-1, dtype=terms.dtype)[..., -1]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / in_order(weights)[..., None]


def attention(q, k, v):
    return in_order(softmax(in_order(q[:, None] * k))[:, None] * v.T)


def layer_norm(x):
    centred = x - in_order(x)[..., None] / x.shape[-1]
    return centred / np.sqrt(in_order(centred * centred)[..., None] / x.shape[-1] + 1e-5)


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


# Each runs in the precision of its arguments, so it is the reference and the kernel at once.
KERNELS = {
    "softmax": (softmax, lambda n: [(2, n)]),
    "dot": (lambda w, x: in_order(w * x), lambda n: [(80, n), (n,)]),
    "one dot": (lambda w, x: in_order(w * x), lambda n: [(1, n), (n,)]),
    "attention": (attention, lambda n: [(3, 24), (n, 24), (n, 24)]),
    "layer norm": (layer_norm, lambda n: [(2, n)]),
    "gelu": (gelu, lambda n: [(n,)]),
    "softplus": (lambda x: np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x))), lambda n: [(n,)]),
    "elu": (lambda x: np.maximum(x, 0) + (np.exp(np.minimum(x, 0)) - 1), lambda n: [(n,)]),
    "cancelling sum": (lambda x: in_order(np.concatenate([x, -x], -1)), lambda n: [(2, n)]),
}


def wrong_elements(reference, inputs, got, case=None, adds_in_f16=True, **options):
    case = case or Case(0, {})
    case.expect(case.output(got.shape, got.dtype), reference, *inputs, **options)
    (answer,) = Oracle(recorded(case)).fixed.values()
    bounds = answer.tolerance.bounds(0, adds_in_f16)
    found, _ = difference(got, answer.reference.expected[0], bounds)
    return found.wrong if found else np.zeros(got.shape, bool)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("n", [1, 2, 37, 1000, 20_000])
def test_honest_float32_passes_in_every_value_class(name, n):
    function, shapes = KERNELS[name]
    for seed in map(nth_seed, range(12 if n > 1000 else 48)):
        case = Case(seed, {})
        inputs = [case.random(shape) for shape in shapes(n)]
        with np.errstate(all="ignore"):
            got = function(*inputs)
        assert got.dtype == np.float32
        assert not wrong_elements(function, inputs, got, case).any(), seed


@pytest.mark.parametrize(
    ("name", "n"),
    [
        *((name, n) for name in ("softmax", "dot", "attention", "layer norm") for n in (37, 1000)),
        ("softmax", 128_256),
        ("elu", 1_000_000),
    ],
)
def test_a_thousandth_is_caught_unless_the_element_is_near_zero(name, n):
    function, shapes = KERNELS[name]
    case = Case(0, {})
    inputs = [case.random(shape) for shape in shapes(n)]
    got = function(*inputs)
    caught = wrong_elements(function, inputs, got * np.float32(1.001), case)
    near_zero = np.abs(got) < 0.1 * np.sqrt(np.mean(got**2))
    assert caught[~near_zero].all()
    assert caught.mean() > 0.94


@pytest.mark.parametrize("sentinel", [-1e4, -1e9, -3e38])
def test_masked_elements_excuse_nothing_beside_them(sentinel):
    def masked(x):
        return np.where(np.tri(*x.shape, -20, bool), x, sentinel)

    x = Case(0, {}).random((60, 60))
    got = masked(x).astype(np.float32)
    assert not wrong_elements(masked, [x], got).any()
    assert wrong_elements(masked, [x], got * np.float32(1.001))[np.abs(got) > 0.1].all()


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_angles_that_the_reference_makes_itself_may_be_rounded(project, backend):
    body = "y[i] = x[i] * cos(f32(i) * pow(10000.0, -f32(i % 12u) / 12.0));"
    angles = "np.arange(n) * 10000 ** (-(np.arange(n) % 12) / 12)"
    spec = project.kernel(body=body, expect=f"case.expect(y, lambda x: x * np.cos({angles}), x)")
    assert validate(spec, backend).status == "pass"
    spec = project.kernel(
        body=body + "y[i] *= 1.001;", expect=spec.read_text().splitlines()[-1].strip()
    )
    assert kinds(validate(spec, backend)) == ["mismatch"]


STEPS = 10000 ** -(np.arange(64) / 64)


@pytest.mark.parametrize(
    "cosines",
    [
        lambda position: np.cos(position * STEPS),
        lambda position: np.cos(position * 10000 ** -np.linspace(0, 1, 64, endpoint=False)),
        lambda position: np.exp(1j * position * STEPS).real,
        lambda position: [math.cos(position / 10000 ** (i / 64)) for i in range(64)],
        lambda position: [cmath.exp(1j * position * step).real for step in STEPS.tolist()],
    ],
)
def test_an_angle_is_rounded_however_the_reference_came_by_it(cosines):
    def reference(x, position):
        return x * cosines(position)

    x, exact = Case(0, {}).random(64), (np.cos, math.cos)
    for position in (1, 346, 4095):
        # As a GPU does it: in turns, and all in float32.
        turns = position * STEPS.astype("f4") * np.float32(0.5 / np.pi)
        got = (x * np.cos(turns.astype("f8") * 2 * np.pi)).astype("f4")
        assert not wrong_elements(reference, [x, position], got).any()
        assert wrong_elements(reference, [x, position + 1], got)[STEPS > 0.01].all()
    assert (np.cos, math.cos) == exact


def test_a_scalar_argument_may_be_rounded():
    x = Case(0, {}).random(100)
    got = (1 - np.float32(0.9999)) * x
    assert not wrong_elements(lambda x, beta: (1 - beta) * x, [x, 0.9999], got).any()


def test_a_float16_output_may_not_be_off_by_three_percent():
    x = Case(0, {}).random(500, "float16")
    assert not wrong_elements(gelu, [x], gelu(x)).any()
    assert wrong_elements(np.negative, [x], -x * np.float16(1.03))[np.abs(x) > 0.5].all()


HALF_NORM = """enable f16;
@group(0) @binding(0) var<storage, read> x: array<f16>;
@group(0) @binding(1) var<storage, read_write> y: array<f16>;
@compute @workgroup_size(1) fn main() {
    let n = arrayLength(&x);
    var sum = SUM(0);
    for (var i = 0u; i < n; i++) { sum += SUM(abs(x[i])); }
    for (var i = 0u; i < n; i++) { y[i] = f16(f32(x[i]) * f32(n) / (f32(sum) + 1.0)) * GAIN; }
}"""


@pytest.mark.parametrize("backend", ["wgpu", "vulkan"])
@pytest.mark.parametrize(
    ("sums", "gain", "status"), [("f32", 1.0, "pass"), ("f32", 1.03, "fail"), ("f16", 1.0, "pass")]
)
def test_only_a_shader_that_adds_in_float16_gets_its_wide_bound(
    project, backend, sums, gain, status
):
    spec = project.kernel(
        shapes='{"n": sk.dim(1024, 2048, multiple_of=2)}',
        options=f"defines={{'SUM': {sums!r}, 'GAIN': {gain}}}",
        before="""x, y = case.random(n, "f2", low=-4, high=4), case.output(n, "f2")
    bind = {"x": x, "y": y}""",
        expect="case.expect(y, lambda x: x * n / (abs(x).sum() + 1), x)",
    )
    project.write("shaders/double/double.wgsl", HALF_NORM)
    spec.write_text(spec.read_text().replace("-(-n // 64)", "1"))
    result = validate(spec, backend, cases=12)
    assert result.status == status
    assert all('precision="float16"' in finding.message for finding in result.findings)
    assert ["adds in float16" in each for each in result.warnings] == [True] * (sums == "f16")


@pytest.mark.parametrize(
    "name", ["softmax", "dot", "one dot", "attention", "layer norm", "cancelling sum"]
)
@pytest.mark.parametrize("n", [37, 8192])
def test_float32_sums_of_float16_data_pass_in_every_value_class(name, n):
    function, shapes = KERNELS[name]
    for seed in range(12):
        case = Case(seed, {})
        inputs = [case.random(shape, "f2", low=-8, high=8) for shape in shapes(n)]
        with np.errstate(all="ignore"), suppress(Discard):
            got = function(*(each.astype("f4") for each in inputs)).astype("f2")
            assert not wrong_elements(function, inputs, got, case, adds_in_f16=False).any(), seed


def test_float16_arithmetic_needs_its_precision_named():
    case = Case(0, {})
    inputs = [case.random((80, 64), "float16"), case.random(64, "float16")]
    function = KERNELS["dot"][0]
    got = function(*inputs).astype(np.float32)
    assert wrong_elements(function, inputs, got).any()
    assert not wrong_elements(function, inputs, got, precision="float16").any()
    assert wrong_elements(function, inputs, got * 2, precision="float16").mean() > 0.8


@pytest.mark.parametrize(
    "reference",
    [lambda x, flags: np.where(flags == 1, x, -x), lambda x, flags: x * (1 + flags.astype(int))],
)
def test_floats_used_as_flags_do_not_widen_the_bound(reference):
    x, flags = Case(0, {}).random(200), np.float32([0, 1] * 100)
    got = reference(x, flags).astype(np.float32)
    caught = wrong_elements(reference, [x, flags], got * np.float32(1.001))
    assert caught[np.abs(got) > 0.05].all()


@pytest.mark.parametrize(
    "shares", [lambda: np.arange(64) / 64, lambda: np.linspace(0, 2, 64, endpoint=False) * 0.5]
)
def test_a_mask_may_not_be_off_by_one(shares):
    x = Case(0, {}).random(64)
    got = np.where(np.arange(64) <= 32, x, 0)
    wrong = wrong_elements(lambda x: np.where(shares() < 0.5, x, 0), [x], got)
    assert wrong.nonzero()[0].tolist() == [32]


@pytest.mark.parametrize(
    ("expected", "got", "options", "is_wrong"),
    [
        (100, 100.9, {"rtol": 0.01}, False),
        (100, 101.1, {"rtol": 0.01}, True),
        (0, 1e-20, {"rtol": 0.01}, True),
        (100, 100.6, {"atol": 0.5}, True),
        (100, 101.4, {"atol": 0.5, "rtol": 0.01}, False),
        (1e-40, 0, {"rtol": 0}, False),
        (1, np.nan, {"atol": 1e30}, True),
        (1, np.inf, {}, True),
        (-np.inf, -np.inf, {}, False),
        (-np.inf, -1e38, {}, True),
        (np.nan, np.nan, {}, False),
        (np.nan, 0, {}, True),
    ],
)
def test_explicit_bounds_and_special_values(expected, got, options, is_wrong):
    wrong = wrong_elements(lambda: [expected, 1.0], [], np.float32([got, 1]), **options)
    assert wrong.tolist() == [is_wrong, False]


def test_integers_compare_exactly_by_value():
    got = np.uint32([2**32 - 1, 2**24 + 1, 7])
    assert wrong_elements(lambda: [-1, 2**24, 7], [], got, atol=5).tolist() == [True, True, False]


def test_a_reference_that_overflows_the_output_discards_the_case():
    with pytest.raises(Discard, match="overflows float16"):
        wrong_elements(lambda: [70_000.0], [], np.float16([np.inf]))


@pytest.mark.parametrize("backend", ALL_BACKENDS)
def test_on_devices_one_element_off_by_a_thousandth_is_caught(project, backend):
    honest = "y[i] = sin(x[i] * 0.001) + log(1.0 + exp(-abs(x[i]))) + 1.0;"
    expect = "case.expect(y, lambda x: np.sin(x * 0.001) + np.logaddexp(0, -abs(x)) + 1, x)"
    assert validate(project.kernel(body=honest, expect=expect), backend).status == "pass"
    off = project.kernel(body=honest + "if (i == 200u) { y[i] *= 1.001; }", expect=expect)
    result = validate(off, backend)
    assert kinds(result) == ["mismatch"]
    assert result.findings[0].shape == {"n": 201}
    assert result.findings[0].message.startswith("y[200] is wrong: got ")
