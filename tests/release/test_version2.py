"""What 0.2.0 wrote opens whole in every later release. Never edit the files in version2/.

Saved failures and replay tokens are at version 2 there. The other formats stay at 1 and gain keys.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import shaderkit as sk
from release.test_stored_formats import holds
from shaderkit.settings import load_settings

STORED = Path(__file__).with_name("version2")


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def cases(results):
    keys = ("kind", "line", "shape", "seed", "subgroup_size", "condition")
    return [[finding[key] for key in keys] for each in results for finding in each["findings"]]


@pytest.fixture
def old_project(project):
    shutil.copytree(STORED / "project", project.root, dirs_exist_ok=True)
    (project.root / "spec.py.in").rename(project.root / "shaders/floor_spec.py")
    return project


@pytest.mark.parametrize(
    "command", ["validate", "check", "explain", "compile", "bench", "profile", "mutate"]
)
def test_a_report_opens_whole(project, command):
    run = project.run("merge", STORED / f"{command}.json")
    assert run.code == stored(command)["exit_code"]
    assert holds(run.report, stored(command))


def test_a_saved_failure_and_its_token_keep_their_freedoms(old_project):
    old = stored("validate")["results"]
    replay = old[0]["findings"][0]["replay"].split()[1:]
    assert replay[-1].startswith("2")
    for run in (old_project.run("validate", "--cases", 1), old_project.run(*replay)):
        assert cases(run.results) == cases(old)


def test_a_token_gives_the_inputs_that_it_was_made_with(old_project):
    token = stored("validate")["results"][0]["findings"][0]["replay"].split()[-1]
    old_project.run("explain", "--replay", token, "--dump", "case.npz")
    with np.load("case.npz") as dump:
        assert {name: dump[name].tolist() for name in dump} == stored("dump")


def test_a_token_of_check_gives_the_same_launch(old_project):
    old = stored("check")["results"]
    run = old_project.run(*old[0]["findings"][0]["replay"].split()[1:])
    assert cases(run.results) == cases(old)


def test_settings_and_a_profile_keep_their_meaning(old_project):
    settings = load_settings()
    (known,), (intel, own) = settings.known_failures, settings.load_profiles()
    assert (known.access, known.text, known.profiles) == ("read", "x[i]", ("intel",))
    assert (intel.name, own.api, own.subgroup_sizes) == ("intel", "vulkan", (16, 32))
    assert (own.limits.workgroup_bytes, own.limits.workgroup_size) == (20_000, (128, 64, 32))
    assert (set(own.features), set(own.habits)) == ({"subgroups", "f16"}, {"column-lanes"})


def test_a_reflection_still_vouches_for_its_files(old_project):
    old_project.write("build/shaders/floor.wgsl", "// of an earlier release")
    reflection = shutil.copy(STORED / "reflection.json", Path("build/shaders/floor.json"))
    assert old_project.run("compile", "-t", "wgsl", "-t", "msl", "-t", "hlsl").code == 0
    assert holds(json.loads(reflection.read_text()), stored("reflection"))


def drawn(seed):
    case = sk.Case(seed, {})
    arrays = case.random(6, special=[-np.inf, np.nan]), case.random(3, "bfloat16")
    return [array.tobytes().hex() for array in arrays]


def test_a_seed_gives_the_special_bfloat16_and_far_negative_values_that_it_was_saved_with():
    assert {seed: drawn(int(seed)) for seed in stored("values")} == stored("values")


def test_the_names_that_are_no_flags_or_arguments_stay(project):
    case = sk.Case(0, {})
    assert (case.subgroup_size, case.output((4, 2))[1:].shape) == (32, (3, 2))
    sk.kernel("a.hlsl", assumes=["robust-access", "full-subgroups", "forward-progress"])
    names = [
        "webgpu",
        "webgpu-compat",
        "android",
        "apple",
        "amd",
        "intel",
        "nvidia",
        "adreno",
        "mali",
    ]
    assert [each.name for each in load_settings().with_profiles(names).load_profiles()] == names
