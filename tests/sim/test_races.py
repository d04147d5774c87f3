import itertools

import numpy as np
import pytest

from shaderkit.sim.exec import machine
from shaderkit.sim.observe.races import log
from sim.harness import glsl, output, scratch, simulate, state, uints, wgsl

SHARED = "shared uint s[64];"


def exchange(memory, between):
    return glsl(
        f"""
        {memory}[t] = t; // write
        {between}
        y[t] = {memory}[t ^ 1]; // read
        """,
        SHARED,
    )


@pytest.mark.parametrize(
    ("memory", "between", "ordered"),
    [
        ("s", "", False),
        ("s", "barrier();", True),
        ("s", "memoryBarrierShared();", False),
        ("s", "subgroupBarrier();", True),
        ("s", "t = subgroupShuffle(t, gl_SubgroupInvocationID);", False),
        ("x", "barrier();", False),
        ("x", "memoryBarrierBuffer();", False),
        ("x", "memoryBarrierBuffer(); barrier();", True),
        ("x", "groupMemoryBarrier(); barrier();", True),
        ("x", "barrier(); memoryBarrierBuffer();", False),
        ("x", "if (t < 63) memoryBarrierBuffer(); barrier();", False),
        ("x", "subgroupBarrier();", True),
        ("x", "subgroupMemoryBarrierBuffer(); barrier();", False),
    ],
)
def test_a_write_needs_a_barrier_for_its_memory(memory, between, ordered):
    run = simulate(exchange(memory, between), x=scratch(64), y=output(64))
    assert run.faults == ([] if ordered else ["race: write read"])


@pytest.mark.parametrize(
    ("memory", "barrier", "ordered"),
    [
        ("s", "workgroupBarrier", True),
        ("s", "storageBarrier", False),
        ("s", "subgroupBarrier", True),
        ("x", "workgroupBarrier", False),
        ("x", "storageBarrier", True),
    ],
)
def test_wgsl_barriers(memory, barrier, ordered):
    body = f"{memory}[t] = t; // write\n{barrier}();\ny[t] = {memory}[t ^ 1]; // read"
    run = simulate(wgsl(body, "var<workgroup> s: array<u32, 64>;"), x=scratch(64), y=output(64))
    assert run.faults == ([] if ordered else ["race: write read"])


def test_any_barrier_orders_a_read_before_a_write():
    shader = glsl("y[t] = x[t ^ 1]; barrier(); x[t] = 7;")
    assert simulate(shader, x=state(range(64)), y=output(64)).faults == []


@pytest.mark.parametrize(("size", "faults"), [(8, ["race: write read"]), (16, [])])
def test_a_subgroup_barrier_reaches_no_further_than_the_subgroup(size, faults):
    shader = glsl("s[t] = t; // write\nsubgroupBarrier();\ny[t] = s[t ^ 8]; // read", SHARED)
    assert simulate(shader, subgroup_size=size, y=output(64)).faults == faults


def test_no_barrier_orders_two_workgroups():
    shader = glsl("x[i] = i; // write\nmemoryBarrier(); barrier();\ny[i] = x[i ^ 64]; // read")
    run = simulate(shader, groups=2, x=scratch(128), y=output(128))
    assert run.faults == ["race: write read"]
    assert "nothing orders the two workgroups" in run.message


def test_launches_are_ordered():
    passes = glsl("x[i] = i;"), glsl("y[i] = x[i ^ 64];")
    run = simulate(*passes, groups=2, x=scratch(128), y=output(128))
    assert run.faults == []
    assert list(run["y"]) == [i ^ 64 for i in range(128)]


def test_the_message_names_the_element_and_both_invocations():
    shader = glsl(
        "if (t == 3) s.b[5].y = 1;\nif (t == 9) y[0] = s.b[5].y;",
        "struct S { uint a; uvec2 b[8]; }; shared S s;",
    )
    assert simulate(shader, y=output(1)).message == (
        "invocation 3 of workgroup 0 writes `s.b[5][1]` and invocation 9 of workgroup 0 reads it, "
        "with no barrier for workgroup memory between them"
    )


@pytest.mark.parametrize(("value", "faults"), [("7", []), ("t / 63", ["race: write"])])
def test_writes_of_one_value_do_not_race(value, faults):
    assert simulate(glsl(f"y[0] = {value}; // write"), groups=3, y=output(1)).faults == faults


def test_an_equal_write_does_not_hide_a_later_different_one():
    shader = glsl("y[0] = 1; // all\nif (t == 63) y[0] = 2; // last")
    assert simulate(shader, y=output(1)).faults == ["race: all last"]


def test_components_and_bytes_are_separate_places():
    shader = glsl(
        "v[t / 4][t % 4] = t; bytes[t] = uint8_t(t); barrier(); y[t] = v[t % 16].w;",
        "shared uvec4 v[16]; layout(binding = 0) buffer B { uint8_t bytes[]; };",
    )
    assert simulate(shader, bytes=output(64, "uint8"), y=output(64)).faults == []


@pytest.mark.parametrize(
    ("second", "faults"),
    [
        ("v[t ^ 1] = uvec4(7, 7, 7, 7);", []),
        ("v[t ^ 1] = uvec4(7, 7, 7, 8);", ["race: first second"]),
        ("v[t ^ 1].w = 8;", ["race: first second"]),
    ],
)
def test_whole_vectors_race_in_any_one_component(second, faults):
    shader = glsl(f"v[t] = uvec4(7); // first\n{second} // second", "shared uvec4 v[64];")
    assert simulate(shader, groups=2).faults == faults


