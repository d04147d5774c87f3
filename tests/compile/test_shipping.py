"""A host that has only the exported files and their reflection gets what `validate` ran."""

import json
import re

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import Unit, build, compile_units
from shaderkit.errors import UnsupportedError
from shaderkit.model.source import Source
from support import REPOSITORY

FILL = {
    "fill.wgsl": """
        override WG = 32u;
        @id(5) override VALUE = 1u;
        override TWICE = 2 * WG;
        var<workgroup> tile: array<u32, TWICE>;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(WG) fn main(@builtin(local_invocation_index) i: u32) {
            tile[WG + i] = VALUE;
            y[i] = tile[WG + i] + TWICE;
        }""",
    "fill.comp": """
        layout(local_size_x_id = 0) in;
        layout(constant_id = 0) const uint WG = 1;
        layout(constant_id = 5) const uint VALUE = 1;
        const uint TWICE = 2 * WG;
        shared uint tile[TWICE];
        layout(binding = 0) buffer Y { uint y[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            tile[WG + i] = VALUE;
            y[i] = tile[WG + i] + TWICE;
        }""",
}
SPEC = """
    import shaderkit as sk

    @sk.kernel("{source}", name="fill")
    def spec(case):
        y = case.output(128, "uint32")
        case.dispatch(groups=1, bind={{"y": y}}, constants={{"WG": 128, 5: 7}})
        case.expect(y, lambda: [263] * 128)"""
TWO_ENTRIES = """
    override WG = 32u;
    override ADD = false;
    override BIAS = 0.0;
    @group(0) @binding(0) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(WG) fn first() { y[0] = select(0, y[0], ADD) + 1; }
    @compute @workgroup_size(1) fn second() { y[0] += BIAS; }"""


def sections(folder, name):
    return json.loads((folder / f"{name}.json").read_text())["targets"]


def run_hlsl(path, code, bind, **options):
    """Slang reads HLSL, and the simulator checks every access."""
    path.write_bytes(code)
    return sk.run_kernel(path, groups=1, bind=bind, backend="sim", **options)


@pytest.mark.parametrize("source", FILL)
def test_a_spec_s_constants_are_in_every_target(project, source):
    project.write(f"shaders/{source}", FILL[source])
    project.write("shaders/fill_spec.py", SPEC.format(source=source))
    targets = [f"-t{name}" for name in ("wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl")]
    assert project.run("compile", *targets).code == 0
    out = project.root / "build/shaders"
    for target, section in sections(out, "fill").items():
        (entry,) = section["entry_points"]
        assert (entry["workgroup_size"], entry["workgroup_bytes"]) == ([128, 1, 1], 1024)
        values = {c["name"]: c["value" if c["fixed"] else "default"] for c in section["constants"]}
        assert (values["WG"], values["VALUE"]) == (128, 7)
        file = out / entry["file"]
        if target == "msl":
            assert "threads_per_threadgroup(128)" in file.read_text()
            continue
        if target == "hlsl":
            file = project.write("hlsl.slang", file.read_text())
        bind = {(0, 0): np.zeros(128, np.uint32)}
        got = sk.run_kernel(file, entry=entry["symbol"], groups=1, bind=bind, backend="vulkan")
        assert got[0, 0].tolist() == [263] * 128, target
    assert project.run("compile", "--check", *targets).code == 0


def test_passes_with_different_constants_share_a_file_and_are_each_listed(write, tmp_path):
    source, out = write("two.wgsl", TWO_ENTRIES), tmp_path / "out"
    passes = [("first", {"WG": 64}), ("first", {"WG": 128, "ADD": 1}), ("second", {"BIAS": 3})]
    units = [Unit("two", source, {}, constants, {}, [entry]) for entry, constants in passes]
    assert [r.result.status for r in compile_units(units, ["wgsl"], out, check=False)] == ["pass"]
    section = sections(out, "two")["wgsl"]
    assert [c["default"] for c in section["constants"]] == [64, False, 3]  # a pass relies on ADD's
    assert section["entry_points"][0]["workgroup_size"] == [64, 1, 1]
    assert [list(each.values())[:3] for each in section["specializations"]] == [
        ["first", {"WG": 64}, [64, 1, 1]],
        ["first", {"WG": 128, "ADD": True}, [128, 1, 1]],
        ["second", {"BIAS": 3}, [1, 1, 1]],
    ]
    shipped = build(Source(out / "two.wgsl"), "wgsl")
    assert [constant.default for constant in shipped.constants] == [64, False, 3]
    (result,) = (each.result for each in compile_units(units[::2], ["wgsl"], out, check=True))
    assert "two.json is stale" in result.reason


def test_a_default_that_one_pass_runs_with_stays(write, tmp_path):
    source, out = write("two.wgsl", TWO_ENTRIES), tmp_path / "out"
    units = [Unit("two", source, {}, {"WG": size}, {}, ["first"]) for size in (64, 32)]
    list(compile_units(units, ["wgsl"], out, check=False))
    assert sections(out, "two")["wgsl"]["entry_points"][0]["workgroup_size"] == [32, 1, 1]
    assert build(Source(out / "two.wgsl"), "wgsl").constants[0].default == 32


