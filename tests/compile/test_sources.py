"""Sources as people write and save them, and what they are told when one is wrong."""

import dataclasses
import re

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build, dependencies, limits
from shaderkit.errors import CompileError, SpecError, UnsupportedError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.module import Instruction
from shaderkit.toolchain import programs

MAINS = {
    "wgsl": """// café
        #import lib::twice
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() {
            y[0] = twice(VALUE);
        }""",
    "comp": """#version 450 // café
        #include "lib/twice.glsl"
        layout(binding = 0) buffer Y { float y[]; };
        void main() {
            y[0] = twice(VALUE);
        }""",
    "slang": """// café
        import lib.twice;
        RWStructuredBuffer<float> y;
        [shader("compute")] [numthreads(1, 1, 1)] void main() {
            y[0] = twice(VALUE);
        }""",
}
LIBRARIES = {
    "wgsl": ("lib/twice.wgsl", "// é\nfn twice(x: f32) -> f32 {\n    return x * FACTOR;\n}"),
    "comp": ("lib/twice.glsl", "// é\nfloat twice(float x) {\n    return x * FACTOR;\n}"),
    "slang": ("lib/twice.slang", "// é\nfloat twice(float x) {\n    return x * FACTOR;\n}"),
}
DEFINES = {"VALUE": 1.5, "FACTOR": "(1.0 + 1.0)"}
languages = pytest.mark.parametrize("language", MAINS)


@pytest.fixture
def project(write):
    def save(language, *, folder="", name=None, encode=str.encode, **fields):
        library, text = LIBRARIES[language]
        write(folder + library, encode(text))
        fields = {"defines": DEFINES, **fields}
        return write(folder + (name or f"main.{language}"), encode(MAINS[language]), **fields)

    return save


def failure(source, target="spirv", kind=CompileError):
    with pytest.raises(kind) as caught:
        build(source, target)
    return caught.value


@languages
def test_defines_and_includes(project, language):
    source = project(language)
    bind = {"y": np.zeros(1, np.float32)}
    assert sk.run_kernel(source.path, groups=1, bind=bind, defines=DEFINES)["y"] == 3
    assert dependencies(source) == {source.path, source.path.parent / LIBRARIES[language][0]}


@languages
@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("latin-1"),
    ],
)
def test_encodings_and_paths_change_nothing(project, language, encode):
    name = "-k é.COMP.GLSL" if language == "comp" else f"-k é.{language.upper()}"
    odd = project(language, folder="-dossier à part/", name=name, encode=encode)
    assert build(odd, "spirv") == build(project(language), "spirv")


@languages
@pytest.mark.parametrize(("missing", "line"), [("VALUE", 5), ("FACTOR", 3)])
def test_errors_point_at_the_authors_file_and_line(project, language, missing, line):
    source = project(language, defines={**DEFINES, missing: None}, preamble="// one\n// two\n")
    error = failure(source)
    file = source.path if missing == "VALUE" else source.path.parent / LIBRARIES[language][0]
    assert (error.file, error.line) == (str(file), line)
    assert error.message.startswith({"wgsl": "naga", "comp": "glslang", "slang": "slang"}[language])
    assert missing in error.message


@languages
def test_the_simulator_gets_the_authors_lines(project, language):
    source = project(language, preamble="// one\n// two\n")
    code = list(graph.body(binary.read(build(source, "sim").files[".spv"])))
    (product,) = (inst.location for inst in code if inst.op == "FMul")
    assert (product.file, product.line) == (str(source.path.parent / LIBRARIES[language][0]), 3)
    assert (str(source.path), 5) in {dataclasses.astuple(i.location) for i in code if i.location}


