"""Each family of instructions, on seeded random operands, against the Vulkan driver."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.model.source import Source
from shaderkit.spirv import binary
from sim.harness import glsl, output, simulate, state, uints, wgsl, write

LANES = 64
seeded = settings(max_examples=8, derandomize=True, deadline=None, database=None)
seeds = given(st.integers(0, 2**32 - 1))
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = {"float16": 4e-3, "float32": 2e-6, "float64": 1e-14}
"""With the relative error that a few roundings may bring."""


def operands(dtype, seed):
    """Three rows. Integers favour the ends of their range; floats are of moderate size."""
    rng, shape = np.random.default_rng(seed), (3, LANES)
    if dtype in FLOATS:
        values = rng.normal(size=shape) * 2
        return np.where(rng.random(shape) < 0.25, np.round(values * 2) / 2 + 0.0, values).astype(
            dtype
        )
    info = np.iinfo(dtype)
    wide = rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    edges = np.array([info.min, info.min + 1, 0, 1, 2, info.max - 1, info.max], dtype)
    narrow = wide >> rng.integers(info.bits, size=shape).astype(dtype)
    return np.choose(rng.integers(3, size=shape), [wide, narrow, rng.choice(edges, shape)])


def table(expressions, dtype, prelude="", extensions=()):
    """A shader that writes a row for each expression of `a`, `b` and `c`, all of the type T."""
    rows = (f"rows[{k * LANES} + t] = T({text});" for k, text in enumerate(expressions))
    return glsl(
        "\n".join(
            [f"T a = given[t], b = given[{LANES} + t], c = given[{2 * LANES} + t];", prelude, *rows]
        ),
        f"""
        #define T {dtype}_t
        #define V {dtype[0]}{np.dtype(dtype).itemsize * 8}vec4
        #define MOST T({np.iinfo(dtype).max if dtype in INTEGERS else 0}ul)
        #define BITS {np.dtype(dtype).itemsize * 8}
        layout(binding = 2) buffer Given {{ T given[]; }};
        layout(binding = 3) buffer Rows {{ T rows[]; }};
        """,
        extensions=extensions,
    )


def agree(
    shader, names, inputs, tolerance=0.0, subgroup_size=None, bound=("given", "rows"), **more
):
    zeros = np.zeros((len(names), LANES), inputs.dtype)
    bind = dict(zip(bound, (inputs, zeros), strict=True)) | more
    expected = sk.run_kernel(shader, groups=1, bind=bind, backend="vulkan")[bound[1]]
    bind[bound[1]] = state(zeros, zeros.dtype)
    run = simulate(shader, subgroup_size=subgroup_size, **bind)
    assert run.outcome.faults == ()
    assert expected.any()
    for name, got, wanted in zip(names, run[bound[1]].reshape(zeros.shape), expected, strict=True):
        assert_same(got, wanted, tolerance, name)


def check(expressions, dtype, prelude, seed, tolerance=0.0):
    """Also holds the paths for scalars and for undefined values to what arrays give."""
    inputs = operands(dtype, seed)
    modes = "if (x[0] == 1 && t != x[1]) return; T unset; if (x[0] == 2 && t >= 32) a = unset;"
    shader = table(expressions, dtype, f"{modes}\n{prelude}")
    agree(shader, expressions, inputs, tolerance, x=uints(0, 0))
    lane = seed % LANES
    runs = [
        simulate(
            shader, x=uints(mode, lane), given=inputs, rows=output(len(expressions) * LANES, dtype)
        )
        for mode in range(3)
    ]
    arrays, scalars, undefined = (run["rows"].reshape(-1, LANES) for run in runs)
    assert_same(scalars[:, lane], arrays[:, lane], tolerance)
    assert_same(undefined[:, :32], arrays[:, :32], tolerance)
    assert [fault.kind for fault in runs[2].outcome.faults] == ["uninitialized"]


def assert_same(got, wanted, tolerance, name=""):
    if tolerance:
        np.testing.assert_allclose(got, wanted, tolerance, 16 * tolerance, err_msg=name)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=name)


def split(text):
    return [part.strip() for part in text.replace("\n", ";").split(";") if part.strip()]


INTEGER = split("""
    a + b; a - b; a * b; -a; a / d; (a & MOST) % (d & MOST | T(1))
    ~a; a & b; a | b; a ^ b; a << n; a >> n; a >> 3; a < b
    a <= b; a > b; a >= b; a == b; a != b; min(a, b); max(a, b); clamp(a, min(b, c), max(b, c))
    mix(a, b, c < a); a < b && b < c; a < b || b < c; a < b ^^ b < c; !(a < b); (a < b) == (b < c)
    any(lessThan(V(a, b, c, a), V(b))); all(notEqual(V(a, b, c, a), V(0))); int8_t(a); uint8_t(a)
    int16_t(a); uint16_t(a); int(a); uint(a); int64_t(a) >> 20; uint64_t(a) >> 20; float(a) / 4
    double(a) / 4; float16_t(a >> (BITS - 7)); (V(a, b, c, 1) * V(b) + c).z
    V(a, b, c, d).wzyx[t % 4]
