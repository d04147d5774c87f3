"""What each of a device's freedoms changes, and what it leaves alone."""

import numpy as np
import pytest

from sim.harness import glsl, output, simulate, state, uints, wgsl, write

NAN, INF = float("nan"), float("inf")
JUST_OVER_ONE = 1 + 2**-12


def evaluate(expression, a, b, *freedoms):
    shader = glsl(
        f"float a = v[0], b = v[1]; precise float exact = a * a - b; r = float({expression});",
        "layout(binding = 2) buffer V { float v[]; }; layout(binding = 3) buffer R { float r; };",
        size=1,
    )
    run = simulate(shader, freedoms=freedoms, v=np.float32([a, b]), r=output(1, "float32"))
    assert run.faults == []
    return float(run["r"][0]), run.outcome.sensitive_to


@pytest.mark.parametrize(
    ("freedom", "expression", "a", "b", "plain", "rough"),
    [
        ("reciprocal-division", "floor(a / b)", 41, 41, 1, 0),
        ("reciprocal-division", "mod(a, b)", 41, 41, 0, 41),
        ("reciprocal-sqrt", "floor(sqrt(a))", 49, 0, 7, 6),
        ("from-exponentials", "tanh(a)", -90, 0, -1, NAN),
        ("from-exponentials", "tanh(a)", 88, 0, 1, 1),
        ("from-exponentials", "tanh(float16_t(a))", 12, 0, 1, NAN),
        ("flushed-subnormals", "a * b > 0", 1e-20, 1e-20, 1, 0),
        ("flushed-subnormals", "max(float16_t(a), 1e-6hf) > 0.0hf", 0, 0, 1, 0),
        ("fused-products", "a * a - b", JUST_OVER_ONE, 1 + 2**-11, 0, 2**-24),
        ("fused-products", "b - a * a", JUST_OVER_ONE, 1 + 2**-11, 0, -(2**-24)),
        ("unfused-fma", "fma(a, a, -b)", JUST_OVER_ONE, 1 + 2**-11, 2**-24, 0),
        ("nan-operand", "max(a, b)", NAN, 2, 2, NAN),
        ("nan-operand", "clamp(a, 0.0, b)", NAN, 2, 0, NAN),
        ("widened-float16", "float16_t(a) + float16_t(b)", 2048, 1, 2048, 2049),
        ("widened-float16", "float16_t(a) * float16_t(b)", 300, 300, INF, 90000),
    ],
)
def test_arithmetic(freedom, expression, a, b, plain, rough):
    result, sensitive_to = evaluate(expression, a, b)
    np.testing.assert_equal([result, evaluate(expression, a, b, freedom)[0]], [plain, rough])
    assert freedom in sensitive_to


@pytest.mark.parametrize(
    ("freedom", "expression", "a", "b"),
    [
        ("fused-products", "exact", JUST_OVER_ONE, 1 + 2**-11),
        ("flushed-subnormals", "unpackHalf2x16(packHalf2x16(vec2(a))).x", 1e-6, 0),
        ("widened-float16", "unpackHalf2x16(packHalf2x16(vec2(a))).x", 2049, 0),
        ("widened-float16", "float16BitsToUint16(float16_t(a) * float16_t(b))", 1025, 2),
    ],
)
def test_what_is_precise_or_explicit_stays_as_it_is(freedom, expression, a, b):
    assert evaluate(expression, a, b, freedom)[0] == evaluate(expression, a, b)[0]


def test_a_product_is_not_fused_across_a_change_of_its_factor():
    assert evaluate("(b = a * 3.0, a += 1.0, b + a)", 2, 0, "fused-products")[0] == 9


@pytest.mark.parametrize(("freedoms", "result"), [([], 2), (["median-clamp"], 3)])
def test_wgsl_may_clamp_by_a_median(freedoms, result):
    shader = wgsl("y[0] = u32(clamp(f32(x[0]), f32(x[1]), f32(x[2])));", size=1)
    assert simulate(shader, freedoms=freedoms, x=uints(3, 4, 2), y=output(1))["y"][0] == result


