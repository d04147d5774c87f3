"""What a host adds to a shader: macros, a preamble and a workgroup size."""

import pytest

from shaderkit.commands.sources import SourceFlags, has_entry_point, shaders_among
from shaderkit.compile import build, dependencies
from shaderkit.errors import CompileError, MissingMacrosError, NoEntryPointError
from shaderkit.model.source import Source
from support import validate

KERNELS = {
    "wgsl": "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n"
    "@compute @workgroup_size(4) fn main() {\n BODY \n}",
    "comp": "layout(local_size_x = 4) in; layout(binding = 0) buffer Y { float y[]; };\n"
    "void main() {\n BODY \n}",
    "slang": 'RWStructuredBuffer<float> y;\n[shader("compute")] [numthreads(4, 1, 1)] void main() {'
    "\n BODY \n}",
}


@pytest.fixture(params=KERNELS)
def kernel(request, write):
    def save(body, **fields):
        return write(f"k.{request.param}", KERNELS[request.param].replace("BODY", body), **fields)

    return save


def test_a_preamble_keeps_all_lines_and_its_edits_count(kernel, write):
    preamble = write("host/prelude.h", "// two\n// lines\n#define HALF 0.5\n").path
    flags = SourceFlags({"TWICE(x)": "(2.0 * (x))"}, preamble=preamble)
    source = flags.applied(kernel("y[0] = TWICE(HALF);"))
    first = build(source, "spirv")
    assert preamble in dependencies(source)
    preamble.write_text("#define HALF 0.25\n")
    assert build(source, "spirv").key != first.key
    with pytest.raises(CompileError) as caught:
        build(flags.applied(kernel("y[0] = TWICE(nothing);")), "spirv")
    assert (caught.value.file, caught.value.line) == (str(source.path), 3)
    preamble.write_text("\n#error no\n")
    with pytest.raises(CompileError) as caught:
        build(source, "spirv")
    assert (caught.value.file, caught.value.line) == (str(preamble), 2)


def test_all_missing_macros_are_listed_at_once(kernel):
    body = "y[FIRST] = SCALE(y[1]);\n#ifdef WIDE\n#define LAST 8\n#endif\n y[LAST] = GIVEN;"
    with pytest.raises(MissingMacrosError) as caught:
        build(kernel(body, defines={"GIVEN": "1.0"}), "sim")
    assert "Undefined: FIRST, SCALE; LAST (defined under WIDE). " in caught.value.message
    with pytest.raises(MissingMacrosError, match=r"Undefined: TILE, N\. "):
        build(kernel("\n#ifndef TILE\n#error no tile\n#endif\n y[N] = 1.0;"), "sim")


def test_a_syntax_error_names_the_macro_and_no_declared_name(write):
    text = """
        layout(local_size_x = 4) in;
        const uint M = 1, N = 2; struct S { uint K, L; };
        layout(binding = 0) buffer Y { D_TYPE y[]; } OUT;
        void main() { S s; const FLOAT_TYPE X = M + N + s.K; OUT.y[0] = X; }
    """
    with pytest.raises(MissingMacrosError, match=r"at D_TYPE\. Undefined: D_TYPE, FLOAT_TYPE\. "):
        build(write("k.comp", text), "sim")


def test_another_fault_is_not_blamed_on_macros(kernel):
    with pytest.raises(CompileError) as caught:
        build(kernel("y[0] = = 1.0;\n y[1] = 1.0;\n y[N] = 1.0;"), "sim")
    assert not isinstance(caught.value, MissingMacrosError)


def test_headers_are_told_from_shaders(write):
    header = write("common.glsl", "float twice(float x) { return 2.0 * x; }")
    other = write("alone.wgsl", "fn twice(x: f32) -> f32 { return 2.0 * x; }")
    shader = write("k.comp", '#include "common.glsl"\nvoid main() {}')
    assert [has_entry_point(each) for each in (header, other, shader)] == [False, False, True]
    paths = [header.path, other.path, shader.path]
    assert shaders_among(paths, SourceFlags()) == ([shader.path], [other.path])
    for source in (header, other):
        with pytest.raises(NoEntryPointError):
            build(source, "sim")


