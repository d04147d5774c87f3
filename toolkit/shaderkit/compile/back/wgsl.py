"""WGSL, for browsers and for wgpu."""

from dataclasses import replace

from shaderkit.compile.back import common, webgpu_limits, wgsl_repairs, wgsl_source
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import features
from shaderkit.compile.program import rejected
from shaderkit.compile.tools import dawn, naga
from shaderkit.compile.tools.run import UnavailableError
from shaderkit.model.artifact import Artifact, Feature

_SUFFIXES = {"wgsl": ".wgsl", "wgsl-naga": ".naga.wgsl"}


def emit(context: LoweringContext) -> Artifact:
    for_browser = context.request.target == "wgsl"
    if wgsl_source.suffices(context):
        context.program.rewrites.clear()
        text, needs = wgsl_source.edit(context)
        symbols = None
        if for_browser:
            _check_source(context, text)
    else:
        text, needs = _translate(context, for_browser)
        names = wgsl_repairs.entry_point_names(text)
        symbols = {
            entry.name: name for entry, name in zip(context.entry_points, names, strict=True)
        }
    if any(aliases[0].kind == "push" for _, aliases in context.parts()):
        needs |= {"immediates"}
    artifact = context.artifact({_SUFFIXES[context.request.target]: text.encode()}, needs, symbols)
    excesses = [
        text for entry in artifact.entry_points for text in webgpu_limits.excesses(artifact, entry)
    ]
    return replace(artifact, warnings=(*artifact.warnings, *excesses))


def _objection(context: LoweringContext, text: str) -> tuple[str, int | None] | None:
    try:
        return dawn.objection(text)
    except UnavailableError:
        context.program.warnings.append(dawn.UNCHECKED)
        return None


def _check_source(context: LoweringContext, text: str) -> None:
    expanded = context.program.wgsl
    if expanded and (objection := _objection(context, text)):
        message, line = objection
        raise rejected(message, expanded.origin(line or 0))


def _translate(context: LoweringContext, for_browser: bool) -> tuple[str, frozenset[Feature]]:
    common.lower(context)
    needs = context.require(features.of_lowered_code(context.editor))
    record = context.program.rewrites.record
    text = common.through_naga(context, context.editor.module, "out.wgsl")
    text = record("repair-wgsl", text, wgsl_repairs.repaired(text))
    if for_browser and "Barrier()" in text:
        text = record("pass-builtins", text, wgsl_repairs.with_builtins_passed(text))
    try:
        naga.translate(text.encode(), ".wgsl", "")
    except naga.RejectionError as error:
        raise common.untranslatable(context, error.message) from None
    if for_browser and "subgroups" in needs:
        text = wgsl_repairs.with_subgroups(text)
    if for_browser and (objection := _objection(context, text)):
        raise common.untranslatable(context, objection[0])
    return text, needs
