"""WGSL that browsers take runs unedited, also where naga alone would refuse it or crash."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.errors import CompileError, UnsupportedError

OUTPUT = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;\n"


def words(count):
    return {"y": np.zeros(count, np.uint32)}


def test_a_pointer_from_a_let_keeps_the_place_that_it_was_given(write, run):
    text = """
        var<workgroup> rows: array<array<u32, 2>, 2>;
        fn add(p: ptr<workgroup, u32>, rows: u32) { *p += rows; }
        fn read(p: ptr<storage, u32, read_write>) -> u32 { return *p; }
        fn second(row: ptr<workgroup, array<u32, 2>>) {
            let cell = &(*row)[1];
            add(cell, 100);
        }
        @compute @workgroup_size(1) fn main() {
            var i = 1u;
            let row = &rows[i];
            i = 0;
            let cell = &row[
                i];
            let same = cell;
            i = 1;
            add(same, 1);
            {
                let cell = &(rows[0][read(&y[read(&y[0])])]);
                add(cell, 20);
            }
            for (var cell = 0u; cell < 1; cell++) { second(row); }
            add(cell, 2);
            y[0] = rows[0][0]; y[1] = rows[0][1]; y[2] = rows[1][0]; y[3] = rows[1][1];
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(4))["y"].tolist() == [20, 0, 3, 100]


def test_pointers_into_function_and_private_variables(write, run):
    text = """
        struct State { seed: u32, sums: array<u32, 2>, }
        var<private> states: array<State, 2>;
        fn bump(p: ptr<function, u32>) -> u32 { *p += 1; return *p; }
        fn both(s: ptr<function, State>, pair: array<u32, 2>) {
            s.seed += bump(&s.sums[pair[1]]) * 10;
        }
        fn reseed(s: ptr<private, State>) { s.seed = 7; }
        @compute @workgroup_size(1) fn main() {
            var whole = 4u;
            var many: array<State, 2>;
            reseed(&states[y[0] + 1]);
            var copy = states[1];
            let p = &many[1];
            both(p, array<u32, 2>(0, 1));
            both(&copy, array(1u, 0u));
            y[0] = bump(&whole) + bump(&copy.sums[0]);
            y[1] = many[1].seed + many[1].sums[1];
            y[2] = copy.seed;
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(3))["y"].tolist() == [7, 11, 17]


def test_pointers_into_variables_whose_type_is_inferred(write, run):
    text = """
        struct Pair { a: vec2f, b: u32 }
        fn one() -> Pair { return Pair(vec2(1), 1); }
        fn twice(p: ptr<function, f32>) { *p *= 2; }
        fn grow(p: ptr<function, vec2f>) { *p += 1; }
        fn bump(p: ptr<function, u32>) { *p += 1; }
        fn flip(p: ptr<function, vec2<bool>>) { *p = !*p; }
        @compute @workgroup_size(1) fn main() {
            const N = 1;
            const M: u32 = N + 1;
            var sums = array(1, 2.0);
            var sized: array<array<u32, M * N>, M>;
            var turned = transpose(mat2x3f()) * mat2x3(1, 2, 3, 4, 5, 6) * 2;
            var pairs = array(one(), one());
            var tests = array(select(vec2(0), vec2(y[0]), true).yx < vec2(1));
            twice(&sums[1]);
            bump(&sized[1][1]);
            grow(&turned[1]);
            bump(&pairs[1].b);
            flip(&tests[0]);
            for (let p = &sized[y[0]][y[0]]; *p < 3; bump(p)) { y[0] = 1; }
            y[0] = u32(sums[1]); y[1] = sized[1][1]; y[2] = u32(turned[1].y);
            y[3] = pairs[1].b; y[4] = u32(!tests[0].x); y[5] = sized[0][0];
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(6))["y"].tolist() == [4, 1, 1, 2, 1, 3]


def test_a_pointer_into_a_variable_whose_type_has_no_name_is_refused_at_its_line(write):
    text = """
        fn clear(p: ptr<function, f32>) { *p = 0; }
        @compute @workgroup_size(1) fn main() {
            var parts = modf(1.5);
            clear(&parts.whole);
        }"""
    with pytest.raises(UnsupportedError, match=r"k.wgsl:3: .* `parts`, whose type has no name"):
        build(write("k.wgsl", text), "spirv")


@pytest.mark.parametrize("argument", ["cells[0]", "&counts[0]", "&missing[0]"])
def test_a_wrong_pointer_argument_stays_an_error(write, argument):
    text = f"""
        var<workgroup> cells: array<f32, 2>;
        var<workgroup> counts: array<u32, 2>;
        fn clear(p: ptr<workgroup, f32>) {{ _ = *p; }}
        @compute @workgroup_size(1) fn main() {{ clear({argument}); }}"""
    with pytest.raises(CompileError):
        build(write("k.wgsl", text), "wgsl-naga")


