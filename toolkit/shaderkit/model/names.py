"""The fixed names of the public interface. Imports nothing, so that `--help` stays quick."""

SIMULATOR = "sim"
BACKENDS = (SIMULATOR, "wgpu", "vulkan", "opengl", "dawn")
TARGETS = ("wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl")
DEFAULT_TARGETS = ("wgsl", "spirv", "glsl")
SOURCE_SUFFIXES = (".wgsl", ".comp", ".glsl", ".slang", ".hlsl", ".spv")
SUBGROUP_SIZE_MACRO = "SK_SUBGROUP_SIZE"
USUAL_SUBGROUP_SIZE = 32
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