NATIVE = """
    enable f16;
    struct Tail { count: atomic<u32>, rest: array<u32> }
    @group(0) @binding(4) var<storage, read_write> y: array<f32>;
    @group(0) @binding(3) var<uniform> limit: vec2u;
    @group(0) @binding(0) var<storage> x: array<f16>;
    @group(1) @binding(0) var<storage, read_write> tail: Tail;
    var<workgroup> tile: array<f32, 4>;
    @compute @workgroup_size(2, 2)
    fn main(@builtin(local_invocation_index) i: u32, @builtin(num_workgroups) groups: vec3u) {
        tile[i] = f32(x[i] * 2);
        workgroupBarrier();
        let picked = select(vec2(0.0), vec2(10.0, 100.0), vec2(i) >= limit);
        y[i] = tile[3 - i] + picked.x + picked.y + f32(groups.x * LENGTH);
        atomicAdd(&tail.count, u32(-7 % i32(i + 1) + 3));
    }"""


def test_hlsl_states_its_options_and_computes_the_same(write, tmp_path):
    source = write("k.wgsl", NATIVE, defines={"LENGTH": "arrayLength(&y)"})
    list(compile_units([Unit("k", source)], ["hlsl"], tmp_path / "out", check=False))
    options = sections(tmp_path / "out", "k")["hlsl"]["compiler_options"]
    assert options == ["-T", "cs_6_2", "-HV", "2018", "-enable-16bit-types"]
    code = (tmp_path / "out/k.hlsl").read_text()
    assert f"// dxc {' '.join(options)} -E main\n" in code
    stated = re.findall(r"// (register\(.*\)): (\w+)", code.replace(", space0", ""))
    assert len(stated) == 5
    assert all(f" {name} : {register}" in code for register, name in stated)
    bind = {
        "y": np.zeros(4, np.float32),
        "x": np.float16([1, 2, 3, 4]),
        "tail": np.zeros(2, np.uint32),
        "limit": np.uint32([1, 3, 0, 0]),
        "num_workgroups": np.uint32([1, 1, 1, 0]),
    }
    got = run_hlsl(tmp_path / "back.slang", code.encode(), bind)
    assert (got["y"].tolist(), got["tail"][0]) == ([12, 20, 18, 116], 7)


def test_hlsl_keeps_layouts_and_control_flow(glsl, tmp_path):
    source = glsl(
        """
        struct Cell { vec3 v; uint n; mat2x3 m; };
        layout(binding = 0) buffer Cells { Cell cells[]; } data;
        shared uint total;
        void main() {
            uint i = gl_LocalInvocationIndex;
            if (i == 0) total = 0;
            barrier();
            for (uint turn = 0; turn < 3; turn++) {
                switch (i + turn) {
                    default: case 0: continue;
                    case 1: atomicAdd(total, 10);
                    case 2: break;
                }
                atomicAdd(total, 1);
            }
            barrier();
            Cell cell = data.cells[i];
            data.cells[i] = Cell(cell.m * cell.v.xy, total, cell.m * 2);
        }""",
        size=2,
    )
    bind = {"data": np.arange(24, dtype=np.float32)}
    expected = sk.run_kernel(source.path, groups=1, bind=bind, backend="sim")["data"]
    got = run_hlsl(tmp_path / "back.slang", build(source, "hlsl").files[".hlsl"], bind)["data"]
    assert got.tobytes() == expected.tobytes()
    assert (got[:3].tolist(), got.view(np.uint32)[3]) == ([8, 9, 10], 24)


def test_hlsl_has_wgsl_s_functions_and_room_for_any_name(write, tmp_path):
    text = """
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        struct S { x: f32 }
        fn ConstructS(x: f32) -> f32 { return 2 * x; }
        @compute @workgroup_size(1) fn main() {
            let s = S(y[0]);
            var GL_core_profile = ConstructS(s.x);
            y[0] = 1 / atanh(s.x);
            y[1] = unpack4x8snorm(u32(256 * s.x)).x;
            y[2] = smoothstep(2.0, 0.0, s.x);
            y[3] = clamp(3.0, GL_core_profile, s.x);
        }"""
    source, bind = write("k.wgsl", text), {(0, 0): np.float32([0.5, 0, 0, 0])}
    for target, name in (("hlsl", "back.hlsl"), ("glsl", "back.comp"), ("spirv", "back.spv")):
        (code,) = build(source, target).files.values()
        got = run_hlsl(tmp_path / name, code, bind)[0, 0]
        assert got.tolist() == pytest.approx([1 / np.arctanh(0.5), -1, 0.84375, 0.5]), target


def test_hlsl_keeps_the_sign_of_64_bits(write, tmp_path):
    text = """
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let x = u64(y[0]) << 33u;
            y[0] = u32(-bitcast<i64>(x) >> 63u);
            y[1] = u32(bitcast<u64>(-bitcast<i64>(x)) >> 63u);
            y[2] = u32(bitcast<RESULT>(x) != 0);
        }"""
    code = build(write("k.wgsl", text, defines={"RESULT": "i64"}), "hlsl").files[".hlsl"]
    got = run_hlsl(tmp_path / "back.hlsl", code, {"y": np.ones(3, np.uint32)})["y"]
    assert got.tolist() == [0xFFFFFFFF, 1, 1]
    with pytest.raises(UnsupportedError, match=r"k.wgsl:6: .* 64-bit float"):
        build(write("k.wgsl", text, defines={"RESULT": "f64"}), "hlsl")


