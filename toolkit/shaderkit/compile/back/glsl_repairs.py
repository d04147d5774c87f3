"""Edits the GLSL that naga writes into what OpenGL's drivers run rightly and people can read."""

import re
from collections.abc import Iterator
from itertools import count

from shaderkit.compile.edits import Edit, edited
from shaderkit.compile.preprocess.lexer import CodeTokens, directives

MESA_KEYWORDS = frozenset({"packed", "row_major"})
"""glslang takes them as names."""
_SUBGROUPS = "GL_KHR_shader_subgroup_basic"
_CORE_EXTENSIONS = ("GL_ARB_compute_shader", "GL_ARB_shader_storage_buffer_object")
_RESOURCE = re.compile(r"_group_(\d)_binding_(\d+)_cs")
_PLAIN_TYPE = re.compile(r"float|double|u?int|bool|[biud]?vec\d")
# barrier() should order shared memory by itself, but on Mesa 22 it takes the fence too. NVIDIA's
# driver, which the macro tells apart, makes a second barrier of that fence.
_SHARED_BARRIER = """\
#ifdef GL_NV_gpu_shader5
#define {name}() barrier()
#else
#define {name}() memoryBarrierShared(); barrier()
#endif
"""
_FENCE = ("memoryBarrierShared", "(", ")", ";")
_BARRIER = ("barrier", "(", ")", ";")
_ZEROING = ("void", "main", "(", ")", "{", "if", "(", "gl_LocalInvocationID", "==")


def repaired(text: str, *, subgroups: bool) -> str:
    code = CodeTokens(text)
    macro = unused_name("sk_barrier", set(code.words))
    zeroing = _serial_zeroing(code)
    barriers = [e for e in _barriers(code, macro) if not (zeroing and e.end == zeroing[0].end)]
    header = _SHARED_BARRIER.format(name=macro) if any(macro in e.text for e in barriers) else ""
    edits = [*zeroing, *barriers, *_bindings(code), *_constant_tables(code), *_pinned_loads(code)]
    enabled = set()
    for line, keyword, rest in directives(text, wgsl=False):
        if keyword == "extension":
            enabled.add(name := rest.partition(":")[0].strip())
            edits += [Edit(line.start, line.end + 1, "")] if name in _CORE_EXTENSIONS else []
    if subgroups and _SUBGROUPS not in enabled:  # naga overlooks a barrier
        header += f"#extension {_SUBGROUPS} : require\n"
    after_version = text.index("\n") + 1
    return edited(text, [Edit(after_version, after_version, header), *edits])


def _serial_zeroing(code: CodeTokens) -> list[Edit]:
    """What the source wants zeroed has been, in parallel."""
    for main in code.find(*_ZEROING):
        after = code.closer(code.closer(main + 6) + 1) + 1
        if code.has(after, *_FENCE, *_BARRIER):
            return [Edit(code.span(main, main + 4)[1], code.span(after, after + 7)[1], "")]
    return []


def _barriers(code: CodeTokens, macro: str) -> Iterator[Edit]:
    for barrier in code.find(*_BARRIER):
        first = barrier
        while code.has(first - 4, *_FENCE):
            first -= 4
        if first < barrier:
            yield Edit(*code.span(first, barrier + 3), f"{macro}();")
        elif code.has(barrier - 4, "subgroupMemoryBarrier", "(", ")", ";"):
            yield Edit(*code.span(barrier - 4, barrier + 3), "subgroupBarrier();")


def _bindings(code: CodeTokens) -> Iterator[Edit]:
    for first, last in code.declarations:
        if code.has(first, "layout", "(") and code.words[first + 2] in ("std140", "std430"):
            for resource in filter(None, map(_RESOURCE.fullmatch, code.words[first:last])):
                at = code.starts[first + 3]
                yield Edit(at, at, f", binding = {resource[2]}")


def _declared(code: CodeTokens, qualifier: str) -> set[str]:
    return {code.words[first + 2] for first, _ in code.declarations if code.has(first, qualifier)}


def _initialized_type(code: CodeTokens, value: int) -> str | None:
    """The type of the local variable whose initializer starts at this token, if one does."""
    name = value - 2
    while code.has(name, "]"):
        name -= 3
    starts_statement = name >= 2 and code.words[name - 2] in (";", "{", "}")
    is_declared = code.has(value - 1, "=") and starts_statement
    return code.words[name - 1] if is_declared and code.words[name].isidentifier() else None


def _pinned_loads(code: CodeTokens) -> Iterator[Edit]:
    """Keeps each load of a fixed place in shared memory where it is.

    NVIDIA's compiler (580) takes such a load for a copy of a variable, and reads the place again
    inside later loops, beyond a barrier after which another invocation has overwritten it. Behind a
    condition that always holds, but that it cannot decide, the load is no copy.
    """
    words, shared, constants = code.words, _declared(code, "shared"), _declared(code, "const")
    for first, word in enumerate(words):
        type = _initialized_type(code, first) if word in shared else None
        if type is None or not _PLAIN_TYPE.fullmatch(type) or code.has(first - 2, "]"):
            continue
        after = first + 1
        while words[after] in (".", "["):
            last = after + 1 if words[after] == "." else code.closer(after)
            if not all(
                w in constants or w[0] in "-+*/%()0123456789" for w in words[after + 1 : last]
            ):
                break
            after = last + 1
        if words[after] == ";":
            pinned = f"gl_NumWorkGroups.x != 0u ? {code.spelled(first, after - 1)} : {type}(0)"
            yield Edit(*code.span(first, after - 1), pinned)


def _constant_tables(code: CodeTokens) -> Iterator[Edit]:
    """Declares `const` each global array that is only ever indexed for a value."""
    tables = {
        code.words[first + 1]: first
        for first, last in code.declarations
        if code.has(first + 2, "[") and "=" in code.words[first:last]
    }
    for index, word in enumerate(code.words):
        is_mention = word in tables and index != tables[word] + 1 and not code.has(index - 1, ".")
        if is_mention and not (code.has(index + 1, "[") and _initialized_type(code, index)):
            del tables[word]
    for first in tables.values():
        yield Edit(code.starts[first], code.starts[first], "const ")


def unused_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem}_{number}" if number else stem for number in count())
    return next(name for name in names if name not in taken)


def with_names(text: str, names: dict[tuple[int, int], str], suffix: str) -> str:
    code, taken, chosen = CodeTokens(text), set(MESA_KEYWORDS), {}
    for first, last in code.declarations:
        # Members are named only after a dot, so they hide nothing.
        has_members = code.words[last] == ";" and "{" in code.words[first:last]
        end = code.words.index("{", first) if has_members else last
        taken |= {code.words[i] for i in range(first, end) if not code.has(i - 1, ".")}
    taken |= {
        rest.partition("(")[0] for _, key, rest in directives(text, wgsl=False) if key == "define"
    }
    for address, name in names.items():
        plain = re.sub(r"^gl_|^(?=\d)", "_", re.sub(r"[^A-Za-z0-9]+", "_", name).rstrip("_"))
        chosen[address] = unused_name((plain or "data") + suffix, taken)
        taken.add(chosen[address])
    edits = (
        Edit(*code.span(index, index), chosen[int(resource[1]), int(resource[2])])
        for index, word in enumerate(code.words)
        if word[0] == "_" and (resource := _RESOURCE.fullmatch(word))
    )
    return edited(text, edits)
