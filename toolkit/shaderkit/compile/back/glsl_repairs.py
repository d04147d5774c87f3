"""Edits the GLSL that naga writes into what OpenGL's drivers run rightly and people can read."""

import re

_BLOCK = re.compile(
    r"^layout\((std\d+)\)(?= [^;]*?\{[^}]*?(?:\} )?_group_\d_binding_(\d+)_cs)", re.MULTILINE
)
_SUBGROUPS = "GL_KHR_shader_subgroup_basic"
_RESOURCE = re.compile(r"\b_group_(\d)_binding_(\d+)_cs\b")
# barrier() should order shared memory by itself, but on Mesa 22 it takes the fence too. NVIDIA's
# driver, which the macro tells apart, makes a second barrier of that fence.
_SHARED_BARRIER = """\
#ifdef GL_NV_gpu_shader5
#define sk_barrier() barrier()
#else
#define sk_barrier() memoryBarrierShared(); barrier()
#endif
"""
_PLAIN_TYPE = r"float|double|u?int|bool|[biud]?vec\d"
_NAGA_ZEROING = re.compile(
    r"(?<=^void main\(\) \{\n)    if \(gl_LocalInvocationID == uvec3\(0u\)\) \{\n(?: {8}.*\n)*"
    r"    \}\n    memoryBarrierShared\(\);\n    barrier\(\);\n",
    re.MULTILINE,
)
_CORE_EXTENSIONS = re.compile(
    r"^#extension GL_ARB_(compute_shader|shader_storage_buffer_object).*\n", re.MULTILINE
)


def repaired(text: str, *, subgroups: bool) -> str:
    text = _CORE_EXTENSIONS.sub("", text)
    if subgroups and _SUBGROUPS not in text:  # naga overlooks a barrier
        text = text.replace("\n", f"\n#extension {_SUBGROUPS} : require\n", 1)
    text = _BLOCK.sub(r"layout(\1, binding = \2)", text)
    text = _NAGA_ZEROING.sub("", text)  # what the source wants zeroed has been, in parallel
    text = re.sub(r"subgroupMemoryBarrier\(\);\s*barrier\(\);", "subgroupBarrier();", text)
    text, count = re.subn(r"(memoryBarrierShared\(\);\s*)+barrier\(\);", "sk_barrier();", text)
    if count:
        text = text.replace("\n", f"\n{_SHARED_BARRIER}", 1)
    return _with_pinned_loads(_with_constant_tables(text))


def _with_pinned_loads(text: str) -> str:
    """Keeps each load of a fixed place in shared memory where it is.

    NVIDIA's compiler (580) takes such a load for a copy of a variable, and reads the place again
    inside later loops, beyond a barrier after which another invocation has overwritten it. Behind a
    condition that always holds, but that it cannot decide, the load is no copy.
    """
    shared = "|".join(re.findall(r"^shared \w+ (\w+)", text, re.MULTILINE))
    constants = re.findall(r"^const \w+ (\w+) =", text, re.MULTILINE)
    fixed_index = rf"\[(?:{'|'.join([*constants, '[-+*/%() 0-9u]'])})++\]"
    load = rf"^( +({_PLAIN_TYPE}) \w+ = )((?:{shared})(?:{fixed_index}|\.\w+)*);$"
    pinned = r"\1gl_NumWorkGroups.x != 0u ? \3 : \2(0);"
    return re.sub(load, pinned, text, flags=re.MULTILINE) if shared else text


def _with_constant_tables(text: str) -> str:
    """Declares `const` each global array that is only ever indexed for a value."""

    def declaration(found: re.Match[str]) -> str:
        mentions = re.findall(rf"^.*(?<![.\w]){found[1]}\b.*", text, re.MULTILINE)[1:]
        is_read = all(re.match(rf" +\w+ _e\d+(\[\d+\])* = {found[1]}\[", line) for line in mentions)
        return f"const {found[0]}" if is_read else found[0]

    return re.sub(r"^\w+ (\w+)(?:\[\d+\])+ = ", declaration, text, flags=re.MULTILINE)


def with_names(text: str, names: dict[tuple[int, int], str], suffix: str) -> str:
    taken = set(re.findall(r"(?<![.\w])\w+", re.sub(r"\{[^{}()]*\}", "", text)))
    chosen = {}
    for address, name in names.items():
        plain = re.sub(r"^gl_|^(?=\d)", "_", re.sub(r"[^A-Za-z0-9]+", "_", name).rstrip("_"))
        stem = candidate = (plain or "data") + suffix
        for number in range(1, len(taken) + 2):
            if candidate not in taken:
                break
            candidate = f"{stem}_{number}"
        taken.add(candidate)
        chosen[address] = candidate
    return _RESOURCE.sub(lambda found: chosen[int(found[1]), int(found[2])], text)
