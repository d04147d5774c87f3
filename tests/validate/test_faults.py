"""Pairs of a clean and a faulty kernel; expected.json says what must be found, and where."""

import json

import pytest

import shaderkit as sk
from support import ALL_BACKENDS, FAULTS

PAIRS = sorted(path.name for path in FAULTS.iterdir() if path.is_dir())
SKIPS = {
    "matrix_subgroup": ("wgpu", "opengl", "dawn"),
    **dict.fromkeys(("subgroup_32", "absent_lane", "wide_shift"), ("opengl",)),  # Mesa's has none
    **dict.fromkeys(("lane_order", "subgroup_stride"), ("opengl",)),
    **dict.fromkeys(("half_off", "half_subnormal"), ("opengl",)),  # arithmetic in float16
    "missing_coherent": ("wgpu", "dawn"),  # WGSL has no fence between workgroups
    "address_alignment": ("wgpu", "opengl", "dawn"),
}


def under_its_profile(project, pair):
    """Gives what is expected of the pair."""
    expected = json.loads((FAULTS / pair / "expected.json").read_text())
    if "profile" in expected:
        project.write("shaderkit.toml", f"profiles = [{expected['profile']!r}]")
    return expected


@pytest.mark.parametrize("pair", PAIRS)
def test_the_fault_is_found_and_shrunk(project, pair):
    expected = under_its_profile(project, pair)
    results = sk.validate_kernel(
        FAULTS / pair, name=f"{pair}_faulty", backends=expected["backends"], seed=1
    )
    assert {result.backend for result in results} == set(expected["backends"])
    for result in results:
        assert result.status == "fail"
        assert result.findings
        for finding in result.findings:
            assert finding.kind in expected["kinds"]
            assert all(
                finding.shape[name] <= most for name, most in expected.get("max_shape", {}).items()
            )
            assert "faulty." in finding.file
            if result.backend == "sim" and expected["lines"]:
                assert {finding.line, finding.other_line} - {None} <= set(expected["lines"])
                assert finding.line


@pytest.mark.parametrize("pair", PAIRS)
def test_the_clean_twin_passes_everywhere(project, pair):
    under_its_profile(project, pair)
    results = sk.validate_kernel(FAULTS / pair, name=f"{pair}_clean", backends=ALL_BACKENDS, seed=1)
    for result in results:
        may_skip = result.backend in SKIPS.get(pair, ())
        assert result.status == "pass" or (may_skip and result.status == "skip"), result


def test_a_subgroup_fault_names_the_sizes_that_fail():
    (result,) = sk.validate_kernel(
        FAULTS / "subgroup_32", name="subgroup_32_faulty", backends=["sim"], seed=2
    )
    sizes = {finding.kind: finding.subgroup_sizes for finding in result.findings}
    assert sizes == {"mismatch": (4, 8, 16), "uninitialized": (64, 128)}


def test_only_claimed_subgroup_sizes_are_tried(project):
    for path in (FAULTS / "subgroup_32").glob("*.*"):
        claim = path.read_text().replace("defines=DEFINES", "defines=DEFINES, subgroup_sizes=[32]")
        project.write(path.name, claim)
    simulated, real = sk.validate_kernel(".", name="subgroup_32_faulty", backends=["sim", "vulkan"])
    assert simulated.status == "pass"
    assert real.status == "pass" or "subgroup size" in real.reason