@languages
def test_preamble_and_preprocess(project, language):
    def template(text, defines):
        return text.replace("y[0] =", "\n\ny[0] =").replace("VALUE", defines["GIVEN"])

    fields = {"preamble": "#define GIVEN_TOO 1.5\n", "preprocess": template}
    source = project(language, defines={"FACTOR": 2.0, "GIVEN": "GIVEN_TOO"}, **fields)
    assert build(source, "spirv").entry_points[0].resources == (0,)
    assert failure(dataclasses.replace(source, preamble="")).line == 5
    assert (
        "line 2 of the preamble"
        in failure(dataclasses.replace(source, preamble="\nnot code;")).message
    )
    broken = dataclasses.replace(source, defines={})
    assert "`preprocess` failed" in str(failure(broken, kind=SpecError))
    assert source.path in dependencies(broken)


@languages
def test_include_folders(project, write, tmp_path, language):
    project(language, folder="shared/")
    source = write(f"own/main.{language}", MAINS[language], defines=DEFINES)
    error = failure(source)
    assert (error.line, "twice" in error.message) == (2, True)
    assert build(dataclasses.replace(source, include=(tmp_path / "shared",)), "spirv").files


@languages
def test_an_include_cycle(write, language):
    write("a.h", '// a\n#include "b.h"\n')
    write("b.h", '// b\n#include "a.h"\n')
    source = write(f"main.{language}", '#include "a.h"\n')
    error = failure(source)
    assert "cycl" in error.message
    assert (error.file.endswith(".h"), error.line) == (True, 2)
    assert len(dependencies(source)) == 3


INCLUDING = {
    "wgsl": """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() { y[0] = FIRST + SECOND; }""",
    "comp": "layout(binding = 0) buffer Y { uint y[]; }; void main() { y[0] = FIRST + SECOND; }",
    "slang": """RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { y[0] = FIRST + SECOND; }""",
}


def total(source, **options):
    bind = {"y": np.zeros(1, np.uint32)}
    return sk.run_kernel(source.path, groups=1, bind=bind, backend="sim", **options)["y"][0]


@languages
def test_dot_dot_leaves_the_folder_that_a_symlink_points_to(write, tmp_path, language):
    write("vendor/lib/a.h", '#include "../first.h"')
    real = write("vendor/first.h", "#define FIRST 1u")
    write("vendor/second.h", "#define SECOND 10u")
    write("own/first.h", "#define FIRST 2u")
    write("own/second.h", "#define SECOND 20u")
    (tmp_path / "own/lib").symlink_to("../vendor/lib")
    head = '#include "lib/a.h"\n#include "lib/../second.h"\n'
    source = write(f"own/k.{language}", head + INCLUDING[language])
    assert total(source) == 11
    assert dependencies(source) & {real.path, tmp_path / "own/first.h"} == {real.path}
    write("vendor/first.h", "#define FIRST 3u")
    assert total(source) == 13
    elsewhere = write(f"k.{language}", head.replace("lib/../", "") + INCLUDING[language])
    assert total(elsewhere, include=[tmp_path / "own/lib/.."]) == 13


@pytest.mark.parametrize("language", ["wgsl", "comp"])
@pytest.mark.parametrize("route", ["includers", "symlinks"])
def test_one_header_finds_its_includes_by_the_way_it_was_reached(write, tmp_path, language, route):
    write("common/generic.h", '#include "config.h"\n#include "once.h"')
    write("common/once.h", "#pragma once\n#ifdef SEEN\n#error twice\n#endif\n#define SEEN")
    write("a/config.h", "#define FIRST 1u")
    write("b/config.h", "#define SECOND 20u")
    for folder in "ab":
        if route == "includers":
            write(f"{folder}/k.h", '#include "../common/generic.h"')
        else:
            (tmp_path / folder / "k.h").symlink_to("../common/generic.h")
            (tmp_path / folder / "once.h").symlink_to("../common/once.h")
    source = write(f"k.{language}", '#include "a/k.h"\n#include "b/k.h"\n' + INCLUDING[language])
    assert total(source) == 21


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_short_file_keeps_its_one_accent(write, encoding):
    text = "@compute @workgroup_size(1) fn é() {}"
    (entry,) = build(write("k.wgsl", text.encode(encoding)), "spirv").entry_points
    assert entry.name == "é"


def test_glslang_gets_a_long_comment_that_is_not_ascii(glsl):
    assert build(glsl(f"// {'矩' * 100_000}\nvoid main() {{}}"), "spirv").entry_points


