"""Failures that need one of a device's freedoms, from the finding to its replay."""

import json

import pytest

import shaderkit as sk
from support import FAULTS, kinds, validate

FLOOR = "y[i] = x[u32(floor(f32(i * n) / f32(n)))];"


@pytest.mark.parametrize(
    ("pair", "condition"),
    [
        ("atomic_rank", "atomics in reverse order"),
        ("half_subnormal", "subnormals flushed to zero"),
        ("half_off", "float16 computed in float32"),
        ("column_tail", None),
    ],
)
def test_a_finding_names_only_the_freedom_that_it_needs(pair, condition):
    results = sk.validate_kernel(FAULTS / pair, name=f"{pair}_faulty", backends=["sim"], seed=1)
    assert {finding.condition for finding in results[0].findings} == {condition}


def test_it_replays_and_is_saved_with_its_freedom(project):
    project.kernel(body=FLOOR, expect="case.expect(y, lambda x: x, x)")
    (finding,) = project.run("validate", "-b", "sim", "-b", "wgpu", "--seed", 1).findings
    assert finding["condition"] == "division by a reciprocal"
    assert "divide integers" in finding["message"]
    assert finding["passes_on"] == ["wgpu"]
    assert "translation" not in finding["diagnosis"]

    (again,) = project.run(*finding["replay"].split()[1:]).findings
    assert (again["message"], again["shape"]) == (finding["message"], finding["shape"])

    (path,) = project.root.rglob("*failures*.json")
    (saved,) = json.loads(path.read_text())["failures"]
    assert saved["freedoms"] == ["reciprocal-division"]
    (retried,) = project.run("validate", "-b", "sim", "--cases", 1, "--seed", 2).findings
    assert retried["condition"] == finding["condition"]


def test_a_wrong_fallback_is_found_behind_a_late_workgroup(project):
    project.write(
        "scan.wgsl",
        """
        @group(0) @binding(0) var<storage, read> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<storage, read_write> flags: array<atomic<u32>>;
        @compute @workgroup_size(1) fn main() {
            let part = atomicAdd(&flags[0], 1u);
            atomicStore(&flags[1 + part], x[part] + 1);
            var sum = x[part];
            for (var before = 0u; before < part; before++) {
                let seen = atomicLoad(&flags[1 + before]);
                if seen > 0 {
                    sum += seen - 1;
                } else {
                    sum += x[AT];
                }
            }
            y[part] = sum;
        }""",
    )
    spec = project.write(
        "scan_spec.py",
        """
        import numpy as np
        import shaderkit as sk

        for index in ("before", "part"):
            @sk.kernel("scan.wgsl", name=index, shapes={"n": sk.dim(1, 40)}, defines={"AT": index})
            def scan(case, n):
                x, y = case.random(n, "uint32", high=99), case.output(n, "uint32")
                flags = case.state(np.zeros(n + 1, np.uint32))
                case.dispatch(groups=n, bind={"x": x, "y": y, "flags": flags})
                case.expect(y, np.cumsum, x)
        """,
    )
    right, wrong = (validate(spec, "sim", name=name) for name in ("before", "part"))
    assert (right.status, right.coverage.missed) == ("pass", ())
    assert [finding.condition for finding in wrong.findings] == [
        "an earlier workgroup that is late"
    ]


def test_a_shape_that_fails_in_one_variant_is_tried_in_the_others(project):
    """Only the middle variant fails often, and it shrinks to the one size at which all do."""
    body = "y[i] = select(2.0 * x[i], 7.0, n == 777u || (OFTEN == 1 && n > 777u));"
    spec = project.kernel(
        body=body, shapes='{"n": sk.dim(1, 5000)}', options='variants={"OFTEN": [0, 1, 2]}'
    )
    results = sk.validate_kernel(spec, backends=["sim"], seed=1, cases=12)
    assert [[each.shape for each in result.findings] for result in results] == [[{"n": 777}]] * 3


