import json
import shlex

import numpy as np
import pytest

import shaderkit as sk
from support import REAL_BACKENDS, kinds, validate

OFF_AT_130 = "y[i] = 2.0 * x[i] + f32(i == 129u);"


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (
            {"before": "case.assume(False)"},
            "every case was discarded: shaders/double/double_spec.py:10",
        ),
        ({"expect": "case.expect(y, lambda x: x * np.nan, x)"}, "the reference is all NaN"),
        ({"expect": "case.expect(y, lambda x: abs(x) + 1e300, x)"}, "overflows float32"),
        ({"shapes": '{"n": sk.dim(0, 0)}'}, "every expected output is empty"),
        ({"before": "n = 0; y = bind['y'] = case.state(2 * x)"}, "no workgroup has it bound"),
        ({"expect": "case.expect(case.state(x), lambda x: x, x)"}, "no workgroup has it bound"),
        ({"expect": "case.expect(y, lambda x: x + np.random.randn(n), x)"}, "different results"),
        ({"expect": "async def f(y): assert 0\n    case.check(f, y)"}, "a plain function"),
        ({"before": "case.random((1 << 20, 1 << 20))"}, "limit of 1 GiB"),
    ],
)
def test_a_run_that_compares_nothing_is_an_error(project, edit, reason):
    result = validate(project.kernel(**edit), cases=2)
    assert result.status == "error"
    assert reason in result.reason


def test_discarded_shapes_are_made_up_for(project):
    assert validate(project.kernel(before="case.assume(n % 3 == 0)"), cases=20).cases == 20


def test_a_tolerance_that_zeros_would_meet_is_warned_of(project):
    result = validate(
        project.kernel(expect="case.expect(y, lambda x: 2 * x, x, atol=100)"), cases=4
    )
    assert "zeros would pass" in result.warnings[0]
    assert validate(project.kernel(), cases=4).warnings == ()


@pytest.mark.parametrize(
    ("edit", "warning"),
    [
        ({"before": "case.assume(n == 1)"}, "cases were discarded: "),
        ({"options": "variants={'TILEE': [8]}"}, "no source uses the variant macro TILEE"),
        ({"options": "variants={'SCALE': [2]}", "before": "case.variant['SCALE']"}, None),
        (
            {"before": "bind['x'] = case.state(x)", "expect": "case.check(print, bind['x'])"},
            "double_spec.py:11: the output y is in no `expect` or `check`",
        ),
        ({"expect": "case.expect(case.snapshot(y), lambda x: 2 * x, x)"}, None),
    ],
)
def test_a_spec_that_proves_little_is_warned_of(project, edit, warning):
    result = validate(project.kernel(**edit), "sim", cases=12)
    assert result.status == "pass"
    assert [warning in each for each in result.warnings] == ([True] if warning else [])


def test_a_spec_that_uses_the_global_generators_replays(project):
    before = "x[:] = np.random.randn(n) + __import__('random').random()"
    spec = project.kernel(body=OFF_AT_130, before=before)
    state = np.random.get_state()[1].tolist()
    assert validate(spec, "sim").findings == validate(spec, "sim").findings != ()
    assert np.random.get_state()[1].tolist() == state


def test_a_reference_that_changes_its_arguments_changes_nothing_else(project):
    expect = """
    def clobber(x):
        x *= 2
        return x
    case.expect(y, clobber, x); case.expect(y, clobber, x); x[:] = 0
    case.check(lambda got: got.fill(0), y); case.expect(y, lambda got: got, y)"""
    results = sk.validate_kernel(project.kernel(expect=expect), backends=["sim", "wgpu"], cases=4)
    assert [result.status for result in results] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("lambda got: got[5]", "IndexError"),
        ("lambda got: (got > 1e9).all()", "returned False"),
        ("lambda got: got > 1e9", "returned False"),
        ("lambda got: (False, 'why')", "returned False"),
        ("lambda got: (each > 1e9 for each in got)", "returned False"),
        ("lambda got: (yield got[5])", "IndexError"),
        ("lambda got: __import__('pytest').fail('no')", "Failed: no"),
    ],
)
def test_a_failed_check_is_a_mismatch(project, check, words):
    (finding,) = validate(project.kernel(expect=f"case.check({check}, y)")).findings
    assert finding.kind == "mismatch"
    assert "double_spec.py:12" in finding.message
    assert words in finding.message