@pytest.mark.parametrize("backend", ["wgpu", "vulkan", "sim"])
def test_lanes_are_numbered_by_any_integer(write, backend):
    text = """
        const NEXT = 1;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            y[i] = subgroupShuffleXor(i, 1) + 10 * subgroupBroadcast(i, 2)
                + 100 * subgroupShuffle(i, (i32(i) + NEXT) % 4) + 1000 * quadBroadcast(i, NEXT);
        }"""
    source = write("k.wgsl", f"enable subgroups;\n{OUTPUT}{text}")
    got = sk.run_kernel(source.path, groups=1, bind=words(4), backend=backend)
    assert got["y"].tolist() == [1121, 1220, 1323, 1022]


def test_bitcasts_of_named_halves(write, run):
    text = """
        alias Pair = vec2<f16>;
        struct Block { scale: f16, codes: array<Pair, 2> }
        @group(0) @binding(1) var<storage> blocks: array<Block>;
        @compute @workgroup_size(1) fn main() {
            let block = &blocks[0];
            let pair = block.codes[1];
            let four = vec4h(pair, bitcast<Pair>(0x40003c00u + y[0]));
            y[0] = bitcast<u32>(pair);
            y[1] = bitcast<vec2<u32>>(four).y;
            y[2] = u32(bitcast<i32>(vec2(pair.y, blocks[0].scale)));
            y[3] = bitcast<u32>(f32(pair.x));
        }"""
    source = write("k.wgsl", f"enable f16;\n{OUTPUT}{text}")
    got = run(source, {**words(4), "blocks": np.array([1, 0, 0, 0, 2, -2], np.float16)})
    assert got["y"].tolist() == [0xC0004000, 0x40003C00, 0x3C00C000, 0x40000000]


def test_a_function_may_end_in_a_loop_that_only_returns(write, run):
    text = """
        fn root(n: u32) -> u32 {
            var k = 0u;
            loop {
                if k * k >= n { return k; }
                k++;
            }
        }
        @compute @workgroup_size(1) fn main() { y[0] = root(y[0] + 49); }"""
    assert run(write("k.wgsl", OUTPUT + text), words(1))["y"].tolist() == [7]


def test_an_array_of_buffers_needs_no_extension_line(write, run):
    text = """
        struct Part { value: u32 }
        @group(0) @binding(1) var<storage> parts: binding_array<Part, 2>;
        @compute @workgroup_size(1) fn main() { y[0] = parts[1].value - parts[0].value; }"""
    parts = [np.array([value], np.uint32) for value in (3, 8)]
    assert run(write("k.wgsl", OUTPUT + text), {**words(1), "parts": parts})["y"].tolist() == [5]


def test_an_alias_of_an_array_is_the_same_type(write, run):
    text = """
        alias Pair = array<u32, 2>;
        var<workgroup> kept: Pair;
        fn swapped(pair: array<u32, 2>) -> Pair { return array(pair[1], pair[0]); }
        @compute @workgroup_size(1) fn main() {
            var plain: array<u32, 2> = Pair(y[0] + 1, 2);
            kept = plain;
            plain = swapped(kept);
            y[0] = 10 * plain[0] + plain[1];
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(1))["y"].tolist() == [21]


def test_a_fault_in_a_call_is_not_blamed_on_the_pointer(write, needs_dawn):
    text = """
        var<workgroup> cell: f32;
        fn clear(p: ptr<workgroup, f32>) { *p = 0; }
        @compute @workgroup_size(1) fn main() { clear(&cell, 2); }"""
    with pytest.raises(CompileError, match=r"k.wgsl:3: Dawn: too many arguments"):
        build(write("k.wgsl", text), "spirv")


def test_a_float_constant_spelled_by_its_bits(write, run):
    text = """
        const LOWEST = bitcast<f32>(0xff7fffffu);
        @compute @workgroup_size(1) fn main() {
            const TENTH: f32 = 0 -bitcast<f32>(3184315597u);
            y[0] = bitcast<u32>(min(LOWEST, f32(y[0])));
            y[1] = bitcast<u32>(max(TENTH, f32(y[1])));
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(2))["y"].tolist() == [0xFF7FFFFF, 0x3DCCCCCD]


