"""What must hold on every system. On Linux, each process runs without what only POSIX has."""

import json
import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from support import ENDLESS, assert_gone, start, wait_for_line

IS_LINUX = sys.platform == "linux"
DRIVER = "vulkan" if IS_LINUX else "sim"  # the others' test machines have no GPU
BLOCKER = """\
import os, signal, sys

sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))
for module, names in {
    os: "O_ASYNC fork geteuid getpgid killpg mkfifo nice pread register_at_fork"
    " sched_getaffinity setpgid setsid",
    signal: "SIGALRM SIGHUP SIGIO SIGKILL SIGPIPE SIGUSR1 alarm pthread_kill setitimer",
}.items():
    for name in names.split():
        delattr(module, name)
"""


@pytest.fixture(autouse=True)
def without_posix(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONWARNDEFAULTENCODING", "1")
    monkeypatch.setenv("PYTHONWARNINGS", "error::EncodingWarning")
    if IS_LINUX:
        (tmp_path / "site").mkdir()
        (tmp_path / "site/sitecustomize.py").write_text(BLOCKER)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)


def python(code):
    command = [sys.executable, "-c", "import os, pathlib, subprocess, sys" + textwrap.dedent(code)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_first_project(project):
    assert project.run("init").code == 0
    assert project.run("compile", "-t", "spirv", "-t", "glsl", "-o", "out").code == 0
    assert b"\r" not in b"".join(
        path.read_bytes() for path in project.root.rglob("*.*") if path.suffix in (".glsl", ".py")
    )
    project.kernel("wrong", "y[i + 1] = x[i];")
    run = project.run("validate", "-b", "sim", "-b", DRIVER, "-j", 2, "--cases", 1)
    assert {(each["kernel"], each["status"]) for each in run.results} == {
        ("softmax", "pass"),
        ("wrong", "fail"),
    }
    assert run.findings[0]["file"] == "shaders/wrong/wrong.wgsl"
    assert run.findings[0]["replay"].startswith("shaderkit validate shaders/wrong/wrong_spec.py ")
    assert '"wrong"' in (project.root / "shaderkit-failures.json").read_text()
    assert not list(project.root.rglob("*.lock"))
    assert project.run("check", "shaders/softmax").code == 0


def test_a_worker_that_dies_or_hangs_is_a_finding(project):
    project.kernel("a_fine")
    # A reference is computed while the worker runs.
    waits = """def waits(x):
        import os, time
        while not os.path.exists("killed"):
            print("running", flush=True)
            time.sleep(0.05)
        return x"""
    project.kernel("b_dies", ENDLESS, before=waits, expect="case.expect(y, waits, x)")
    project.kernel("c_hangs", ENDLESS)
    options = ["--cases", "1", "--shape", "n=1", "--timeout", "2", "-j", "1"]
    with start(project, "-b", DRIVER, *options) as process:
        wait_for_line(process, "running")
        for child in psutil.Process(process.pid).children(recursive=True):
            if child.cmdline()[-2:] == ["shaderkit.backends.serve", DRIVER]:
                child.kill()
        project.write("killed", "")
        process.communicate()
    results = json.loads((project.root / "report.json").read_text())["results"]
    kinds = [[finding["kind"] for finding in result["findings"]] for result in results]
    assert kinds == [[], ["crash"], ["timeout"]]


@pytest.mark.parametrize("is_told", [False, True])
def test_a_child_and_what_it_started_end_when_told_or_with_their_parent(is_told):
    last = "import os, time; print(os.getpid(), flush=True); time.sleep(900)"
    middle = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {last!r}])"
    with python(f"""
        from shaderkit.toolchain.children import Child
        print(os.getpid(), flush=True)
        child = Child([sys.executable, "-c", {middle!r}], stdin=subprocess.DEVNULL)
        input()
        child.stop()
        input()
    """) as process:
        parent, grandchild = (psutil.Process(int(process.stdout.readline())) for _ in range(2))
        family = parent.children(recursive=True)
        assert grandchild in family
        if is_told:
            print(file=process.stdin, flush=True)
            assert_gone(family)
        parent.kill()
        assert_gone(family)


def test_a_lock_makes_others_wait_until_its_holder_is_killed(project):
    code = """
        from shaderkit.system import locked
        print(os.getpid(), flush=True)
        with locked(pathlib.Path()):
            pathlib.Path(str(os.getpid())).touch()
            print(flush=True)
            sys.stdin.read()
    """
    with python(code) as first:
        holder = psutil.Process(int(first.stdout.readline()))
        first.stdout.readline()
        with python(code) as second:
            second.stdout.readline()
            time.sleep(0.7)
            assert len(list(project.root.iterdir())) == 1
            holder.kill()
            first.wait()
            second.communicate(timeout=60)
            assert len(list(project.root.iterdir())) == 2