""")


@pytest.mark.parametrize("dtype", INTEGERS)
@seeded
@seeds
def test_integers(dtype, seed):
    expressions = INTEGER + ["abs(a)", "sign(a)"] * dtype.startswith("int")
    prelude = "T d = b == T(0) || b == T(-1) ? T(3) : b; uint n = uint(c) % BITS;"
    check(expressions, dtype, prelude, seed)


BITS = split("""
    bitCount(a); bitfieldReverse(a); findLSB(a); findMSB(a); bitfieldExtract(a, at, n)
    bitfieldExtract(a, 0, 32); bitfieldInsert(a, b, at, n); bitfieldInsert(a, b, 0, 32)
    uaddCarry(a, b, high); high; usubBorrow(a, b, high); high; (umulExtended(a, b, high, low), high)
    low; (imulExtended(int(a), int(b), top, bottom), top); bottom; unpack8(a).z; unpack16(a).y
    pack32(u8vec4(a, b, c, t)); pack32(i16vec2(a, b)); unpack32(pack64(uvec2(a, b)) * 3).y
    unpackDouble2x32(packDouble2x32(uvec2(a, b >> 2 & 0xfffffff))).x; floatBitsToInt(float(a))
    packSnorm4x8(unpackSnorm4x8(a).wzyx); packUnorm4x8(unpackUnorm4x8(a).wzyx)
    packSnorm2x16(unpackSnorm2x16(a).yx); packUnorm2x16(unpackUnorm2x16(a).yx)
    packHalf2x16(unpackHalf2x16(a & 0xb7ffb7ff | 0x10001000).yx * 2)
    unpackSnorm4x8(a).y * 100.3 + 101
""")


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
@seeded
@seeds
def test_bits_and_packing(dtype, seed):
    prelude = "uint high, low; int top, bottom, at = int(c & 31), n = int(t) % (33 - at);"
    check(BITS, dtype, prelude, seed)


FLOAT = split("""
    a + b; a - b; a * b; a / p; -a; mod(a, T(2)); fma(a, b, c); abs(a); sign(a); floor(a); ceil(a)
    trunc(a); roundEven(floor(a) + T(0.75)); round(floor(a) + T(0.25)); fract(a); min(a, b)
    max(a, b); sqrt(p)
    inversesqrt(p); clamp(a, -p, p); mix(a, b, fract(c)); step(a, b); smoothstep(-p, p, a)
    modf(a, whole); whole; frexp(p, power); power; ldexp(a, int(t % 5) - 2)
    isnan(a / (a - a * T(given[t] == a))); isinf(p / floor(fract(a))); a < b; a <= b; a > b; a >= b
    a == b; a != b; int(a * T(8)); uint(p * T(8)); int64_t(a); uint8_t(p); float(floor(a * T(64)))
    double(a); float16_t(roundEven(a * T(16)))
""")
GEOMETRIC = split("""
    dot(u, v); length(u); length(a); distance(u, v); normalize(u).y; cross(u.xyz, v.xyz).x
    cross(u.xyz, v.xyz).y; cross(u.xyz, v.xyz).z; reflect(u, normalize(v)).z
    faceforward(u, v, V(1, 0, 0, 0)).x; refract(normalize(u), V(0, 1, 0, 0), T(0.5)).y
    refract(V(1, 0, 0, 0), V(0, 1, 0, 0), p + T(1)).x; (m * u).y; (u * m).z
    (m * transpose(m))[1][2]; (m * a)[3][1]; outerProduct(u, v)[2][1]; (m + m)[t % 4][t / 16]
    determinant(m) / T(4096); inverse(m)[1][2]; inverse(m)[3][3]; determinant(M3(m)) / T(512)
    inverse(M3(m))[2][0]