@pytest.mark.parametrize(
    ("body", "status"), [("y[i] = x[i];", "pass"), ("y[i] = max(x[i], -3e38);", "fail")]
)
def test_special_values_must_come_out_as_in_the_reference(project, body, status):
    before = 'bind["x"] = x = case.random(n, special=[-np.inf, np.nan])'
    spec = project.kernel(body=body, before=before, expect="case.expect(y, lambda x: x, x)")
    result = validate(spec, "sim")
    assert (result.status, result.warnings) == (status, ())


def test_a_dropped_read_is_told_from_one_that_matters_in_other_cases(project):
    spec = project.kernel(body="y[i] = select(2.0 * x[i], x[i + 1u], n > 99u && i + 1u == n);")
    (finding,) = validate(spec, "sim").findings
    assert (finding.kind, finding.access, finding.shape) == ("out-of-bounds", "read", {"n": 100})
    assert "dropped" not in finding.message


def test_robust_access_lets_a_dropped_read_through(project):
    body = "y[i] = 2.0 * x[i] + select(0.0, x[i + 1u], n == 0u);"
    assert kinds(validate(project.kernel("a", body), "sim")) == ["out-of-bounds"]
    assumed = project.kernel("b", body, options='assumes=["robust-access"]')
    assert validate(assumed, "sim").status == "pass"


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (
            {"options": 'assumes=["robust"]'},
            "some of robust-access, full-subgroups, forward-progress",
        ),
        ({"options": 'assumes="robust-access"'}, "must be a list"),
        ({"before": "case.random(n, special=np.inf)"}, "special=inf, but it must be a list"),
        ({"before": 'case.random(n, "int32", special=[np.nan])'}, "a list of int32 values"),
    ],
)
def test_a_misspelt_argument_says_what_to_write(project, change, text):
    project.kernel(**change)
    run = project.run("validate", "-b", "sim")
    assert run.code == 2
    assert text in run.out


def test_a_clamped_exp_passes_where_the_reference_is_all_but_zero(project):
    body = "y[i] = x[i] / (1.0 + exp(min(-x[i], 80.0)));"
    expect = "case.expect(y, lambda x: x * np.exp(-np.logaddexp(0, -x)), x)"
    spec = project.kernel(body=body, expect=expect, shapes='{"n": sk.dim(1, 1)}')
    assert validate(spec, "sim", cases=72).status == "pass"


def test_a_coordinate_that_is_round_by_chance_may_be_rounded(project):
    body = "y[i] = x[i] + fract((f32(i) + 0.5) / (f32(n) / 41.0));"
    expect = "case.expect(y, lambda x: x + (np.arange(n) + 0.5) / (n / 41) % 1, x)"
    before = "x *= 0.01"
    spec = project.kernel(body=body, expect=expect, before=before, shapes='{"n": sk.dim(2, 2)}')
    assert validate(spec, "sim", cases=4).status == "pass"


def test_a_failed_check_names_the_class_of_its_inputs(project):
    spec = project.kernel(expect="case.check(lambda y: y.max() > -220, y)")
    (finding,) = validate(spec, "sim").findings
    assert "(inputs: " in finding.message


def test_an_example_meets_every_freedom(project):
    options, expect = 'examples=[{"n": 41}]', "case.expect(y, lambda x: x, x)"
    spec = project.kernel(body=FLOOR, shapes='{"n": sk.dim(1, 2)}', options=options, expect=expect)
    assert [each.condition for each in validate(spec, "sim").findings] == [
        "division by a reciprocal"
    ]


def test_a_nan_that_wgsl_converts_to_an_integer_is_undefined_on_any_device(project):
    spec = project.kernel(body="y[i] = f32(i32(f32(i) / f32(i * n)));", expect="case.check(len, y)")
    (finding,) = validate(spec, "sim", cases=2).findings
    assert (finding.kind, finding.condition) == ("undefined", None)
    assert "converts nan to a signed integer" in finding.message
