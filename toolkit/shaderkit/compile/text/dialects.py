"""The edits that take WGSL between the dialect of browsers and that of naga. Lines stay put."""

import re
from collections.abc import Iterator

from shaderkit.compile.text import naga_gaps, pointers, scan
from shaderkit.compile.text.wgsl import Declaration, Wgsl

_BINDING_ARRAYS = "wgpu_binding_array"
"""Sources for older versions of wgpu do not enable it."""
_USES_F16 = re.compile(r"\b(f16|vec\dh|mat\dx\dh)\b|(?<!\w)\d[\w.+-]*?(?<=[\d.])h\b")
_BARE_VARIABLE = re.compile(r"\bvar\b\s*(?:<[^>]*>)?\s*\w+\s*:([^=;]+);")


def extensions(source: Wgsl) -> Iterator[tuple[Declaration, list[str]]]:
    for directive in source.all("enable"):
        listed = source.code[directive.head + len("enable") : directive.end - 1]
        yield directive, scan.split_arguments(listed)


def without_extension(source: Wgsl, *unwanted: str) -> list[scan.Edit]:
    edits = []
    for directive, names in extensions(source):
        if (kept := [name for name in names if name not in unwanted]) != names:
            start, end, lines = source.removal(directive.start, directive.end)
            edits.append((start, end, f"enable {', '.join(kept)};{lines}" if kept else lines))
    return edits


def uses_f16(source: Wgsl) -> bool:
    return bool(_USES_F16.search(scan.edited(source.code, without_extension(source, "f16"))))


def for_naga(source: Wgsl) -> Wgsl:
    """Without what only informs a browser, and with what naga lacks."""
    source = naga_gaps.bridged(pointers.specialized(source))
    edits = without_extension(source, "subgroups", *(() if uses_f16(source) else ("f16",)))
    for directive in (*source.all("diagnostic"), *source.all("requires")):
        edits.append(source.removal(directive.start, directive.end))
    for attribute in re.finditer(r"@\s*diagnostic\s*\([^)]*\)", source.code):
        edits.append(source.removal(*attribute.span()))
    for old_name in re.finditer(r"\bvar\s*<\s*(push_constant)\s*>", source.code):
        edits.append((*old_name.span(1), "immediate"))
    enabled = {name for _, names in extensions(source) for name in names}
    if _BINDING_ARRAYS not in enabled and re.search(r"\bbinding_array\s*<", source.code):
        edits.append((0, 0, f"enable {_BINDING_ARRAYS}; "))
    return Wgsl(scan.edited(source.text, edits))


def for_browsers(source: Wgsl, *, subgroups: bool) -> Wgsl:
    """Enables what the code uses and no more, since a device may lack the rest."""
    unused = [
        name for name, used in (("subgroups", subgroups), ("f16", uses_f16(source))) if not used
    ]
    text = scan.edited(source.text, without_extension(source, *unused))
    if subgroups and not any("subgroups" in names for _, names in extensions(source)):
        text = f"enable subgroups; {text}"
    return Wgsl(text)


def with_initializers(source: Wgsl) -> Wgsl:
    """Spells out the zero of each `var` that may be in a loop: some runtimes zero it only once."""
    edits = []
    for function in source.all("fn"):
        for variable in _BARE_VARIABLE.finditer(source.code, function.tail, function.end):
            before = source.code[function.tail : variable.start()]
            if before.count("{") - before.count("}") > 1:
                zero = " ".join(variable[1].split())
                edits.append((variable.end(1), variable.end(1), f" = {zero}()"))
    return Wgsl(scan.edited(source.text, edits))
