"""Lowering a failing shape one argument at a time.

Hypothesis shrinks only what it drew, and stops early where a fault shows at few sizes. This takes
over from there, and from examples and saved failures.
"""

import contextlib
from collections.abc import Sequence

from shaderkit.model.source import Scalar
from shaderkit.spec.dimension import range_of
from shaderkit.spec.kernel import Shape
from shaderkit.validate.cases.draws import Fails, ShrinkLimitError
from shaderkit.validate.cases.shapes import Shapes


def shrink_arguments(shapes: Shapes, start: Shape, fails: Fails) -> Shape:
    best = dict(start)

    def accept(name: str, value: Scalar) -> bool:
        if failed := fails({**best, name: value}):
            best[name] = value
        return failed

    with contextlib.suppress(ShrinkLimitError):
        while True:
            before = dict(best)
            for name, strategy in shapes.kernel.shapes.items():
                sizes, value = range_of(strategy), best.get(name)
                if sizes is None or not isinstance(value, int):
                    any(accept(name, each) for each in _simpler(shapes.pool, name, value))
                    continue
                # Small sizes are cheap to run, so climb to the first that fails, then bisect.
                ladder = sorted(s for s in {*sizes.sizes[:4], *sizes.notable} if s < value)
                high = next((size for size in ladder if accept(name, size)), value)
                low = max((size for size in ladder if size < high), default=high)
                gap = range(low + sizes.sizes.step, min(high, sizes.sizes.stop), sizes.sizes.step)
                while gap:
                    middle = len(gap) // 2
                    gap = gap[:middle] if accept(name, gap[middle]) else gap[middle + 1 :]
            if best == before:
                break
    return best


def _simpler(pool: Sequence[Shape], name: str, value: Scalar) -> list[Scalar]:
    simplest = pool[0][name]
    if simplest == value:
        return []
    if not isinstance(value, int | float):
        return [simplest]
    seen = {each for shape in pool if isinstance(each := shape[name], int | float)}
    return [simplest, *sorted((each for each in seen if abs(each) < abs(value)), key=abs)[:8]]
