"""Execution judges nothing: every finding comes from an observer that can be left out."""

from collections import Counter

import pytest

from shaderkit.sim import Simulator
from shaderkit.sim.observe.barriers import BarrierChecker
from shaderkit.sim.observe.bounds import BoundsChecker
from shaderkit.sim.observe.inputs import InputChecker
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.observe.races.detector import RaceDetector
from shaderkit.sim.observe.undefined.tracker import UndefinedTracker
from sim import harness
from sim.harness import glsl, output, simulate, uints

FAULTY = """
    y[0] = t;
    x[0] = 9;
    y[1] = x[t + 1] + s;
    if (t < 3) barrier();
    y[2] = 5;
"""


def run_with(monkeypatch, *observers):
    monkeypatch.setattr(harness, "SIMULATOR", Simulator(observers))
    return simulate(glsl(FAULTY, "shared uint s;"), x=uints(0), y=output(3))


def test_with_no_observer_a_faulty_shader_just_runs(monkeypatch):
    run = run_with(monkeypatch)
    assert (run.outcome.faults, run.outcome.work, run.outcome.executed) == ((), 0, None)
    assert run["y"].tolist() == [63, 0, 5]


@pytest.mark.parametrize(
    ("observer", "kind"),
    [
        (RaceDetector, "race"),
        (InputChecker, "input-modified"),
        (BoundsChecker, "out-of-bounds"),
        (UndefinedTracker, "uninitialized"),
        (BarrierChecker, "divergent-barrier"),
    ],
)
def test_each_check_works_alone(monkeypatch, observer, kind):
    assert {fault.kind for fault in run_with(monkeypatch, observer).outcome.faults} == {kind}


def test_a_new_observer_needs_nothing_but_its_own_class(monkeypatch):
    stores = Counter()

    class StoreCounter(Observer):
        def subscribe(self, machine):
            machine.events.bound.append(self.watch)

        def watch(self, bound):
            if bound.op.writes:
                bound.on_access.append(self.count)

        def count(self, bound, active, at, values):
            stores[bound.access.name] += active.count

    run_with(monkeypatch, StoreCounter)
    assert stores == {"x": 64, "y": 3 * 64}
