"""The pass manager: what it records, dumps and validates."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.compile.lower.manager import of_rules
from shaderkit.errors import ToolError
from shaderkit.spirv import binary, graph

GLSL = "layout(binding = 0) buffer Y { int y[2]; }; void main() { y[0] = y[0] + y[1] % 4; }"
WGSL = """
    @group(0) @binding(0) var<storage, read_write> y: u32;
    @compute @workgroup_size(1) fn main() { y += 1; }"""


def subtract(code, inst):
    return code.op("ISub", inst.type, *inst.args) if inst.op == "IAdd" else None


def add_floats(code, inst):
    return code.op("FAdd", inst.type, *inst.args) if inst.op == "IAdd" else None


def test_an_artifact_names_only_what_changed_it(glsl, write):
    for target in ("spirv", "sim"):
        assert build(glsl(GLSL), target).rewrites == ()
    for target in ("wgsl", "wgsl-naga"):
        assert build(write("k.wgsl", WGSL), target).rewrites == ()
    assert build(write("k.wgsl", WGSL), "sim").rewrites == ("naga-to-spirv",)
    assert build(glsl(GLSL), "wgsl").rewrites[-2:] == ("signed-remainder", "naga-to-wgsl")


def test_a_planted_pass_runs_and_is_named(glsl, plant_pass):
    plant_pass("spirv", of_rules("subtract", subtract))
    source, bind = glsl(GLSL), {"y": np.int32([10, 7])}
    assert build(source, "spirv").rewrites == ("subtract",)
    assert sk.run_kernel(source.path, groups=1, bind=bind, backend="vulkan")["y"][0] == 7


def test_validation_names_the_pass_that_broke_the_module(glsl, plant_pass, monkeypatch):
    monkeypatch.setenv("SHADERKIT_VALIDATE_PASSES", "1")
    assert build(glsl(GLSL), "msl").files
    plant_pass("msl", of_rules("add-floats", add_floats))
    with pytest.raises(ToolError, match="invalid after the pass add-floats: spirv-val"):
        build(glsl(GLSL), "msl")


def test_the_module_is_dumped_after_each_pass_even_if_cached(glsl, tmp_path, monkeypatch):
    build(glsl(GLSL), "wgsl")
    monkeypatch.setenv("SHADERKIT_DUMP_PASSES", str(tmp_path / "dumps"))
    build(glsl(GLSL), "wgsl")
    lowered = [
        path.stem[3:]
        for path in sorted((tmp_path / "dumps/kernel.comp.wgsl").iterdir())
        if all(inst.op != "SMod" for inst in graph.body(binary.read(path.read_bytes())))
    ]
    assert (lowered[0], lowered[-1]) == ("signed-remainder", "assign-descriptors")
