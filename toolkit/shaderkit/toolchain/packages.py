"""The Python packages that an installation may lack."""

from shaderkit import system

_SLANG_WHEELS = "Linux, x86-64 Windows and macOS 26 or newer on Apple silicon, up to Python 3.14"


def remedy(package: str) -> str:
    if package == "slangpy":
        return f"Run `pip install slangpy`, which exists for {_SLANG_WHEELS}."
    if package == "moderngl" and system.NAME == "macOS":
        return "It is of no use on macOS, whose OpenGL has no compute shaders."
    return f"Run `pip install {package}`."
