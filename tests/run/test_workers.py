"""Drivers that hang, crash or are killed, and runs that are interrupted."""

import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import shaderkit as sk
from shaderkit.backends.pool import Pool
from shaderkit.errors import HangError
from shaderkit.model.source import Source
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.case import Case, recorded
from support import (
    BINDING,
    COMMAND,
    ENDLESS,
    REPOSITORY,
    SHADER,
    assert_gone,
    start,
    wait_for_line,
)


def busy_worker(process, backend):
    """The backend's worker, once it has spun for a while."""
    children = psutil.Process(process.pid).children(recursive=True)
    before = {child: child.cpu_times().user for child in children if backend in child.cmdline()}
    while True:
        for worker, seconds in before.items():
            if worker.cpu_times().user > seconds + 1.5:
                return worker
        time.sleep(0.05)


def test_an_endless_loop_is_a_timeout_and_the_rest_still_run(project):
    project.kernel("a_endless", ENDLESS)
    project.kernel("b_fine")
    run = project.run("validate", "-b", "vulkan", "-b", "sim", "--timeout", 4, "--cases", 3)
    assert run.code == 1
    assert [result["status"] for result in run.results] == ["fail", "fail", "pass", "pass"]
    assert [finding["kind"] for finding in run.findings] == ["timeout", "timeout"]
    assert "--timeout 4" in run.findings[0]["replay"]


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSEGV])
def test_a_worker_that_dies_is_a_crash_and_the_rest_still_run(project, death):
    project.kernel("a_fine")
    project.kernel("b_dies", ENDLESS)
    project.kernel("c_fine")
    with start(project, "-b", "vulkan", "--cases", "1", "--shape", "n=1", "-j", "1") as process:
        wait_for_line(process, "a_fine")
        busy_worker(process, "vulkan").send_signal(death)
        process.communicate()
    results = json.loads((project.root / "report.json").read_text())["results"]
    assert [result["status"] for result in results] == ["pass", "fail", "pass"]
    (finding,) = results[1]["findings"]
    assert (finding["kind"], process.returncode) == ("crash", 1)
    assert death.name in finding["message"]


def test_a_frozen_worker_is_a_timeout_even_in_the_middle_of_a_large_message(project):
    source = Source(project.write("plain.wgsl", SHADER.replace("BODY", "y[i] = x[i];")))
    case = Case(0, {})
    case.dispatch(groups=1, bind={"x": np.ones(1 << 20, "f4"), "y": case.output(1), "n": 1})
    earlier = psutil.Process().children()
    with Pool() as pool:
        runner = BackendRunner({"plain.wgsl": source}, pool["sim"], 1)
        (worker,) = set(psutil.Process().children()).difference(earlier)
        prepared = runner.prepare(recorded(case))
        worker.suspend()
        with pytest.raises(HangError):
            runner.run(prepared)
        assert_gone([worker])


@pytest.mark.parametrize(
    ("stop", "jobs"), [(signal.SIGINT, "2"), (signal.SIGTERM, "1"), (signal.SIGKILL, "2")]
)
def test_a_stopped_run_leaves_no_process_and_keeps_what_finished(project, stop, jobs):
    project.kernel("a_fine")
    project.kernel("b_endless", ENDLESS)
    with start(project, "-b", "opengl", "--cases", "2", "--timeout", "500", "-j", jobs) as process:
        wait_for_line(process, "a_fine")
        busy_worker(process, "opengl")
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        for _ in range(10 * (stop == signal.SIGINT)):  # as when the key is held
            time.sleep(0.01)
            process.send_signal(stop)
        process.communicate(timeout=60)
    assert_gone(family)
    if stop != signal.SIGKILL:
        report = json.loads((project.root / "report.json").read_text())
        assert (process.returncode, report["ok"]) == (130, False)
        assert [(r["kernel"], r["status"]) for r in report["results"]] == [("a_fine", "pass")]


