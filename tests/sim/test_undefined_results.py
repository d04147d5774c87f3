"""Operations that a language leaves undefined, and the same ones where it defines them."""

import numpy as np
import pytest

from sim.harness import glsl, output, simulate, uints, wgsl, write

# With `z` a zero that no compiler can see: (undefined, its nearest defined neighbour).
GLSL = [
    ("7u / z", "7u / (z + 1)"),
    ("7u % z", "7u % (z + 1)"),
    ("7 / n", "-7 / (n - 2)"),
    ("(n - 0x7fffffff - 1) / (n - 1)", "(n - 0x7fffffff) / (n - 1)"),
    ("(n - 7) % 3", "(n + 7) % 3"),
    ("7 % (n - 3)", "n % (n + 3)"),
    ("1u << (z + 32)", "1u << (z + 31)"),
    ("1 >> (n - 1)", "-1 >> n"),
    ("1ul << (z + 64)", "1ul << (z + 63)"),
    ("bitfieldExtract(5u, n + 30, 3)", "bitfieldExtract(5u, n + 29, 3)"),
    ("bitfieldInsert(5u, 1u, n - 1, 2)", "bitfieldInsert(5u, 1u, n + 32, 0)"),
    ("uint(f - 1.0)", "uint(f - 0.5)"),
    ("uint(f + 4294967296.0)", "uint(f + 4294967040.0)"),
    ("int(f + 2147483648.0)", "int(f - 2147483648.0)"),
    ("int(f / f)", "floatBitsToUint(1.0 / f)"),
    ("clamp(z, 3u, z + 2)", "clamp(z, 2u, z + 2)"),
    ("clamp(n, 0, n - 1)", "clamp(n, n - 1, 0)"),
    ("clamp(f, 1.0, f)", "clamp(f, 0.0, f)"),
    ("pow(f - 2.0, 2.0)", "pow(f, 2.0)"),
    ("pow(f, f)", "pow(f + 2.0, f)"),
    ("sqrt(f - 1.0)", "sqrt(-f)"),
    ("floatBitsToUint(inversesqrt(f))", "inversesqrt(f + 1.0)"),
    ("floatBitsToUint(log(f))", "log(f + 1.0)"),
    ("floatBitsToUint(log2(f - 1.0))", "log2(f + 2.0)"),
    ("asin(f + 1.5)", "asin(f + 1.0)"),
    ("acos(f - 1.5)", "acos(f - 1.0)"),
    ("acosh(f)", "acosh(f + 1.0)"),
    ("floatBitsToUint(atanh(f + 1.0))", "atanh(f + 0.5)"),
    ("atan(f, f)", "atan(f, f + 1.0)"),
    ("mod(1.0, f)", "mod(-1.0, f + 2.0)"),
    ("smoothstep(1.0, f, 0.5)", "smoothstep(f, 1.0, 0.5)"),
    ("ldexp(f, n + 129)", "ldexp(f, n + 128)"),
    ("frexp(1.0 / f, e)", "frexp(f, e)"),
    ("subgroupShuffle(t, z + 32)", "subgroupShuffle(t, (t * 5) % 32)"),
    ("subgroupShuffleUp(t, 1)", "(t % 32 > 0 ? 1 : 0) * subgroupShuffleUp(t, 1)"),
    ("t % 2 == 0 ? subgroupShuffleXor(t, 1) : 0", "t % 2 == 0 ? subgroupShuffleXor(t, 2) : 0"),
    ("subgroupBroadcast(t, t % 2)", "subgroupBroadcast(t, t / 32)"),
    ("subgroupBallotFindLSB(subgroupBallot(z > 0))", "subgroupBallotFindLSB(uvec4(z + 1))"),
    ("subgroupBallotBitExtract(uvec4(1), z + 32)", "subgroupBallotBitExtract(uvec4(1), z + 31)"),
    ("subgroupClusteredAdd(t, 64)", "subgroupClusteredAdd(t, 32)"),
]
WGSL = [
    ("pow(f - 2.0, 2.0)", "pow(f, 2.0)"),
    ("sqrt(f - 1.0)", "log(f)"),
    ("inverseSqrt(f - 1.0)", "inverseSqrt(f)"),
    ("1.0 % f", "f32((n - 7) % 3)"),
    ("smoothstep(f, f, 0.5)", "smoothstep(1.0, f, 0.5)"),
    ("acos(f + 1.5)", "clamp(f, 1.0, f)"),
    ("f32(subgroupShuffleDown(t, 1u))", "f32(7u / z + 7u % z + (1u << (z + 32u)))"),
    ("f32(subgroupShuffleXor(t, t % 2u))", "f32(u32(f - 5.0) + u32(i32(f + 3e9)))"),
    ("atanh(f + 1.5)", "f32(extractBits(5u, z + 30u, 9u) + clamp(z, 3u, z + 2u))"),
]


