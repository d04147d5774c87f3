"""Views of buffers, and indirect dispatch."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.backends.pool import Pool
from shaderkit.model.buffer import is_contiguous, part_of
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.discovery import collect
from support import ALL_BACKENDS, BINDING, SHADER, kinds, marked, statuses, validate

COUNTING = """\
@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(1)
fn count() { BODY }
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) { y[0] = 1u; }
"""


def doubling(project, body, line="y[i] = 2.0 * x[i];"):
    return project.spec("double.wgsl", SHADER.replace("BODY", line), body)


@pytest.mark.parametrize(
    "index", np.s_[1, -1, 1:3, ::-2, ..., 4:, (1, 2, 3), (..., 2), (None, 2, slice(1, 4))]
)
def test_a_view_shows_what_numpy_would(index):
    array = np.arange(120, dtype=np.uint16).reshape(4, 5, 6)
    buffer = sk.Case(0, {}).state(array)
    for view, wanted in [
        (buffer[index], array[index]),
        (buffer[:, ::-1][index], array[:, ::-1][index]),
    ]:
        assert view.shape == wanted.shape
        assert np.array_equal(part_of(array, view), wanted)
        assert is_contiguous(view) == wanted.flags.c_contiguous


def test_one_arena_holds_inputs_results_a_uniform_and_indirect_counts():
    assert statuses(BINDING, ALL_BACKENDS, name="arena") == ["pass"] * 5


@pytest.mark.parametrize(("name", "backend"), [("arena", "wgpu"), ("pointers", "vulkan")])
def test_they_can_be_timed(name, backend):
    (kernel,) = (each for each in collect([BINDING], BINDING).kernels if each.name == name)
    variant = next(kernel.variants())
    with Pool() as pool:
        runner = BackendRunner(variant.sources, pool[backend], 60)
        assert min(runner.measure(runner.prepare(variant.plan({"n": 99}, 0))).seconds) > 0


@pytest.mark.parametrize("backend", ["sim", "vulkan"])
def test_the_rest_of_an_output_must_stay_unwritten(project, backend):
    body = """
        x, y = case.random(n), case.output((n, 3))
        case.dispatch(groups=-(-n // 64), bind={"x": x, "y": y, "n": n})
        case.expect(y[:, 0], lambda x: 2 * x, x)
    """
    right = "y[3u * i] = 2.0 * x[i];"
    assert statuses(doubling(project, body, right), [backend]) == ["pass"]
    assert kinds(validate(doubling(project, body, "y[3u * i] = x[i];"), backend)) == ["mismatch"]
    assert kinds(validate(doubling(project, body, f"if (i > 0u) {{ {right} }}"), backend)) == [
        "unwritten"
    ]
    spec = doubling(project, body, f"{right}\ny[3u * i + 2u] = 0.0; // here")
    (finding,) = validate(spec, backend).findings
    assert (finding.kind, finding.access) == ("out-of-bounds", "write")
    assert backend != "sim" or marked(finding) == "here"


def test_an_overrun_into_a_neighbour_and_a_race_between_views_are_found(project):
    body = """
        arena = case.state(case.random(3 * n))
        bind = {"x": arena[X : X + n], "y": arena[n : 2 * n], "n": n}
        case.dispatch(groups=-(-n // 64), bind=bind)
        case.check(lambda y: True, arena)
    """
    spec = doubling(project, body.replace("X", "0"), "y[i + 1u] = x[i]; // here")
    (finding,) = validate(spec, "sim").findings
    assert (finding.kind, marked(finding)) == ("out-of-bounds", "here")
    assert "`y[1]`, but `y` has 1 element" in finding.message
    (finding,) = validate(doubling(project, body.replace("X", "n + 1")), "sim").findings
    assert finding.kind == "race"
    assert "`x[0]`" in finding.message
    assert "`y[1]`" in finding.message


def test_an_offset_that_a_device_cannot_bind_is_a_skip(project):
    body = """
        x = case.random(n)
        arena = case.state(np.concatenate([np.zeros(1, "u1"), x.view("u1")]))
        y = case.output(n)
        case.dispatch(groups=-(-n // 64), bind={"x": arena[1:], "y": y, "n": n})
        case.expect(y, lambda x: 2 * x, x)
    """
    simulated, *real = statuses(doubling(project, body), ALL_BACKENDS, cases=2)
    assert simulated == "pass"
    for result in real:
        assert result.status == "skip"
        assert "x is a view at byte 1, and the device's alignment" in result.reason


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("counts[0] = 1u; counts[1] = 70000u; counts[2] = 1u;", "limit", "70,000 groups along y"),
        ("counts[0] = 1u; counts[1] = 1u;", "uninitialized", "along z from `counts`"),
    ],
)
def test_wild_counts_never_reach_a_device(project, body, kind, words):
    spec = """
        counts, y = case.scratch(3, "uint32"), case.output(1, "uint32")
        case.dispatch("count", groups=1, bind={"counts": counts})
        case.dispatch(groups=counts, bind={"y": y})
        case.expect(y, lambda: [1])
    """
    path = project.spec("counting.wgsl", COUNTING.replace("BODY", body), spec)
    for result in statuses(path, ALL_BACKENDS, cases=1):
        (finding,) = result.findings
        assert (finding.kind, finding.file, finding.line) == (kind, "counting_spec.py", 7)
        assert words in finding.message


def test_counts_that_stem_from_unwritten_memory_are_found_where_that_is_read(project):
    spec = """
        counts, y = case.state(np.ones(3, "uint32")), case.output(1, "uint32")
        case.dispatch("count", groups=1, bind={"counts": counts, "y": y})
        case.dispatch(groups=counts, bind={"y": y})
        case.expect(y, lambda: [1])
    """
    text = COUNTING.replace("BODY", "counts[0] = y[0] % 2u;")
    (finding,) = validate(project.spec("counting.wgsl", text, spec), "sim", cases=1).findings
    assert (finding.kind, finding.file, finding.line) == ("uninitialized", "counting.wgsl", 4)


@pytest.mark.parametrize(
    ("groups", "y", "words"),
    [
        ("1", "y[:, :2]", "[:, :2], which is strided"),
        ("1", "y[[0, 1]]", "only integers, slices"),
        ("1", "y[9]", "out of bounds"),
        ("1", "case.snapshot(y)[0]", "a snapshot cannot be bound"),
        ("y[0, :3]", "y", "three uint32"),
        ('case.scratch(2, "uint32")', "y", "three uint32"),
        ('case.scratch(6, "uint32")[::2]', "y", "which is strided"),
    ],
)
def test_misuse_is_a_spec_error(project, groups, y, words):
    body = f"""
        y = case.output((4, 4))
        case.dispatch(groups={groups}, bind={{"x": case.random(n), "y": {y}, "n": n}})
    """
    result = validate(doubling(project, body), "sim")
    assert result.status == "error"
    assert words in result.reason