@pytest.mark.parametrize("seed", range(4))
def test_distinct_faults_are_shrunk_separately(project, seed):
    body = """if (n % 2u == 1u && i == 40u) { return; }
    y[i] = 2.0 * x[i] + f32(n % 2u == 0u && i == 99u);"""
    findings = validate(project.kernel(body=body), seed=seed, cases=60).findings
    shapes = {finding.kind: finding.shape["n"] for finding in findings}
    assert shapes.keys() == {"unwritten", "mismatch"}
    assert 41 <= shapes["unwritten"] <= 47
    assert 100 <= shapes["mismatch"] <= 128


def test_any_strategy_shrinks_and_so_does_an_example(project):
    shapes = '{"n": st.integers(1, 500), "flag": st.booleans()}'
    (finding,) = validate(project.kernel(body=OFF_AT_130, shapes=shapes)).findings
    assert finding.shape == {"n": 130, "flag": False}
    spec = project.kernel(body=OFF_AT_130, options="examples=[{'n': 299}]")
    assert validate(spec, cases=1).findings[0].shape == {"n": 130}


@pytest.mark.parametrize("backend", REAL_BACKENDS)
def test_reading_an_output_first_is_uninitialized(project, backend):
    assert kinds(validate(project.kernel(body="y[i] += 2.0 * x[i];"), backend)) == ["uninitialized"]


@pytest.mark.parametrize("backend", ["wgpu", "opengl", "dawn"])
def test_a_write_that_reaches_the_guard_band_is_out_of_bounds(project, backend):
    # A fixed length makes the driver bind more than the buffer holds, so it drops nothing.
    spec = project.kernel(body="y[i] = 2.0 * x[i]; y[n] = 1.0;", shapes='{"n": sk.dim(1, 60)}')
    shader = spec.with_name("double.wgsl")
    shader.write_text(shader.read_text().replace("y: array<f32>", "y: array<f32, 64>"))
    (finding,) = validate(spec, backend, cases=3).findings
    assert finding.kind == "out-of-bounds"
    assert finding.message == "write to element 1 of y, which has 1"


def test_a_nan_that_the_device_feeds_the_reference_is_no_excuse(project):
    spec = project.kernel(body="y[i] = 0.0 / (x[i] - x[i]);", expect="case.expect(y, np.copy, y)")
    assert kinds(validate(spec, "sim", cases=2)) == ["mismatch"]


@pytest.mark.parametrize("backend", ["sim", *REAL_BACKENDS])
def test_gaps_in_an_output_are_zero_and_need_no_writing(project, backend):
    before = "y = bind['y'] = case.output((n, 4))"
    expect = "case.expect(y, lambda x: np.outer(x, [1, 1, 1, 0]), x)"
    spec = project.kernel(body="y[i] = vec3(x[i]);", before=before, expect=expect)
    spec.write_text(spec.read_text().replace("case.output((n,))", "None"))
    shader = spec.with_name("double.wgsl")
    shader.write_text(shader.read_text().replace("y: array<f32>", "y: array<vec3<f32>>"))
    assert validate(spec, backend, cases=4).status == "pass"
    shader.write_text(shader.read_text().replace("y[i] = vec3(x[i])", "y[i].x = x[i]"))
    assert kinds(validate(spec, backend, cases=4)) == ["unwritten"]


