"""WGSL, for browsers and for wgpu."""

import math
import re
from dataclasses import replace

from shaderkit.compile.back import common, wgsl_source
from shaderkit.compile.interface import Interface
from shaderkit.compile.lower import barriers, bindings, portable, uniformity
from shaderkit.compile.program import rejected, unsupported
from shaderkit.compile.text import scan
from shaderkit.compile.text.wgsl import Wgsl
from shaderkit.compile.tools import dawn, naga
from shaderkit.compile.tools.run import UnavailableError
from shaderkit.model.artifact import Artifact, EntryPoint, Feature
from shaderkit.spirv.module import Instruction

_SUFFIXES = {"wgsl": ".wgsl", "wgsl-naga": ".naga.wgsl"}
_UNIFORM_BUILTIN = re.compile(
    r"@builtin\((?:workgroup_id|num_workgroups|subgroup_size|num_subgroups)\) (\w+)"
)
_LARGEST_FLOAT = re.compile(r"\b340282350{31}f\b|\b3\.4028235e38f\b")
_WEAK_EXCHANGE = re.compile(r"^( *)let (\w+) = (atomicCompareExchangeWeak(\(.*\)));$", re.MULTILINE)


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
    excesses = [text for entry in artifact.entry_points for text in _excesses(artifact, entry)]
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
    text = _repaired(common.through_naga(interface, interface.editor.module, "out.wgsl"))
    if for_browser and "Barrier()" in text:
        text = _pass_builtins(text)
    try:
        naga.translate(text.encode(), ".wgsl", "")
    except naga.RejectionError as error:
        raise common.untranslatable(interface, error.message) from None
    if for_browser and "subgroups" in needs:
        # GLSL and Slang define subgroup operations in divergent code, and so do the drivers.
        enables = "".join(re.findall(r"^enable .*\n", text, re.MULTILINE))
        directives = f"{enables}enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n"
        text = directives + text.removeprefix(enables)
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


def _repaired(text: str) -> str:
    def retried(call: re.Match[str]) -> str:
        indent, result, exchange = call[1], call[2], call[3]
        expected = scan.split_arguments(call[4][1:-1])[1]
        spurious = f"!{result}.exchanged && {result}.old_value == {expected}"
        retry = f"while {spurious} {{ {result} = {exchange}; }}"
        return f"{indent}var {result} = {exchange};\n{indent}{retry}"

    text = _WEAK_EXCHANGE.sub(retried, text).replace("subgroupBallot()", "subgroupBallot(true)")
    # naga's shortest decimal for the largest float is above it, which Chrome rejects.
    text = _LARGEST_FLOAT.sub("0x1.fffffep+127f", text)
    return text.replace(f"= {uniformity.AGREED};", f"= workgroupUniformLoad(&{uniformity.AGREED});")


def _pass_builtins(text: str) -> str:
    """naga copies built-ins to private variables, which a browser never takes for uniform."""
    for parameter in dict.fromkeys(_UNIFORM_BUILTIN.findall(text)):
        copy = re.search(rf"^    (\w+) = (?:\S+\()?{parameter}\)?;$", text, re.MULTILINE)
        if copy and (
            declared := re.search(rf"^var<private> ({copy[1]}: .*);\n", text, re.MULTILINE)
        ):
            text = _as_parameter(text.replace(declared[0], ""), copy[1], declared[1])
    return text


def _as_parameter(text: str, name: str, declaration: str) -> str:
    takers: list[str] = []
    edits = []
    source = Wgsl(text)
    for function in source.all("fn"):  # naga writes each after those that it calls
        body = text[function.tail : function.end]
        calls = list(re.finditer(rf"\b(?:{'|'.join(takers)})\((\)?)", body)) if takers else []
        for call in calls:
            at = function.tail + call.start(1)
            edits.append((at, at, name if call[1] else f"{name}, "))
        if "compute" in function.attributes:
            at = function.tail + body.find(f"    {name} = ") + 4
            edits += [(at, at, "let ")] if f"    {name} = " in body else []
        elif calls or re.search(rf"\b{name}\b", body):
            takers.append(function.name)
            at = function.tail + 1
            edits.append((at, at, declaration if body[1] == ")" else f"{declaration}, "))
    return scan.edited(text, edits)


def _excesses(artifact: Artifact, entry: EntryPoint) -> list[str]:
    """Where an entry point needs more than WebGPU's default limits."""
    used = [
        (artifact.resources[index], slot)
        for index in entry.resources
        for slot in artifact.resources[index].slots
    ]
    uniforms = [resource.min_size for resource, slot in used if slot.kind == "uniform"]
    x, y, z = entry.workgroup_size
    amounts = {
        "maxStorageBuffersPerShaderStage": (sum(slot.kind == "storage" for _, slot in used), 8),
        "maxUniformBuffersPerShaderStage": (len(uniforms), 12),
        "maxUniformBufferBindingSize": (max(uniforms, default=0), 65536),
        "maxBindGroups": (max((slot.group + 1 for _, slot in used), default=0), 4),
        "maxComputeWorkgroupStorageSize": (entry.workgroup_bytes, 16384),
        "maxComputeInvocationsPerWorkgroup": (math.prod(entry.workgroup_size), 256),
        "maxComputeWorkgroupSizeX": (x, 256),
        "maxComputeWorkgroupSizeY": (y, 256),
        "maxComputeWorkgroupSizeZ": (z, 64),
    }
    return [
        f"{entry.name} needs {limit} of {amount}, above WebGPU's default limit of {default}"
        for limit, (amount, default) in amounts.items()
        if amount > default
    ]