""")


@pytest.mark.parametrize("dtype", FLOATS)
@seeded
@seeds
def test_floats(dtype, seed):
    prelude = "T p = abs(b) + T(0.25), whole; int power;"
    check(FLOAT, dtype, prelude, seed, FLOATS[dtype])


@pytest.mark.parametrize("dtype", FLOATS)
def test_ties_round_to_even(dtype):
    """Against the definition: Mesa 26.2's lavapipe rounds a double's ties toward zero."""
    given = np.resize([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5, 4.5], 3 * LANES).astype(dtype)
    run = simulate(table(["roundEven(a)"], dtype), given=given, rows=output(LANES, dtype))
    assert list(run["rows"][:8]) == [-2, -2, 0, 0, 2, 2, 4, 4]


@pytest.mark.parametrize("dtype", FLOATS)
@seeded
@seeds
def test_vectors_and_matrices(dtype, seed):
    mat = f"f{dtype[5:]}mat"
    prelude = f"""
        #define M3 {mat}3
        T p = abs(b) + T(0.25); V u = V(a, b, c, 1), v = V(c, 2, a, b);
        {mat}4 m = {mat}4(u, v, u.wzyx, v.yxwz) * T(0.25) + {mat}4(8);
    """
    check(GEOMETRIC, dtype, prelude, seed, FLOATS[dtype])


TRANSCENDENTAL = split("""
    sin(a); cos(a); tan(s); asin(s); acos(s); atan(a); atan(a, p); atan(p, a); sinh(a); cosh(a)
    tanh(a); asinh(a); acosh(p + T(1)); atanh(s); exp(a); exp2(a); log(p); log2(p); pow(p, s)
    radians(a); degrees(a)
""")


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-5), ("float16", 8e-3)])
@seeded
@seeds
def test_transcendentals(dtype, tolerance, seed):
    prelude = "T p = abs(b) + T(0.25), s = a / (abs(a) + T(1));"
    check(TRANSCENDENTAL, dtype, prelude, seed, tolerance)


WGSL = split("""
    a / b; a % b; u32(i32(a) / i32(b)); u32(i32(a >> 1) % i32(b >> 1)); dot4U8Packed(a, b)
    u32(dot4I8Packed(a, b)); dot(vec2(a, b), vec2(c, a)); countLeadingZeros(a)
    countTrailingZeros(a); extractBits(a, b % 40, c % 40); pack4xU8(unpack4xU8(a).wzyx)
    pack4xI8Clamp(unpack4xI8(a) * 2); u32(f32(i32(a))); u32(i32(f32(a) * 4))
    u32(f32(a & 255) % 7.0); u32(quantizeToF16(f32(a & 1023))); vec3(a, b, c)[t % 3]
    select(vec2(a), vec2(b), vec2(a < c, b < c)).y
""")


@seeded
@seeds
def test_what_only_naga_emits(seed):
    rows = (f"y[{k * LANES} + t] = {text};" for k, text in enumerate(WGSL))
    shader = wgsl("\n".join(["let a = x[t]; let b = x[64 + t]; let c = x[128 + t];", *rows]))
    agree(shader, WGSL, operands("uint32", seed), bound=("x", "y"))


def with_opcodes(path, rename):
    module = binary.read(build(Source(path), "sim").files[".spv"])
    for inst in module.instructions():
        inst.op = rename(inst.op)
    return write(binary.write(module), ".spv")


@pytest.mark.parametrize(("old", "new"), [("FOrd", "FUnord"), ("FUnord", "FOrd"), ("FMod", "FRem")])
@seeded
@seeds
def test_opcodes_that_no_compiler_emits(old, new, seed):
    expressions = split("a < b; a <= b; a > b; a >= b; a == b; a != b; mod(c, 2.0)")
    inputs = operands("float32", seed)
    inputs[0, ::5] = inputs[1, ::7] = np.nan
    shader = with_opcodes(table(expressions, "float32"), lambda op: op.replace(old, new))
    agree(shader, expressions, inputs, 1e-6)


@pytest.fixture(scope="module")
def driver_subgroup_size():
    bind = {"y": np.zeros(1, np.uint32)}
    return int(
        sk.run_kernel(glsl("y[0] = gl_SubgroupSize;"), groups=1, bind=bind, backend="vulkan")["y"][
            0
        ]
    )


REDUCTIONS = [
    f"subgroup{how}{name}(a{', 4' * (how == 'Clustered')})"
    for name in ("Add", "Mul", "Min", "Max", "And", "Or", "Xor")
    for how in ("", "Inclusive", "Exclusive", "Clustered")
]
VOTES = split("""
    subgroupElect(); subgroupAll(a < b); subgroupAny(a < b); subgroupAllEqual(a < b)
    subgroupAllEqual(V(t / 4)); subgroupBroadcastFirst(a); ballot.x; ballot.y
    subgroupInverseBallot(ballot); subgroupBallotBitExtract(ballot, 2)
    subgroupBallotBitCount(ballot); subgroupBallotInclusiveBitCount(ballot)
    subgroupBallotExclusiveBitCount(ballot); subgroupBallotFindLSB(ballot | gl_SubgroupEqMask)
    subgroupBallotFindMSB(ballot | gl_SubgroupEqMask); gl_SubgroupGeMask.x; gl_SubgroupGtMask.x
    gl_SubgroupLeMask.x; gl_SubgroupLtMask.x; gl_SubgroupID; gl_NumSubgroups; subgroupXor(a < b)
    subgroupInclusiveOr(a < b); subgroupExclusiveAnd(a < b); subgroupAdd(V(t, 1, 2, 3)).y