def run_rows(make, prelude, row, expressions):
    rows = (row.format(f"{64 * k} + t", text) + f" // {k}" for k, text in enumerate(expressions))
    shader = make("\n".join([prelude, *rows]))
    return simulate(shader, x=uints(0), y=output(64 * len(expressions))).faults


@pytest.mark.parametrize(
    ("make", "prelude", "row", "pairs"),
    [
        (
            glsl,
            "uint z = x[0]; int n = int(z), e; float f = float(z);",
            "y[{}] = floatBitsToUint(float({}));",
            GLSL,
        ),
        (wgsl, "let z = x[0]; let n = i32(z); let f = f32(z);", "y[{}] = bitcast<u32>({});", WGSL),
    ],
    ids=["glsl", "wgsl"],
)
def test_each_is_found_at_its_line_and_its_neighbour_is_not(make, prelude, row, pairs):
    undefined, defined = zip(*pairs, strict=True)
    expected = sorted(f"undefined: {number}" for number in range(len(pairs)))
    assert run_rows(make, prelude, row, undefined) == expected
    assert run_rows(make, prelude, row, defined) == []


@pytest.mark.parametrize(
    "body",
    [
        "uint q = 7 / x[0]; y[t] = x[0] == 0 ? 1 : q;",
        "uint q = 7 / x[0]; y[t] = 1; if (x[0] != 0 && q > 3) y[t] = 2;",
        "y[t] = 7 / x[0]; y[t] = 1;",
        "y[t] = (1u << (x[0] + 32)) & 0;",
        "uint up = subgroupShuffleUp(t, 1); y[t] = t; if (t % 32 >= 1) y[t] += up;",
    ],
)
def test_a_value_that_is_dropped_is_no_finding(body):
    assert simulate(glsl(body), x=uints(0), y=output(64)).faults == []


def test_the_line_is_the_operation_however_far_the_value_travels():
    body = "s[t] = t / x[0]; // divide\nbarrier();\ny[t] = subgroupAdd(s[63 - t]) + 1;"
    run = simulate(glsl(body, "shared uint s[64];"), x=uints(0), y=output(64))
    assert run.faults == ["undefined: divide"]
    assert run.message == (
        "invocation 0 of workgroup 0 divides 0 by zero, which GLSL leaves undefined, "
        "and the value reaches `y`; test the divisor first"
    )


def test_an_operand_just_outside_a_domain_is_written_in_full():
    run = simulate(
        glsl("y[t] = uint(acos(uintBitsToFloat(x[0])));"), x=uints(0x3F800001), y=output(64)
    )
    assert "takes `acos` of 1.0000001," in run.message


def test_an_unwritten_divisor_is_the_only_fault():
    shader = glsl("uint unset;\nuint d = unset; // read\ny[t] = t / d;")
    assert simulate(shader, y=output(64)).faults == ["uninitialized: read"]


@pytest.mark.parametrize(("operator", "faults"), [("%", []), ("<<", ["undefined: here"])])
def test_slang_defines_the_remainder_of_a_negative_number(operator, faults):
    text = f"""RWStructuredBuffer<int> y; StructuredBuffer<int> x;
        [shader("compute")] [numthreads(1, 1, 1)] void main() {{
            y[0] = x[0] {operator} x[1]; // here
        }}"""
    run = simulate(write(text, ".slang"), x=np.array([-7, 33], "i4"), y=output(1, "int32"))
    assert run.faults == faults
    assert faults or run["y"][0] == -7
