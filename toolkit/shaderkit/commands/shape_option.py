"""What `--shape` means for each kernel."""

import json
from collections.abc import Sequence

from shaderkit.errors import UsageError
from shaderkit.model.source import Scalar
from shaderkit.spec.dimension import range_of
from shaderkit.spec.kernel import Kernel, Shape


def given_shapes(text: str, kernels: Sequence[Kernel]) -> dict[Kernel, Shape]:
    """For those that take all of its names."""
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise UsageError(f"--shape {text!r} must look like rows=1,cols=257")
    texts = {name.strip(): value.strip() for name, _, value in pairs}
    return {each: _shape_for(each, texts) for each in kernels if texts.keys() <= each.shapes.keys()}


def fits_no_kernel(text: str, kernels: Sequence[Kernel]) -> str:
    takes = "; ".join(f"{kernel.name} takes {', '.join(kernel.shapes)}" for kernel in kernels)
    return f"--shape {text} fits no kernel: {takes}"


def _shape_for(kernel: Kernel, texts: dict[str, str]) -> dict[str, Scalar]:
    shape = {name: _value(text) for name, text in texts.items()}
    for name, value in shape.items():
        if range_of(kernel.shapes[name]) and (type(value) is not int or value < 0):
            raise UsageError(f"--shape: {name} is a size, and {texts[name]!r} is none")
    return shape


def _value(text: str) -> Scalar:
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text
    return value if isinstance(value, bool | int | float | str | None) else text
