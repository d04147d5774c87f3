"""Matching the names in a pass to what the compiled code declares."""

from collections.abc import Callable, Mapping
from typing import Any

from shaderkit.errors import SpecError
from shaderkit.model.artifact import Artifact, EntryPoint, Resource
from shaderkit.model.plan import Buffer, Pass
from shaderkit.model.source import BindKey, Number
from shaderkit.run import layouts, packing

NameTest = Callable[[str], bool]
"""Whether the source has a name in it at all: a define may have switched its declaration off."""


def match(
    bind: Mapping[BindKey, Any], artifact: Artifact, entry: EntryPoint, mentions: NameTest
) -> dict[int, tuple[str, Any]]:
    """For each resource that is bound, by index: the name to call it, and its value."""
    # Entry points may give one binding or name to different resources: this one's come first.
    order = [*entry.resources, *range(len(artifact.resources))]
    values: dict[int, tuple[str, Any]] = {}
    problems = []
    for key, value in bind.items():
        index = next((i for i in order if _answers_to(artifact.resources[i], key)), None)
        if index is None:
            if not (isinstance(key, str) and mentions(key)):
                problems.append(f"the shader has no resource {key!r}")
        elif artifact.resources[index].loose:
            values.setdefault(index, ("uniforms", {}))[1][key] = value
        elif index in values:
            problems.append(f"{key!r} and {values[index][0]!r} are one binding; bind it once")
        else:
            name = key if isinstance(key, str) else layouts.name_of(artifact.resources[index])
            values[index] = (name, value)
    used = [artifact.resources[index] for index in entry.resources]
    missing = [layouts.name_of(artifact.resources[i]) for i in entry.resources if i not in values]
    if missing:
        problems.append(f"bind lacks {', '.join(missing)}")
    if problems:
        declared = ", ".join(map(layouts.declaration, used)) or "no resources"
        raise SpecError(f"{'; '.join(problems)}. `{entry.name}` uses {declared}")
    return values


def _answers_to(resource: Resource, key: BindKey) -> bool:
    if resource.loose:
        return any(member.name == key for member in resource.layout.members)
    return key in resource.names or key == resource.address


def elements(resource: Resource, value: Any, name: str) -> list[tuple[str, Any]]:
    """The name and value of each buffer of a resource."""
    if resource.length is None:
        item = layouts.unwrapped(resource.layout)[1].element
        is_table = item and (item.members or layouts.can_hold_address(item))
        allowed = (Buffer, Mapping, list, tuple) if is_table else (Buffer, Mapping)
        if resource.kind == "storage" and not isinstance(value, allowed):
            raise SpecError(
                f"{name} needs a numpy array or a buffer: it is {layouts.declaration(resource)}"
            )
        return [(name, value)]
    if not isinstance(value, list | tuple) or not value or resource.length not in (0, len(value)):
        raise SpecError(f"{name} needs a list to match {layouts.declaration(resource)}")
    return [(f"{name}[{index}]", item) for index, item in enumerate(value)]


def check_width(resource: Resource, buffer: Buffer, name: str) -> None:
    is_wide = buffer.dtype.itemsize == 8 and buffer.dtype.kind in "fiu"
    if is_wide or buffer.dtype.kind == "b":
        fitting = "64" if is_wide else "8"
        if not any(dtype.endswith(fitting) for dtype in layouts.scalars(resource.layout)):
            raise SpecError(
                f"{name} is an array of {buffer.dtype}, but the shader declares "
                f"{layouts.declaration(resource)}; convert it with `.astype(...)`"
            )
    if resource.kind != "storage" and buffer.nbytes < layouts.padded_size(resource.layout, 1):
        raise SpecError(f"{name} has too few values for {layouts.declaration(resource)}")


def reinterpreted(resource: Resource, buffer: Buffer, name: str) -> list[str]:
    """A remark for a mismatch, if other numbers are taken for float32. Bytes may be anything."""
    is_other = buffer.dtype.name in ("int32", "uint32", "float16", "bfloat16")
    if is_other and set(layouts.scalars(resource.layout)) == {"float32"}:
        return [f"{name} holds {buffer.dtype}, but the shader declares float32"]
    return []


def pipeline_constants(step: Pass, artifact: Artifact, mentions: NameTest) -> dict[str, Number]:
    chosen: dict[str, Number] = {}
    for key, value in step.constants.items():
        constant = next((c for c in artifact.constants if key in (c.name, c.id)), None)
        if constant is None and isinstance(key, str) and key.isdecimal():
            constant = next((c for c in artifact.constants if c.id == int(key)), None)
        if constant is None and isinstance(key, str) and not mentions(key):
            declared = ", ".join(str(c.name or c.id) for c in artifact.constants) or "none"
            raise SpecError(f"the shader has no constant {key!r}; it declares {declared}")
        if constant and constant.key is not None:
            chosen[constant.key] = packing.as_scalar(constant.dtype, value, f"the constant {key}")
    return chosen
