"""The scripts of action.yml, run as a runner would.

`sh -u` stands in for macOS's bash 3.2: it has no arrays and no `mapfile` either.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from shaderkit.toolchain.folders import tools_folder
from support import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
# Needs its library on Linux, as setup-python's does. Its venv is this one, so pip need not run.
PYTHON = f"""\
    #!/bin/sh
    case "$RUNNER_OS $LD_LIBRARY_PATH" in
      "Linux $TOOL_CACHE/lib"*) bin=bin ;; Windows*) bin=Scripts ;; *) exit 127 ;;
    esac
    case "$*" in
      "-m venv "*) mkdir -p "$3/$bin"; cp "$0" "$3/$bin/python"; cp "$0" "$3/$bin/shaderkit" ;;
      *"-m pip install"*) printf '%s\\n' "$@" >"$RUNNER_TEMP/pip" ;;
      validate*) exec "{sys.executable}" -P -m shaderkit "$@" ;;
      *) exec "{sys.executable}" "$@" ;;
    esac
"""


def use(project, shell, system, steps, **inputs):
    """Gives the last step's exit status, and all that expressions can name."""
    temp, python = project.root / "runner temp", project.write("python/bin/python", PYTHON)
    python.chmod(0o755)
    temp.mkdir(exist_ok=True)
    inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | inputs
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    context["steps.python.outputs.python-path"] = str(python)

    def expanded(text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda m: expanded(context.get(m[1], "")), text)

    for step in (each for each in ACTION["runs"]["steps"] if each.get("id") in steps):
        outputs = project.write("outputs", "")
        env = {name: expanded(value) for name, value in step["env"].items()}
        env |= {"RUNNER_TEMP": str(temp), "RUNNER_OS": system, "GITHUB_OUTPUT": str(outputs)}
        env |= {"GITHUB_ACTION_PATH": str(REPOSITORY), "TOOL_CACHE": str(python.parents[1])}
        folder = project.root / expanded(step["working-directory"])
        done = subprocess.run([*shell, "-c", step["run"]], cwd=folder, env=os.environ | env)
        for name, _, value in (line.partition("=") for line in outputs.read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{name}"] = value
    context["reports"] = Path(expanded(ACTION["outputs"]["reports"]["value"]))
    return done.returncode, context


@pytest.mark.parametrize(
    ("shell", "system", "paths", "kernels"),
    [
        (["bash", "-eo", "pipefail"], "Linux", "shaders/a b\n\nshaders/c\n", ["a b", "c"]),
        (["sh", "-eu"], "Windows", "", ["a b", "c", "d"]),
    ],
)
def test_two_uses_in_one_job(project, shell, system, paths, kernels):
    for name in ("a b", "c", "d"):
        project.kernel(name, "y[i] = x[i];")
    code, first = use(project, shell, system, ["install"], requirements="my needs.txt")
    assert (code, first["steps.install.outputs.tools"]) == (0, str(tools_folder()))
    installed = (project.root / "runner temp/pip").read_text().splitlines()
    assert installed[-3:] == [f"{REPOSITORY}[dawn]", "-r", "my needs.txt"]
    given = {"paths": paths, "args": "-b sim\n--cases 1 -j 1", "shard": "1/1"}
    code, second = use(project, shell, system, ["install", "validate"], **given)
    report = json.loads((second["reports"] / "report.json").read_text())
    assert (code, report["shard"]) == (1, [1, 1])
    assert [result["kernel"] for result in report["results"]] == kernels
    assert first["reports"] == project.root / "runner temp/shaderkit-reports" != second["reports"]
