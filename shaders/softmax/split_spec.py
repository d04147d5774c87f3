import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference.activations import softmax_rows
from reference.arrays import ceil_div

RUN = 4096


@sk.kernel(
    "split.wgsl",
    shapes={"rows": sk.dim(1, 4), "cols": sk.dim(1, 20_000), "spikes": st.booleans()},
    examples=[
        {"rows": 1, "cols": 257 * RUN + 5, "spikes": False},  # more runs than threads
        {"rows": 2, "cols": RUN, "spikes": False},
        {"rows": 256, "cols": 256, "spikes": True},  # each thread holds some row's peak
    ],
    bench={"vocab": {"rows": 64, "cols": 128_256, "spikes": False}},
)
def softmax_split(case: sk.Case, rows: int, cols: int, spikes: bool) -> None:
    """`spikes`: one value a row is so large that `exp` overflows unless it is the peak."""
    runs = ceil_div(cols, RUN)
    x = case.random((rows, cols))
    if spikes:
        x += 200 * np.eye(rows, cols, dtype=x.dtype)
    y = case.output((rows, cols))
    bind = {"x": x, "y": y, "params": {"cols": cols}, "partial": case.scratch((rows, runs, 2))}
    case.dispatch("measure", groups=(runs, rows), bind=bind)
    case.dispatch("finish", groups=(runs, rows), bind=bind)
    case.expect(y, softmax_rows, x)
    case.cost(bytes=2 * x.nbytes)
