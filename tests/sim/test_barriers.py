import pytest

from sim.harness import glsl, output, simulate, state, uints, wgsl

SHARED = "shared uint s[64];"


def test_an_early_return_is_one_fault():
    shader = glsl(
        """
        if (i >= x[0]) return;
        s[t] = t;
        barrier(); // first
        for (uint span = 32; span > 0; span /= 2) {
            if (t < span) s[t] += s[t + span];
            barrier();
        }
        y[i] = s[0];
        """,
        SHARED,
    )
    assert simulate(shader, groups=2, x=uints(128), y=output(128)).faults == []
    run = simulate(shader, groups=2, x=uints(70), y=output(70))
    assert run.faults == ["divergent-barrier: first"]
    assert run.message == (
        "only 6 of 64 invocations reach this barrier together; invocation 6 of workgroup 1 does not"
    )


def test_a_barrier_on_each_side_of_a_branch_brings_no_races():
    side = "s[t] = t;\nbarrier(); // {}\ny[t] = s[63 - t];"
    shader = glsl(f"if (t < 32) {{ {side.format('a')} }} else {{ {side.format('b')} }}", SHARED)
    assert simulate(shader, y=output(64)).faults == ["divergent-barrier: a", "divergent-barrier: b"]


def test_a_loop_that_some_leave_sooner():
    shader = wgsl("for (var k = t; k < x[0]; k += 64) {\nworkgroupBarrier(); // wait\n}")
    assert simulate(shader, x=uints(128)).faults == []
    assert simulate(shader, x=uints(129)).faults == ["divergent-barrier: wait"]


@pytest.mark.parametrize(
    "body",
    [
        "if (gl_WorkGroupID.x == 1) return; barrier();",
        "for (uint k = 0; k < gl_WorkGroupID.x; k++) barrier();",
        "if (t < 5) y[i] = 1; barrier();",
        "for (uint k = 0; k < 3; k++) { barrier(); if (t == k) continue; y[i] = k; }",
        "for (uint k = 0; k < 64; k++) if (k == t) break; barrier();",
        "y[i] = leave(t); barrier();",
        "if (gl_SubgroupID == 0) subgroupBarrier();",
    ],
)
def test_whole_workgroups_may_differ_and_branches_unite(body):
    helper = "uint leave(uint t) { for (uint k = 0; k < 9; k++) if (k == t) return k; return 0; }"
    assert simulate(glsl(body, helper), groups=3, y=state([0] * 192)).faults == []


def test_other_faults_are_still_found():
    shader = glsl(
        """
        if (t < 32) barrier(); // partial
        s[t] = t; // write
        y[t + 1] = s[63 - t]; // read
        """,
        SHARED,
    )
    assert simulate(shader, y=output(64)).faults == [
        "divergent-barrier: partial",
        "out-of-bounds: read",
        "race: write read",
    ]
