"""The overrides of a WGSL source: their types, defaults and values, as naga works them out."""

import re
from collections.abc import Mapping
from dataclasses import replace

from shaderkit.compile.front.probes import PROBE, place_of, probe, to_spirv, with_types_alone
from shaderkit.compile.program import chosen_value
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.text.preprocessor import Expanded
from shaderkit.compile.text.wgsl import Declaration, Wgsl
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Constant
from shaderkit.model.source import Number
from shaderkit.spirv import graph
from shaderkit.spirv.constants import default
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction

_PLACEHOLDER = 16
"""For an override with no value: fit for a size, and for dividing one."""


def resolve(
    source: Wgsl, expanded: Expanded, request: BuildRequest
) -> tuple[list[Constant], dict[str, Number]]:
    """The declared overrides, and the values to compile with by naga's keys."""
    declared = source.all("override")
    if not declared:
        return [], {}
    ids = _ids(source, expanded)
    keys = {found.name: str(ids.get(found.name, found.name)) for found in declared}
    required = [found.name for found in declared if "=" not in source.after_name(found)]
    values: dict[str, Number] = {keys[name]: _PLACEHOLDER for name in required}
    defaults = _evaluated(source, expanded, values)
    given = {}
    for index, found in enumerate(declared):
        scalar = defaults.scalar(defaults.pointee(_local(defaults, index).id))
        assert scalar is not None
        value = chosen_value(request.constants, found.name, ids.get(found.name), scalar)
        if value is not None:
            given[found.name] = values[keys[found.name]] = value
    missing = [name for name in required if name not in given]
    _check_missing(source, missing, request)
    settled = _evaluated(source, expanded, values) if given else defaults
    constants = []
    for index, found in enumerate(declared):
        constant = _constant(defaults, index, found.name, ids.get(found.name))
        value = _constant(settled, index, found.name, None).default
        declared_default = None if found.name in required else constant.default
        constants.append(
            replace(
                constant, default=declared_default, value=None if found.name in missing else value
            )
        )
    return constants, values


def _ids(source: Wgsl, expanded: Expanded) -> dict[str, int]:
    numbered = [found for found in source.all("override") if "id" in found.attributes]
    return {found.name: _id(source, expanded, found) for found in numbered}


def _id(source: Wgsl, expanded: Expanded, override: Declaration) -> int:
    expression = override.attributes["id"].strip(" ,\n")
    if literal := re.fullmatch(r"(\d+)[iu]?", expression):
        return int(literal[1])
    # A constant expression: have naga work it out, with the constants alone.
    copy = probe(PROBE, f"var sk_0 = u32({expression});")
    editor = with_types_alone(source, copy, place_of(source, expanded, override.head))
    return int(_constant(editor, 0, "", None).default or 0)


def _evaluated(source: Wgsl, expanded: Expanded, values: Mapping[str, Number]) -> Editor:
    """A module with nothing but one variable per override, initialized with its value."""
    copies = (f"var sk_{i} = {found.name};" for i, found in enumerate(source.all("override")))
    text = source.text + probe(PROBE, " ".join(copies))
    return Editor(to_spirv(text, expanded, values, "--compact", "--entry-point", PROBE))


def _local(editor: Editor, index: int) -> Instruction:
    return next(inst for inst in graph.body(editor.module) if editor.name(inst.id) == f"sk_{index}")


def _constant(editor: Editor, index: int, name: str, number: int | None) -> Constant:
    initializer = editor[_local(editor, index).args[1]]
    scalar = editor.scalar(initializer.type)
    assert scalar is not None
    return Constant(name, number, scalar.dtype, default(editor, initializer), None)


def _check_missing(source: Wgsl, missing: list[str], request: BuildRequest) -> None:
    if request.entries is None and request.target in ("wgsl", "wgsl-naga"):
        return  # the host sets them
    for entry in source.entry_points:
        if request.entries is None or entry.name in request.entries:
            for name in sorted(source.reached_from(entry.name).intersection(missing)):
                raise SpecError(
                    f"override {name} has no default, and entry point {entry.name} uses it; "
                    f"give it in `constants`, or with --constant {name}=VALUE"
                )
