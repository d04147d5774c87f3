"""One plan on one backend, with nothing but a shader and its buffers."""

import json
import subprocess
import sys

from support import SHADER

PROGRAM = """
import json, sys
from pathlib import Path

import numpy as np

sys.modules["hypothesis"] = sys.modules["shaderkit.spec"] = None  # importing them now fails
sys.modules["shaderkit.validate.oracle"] = None

from shaderkit.backends.pool import Pool
from shaderkit.model.plan import Buffer, Pass, Place, Plan
from shaderkit.model.source import Source
from shaderkit.run.runner import BackendRunner
from shaderkit.validate.check.execution import check_plan

x = Buffer("input", (4,), np.dtype("f4"), np.ones(4, "f4"))
y = Buffer("output", (4,), np.dtype("f4"))
plan = Plan((x, y), (Pass("main", (1, 1, 1), {"x": x, "y": y, "n": 4}, {}, Place("here", 1)),))
found = {}
with Pool() as pool:
    for path in sorted(Path.cwd().glob("*.wgsl")):
        for backend in ("sim", "vulkan"):
            runner = BackendRunner({path.name: Source(path)}, pool[backend], 60)
            failures = check_plan(runner, plan, pool).failures.values()
            found[f"{path.stem} {backend}"] = [[each.kind, each.line] for each in failures]
print(json.dumps(found))
"""


def test_a_plan_is_judged_with_no_spec_hypothesis_or_reference(project):
    bodies = {"clean": "y[i] = x[i];", "gap": "if (i != 2u) { y[i] = x[i]; }"}
    bodies["race"] = "y[i] = x[i]; y[0] = f32(i);"
    for name, body in bodies.items():
        project.write(f"{name}.wgsl", SHADER.replace("BODY", body))
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "clean sim": [],
        "clean vulkan": [],
        "gap sim": [["unwritten", None]],
        "gap vulkan": [["unwritten", None]],
        "race sim": [["race", 9]],
        "race vulkan": [],
    }
