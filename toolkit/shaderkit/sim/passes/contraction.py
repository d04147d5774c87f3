"""Joins each float sum with the product that it adds, so that a device may fuse the two."""

from shaderkit.sim.ir.nodes import COPY, BasicBlock, Shader, Step, blocks_in
from shaderkit.sim.ir.operations import Named

_JOINED = {
    ("FAdd", 0): "MultiplyAdd",
    ("FAdd", 1): "MultiplyAdd",
    ("FSub", 0): "MultiplySubtract",
    ("FSub", 1): "SubtractProduct",
}
"""By the sum, and which of its operands the product is."""


def mark_contractions(shader: Shader) -> None:
    for block in blocks_in(shader.body):
        _contract(block)


def _contract(block: BasicBlock) -> None:
    products: dict[int, tuple[int, Step]] = {}
    """For each register that holds one: its place in the block, and the step."""
    assigned: dict[int, int] = {}
    for place, step in enumerate(block.steps):
        for side in (1, 0) if step.op in ("FAdd", "FSub") and not step.precise else ():
            made, product = products.get(step.operands[side].key, (0, None))
            if product and all(assigned.get(x.key, -1) < made for x in product.operands):
                step.op = _JOINED[str(step.op), side]
                step.operands = (*product.operands, step.operands[1 - side])
                break
        is_copy = step.op == COPY or isinstance(step.op, Named)
        held = products.get(step.operands[0].key) if is_copy else None
        if step.op == "FMul" and not step.precise:
            held = place, step
        for result in step.results:
            assigned[result.key] = place
            if held:
                products[result.key] = held
            else:
                products.pop(result.key, None)
