"""Which lines count as run, and which as missed."""

from pathlib import Path

import pytest

from sim.harness import glsl, output, simulate, uints, wgsl


def missed(path, x=0, **options):
    """The comments that end the lines which never ran."""
    run = simulate(path, x=uints(x), y=output(64), **options)
    executed, text = run.outcome.executed, Path(path).read_text().splitlines()
    assert executed.reached <= executed.lines
    lines = sorted(line for _, line in executed.lines - executed.reached)
    return [text[line - 1].rpartition("//")[2].strip() for line in lines]


@pytest.mark.parametrize(
    ("x", "expected"),
    [(0, ["loop", "test", "break", "add"]), (1, ["break", "else"]), (9, ["else"])],
)
def test_arms_loops_and_bare_jumps(x, expected):
    body = """
        uint sum = 0;
        for (uint k = 0; k < x[0];
             k++) {  // loop
            if (k == 5)  // test
                break;  // break
            sum += k;  // add
        }
        if (x[0] > 0)
            y[t] = sum;
        else
            y[t] = 7;  // else
    """
    assert [name for name in missed(glsl(body), x) if name in (*expected, "break")] == expected


def test_a_line_counts_although_its_work_is_hoisted_or_dead():
    body = """
        uint unused = 0;
        for (uint k = 0; k < 4; k++) {
            if (x[0] == 1)
                unused = t * 3;  // dead
            if (x[0] == 2)
                y[t] = t * 5 + 1;  // invariant
        }
    """
    assert missed(glsl(body), 0) == ["dead", "invariant"]
    assert missed(glsl(body), 1) == ["invariant"]


def test_a_helper_counts_once_for_all_its_calls():
    helper = """uint f(uint a) {
        if (a == 1)
            return 5;  // one
        if (a == 2)
            return 6;  // two
        return a;
    }"""
    assert missed(glsl("y[t] = f(x[0]) + f(x[0] + 1);", helper)) == ["two"]


def test_the_arm_that_is_only_tried_for_an_undefined_condition_did_not_run():
    body = """
        uint unset, chosen = 1;
        if (unset > 0)
            chosen = 2;  // tried
        y[t] = t < 64 ? 0 : chosen;
    """
    assert missed(glsl(body)) == ["tried"]


SWITCHES = {
    "plain": "if (N > 0) if (x[0] > 3)",
    "and": "if (N > 0 && x[0] > 3)",
    "and, reversed": "if (x[0] > 3 && N > 0)",
    "variable": "uint n = 9; n = N; if (n > 0) if (x[0] > 3)",
    "argument": "if (enabled(N))",
    "loop": "for (uint k = 0; k < N * x[0]; k++)",
    "nested loop": "for (uint j = 0; j < 2; j++) for (uint k = 0; k < N; k++) if (x[0] > 3)",
    "switch": "switch (N) { default: break; case 1: if (x[0] > 3)",
    "workgroup size": "if (t + 64 < 64 + N && x[0] > 3)",
}


@pytest.mark.parametrize("head", SWITCHES.values(), ids=SWITCHES)
def test_code_that_a_constant_switches_off_is_not_missed(head):
    declarations = """layout(constant_id = 0) const uint N = 0;
        bool enabled(uint n) { return n > 0 && x[0] > 3; }"""
    path = glsl(f"{head}\ny[t] = 1;  // optional\n{'}' * head.count('{')}", declarations)
    assert missed(path) == []
    assert missed(path, constants={"N": 1}) == ["optional"]


def test_a_value_that_a_later_trip_changes_is_no_constant():
    body = """
        var first = true;
        for (var k = 0u; k < x[0]; k++) {
            if (!first) {
                y[t] = k;  // later
            }
            first = false;
        }
    """
    assert missed(wgsl(body), 1) == ["later"]
    assert missed(wgsl(body), 2) == []


def test_blocks_tell_apart_what_shares_a_line():
    path = glsl(
        "if (x[0] > 0) y[t] = 1; if (N > 0) y[t] = 2;", "layout(constant_id = 0) const uint N = 0;"
    )

    def counts(x, n):
        executed = simulate(path, x=uints(x), y=output(64), constants={"N": n}).outcome.executed
        (ran,), (live,) = executed.blocks.values(), executed.live_blocks.values()
        return len(live), len(live - ran)

    live, idle = counts(0, 0)
    assert idle == 1
    assert counts(1, 0) == (live, 0)
    assert counts(1, 1) == (live + 1, 0)
