from types import SimpleNamespace

import psutil
import pytest

from jobs import chores
from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.errors import UsageError


def test_tasks_run_at_once_and_give_their_values_and_output_in_order(tmp_path, capsys):
    a, b = tmp_path / "a", tmp_path / "b"
    statuses, before = [], set(psutil.Process().children())
    tasks = [Task(chores.meet, (a, b), "A", str, cost=1), Task(chores.meet, (b, a), "B", str, 9)]
    with Scheduler(2, Pool(), SimpleNamespace(status=statuses.append)) as scheduler:
        assert list(scheduler.map(tasks)) == ["a", "b"]
    assert capsys.readouterr().out == "a\nb\n"
    assert sorted(statuses) == ["A: waiting", "B: waiting"]
    assert set(psutil.Process().children()) <= before


def test_a_fault_counts_only_if_it_comes_again_with_the_machine_to_itself(tmp_path):
    ways = ["starves", "dies once", "hangs", "dies", "behaves", "raises"]
    tasks = [Task(chores.misbehave, (how, tmp_path), how, str) for how in ways]
    values = []
    with Scheduler(3, Pool()) as scheduler, pytest.raises(UsageError, match="no such"):
        for value in scheduler.map(tasks):
            values.append(value)
    assert values == ["pass", "pass", "timeout", "the process that ran it exited (3)", "pass"]


def test_nothing_runs_in_a_quiet_block_but_work_on_the_host(tmp_path):
    log, done = tmp_path / "log", tmp_path / "done"
    with Scheduler(2, Pool()) as scheduler:
        list(scheduler.map(Task(chores.take_turns, log, "", str) for _ in range(3)))
        tasks = [Task(chores.outlast_a_turn, (timed, done), "", str) for timed in (False, True)]
        assert list(scheduler.map(tasks)) == [False, True]
    assert log.read_text().replace("[]", "") == "w" * 6
