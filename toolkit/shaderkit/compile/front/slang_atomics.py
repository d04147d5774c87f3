"""In HLSL a byte address buffer's atomic minimum and maximum take the sign of their value.

Slang has only the unsigned ones. Overloads that add the signed ones lose the caller's line, so
they serve only as a probe.
"""

from dataclasses import replace

from shaderkit.compile.preprocess.lexer import CodeTokens
from shaderkit.compile.staging import StagedSources
from shaderkit.spirv import graph
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction, Module

_OVERLOADS = """
extension RWByteAddressBuffer {{
    [ForceInline] void Interlocked{0}(uint at, int value) {{
        ::Interlocked{0}(__getEquivalentStructuredBuffer<int>(this)[at / 4], value);
    }}
    [ForceInline] void Interlocked{0}(uint at, int value, out uint old) {{
        int was;
        ::Interlocked{0}(__getEquivalentStructuredBuffer<int>(this)[at / 4], value, was);
        old = was;
    }}
}}
"""
_OPS = ("AtomicUMin", "AtomicUMax", "AtomicSMin", "AtomicSMax")


def with_signed_overloads(staged: StagedSources) -> StagedSources:
    text = "\n".join([staged.text(staged.main), *map(_OVERLOADS.format, ("Min", "Max"))])
    return replace(staged, files={**staged.files, staged.main: text.encode()})


def take_signs(module: Module, probe: Module, staged: StagedSources) -> bool:
    editor, changed = Editor(module), False
    own, probed = ([inst for inst in graph.body(m) if inst.op in _OPS] for m in (module, probe))
    for inst, twin in zip(own, probed, strict=True):
        if inst.op != twin.op and not _takes_bare_literal(editor, inst, staged):
            inst.op, changed = twin.op, True
    return changed


def _takes_bare_literal(editor: Editor, inst: Instruction, staged: StagedSources) -> bool:
    """DXC takes one as unsigned here."""
    value, place = known(editor, inst.args[-1]), inst.location
    if value is None or place is None:
        return False
    line = "".join(staged.text(place.file).split("\n")[place.line - 1 : place.line])
    code = CodeTokens(line.lower())
    return any(code.find(",", word, end) for word in (str(value), hex(value)) for end in ",)")
