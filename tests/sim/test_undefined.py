import pytest

from sim.harness import glsl, output, scratch, simulate, state, uints, wgsl, write

HALF_WRITTEN = "if (t < 32) s[t] = t; barrier();\nuint v = s[t]; // read\n"


def faults_of(rest):
    helper = "uint capped(uint v) { if (v > 9) return 9; if (v < 2) return 2; return v + 1; }"
    shader = glsl(HALF_WRITTEN + rest, "shared uint s[64];" + helper)
    return simulate(shader, groups=2, x=uints(*range(64)), y=output(128)).faults


@pytest.mark.parametrize(
    "rest",
    [
        "y[i] = v;",
        "y[i] = uint(sqrt(float(v)) * 0.0);",
        "y[i] = x[v % 64];",
        "y[i] = 0; if (v > 5) y[i] = x[0];",
        "y[i] = mix(1u, 2u, v > 5);",
        "uint best = 3; if (v > best) best = 4; y[i] = best;",
        "y[i] = capped(v);",
        "y[i] = 0; if (v > 5 && x[t] < 33) y[i] = 1;",
        "y[i] = subgroupBallot(subgroupShuffle(v, 0) > 5).x & 1;",
        "y[i] = x[v & 63];",
        "v = x[v & 127]; y[i] = 0;",
        "uint sum = 0; if (v > 5) sum = subgroupAdd(1); y[i] = t < 32 ? sum : 0;",
        "y[i] = subgroupAdd(v);",
        "y[i] = subgroupShuffleXor(v, 1);",
        "y[i] = v & 1;",
        "uint a[2] = {0, 0}; a[t % 2] = v; y[i] = a[1];",
        "y[i] = 0; atomicAdd(y[i], v);",
        "for (y[i] = 0; y[i] != v + 1; y[i]++) {}",
    ],
)
def test_a_value_that_matters_is_reported_at_its_read(rest):
    assert faults_of(rest) == ["uninitialized: read"]


@pytest.mark.parametrize(
    "rest",
    [
        "y[i] = 1;",
        "y[i] = mix(0u, v, t < 32);",
        "y[i] = 0; if (t < 32) y[i] = v * v;",
        "uvec2 pair = uvec2(t, v) * 3; y[i] = pair.x;",
        "y[i] = v; y[i] = 0;",
        "y[i] = 0; if (v > 5 && x[t] < 32) y[i] = 1;",
        "y[i] = 0; if (v < 5 || x[t] > 31) y[i] = 1;",
        "y[i] = subgroupBallot((t % 2 == 0 ? t : v) > 5).x & 0x55555555;",
        "uint best = 3; if (v > best) best = x[t]; y[i] = t < 32 ? best : 0;",
        "v = capped(v); y[i] = t < 32 ? v : 0;",
        "v = x[v & 63]; y[i] = t < 32 ? v : 0;",
        "y[i] = v & (t < 32 ? ~0u : 0u);",
        "y[i] = v * uint(t < 32);",
        "y[i] = (v << 8 | t) & 255;",
        "bool big = v > 5; y[i] = 0; if (t < 32 && big) y[i] = 1;",
        "y[i] = uint(unpackHalf2x16(v << 16 | t).x);",
        "v = subgroupAdd(v); y[i] = t < 32 ? v : 0;",
    ],
)
def test_a_value_that_does_not_matter_is_not(rest):
    assert faults_of(rest) == []


def test_the_message():
    run = simulate(glsl(HALF_WRITTEN + "y[t] = v;", "shared uint s[64];"), y=output(64))
    assert run.message == (
        "invocation 32 of workgroup 0 reads `s[32]`, which nothing has written, "
        "and the value reaches `y`"
    )


@pytest.mark.parametrize(
    "body",
    [
        "uint sum;\nfor (uint k = 0; k < t; k++) sum += k; // read\ny[t] = t > 0 ? sum : 0;",
        "uint v;\nif (t < 63) v = 1;\ny[t] = v; // read",
        "uvec2 v; v.x = 1;\ny[t] = v.x + v.y; // read",
        "uint a[4]; a[t % 4] = 1;\ny[t] = a[0]; // read",
        "y[t] += 1; // read",
        "atomicMax(y[0], t); // read",
        "atomicCompSwap(y[t], 5, 1); // read",
    ],
)
def test_variables_and_outputs_start_undefined(body):
    assert simulate(glsl(body), y=output(64)).faults == ["uninitialized: read"]


