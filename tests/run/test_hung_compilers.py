"""A compiler that hangs costs one timeout, spoils one kernel and leaves no process."""

import contextlib
import os
import signal
import subprocess
import time

import psutil
import pytest

from shaderkit.toolchain import programs
from shaderkit.toolchain.folders import conda_prefix
from support import COMMAND, assert_gone


@pytest.fixture
def hangs(project, tmp_path, monkeypatch):
    """Wraps naga, to hang on a shader that says 12345. Gives the process ids of the hangs."""
    log = tmp_path / "hangs"
    log.touch()
    naga = tmp_path / "tools/naga/bin/naga"
    naga.parent.mkdir(parents=True)
    naga.write_text(
        f"""#!/bin/sh
        if [ "$1" != --version ] && grep -qs 12345 *; then sleep 900 & echo $! >> {log}; wait; fi
        exec {programs.require("naga").path} "$@"
        """
    )
    naga.chmod(0o700)
    (tmp_path / "tools/conda").symlink_to(conda_prefix())
    monkeypatch.setenv("SHADERKIT_TOOLS", str(tmp_path / "tools"))
    project.kernel("a_hangs", "y[i] = 12345.0;")
    return lambda: list(map(int, log.read_text().split()))


def processes(ids):
    found = []
    for each in ids:
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(each))
    return found


def test_validate_waits_once_for_all_backends_and_goes_on(project, hangs):
    project.kernel("b_fine")
    run = project.run("validate", "-b", "sim", "-b", "vulkan", "--timeout", 5, "--cases", 1)
    assert [result["status"] for result in run.results] == ["error", "error", "pass", "pass"]
    assert run.results[1]["reason"] == "naga did not finish within 5 s and was stopped"
    assert (run.code, len(hangs())) == (2, 1)
    assert_gone(processes(hangs()))


def test_compile_waits_once_for_all_targets_and_goes_on(project, hangs):
    project.kernel("b_hangs", "y[i] = 12345.5;")
    project.kernel("c_fine")
    project.write("shaderkit.toml", "timeout = 5")
    run = project.run("compile", "-t", "spirv", "-t", "glsl")
    assert [result["status"] for result in run.results] == ["error"] * 4 + ["pass"] * 2
    assert (run.code, len(hangs())) == (2, 2)
    assert_gone(processes(hangs()))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("command", [["compile"], ["validate", "-b", "sim"]])
def test_a_stopped_run_takes_the_compiler_along(project, hangs, command, stop):
    project.kernel("b_hangs", "y[i] = 12345.5;")
    project.write("shaderkit.toml", "timeout = 900")
    with subprocess.Popen([*COMMAND, *command], stdout=subprocess.DEVNULL) as process:
        while not hangs() and process.poll() is None:
            time.sleep(0.05)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        assert process.wait(60) == (130 if stop == signal.SIGINT else -stop)
    assert_gone([*family, *processes(hangs())])


def test_a_compiler_that_cannot_even_tell_its_version_is_named(project, hangs, tmp_path):
    naga = tmp_path / "tools/naga/bin/naga"
    naga.write_text("#!/bin/sh\nkill -SEGV $$")
    run = project.run("compile", "-t", "spirv", env={"PATH": os.devnull})
    assert run.code == 2
    assert f"{naga} does not answer --version" in run.results[0]["reason"]