def test_glsl_guards_and_switched_off_includes(write):
    write("a.h", '#ifndef A\n#define A\n#include "b.h"\nconst int a = b;\n#endif')
    write("b.h", '#pragma once\n#include "a.h"\nconst int b = 1;')
    text = '#include "a.h"\n#include "b.h"\n#if 0\n#include "gone.h"\n#endif\nvoid main() { a; }'
    assert build(write("main.comp", text), "glsl").entry_points[0].workgroup_size == (1, 1, 1)


@languages
def test_pragma_once_counts_only_where_it_is_active(write, language):
    again = "#ifdef FIRST\n#undef SECOND\n#define SECOND 20u\n#endif\n"
    write("a.h", f"#ifdef ONCE\n#pragma once\n#endif\n{again}#define FIRST 1u\n")
    head = '#define SECOND 10u\n#include "a.h"\n#include "a.h"\n'
    source = write(f"k.{language}", head + INCLUDING[language])
    assert (total(source), total(source, defines={"ONCE": 1})) == (21, 11)


def test_slang_is_told_that_an_include_cannot_come_from_a_macro(write):
    write("a.h", "")
    error = failure(write("k.slang", '#define NAME "a.h"\n#include NAME\n'))
    assert (error.line, error.message) == (2, "an include's name cannot come from a macro")


def test_a_call_whose_argument_glslang_reads_late_gets_a_warning(glsl):
    source = glsl("""
        uint state;
        uint next() { return ++state; }
        uint step(inout uint x) { return x++; }
        uint two(uint a, uint b) { return a * 10 + b; }
        void main() {
            uint k = 2, list[4];
            two(k, --k);
            two(state, 1 + next());
            two(k, step(k));
            two(k, list[k++]);
            two(k++, k); two(k + 1, k++); two(k, next()); two(step(k), k); two(k, two(k, k));
        }""")
    warnings = build(source, "spirv").warnings
    found = [re.search(r"`(\w+)`.*kernel.comp:(\d+)", each).groups() for each in warnings]
    assert found == [("k", "9"), ("state", "10"), ("k", "11"), ("k", "12")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("k.wgsl", "", "the file is empty"),
        ("k.comp", " \n", "the file is empty"),
        ("k.spv", "", "the file is empty"),
        ("k.wgsl", "// nothing", "it has no compute entry point"),
        ("k.slang", "// nothing", "it has no compute entry point"),
        ("k.slang", "RWStructuredBuffer<float> y;", "it has no compute entry point"),
        ("k.comp", "void absent(); void main() { absent(); }", "(body) found: absent"),
        ("k.glsl", "float f() { return 1.0; }", "it has no `main`"),
        ("k.wgsl", "fn f() {\0}", "the file is not text"),
        ("k.vert", "void main() {}", "this is a vertex shader"),
        ("k.frag.glsl", "void main() {}", "this is a fragment shader"),
        ("k.glsl", "void main() { gl_Position = vec4(0); }", "this is a vertex shader"),
        ("k.glsl", "layout(location = 0) in vec4 at; void main() {}", "this is a vertex or frag"),
        ("k.wgsl", "@vertex fn f() -> @builtin(position) vec4f { return vec4f(); }", "a vertex"),
        ("k.slang", '[shader("vertex")] float4 f(): SV_Position { return 0; }', "a vertex"),
        ("k.spv", "this is no module, only some text...", "does not start with the magic number"),
    ],
)
def test_what_is_no_compute_shader(write, name, text, message):
    assert message in failure(write(name, text)).message


def test_a_truncated_module(project, write):
    whole = build(project("comp"), "spirv").files[".spv"]
    for length in range(1, len(whole), 13):
        assert "truncated" in failure(write("cut.spv", whole[:length])).message


def test_other_stages_beside_a_kernel_are_left_out(write):
    text = """
        @group(0) @binding(0) var picture: texture_2d<f32>;
        @fragment fn paint() -> @location(0) vec4f { return textureLoad(picture, vec2(0), 0); }
        @compute @workgroup_size(1) fn main() {}"""
    for target in ("spirv", "glsl", "wgsl-naga"):
        assert [entry.name for entry in build(write("k.wgsl", text), target).entry_points] == [
            "main"
        ]