def test_hlsl_has_float_signs_and_keeps_stores_to_matrices_of_two_rows(glsl, tmp_path):
    source = glsl("""
        struct S { mat2 m; mat3x2 list[2]; };
        layout(binding = 0) buffer Data { S s; vec4 signs; } data;
        shared S held;
        void bump(inout mat2 m) { m[1][0] += 10; }
        void main() {
            S t = data.s;
            int one = int(t.m[0][1]);
            t.m[one][one] = 5;
            bump(t.m);
            t.list[one][one] = t.m * vec2(1, 2);
            t.list[0] = transpose(t.m) * t.list[0];
            held = t;
            held.list[one][2][one] = determinant(t.m);
            data.s = held;
            data.signs = sign(vec4(-3, 0, 7, 1) * one) / vec4(1, 1, 1, 2 * sign(t.m[1][1]));
        }""")
    bind = {"data": np.arange(20, dtype=np.float32)}
    got = run_hlsl(tmp_path / "back.slang", build(source, "hlsl").files[".hlsl"], bind)["data"]
    assert got[:16].tolist() == [0, 1, 12, 5, 5, 73, 7, 107, 9, 141, 10, 11, 24, 11, 14, -12]
    assert got[16:].tolist() == [-1, 0, 1, 0.5]


@pytest.mark.parametrize(
    "kernel", ["softmax/softmax.wgsl", "rmsnorm/rmsnorm.wgsl", "nf4/matvec.wgsl"]
)
def test_slang_reads_the_library_s_hlsl(write, kernel):
    artifact = build(Source(REPOSITORY / "shaders" / kernel), "hlsl")
    again = build(write("back.slang", artifact.files[".hlsl"]), "sim")
    sizes = [(entry.symbol, entry.workgroup_size) for entry in artifact.entry_points]
    assert [(entry.name, entry.workgroup_size) for entry in again.entry_points] == sizes


def kernel_arguments(code):
    return re.search(r"kernel void \w+\(\n(.*?)\n\) \{", code, re.DOTALL)[1].splitlines()


@pytest.mark.parametrize("length", ["arrayLength(&tail.rest) + arrayLength(&y)", "4"])
def test_every_argument_of_a_metal_kernel_is_in_the_reflection(write, tmp_path, length):
    source = write("k.wgsl", NATIVE, defines={"LENGTH": f"({length})"})
    list(compile_units([Unit("k", source)], ["msl"], tmp_path / "out", check=False))
    section, code = sections(tmp_path / "out", "k")["msl"], (tmp_path / "out/k.metal").read_text()
    assert all("[[" in argument for argument in kernel_arguments(code))
    assert re.search(r"\) \{\n    threadgroup \w+ tile;", code)
    indices = {each["names"][0]: each["slots"][0]["binding"] for each in section["resources"]}
    bound = {
        name: int(i) for name, i in re.findall(r"(\w+?)(?:_\d_buffer)? \[\[buffer\((\d)", code)
    }
    if length == "4":
        assert (bound, "buffer_sizes" in section, "ufferSizes" in code) == (indices, False, False)
        return
    sizes = section["buffer_sizes"]
    assert bound == indices | {"_buffer_sizes": sizes["binding"]}
    members = re.findall(r"uint (size\d+);", code)
    read = re.findall(r"_buffer_sizes\.(size\d+) - (\d)", code)  # less the array's offset
    assert {sizes["buffers"][members.index(member)]: offset for member, offset in read} == {
        indices["tail"]: "4",
        indices["y"]: "0",
    }


def test_more_buffers_than_metal_binds(glsl):
    source = glsl("layout(binding = 0) buffer B { uint n; } b[32]; void main() { b[b[0].n].n++; }")
    with pytest.raises(UnsupportedError, match="it needs 32 buffers, and Metal binds 31"):
        build(source, "msl")


def test_metal_retries_a_compare_exchange_that_fails_spuriously(glsl):
    source = glsl(
        "layout(binding = 0) buffer B { uint n; }; void main() { atomicCompSwap(n, 0, 1); }"
    )
    code = build(source, "msl").files[".metal"].decode()
    attempts = code.count("metal::atomic_compare_exchange_weak_explicit")
    assert attempts == code.count("} while (!swapped && cmp == expected);") > 0


def test_a_ballot_in_metal_has_64_lanes(glsl):
    text = "layout(binding = 0) buffer B { uvec4 n; }; void main() { n = subgroupBallot(n.x > 1); }"
    code = build(glsl(text, extensions=["KHR_shader_subgroup_ballot"]), "msl").files[".metal"]
    assert re.search(rb"uint4\(as_type<metal::uint2>\(.*simd_ballot.*\), 0, 0\);", code)