def test_a_swizzle_reads_only_its_components():
    shader = glsl(
        "v[t] = uvec4(t); barrier(); v[t].z = 1; uvec2 p = v[t ^ 1].xy; y[t] = p.x + p.y;",
        "shared uvec4 v[64];",
    )
    assert simulate(shader, y=output(64)).faults == []


@pytest.mark.parametrize(("byte", "faults"), [(3, ["race: word byte"]), (4, [])])
def test_aliases_race_by_byte_range(byte, faults):
    shader = glsl(
        f"if (t == 0) x[0] = 0x01020304; // word\nif (t == 1) bytes[{byte}] = uint8_t(9); // byte",
        "layout(binding = 0) buffer B { uint8_t bytes[]; };",
    )
    assert simulate(shader, x=state([0, 0])).faults == faults


def test_one_memory_at_two_bindings():
    both = state(range(64))
    assert simulate(glsl("y[t] = x[t] + 1;"), x=both, y=both).faults == []
    assert simulate(glsl("y[t] = x[t ^ 1]; // shift"), x=both, y=both).faults == ["race: shift"]


def test_each_race_is_reported():
    shader = glsl("s[t] = t; // a\nuint v = s[t ^ 1]; // b\nbarrier();\ny[0] += v; // c", SHARED)
    assert simulate(shader, groups=5, y=state([0])).faults == ["race: a b", "race: c"]


@pytest.mark.parametrize(("last", "faults"), [("barrier();", []), ("", ["race: read write"])])
def test_workgroups_that_leave_a_loop_at_different_trips(last, faults):
    shader = glsl(
        f"""
        uint sum = 0;
        for (uint k = 0; k < 4; k++) {{
            s[t] = k + t;
            barrier();
            sum += s[t ^ 1]; // read
            if (gl_WorkGroupID.x == 0) break;
            barrier();
        }}
        {last}
        s[t] = 0; // write
        y[i] = sum;
        """,
        SHARED,
    )
    assert simulate(shader, groups=3, y=output(192)).faults == faults


def test_a_race_between_far_batches_survives_a_full_log(monkeypatch):
    monkeypatch.setattr(log, "_ROWS_HELD", 300)
    monkeypatch.setattr(machine, "BATCH_LANES", 128)
    body = "for (uint k = 0; k < 9; k++) y[i] = i + k; // own\nif (i == 2559) y[i] += y[{}]; // far"
    assert simulate(glsl(body.format("i")), groups=40, y=output(2560)).faults == []
    assert simulate(glsl(body.format(0)), groups=40, y=output(2560)).faults == ["race: own far"]


def test_the_unused_members_of_a_loaded_struct_are_only_checked_for_bounds():
    declarations = "struct P { pos: f32, id: u32 } var<workgroup> ps: array<P, 64>;"
    body = "let other = ps[t ^ {}]; // read\nps[t].id = 7; // write\ny[t] = u32({});"
    faults = [
        simulate(wgsl(body.format(*case), declarations), y=output(64)).faults
        for case in [(1, "other.pos"), (1, "other.id"), (64, "t")]
    ]
    assert faults == [[], ["race: read write"], ["out-of-bounds: read"]]


SCRIPT = """
for (uint k = 0; k < 8; k++) {
    uint kind = x[4 * k], who = x[4 * k + 1], cell = x[4 * k + 2], value = x[4 * k + 3];
    bool acts = (who >> i & 1) != 0;
    if (kind == 0) barrier();
    if (kind == 1) subgroupBarrier();
    if (kind == 2 && acts) memoryBarrierBuffer();
    if (kind == 3 && acts) y[2 + i] += y[cell];
    if (kind == 4 && acts) y[cell] = value;
}
"""


def has_race_by_definition(script):
    accesses = [
        (time, who, kind == 4, cell, value)
        for time, (kind, mask, cell, value) in enumerate(script)
        for who in range(16)
        if kind > 2 and mask >> who & 1
    ]

    def ordered(start, first, released, end, second):
        for kind, mask, _, _ in script[start:end]:
            released |= kind == 2 and mask >> first & 1
            span = {0: 8, 1: 4}.get(kind, 1)
            if (released or kind == 1) and first // span == second // span:
                return True
        return first == second

    return any(
        cell == other_cell
        and (writes or other_writes)
        and not (writes and other_writes and value == other_value)
        and not ordered(start, first, not writes, end, second)
        for (start, first, writes, cell, value), (
            end,
            second,
            other_writes,
            other_cell,
            other_value,
        ) in itertools.combinations(accesses, 2)
    )


def test_random_scripts_agree_with_the_definition():
    rng, shader, verdicts = np.random.default_rng(1), glsl(SCRIPT, size=8), []
    for _ in range(600):
        reach = rng.choice([2, 4, 8, 9])
        script = [
            (
                int(rng.choice([0, 0, 1, 2, 3, 4])),
                int(np.bitwise_or.reduce(1 << rng.integers(reach, size=rng.choice([1, 1, 3])))),
                *map(int, rng.integers(2, size=2)),
            )
            for _ in range(8)
        ]
        run = simulate(shader, groups=2, subgroup_size=4, x=uints(*script), y=state([0] * 18))
        verdicts.append(has_race_by_definition(script))
        assert bool(run.faults) == verdicts[-1], script
    assert 150 < sum(verdicts) < 450
