"""spirv-val and spirv-opt."""

import re
from dataclasses import replace

from shaderkit.compile.tools.run import run
from shaderkit.compile.tools.versions import version_of
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.module import Instruction, Module

_ENVIRONMENTS = {4: "vulkan1.1spv1.4", 5: "vulkan1.2", 6: "vulkan1.3"}
_IMPLIED_CAPABILITIES = ("Int64", *(f"GroupNonUniform{x}" for x in ("Ballot", "Shuffle", "Vote")))
"""Passes use these without declaring them, since naga is given no declarations."""


def _environment(data: bytes) -> str:
    minor = data[5] if data[:4] == binary.MAGIC.to_bytes(4, "little") else data[6]
    return _ENVIRONMENTS.get(minor, "vulkan1.1")


def _complaint(log: str) -> str:
    return re.sub(r"^error: (line )?\d+: ", "", " ".join(log.split()))[:400]


def objection(data: bytes) -> str | None:
    """Why Vulkan would not take a module, if it would not. One that is too new to be
    judged raises `UnsupportedError`."""
    layouts = ["--scalar-block-layout", "--workgroup-scalar-block-layout"]
    arguments = ["--target-env", _environment(data), *layouts, "in.spv"]
    answer = run("spirv-val", arguments, {"in.spv": data})
    if unknown := re.search(r"Invalid capability operand: (\d+)", answer.log):
        lacking = f"spirv-val {version_of('spirv-val')} lacks capability {unknown[1]}"
        raise UnsupportedError(f"{lacking}; see `shaderkit doctor`")
    return None if answer.ok else f"spirv-val: {_complaint(answer.log)}"


def malformation(module: Module) -> str | None:
    """What breaks SPIR-V's own rules. Between passes a module need not suit Vulkan."""
    added = [Instruction("Capability", [name]) for name in _IMPLIED_CAPABILITIES]
    version = max(module.version, (1, 3))
    data = binary.write(replace(module, version=version, capabilities=module.capabilities + added))
    options = ["--target-env", f"spv1.{version[1]}", "--skip-block-layout"]
    answer = run("spirv-val", [*options, "in.spv"], {"in.spv": data})
    return None if answer.ok else f"spirv-val: {_complaint(answer.log)}"


def optimized(module: Module, *passes: str) -> Module:
    data = binary.write(graph.ordered(module), lines=True)
    arguments = [
        f"--target-env={_environment(data)}",
        "--skip-validation",
        *passes,
        "in.spv",
        "-o",
        "out.spv",
    ]
    answer = run("spirv-opt", arguments, {"in.spv": data}, "out.spv")
    if not answer.ok:
        raise UnsupportedError(f"spirv-opt could not restructure it: {_complaint(answer.log)}")
    return binary.read(answer.output)


def inlined(module: Module, *passes: str) -> Module:
    """With every call inlined, and then the further passes."""
    inlining = ("--eliminate-dead-branches", "--merge-return", "--inline-entry-points-exhaustive")
    return optimized(module, *inlining, "--eliminate-dead-functions", *passes)