def test_textures_are_out_of_scope(glsl):
    source = glsl("""
        layout(binding = 0, r32f) uniform image2D picture;
        void main() {
            imageStore(picture, ivec2(0), vec4(1));
        }""")
    error = failure(source, kind=UnsupportedError)
    assert error.line == 3
    assert "`image2D picture` needs textures and images" in error.message


def test_limits(write):
    assert (
        "exceed the limit of 16 MiB"
        in failure(write("k.wgsl", b" " * (limits.SOURCE_BYTES + 1))).message
    )
    for depth in range(70):
        write(f"{depth}.h", f'#include "{depth + 1}.h"')
    doubling = "".join(f"#define M{n + 1} M{n} + M{n}\n" for n in range(60))
    for language in MAINS:
        assert (
            "nested more than 64 deep" in failure(write(f"k.{language}", '#include "0.h"')).message
        )
        error = failure(write(f"k.{language}", f"#define M0 1\n{doubling}const int x = M60;"))
        assert "macros expand past the limit" in error.message


def test_wgsl_that_only_naga_takes(write, needs_dawn):
    write("shift.wgsl", "fn shift(a: u32) -> u32 {\n    return a * a >> 2u;\n}")
    source = write(
        "k.wgsl", '#include "shift.wgsl"\n@compute @workgroup_size(1) fn main() { _ = shift(1); }'
    )
    assert build(source, "wgsl-naga").files
    error = failure(source, "wgsl")
    assert str(error).endswith("shift.wgsl:2: Dawn: mixing '*' and '>>' requires parenthesis")


def test_a_validation_error_names_its_statement(write):
    text = """
        @group(0) @binding(0) var<storage> x: array<f32>;
        @compute @workgroup_size(1) fn main() {
            let a = 1.0;
            x[0] = a;
        }"""
    error = failure(write("k.wgsl", text))
    assert error.line == 4
    assert "naga::" not in error.message


def test_webgpu_s_default_limits(write):
    text = (
        "var<workgroup> a: array<f32, 5000>; @compute @workgroup_size(512) fn main() { a[0] = 1; }"
    )
    warnings = [w for w in build(write("k.wgsl", text), "wgsl").warnings if "limit" in w]
    assert [warning.split()[2] for warning in warnings] == [
        "maxComputeWorkgroupStorageSize",
        "maxComputeInvocationsPerWorkgroup",
        "maxComputeWorkgroupSizeX",
    ]


@pytest.mark.usefixtures("recent_glslang")
def test_cooperative_matrices_reach_spirv_alone(glsl):
    source = glsl(
        """
        layout(binding = 0) buffer Y { float y[]; };
        void main() {
            coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> m;
            coopMatLoad(m, y, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
        }""",
        size=32,
        extensions=["KHR_cooperative_matrix", "KHR_memory_scope_semantics"],
    )
    assert "cooperative-matrix" in build(source, "spirv").entry_points[0].needs
    for target in ("wgsl", "wgsl-naga", "glsl", "msl"):
        error = failure(source, target, UnsupportedError)
        assert (error.line, "cooperative-matrix" in error.message) == (8, True)


@pytest.mark.parametrize("target", ["wgsl", "wgsl-naga", "glsl", "msl", "hlsl"])
def test_names_survive(write, target):
    text = """
        StructuredBuffer<float> logits;
        RWStructuredBuffer<float> gates;
        float squash(float value) { return 1 / (1 + exp(-value)); }
        [shader("compute")] [numthreads(1, 1, 1)] void main() { gates[0] = squash(logits[0]); }"""
    (code,) = build(write("k.slang", text), target).files.values()
    assert all(name in code for name in (b"logits", b"gates", b"squash", b"value"))
    assert b"fake0" not in code


