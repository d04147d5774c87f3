"""Every byte of every buffer stays where the source put it, on every target."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.errors import SpecError, UnsupportedError
from shaderkit.spirv import binary
from shaderkit.toolchain import programs

NARROW = [
    "EXT_shader_explicit_arithmetic_types",
    "EXT_shader_8bit_storage",
    "EXT_shader_16bit_storage",
]


def zeros(count, dtype=np.float32):
    return np.zeros(count, dtype)


def test_push_constants_of_any_layout(glsl, run):
    source = glsl("""
        struct Pair { float a; uint b; };
        layout(push_constant) uniform Push {
            layout(offset = 4) uint which;
            float list[3];
            Pair pair;
            bool flag;
            mat2 square;
            layout(row_major) mat2x3 rows;
            vec3 last;
        } p;
        layout(binding = 0) writeonly buffer Y { float y[]; };
        void main() {
            y[0] = p.list[p.which];
            y[1] = p.pair.a + p.pair.b;
            y[2] = p.flag ? p.square[1][0] : -1.0;
            y[3] = p.rows[1][p.which];
            y[4] = (p.rows * vec2(1, 10)).y;
            y[5] = p.last[p.which];
        }""")
    push = {"which": 2, "list": [1, 2, 3], "pair": {"a": 0.5, "b": 4}, "flag": True}
    push |= {"square": [[5, 6], [7, 8]], "rows": [[1, 2, 3], [4, 5, 6]], "last": [7, 8, 9]}
    assert run(source, {"p": push, "y": zeros(6)})["y"].tolist() == [3, 4.5, 7, 6, 52, 9]


def test_wgsl_offsets_and_uniform_matrices(write, run):
    source = write(
        "odd.wgsl",
        """
        struct Item { @size(12) a: u32, @align(32) b: vec2f }
        struct Params { n: u32, m: mat3x2f, @size(48) k: f32 }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        @group(1) @binding(40) var<uniform> params: Params;
        @group(1) @binding(1) var<uniform> bare: mat2x2f;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            items[i] = Item(arrayLength(&items) + params.n, params.m[i + 1] * params.k + bare[i]);
        }""",
    )
    params = {"n": 5, "m": [[1, 2], [3, 4], [5, 6]], "k": 2}
    got = run(source, {"items": zeros((2, 16)), "params": params, "bare": [[0, 1], [2, 3]]})[
        "items"
    ]
    assert got.view(np.uint32)[:, 0].tolist() == [7, 7]
    assert got[:, 8:10].tolist() == [[6, 9], [12, 15]]


@pytest.mark.parametrize(
    ("members", "least"),
    [
        ("@align(16) n: u32, rest: array<u32>", 16),
        ("n: u32, @align(32) rest: Words", 64),
        ("@size(20) n: u32, rest: array<u32>", 24),
        ("n: u32, rest: array<u32, 1>, @align(64) more: array<array<u32, 2>>", 128),
    ],
)
def test_an_aligned_struct_that_ends_in_a_runtime_sized_array(write, run, members, least):
    source = write(
        "k.wgsl",
        f"""
        alias Words = array<u32>;
        struct Held {{ {members} }}
        @group(0) @binding(0) var<storage, read_write> y: Held;
        @compute @workgroup_size(1) fn main() {{ y.n = 7u + y.rest[0]; }}""",
    )
    assert [each.min_size for each in build(source, "wgsl").resources] == [least]
    assert run(source, {"y": np.zeros(least // 4, np.uint32)})["y"][0] == 7


@pytest.mark.parametrize("space", ["immediate", "push_constant"])
def test_wgsl_push_constants(write, run, space):
    source = write(
        "push.wgsl",
        f"""
        struct Push {{ scale: f32, list: array<f32, 2> }}
        var<{space}> push: Push;
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {{
            y[i] = push.scale * push.list[i];
        }}""",
    )
    assert run(source, {"push": {"scale": 2, "list": [3, 4]}, "y": zeros(2)})["y"].tolist() == [
        6,
        8,
    ]


def test_scalar_layout(glsl, run):
    source = glsl(
        """
        layout(binding = 0, scalar) buffer V { uint n; vec3 v[]; };
        void main() { v[1] = v[0].zyx + v.length(); }""",
        extensions=["EXT_scalar_block_layout"],
    )
    got = run(source, {"V": np.arange(7, dtype=np.float32)})["V"]
    assert got.tolist() == [0, 1, 2, 3, 5, 4, 3]


def test_one_binding_under_several_types(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer Floats { float floats[]; };
        layout(binding = 0) readonly buffer Vectors { vec4 vectors[]; };
        layout(binding = 0) buffer Bits { int bits[]; };
        void main() {
            floats[4] = dot(vectors[0], vec4(1));
            bits[5] = bits[1] | int(0x80000000);
        }""")
    got = run(source, {"vectors": np.arange(8, dtype=np.float32)})["vectors"]
    assert got.tolist() == [0, 1, 2, 3, 6, -1, 6, 7]


