"""WGSL, for browsers and for wgpu."""

from dataclasses import replace

from shaderkit.compile.back import common, webgpu_limits, wgsl_repairs, wgsl_source
from shaderkit.compile.interface import Interface
from shaderkit.compile.lower import barriers, bindings, portable, uniformity
from shaderkit.compile.program import rejected, unsupported
from shaderkit.compile.text.wgsl import Wgsl
from shaderkit.compile.tools import dawn, naga
from shaderkit.compile.tools.run import UnavailableError
from shaderkit.model.artifact import Artifact, Feature
from shaderkit.spirv.module import Instruction

_SUFFIXES = {"wgsl": ".wgsl", "wgsl-naga": ".naga.wgsl"}


def emit(interface: Interface) -> Artifact:
    for_browser = interface.request.target == "wgsl"
    if wgsl_source.suffices(interface):
        text, needs = wgsl_source.edit(interface)
        symbols = None
        if for_browser:
            _check_source(interface, text)
    else:
        text, needs = _translate(interface, for_browser)
        names = [function.name for function in Wgsl(text).entry_points]
        symbols = {
            entry.name: name for entry, name in zip(interface.entry_points, names, strict=True)
        }
    if any(aliases[0].kind == "push" for _, aliases in interface.parts()):
        needs |= {"immediates"}
    artifact = interface.artifact(
        {_SUFFIXES[interface.request.target]: text.encode()}, needs, symbols
    )
    excesses = [
        text for entry in artifact.entry_points for text in webgpu_limits.excesses(artifact, entry)
    ]
    return replace(artifact, warnings=(*artifact.warnings, *excesses))


def _objection(interface: Interface, text: str) -> tuple[str, int | None] | None:
    try:
        return dawn.objection(text)
    except UnavailableError:
        interface.program.warnings.append(dawn.UNCHECKED)
        return None


def _check_source(interface: Interface, text: str) -> None:
    expanded = interface.program.wgsl
    if expanded and (objection := _objection(interface, text)):
        message, line = objection
        raise rejected(message, expanded.origin(line or 0))


def _translate(interface: Interface, for_browser: bool) -> tuple[str, frozenset[Feature]]:
    portable.lower(interface, overrides=True)
    common.tidy_names(interface)
    divergent = uniformity.settle(interface.program, for_browser=for_browser)
    if for_browser:
        _refuse(interface, divergent)
    portable.finish(interface)
    needs = interface.require(portable.needs(interface.editor))
    bindings.assign_descriptors(interface)
    text = wgsl_repairs.repaired(
        common.through_naga(interface, interface.editor.module, "out.wgsl")
    )
    if for_browser and "Barrier()" in text:
        text = wgsl_repairs.with_builtins_passed(text)
    try:
        naga.translate(text.encode(), ".wgsl", "")
    except naga.RejectionError as error:
        raise common.untranslatable(interface, error.message) from None
    if for_browser and "subgroups" in needs:
        text = wgsl_repairs.with_subgroups(text)
    if for_browser and (objection := _objection(interface, text)):
        raise common.untranslatable(interface, objection[0])
    return text, needs


def _refuse(interface: Interface, divergent: list[Instruction]) -> None:
    for inst in divergent:
        if barriers.is_subgroup_barrier(interface.editor, inst):
            what = "a subgroup barrier, except where the whole workgroup reaches it"
        else:
            what = "a barrier under a condition that may differ between invocations"
        raise unsupported(f"standard WGSL cannot express {what}", inst.location)
