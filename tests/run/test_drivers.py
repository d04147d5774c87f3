"""Drivers that differ from the usual ones: in what they offer, how they are found, their speed."""

import json
import os
import pickle
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shaderkit.backends import compiling
from shaderkit.backends.pool import Pool
from shaderkit.backends.worker import _Process
from shaderkit.bench import ceilings
from shaderkit.errors import ToolError, UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.source import Source
from shaderkit.model.subgroups import SubgroupSupport
from shaderkit.run import probes
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.case import Case, recorded
from shaderkit.spec.discovery import collect
from shaderkit.validate.check.execution import check_plan
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.variant import SearchOptions, validate_variant
from sim.harness import glsl
from support import REPOSITORY, SHADER

SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json"
X = np.arange(64, dtype="u4")


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        yield pool


def planned(expected=X, passes=1):
    case = Case(0, {})
    y = case.output(64, "uint32")
    for _ in range(passes):
        case.dispatch(groups=1, bind={"x": X, "y": y})
    case.expect(y, lambda: expected)
    return recorded(case)


def runner_of(path, worker, timeout=60):
    return BackendRunner({path.name: Source(path)}, worker, timeout)


def failures(runner, plan, pool):
    return check_plan(runner, plan, pool, against(Oracle(plan))).failures


def as_worker(runner, plan, script):
    """Runs a script that has the backend's `engine` and the plan's `job`. Gives what it prints."""
    prepared, environment = runner.prepare(plan), runner.worker.environment
    start = f"""\
        import pickle, sys
        from shaderkit.backends.serve import _open
        engine = _open({runner.name!r}, pickle.load(sys.stdin.buffer))
        artifacts, job = pickle.load(sys.stdin.buffer)
        list(map(engine.load, artifacts))
        """
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(start) + textwrap.dedent(script)],
        input=pickle.dumps(environment) + pickle.dumps((prepared.artifacts, prepared.job)),
        env=os.environ | environment.variables,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout.decode()


def test_a_module_gets_the_extensions_that_it_needs_or_never_reaches_the_driver(layer_log):
    extensions = ["EXT_shader_atomic_float", "EXT_shader_atomic_float2"]
    offered = glsl(
        """if (t == 0) most = 0.0;
        barrier(); atomicMax(most, float(x[t])); barrier();
        y[t] = uint(most) + subgroupClusteredRotate(t, 1u, 2u);""",
        "shared float most;",
        extensions=[*extensions, "KHR_shader_subgroup_rotate"],
    )
    lacking = glsl("y[t] = uint(atomicAdd(d, x[t]));", "shared double d;", extensions=extensions)
    with Pool() as pool:
        assert not failures(runner_of(offered, pool["vulkan"]), planned(63 + (X ^ 1)), pool)
        with pytest.raises(UnsupportedError, match="capability AtomicFloat64AddEXT, which this"):
            failures(runner_of(lacking, pool["vulkan"]), planned(), pool)
    assert layer_log.read_text() == ""


@pytest.mark.parametrize("can_require_size", [True, False])
def test_what_is_asked_of_a_device_with_several_subgroup_sizes_is_valid(
    pool, can_require_size, request
):
    runner = runner_of(
        glsl("y[t] = gl_SubgroupSize + x[0];", size="2, local_size_y = 32"), pool["vulkan"]
    )
    log = request.getfixturevalue("layer_log")  # only for the process below
    script = f"""
        from dataclasses import replace
        device = engine.device
        sizes = (device.subgroups.size, 128)
        several = replace(device.subgroups, sizes=sizes, can_require_size={can_require_size})
        object.__setattr__(device, "subgroups", several)
        print(engine.run(job).memories[1][256])
        """
    assert int(as_worker(runner, planned(), script).split()[-1]) == runner.device.subgroups.size
    assert log.read_text() == ""


def test_a_kernel_that_was_told_another_size_than_it_got_is_not_blamed(pool, monkeypatch):
    def judged(body, sizes):
        runner = runner_of(glsl(body), pool["vulkan"])
        runner.device = replace(runner.device, subgroups=SubgroupSupport(sizes))
        return failures(runner, planned(X * 0 + 1), pool)

    monkeypatch.setattr(probes, "behaviour", lambda _: Behaviour(64))  # it runs them narrower
    right, wrong = (f"y[t] = subgroupAdd({n}u) / SK_SUBGROUP_SIZE + x[0];" for n in (1, 2))
    with pytest.raises(
        UnsupportedError, match="subgroups of 64, and the driver chooses from 8, 64"
    ):
        judged(right, (8, 64))
    assert [kind for kind, _ in judged(wrong, (8, 64))] == ["mismatch"]
    assert [kind for kind, _ in judged(right, ())] == ["mismatch"]


def test_a_portability_driver_is_found(pool, project):
    device = pool["vulkan"].device
    system = Path("/usr/share/vulkan/icd.d").glob("lvp_*.json")
    own = pool["vulkan"].environment.variables.get("VK_DRIVER_FILES")
    manifest = json.loads(Path(own or next(system)).read_text())
    manifest["file_format_version"], manifest["ICD"]["is_portability_driver"] = "1.0.1", True
    path = project.write("portable.json", json.dumps(manifest))
    environment = pool["vulkan"].environment
    hidden = replace(environment, variables={**environment.variables, "VK_DRIVER_FILES": str(path)})
    with Pool(found={"vulkan": (hidden, device)}) as other:
        assert not failures(runner_of(glsl("y[t] = x[t];"), other["vulkan"]), planned(), other)


def test_an_opengl_older_than_the_emitted_code_is_missing(monkeypatch):
    monkeypatch.setenv("MESA_GL_VERSION_OVERRIDE", "4.4")
    with Pool() as pool, pytest.raises(ToolError, match=r"OpenGL 4\.5 driver.* has OpenGL 4\.4"):
        _ = pool["opengl"].device