""")
SHUFFLES = split("""
    subgroupBroadcast(a, 3); subgroupShuffle(a, (t * 5 + 1) % gl_SubgroupSize)
    subgroupShuffleXor(V(a, b, c, a), 3).z
    mix(c, subgroupShuffleUp(a, 2), gl_SubgroupInvocationID >= 2); subgroupQuadBroadcast(a, 2)
    mix(c, subgroupShuffleDown(a, 1), gl_SubgroupInvocationID + 1 < gl_SubgroupSize)
    subgroupRotate(a, 3); subgroupQuadSwapHorizontal(a); subgroupQuadSwapVertical(a)
    subgroupQuadSwapDiagonal(a); subgroupClusteredRotate(a, 1, 4)
""")


@pytest.mark.parametrize("dtype", ["int32", "uint32", "float32"])
@pytest.mark.parametrize("some_leave", [False, True])
@seeded
@seeds
def test_subgroups(driver_subgroup_size, dtype, some_leave, seed):
    expressions = (
        REDUCTIONS[: 16 if dtype in FLOATS else None] + VOTES + SHUFFLES * (not some_leave)
    )
    prelude = "if (c < a) return;" * some_leave + "uvec4 ballot = subgroupBallot(a < b);"
    shader = table(expressions, dtype, prelude, ["KHR_shader_subgroup_rotate"])
    tolerance = FLOATS.get(dtype, 0)
    agree(shader, expressions, operands(dtype, seed), tolerance, driver_subgroup_size)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@seeded
@seeds
def test_atomics(dtype, seed):
    """Shared cells show only the totals, since turns may differ; own cells show each result."""
    names = ["Add", "Min", "Max", "And", "Or", "Xor"]
    prelude = "".join(
        f"rows[{k * LANES} + t] = a; memoryBarrierBuffer(); barrier();"
        f"atomic{name}(rows[{k * LANES} + uint(c) % 5], b); memoryBarrierBuffer(); barrier();"
        for k, name in enumerate(names)
    )
    own = f"rows[{len(names) * LANES} + t]"
    expressions = [
        *(f"rows[{k * LANES} + t]" for k in range(len(names))),
        "a",
        *(f"atomic{name}({own}, {'bc'[k % 2]})" for k, name in enumerate([*names, "Exchange"])),
        f"atomicCompSwap({own}, t % 2 == 0 ? b : a, c)",
    ]
    shader = table(expressions, dtype, prelude, ["EXT_shader_atomic_int64"])
    agree(shader, expressions, operands(dtype, seed))


@seeded
@seeds
def test_float_atomics(seed):
    prelude = """
        atomicAdd(rows[t % 3], a); atomicMin(rows[3 + t % 3], b); atomicMax(rows[6 + t % 3], c);
        memoryBarrierBuffer(); barrier();
    """
    extensions = ["EXT_shader_atomic_float", "EXT_shader_atomic_float2"]
    shader = table(["rows[t]"], "float32", prelude, extensions)
    agree(shader, ["totals"], operands("float32", seed), 1e-5)


@pytest.mark.parametrize("packing", ["std430", "std140", "scalar", "std430, row_major"])
@seeded
@seeds
def test_memory_layouts(packing, seed):
    shader = glsl(
        """
        if (t >= 2) return;
        Item item = from[t];
        item.m[t][1] += item.v[t + 1] + item.pair[1 - t].x;
        item.flag = !item.flag;
        held[t] = item;
        to[t] = held[t];
        to[t].m[1] = from[1 - t].m[t];
        to[t].small = uint16_t(from.length());
        """,
        f"""
        struct Item {{ uint16_t small; vec3 v; bool flag; mat2x3 m; vec2 pair[2]; double wide; }};
        layout(binding = 2, {packing}) buffer From {{ Item from[]; }};
        layout(binding = 3, {packing}) buffer To {{ Item to[]; }};
        shared Item held[2];
        """,
        extensions=["EXT_scalar_block_layout"],
    )
    stride = build(Source(shader), "sim").resources[-1].layout.members[0].layout.stride
    inputs = np.random.default_rng(seed).integers(0, 9, stride).astype(np.float32)
    bind = {"from": inputs, "to": np.zeros_like(inputs)}
    expected = sk.run_kernel(shader, groups=1, bind=bind, backend="vulkan")["to"]
    run = simulate(shader, **{"from": inputs, "to": state(bind["to"], "float32")})
    assert run.faults == []
    np.testing.assert_array_equal(run["to"].view(np.uint32), expected.view(np.uint32))
