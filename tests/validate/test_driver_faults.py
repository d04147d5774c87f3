"""A driver is said to be at fault only on evidence."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

import shaderkit as sk
from shaderkit.backends.registry import REGISTRY
from shaderkit.compile import build
from shaderkit.model.result import Finding
from shaderkit.model.source import Source
from shaderkit.validate.search.driver_faults import KNOWN
from sim.harness import glsl

BARRIERS = """if (t < 4) y[t] = 0;
if (gl_SubgroupID == 0) for (uint k = 1; k < 3; k++) {
    s[t] = x[t] + k;
    subgroupBarrier();
    if (t < 4) y[t] += s[t ^ 1];
    subgroupBarrier();
}"""
SPEC = """
    x, y = np.arange(64, dtype="u4"), case.output(4, "uint32")
    case.dispatch(groups=1, bind={"x": x, "y": y})
    case.expect(y, lambda x: 2 * (x[:4] ^ 1) + TERM, x)
    """


def test_lavapipe_is_blamed_for_its_lost_writes_but_not_where_the_simulator_fails_too(project):
    text = glsl(BARRIERS, "shared uint s[64];").read_text()
    findings = []
    for name, term in (("right", "3"), ("wrong", "4")):
        spec = project.spec(
            f"{name}.comp", text, SPEC.replace("TERM", term), 'shapes={"n": sk.dim(1, 1)}'
        )
        (result,) = sk.validate_kernel(spec, backends=["vulkan"], cases=1)
        assert result.status == "fail"
        findings += result.findings
    right, wrong = findings
    line = text.splitlines().index("    subgroupBarrier();") + 1
    assert (right.fails_on, right.passes_on) == (("vulkan",), ("sim",))
    assert right.diagnosis.startswith("the driver is at fault: lavapipe is known to lose")
    assert right.diagnosis.endswith(f"(right.comp:{line})")
    assert wrong.diagnosis is None


DECLARATIONS = """shared uint s[64]; mat2 m;
layout(binding = 2) uniform U { u16vec4 shorts; };
void f(inout uint a) { FUNCTION }"""


@pytest.mark.parametrize(
    ("body", "function", "expected"),
    [
        (BARRIERS, "do { a++; } while (a < x[0]);", ["subgroup barrier", "inout"]),
        (
            """m[0][0] = t; mat2 copy = m; m[1][1] = 2.0; u16vec4 v = shorts;
            uint first = s[0]; barrier(); s[t] = first; y[t] = v[t] + uint(copy[1][1]);""",
            "switch (a) { case 0: return; } a++;",
            ["private matrix", "u16vec4", "shared memory", "inout"],
        ),
        (
            """m[0][0] = t; mat2 copy = m; u16vec4 v = shorts; s[t] = 1; barrier();
            for (uint k = 0; k < x[0]; k++) subgroupBarrier();
            y[t] = s[0] + v.x + uint(copy[0][0]);""",
            "while (a < x[0]) a++;",
            [],
        ),
    ],
    ids=["loops", "copies", "near misses"],
)
def test_each_fault_needs_its_own_code(body, function, expected):
    source = glsl(f"{body} f(y[t]);", DECLARATIONS.replace("FUNCTION", function))
    artifact = build(Source(source), "sim")
    found = [each.what for each in KNOWN if not each.log and each.diagnosis(artifact)]
    assert len(found) == len(expected)
    assert all(words in what for words, what in zip(expected, found, strict=True))


def test_each_fault_needs_its_own_driver_and_symptom():
    def suspected(backend, description, finding, rewrites=()):
        device = SimpleNamespace(description=description)
        runner = SimpleNamespace(backend=REGISTRY[backend], device=device)
        return sum(x.is_on(runner) and x.looks_like(finding, rewrites) for x in KNOWN)

    h200, wrong = "NVIDIA H200, NVIDIA 580.178", Finding("mismatch", "")
    refused = Finding("compile", "the OpenGL driver: error C1068: array index out of bounds")
    assert [suspected(name, h200, wrong) for name in ("vulkan", "wgpu", "opengl")] == [2, 2, 0]
    assert suspected("opengl", h200, wrong, ("opengl-layouts",)) == 2
    assert suspected("opengl", h200, refused) == 1
    assert not suspected("opengl", h200, replace(refused, message="error C0000"))
    assert not suspected("vulkan", h200, Finding("out-of-bounds", ""))
    assert not suspected("vulkan", "NVIDIA GeForce RTX 4070 (NVK AD104), NVK Mesa 26.1", wrong)
