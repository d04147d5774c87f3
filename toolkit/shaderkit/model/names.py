"""The fixed names of the public interface. Imports nothing, so that `--help` stays quick."""

SIMULATOR = "sim"
BACKENDS = (SIMULATOR, "wgpu", "vulkan", "opengl", "dawn")
TARGETS = ("wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl")
DEFAULT_TARGETS = ("wgsl", "spirv", "glsl")
SOURCE_SUFFIXES = (".wgsl", ".comp", ".glsl", ".slang", ".spv")
SPEC_SUFFIX = "_spec.py"
DEFAULT_CASES = 36
DEFAULT_TIMEOUT = 60.0
PROFILES = (
    "webgpu",
    "webgpu-compat",
    "android",
    "apple",
    "amd",
    "intel",
    "nvidia",
    "adreno",
    "mali",
)
