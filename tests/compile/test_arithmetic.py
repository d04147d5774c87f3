"""Operations that are spelled out for WGSL and GLSL give the right values on a device."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.spirv import binary, graph

EDGES = np.array([0, 1, 2, 0xFFFF, 0x10000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF], np.uint32)
A, B = (grid.ravel() for grid in np.meshgrid(EDGES, EDGES))


def test_extended_multiply_and_carry(glsl, run):
    source = glsl(
        """
        layout(binding = 0) readonly buffer A { uint a[]; };
        layout(binding = 1) readonly buffer B { uint b[]; };
        layout(binding = 2) writeonly buffer Y { uvec4 y[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, high, low, carry, borrow;
            int signed_high, signed_low;
            umulExtended(a[i], b[i], high, low);
            imulExtended(int(a[i]), int(b[i]), signed_high, signed_low);
            uint sum = uaddCarry(a[i], b[i], carry), difference = usubBorrow(a[i], b[i], borrow);
            y[2 * i] = uvec4(high, low, signed_high, signed_low);
            y[2 * i + 1] = uvec4(sum, carry, difference, borrow);
        }""",
        size=64,
    )
    got = run(source, {"a": A, "b": B, "y": np.zeros((64, 8), np.uint32)})["y"]
    product = A.astype(np.uint64) * B
    signed = A.view(np.int32).astype(np.int64) * B.view(np.int32)
    columns = (product >> 32, product, signed >> 32, signed, A + B, A + B < A, A - B, A < B)
    np.testing.assert_array_equal(got.T, [column.astype(np.uint32) for column in columns])


DIVIDENDS = np.array([7, -7, 7, -7, 2**30 + 1, -(2**30) - 1, 0, 6], np.int32)
DIVISORS = np.array([3, 3, -3, -3, 7, 7, -5, -3], np.int32)


def test_wgsl_remainder_takes_the_sign_of_the_dividend(write, run):
    source = write(
        "rem.wgsl",
        """
        @group(0) @binding(0) var<storage, read_write> a: array<i32>;
        @group(0) @binding(1) var<storage> b: array<i32>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            a[i] = a[i] % b[i];
        }""",
    )
    got = run(source, {"a": DIVIDENDS, "b": DIVISORS})["a"]
    np.testing.assert_array_equal(got, np.fmod(DIVIDENDS, DIVISORS))


def test_glsl_modulo_is_exact_past_what_a_float_holds(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer A { int a[]; };
        layout(binding = 1) buffer B { int b[]; };
        void main() { a[gl_LocalInvocationIndex] %= b[gl_LocalInvocationIndex]; }""",
        size=8,
    )
    got = run(source, {"a": DIVIDENDS, "b": DIVISORS})["a"]
    np.testing.assert_array_equal(got, DIVIDENDS % DIVISORS)


def test_infinities_and_the_largest_float(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer Y { float y[]; };
        float lowest = -1.0 / 0.0;
        void main() {
            const vec2 both = vec2(1.0 / 0.0, uintBitsToFloat(0xff800000u));
            y[0] = lowest;
            y[1] = both[int(y[1])];
            y[2] = y[2] == 0.0 ? -3.402823466e+38 : 1.0;
            y[3] = 3.402823466e+38;
        }""")
    largest = np.finfo(np.float32).max
    got = run(source, {"y": np.zeros(4, np.float32)})["y"]
    assert got.tolist() == [-np.inf, np.inf, -largest, largest]


def test_isnan_and_isinf(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer X { vec4 x; };
        layout(binding = 1) buffer Y { uvec4 y; };
        void main() { y = uvec4(isnan(x)) + 2u * uvec4(isinf(x)) + 4u * uint(isnan(x.x)); }""")
    x = np.array([np.nan, np.inf, -np.inf, 3e38], np.float32)
    assert run(source, {"x": x, "y": np.zeros(4, np.uint32)})["y"].tolist() == [5, 6, 6, 4]


def test_modf_and_frexp(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer X { vec4 x[]; };
        void main() {
            vec4 whole;
            ivec4 power;
            x[1] = modf(x[0], whole);
            x[2] = whole;
            x[3] = frexp(x[0], power);
            x[4] = vec4(power);
        }""")
    x = np.zeros((5, 4), np.float32)
    x[0] = [-2.75, 0.0, 1000.5, 0.125]
    np.testing.assert_array_equal(run(source, {"x": x})["x"][1:], [*np.modf(x[0]), *np.frexp(x[0])])


def test_operations_whose_signedness_differs_from_their_operands(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer X { int x[]; };
        void main() {
            uint u = uint(x[0]);
            x[1] = findMSB(u);
            x[2] = findMSB(x[0]);
            x[3] = bitCount(u) + 100 * findLSB(u);
            x[4] = bitfieldExtract(x[0], 2, 5);
            x[5] = int(bitfieldExtract(u, 2, 5));
            x[6] = x[0] >> (u & 3u) + 1u;
            x[7] = int(u >> x[1]);
        }""")
    got = run(source, {"x": np.array([-24, *[0] * 7], np.int32)})["x"]
    assert got.tolist() == [-24, 31, 4, 328, -6, 26, -12, 1]


def test_what_wgsl_would_refuse_to_evaluate(glsl, run):
    source = glsl("""
        layout(constant_id = 0) const uint N = 0;
        layout(constant_id = 1) const uint KEPT = 0;
        layout(binding = 0) buffer X { uint x[]; };
        shared uint few[N + 2];
        void main() {
            few[0] = 5;
            if (N > 0) x[0] = x[0] / N + (x[0] << N + 40) + few[N + 7];
            if (KEPT > 0) x[0] = x[0] % KEPT + clamp(x[0], 9u, KEPT);
            x[1] = KEPT - 1 + few[0];
            x[2] = uint(float(N) * 2.0) - 1;
        }""")
    assert run(source, {"x": np.full(3, 9, np.uint32)})["x"].tolist() == [9, 4, 0xFFFFFFFF]


