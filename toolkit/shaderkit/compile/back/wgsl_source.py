"""WGSL from WGSL: the author's text, with a few edits that leave every line where it was."""

import re
from collections.abc import Iterator

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import bindings, builtins, narrow, portable
from shaderkit.compile.lower.zeroing import ZeroedRegion, regions_to_zero
from shaderkit.compile.text import dialects, scan
from shaderkit.compile.text.wgsl import Declaration, Wgsl
from shaderkit.model.artifact import Feature
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.module import Id

_LOCAL_INDEX = r"@\s*builtin\s*\(\s*local_invocation_index\s*,?\s*\)\s*(\w+)"


def suffices(context: LoweringContext) -> bool:
    """Whether edits can do it. Otherwise the source is translated like any other."""
    expanded = context.program.wgsl
    if expanded is None or any(b.resource.length is not None for b in context.bindings):
        return False
    if context.request.target == "wgsl-naga" and builtins.needs_one_dimension(context.editor):
        return False
    if "f16" in context.request.features or not dialects.uses_f16(Wgsl(expanded.text)):
        return True
    inst = narrow.half_arithmetic(context.editor)
    return bool(inst and context.require(["f16"], inst.location))


def edit(context: LoweringContext) -> tuple[str, frozenset[Feature]]:
    program = context.program
    assert program.wgsl is not None
    source = Wgsl(program.wgsl.text)
    used = reflect.needs(context.editor) | set(reflect.uses(context.editor))
    used -= {"integer-dot", "int8", "storage8", "storage16"}  # naga's means to WGSL's built-ins
    needs = context.require(used | ({"f16"} if dialects.uses_f16(source) else set()))
    context.kept = {constant.name for constant in program.constants if constant.name}
    edits = [*_bind_push_constants(context, source), *_new_defaults(context, source)]
    source = dialects.with_initializers(Wgsl(scan.edited(source.text, edits)))
    if context.request.target == "wgsl":
        return dialects.for_browsers(source, subgroups="subgroups" in needs).text, needs
    return _with_zeroing(context.editor, dialects.for_naga(source)), needs


def _bind_push_constants(context: LoweringContext, source: Wgsl) -> Iterator[scan.Edit]:
    editor = context.editor
    moved = {}
    for binding, (buffer,) in list(context.parts()):
        if buffer.kind == "push" and not portable.fits_immediates(context, buffer):
            as_uniform = is_natural(layout_of(editor, buffer.block), uniform=True)
            graph.move(editor, buffer.variable, "Uniform" if as_uniform else "StorageBuffer")
            editor.decorate(buffer.variable, "NonWritable")
            moved[binding.label] = buffer.variable, "uniform" if as_uniform else "storage"
    bindings.assign_descriptors(context)
    for name, (variable, space) in moved.items():
        found, number = source.named[name], editor.decoration("Binding", variable)
        start, end, lines = source.removal(found.head, found.tail)
        yield start, end, f"@group(0) @binding({number}) var<{space}> {name}{lines}"


def _new_defaults(context: LoweringContext, source: Wgsl) -> Iterator[scan.Edit]:
    given = (
        {str(key) for key in context.request.constants} if context.request.as_defaults else set()
    )
    for constant in context.program.constants:
        if constant.name and given.intersection((constant.name, str(constant.id))):
            found = source.named[constant.name]
            start, end, lines = source.removal(found.tail, found.end)
            yield (
                start,
                end,
                f": {_scalar_name(constant.dtype)} = {str(constant.value).lower()};{lines}",
            )


def _scalar_name(dtype: str) -> str:
    return re.sub(r"(?<=^[iuf])[a-z]+", "", dtype)


def _with_zeroing(editor: Editor, source: Wgsl) -> str:
    """wgpu-py does not zero workgroup memory, as a browser does."""
    edits, functions = [], []
    has_overrides = bool(source.all("override"))  # then the text outlives this module's values
    for entry in editor.module.entry_points:
        declaration = source.named[entry.args[2]]
        if regions := regions_to_zero(editor, entry.args[1], sizes_fixed=not has_overrides):
            name = f"sk_zero_{declaration.name}"
            edits += _call_at_start(source, declaration, name)
            functions.append(_zeroing_function(editor, source, declaration, name, regions))
    return scan.edited(source.text, edits) + "".join(functions)


def _call_at_start(source: Wgsl, entry: Declaration, function: str) -> list[scan.Edit]:
    opening = source.code.index("(", entry.tail)
    closing = scan.closing(source.code, opening)
    index = _local_index(source, source.code[opening:closing])
    body = source.code.index("{", closing) + 1
    edits = [(body, body, f" {function}({index or 'sk_index'});")]
    if index is None:
        edits.append((opening + 1, opening + 1, "@builtin(local_invocation_index) sk_index: u32, "))
    return edits


def _local_index(source: Wgsl, parameters: str) -> str | None:
    if direct := re.search(_LOCAL_INDEX, parameters):
        return direct[1]
    for parameter, type_name in re.findall(r"(\w+)\s*:\s*(\w+)", parameters):
        struct = source.named.get(source.unaliased(type_name))
        if struct and (member := re.search(_LOCAL_INDEX, source.after_name(struct))):
            return f"{parameter}.{member[1]}"
    return None


def _zeroing_function(
    editor: Editor, source: Wgsl, entry: Declaration, name: str, regions: list[ZeroedRegion]
) -> str:
    sizes = scan.split_arguments(entry.attributes["workgroup_size"])
    step = " * ".join(f"u32({' '.join(size.split())})" for size in sizes)
    loops = "".join(f"    {_zeroing_loop(editor, source, region, step)}\n" for region in regions)
    return f"\nfn {name}(sk_first: u32) {{\n{loops}    workgroupBarrier();\n}}\n"


def _zeroing_loop(editor: Editor, source: Wgsl, region: ZeroedRegion, step: str) -> str:
    place = editor.name(region.variable)
    lengths = [f"{length}u" for length in region.lengths(editor)]
    if region.path[:1] == (None,):  # only the outermost length may be an override
        lengths[0] = f"u32({_outer_length(source.type_of(source.named[place]))})"
    level = 0
    for member, type in zip(region.path, region.types, strict=False):
        if member is None:
            index = "sk_i" + "".join(f" / {length}" for length in lengths[level + 1 :])
            place += f"[{index} % {lengths[level]}]" if level else f"[{index}]"
            level += 1
        else:
            place += f".{editor.name(type, member)}"
    zero = f"{_type_name(editor, region.types[-1])}()"
    store = f"atomicStore(&{place}, {zero});" if region.atomic else f"{place} = {zero};"
    if not lengths:
        return f"if sk_first == 0u {{ {store} }}"
    return f"for (var sk_i = sk_first; sk_i < {' * '.join(lengths)}; sk_i += {step}) {{ {store} }}"


def _outer_length(array: str) -> str:
    """The last argument of `array<T, N>`; an expression has its own commas inside brackets."""
    inner = array[array.index("<") + 1 : array.rindex(">")]
    return " ".join(scan.split_arguments(inner)[-1].split())


def _type_name(editor: Editor, type: Id) -> str:
    inst, scalar = editor[type], editor.scalar(type)
    assert scalar is not None
    name = _scalar_name(scalar.dtype)
    if inst.op == "TypeMatrix":
        return f"mat{inst.args[1]}x{editor.lanes(inst.args[0])}<{name}>"
    return f"vec{inst.args[1]}<{name}>" if inst.op == "TypeVector" else name
