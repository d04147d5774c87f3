from importlib.util import find_spec
from textwrap import dedent

import pytest

import shaderkit as sk
from shaderkit.compile import build, tool_versions
from shaderkit.model.source import Source
from shaderkit.toolchain.programs import version_parts

NO_DAWN = pytest.mark.skipif(find_spec("wgpudawn") is None, reason="the dawn extra is missing")


@pytest.fixture
def needs_dawn():
    if NO_DAWN.args[0]:
        pytest.skip(NO_DAWN.kwargs["reason"])


@pytest.fixture
def write(tmp_path):
    """Saves a file and gives it as a source."""

    def save(name, contents, **fields):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = contents if isinstance(contents, bytes) else dedent(contents).lstrip("\n").encode()
        path.write_bytes(data)
        return Source(path, **fields)

    return save


@pytest.fixture
def glsl(write):
    """A GLSL source from its text after the version and the workgroup size."""

    def save(text, size=1, extensions=()):
        enabled = "".join(f"#extension GL_{name} : require\n" for name in extensions)
        header = f"#version 450\n{enabled}layout(local_size_x = {size}) in;\n"
        return write("kernel.comp", header + dedent(text).lstrip("\n"))

    return save


@pytest.fixture(params=["wgpu", "vulkan", "opengl", pytest.param("dawn", marks=NO_DAWN)])
def backend(request):
    return request.param


@pytest.fixture
def run(backend, write):
    """Runs a source on each backend.

    GLSL reaches OpenGL as SPIR-V here, because its own text would bypass the passes.
    """

    def launch(source, bind, *, groups=1, **options):
        if backend == "opengl" and source.path.suffix == ".comp":
            source = write("prebuilt.spv", build(source, "spirv").files[".spv"])
        return sk.run_kernel(
            source.path,
            groups=groups,
            bind=bind,
            backend=backend,
            defines=source.defines,
            **options,
        )

    return launch


@pytest.fixture
def recent_glslang():
    if version_parts(tool_versions()["glslang"]) < (15, 2):
        pytest.skip("this glslang lacks integer dot products and cooperative matrices")