@pytest.mark.parametrize("backend", ["sim", *REAL_BACKENDS])
def test_the_length_of_an_empty_array_is_never_held_against_a_kernel(project, backend):
    spec = project.kernel(
        body="y[i] = f32(arrayLength(&x));",
        before="bind['x'] = x[1:]",
        expect="case.expect(y, lambda: np.full(n, n - 1))",
    )
    result = validate(spec, backend, cases=4)
    assert result.status == "pass"
    assert bool(result.left_out) == (backend not in ("sim", "vulkan"))


def test_a_power_of_a_negative_number_is_undefined_on_the_simulator(project):
    spec = project.kernel(body="y[i] = pow(x[i], 3.0);", expect="case.expect(y, lambda x: x**3, x)")
    (finding,) = validate(spec, "sim", cases=4).findings
    assert (finding.kind, finding.line, finding.condition) == ("undefined", 9, None)


def test_a_right_answer_that_equals_the_poison_is_not_unwritten(project):
    spec = project.kernel(
        body="y[i] = bitcast<f32>(0xa5a5a5a5u + 0u * u32(x[i]));",
        expect="case.expect(y, lambda: np.full(n, 0xa5a5a5a5))",
    )
    spec.write_text(spec.read_text().replace("output((n,))", "output((n,), 'uint32')"))
    assert validate(spec, cases=3).status == "pass"


def test_too_many_groups_are_found_without_running_them(project):
    spec = project.kernel(shapes='{"n": sk.dim(1, 9_000_000)}')
    (finding,) = validate(spec, "sim", cases=1).findings
    assert (finding.kind, finding.shape, finding.line) == ("limit", {"n": 65_535 * 64 + 1}, 11)


def test_a_given_shape_with_too_many_groups_is_planned_once_and_not_for_each_seed(project):
    project.kernel(before="print('planned'); n = 10**7")
    run = project.run("validate", "-b", "sim", "--shape", "n=3")
    assert [finding["kind"] for finding in run.findings] == ["limit"]
    assert run.out.count("planned") < 5


def test_a_check_that_returns_a_number_is_warned_of(project):
    spec = project.kernel(expect="case.check(lambda y: np.sum(y == 7), y)")
    (warning,) = validate(spec, "sim", cases=1).warnings
    assert "double_spec.py:12: the check returns a number" in warning


def test_the_simulator_tries_every_value_class_and_the_top_size_of_a_slow_kernel(project):
    body = """var s = 0.0; for (var k = 0u; k < n * 8u; k++) { s += x[k % n]; }
    y[i] = 2.0 * x[i] + min(abs(s), 0.0);"""
    expect = (
        "case.check(lambda y: open('log', 'a').write(f'{n} {case._value_classes}\\n') and None, y)"
    )
    result = validate(
        project.kernel(body=body, shapes='{"n": sk.dim(1, 1200)}', expect=expect), "sim"
    )
    log = (project.root / "log").read_text()
    assert result.status == "pass"
    assert all(name in log for name in ("large", "tiny", "negative", "ties", "zeros", "outliers"))
    assert max(int(line.split()[0]) for line in log.splitlines()) > 256


def test_sets_of_constants_are_bounded(project):
    before = "case.dispatch(groups=1, bind=bind, constants={'N': n})"
    expect = "case.check(lambda y: open('log', 'a').write(f'{n} ') and None, y)"
    spec = project.kernel(before=before, expect=expect)
    shader = spec.with_name("double.wgsl")
    shader.write_text("override N: u32 = 1u;\n" + shader.read_text())
    assert validate(spec, cases=100).cases == 100
    assert len(set((project.root / "log").read_text().split())) == 24