def test_invocations_store_neighbouring_bytes(glsl, run):
    source = glsl(
        """
        layout(binding = 0) readonly buffer X { int8_t x[]; };
        layout(binding = 1) buffer Y { uint8_t y[]; };
        layout(binding = 2) buffer Z { int16_t z[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            if (i < 125) {
                y[i] = uint8_t(x[i]) * uint8_t(3) >> 1;
                z[i] = int16_t(x[i]) * int16_t(300) / int16_t(7);
            }
        }""",
        size=32,
        extensions=NARROW,
    )
    x = np.arange(-128, 128, 2).astype(np.int8)
    bind = {"x": x, "y": np.full(128, 0xAA, np.uint8), "z": np.full(128, -2, np.int16)}
    got = run(source, bind, groups=4)
    wrapped = x[:125].astype(np.int16) * np.int16(300)
    assert got["y"].tolist() == [*(x[:125].view(np.uint8) * np.uint8(3) >> 1), 0xAA, 0xAA, 0xAA]
    assert got["z"].tolist() == [*np.trunc(wrapped / 7), -2, -2, -2]


def test_blocks_of_18_bytes_with_16_bit_floats(glsl, run):
    source = glsl(
        """
        struct Block { float16_t scale; uint8_t codes[16]; };
        layout(binding = 0) readonly buffer Blocks { Block blocks[]; };
        layout(binding = 1) buffer Copies { Block copies[]; };
        layout(binding = 2) buffer Y { f16vec2 y[]; };
        shared float16_t scales[4];
        void main() {
            uint i = gl_LocalInvocationIndex;
            Block block = blocks[i];
            scales[i] = block.scale;
            copies[3 - i] = block;
            y[i] = f16vec2(float(scales[i]) * vec2(block.codes[i], blocks[i].codes[15]));
        }""",
        size=4,
        extensions=NARROW,
    )
    blocks = np.zeros(4, [("scale", "f2"), ("codes", "u1", 16)])
    blocks["scale"], blocks["codes"] = [0.5, -2, 4, 0.25], np.arange(64).reshape(4, 16) * 3
    raw = blocks.view(np.uint8)
    got = run(source, {"blocks": raw, "copies": np.zeros_like(raw), "y": zeros((4, 2), np.float16)})
    codes = np.stack([blocks["codes"].diagonal(), blocks["codes"][:, 15]], axis=1)
    np.testing.assert_array_equal(got["copies"], blocks[::-1].copy().view(np.uint8))
    np.testing.assert_array_equal(got["y"], blocks["scale"][:, None] * codes)