def test_uniform_matrices_of_two_rows_in_inner_structs(write, run):
    text = """
        struct Inner { pad: vec4f, m: mat2x2f }
        struct Outer { one: Inner, many: array<Inner, 2> }
        @group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @group(0) @binding(1) var<uniform> u: Outer;
        @compute @workgroup_size(1) fn main() {
            let i = o[0];
            let inner = &u.one;
            let copy = u.many[i];
            o[0] = u32(u.one.m[1][1]);
            o[1] = u32(inner.m[i].x);
            o[2] = u32(copy.m[0][i] + u.many[0].m[i][i]);
        }
    """
    bind = {"o": np.uint32([1, 0, 0]), "u": np.arange(25, dtype=np.float32)}
    assert run(write("kernel.wgsl", text), bind)["o"].tolist() == [7, 6, 21 + 15]


def test_hexadecimal_halves(write, run):
    text = """
        @compute @workgroup_size(1) fn main() {
            y[0] = bitcast<u32>(f32(0x1p-15h));
            y[1] = bitcast<u32>(vec2(0X1.8P+1h, -0x.4p0h));
            y[2] = bitcast<u32>(f32(0x1p-24h * 1024));
        }"""
    got = run(write("k.wgsl", f"enable f16;\n{OUTPUT}{text}"), words(3))
    assert got["y"].tolist() == [0x38000000, 0xB4004200, 0x38800000]


def test_the_left_of_a_signed_remainder_is_evaluated_once(write, run):
    text = """
        fn next() -> u32 { y[1] += 1; return 0; }
        @compute @workgroup_size(1) fn main() {
            var a = array(-7);
            a[next()] %= 4;
            y[0] = u32(-a[0]);
        }"""
    assert run(write("k.wgsl", OUTPUT + text), words(2))["y"].tolist() == [3, 1]


def test_a_buffer_keeps_its_name_when_a_rewrite_needs_it(write, run):
    text = """
        const ID = 3;
        @id(ID + 1) override k = 2u;
        struct Padded { @size(16) n: u32 }
        @group(0) @binding(0) var<storage, read_write> y: Padded;
        fn add(p: ptr<private, u32>) { *p += k; }
        struct Holder { n: u32 }
        var<private> held: Holder;
        @group(0) @binding(1) var<uniform> array: u32;
        @compute @workgroup_size(1) fn main() { add(&held.n); y.n = held.n + array; }"""
    got = run(write("k.wgsl", text), {**words(4), "array": 5}, constants={4: 10})
    assert got["y"].tolist() == [15, 0, 0, 0]


def test_zero_divisors_and_wide_shifts_that_are_no_const_expressions(write, run):
    text = """
        @group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let zero = 0u;
            let wide = 33u;
            let x = o[0];
            o[0] = x / zero + x % zero;
            o[1] = (vec2(x) << vec2(34u, x)).x + (vec2(x) / vec2u(x, 0)).y;
            o[2] >>= wide;
        }
    """
    assert run(write("kernel.wgsl", text), {"o": np.uint32([3, 0, 8])})["o"].tolist() == [3, 15, 4]


def test_continuing_shadows_the_body_of_its_loop(write, run):
    text = """
        @group(0) @binding(0) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(1) fn main() {
            loop {
                let step = o[0];
                continuing { let step = step + 2; o[0] = step; break if step > 4; }
            }
        }
    """
    assert run(write("kernel.wgsl", text), {"o": np.uint32([1])})["o"].tolist() == [5]


def test_a_parameter_named_as_a_buffer_and_a_built_in(write, run):
    text = """
        struct Cell { n: u32 }
        @group(0) @binding(0) var<storage, read_write> step: Cell;
        fn add(step: Cell, sum: ptr<storage, u32, read_write>) { *sum += step.n; }
        @compute @workgroup_size(1) fn main() { add(Cell(4), &step.n); }
    """
    assert run(write("kernel.wgsl", text), {"step": np.uint32([1])})["step"].tolist() == [5]


@pytest.mark.parametrize("backend", ["sim", "wgpu", "vulkan"])
def test_frexp_of_halves_has_a_32_bit_exponent(write, run):
    text = """
        @compute @workgroup_size(1) fn main() {
            let x = f16(y[0]) + 6;
            let exponent: i32 = frexp(x).exp;
            let parts = frexp(vec2(x, x / 64));
            y[0] = u32(exponent);
            y[1] = u32(parts.fract.y * 100);
            y[2] = u32(-parts.exp.y);
        }"""
    assert run(write("k.wgsl", f"enable f16;\n{OUTPUT}{text}"), words(3))["y"].tolist() == [
        3,
        75,
        3,
    ]


def test_a_function_may_end_in_dead_code(write, run):
    text = """
        fn early() -> u32 { return 1; y[1] = 9; }
        fn inner() -> u32 { if y[1] == 0 { return 2; y[1] = 9; } else { return 3; } }
        @compute @workgroup_size(1) fn main() { y[0] = early() + inner(); }"""
    assert run(write("k.wgsl", OUTPUT + text), words(2))["y"].tolist() == [3, 0]