def test_a_local_is_undefined_again_in_each_call():
    helper = "uint f(uint k) {\nuint a[2]; a[k] = 1;\nreturn a[0]; // read\n}"
    shader = glsl("for (uint k = 0; k < 2; k++) y[t] = f(k);", helper)
    assert simulate(shader, y=output(64)).faults == ["uninitialized: read"]


def test_a_variable_that_is_set_under_the_test_that_guards_its_use():
    shader = glsl("uint v; if (t % 3 == 0) v = t; y[t] = 0; if (t % 3 == 0) y[t] = v;")
    assert simulate(shader, y=output(64)).faults == []


def test_an_out_argument_that_is_not_set():
    shader = glsl("uint v; f(t, v); y[t] = v;", "void f(uint t, out uint v) { if (t > 0) v = 1; }")
    assert (
        "invocation 0 of workgroup 0 reads `(argument)`" in simulate(shader, y=output(64)).message
    )


def test_slang_locals():
    shader = write(
        """
        RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(4, 1, 1)]
        void main(uint3 id : SV_DispatchThreadID) {
            uint v;
            if (id.x < 3) v = id.x * 7;
            y[id.x] = v; // read
        }
        """,
        ".slang",
    )
    assert simulate(shader, y=output(4)).faults == ["uninitialized: read"]


def test_two_reads_that_meet_are_two_faults():
    shader = glsl(
        "uint v = a[t]; // one\nv += b[t]; // two\ny[t] = v;", "shared uint a[64], b[64];"
    )
    assert simulate(shader, y=output(64)).faults == ["uninitialized: one", "uninitialized: two"]


def test_wgsl_zeroes_its_variables_in_every_batch():
    shader = wgsl(
        "var a: array<u32, 2>; y[i] = s[t] + a[t % 2]; s[t] = 9; a[t % 2] = 9;",
        "var<workgroup> s: array<u32, 64>;",
    )
    run = simulate(shader, groups=600, y=output(600 * 64))
    assert run.faults == []
    assert not run["y"].any()


@pytest.mark.parametrize(("index", "faults"), [("t", ["uninitialized: first"]), ("t % 32", [])])
def test_the_shadow_carries_through_scratch_into_later_launches(index, faults):
    first = glsl("if (t < 32) s[t] = 1;\nx[t] = s[t]; // first", "shared uint s[64];")
    run = simulate(first, glsl(f"y[t] = x[{index}];"), x=scratch(64), y=state([0] * 64))
    assert run.faults == faults


def test_scratch_that_no_launch_wrote():
    passes = glsl("if (t > 0) x[t] = 1;"), glsl("y[t] = x[t]; // read")
    assert simulate(*passes, x=scratch(64), y=output(64)).faults == ["uninitialized: read"]


def test_unwritten_output_keeps_its_poison():
    run = simulate(glsl("if (t > 0) y[t] = 1;"), y=output(64))
    assert run.faults == []
    assert run["y"][0] == 0xCDCDCDCD


FILLS = {
    "masks": "if (t % 4 == 0) for (uint k = 0; k < {n}; k++) "
    "y[t / 4] = y[t / 4] & ~(255u << 8 * k) | (t + k) << 8 * k; // fill",
    "insert": "if (t % 4 == 0) for (int k = 0; k < {n}; k++) "
    "y[t / 4] = bitfieldInsert(y[t / 4], t + k, 8 * k, 8); // fill",
    "atomics": "uint at = t % 4 * 8; "
    "if (t % 4 < {n}) {{ atomicAnd(y[t / 4], ~(255u << at)); "
    "atomicOr(y[t / 4], t << at); }} // fill",
    "retry": "if (t % 4 >= {n}) return; uint at = t % 4 * 8, old = y[t / 4]; while (true) {{ "
    "uint seen = atomicCompSwap(y[t / 4], old, old & ~(255u << at) | t << at); "
    "if (seen == old) break; old = seen; }} // fill",
}


@pytest.mark.parametrize("how", FILLS)
def test_a_word_may_be_filled_piece_by_piece(how):
    run = simulate(glsl(FILLS[how].format(n=4)), y=output(64, "uint8"))
    assert run.faults == []
    assert list(run["y"]) == list(range(64))
    short = simulate(glsl(FILLS[how].format(n=3)), y=output(64, "uint8"))
    assert "uninitialized: fill" in short.faults


def test_a_read_that_comes_early_in_a_race_is_only_the_race():
    shader = glsl("y[t] = s[t ^ 1]; // read\ns[t] = t; // write", "shared uint s[64];")
    assert simulate(shader, y=output(64)).faults == ["race: read write"]