def test_widening_reaches_workgroup_and_private_arrays_but_not_buffers():
    text = """enable f16;
        @group(0) @binding(0) var<storage, read_write> h: array<vec2<f16>>;
        var<workgroup> s: array<vec2<f16>, 2>;
        @compute @workgroup_size(1) fn main() {
            var own: array<f16, 2>;
            let at = u32(h[0].y);
            own[at] = h[0].x + 1.0h;
            s[at].y = own[at] + 1.0h;
            h[1] = vec2(s[at].y + 1.0h, own[at] - h[0].x);
        }"""
    runs = [
        simulate(write(text, ".wgsl"), freedoms=each, h=state([2048, 1, 0, 0], "float16"))
        for each in ([], ["widened-float16"])
    ]
    assert [run["h"][2:].tolist() for run in runs] == [[2048, 0], [2052, 1]]
    assert runs[1].outcome.float16_roundings == 2


def tickets(*freedoms, groups=1, size=8):
    shader = glsl("y[i] = atomicAdd(x[0], 1);", size=size)
    run = simulate(shader, groups=groups, freedoms=freedoms, x=state([0]), y=output(groups * size))
    assert (run.faults, sorted(run["y"])) == ([], list(range(groups * size)))
    return run["y"].tolist()


def test_orders():
    assert tickets() == list(range(8))
    assert tickets("reversed-atomics") == list(range(8))[::-1]
    assert tickets("shuffled-atomics") == tickets("shuffled-atomics") != tickets()
    assert tickets("reversed-workgroups", groups=4, size=2) == [6, 7, 4, 5, 2, 3, 0, 1]
    assert tickets("shuffled-workgroups", groups=4, size=2) != tickets()


ORDERS = ["reversed-atomics", "shuffled-atomics", "reversed-workgroups", "late-workgroup"]


def look_back(tries):
    """Each workgroup adds up the tickets before its own, and counts those it had to work out."""
    return glsl(
        f"""
        uint own[2]; own[t % 2] = t;
        if (t == 0) ticket = atomicAdd(x[0], 1);
        barrier();
        if (t == 0) atomicExchange(x[1 + ticket], ticket + 1);
        uint sum = 0, missing = 0;
        for (uint k = 0; k < ticket; k++) {{
            uint seen = 0;
            for (uint n = 0; seen == 0 && {tries}; n++) seen = atomicOr(x[1 + k], 0); // wait
            missing += uint(seen == 0);
            sum += seen == 0 ? k : seen - 1;
        }}
        y[8 * ticket + t] = t == 0 ? sum : missing + own[t % 2] - t;
        """,
        "shared uint ticket;",
        size=8,
    )


@pytest.mark.parametrize(
    ("groups", "missing"), [(2, [0, 1]), (5, [0, 0, 2, 2, 2]), (6, [0, 0, 0, 2, 2, 2])]
)
def test_a_late_workgroup_makes_the_others_fall_back(groups, missing):
    def run(*freedoms):
        done = simulate(
            look_back("n < 4"),
            groups=groups,
            freedoms=freedoms,
            x=state([0] * (groups + 1)),
            y=output(8 * groups),
        )
        assert done.faults == []
        assert done["y"][::8].tolist() == [sum(range(n)) for n in range(groups)]
        return done["y"][1::8].tolist()

    assert run() == [0] * groups
    assert run("late-workgroup") == missing


@pytest.mark.parametrize(
    ("freedoms", "faults"),
    [*(([each], []) for each in ORDERS), (["late-workgroup", "starvation"], ["timeout: wait"])],
)
def test_an_unbounded_wait_ends_unless_a_workgroup_can_starve(freedoms, faults):
    shader = look_back("true")
    run = simulate(shader, groups=5, freedoms=freedoms, x=state([0] * 6), y=output(40))
    assert run.faults == faults


def lanes(freedom, expression):
    text = f"""#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 8, local_size_y = 2) in;
        layout(binding = 0) buffer Y {{ uint y[]; }};
        void main() {{ y[gl_LocalInvocationIndex] = {expression}; }}"""
    run = simulate(write(text, ".comp"), subgroup_size=8, freedoms=[freedom], y=output(16))
    return run["y"].tolist()


def test_lane_layouts():
    sizes = "100 * gl_SubgroupSize + 10 * subgroupAdd(1) + gl_NumSubgroups"
    assert lanes("partial-subgroups", sizes) == [844] * 16
    places = "8 * gl_SubgroupID + subgroupExclusiveAdd(1)"
    assert lanes("column-lanes", places) == [*range(0, 16, 2), *range(1, 16, 2)]
