"""Tidies naga's SPIR-V: takes out what only guards a browser, and adds what Vulkan needs."""

from itertools import pairwise

from shaderkit.compile.lower.arithmetic import copied, mask_shift_count
from shaderkit.errors import ToolError
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite, substitute
from shaderkit.spirv.constants import is_constant, known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction

_BOUND_CHECK = ["Load", "IEqual", "All", "SelectionMerge", "BranchConditional"]
_BOUND_STEP = [
    "CompositeExtract",
    "IEqual",
    "Select",
    "CompositeConstruct",
    "ISub",
    "Store",
    "Branch",
]


def _ops(block: Block) -> list[str]:
    return [inst.op for inst in block.instructions]


def strip_loop_bounds(editor: Editor) -> None:
    """naga counts every loop down from 2^64, which keeps drivers from unrolling it."""
    for function in editor.module.functions:
        dropped = set()
        for check, step in pairwise(function.blocks):
            if _ops(check) == _BOUND_CHECK and _ops(step) == _BOUND_STEP:
                counter = check.instructions[0].args[0]
                if editor.name(counter) == "loop_bound":
                    check.instructions = step.instructions[-1:]
                    dropped |= {counter, step.label}
        function.blocks = [block for block in function.blocks if block.label not in dropped]
        first = function.blocks[0]
        first.instructions = [inst for inst in first.instructions if inst.id not in dropped]


def strip_serial_zeroing(editor: Editor) -> None:
    """Leaves the promise, a null initializer, in place of one invocation's stores."""
    variables = editor.variables("Workgroup")
    for entry in editor.module.entry_points:
        if graph.referenced(editor.module, entry.args[1]).intersection(v.id for v in variables):
            _strip_prologue(graph.reachable(editor.module, entry.args[1])[0])
    for variable in variables:
        variable.args[1:] = [editor.null(editor.pointee(variable.id))]


def _strip_prologue(function: Function) -> None:
    test, stores, barrier = function.blocks[1:4]
    if set(_ops(stores)) != {"Store", "Branch"} or _ops(barrier) != ["ControlBarrier", "Branch"]:
        raise ToolError("this naga zeroes workgroup memory in a way that shaderkit does not know")
    test.instructions = barrier.instructions[-1:]
    del function.blocks[2:4]


def copy_tables_once(editor: Editor) -> None:
    """To index a value at run time, naga copies all of it to a variable before every access.

    A constant needs no copy, and any other value needs just one.
    """
    tables: dict[Id, Id] = {}
    for function in editor.module.functions:
        copies = _copies(function)
        for block in function.blocks if copies else ():
            block.instructions = [
                i for i in block.instructions if i.op != "Store" or i.args[0] not in copies
            ]
        for variable, value in copies.items():
            if not is_constant(editor[value]):
                _store_after_definition(function, variable, value)
                continue
            if value not in tables:
                tables[value] = editor.variable(
                    "Private", editor[value].type, editor.name(value) or "table"
                )
                editor[tables[value]].args.append(value)
            graph.move(editor, variable, "Private")
            function.blocks[0].instructions.remove(editor[variable])
            for inst in function.instructions():
                substitute(inst, {variable: tables[value]})


def _copies(function: Function) -> dict[Id, Id]:
    """naga's own variables, which alone lack an initializer, with the one value that each gets."""
    first = function.blocks[0].instructions
    stored: dict[Id, set[Id]] = {
        i.id: set() for i in first if i.op == "Variable" and len(i.args) == 1
    }
    for inst in function.instructions() if stored else ():
        if inst.op == "Store" and inst.args[0] in stored:
            stored[inst.args[0]].add(inst.args[1])
    return {variable: values.pop() for variable, values in stored.items() if len(values) == 1}


def _store_after_definition(function: Function, variable: Id, value: Id) -> None:
    home = next(
        (b for b in function.blocks if any(i.id == value for i in b.instructions)),
        function.blocks[0],
    )
    before = (
        n for n, i in enumerate(home.instructions) if i.id == value or i.op in ("Variable", "Phi")
    )
    home.instructions.insert(max(before, default=-1) + 1, Instruction("Store", [variable, value]))


def wrap_shift_counts(code: Code, inst: Instruction) -> None:
    """WGSL takes a count modulo the width, where SPIR-V and GLSL leave the result undefined."""
    if inst.op.startswith("Shift") and not is_constant(code.editor[inst.args[1]]):
        mask_shift_count(code, inst)


def make_buffers_coherent(editor: Editor) -> None:
    """In SPIR-V and GLSL a barrier shows others the writes to coherent buffers alone."""
    if any(_orders_buffers(editor, inst) for inst in graph.body(editor.module)):
        for buffer in reflect.buffers(editor):
            if buffer.writable:
                editor.decorate(buffer.variable, "Coherent")


def _orders_buffers(editor: Editor, inst: Instruction) -> bool:
    return inst.op == "ControlBarrier" and bool(known(editor, inst.args[2]) & reflect.BUFFER_MEMORY)


def order_subgroup_barriers(code: Code, inst: Instruction) -> None:
    """naga has them order "subgroup memory", which Vulkan does not know."""
    if inst.op == "ControlBarrier" and known(code.editor, inst.args[0]) == reflect.SUBGROUP_SCOPE:
        memory = reflect.BUFFER_MEMORY | reflect.WORKGROUP_MEMORY
        inst.args[1:] = [inst.args[0], code.editor.uint(reflect.ACQUIRE_RELEASE | memory)]


def strip_workgroup_layouts(editor: Editor) -> None:
    """Vulkan forbids offsets and strides in workgroup memory, but naga has them on every type."""
    twins: dict[Id, Id] = {}

    def twin(type: Id) -> Id:
        inst = editor[type]
        if type not in twins and inst.op == "TypeArray":
            twins[type] = editor.declare(inst.op, twin(inst.args[0]), inst.args[1])
        elif type not in twins and inst.op == "TypeStruct":
            twins[type] = editor.declare(inst.op, *map(twin, inst.args))
            editor.set_name(editor.name(type), twins[type])
            for member in range(len(inst.args)):
                editor.set_name(editor.name(type, member), twins[type], member)
        return twins.get(type, type)

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst.op == "Load" and inst.type != editor.pointee(inst.args[0]):
            return copied(code.load(inst.args[0]), inst.type)
        if inst.op == "Store":
            inst.args[1] = copied(code[inst.args[1]], editor.pointee(inst.args[0])).id
        return None

    for inst in list(editor.module.globals):
        if inst.op == "TypePointer" and inst.args[0] == "Workgroup":
            inst.args[1] = twin(inst.args[1])
    editor.index()
    for variable in editor.variables("Workgroup"):
        variable.args[1:] = [editor.null(editor.pointee(variable.id)) for _ in variable.args[1:]]
    if twins:
        rewrite(editor, rule)


def share_builtins(editor: Editor) -> None:
    """naga declares a built-in once for each entry point; shared functions need just one."""
    first: dict[str, Id] = {}
    same = {
        variable.id: first.setdefault(editor.decoration("BuiltIn", variable.id), variable.id)
        for variable in editor.variables("Input")
    }
    for inst in graph.body(editor.module) if len(first) < len(same) else ():
        substitute(inst, same)