def test_a_finding_replays_and_is_tried_first_from_then_on(project):
    spec = project.kernel(body=OFF_AT_130)
    spec.parent.rename(project.root / "shaders" / "-é it's")
    first = project.run("validate", "-b", "sim", "-b", "wgpu")
    finding = first.findings[1]
    assert (first.code, finding["shape"], finding["fails_on"]) == (1, {"n": 130}, ["sim", "wgpu"])

    replayed = project.run(*shlex.split(finding["replay"])[1:])
    assert [(r["backend"], r["cases"]) for r in replayed.results] == [("wgpu", 1)]
    assert all(replayed.findings[0][key] == finding[key] for key in ("message", "shape", "seed"))
    assert project.run(*shlex.split(finding["replay"][:-3])[1:]).code == 2

    saved = (project.root / "shaderkit-failures.json").read_text()
    assert [entry["shape"] for entry in json.loads(saved)["failures"]] == [{"n": 130}]
    assert project.run("validate", "-b", "sim", "--cases", 1).findings[0]["seed"] == finding["seed"]
    assert (project.root / "shaderkit-failures.json").read_text() == saved


def test_version_1_of_the_stored_formats_opens(project):
    project.kernel(body=OFF_AT_130)
    entry = '{"kernel": "double", "variant": {}, "kind": "mismatch", "shape": {"n": %d}, "seed": 4}'
    project.write("shaderkit-failures.json", '{"version": 1, "failures": [%s]}' % (entry % 130))
    assert project.run("validate", "-b", "sim", "--cases", 1).findings[0]["seed"] == 4
    replayed = project.run("validate", "-b", "sim", "--replay", "1w9Ig_DQsMCwxMzCygQ")
    assert (replayed.findings[0]["shape"], replayed.findings[0]["seed"]) == ({"n": 130}, 4)
    # A shape that the spec no longer allows is not tried.
    project.write("shaderkit-failures.json", '{"version": 1, "failures": [%s]}' % (entry % 301))
    assert project.run("validate", "-b", "sim", "--cases", 1).code == 0


@pytest.mark.parametrize("kept", [[0, 1, 3], [0, 2, 3], [0, 3], []])
def test_lines_may_be_deleted_from_the_saved_failures(project, kept):
    entry = '{"kernel": "double", "variant": {}, "shape": {"n": 130}, "seed": 4}'
    lines = ['{"version": 1, "failures": [', f"{entry},", entry, "]}"]
    project.write("shaderkit-failures.json", "\n".join(lines[index] for index in kept))
    project.kernel(body=OFF_AT_130)
    assert project.run("validate", "-b", "sim", "--cases", 1).code == (len(kept) == 3)


def test_damaged_saved_failures_are_refused_and_kept(project):
    project.kernel(body=OFF_AT_130)
    path = project.write("shaderkit-failures.json", "<<<<<<< HEAD")
    run = project.run("validate", "-b", "sim")
    assert (run.code, path.read_text()) == (2, "<<<<<<< HEAD")
    assert "shaderkit-failures.json cannot be read" in run.out


def test_seeds_differ_under_ci_and_repeat_when_given(project):
    project.kernel(expect="case.check(lambda y: print('shape', n, x[0]), y)")

    def drawn(*seed):
        run = project.run("validate", "-b", "sim", "--cases", 12, *seed, env={"CI": "true"})
        assert f"seed {run.report['seed']}" in run.out
        return run.report["seed"], [
            line for line in run.out.splitlines() if line.startswith("shape")
        ]

    seed, cases = drawn()
    assert [line.split()[1] for line in drawn()[1]] != [line.split()[1] for line in cases]
    assert drawn("--seed", seed) == (seed, cases)


def test_shape_holds_arguments_fixed(project):
    project.kernel(body=OFF_AT_130)
    assert project.run("validate", "-b", "sim", "--shape", "n=129").code == 0
    assert project.run("validate", "-b", "sim", "--shape", "n=200").findings[0]["shape"] == {
        "n": 200
    }
    assert "double takes n" in project.run("validate", "-b", "sim", "--shape", "m=1").out
    assert project.run("validate", "-b", "sim", "--shape", "m=1", "--shape", "n=1").code == 2