def test_bitcasts_between_widths(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer X { uint x[]; };
        void main() {
            x[1] = pack32(unpack8(x[0]).wzyx);
            x[2] = uint(int(unpack8(int(x[0])).w));
            x[3] = packFloat2x16(unpackFloat2x16(x[0]).yx);
            x[4] = uint(float16BitsToUint16(float16_t(uintBitsToFloat(x[4]))));
        }""",
        extensions=NARROW,
    )
    got = run(source, {"x": np.array([0xC2013C04, 0, 0, 0, 0x40000000], np.uint32)})["x"]
    assert got[1:].tolist() == [0x043C01C2, 0xFFFFFFC2, 0x3C04C201, 0x4000]


HALVES = """
    enable f16;
    @group(0) @binding(0) var<storage, read_write> x: array<f16>;
    @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) {
        x[i] = RESULT;
    }"""


def test_wgsl_16_bit_storage_needs_no_16_bit_arithmetic(write, run):
    source = write("half.wgsl", HALVES, defines={"RESULT": "f16(f32(x[i]) * 2.5)"})
    assert run(source, {"x": np.arange(4, dtype=np.float16)})["x"].tolist() == [0, 2.5, 5, 3]


def test_16_bit_arithmetic_is_native_or_refused(write):
    source = write("half.wgsl", HALVES, defines={"RESULT": "x[i] * x[i]"})
    got = sk.run_kernel(
        source.path, groups=1, bind={"x": np.arange(4, dtype=np.float16)}, defines=source.defines
    )
    assert got["x"].tolist() == [0, 1, 4, 3]
    with pytest.raises(UnsupportedError, match=r"half.wgsl:4: it needs f16, which the glsl target"):
        build(source, "glsl")
    with pytest.raises(UnsupportedError, match=r"half.wgsl:4: it needs f16, which this device"):
        build(source, "wgsl", features=frozenset())


def test_atomics(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer U { uint total; uint plain; uint lock; uint winners; };
        layout(binding = 1) buffer S { int least; };
        layout(binding = 1) buffer Bits { uint unused; uint most; };
        shared int local;
        void main() {
            uint i = gl_LocalInvocationIndex;
            if (i == 0) local = 0;
            barrier();
            atomicAdd(local, 2);
            atomicMin(least, 5 - int(i));
            atomicMax(most, 5u - i);
            if (atomicCompSwap(lock, 0u, i + 1u) == 0u) atomicAdd(winners, 1u);
            barrier();
            if (i == 0) { atomicAdd(total, uint(local)); plain = 7; }
        }""",
        size=32,
    )
    got = run(source, {"U": zeros(4, np.uint32), "S": zeros(2, np.int32)}, groups=3)
    assert got["U"][[0, 1, 3]].tolist() == [192, 7, 1]
    assert got["S"].tolist() == [-26, -1]


