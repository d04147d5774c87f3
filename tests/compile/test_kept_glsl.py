"""GLSL that stays GLSL means what it did."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build


def kept_text(source):
    artifact = build(source, "glsl")
    assert artifact.rewrites == ("opengl-layouts",)
    return artifact.files[".main.glsl"].decode()


def on_opengl(source, bind, **options):
    return sk.run_kernel(source.path, groups=1, bind=bind, backend="opengl", **options)


def test_qualifiers_stay(glsl):
    source = glsl("""
        layout(std430) buffer;
        coherent layout(set = 1, binding = (1 + 2)) volatile layout(column_major) restrict
        buffer Y { layout(offset = 0) uint first; writeonly highp uint y[]; };
        void main() { y[0] = first; }""")
    text = " ".join(kept_text(source).split())
    assert "layout(std430, binding = 0, column_major) coherent volatile restrict buffer Y" in text
    assert "layout(offset = 0) uint first; writeonly highp uint y[];" in text


def test_a_buffer_and_a_uniform_block_may_share_a_name(glsl):
    source = glsl("""
        layout(binding = 0) buffer Data { uint y[]; };
        layout(binding = 1) uniform Data { uint n; } given;
        const uint Data_uniform = 2u;
        void main() { y[0] = given.n + Data_uniform; }""")
    assert "uniform Data_uniform_1" in kept_text(source)
    assert on_opengl(source, {"y": np.zeros(1, np.uint32), "given": {"n": 5}})["y"] == 7


def test_constants_take_their_values_however_they_are_declared(glsl):
    source = glsl(
        """
        layout(constant_id = 0) const highp uint A = 1u;
        const layout(constant_id = (2 - 1)) int B = -1;
        layout(constant_id = 2) const float C = 0.5;
        layout(binding = 0) buffer Y { float y[]; };
        void main() { [[unroll]] for (uint i = 0; i < A; i++) y[0] += B + C; }""",
        extensions=["EXT_control_flow_attributes"],
    )
    assert "const float C = 0.5;" in kept_text(source)
    assert on_opengl(source, {"y": np.zeros(1, "f4")}, constants={"A": 3, "B": -2})["y"] == -4.5


@pytest.mark.parametrize(
    "declaration",
    [
        "layout(row_major) uniform; layout(binding = 1, column_major) uniform M { S s; } m;",
        "layout(std430, binding = 1) buffer M { layout(align = 16) S s; } m;",
    ],
)
def test_layouts_that_mesa_misreads(glsl, declaration):
    source = glsl(f"""
        layout(binding = 0) buffer Y {{ float y[]; }};
        struct S {{ mat4 inner; }};
        {declaration}
        void main() {{ y[0] = m.s.inner[0][1]; }}""")
    assert on_opengl(source, {"y": np.zeros(1, "f4"), "m": np.arange(16, dtype="f4")})["y"] == 1


def test_a_buffer_may_have_the_name_of_slangs_own_block(glsl):
    source = glsl("""
        layout(binding = 3) buffer Y { uint y; } globalParams;
        void main() { globalParams.y = 1u; }""")
    (resource,) = build(source, "spirv").resources
    assert (resource.address, resource.loose) == ((0, 3), False)


def test_names_that_only_mesa_reserves(glsl):
    source = glsl("""
        layout(binding = 0) buffer Y { uint y; } packed;
        void main() { uint row_major = packed.y + 2; packed.y = row_major; }""")
    assert on_opengl(source, {"packed": np.ones(1, np.uint32)})["packed"] == 3
