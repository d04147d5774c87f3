import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import shaderkit as sk
from support import FAULTS, REPOSITORY


def test_init_overwrites_nothing(project):
    mine = project.write("shaders/softmax/softmax.wgsl", "// mine")
    project.write("pyproject.toml", "[tool.shaderkit]\ncases = 3")
    run = project.run("init")
    assert (run.code, mine.read_text()) == (0, "// mine")
    assert "kept  shaders/softmax/softmax.wgsl" in run.out
    assert not (project.root / "shaderkit.toml").exists()


def test_the_workflows_pass_actionlint(project):
    project.run("init")
    actionlint = shutil.which("actionlint", path=Path(sys.executable).parent) or "actionlint"
    for root in (project.root, REPOSITORY):
        (workflow,) = (root / ".github/workflows").iterdir()
        done = subprocess.run([actionlint, workflow], cwd=root, capture_output=True, text=True)
        assert (done.returncode, done.stdout) == (0, "")


def test_list_shows_kernels_against_backends(project):
    project.kernel("plain")
    project.kernel("special", options="backends=['vulkan']")
    project.kernel("typo", "y[i] = ;")
    rows = [line.split()[:6] for line in project.run("list").out.splitlines()]
    assert rows[:4] == [
        ["kernel", "sim", "wgpu", "vulkan", "opengl", "dawn"],
        ["plain", *["yes"] * 5],
        ["special", "-", "-", "yes", "-", "-"],
        ["typo", *["fail"] * 5],
    ]


def test_compile_takes_specs_and_bare_sources_and_checks_for_staleness(project):
    shutil.copytree(FAULTS / "early_return", project.root / "shaders/specs")
    project.write("shaders/bare/part.wgsl", "const FACTOR = 2.0;\n")
    bare = project.kernel(body="y[i] = FACTOR * x[i] + BIAS;")
    bare.unlink()
    shader = bare.with_name("double.wgsl")
    shader.write_text('#include "part.wgsl"\n' + shader.read_text())
    command = ("compile", "-t", "spirv", "-I", "shaders/bare", "-D", "BIAS=0.0")
    run = project.run(*command)
    assert run.code == 0
    assert {r["kernel"] for r in run.results} == {
        "early_return_clean",
        "early_return_faulty",
        "double/double",
    }
    assert all(
        (project.root / file).is_file() for result in run.results for file in result["files"]
    )
    assert project.run(*command, "--check").code == 0
    project.write("shaders/bare/part.wgsl", "const FACTOR = 3.0;\n")
    assert project.run(*command, "--check").code == 1


def test_a_define_picks_or_makes_a_variant_and_leftovers_are_stale(project):
    project.kernel(body="y[i] = f32(F) * x[i];", options="variants={'F': [2, 3]}")
    command = ("compile", "-t", "wgsl")
    for value in (3, 5):
        (result,) = project.run(*command, "-D", f"F={value}").results
        assert result["files"] == [f"build/shaders/double-F_{value}.wgsl"]
        assert f"f32({value})" in (project.root / result["files"][0]).read_text()
    gone = ["build/shaders/double-F_5.wgsl is from a source or variant that is gone; delete it"]
    run = project.run(*command)
    assert (run.code, run.report["notes"]) == (0, gone)
    run = project.run(*command, "--check")
    assert (run.code, run.report["problems"]) == (1, gone)
    assert project.run(*command, "--check", "shaders").code == 0
    (project.root / "build/shaders/double-F_5.wgsl").unlink()
    extra = project.write("extra.wgsl", "@compute @workgroup_size(1) fn main() {}")
    assert project.run(*command, extra).code == project.run(*command, "--check").code == 0
    extra.unlink()
    assert project.run(*command, "--check").code == 1


def test_the_python_api_compiles_and_raises_its_own_errors(project):
    shader = project.kernel(body="y[i] = x[i + 1u];").with_name("double.wgsl")
    assert sk.compile_source(shader, "spirv")["double.spv"][:4] == b"\x03\x02\x23\x07"
    assert b"#version" in sk.compile_source(shader, "glsl")["double.main.glsl"]
    x = sk.Case(0, {}).random(4)
    with pytest.raises(sk.ShaderkitError, match=r"double.wgsl:9: out-of-bounds"):
        sk.run_kernel(shader, groups=1, bind={"x": x, "y": x.copy(), "n": 4}, backend="sim")
    with pytest.raises(sk.ShaderkitError, match="target='dxil'"):
        sk.compile_source(shader, "dxil")
    with pytest.raises(sk.ShaderkitError, match="too long"):
        sk.compile_source(shader.read_text(), "spirv")


def test_pytest_collects_specs_as_tests(project):
    project.write("shaderkit.toml", "backends = ['sim', 'wgpu']\ncases = 3")
    project.kernel(body="y[i] = F * x[i];", options="variants={'F': ['2.0', '3.0']}")
    project.write("other_spec.py", "raise SystemExit('not ours')")

    def run(*arguments):
        command = [sys.executable, "-m", "pytest", "-q", "-rA", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    parallel = run("-n", "2")
    assert "2 failed, 2 passed" in parallel
    assert "PASSED shaders/double/double_spec.py::double[F=2.0-wgpu]" in parallel
    assert "replay: shaderkit validate" in parallel
    assert "1 passed, 3 deselected" in run("shaders/double/double_spec.py", "-k", "2.0 and sim")
    project.write("shaderkit.toml", "cases = 3")
    assert "1 failed" in run("-k", "2.0 and sim", "--shaderkit-device", "no such card")
