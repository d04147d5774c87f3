import pytest

from shaderkit.sim.observe import loops
from sim.harness import glsl, output, simulate, state, uints, wgsl

ENDLESS = {
    "no step": "for (uint k = t; k < 9; k += x[0]) sum += k + 1;",
    "wraps below zero": "for (uint k = 9; k >= x[0]; k--) sum += k;",
    "steps over its end": "for (uint k = 0; k != 9; k += 2) { if (x[1] > sum) continue; sum++; }",
    "halves to zero": "for (uint k = 32; k >= x[0]; k /= 2) { barrier(); sum += k; }",
    "doubles zero": "for (uint k = t; k < 99; k *= 2) sum++;",
    "cycles": "for (uint k = 0; k != 7; k = (k + 1) % 3) sum++;",
    "empty count less one": "for (uint k = 0; k <= x[0] - 1; k++) y[i] += k;",
    "waits for nobody": "while (atomicAdd(y[0], 0) == 0) sum++;",
    "searches past the end": "for (uint k = 0; x[k] != 7; k++) sum++;",
    "one invocation": "while (t == 63) { for (uint k = 0; k < 3; k++) sum += k; }",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_loop_is_found_with_little_work(name):
    shader = glsl(f"uint sum = 0;\n{ENDLESS[name]} // loop\ny[i] = sum;")
    run = simulate(shader, groups=2, work_limit=2, x=uints(0, 1), y=state([0] * 128))
    assert "timeout: loop" in run.faults
    assert not run.outcome.finished


def test_a_loop_that_an_unset_step_makes_endless_is_that_fault_alone():
    shader = glsl("uint step;\nfor (uint k = 0; k < 9; k += step) y[t] = k; // read")
    run = simulate(shader, y=output(64))
    assert run.faults == ["uninitialized: read"]
    assert not run.outcome.finished


def test_wgsl_loops_have_no_hidden_bound():
    shader = wgsl("var k = 0u;\nloop { // loop\nk += 2;\nif k == 9 { break; }\n}\ny[t] = k;")
    assert simulate(shader, work_limit=2, y=output(64)).faults == ["timeout: loop"]


def test_any_other_loop_ends_at_a_fixed_count(monkeypatch):
    monkeypatch.setattr(loops, "MOST_TRIPS", 2000)
    run = simulate(glsl("for (uint k = 1; k != 0; k *= 3) y[t] = k; // loop"), y=output(64))
    assert run.faults == ["timeout: loop"]
    assert "after 3,840 trips" in run.message


@pytest.mark.parametrize(
    "loop",
    [
        "for (uint k = 0; k < x[0]; k++) sum++;",
        "for (uint hash = 1; sum < x[0] && hash != 0; hash *= 3) sum++;",
        "bool done = false; while (!done) { if (++sum == x[0]) done = true; }",
    ],
)
def test_an_honest_long_loop_is_no_fault(loop):
    shader = glsl(f"uint sum = 0; {loop} y[1] = sum;", size=1)
    run = simulate(shader, x=uints(300_000), y=output(2))
    assert run.faults == []
    assert run["y"][1] == 300_000
    assert run.outcome.loop_trips >= 300_000


def test_a_flag_that_is_set_late_is_no_repeated_state():
    shader = glsl(
        "uint k = 0; s = 0; while (s == 0) { if (++k == 5000) s = 1; } y[0] = k;",
        "shared uint s;",
        size=1,
    )
    assert simulate(shader, y=output(1))["y"][0] == 5000


def test_the_work_limit_stops_a_run_and_keeps_its_faults():
    shader = glsl("y[t] = x[t]; // bad\nfor (uint k = 0; k < x[0]; k++) y[t] += k;")
    run = simulate(shader, work_limit=0.01, x=uints(1_000_000), y=state([0] * 64))
    assert "out-of-bounds: bad" in run.faults
    assert not run.outcome.finished
    assert 0.01 <= run.outcome.work < 0.02


def test_the_work_limit_stops_a_large_dispatch():
    run = simulate(glsl("y[0] = 1;"), groups=(65535, 65535, 1), work_limit=0.01, y=output(1))
    assert not run.outcome.finished


def test_work_is_the_same_on_every_run_and_grows_with_the_job():
    shader = glsl("for (uint k = 0; k < x[0]; k++) y[i] += k * 3;")
    work = [
        simulate(shader, groups=4, x=uints(trips), y=state([0] * 256)).outcome.work
        for trips in (100, 100, 1000)
    ]
    assert work[0] == work[1] < work[2] / 4
