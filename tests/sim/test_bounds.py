import numpy as np
import pytest

from sim.harness import glsl, output, simulate, state, uints, wgsl, write


def test_a_bad_read_gives_zero_and_the_rest_goes_on():
    run = simulate(glsl("y[t] = x[t] + 1; // read", size=4), x=uints(5, 6), y=output(4))
    assert run.faults == ["out-of-bounds: read"]
    assert run.message == "invocation 2 of workgroup 0 reads `x[2]`, but `x` has 2 elements"
    assert list(run["y"]) == [6, 7, 1, 1]


def test_a_bad_write_is_dropped():
    run = simulate(wgsl("y[t] = 1; // write"), y=output(3))
    assert run.faults == ["out-of-bounds: write"]
    assert run.outcome.memories[0].sum() == 3


def test_every_access_to_an_empty_buffer_is_out_of_bounds():
    run = simulate(wgsl("y[t] = x[0] + arrayLength(&x); // read"), x=uints(), y=output(64))
    assert run.faults == ["out-of-bounds: read"]
    assert not run["y"].any()


@pytest.mark.parametrize(
    ("declarations", "body", "said"),
    [
        ("shared uint s[4][8];", "s[0][t] = 1;", "`s[0][8]`, but `s[0]` has 8 elements"),
        ("uint p[5];", "p[t] = 1;", "`p[5]`, but `p` has 5 elements"),
        ("", "uint a[3] = {t, t, t}; y[t] = a[int(t) - 1];", "`a[-1]`, but `a` has 3"),
        ("", "uvec3 v = uvec3(t); y[t] = v[t];", "`v[3]`, but `v` has 3"),
        ("", "y[t] = (uvec2(t) + 1)[t];", "[2]`, but"),
        ("const uint table[2] = {4, 5};", "y[t] = table[t];", "`(constant)[2]`, but"),
        ("", "y[t] = x[0x40000000u];", "`x[1073741824]`"),
        ("", "y[t] = x[t - 1];", "`x[4294967295]`"),
        ("", "atomicAdd(y[t + 1], 0);", "atomically updates `y[64]`"),
        (
            "layout(binding = 0) buffer F { uint fixed_[99]; };",
            "y[t] = fixed_[t + 9];",
            "256 bytes",
        ),
    ],
)
def test_each_kind_of_array(declarations, body, said):
    run = simulate(glsl(f"{body} // bad", declarations), x=uints(*range(64)), y=state([0] * 64))
    assert run.faults == ["out-of-bounds: bad"]
    assert said in run.message


@pytest.mark.parametrize(
    "body",
    [
        "var a: array<u32, 4>;\na[t] = 1; // bad\ny[t] = a[0];",
        "let a = array(t, t);\ny[t] = a[t]; // bad",
        "let v = vec2(t, t);\ny[t] = v[t]; // bad",
        "var m = mat2x2f();\ny[t] = u32(m[t][0]); // bad",
    ],
)
def test_wgsl_is_not_clamped(body):
    assert simulate(wgsl(body), y=output(64)).faults == ["out-of-bounds: bad"]


def test_an_access_that_is_masked_off_is_not_checked():
    shader = glsl("y[t] = t < 2 && x[t] > 0 ? x[t] : 0;")
    assert simulate(shader, x=uints(1, 2), y=output(64)).faults == []


def test_arrays_of_buffers():
    shader = glsl(
        "y[t] = many[nonuniformEXT(t)].data[0] + many[nonuniformEXT(t % 2)].data.length(); // bad",
        "layout(binding = 2) buffer M { uint data[]; } many[];",
        size=3,
    )
    run = simulate(shader, many=[uints(10), uints(20, 0)], y=output(3))
    assert list(run["y"]) == [11, 22, 1]
    assert run.message == "invocation 2 of workgroup 0 reads buffer 2 of `many`, which has 2"


def test_slang_names_and_lines():
    shader = write(
        """
        RWStructuredBuffer<float> y;
        [shader("compute")] [numthreads(4, 2, 1)]
        void main(uint3 id : SV_DispatchThreadID) {
            y[id.y * 4 + id.x] = 1; // write
        }
        """,
        ".slang",
    )
    run = simulate(shader, y=output(6, "float32"))
    assert run.faults == ["out-of-bounds: write"]
    assert (
        run.message == "invocation (2, 1, 0) of workgroup 0 writes `y[6]`, but `y` has 6 elements"
    )


def test_a_fault_keeps_its_identity_across_shapes():
    shader = glsl("y[i] = 1;")
    runs = simulate(shader, y=output(3)), simulate(shader, groups=9, y=output(500))
    assert len({run.outcome.faults[0].identity for run in runs}) == 1


@pytest.mark.parametrize(
    ("body", "faults"),
    [
        ("x[t] += 1; // store", ["input-modified: store"]),
        ("atomicOr(x[0], t); // store", ["input-modified: store"]),
        ("x[t] = t;", []),
        ("x[t] += 1; x[t] -= 1;", []),
    ],
)
def test_an_input_must_come_back_unchanged(body, faults):
    assert simulate(glsl(body), x=np.arange(64, dtype=np.uint32)).faults == faults


ROBUST = ["robust-access"]
SHARED = "var<workgroup> s: array<u32, 64>;"


def test_a_read_that_only_an_overrun_store_drops_is_offered_no_assumption():
    run = simulate(wgsl("y[t + 1] = x[t + 1];"), x=uints(*range(64)), y=output(64))
    assert {fault.access for fault in run.outcome.faults} == {"read", "write"}
    assert not any("robust-access" in fault.message for fault in run.outcome.faults)


@pytest.mark.parametrize("array", ["x", "s"])
def test_a_dropped_read_names_the_assumption_that_allows_it(array):
    shader = wgsl(f"y[t] = select(0u, {array}[t - 1], t > 0); // read", SHARED)
    bind = {"x": uints(*range(64)), "y": output(64)}
    run = simulate(shader, **bind)
    assert run.faults == ["out-of-bounds: read"]
    assert run.outcome.faults[0].access == "read"
    assert "the value is dropped" in run.message
    assert 'assumes=["robust-access"]' in run.message
    assert simulate(shader, assumes=ROBUST, **bind).faults == []


@pytest.mark.parametrize(
    ("shader", "access"),
    [
        (wgsl("y[t] = x[t + 1]; // here"), "read"),
        (wgsl("y[t] = 1; if x[t + 1] > 99 { y[t] = 2; } // here"), "read"),
        (wgsl("y[t] = x[x[t + 1]]; // here"), "read"),
        (wgsl("y[t + 1] += 1; // here"), "write"),
        (glsl("uint own[2] = {1, 2}; y[t] = mix(own[t], 0, t > 1); // here"), "read"),
    ],
)
def test_robust_access_excuses_no_value_that_matters_and_no_write(shader, access):
    for assumes in ([], ROBUST):
        run = simulate(shader, assumes=assumes, x=uints(*range(64)), y=state([0] * 64))
        assert run.faults == ["out-of-bounds: here"]
        assert run.outcome.faults[0].access == access
        assert "dropped" not in run.message


def test_with_robust_access_an_arbitrary_index_may_be_dropped_too():
    shader = wgsl("y[t] = select(0u, x[x[t + 1]], t < 63);")
    assert simulate(shader, assumes=ROBUST, x=uints(*range(64)), y=output(64)).faults == []
