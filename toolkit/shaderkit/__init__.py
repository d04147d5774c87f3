"""Translate, validate and benchmark GPU compute shaders.

What `__all__` names is the whole Python interface; every subpackage is private.
"""

import importlib
from typing import TYPE_CHECKING

from shaderkit.version import __version__ as __version__

if TYPE_CHECKING:
    from shaderkit.api import compile_source, run_kernel, validate_kernel
    from shaderkit.errors import ShaderkitError
    from shaderkit.model.plan import Buffer
    from shaderkit.spec.case import Case
    from shaderkit.spec.dimension import dim
    from shaderkit.spec.registration import kernel

__all__ = [
    "Buffer",
    "Case",
    "ShaderkitError",
    "compile_source",
    "dim",
    "kernel",
    "run_kernel",
    "validate_kernel",
]

# Loaded on first use: `--help`, the workers and the pytest plugin need none of them.
_HOMES = {
    "Buffer": "model.plan",
    "Case": "spec.case",
    "ShaderkitError": "errors",
    "compile_source": "api",
    "dim": "spec.dimension",
    "kernel": "spec.registration",
    "run_kernel": "api",
    "validate_kernel": "api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'shaderkit' has no attribute {name!r}")
        return getattr(importlib.import_module(f"shaderkit.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
