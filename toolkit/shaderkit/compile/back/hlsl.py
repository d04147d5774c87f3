"""HLSL for Direct3D 12, under a header that says how to compile and bind it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from shaderkit.compile.back import common, native
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import hlsl_gaps
from shaderkit.model.artifact import Artifact, Slot
from shaderkit.spirv.code import rewrite

_OPTIONS = ("-T", "cs_6_2", "-HV", "2018")
"""naga writes `?:` on vectors, which HLSL 2021 dropped."""
_HALF_OPTION = "-enable-16bit-types"
_HALF_GUARD = f"""\
#if defined(__hlsl_dx_compiler) && !defined(__HLSL_ENABLE_16_BIT)
#error "compile with {_HALF_OPTION}, or half takes 32 bits"
#endif
"""


def emit(context: LoweringContext) -> Artifact:
    needs = native.lowered(context)
    rewrite(context.editor, hlsl_gaps.wide_bitcast)  # no pass, as those leave valid SPIR-V
    text = common.through_naga(context, context.editor.module, "out.hlsl", ["--shader-model", "62"])
    text = _with_computed_globals(native.without_serial_zeroing(text, "[numthreads("))
    symbols = re.findall(r"\[numthreads\(.*\)\]\s*void (\w+)", text)
    has_halves = "f16" in needs
    artifact = replace(
        native.described(context, ".hlsl", needs, symbols),
        compiler_options=(*_OPTIONS, *[_HALF_OPTION] * has_halves),
    )
    return native.with_code(artifact, _header(artifact), _HALF_GUARD * has_halves + text)


def _with_computed_globals(text: str) -> str:
    """naga builds arrays and structs with calls, which Slang refuses in a `static const`."""
    computed: set[str] = set()

    def declaration(found: re.Match[str]) -> str:
        words = re.findall(r"\w+", found[3])
        if not any(w in computed or w.startswith(("Construct", "ZeroValue")) for w in words):
            return found[0]
        computed.add(found[2])
        return f"static {found[1]}"

    return re.sub(r"(?m)^static const (.*? (\w+)(?:\[\d+\])* = (.*))", declaration, text)


def _header(artifact: Artifact) -> Iterator[str]:
    for entry in artifact.entry_points:
        yield f"dxc {' '.join(artifact.compiler_options)} -E {entry.symbol}"
    for resource in artifact.resources:
        counts = resource.names == ("num_workgroups",) and resource.address is None
        note = ", the dispatch's three group counts" * counts
        for name, slot in native.named_slots(resource):
            yield f"register({_register(slot)}, space{slot.group}): {name}{note}"


def _register(slot: Slot) -> str:
    return f"{'b' if slot.kind == 'uniform' else 'u' if slot.writable else 't'}{slot.binding}"
