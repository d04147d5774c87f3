"""The cooperative matrices of a module."""

from typing import get_args

from shaderkit.model.matrices import (
    NV2_CAPABILITIES,
    MatrixNeeds,
    MatrixScope,
    MatrixType,
    MatrixUse,
    MultiplyAdd,
)
from shaderkit.spirv import graph
from shaderkit.spirv.constants import evaluate
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction
from shaderkit.spirv.reflect import WORKGROUP_SCOPE

SIGNED_A, SIGNED_B, SIGNED_C, SIGNED_RESULT, SATURATING = (1 << bit for bit in range(5))
"""The operands of a multiply-add."""

_ENCODINGS = {"BFloat16KHR": "bfloat16", "Float8E4M3EXT": "e4m3", "Float8E5M2EXT": "e5m2"}


def matrix_type(editor: Editor, type_: Id) -> MatrixType:
    component, *parameters = editor[type_].args
    among, rows, columns, use = (int(evaluate(editor, each)) for each in parameters)
    scalar = editor.scalar(component)
    assert scalar is not None
    name = _ENCODINGS.get(editor[component].args[-1], scalar.dtype)
    scope: MatrixScope = "workgroup" if among == WORKGROUP_SCOPE else "subgroup"
    return MatrixType(name, rows, columns, get_args(MatrixUse)[use], scope)


def matrix_needs(editor: Editor) -> MatrixNeeds:
    """Vulkan holds the whole module to them, whichever entry point runs."""
    module = editor.module
    declared = [inst.id for inst in module.globals if inst.op == "TypeCooperativeMatrixKHR"]
    if not declared:
        return MatrixNeeds()
    products = (inst for inst in graph.body(module) if inst.op == "CooperativeMatrixMulAddKHR")
    return MatrixNeeds(
        tuple(dict.fromkeys(matrix_type(editor, type_) for type_ in declared)),
        tuple(dict.fromkeys(_multiply_add(editor, inst) for inst in products)),
        tuple(inst.args[0] for inst in module.capabilities if inst.args[0] in NV2_CAPABILITIES),
    )


def _multiply_add(editor: Editor, inst: Instruction) -> MultiplyAdd:
    mask = inst.args[3] if inst.args[3:] else 0
    a, b, c, result = (matrix_type(editor, editor[x].type) for x in (*inst.args[:3], inst.id))

    def component(matrix: MatrixType, signed: int) -> str:
        name = matrix.component.removeprefix("u")
        return f"u{name}" if name.startswith("int") and not mask & signed else name

    return MultiplyAdd(
        (a.rows, b.columns, a.columns),
        (
            component(a, SIGNED_A),
            component(b, SIGNED_B),
            component(c, SIGNED_C),
            component(result, SIGNED_RESULT),
        ),
        bool(mask & SATURATING),
        result.scope,
    )
