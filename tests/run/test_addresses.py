"""Device addresses: the simulator and the Vulkan driver agree, and misuse is found at its line."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile.tools.run import run
from support import BINDING, kinds, marked, statuses, validate

SHADER = """\
#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 64) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Cell {{ float value; }};
layout(buffer_reference, buffer_reference_align = 4) buffer Pair {{ float at[2]; }};
layout(push_constant) uniform Params {{ Cell x; uint64_t y; uvec2 z; uint n; }} p;
void main() {{
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.n) {{ return; }}
    {}
}}
"""
COPY = "Cell(p.y)[i].value = p.x[i].value;"


def kernel(project, body=COPY, fields="", options="", y="case.output(n)"):
    spec = f"""
        x, y = case.random(n), {y}
        z = case.scratch(n)
        fields = {{"x": x, "y": y, "z": z, "n": n}} | {{{fields}}}
        case.dispatch(groups=-(-n // 64), bind={{"p": fields}})
        case.expect(y, lambda x: x, x)
    """
    return project.spec("copy.comp", SHADER.format(body), spec, options)


@pytest.mark.parametrize("name", ["walk", "pointers"])
def test_the_simulator_and_the_driver_agree_with_numpy(name):
    assert statuses(BINDING, ["sim", "vulkan"], name=name, cases=6) == ["pass", "pass"]


def test_an_optimizer_puts_addresses_in_phis_and_selects(project):
    (code,) = sk.compile_source(BINDING / "walk.comp", "spirv").values()
    flags = ["-O", "--scalar-block-layout", "in.spv", "-o", "out.spv"]
    optimized = run("spirv-opt", flags, {"in.spv": code}, "out.spv").output
    (project.root / "walk.spv").write_bytes(optimized)
    text = (BINDING / "binding_spec.py").read_text().replace("walk.comp", "walk.spv")
    assert statuses(project.write("walk_spec.py", text), ["sim"], name="walk", cases=3) == ["pass"]


@pytest.mark.parametrize(
    ("line", "kind", "access", "words"),
    [
        ("Cell(p.z)[i + 1].value = 0;", "out-of-bounds", "write", "byte 4 of `p.z`, which has 4"),
        ("Cell(p.z)[i].value = p.x[int(i) - 1].value;", "out-of-bounds", "read", "-4 of `p.x`"),
        ("Cell(p.z + uvec2(4 * i, 0)).value = 0;", "out-of-bounds", "write", "a carry"),
        ("Cell(uint64_t(p.z.x))[i].value = 0;", "out-of-bounds", "write", "cut to 32 bits"),
        ("if (i == 2) Cell(p.z + uvec2(2, 0)).value = 0;", "out-of-bounds", "write", "of 4"),
        ("Pair(p.z).at[i] = 0;", "out-of-bounds", "write", "`Pair.at` has 2 elements"),
        ("Cell(p.z).value = i;", "race", None, "`p.z[0]`"),
        ("Cell(p.y)[i].value += Cell(p.z)[i].value;", "uninitialized", None, "`p.z[0]`"),
        ("p.x[i].value += 1;", "input-modified", None, "`p.x[0]`"),
    ],
)
def test_a_fault_through_an_address_has_its_line(project, line, kind, access, words):
    spec = kernel(project, f"{COPY}\n{line} // here", options='assumes=["robust-access"]')
    (finding,) = validate(spec, "sim", cases=6).findings
    assert (finding.kind, finding.access, marked(finding)) == (kind, access, "here")
    assert words in finding.message


def test_an_address_keeps_to_its_view(project):
    spec = kernel(
        project, f"{COPY}\nCell(p.z)[i + 1].value = 0; // here", '"z": case.scratch(999)[3 : 3 + n]'
    )
    (finding,) = validate(spec, "sim", cases=3).findings
    assert (finding.kind, marked(finding)) == ("out-of-bounds", "here")


@pytest.mark.parametrize("backend", ["sim", "vulkan"])
def test_poison_and_inputs_are_checked_behind_addresses(project, backend):
    spec = kernel(project, "if (i > 0) Cell(p.y)[i].value = p.x[i].value; p.x[i].value = 7;")
    assert set(kinds(validate(spec, backend, cases=3))) == {"unwritten", "input-modified"}


@pytest.mark.parametrize("backend", ["sim", "vulkan"])
@pytest.mark.parametrize(("field", "value"), [("x", "4096"), ("y", "4096"), ("z", "[64, 1]")])
def test_a_number_is_no_address(project, backend, field, value):
    result = validate(
        kernel(project, COPY + "Cell(p.z)[i].value = 0;", f'"{field}": {value}'), backend
    )
    assert result.status == "error"
    assert f"p.{field} is {value}, but the shader takes it for a device address" in result.reason


def test_zero_is_no_address_once_it_is_followed(project):
    reason = validate(kernel(project, fields='"y": 0'), "sim").reason
    assert "copy.comp:12: p.y is 0, but the shader takes it for a device address" in reason


def test_a_null_address_that_is_not_followed_fails_nowhere(project):
    spec = kernel(
        project, f"{COPY} if (p.z.y != 0) Cell(p.y)[i].value = Cell(p.z).value;", '"z": 0'
    )
    simulated, real = statuses(spec, ["sim", "vulkan"], cases=1)
    assert simulated == "pass"
    assert real == "pass" or (real.status == "skip" and "never follows" in real.reason)


def test_a_wide_offset_is_a_number_and_a_narrow_field_takes_no_address(project):
    body = "Cell(p.y + packUint2x32(p.z) - 8)[i].value = p.x[i].value;"
    assert statuses(kernel(project, body, '"z": [8, 0]'), ["sim"]) == ["pass"]
    assert "a 64-bit integer or a uvec2" in validate(kernel(project, fields='"n": z'), "sim").reason


def test_run_kernel_gives_back_the_arrays_behind_addresses(project):
    x = np.arange(3, dtype=np.float32)
    bind = {"p": {"x": x, "y": np.zeros_like(x), "n": 3}}
    source = project.write("copy.comp", SHADER.format(COPY))
    assert sk.run_kernel(source, groups=1, bind=bind, backend="vulkan")["p"]["y"].tolist() == [
        0,
        1,
        2,
    ]


def test_other_backends_skip_and_name_the_feature(project):
    for result in sk.validate_kernel(kernel(project), backends=["wgpu", "opengl", "dawn"], cases=1):
        assert result.status == "skip"
        assert "device addresses" in result.reason