def test_float_atomics(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer Y { float y[]; };
        void main() { atomicAdd(y[gl_LocalInvocationIndex & 1], 0.5); }""",
        size=32,
        extensions=["EXT_shader_atomic_float"],
    )
    assert run(source, {"y": zeros(2)}, groups=4)["y"].tolist() == [32, 32]


def test_wgsl_compare_exchange_and_atomic_structs(write, run):
    source = write(
        "swap.wgsl",
        """
        struct Tally { most: atomic<u32>, plain: f32 }
        @group(0) @binding(0) var<storage, read_write> tally: Tally;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) i: u32) {
            var seen = atomicLoad(&tally.most);
            loop {
                let result = atomicCompareExchangeWeak(&tally.most, seen, seen + i);
                if result.exchanged { break; }
                seen = result.old_value;
            }
        }""",
    )
    assert run(source, {"tally": zeros(2, np.uint32)}, groups=2)["tally"].tolist() == [240, 0]


BINDLESS = """
    layout(binding = 0) buffer Heap { float data[]; } heap[];
    layout(binding = 0) buffer Counters { uint counts[]; } counters[];
    layout(binding = 1) readonly buffer Pair { float data[]; } pair[2];
    layout(push_constant) uniform Push { uint from; uint to; uint tally; };
    void main() {
        uint i = gl_LocalInvocationIndex;
        heap[to].data[i] = heap[from].data[i] + heap[from].data.length() + pair[1].data[i];
        atomicAdd(counters[tally].counts[0], 1u);
    }"""


def test_arrays_of_buffers(glsl, run):
    source = glsl(BINDLESS, size=2, extensions=["EXT_nonuniform_qualifier"])
    heap = [zeros(2), zeros(1, np.uint32), np.array([1, 2, 3], np.float32)]
    pair = [zeros(2), np.array([10, 20], np.float32)]
    got = run(source, {"heap": heap, "pair": pair, "Push": {"from": 2, "to": 0, "tally": 1}})
    assert [array.tolist() for array in got["heap"]] == [[14, 25], [2], [1, 2, 3]]


def test_an_unsized_array_is_native_or_takes_a_length(glsl):
    source = glsl(BINDLESS, extensions=["EXT_nonuniform_qualifier"])
    assert [slot.count for slot in build(source, "spirv").resources[0].slots] == [0]
    with pytest.raises(SpecError, match="--array-length heap=N"):
        build(source, "wgsl-naga")
    lowered = build(source, "spirv", features=frozenset(), array_lengths={(0, 0): 3})
    assert [[slot.binding for slot in r.slots] for r in lowered.resources[:2]] == [
        [0, 2, 3],
        [1, 4],
    ]
    assert not lowered.entry_points[0].needs


def test_spirv_for_a_plain_device_runs(glsl, write):
    source = glsl(
        """
        layout(binding = 0) buffer Bytes { uint8_t data[]; } bytes[2];
        layout(binding = 1) buffer Y { float16_t y[]; };
        void main() {
            uint i = gl_WorkGroupID.x;
            y[i] = float16_t(bytes[i].data[1] + uint8_t(250));
            bytes[i].data[2] = uint8_t(9);
        }""",
        extensions=NARROW,
    )
    artifact = build(source, "spirv", features=frozenset())
    assert not artifact.entry_points[0].needs
    bind = {
        (0, 0): np.arange(4, dtype=np.uint8),
        (0, 2): np.full(4, 8, np.uint8),
        "y": zeros(2, np.float16),
    }
    got = sk.run_kernel(
        write("plain.spv", artifact.files[".spv"]).path, groups=2, bind=bind, backend="vulkan"
    )
    assert got["y"].tolist() == [251, 2]
    assert got[0, 2].tolist() == [8, 8, 9, 8]


def test_opengl_style_source(write, run):
    source = write(
        "loose.comp",
        """
        #version 430
        layout(local_size_x = 2) in;
        uniform float scale;
        layout(location = 3) uniform ivec2 shift;
        layout(std140, binding = 0) uniform Bias { float bias; };
        layout(std430, binding = 0) buffer Y { float y[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            y[i] = y[i] * scale + shift[i] + bias;
        }""",
    )
    bind = {"y": np.ones(2, np.float32), "scale": 3, "shift": [10, 20], "Bias": {"bias": 0.5}}
    assert run(source, bind)["y"].tolist() == [13.5, 23.5]


def test_slang_layouts_and_entry_parameters(write, run):
    source = write(
        "params.slang",
        """
        struct Params { float2x3 m; row_major float2x3 r; float list[3]; }
        ConstantBuffer<Params> params;
        uniform uint which;
        [shader("compute")] [numthreads(1, 1, 1)]
        void first(uniform float scale, uniform RWStructuredBuffer<float> y) {
            y[0] = params.m[1][which] * scale;
            y[1] = params.r[0][which];
            y[2] = params.list[which];
        }
        RWByteAddressBuffer raw;
        [shader("compute")] [numthreads(1, 1, 1)]
        void second() { raw.Store(4, which); }""",
    )
    columns = [[1, 2], [3, 4], [5, 6]]
    params = {"m": columns, "r": columns, "list": [7, 8, 9]}
    got = run(source, {"params": params, "which": 2, "scale": 10, "y": zeros(3)}, entry="first")
    assert got["y"].tolist() == [60, 5, 9]
    got = run(source, {"which": 2, "raw": zeros(2, np.uint32)}, entry="second")
    assert got["raw"].tolist() == [0, 2]


def test_entry_points_reuse_a_binding(write, run):
    source = write(
        "two.wgsl",
        """
        @group(0) @binding(0) var<storage, read_write> input: array<u32>;
        @group(0) @binding(0) var<uniform> scale: f32;
        @group(0) @binding(1) var<storage, read_write> output: array<f32>;
        @compute @workgroup_size(1) fn pass1() { input[0] += 1; }
        @compute @workgroup_size(2) fn pass2(@builtin(local_invocation_index) i: u32) {
            output[i] = scale;
        }""",
    )
    assert run(source, {"input": zeros(1, np.uint32)}, entry="pass1")["input"].tolist() == [1]
    assert run(source, {"scale": 4, "output": zeros(2)}, entry="pass2")["output"].tolist() == [4, 4]


def test_prebuilt_spirv_with_no_names(glsl, write, run):
    source = glsl("layout(set = 1, binding = 2) buffer Y { int y[]; }; void main() { y[0] = -4; }")
    module = binary.read(build(source, "spirv").files[".spv"])
    module.names = []
    got = run(write("bare.spv", binary.write(module)), {(1, 2): zeros(1, np.int32)})
    assert got[1, 2].tolist() == [-4]


def test_spirv_that_naga_itself_wrote(write, run):
    text = """
        var<workgroup> staged: array<u32, 2>;
        @group(0) @binding(0) var<storage, read_write> y: array<u32, 2>;
        @group(0) @binding(1) var<uniform> n: u32;
        @compute @workgroup_size(1) fn main() { staged[1] = n; y = staged; }"""
    source = write("k.wgsl", text)
    programs.run("naga", ["k.wgsl", "k.spv"], cwd=source.path.parent)
    prebuilt = write("k.spv", source.path.with_suffix(".spv").read_bytes())
    assert run(prebuilt, {(0, 0): np.ones(2, np.uint32), (0, 1): 5})[0, 0].tolist() == [0, 5]


def test_wgsl_pointers_into_buffers_and_workgroup_memory(write, run):
    source = write(
        "pointers.wgsl",
        """
        requires unrestricted_pointer_parameters;
        alias Row = array<u32, 2>;
        var<workgroup> rows: array<Row, 2>;
        @group(0) @binding(0) var<storage> a: array<u32>;
        @group(0) @binding(1) var<storage> b: array<u32>;
        @group(0) @binding(2) var<storage, read_write> y: array<u32>;
        fn put(p: ptr<workgroup, u32>, value: u32) { *p += value; } // comment
        fn fill(row: ptr<workgroup, Row>, a: ptr<storage, array<u32>, read>,
                b: ptr<storage, array<u32>>,) {
            put(&(*row)[0], a[0]); // comment
            put(&row[1], (*b)[0] + arrayLength(b));
        }
        fn unused(p: ptr<uniform, u32>) {}
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            if i == 0 { fill(&rows[i], &a, &b); } else { fill(&rows[i], &b, &a); }
            workgroupBarrier();
            y[i] = 100 * rows[1 - i][0] + rows[1 - i][1];
        }""",
    )
    bind = {
        "a": np.array([1], np.uint32),
        "b": np.array([5, 0], np.uint32),
        "y": zeros(2, np.uint32),
    }
    assert run(source, bind)["y"].tolist() == [502, 107]


def test_atomics_on_parts_of_what_is_copied_whole(glsl, run):
    source = glsl(
        """
        struct Bin { uint count; float weight; };
        layout(binding = 0) buffer Bins { Bin bins[2]; };
        layout(binding = 1) buffer Sums { uvec2 sums; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            atomicAdd(sums[i & 1], i);
            atomicAdd(bins[0].count, 1u);
            if (i == 0) bins[1] = Bin(7u, 0.0);
        }""",
        size=4,
    )
    got = run(source, {"bins": zeros(4, np.uint32), "sums": zeros(2, np.uint32)})
    assert (got["bins"].tolist(), got["sums"].tolist()) == ([4, 0, 7, 0], [2, 4])


def test_any_atomics_on_workgroup_memory(glsl, run):
    source = glsl(
        """
        struct Tally { bool used; ivec2 ends; float total; };
        shared Tally tally;
        layout(binding = 0) buffer Y { vec4 y; };
        void main() {
            int i = int(gl_LocalInvocationIndex);
            if (i == 0) tally = Tally(true, ivec2(0), 0.25);
            barrier();
            atomicMin(tally.ends.x, 3 - i);
            atomicMax(tally.ends.y, 3 - i);
            atomicAdd(tally.total, 0.5);
            barrier();
            Tally copy = tally;
            if (i == 0) y = vec4(copy.used, copy.ends, copy.total);
        }""",
        size=32,
        extensions=["EXT_shader_atomic_float"],
    )
    assert run(source, {"y": zeros(4)})["y"].tolist() == [1, -28, 3, 16.25]


def test_blocks_of_workgroup_memory_alias(glsl, run):
    source = glsl(
        """
        shared Scalars { float scalars[8]; };
        shared Vectors { vec4 vectors[2]; };
        layout(binding = 0) buffer Y { vec4 y[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            scalars[i] = float(i + 1);
            barrier();
            if (i < 2) y[i] = vectors[1 - i];
        }""",
        size=8,
        extensions=["EXT_shared_memory_block"],
    )
    assert run(source, {"y": zeros(8)})["y"].tolist() == [5, 6, 7, 8, 1, 2, 3, 4]


def test_bfloat16_is_not_taken_for_a_half(write, run):
    text = """
        StructuredBuffer<BFloat16> x;
        RWStructuredBuffer<float> wide;
        RWStructuredBuffer<BFloat16> y;
        [shader("compute")] [numthreads(4, 1, 1)] void main(uint i: SV_GroupIndex) {
            y[i] = BFloat16(wide[i]);
            wide[i] = float(x[i]);
        }"""
    source = write("k.slang", text)
    x = np.array([0x3F80, 0xC020, 0x7F00, 0], np.uint16)
    ties_and_nan = np.array([0x3F808000, 0x3F818000, 0xBF808001, 0x7FFFFFFF], np.uint32)
    got = run(source, {"x": x, "wide": ties_and_nan.view(np.float32), "y": zeros(4, np.uint16)})
    assert got["wide"].tolist() == [1, -2.5, 2.0**127, 0]
    assert got["y"].tolist() == [0x3F80, 0x3F82, 0xBF81, 0x7FFF]
    assert b"SPV_KHR_bfloat16" in build(source, "spirv").files[".spv"]


def test_8_bit_floats_are_compiled_but_not_sent_to_a_driver(write):
    text = """
        StructuredBuffer<FloatE4M3> x;
        RWStructuredBuffer<float> y;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { y[0] = float(x[0]); }"""
    source = write("k.slang", text)
    assert b"SPV_EXT_float8" in build(source, "spirv").files[".spv"]
    with pytest.raises(UnsupportedError, match=r"k.slang:3: it uses 8-bit floats"):
        build(source, "spirv", features=frozenset({"storage8"}))


def test_narrow_arrays_that_are_only_copied(glsl, run):
    text = """
        struct Block { uint8_t codes[2]; uint16_t scale; };
        layout(std430, binding = 0) buffer Blocks { Block blocks[]; };
        void main() { blocks[1] = blocks[0]; }
    """
    after = run(glsl(text, extensions=NARROW), {"blocks": np.uint32([0x12345678, 0])})
    assert after["blocks"].tolist() == [0x12345678] * 2


def test_an_array_of_arrays_of_buffers_is_a_skip_at_its_declaration(glsl):
    source = glsl("""
        layout(binding = 0) buffer B { uint n; } b[2][2];
        void main() { b[b[0][0].n][1].n = 1; }""")
    with pytest.raises(
        UnsupportedError, match=r"kernel.comp:3: `b\[2\]\[2\]` is an array of arrays"
    ):
        build(source, "spirv")