def test_the_library_runs_on_swiftshader(monkeypatch):
    """One case of each kernel, with none of its examples, since each of those is a compile."""
    monkeypatch.setenv("VK_DRIVER_FILES", SWIFTSHADER)
    options = SearchOptions(seed=1, cases=1, shape={})
    with Pool() as pool:
        assert "SwiftShader" in pool["vulkan"].device.name
        results = [
            result
            for kernel in collect([REPOSITORY / "shaders"], REPOSITORY).kernels
            for result in validate_variant(next(kernel.variants()), ["vulkan"], pool, options)
        ]
    others = {each.kernel: each.status for each in results if each.status != "pass"}
    beyond_it = ["attention_decode_f16_nvidia", "k4_matvec_shuffle", "nf4_matvec_pairs"]
    assert others == dict.fromkeys(beyond_it, "skip")
    assert len(results) > 20


@pytest.mark.parametrize("translated", [False, True])
def test_wgsl_shifts_wrap_on_a_driver_that_does_not(monkeypatch, tmp_path, translated):
    monkeypatch.setenv("VK_DRIVER_FILES", SWIFTSHADER)
    # A remainder whose target has an effect takes the source through SPIR-V.
    effect = "var z = array(1); z[next()] %= 2;" * translated
    (path := tmp_path / "k.wgsl").write_text(
        f"""@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        var<private> wide = 0x7fffffe1u;
        fn next() -> u32 {{ y[0] = 0u; return 0u; }}
        @compute @workgroup_size(1) fn main() {{
            {effect}
            y[0] = 1u << wide;
            y[1] <<= wide | 2u;
            y[2] = (vec2(y[2]) >> vec2(1u, wide)).y;
        }}"""
    )
    case = Case(0, {})
    y = case.state(np.uint32([0, 1, 8]))
    case.dispatch(groups=1, bind={"y": y})
    case.expect(y, lambda: np.uint32([2, 8, 4]))
    with Pool() as pool:
        assert "SwiftShader" in pool["wgpu"].device.name
        assert not failures(runner_of(path, pool["wgpu"]), recorded(case), pool)


def slow_to_compile(project):
    """New each time, so that no cache of the driver has it."""
    steps = (
        f"s = sin(s * {factor}) + x[(i + {k}u) % n];"
        for k, factor in enumerate(np.random.default_rng().random(40))
    )
    body = f"var s = x[i]; {' '.join(steps)} y[i] = s;"
    case = Case(0, {})
    case.dispatch(groups=1, bind={"x": np.ones(1, "f4"), "y": case.output(1), "n": 1})
    return project.write("slow.wgsl", SHADER.replace("BODY", body)), recorded(case)


@pytest.mark.parametrize("backend", ["opengl", "dawn"])
def test_mesa_is_made_to_compile_before_the_first_real_dispatch(pool, project, backend):
    path, plan = slow_to_compile(project)
    script = """
        import time
        from shaderkit.backends import compiling
        marks = []
        compiling.listeners.append(lambda notice: marks.append(time.process_time()))
        engine.run(job)
        print(marks[1] - marks[0], time.process_time() - marks[1])
        """
    compiled, ran = map(float, as_worker(runner_of(path, pool[backend]), plan, script).split())
    assert compiled > ran


def test_a_compile_has_its_own_limit_and_takes_none_of_the_timeout(pool, project, monkeypatch):
    worker = pool["vulkan"]
    runner, receive, deadlines = (
        runner_of(glsl("y[t] = x[t] + x[0];"), worker),
        _Process.receive,
        [],
    )
    worker.settle()
    monkeypatch.setattr(
        _Process, "receive", lambda p, end: deadlines.append(end) or receive(p, end)
    )
    assert not failures(runner, planned(), pool)
    before, for_compiling, after = deadlines
    assert before < after < for_compiling

    path, plan = slow_to_compile(project)
    monkeypatch.setattr(compiling, "limit", lambda _: 0.001)
    with pytest.raises(
        ToolError, match=r"driver did not finish compiling the shader within 0\.001"
    ):
        check_plan(runner_of(path, worker), plan, pool)


def test_a_submission_holds_one_pass_of_a_long_run(pool):
    script = """
        from shaderkit.backends import timing
        from shaderkit.backends.driver import Dispatch
        timing._RUNNING_SECONDS = timing._WARM_UP_SECONDS = timing._LONGEST_SECONDS = 0
        timing._CPU_ROTATION_BYTES = timing._GPU_ROTATION_BYTES = 1 << 12
        driver, counts = engine._driver, set()
        issue = driver._issue
        def counted(commands):
            counts.add(sum(isinstance(each, Dispatch) for each in commands))
            issue(commands)
        driver._issue, timing._BATCH_SECONDS = counted, 0
        engine.run(job)
        (samples,) = engine.measure_in_turns([job])
        print(max(counts), len(samples.passes), min(samples.seconds) > 0)
        """
    runner = runner_of(glsl("y[t] = x[t];"), pool["opengl"])
    assert as_worker(runner, planned(passes=3), script).split() == ["1", "3", "True"]


def test_a_ceiling_is_measured_with_less_work_only_on_a_slow_device(pool, monkeypatch):
    def case(groups):
        case = Case(0, {})
        case.dispatch(groups=groups, bind={"x": X, "y": case.output(64 * groups, "uint32")})
        return case

    runner = runner_of(glsl("y[i] = x[t];"), pool["vulkan"])
    for seconds, groups in ((1e-9, 2), (1e9, 128)):
        monkeypatch.setattr(ceilings, "_LONGEST_DISPATCH_SECONDS", seconds)
        assert ceilings._affordable_groups(runner, case, 128) == groups
