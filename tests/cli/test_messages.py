"""Each thing that can be missing or wrong gets a short message with the cause and the way out."""

import contextlib
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from shaderkit import __version__
from shaderkit.cli import main
from shaderkit.toolchain import installers
from support import COMMAND

NO_VULKAN = {"VK_DRIVER_FILES": "/no/such/driver.json"}


def test_a_missing_tool(project, tmp_path):
    project.kernel()
    bare = {"PATH": "", "SHADERKIT_TOOLS": str(tmp_path), "SHADERKIT_CACHE": str(tmp_path)}
    for command in (["validate", "-b", "sim"], ["compile"]):
        run = project.run(*command, env=bare)
        assert run.code == 2
        assert "is not installed. Run `shaderkit setup`" in run.out
    doctor = project.run("doctor", env=bare)
    assert doctor.code == 1
    assert "naga is not installed" in doctor.out


def test_a_missing_driver_is_an_error_only_when_it_was_asked_for(project):
    project.kernel()
    run = project.run("validate", "-b", "vulkan", env=NO_VULKAN)
    assert (run.code, len(run.out.splitlines())) == (2, 1)
    assert "no Vulkan driver" in run.out
    assert "shaderkit setup" in run.out
    run = project.run("validate", "--cases", 1, env=NO_VULKAN)
    assert (run.code, [result["backend"] for result in run.results]) == (0, ["sim", "opengl"])
    assert "note: the vulkan backend is missing" in run.out
    assert "no device has 'Voodoo'" in project.run("validate", "--device", "Voodoo").out


def test_a_syntax_error_points_at_the_authors_line(project):
    project.kernel(body="y[i] = 2.0 * ;")
    for command in (["validate", "-b", "wgpu"], ["compile", "-t", "spirv"]):
        run = project.run(*command)
        (finding,) = run.findings
        assert (run.code, finding["kind"], finding["line"]) == (1, "compile", 9)
        assert finding["file"] == "shaders/double/double.wgsl"
        assert finding["message"].startswith("naga")
        assert ">  9 |     y[i] = 2.0 * ;" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("validate nowhere", "nowhere does not exist"),
        ("validate empty", "no kernel found"),
        ("validate -k zzz", "there are double"),
        ("validate shaders/double/double.wgsl", "shaderkit new"),
        ("validate --shard 0/2", "I from 1 to N"),
        ("validate --shape n", "must look like"),
        ("validate --json shaders/double/double_spec.py", "double_spec.py is a source"),
        ("bench", "no kernel has a bench shape"),
        ("bench -b sim", "cannot time"),
        ("compile empty", "no shader or spec"),
        ("compile --constant N=x", "is not NAME=NUMBER"),
    ],
)
def test_a_wrong_call_is_exit_2(project, arguments, message):
    project.kernel()
    project.write("shaderkit.toml", "backends = ['sim']")
    (project.root / "empty").mkdir()
    run = project.run(*arguments.split())
    assert run.code == 2
    assert message in run.out


def test_help_has_examples_and_loads_nothing_slow(project):
    assert all("Example:" in command.help for command in (main, *main.commands.values()))
    assert project.run("--version").out == f"shaderkit {__version__}\n"
    for code in ("import shaderkit.cli", "import shaderkit.pytest_plugin"):
        listing = f"{code}, sys; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
        assert not {"numpy", "hypothesis", "rich", "shaderkit.compile"} & set(loaded)


def test_shell_completion(project):
    assert "_SHADERKIT_COMPLETE=bash_complete" in project.run("completion", "bash").out
    words = {"_SHADERKIT_COMPLETE": "bash_complete", "COMP_WORDS": "shaderkit validate -b v"}
    assert project.run("x", env={**words, "COMP_CWORD": "3"}).out == "plain,vulkan\n"


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_live_progress_and_colour_unless_told_not_to(project, no_colour):
    project.kernel(before="import time; time.sleep(0.1)")
    chunks = []
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    command = [*COMMAND, "validate", "-b", "sim", "--cases", "5"]
    with (
        subprocess.Popen(command, stdout=theirs, env=environment),
        os.fdopen(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        with contextlib.suppress(OSError):  # Linux ends a terminal's output so
            chunks.extend(iter(lambda: screen.read(4096), b""))
    shown = b"".join(chunks).decode()
    assert "double: case " in shown
    assert ("\x1b[32m" in shown) == (not no_colour)


def test_setup_says_what_it_would_install_and_has_nothing_to_do_here(project, tmp_path):
    assert "will install" not in project.run("setup", "--dry-run").out
    manager = installers.conda() or "/usr/bin/apt-get"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / Path(manager).name).symlink_to(manager)
    fresh = {"PATH": str(tmp_path / "bin"), "SHADERKIT_TOOLS": str(tmp_path / "tools"), **NO_VULKAN}
    plan = project.run("setup", "--dry-run", env=fresh).out
    assert "will install glslang, SPIRV-Tools, Vulkan" in plan
    assert "install naga-cli --version 30.0.1 --locked" in plan
    assert list((tmp_path / "tools").iterdir()) == []
