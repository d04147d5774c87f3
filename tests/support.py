"""A user's project in a temporary folder, and a small kernel to put in it."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil

import shaderkit as sk

REPOSITORY = Path(__file__).parent.parent
FAULTS = REPOSITORY / "tests" / "faults"
BINDING = REPOSITORY / "tests" / "correct" / "binding"
REAL_BACKENDS = ["wgpu", "vulkan", "opengl", "dawn"]
ALL_BACKENDS = ["sim", *REAL_BACKENDS]
COMMAND = [sys.executable, "-P", "-m", "shaderkit"]

SHADER = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.x;
    if (i >= n) { return; }
    BODY
}
"""
SPEC = """\
import numpy as np
from hypothesis import strategies as st
import shaderkit as sk

@sk.kernel("{name}.wgsl", name="{name}", shapes={shapes}, {options})
def spec(case, n, **rest):
    x = case.random((n,))
    y = case.output((n,))
    bind = {{"x": x, "y": y, "n": n}}
    {before}
    case.dispatch(groups=-(-n // 64), bind=bind)
    {expect}
"""
# Mixes on and on, so that no driver can drop the loop and the simulator sees no state twice.
ENDLESS = """var s = bitcast<u32>(x[i]) | 1u; var t = 0u;
    while (s != 0u) { s = (s * 1664525u) | 1u; t += s; y[i] = f32(t); }"""


@dataclass
class Run:
    code: int
    out: str
    report: dict | None

    @property
    def results(self):
        return self.report["results"]

    @property
    def findings(self):
        return [finding for result in self.results for finding in result["findings"]]


@dataclass
class Project:
    root: Path

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), "utf-8")
        return path

    def kernel(
        self,
        name="double",
        body="y[i] = 2.0 * x[i];",
        *,
        shapes='{"n": sk.dim(1, 300)}',
        options="",
        before="pass",
        expect="case.expect(y, lambda x: 2 * x, x)",
    ):
        """Writes an element-wise kernel with its spec, and gives the spec's path."""
        self.write(f"shaders/{name}/{name}.wgsl", SHADER.replace("BODY", body))
        parts = {"shapes": shapes, "options": options, "before": before, "expect": expect}
        return self.write(f"shaders/{name}/{name}_spec.py", SPEC.format(name=name, **parts))

    def spec(self, source, text, body, options=""):
        """Writes a shader, and a spec with this body and an argument `n`. Gives the spec's path."""
        self.write(source, text)
        shapes = "" if "shapes=" in options else 'shapes={"n": sk.dim(1, 300)}, '
        lines = [
            "import numpy as np",
            "import shaderkit as sk",
            f"@sk.kernel({source!r}, {shapes}{options})",
            "def spec(case, n):",
            textwrap.indent(textwrap.dedent(body).strip(), "    "),
        ]
        return self.write(f"{Path(source).stem}_spec.py", "\n".join(lines) + "\n")

    def run(self, *arguments, env=None):
        """Runs the command line. No outcome may be a traceback."""
        arguments = list(map(str, arguments))
        path = self.root.parent / "report.json"
        path.unlink(missing_ok=True)
        gives_report = arguments[0] in (
            "check",
            "validate",
            "explain",
            "compile",
            "bench",
            "profile",
            "mutate",
            "merge",
        )
        if gives_report and "--json" not in arguments:
            arguments[1:1] = ["--json", str(path)]
        if arguments[0] in ("validate", "mutate") and "-j" not in arguments:
            arguments[1:1] = ["-j", "1"]  # the tests themselves keep the cores busy
        done = subprocess.run(
            [*COMMAND, *arguments],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert "Traceback" not in done.stdout, done.stdout
        return Run(
            done.returncode, done.stdout, json.loads(path.read_text()) if path.exists() else None
        )

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(
            ["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True
        )

    def commit(self):
        self.git("init", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-m", "change")


def validate(spec, backend="wgpu", **options):
    """The one result of a spec on one backend."""
    (result,) = sk.validate_kernel(spec, backends=[backend], **{"seed": 1, **options})
    return result


def statuses(spec, backends, **options):
    """Each result's status, or the whole result where that is no pass."""
    results = sk.validate_kernel(spec, backends=backends, **{"seed": 1, "cases": 6, **options})
    return ["pass" if result.status == "pass" else result for result in results]


def marked(finding):
    """The comment that ends a finding's line."""
    return Path(finding.file).read_text().splitlines()[finding.line - 1].rpartition("// ")[2]


def start(project, *arguments):
    return subprocess.Popen(
        [*COMMAND, "validate", "--json", "report.json", *arguments],
        cwd=project.root,
        stdout=subprocess.PIPE,
        text=True,
    )


def wait_for_line(process, text):
    assert any(text in line for line in process.stdout)


def assert_gone(processes):
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []


def kinds(result):
    return [finding.kind for finding in result.findings]
