"""Which atomics race, and what they put in order."""

import numpy as np
import pytest

from shaderkit.sim.exec import machine
from shaderkit.sim.observe.races import release_acquire
from sim.harness import glsl, output, scratch, simulate, state, uints, wgsl


def test_atomics_do_not_race_with_each_other_but_with_plain_accesses():
    assert simulate(glsl("atomicAdd(y[0], 1); atomicMax(y[0], t);"), y=state([0])).faults == []
    mixed = glsl("atomicAdd(x[0], 1); // atomic\ny[t] = x[0]; // plain")
    assert simulate(mixed, x=state([0]), y=output(64)).faults == ["race: atomic plain"]


COUNTER = """
atomicStore(&bins[t], 0u); // clear
{}
atomicAdd(&bins[x[t]], 1u); // add
{}
y[t] = atomicLoad(&bins[t]); // read
"""
FLAGS = "@group(0) @binding(9) var<storage, read_write> flags: array<atomic<u32>>;"
BINS = "var<workgroup> bins: array<atomic<u32>, 64>;"


@pytest.mark.parametrize(
    ("barriers", "faults"),
    [((1, 1), []), ((0, 1), ["race: clear add"]), ((1, 0), ["race: add read"])],
)
def test_the_phases_of_a_counter_need_barriers(barriers, faults):
    shader = wgsl(COUNTER.format(*("workgroupBarrier();" * n for n in barriers)), BINS)
    assert simulate(shader, x=uints(*range(64)) // 3, y=output(64)).faults == faults


@pytest.mark.parametrize(
    "body",
    [
        "if t > atomicLoad(&bins[0]) { atomicMax(&bins[0], t); y[t] = 1; }",
        "atomicAdd(&bins[0], 1u); var n = 0u; while n < 64 { n = atomicLoad(&bins[0]); } y[t] = n;",
        "atomicMin(&bins[t ^ 1], atomicLoad(&bins[t]) + 1);",
        "atomicStore(&bins[0], t); y[t] = atomicLoad(&bins[0]);",
        "y[atomicAdd(&bins[0], 1u)] = t;",
        "atomicAdd(&bins[0], t); if atomicAdd(&bins[1], 1u) == 63 { y[0] = atomicLoad(&bins[0]); }",
    ],
)
def test_other_uses_of_atomics_need_none(body):
    assert simulate(wgsl(body, BINS), y=output(64)).faults == []


def last_one_sums(fence, test="ticket == gl_NumWorkGroups.x - 1"):
    return glsl(
        f"""
        x[1 + i] = i; // write
        {fence}
        barrier();
        if (t == 0) {{ ticket = atomicAdd(x[0], 1); memoryBarrierBuffer(); }}
        barrier();
        if ({test}) {{
            uint sum = 0;
            for (uint k = t; k < 64 * gl_NumWorkGroups.x; k += 64) sum += x[1 + k]; // read
            y[t] = sum;
            if (t == 0) x[0] = 0;
        }}
        """,
        "shared uint ticket;",
    )


@pytest.mark.parametrize("groups", [5, 300])
def test_the_last_workgroup_may_read_what_the_others_released(groups):
    shader = last_one_sums("memoryBarrierBuffer();")
    run = simulate(shader, groups=groups, x=state([0] * (1 + 64 * groups)), y=output(64))
    assert run.faults == []
    assert run["y"].sum() == sum(range(64 * groups))


@pytest.mark.parametrize(
    "arguments", [("",), ("groupMemoryBarrier();",), ("memoryBarrierBuffer();", "ticket == 3")]
)
def test_a_counter_orders_nothing_without_its_fence_or_too_early(arguments):
    run = simulate(last_one_sums(*arguments), groups=5, x=state([0] * 321), y=output(64))
    assert "race: write read" in run.faults


def test_the_last_workgroup_may_read_and_clear_a_wgsl_counter():
    shader = wgsl(
        """
        atomicAdd(&counts[1], i);
        storageBarrier();
        if t == 0 { ticket = atomicAdd(&counts[0], 1u); }
        if workgroupUniformLoad(&ticket) == 3 && t == 5 {
            y[0] = atomicLoad(&counts[1]) + 1;
            atomicStore(&counts[1], 0u);
        }
        """,
        """
        @group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
        var<workgroup> ticket: u32;
        """,
    )
    run = simulate(shader, groups=4, counts=state([0, 0]), y=output(1))
    assert run.faults == []
    assert run["y"][0] == sum(range(256)) + 1


def test_a_workgroup_may_wait_for_an_earlier_one():
    shader = glsl(
        """
        uint g = gl_WorkGroupID.x, before = 0;
        if (t != 0) return;
        if (g > 0) {
            while (atomicAdd(x[g - 1], 0) == 0) {}
            memoryBarrierBuffer();
            before = y[g - 1];
        }
        y[g] = before + g;
        memoryBarrierBuffer();
        atomicExchange(x[g], 1);
        """
    )
    run = simulate(shader, groups=6, x=state([0] * 6), y=output(6))
    assert run.faults == []
    assert list(run["y"]) == [0, 1, 3, 6, 10, 15]


def test_a_retry_loop_may_start_from_a_plain_read():
    shader = glsl(
        """
        uint guess = y[0], seen;
        while ((seen = atomicCompSwap(y[0], guess, guess + i)) != guess) guess = seen;
        """
    )
    run = simulate(shader, groups=2, y=state([0]))
    assert run.faults == []
    assert run["y"][0] == sum(range(128))


@pytest.mark.parametrize(
    "body",
    [
        "uint seen = y[0]; while (seen < i) { uint was = atomicCompSwap(y[0], seen, i); "
        "if (was == seen) break; seen = was; }",
        "if (y[0] == 0) atomicCompSwap(y[0], 0, 127);",
    ],
)
def test_a_plain_read_may_make_an_exchange_needless(monkeypatch, body):
    monkeypatch.setattr(machine, "BATCH_LANES", 64)
    run = simulate(glsl("i = 127 - i;" + body), groups=2, y=state([0]))
    assert (run.faults, run["y"][0]) == ([], 127)


def test_a_plain_read_that_leads_to_no_exchange_is_a_race():
    shader = glsl("x[t] = y[0]; // read\natomicCompSwap(y[0], t, 99); // exchange")
    assert simulate(shader, x=output(64), y=state([0])).faults == ["race: read exchange"]


@pytest.mark.parametrize("other", ["1", "t + 1"])
def test_an_exchange_elsewhere_excuses_no_plain_read(other):
    shader = glsl(
        f"atomicMax(y[0], t); // max\nif (t == y[0]) // read\natomicCompSwap(y[{other}], 0, t);"
    )
    assert simulate(shader, y=state([0] * 65)).faults == ["race: max read"]


def test_a_retry_loop_may_start_from_an_atomic_read_and_keep_its_value():
    body = """
        var old = atomicLoad(&bins[0]);
        loop {
            let tried = atomicCompareExchangeWeak(&bins[0], old, old + 1);
            if tried.exchanged { break; }
            old = tried.old_value;
        }
        y[t] = old;"""
    run = simulate(wgsl(body, BINS), y=output(64))
    assert (run.faults, sorted(run["y"])) == ([], list(range(64)))


def test_a_wait_may_start_with_a_read_before_its_loop():
    body = """
        let g = i / 64;
        if t == 0 {
            var seen = 1u;
            if g > 0 {
                seen = atomicLoad(&flags[g - 1]);
                while seen == 0 { seen = atomicLoad(&flags[g - 1]); }
            }
            atomicMax(&flags[g], seen + 1);
            y[g] = seen;
        }"""
    run = simulate(wgsl(body, FLAGS), groups=4, flags=state([0] * 4), y=output(4))
    assert (run.faults, list(run["y"])) == ([], [1, 2, 3, 4])


@pytest.mark.parametrize(("update", "faults"), [("Max", []), ("Or", []), ("Min", ["race: a b"])])
def test_a_store_that_no_update_can_change_is_no_reset(update, faults):
    body = f"""
        if t == 9 {{ atomicStore(&flags[0], 0xffffffffu); }} // a
        atomic{update}(&flags[0], t); // b"""
    assert simulate(wgsl(body, FLAGS), flags=state([0])).faults == faults


UPDATES = {
    "slots": "x[atomicAdd(&bins[0], 1u)] = t;",
    "maximum": "atomicMax(&bins[0], t);",
    "bits": "x[t] = atomicOr(&bins[0], 1u << (t % 32));",
    "exchange": "x[t] = atomicCompareExchangeWeak(&bins[0], 0u, t + 1).old_value;",
}


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize(
    ("barriers", "faults"),
    [((1, 1), []), ((0, 1), ["race: reset update"]), ((1, 0), ["race: update read"])],
)
def test_any_update_needs_barriers_after_its_reset_and_before_its_result(update, barriers, faults):
    before, after = ("workgroupBarrier();" * n for n in barriers)
    body = f"""
        if t == 0 {{ atomicStore(&bins[0], 0u); }} // reset
        {before}
        {UPDATES[update]} // update
        {after}
        if t == 0 {{ y[0] = atomicLoad(&bins[0]); }} // read
    """
    assert simulate(wgsl(body, BINS), x=scratch(64), y=output(1)).faults == faults


@pytest.mark.parametrize("use", ["s[t] = {}; y[t] = s[t];", "y[t] = subgroupAdd({});"])
def test_a_counter_may_be_read_on_the_way_to_a_scan(use):
    body = f"atomicAdd(&bins[t / 3], 1u); // add\n{use.format('atomicLoad(&bins[t])')} // read"
    shader = wgsl(body, BINS + "var<workgroup> s: array<u32, 64>;")
    assert simulate(shader, y=output(64)).faults == ["race: add read"]


def test_an_exchange_whose_result_is_unused_resets_too():
    shader = glsl("if (i == 0) atomicExchange(y[0], 0); // reset\natomicMax(y[0], i); // update")
    assert simulate(shader, groups=2, y=state([9])).faults == ["race: reset update"]


def relay(fence):
    return glsl(
        f"""
        uint g = gl_WorkGroupID.x, sum = 1;
        if (t == 0 && g > 0) while (atomicCompSwap(x[g - 1], 0, 0) == 0) {{}}
        if (t == 0) memoryBarrierBuffer();
        barrier();
        for (uint k = 0; k < g; k++) sum += y[64 * k + (t ^ 1)]; // read
        y[i] = sum; // write
        {fence}
        barrier();
        if (t == 5) atomicExchange(x[g], 1);
        """
    )


def test_an_order_is_relayed_through_other_workgroups():
    run = simulate(relay("memoryBarrierBuffer();"), groups=5, x=state([0] * 5), y=output(320))
    assert run.faults == []
    assert list(run["y"][::64]) == [1, 2, 4, 8, 16]
    broken = relay("if (g != 1) memoryBarrierBuffer();")
    assert simulate(broken, groups=5, x=state([0] * 5), y=output(320)).faults == [
        "race: read write"
    ]


@pytest.mark.parametrize("bits", [64, 1 << 13])
@pytest.mark.parametrize(("forgetful", "faults"), [(999, []), (131, ["race: write read"])])
def test_one_missing_fence_among_many_is_found(monkeypatch, bits, forgetful, faults):
    monkeypatch.setattr(release_acquire, "_BITS_AT_ONCE", bits)
    shader = glsl(
        f"""
        x[1 + i] = i; // write
        if (i != {forgetful}) memoryBarrierBuffer();
        if (atomicAdd(x[0], 1) < 319) return;
        memoryBarrierBuffer();
        y[0] = 0;
        for (uint k = 0; k < 320; k++) y[0] += x[1 + k]; // read
        """
    )
    run = simulate(shader, groups=5, x=state([0] * 321), y=output(1))
    assert (run.faults, run["y"][0]) == (faults, sum(range(320)))


@pytest.mark.parametrize(
    ("before", "after", "faults"),
    [(1, 1, []), (0, 1, ["race: write read"]), (1, 0, ["race: write read"])],
)
def test_one_ticket_serves_a_subgroup_between_its_barriers(before, after, faults):
    shader = glsl(
        f"""
        x[1 + i] = i; // write
        memoryBarrierBuffer(); {"subgroupBarrier();" * before}
        uint ticket = 0;
        if (subgroupElect()) {{ ticket = atomicAdd(x[0], 1); memoryBarrierBuffer(); }}
        {"subgroupBarrier();" * after}
        if (subgroupBroadcastFirst(ticket) == 3) y[t % 32] = x[1 + 3 * (t % 32)]; // read
        """
    )
    assert simulate(shader, groups=2, x=state([0] * 129), y=output(32)).faults == faults


def test_a_ticket_that_nobody_looks_at_orders_nothing():
    shader = glsl(
        "x[1 + i] = i; // write\nmemoryBarrierBuffer(); atomicAdd(x[0], 1);\n"
        "if (i == 127) y[0] = x[1]; // read"
    )
    run = simulate(shader, groups=2, x=state([0] * 129), y=output(1))
    assert run.faults == ["race: write read"]


def test_workgroup_atomics_order_nothing_between_batches(monkeypatch):
    monkeypatch.setattr(machine, "BATCH_LANES", 64)
    shader = wgsl(
        "x[i] = 1; // write\nstorageBarrier(); y[i] = atomicAdd(&bins[0], 1u);\n"
        "if i == 127 { y[i] = x[0]; } // read",
        BINS,
    )
    assert simulate(shader, groups=2, x=scratch(128), y=output(128)).faults == ["race: write read"]


@pytest.mark.parametrize(("fence", "faults"), [("memoryBarrierBuffer();", []), ("", ["race: add"])])
def test_a_lock_orders_what_it_guards(fence, faults):
    shader = glsl(
        f"""
        for (bool done = false; !done;) if (atomicCompSwap(x[0], 0, 1) == 0) {{
            memoryBarrierBuffer();
            y[0] += i; // add
            {fence}
            atomicExchange(x[0], 0);
            done = true;
        }}
        """
    )
    run = simulate(shader, groups=2, x=state([0]), y=state([0]))
    assert (run.faults, run["y"][0]) == (faults, np.arange(128).sum())
