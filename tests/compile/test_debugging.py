"""What a shader keeps for tracing, and that printing from it stops no backend."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.errors import CompileError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from support import ALL_BACKENDS

LETS = """
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    const base = 3;
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) lane: u32) {
        let base: u32 = base + 1;
        let table = array(1u, 2u,
            3u, 4u);
        let out = &y[lane];
        var sum = 0u;
        for (var k = 0u; k < 2u; k++) {
            let term = table[lane]
                * base;
            sum += term;
        }
        let parts = frexp(f32(sum));
        *out = sum + u32(parts.exp);
    }
"""
PRINTING = {
    "k.wgsl": r"""
        enable wgpu_debug_printf;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        fn bump(i: u32) -> u32 { y[i] += 1u; return y[i]; }
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            y[i] = i;
            debugPrintf("y[%u] → \"%u\" // %f\n",
                i, bump(i), 0.5);
            for (var k = 0; k < 1; debugPrintf("again")) { k++; }
        }
    """,
    "k.comp": r"""
        #version 450
        #extension GL_EXT_debug_printf : enable
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Y { uint y[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            y[i] = i;
            debugPrintfEXT("y[%u] is %u, at %v3u\n", i, ++y[i], gl_GlobalInvocationID);
        }
    """,
    "k.slang": r"""
        RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(4, 1, 1)] void main(uint i : SV_GroupIndex) {
            y[i] = i;
            printf("y[%u] is %u, %f\n", i, ++y[i], 0.5);
        }
    """,
}


def editor_of(source, target="sim", **options):
    return Editor(binary.read(build(source, target, **options).files[".spv"]))


def stores(editor):
    found = (inst for inst in graph.body(editor.module) if inst.op == "Store")
    return {(editor.name(i.args[0]), i.location.line) for i in found if editor.name(i.args[0])}


def prints(editor):
    return [
        (editor[inst.args[2]].args[0], len(inst.args) - 3, inst.location.line)
        for inst in graph.body(editor.module)
        if inst.op == "ExtInst" and editor[inst.args[0]].args == ["NonSemantic.DebugPrintf"]
    ]


def test_each_let_is_stored_under_its_name_at_its_line(write):
    source = write("k.wgsl", LETS)
    updates = {("k", 9), ("sum", 12)}
    declared = {("base", 4), ("table", 5), ("sum", 8), ("term", 10), ("parts", 14)}
    assert stores(editor_of(source, named=True)) == updates | declared
    assert stores(editor_of(source)) == updates


def test_names_change_no_result(write):
    source = write("k.wgsl", LETS)
    named = write("named.spv", build(source, "sim", named=True).files[".spv"])
    got = sk.run_kernel(named.path, groups=1, bind={"y": np.zeros(4, "uint32")}, backend="sim")
    assert got["y"].tolist() == [12, 21, 29, 38]


def test_wgsl_prints_only_for_tracing(write):
    source = write("k.wgsl", PRINTING["k.wgsl"])
    expected = [('y[%u] → "%u" // %f\n', 3, 6), ("again", 0, 8)]
    assert prints(editor_of(source, named=True)) == expected
    assert prints(editor_of(source)) == prints(editor_of(source, "spirv", named=True)) == []


@pytest.mark.parametrize("name", PRINTING)
@pytest.mark.parametrize("on", ALL_BACKENDS)
def test_printing_stops_no_backend_and_its_arguments_are_evaluated(write, name, on):
    path = write(name, PRINTING[name]).path
    got = sk.run_kernel(path, groups=1, bind={"y": np.zeros(4, "uint32")}, backend=on)
    assert got["y"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("old", "new", "words", "line"),
    [
        ("enable wgpu_debug_printf;", "//", "needs `enable wgpu_debug_printf;`", 6),
        ("0.5", "vec2(i)", "only scalars", 6),
        ("0.5", "missing", "missing", 7),
        ('"again"', "k", "format in quotes", 8),
        ("y[i] = i;", 'y[i] = "i";', "expected", 5),
    ],
)
def test_what_wgpu_refuses_is_an_error(write, old, new, words, line):
    with pytest.raises(CompileError, match=words) as caught:
        build(write("k.wgsl", PRINTING["k.wgsl"].replace(old, new)), "sim")
    assert caught.value.line == line