def test_a_ctrl_c_that_lands_in_a_finalizer_still_stops_the_run(project):
    before = "import signal, time; type('T', (), {'__del__': lambda _: signal.raise_signal(15)})()"
    project.kernel(before=f"{before}; time.sleep(1)")
    run = project.run("validate", "-b", "sim", "--cases", 1)
    assert (run.code, run.results) == (130, [])


def test_the_vulkan_backend_is_clean_under_the_validation_layers(project, layer_log):
    log = layer_log
    project.kernel(options="bench={'small': {'n': 999}}", before="case.snapshot(y)")
    assumes = "assumes=['robust-access', 'full-subgroups']"
    for name, size in (("whole", "64"), ("narrow", "2, 32")):
        spec = project.kernel(name, "y[i] = subgroupMax(2.0) * x[i];", options=assumes)
        shader = spec.with_name(f"{name}.wgsl")
        shader.write_text(shader.read_text().replace("size(64)", f"size({size})"))
    paths = [
        *Path("shaders").iterdir(),
        *(REPOSITORY / "shaders").glob("*"),
        REPOSITORY / "tests/faults/early_return",
        BINDING,
        REPOSITORY / "tests/faults/matrix_subgroup",
    ]
    specs = [path for path in paths if any(Path(path).glob("*_spec.py"))]
    run = project.run("validate", *specs, "-b", "vulkan", "--cases", 1)
    assert [each["status"] for each in run.results if each["kernel"] == "whole"] == ["pass"]
    assert log.exists(), "the layers did not load"
    assert log.read_text() == ""
    assert (
        project.run("bench", "shaders", BINDING, "-k", "double", "-k", "arena", "-b", "vulkan").code
        == 0
    )
    assert log.read_text() == ""

    # The layers do speak up: a dispatch past the device's limit is a usage error.
    with Pool() as pool:
        source = Source(project.write("plain.wgsl", SHADER.replace("BODY", "y[i] = x[i];")))
        case = Case(0, {})
        bind = {"x": np.zeros(1, "f4"), "y": case.output(1), "n": 0}
        case.dispatch(groups=(0, 1 << 31), bind=bind)
        runner = BackendRunner({"plain.wgsl": source}, pool["vulkan"], 60)
        runner.run(runner.prepare(recorded(case)))
    assert "VUID-vkCmdDispatch-groupCountY" in log.read_text()


def test_two_runs_at_once_on_one_cold_cache_both_save_their_failures(project, tmp_path):
    for name in ("first", "second"):
        project.kernel(name, "y[i] = 3.0 * x[i];")
    environment = {**os.environ, "SHADERKIT_CACHE": str(tmp_path / "cold")}
    runs = [
        subprocess.Popen(
            [*COMMAND, "validate", "-b", "sim", "--cases", "2", "-k", name],
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        for name in ("first", "second")
    ]
    assert [run.wait() for run in runs] == [1, 1]
    saved = json.loads((project.root / "shaderkit-failures.json").read_text())
    assert [entry["kernel"] for entry in saved["failures"]] == ["first", "second"]


def test_a_cache_or_project_that_cannot_be_written_changes_no_result(project):
    project.kernel(body="y[i] = 3.0 * x[i];")
    blocked = project.write("file", "")  # not even root can make a folder inside a file
    project.write("shaderkit.toml", "failures = 'file/failures.json'")
    run = project.run("validate", "-b", "sim", env={"SHADERKIT_CACHE": str(blocked / "cache")})
    assert (run.code, [finding["kind"] for finding in run.findings]) == (1, ["mismatch"])
    assert "failures were not saved" in run.out


def test_a_temporary_folder_with_no_room_changes_no_result(project, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/proc")  # it has no free block, and takes no file
    source = project.kernel(body="y[i] = 17.25 * x[i];").with_name("double.wgsl")
    assert b"17.25" in sk.compile_source(source, "glsl")["double.main.glsl"]
    with Pool() as pool:
        assert pool["sim"].device.software