@pytest.mark.usefixtures("recent_glslang")
def test_integer_dot_products(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer X { int x[]; };
        void main() {
            x[2] = dotPacked4x8EXT(x[0], x[1]);
            x[3] = int(dotPacked4x8EXT(uint(x[0]), uint(x[1])));
            x[4] = dotPacked4x8EXT(x[0], uint(x[1]));
            x[5] = dotPacked4x8AccSatEXT(x[0], x[0], x[5]);
        }""",
        extensions=["EXT_integer_dot_product"],
    )
    a, b = np.array([[-128, 127, -1, 5], [-128, -3, 100, 7]], np.int8)
    x = np.array([a.view(np.int32)[0], b.view(np.int32)[0], 0, 0, 0, 2**31 - 9], np.int32)
    signed, unsigned = (np.array([a, b]).view(kind).astype(int) for kind in (np.int8, np.uint8))
    dots = [signed[0] @ signed[1], unsigned[0] @ unsigned[1], signed[0] @ unsigned[1], 2**31 - 1]
    assert run(source, {"x": x})["x"][2:].tolist() == dots


def test_wgsl_packed_dot_and_vector_logic(write, run):
    source = write(
        "dot.wgsl",
        """
        requires packed_4x8_integer_dot_product;
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let v = vec2(x[0], x[1]);
            x[2] = u32(dot4I8Packed(x[0], x[1]));
            let between = (v > vec2(9u)) & (v < vec2(0x1000u));
            x[3] = dot(vec2<u32>(between | (v == vec2(1u))), vec2(1, 2));
            x[4] = pack4xU8(unpack4xU8(x[0]).wzyx);
        }""",
    )
    got = run(source, {"x": np.array([0x01FF0203, 0x0105, 0, 0, 0], np.uint32)})["x"]
    assert got[2:].tolist() == [17, 2, 0x0302FF01]


def test_matrices(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer M { mat2 m; mat2 outer; };
        void main() { outer = outerProduct(m[0], m[1]); m = inverse(m); }""")
    got = run(source, {"M": np.array([[1, 2], [3, 4], [0, 0], [0, 0]], np.float32)})["M"]
    assert got.tolist() == [[-2, 1], [1.5, -0.5], [3, 6], [4, 8]]


def test_wgsl_bitcasts_of_16_bit_floats(write, run):
    source = write(
        "halves.wgsl",
        """
        enable f16;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let two = bitcast<vec2<f16>>(y[0]);
            y[0] = bitcast<u32>(vec2h(two.y, bitcast<vec4h>(vec2(y[0], y[1])).w));
        }""",
    )
    got = run(source, {"y": np.array([0x3C004000, 0xC2000000], np.uint32)})["y"]
    assert got[0] == 0xC2003C00


def test_geometry_of_scalars(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer Y { vec4 y; };
        void main() {
            y = vec4(normalize(y.x), reflect(y.x, y.y), faceforward(y.z, y.y, y.w),
                     refract(-y.y, y.y, 0.5));
        }""")
    got = run(source, {"y": np.array([-4, 1, 3, 2], np.float32)})["y"]
    np.testing.assert_allclose(got, [-1, 4, -3, -1], rtol=1e-6)


def test_wgsl_shifts_wrap_their_count(write, run):
    text = """
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() { y[0] = (y[0] << y[1]) >> 1u; }"""
    source = write("k.wgsl", text)
    assert run(source, {"y": np.array([3, 34], np.uint32)})["y"][0] == 6
    # Mesa wraps of its own accord, so look for the mask too.
    code = graph.body(binary.read(build(source, "spirv").files[".spv"]))
    assert [inst.op for inst in code].count("BitwiseAnd") == 1
    assert build(source, "glsl").files[".main.glsl"].count(b"& 31u") == 1
    assert build(source, "wgsl-naga").files[".naga.wgsl"].count(b"& 31u") == 1


def test_atomic_subtraction_of_a_negation(write, run):
    text = """
        @group(0) @binding(0) var<storage, read_write> total: atomic<i32>;
        @group(0) @binding(1) var<storage> x: i32;
        @compute @workgroup_size(1) fn main() { atomicSub(&total, -x); atomicSub(&total, -100); }"""
    bind = {"total": np.zeros(1, np.int32), "x": np.full(1, 5, np.int32)}
    assert run(write("k.wgsl", text), bind)["total"].tolist() == [105]


@pytest.mark.parametrize(
    ("op", "expected"),
    [("FUnordNotEqual", [1, 0, 1]), ("FOrdNotEqual", [0, 0, 1]), ("FUnordEqual", [1, 1, 0])],
)
def test_equality_of_nan_survives_translation(glsl, write, op, expected):
    source = glsl("""
        layout(binding = 0) buffer Y { vec4 a, b; };
        void main() { a = vec4(notEqual(a, b)); }""")
    module = binary.read(build(source, "spirv").files[".spv"])
    for inst in graph.body(module):
        inst.op = op if inst.op == "FUnordNotEqual" else inst.op
    path = write("k.spv", binary.write(module)).path
    bind = {"Y": np.float32([np.nan, 1, 2, 0, 1, 1, 1, 0])}
    got = sk.run_kernel(path, groups=1, bind=bind, backend="wgpu")["Y"]
    assert got[:3].tolist() == expected