BUFFER = "layout(binding = 0) buffer Y { uint y[]; };"
OPEN_SIZES = {
    "none.comp": f"#extension GL_EXT_control_flow_attributes : require\n{BUFFER} void main() {{}}",
    "ids.comp": "layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z = 1) in;"
    f"{BUFFER} void main() {{ y[0] = gl_WorkGroupSize.x; }}",
    "none.slang": 'RWStructuredBuffer<uint> y; [shader("compute")] void main() { y[0] = 1; }',
    "overrides.wgsl": "override x: u32; override y = 1u;"
    "@compute @workgroup_size(x, y) fn main() {}",
}


@pytest.mark.parametrize("name", OPEN_SIZES)
def test_an_open_workgroup_size_is_set(project, name):
    project.write(name, OPEN_SIZES[name])
    run = project.run("compile", name, "--workgroup-size", "8,4", "-o", "out")
    assert [(each["status"], each["warnings"]) for each in run.results] == [("pass", [])] * 3
    (glsl,), (wgsl,) = (list(project.root.glob(f"out/*.{suffix}")) for suffix in ("glsl", "wgsl"))
    for emitted in (glsl, wgsl, *project.root.glob("out/*.spv")):
        artifact = build(Source(emitted), "sim")
        assert artifact.entry_points[0].workgroup_size == (8, 4, 1)


def test_a_profile_judges_the_size_that_was_given(project):
    project.write("k.comp", OPEN_SIZES["ids.comp"])
    run = project.run(
        "compile", "k.comp", "-t", "spirv", "--workgroup-size", "32,32", "--profile", "android"
    )
    assert {each["kind"] for each in run.findings} == {"limit"}


def test_only_an_unstated_size_of_one_gets_a_warning(write):
    for name in ("none.comp", "ids.comp", "none.slang"):
        assert "never states" in build(write(name, OPEN_SIZES[name]), "spirv").warnings[0]
    stated = write("k.comp", "layout(local_size_x = 1) in; void main() {}")
    assert build(stated, "spirv").warnings == ()
    assert (
        build(write("ids.comp", OPEN_SIZES["ids.comp"]), "spirv", constants={0: 1, 1: 1}).warnings
        == ()
    )
    artifact = build(stated, "spirv", workgroup_size=(8, 1, 1))
    assert artifact.entry_points[0].workgroup_size == (1, 1, 1)
    assert "leaves open" in artifact.warnings[0]


def test_constants_that_share_an_id_get_a_warning(write):
    text = """
        [vk::constant_id(3)] const uint A = 1; [vk::constant_id(3)] const uint B = 2;
        RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(2, 1, 1)] void main() { y[A] = B; }
    """
    source = write("k.slang", text)
    assert "A = 1 and B = 2 share the id 3" in build(source, "spirv").warnings[0]
    assert build(source, "spirv", constants={3: 4}).warnings == ()


def test_validate_shows_the_warnings_of_compile(project):
    body = """
        y = case.output((1,), "uint32")
        case.dispatch(groups=1, bind={"y": y})
        case.expect(y, lambda: np.ones(1, "uint32"))
    """
    result = validate(project.spec("ids.comp", OPEN_SIZES["ids.comp"], body), "sim", cases=1)
    assert result.status == "pass"
    assert any("never states" in warning for warning in result.warnings)


def test_slang_s_error_in_a_define_has_the_line_that_uses_it(project):
    text = "// N\nstatic const uint N = 4;\n[numthreads(N, 1, 1)] void main() {}"
    with pytest.raises(CompileError, match=r"a\.slang:2: .*where N is defined as 8"):
        build(Source(project.write("a.slang", text), {"M": 8, "N": 8}), "spirv")
