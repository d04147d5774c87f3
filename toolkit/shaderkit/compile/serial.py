"""An artifact as JSON and back, for the cache."""

from dataclasses import asdict, replace
from typing import Any

from shaderkit.model.artifact import (
    Artifact,
    BufferSizes,
    Constant,
    EntryPoint,
    Layout,
    Member,
    Requirements,
    Resource,
    Slot,
)
from shaderkit.model.matrices import MatrixNeeds, MatrixType, MultiplyAdd


def to_json(artifact: Artifact) -> dict[str, Any]:
    """All but its files."""
    fields = asdict(replace(artifact, files={}))
    for entry in fields["entry_points"]:
        entry["needs"] = sorted(entry["needs"])
    return fields


def from_json(fields: dict[str, Any], files: dict[str, bytes]) -> Artifact:
    return Artifact(
        fields["key"],
        fields["target"],
        files,
        tuple(map(_entry_point, fields["entry_points"])),
        tuple(map(_resource, fields["resources"])),
        tuple(Constant(**constant) for constant in fields["constants"]),
        tuple(fields["warnings"]),
        tuple(fields["rewrites"]),
        tuple(fields["compiler_options"]),
        fields["buffer_sizes"] and BufferSizes(**_frozen(fields["buffer_sizes"])),
        language=fields["language"],
        requirements=Requirements(**_frozen(fields["requirements"])),
    )


def _entry_point(fields: dict[str, Any]) -> EntryPoint:
    needs, matrices = frozenset(fields["needs"]), _matrices(fields["matrices"])
    return EntryPoint(**_frozen(fields, needs=needs, matrices=matrices))


def _matrices(fields: dict[str, Any]) -> MatrixNeeds:
    products = fields["multiply_adds"]
    return MatrixNeeds(
        tuple(MatrixType(*each) for each in fields["types"]),
        tuple(MultiplyAdd(tuple(shape), tuple(names), *rest) for shape, names, *rest in products),
        tuple(fields["capabilities"]),
    )


def _resource(fields: dict[str, Any]) -> Resource:
    slots = tuple(Slot(**slot) for slot in fields["slots"])
    return Resource(**_frozen(fields, layout=_layout(fields["layout"]), slots=slots))


def _layout(fields: dict[str, Any]) -> Layout:
    members = tuple(Member(m["name"], m["offset"], _layout(m["layout"])) for m in fields["members"])
    element = fields["element"] and _layout(fields["element"])
    return Layout(**_frozen(fields, element=element, members=members))


def _frozen(fields: dict[str, Any], **decoded: Any) -> dict[str, Any]:
    items = (fields | decoded).items()
    return {key: _tuples(item) for key, item in items}


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