def test_hlsl_takes_the_number_of_workgroups_as_a_uniform(glsl):
    source = glsl(
        "layout(binding = 0) buffer Y { uint y; }; void main() { y = gl_NumWorkGroups.z; }"
    )
    artifact = build(source, "hlsl")
    assert [r.names[0] for r in artifact.resources] == ["y", "num_workgroups"]
    assert b"register(b1)" in artifact.files[".hlsl"]
    assert any("not validated" in warning for warning in artifact.warnings)


def test_valid_wgsl_is_not_blamed_for_a_gap_in_naga(write, needs_dawn):
    text = """
        var<workgroup> shared_value: u32;
        const PACKED = pack2x16float(vec2(1.0));
        @compute @workgroup_size(1) fn main() {
            shared_value = PACKED;
        }"""
    error = failure(write("k.wgsl", text), kind=UnsupportedError)
    assert (error.line, "this is valid WGSL" in error.message) == (2, True)


def test_atomic_counters_become_a_buffer_on_opengl_too(write):
    text = """
        #version 430
        layout(local_size_x = 4) in;
        layout(binding = 0) uniform atomic_uint next;
        layout(binding = 1) buffer Y { uint y[]; };
        void main() { y[atomicCounterIncrement(next)] = 1u; }"""
    bind = {"y": np.zeros(5, np.uint32), "next": np.ones(1, np.uint32)}
    got = sk.run_kernel(write("k.comp", text).path, groups=1, bind=bind, backend="opengl")
    assert (got["y"].tolist(), got["next"].tolist()) == ([0, 1, 1, 1, 1], [5])


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_prebuilt_spirv_keeps_the_lines_of_its_source(glsl, write, flag):
    source = glsl("layout(binding = 0) buffer Y { float y[]; };\nvoid main() {\ny[0] *= y[1];\n}")
    programs.run("glslang", ["-V", flag, source.path.name, "-o", "k.spv"], cwd=source.path.parent)
    prebuilt = write("k.spv", source.path.with_name("k.spv").read_bytes())
    code = graph.body(binary.read(build(prebuilt, "sim").files[".spv"]))
    (place,) = (inst.location for inst in code if inst.op == "FMul")
    assert (place.file, place.line) == (str(source.path), 5)
    assert all(build(prebuilt, target).files for target in ("spirv", "wgsl-naga", "glsl"))


def test_a_slang_module_of_several_files(write):
    write("parts/half.slang", "implementing maths;\npublic float halve(float x) { return x / 2; }")
    write("maths.slang", "module maths;\n__include parts.half;")
    write("store.slang", "implementing kernel;\nRWStructuredBuffer<float> y;")
    text = """
        module kernel;
        import maths;
        __include store;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { y[0] = halve(y[0]); }"""
    bind = {"y": np.full(1, 3, np.float32)}
    assert sk.run_kernel(write("kernel.slang", text).path, groups=1, bind=bind)["y"] == 1.5


def test_hlsl_registers_of_different_kinds_are_different_bindings(write, run):
    text = """
        cbuffer Params : register(b0) { float scale; };
        StructuredBuffer<float> x : register(t0);
        RWStructuredBuffer<float> y : register(u0);
        RWStructuredBuffer<float> z : register(u1);
        [shader("compute")] [numthreads(1, 1, 1)]
        void main() { y[0] = scale * x[0]; z[0] = -x[0]; }"""
    source = write("k.slang", text)
    bind = {"x": np.float32([3]), "y": np.float32([0]), "z": np.float32([0])}
    after = run(source, bind | {"Params": {"scale": 2}})
    assert [after[name][0] for name in "xyz"] == [3, 6, -3]
    assert "t0 is at binding 2 and u0 at 4" in build(source, "spirv").warnings[0]


def test_a_capability_newer_than_the_validator_is_no_fault_of_the_shader(write, glsl):
    module = binary.read(build(glsl("void main() {}"), "spirv").files[".spv"])
    module.capabilities.append(Instruction("Capability", [60_000]))
    with pytest.raises(UnsupportedError, match="lacks capability 60000"):
        build(write("k.spv", binary.write(module)), "spirv")
