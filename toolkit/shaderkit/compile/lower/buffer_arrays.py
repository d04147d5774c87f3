"""An array of buffers becomes one binding an element, and each access a `switch` over them."""

from typing import Any

from shaderkit.compile import limits
from shaderkit.compile.context import BoundResource, LoweringContext
from shaderkit.compile.lower.calls import expose_accesses
from shaderkit.errors import SpecError, UnsupportedError
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Routine, Value, rewrite
from shaderkit.spirv.constants import is_constant, known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction


def split(context: LoweringContext) -> None:
    arrays = [b for b in context.bindings if b.resource.length is not None and b.parts]
    if not arrays:
        return
    expose_accesses(context.program, [v for binding in arrays for v in binding.variables])
    editor = context.editor
    elements: dict[Id, list[Id]] = {}
    for binding in arrays:
        length, aliases = _length(context, binding), binding.variables
        for variable in aliases:
            elements[variable] = [_element(editor, variable, i) for i in range(length)]
        binding.parts = [[elements[variable][i] for variable in aliases] for i in range(length)]
    rewrite(editor, _Dispatcher(editor, elements).rule)


def _length(context: LoweringContext, binding: BoundResource) -> int:
    resource, given = binding.resource, context.request.array_lengths
    chosen = next((given[k] for k in (*resource.names, resource.address) if k and k in given), None)
    length = resource.length or chosen
    if length is None:
        raise SpecError(
            f"`{binding.label}` is an unsized array of buffers, and this target needs "
            f"its length: bind a list in a spec, or pass --array-length {binding.label}=N"
        )
    if length < 1:
        raise SpecError(f"the array of buffers `{binding.label}` cannot have {length} elements")
    if length > limits.ARRAY_LENGTH:
        raise UnsupportedError(
            f"`{binding.label}` is an array of {length} buffers; without native arrays of buffers "
            f"the limit is {limits.ARRAY_LENGTH}"
        )
    return length


def _element(editor: Editor, array: Id, index: int) -> Id:
    block = editor.part(editor.pointee(array))
    name = editor.name(array) or "buffer"
    variable = editor.variable(editor[array].args[0], block, f"{name}_{index}")
    for kind, operands in editor.decorations(array).items():
        editor.decorate(variable, kind, *operands)
    return variable


class _Dispatcher:
    """Makes one function for each shape of access, shared by all accesses of that shape."""

    def __init__(self, editor: Editor, elements: dict[Id, list[Id]]) -> None:
        self._editor = editor
        self._elements = elements
        self._functions: dict[tuple[Any, ...], Id] = {}

    def rule(self, code: Code, inst: Instruction) -> Value | None:
        editor = self._editor
        access = graph.trace(editor, inst.args[0]) if graph.is_access(inst) else None
        if access is None or access.root not in self._elements:
            return None
        elements, (which, *indices) = self._elements[access.root], access.indices
        operands = [*indices, *inst.args[1:]]
        if (fixed := known(editor, which)) is not None:
            if not 0 <= fixed < len(elements):
                raise SpecError(f"it uses buffer {fixed} of an array of {len(elements)}")
            return _access(code, inst, elements[fixed], operands, len(indices))
        passed = [
            i for i, x in enumerate(operands) if isinstance(x, Id) and not is_constant(editor[x])
        ]
        shape = [("passed", editor[x].type) if i in passed else x for i, x in enumerate(operands)]
        key = (inst.op, access.root, len(indices), *shape)
        if key not in self._functions:
            self._functions[key] = self._function(inst, access, operands, passed)
        arguments = [code[which].viewed("uint"), *(code[operands[i]] for i in passed)]
        return code.call(self._functions[key], *arguments)

    def _function(
        self, inst: Instruction, access: graph.AccessPath, operands: list[Any], passed: list[int]
    ) -> Id:
        editor, elements = self._editor, self._elements[access.root]
        types = [editor[editor.uint(0)].type, *(editor[operands[i]].type for i in passed)]
        name = f"{inst.op.lower()}_{editor.name(access.root) or 'buffer'}"
        code = Routine(editor, name, inst.type or editor.void, types)
        code.location = inst.location
        which, *parameters = code.parameters
        editor.set_name("which", which.id)
        inner = list(operands)
        for position, parameter in zip(passed, parameters, strict=True):
            inner[position] = parameter.id
        result = code.local(inst.type, "result") if inst.id else None
        merge, *cases = code.labels(len(elements) + 1)
        # An index past the end is undefined; the last buffer takes it.
        targets = [word for index, case in enumerate(cases[:-1]) for word in (index, case)]
        code.do("SelectionMerge", merge, 0)
        code.do("Switch", which, cases[-1], *targets)
        for case, element in zip(cases, elements, strict=True):
            code.start(case)
            value = _access(code, inst, element, inner, len(access.indices) - 1)
            if result:
                code.do("Store", result, value)
            code.do("Branch", merge)
        code.start(merge)
        return code.finish(code.load(result) if result else None)


def _access(code: Code, inst: Instruction, variable: Id, operands: list[Any], depth: int) -> Value:
    pointer = code.chain(variable, [code[index] for index in operands[:depth]])
    return code.repeat(inst, pointer, *operands[depth:])
