"""What refers to what: calls, branches and pointers. `prune` drops what nothing refers to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from shaderkit.spirv.code import substitute
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import SECTIONS, Block, Function, Id, Instruction, Module

CHAINS = ("AccessChain", "InBoundsAccessChain", "CopyObject")


@dataclass(frozen=True)
class AccessPath:
    """A pointer as the variable or parameter that it starts from, and the indices after."""

    root: Id
    indices: tuple[Id, ...]


def trace(editor: Editor, pointer: Id) -> AccessPath:
    indices: tuple[Id, ...] = ()
    while (inst := editor.definitions.get(pointer)) and inst.op in CHAINS:
        pointer, indices = inst.args[0], (*inst.args[1:], *indices)
    return AccessPath(pointer, indices)


def move(editor: Editor, variable: Id, storage: str) -> None:
    """Changes the storage class of a variable and of every pointer into it."""
    derived = [
        inst
        for inst in body(editor.module)
        if inst.op in CHAINS and trace(editor, inst.id).root == variable
    ]
    for inst in (editor[variable], *derived):
        inst.type = editor.pointer(storage, editor.pointee(inst.id))
    editor[variable].args[0] = storage


def is_access(inst: Instruction) -> bool:
    """Whether it reaches memory through its first operand alone."""
    return inst.op in ("Load", "Store", "ArrayLength") or inst.op.startswith("Atomic")


def body(module: Module) -> Iterator[Instruction]:
    for function in module.functions:
        yield from function.instructions()


def reachable(module: Module, start: Id) -> list[Function]:
    """A function and all that it calls, itself first."""
    functions = {function.id: function for function in module.functions}
    found = [functions.pop(start)]
    for function in found:
        for inst in function.instructions():
            if (
                inst.op in ("FunctionCall", "CooperativeMatrixPerElementOpNV")
                or "Tensor" in inst.op
            ):
                found += [functions.pop(arg) for arg in inst.used_ids() if arg in functions]
    return found


def referenced(module: Module, start: Id) -> set[Id]:
    """Every id that a function or its callees mention."""
    functions = reachable(module, start)
    return {used for f in functions for inst in f.instructions() for used in _mentions(inst)}


def successors(block: Block) -> list[Id]:
    last = block.instructions[-1]
    if last.op == "Branch":
        return [last.args[0]]
    if last.op in ("BranchConditional", "Switch"):
        return list(dict.fromkeys(arg for arg in last.args[1:] if isinstance(arg, Id)))
    return []


def clone(module: Module) -> Module:
    def copied(instructions: Iterable[Instruction]) -> list[Instruction]:
        return [Instruction(i.op, list(i.args), i.type, i.id, i.location) for i in instructions]

    result = replace(module)
    for section in SECTIONS:
        setattr(result, section, copied(getattr(module, section)))
    result.functions = [
        Function(
            copied([function.header])[0],
            copied(function.parameters),
            [Block(block.label, copied(block.instructions)) for block in function.blocks],
        )
        for function in module.functions
    ]
    return result


def _mentions(inst: Instruction) -> Iterable[Id]:
    # Any word of an instruction that the tables lack may be an id.
    return map(Id, inst.args) if inst.op.startswith("Unknown") else inst.used_ids()


def prune(editor: Editor, keep: Iterable[Id] = ()) -> None:
    """Drops unused functions, pointers and globals, and makes the module valid after edits."""
    module = editor.module
    called = {f.id for entry in module.entry_points for f in reachable(module, entry.args[1])}
    module.functions = [function for function in module.functions if function.id in called]
    for function in module.functions:
        _drop_unused_pointers(function)
    roots = set(keep)
    for function in module.functions:
        for inst in (function.header, *function.parameters, *function.instructions()):
            roots.update(_mentions(inst))
    for inst in module.execution_modes:
        roots.update(inst.used_ids())
    for inst in module.decorations:
        if inst.op == "DecorateId" or inst.args[1:] == ["BuiltIn", "WorkgroupSize"]:
            roots.update(inst.used_ids())
    module.globals = _needed_globals(module, roots)
    defined = module.definitions().keys()
    module.names = [inst for inst in module.names if inst.args[0] in defined]
    module.decorations = [i for i in module.decorations if not i.args or i.args[0] in defined]
    editor.index()
    list_interfaces(editor)


def ordered(module: Module) -> Module:
    """A copy that is fit to write, since edits leave globals out of order."""
    editor = Editor(clone(module))
    prune(editor, keep=[inst.id for inst in module.globals])
    return editor.module


def _drop_unused_pointers(function: Function) -> None:
    used = {u for inst in function.instructions() if inst.op not in CHAINS for u in _mentions(inst)}
    for block in reversed(function.blocks):
        kept = []
        for inst in reversed(block.instructions):
            if inst.op not in CHAINS or inst.id in used:
                used.update(inst.used_ids())
                kept.append(inst)
        block.instructions = kept[::-1]


def _needed_globals(module: Module, roots: set[Id]) -> list[Instruction]:
    """In their present order, but each after those that it uses."""
    waiting = {inst.id: inst for inst in module.globals if inst.id}
    ordered = [inst for inst in module.globals if not inst.id]
    ahead = {inst.args[0] for inst in ordered if inst.op == "TypeForwardPointer"}
    needed = {*roots, *(used for inst in ordered for used in _mentions(inst))}

    def place(result: Id) -> None:
        if inst := waiting.pop(result, None):
            for used in _mentions(inst):
                if used not in ahead or not inst.op.startswith("Type"):
                    place(used)
            ordered.append(inst)

    for result in list(waiting):
        if result in needed:
            place(result)
    return ordered


def merge_equal_types(editor: Editor, *, arrays: bool = False) -> None:
    """SPIR-V allows equal structs and arrays side by side, and takes them for different types."""
    module = editor.module
    apart = ("TypeStruct",) if arrays else ("TypeStruct", "TypeArray", "TypeRuntimeArray")
    first: dict[tuple[object, ...], Id] = {}
    same: dict[Id, Id] = {}
    for inst in module.globals:
        substitute(inst, same)
        if inst.op.startswith("Type") and inst.op not in apart:
            key = (inst.op, editor.decoration("ArrayStride", inst.id), *inst.args)
            if first.setdefault(key, inst.id) != inst.id:
                same[inst.id] = first[key]
    module.globals = [inst for inst in module.globals if inst.id not in same]
    for function in module.functions if same else ():
        for inst in (function.header, *function.parameters, *function.instructions()):
            substitute(inst, same)
    editor.index()


def list_interfaces(editor: Editor) -> None:
    """Has each entry point list the variables that its version of SPIR-V wants listed."""
    module = editor.module
    listed = [
        inst.id
        for inst in module.globals
        if inst.op == "Variable" and (module.version >= (1, 4) or inst.args[0] == "Input")
    ]
    for entry in module.entry_points:
        used = referenced(module, entry.args[1])
        entry.args[3:] = [variable for variable in listed if variable in used]


def keep_entry_points(module: Module, names: Iterable[str]) -> None:
    kept = set(names)
    module.entry_points = [entry for entry in module.entry_points if entry.args[2] in kept]
    functions = {entry.args[1] for entry in module.entry_points}
    module.execution_modes = [mode for mode in module.execution_modes if mode.args[0] in functions]


def drop_source_text(module: Module) -> None:
    """Debug output embeds source text and file names, which locations make needless."""
    used = {result for inst in (*module.globals, *body(module)) for result in inst.used_ids()}
    module.sources = [inst for inst in module.sources if inst.op == "String" and inst.id in used]
    module.processes = []
