"""Files that a release wrote open whole in every later one. Never edit those in version1/."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from shaderkit.spec.case import Case

STORED = Path(__file__).with_name("version1")


def holds(new, old):
    """Later releases may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("command", ["validate", "compile", "bench", "mutate"])
def test_a_report_opens_whole(project, command):
    stored = json.loads((STORED / f"{command}.json").read_text())
    run = project.run("merge", STORED / f"{command}.json")
    assert run.code == stored["exit_code"]
    assert holds(run.report, stored | {"shard": None, "selection": None})


def test_settings_saved_failures_and_replay_commands_keep_their_meaning(project):
    project.kernel(body="y[i] = F * x[i];", options="variants={'F': ['2.0', '3.0']}")
    shutil.copy(STORED / "settings.toml", project.root / "shaderkit.toml")
    shutil.copy(STORED / "failures.json", project.root)
    (old,) = json.loads((STORED / "validate.json").read_text())["results"][1]["findings"]
    for run in (project.run("validate"), project.run(*old["replay"].split()[1:])):
        assert (run.code, run.results[-1]["known_failure"]) == (0, "it triples")
        assert [(f["shape"], f["seed"]) for f in run.findings] == [(old["shape"], old["seed"])]


def test_a_reflection_still_vouches_for_its_files(project):
    project.kernel("half")
    project.write("build/shaders/half.wgsl", "// of an earlier release")
    reflection = shutil.copy(STORED / "reflection.json", project.root / "build/shaders/half.json")
    assert project.run("compile", "-t", "wgsl").code == 0
    written, stored = (json.loads(p.read_text()) for p in (reflection, STORED / "reflection.json"))
    assert holds(written, stored)


def test_a_seed_gives_the_values_that_it_was_saved_with():
    for seed, stored in json.loads((STORED / "values.json").read_text()).items():
        case = Case(int(seed), {})
        assert case.random(4).tolist() == np.float32(stored[:4]).tolist()
        assert [*case.random(1, "uint8"), case.rng.integers(1000)] == stored[4:]
