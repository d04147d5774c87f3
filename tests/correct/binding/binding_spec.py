"""Kernels that take device addresses, ranges of one arena and indirect counts."""

import numpy as np

import shaderkit as sk

SIZES = {"shapes": {"n": sk.dim(1, 200)}, "bench": {"small": {"n": 150}}}


def walked(a, b, picks):
    k, n = picks.astype(int), len(picks)
    columns = [
        np.where(k % 3 == 0, a[k], b[k]),
        a[n - k - 1],
        np.where(k % 2 == 0, b[k], a[k]),
        np.where(k % 2 == 0, a[1 + k], b[2 + k]),
        b[4 * k + 2],
        a.view(np.uint8)[k],
        (a[3 * k] >> 16) + a[3 * k + 1 + k % 2],
        a[k[k]],
        4 * picks,
        np.full(n, b[1:3].sum(dtype=np.uint32)),
    ]
    sums = [a[k][k % 4 == each].sum(dtype=np.uint32) for each in range(4)]
    return np.stack(columns, 1), np.array([*sums, b[k].max()])


@sk.kernel("walk.comp", backends=["sim", "vulkan"], **SIZES)
def walk(case, n):
    a, b = case.random(4 * n, "uint32"), case.random(4 * n, "uint32")
    picks = case.random(n, "uint32", high=n)
    y, counts = case.output((n, 10), "uint32"), case.state(np.zeros(5, np.uint32))
    copy = case.state(b)
    params = {"a": a, "b": b, "y": y, "nodes": case.scratch((n, 2), "uint64"), "counts": counts}
    bind = {
        "table": {"rows": [{"words": a, "skip": 1}, {"words": copy[1:], "skip": 1}]},
        "picks": picks,
        "ends": {"first": copy[1:3], "last": copy[3:3], "absent": 0},
    }
    for linking in (1, 0):
        case.dispatch(
            groups=-(-n // 32), bind={**bind, "p": {**params, "n": n, "linking": linking}}
        )
    case.expect((y, counts), walked, a, b, picks)


@sk.kernel("pointers.slang", backends=["sim", "vulkan"], **SIZES)
def pointers(case, n):
    def reference(x):
        i = np.arange(n, dtype=np.uint32)
        y = np.where(i % 2 == 0, x, x[-1]) + x[::-1] + i + x[:3].sum(dtype=np.uint32) + x
        return y, x.sum(dtype=np.uint32, keepdims=True)

    x, y = case.random(n, "uint32"), case.output(n, "uint32")
    total, items = case.state(np.zeros(1, np.uint32)), case.scratch((n, 2), "uint64")
    case.dispatch(groups=-(-n // 32), bind={"x": x, "y": y, "items": items, "total": total, "n": n})
    case.expect((y, total), reference, x)


@sk.kernel("arena.wgsl", **SIZES)
def arena(case, n):
    x = case.random(n, "uint32", high=1000)
    x[0] |= 1
    odd = x[x % 2 == 1]
    rows = np.zeros((4, 256), np.uint32)
    rows[1, :n], rows[0, 64] = x, 5
    arena = case.state(rows)
    y, counts = case.output((len(odd), 5), "uint32"), arena[3, 128:131]
    bind = {"x": arena[1, :n], "odd": arena[2], "counts": counts, "y": y, "pitch": arena[0, 64]}
    case.dispatch("collect", groups=1, bind=bind)
    before = case.snapshot(counts)
    case.dispatch("spread", groups=counts, bind=bind)
    case.expect(before, lambda: [len(odd), 1, 1])
    case.expect(counts[::-1], lambda: [1, 7, len(odd)])
    case.expect(y[:, 0], lambda: odd)
    case.expect(y[::-1][:, 1], lambda: odd[::-1] + len(odd))
