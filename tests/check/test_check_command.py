"""`shaderkit check`, from the command line."""

import json
import shlex
import subprocess

import pytest

from shaderkit.errors import UsageError
from shaderkit.validate.bare import tokens
from support import FAULTS

RACY = (FAULTS / "scratch_reuse" / "faulty.wgsl").read_text()
SOUND = (FAULTS / "scratch_reuse" / "clean.wgsl").read_text()
NEEDY = SOUND.replace("64u", "WIDTH").replace("array<f32>", "array<SCALAR>")


def test_a_folder_gives_every_report_and_a_finding_that_replays(project):
    project.write("src/racy.wgsl", RACY.replace("64u", "THREADS"))
    project.write("src/sound.wgsl", SOUND)
    project.write("src/needy.wgsl", NEEDY)
    project.write("src/helpers.wgsl", "fn twice(x: f32) -> f32 { return 2.0 * x; }")
    reports = [f"--{each}=report.{each}" for each in ("junit", "sarif", "html", "lcov")]
    run = project.run("check", "src", "-D", "THREADS=32u", "-j", 2, *reports)
    helpers, needy, racy, sound = run.results
    assert run.code == 1
    assert [each["status"] for each in run.results] == ["skip", "skip", "fail", "pass"]
    assert "entry point" in helpers["reason"]
    assert "SCALAR" in needy["reason"]
    assert "WIDTH" in needy["reason"]
    assert (sound["source"], sound["kernel"]) == ("src/sound.wgsl", "main")
    assert sound["coverage"] == {"lines": 23, "missed": []}
    assert sound["unchecked"] == ["buffers", "values"]
    assert "went unchecked" in run.out
    assert "explain" not in run.out
    for name in ("junit", "sarif", "html"):
        assert "src/racy.wgsl:main" in (project.root / f"report.{name}").read_text()
    assert "src/sound.wgsl" in (project.root / "report.lcov").read_text()

    replay = shlex.split(racy["findings"][0]["replay"])[1:]
    assert project.run(*replay).findings == racy["findings"]
    project.write("src/racy.wgsl", SOUND)
    mended = project.run(*replay)
    assert (mended.code, mended.results[0]["cases"]) == (0, 1)
    with pytest.raises(UsageError, match="cut short"):
        tokens.decode(replay[-1][:-3])


def test_checking_nothing_is_no_success(project):
    project.write("shaders/needy.wgsl", NEEDY)
    project.write("shaders/part.wgsl", SOUND.replace("= sum;", "= sum sum;"))
    project.write(
        "shaders/whole.wgsl", '#ifndef WIDTH\n#error no width\n#endif\n#include "part.wgsl"'
    )
    run = project.run("check", "-j", 1)
    assert "only as part" in run.results[1]["reason"]
    assert (run.code, run.report["problems"]) == (1, ["nothing was checked"])


def test_known_failures_and_changes_go_by_the_file(project):
    project.write("shaders/old.wgsl", RACY)
    project.write("shaders/new.wgsl", '#include "body.h"\n')
    project.write("shaders/body.h", SOUND)
    entry = {"kernel": "shaders/old.wgsl:main", "kind": "race", "reason": "being rewritten"}
    fields = "\n".join(f"{key} = {json.dumps(value)}" for key, value in entry.items())
    project.write("shaderkit.toml", f"[[known_failures]]\n{fields}\n")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a commit -qm start"
    subprocess.run(commit, shell=True, check=True)
    run = project.run("check", "-j", 1)
    assert (run.code, run.results[1]["known_failure"]) == (0, "being rewritten")
    run = project.run("check", "--changed", "HEAD")
    assert (run.code, run.results) == (0, [])
    project.write("shaders/body.h", RACY)
    run = project.run("check", "--changed", "HEAD")
    assert (run.code, [each["source"] for each in run.results]) == (1, ["shaders/new.wgsl"])
