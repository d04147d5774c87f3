import shaderkit as sk
from reference.activations import softmax_rows
from reference.arrays import ceil_div

RUN = 4096


@sk.kernel(
    "split.wgsl",
    shapes={"rows": sk.dim(1, 4), "cols": sk.dim(1, 20_000)},
    examples=[{"rows": 1, "cols": 257 * RUN + 5}],  # more runs than a workgroup has threads
    bench={"vocab": {"rows": 64, "cols": 128_256}},
)
def softmax_split(case: sk.Case, rows: int, cols: int) -> None:
    runs = ceil_div(cols, RUN)
    x = case.random((rows, cols))
    y = case.output((rows, cols))
    bind = {"x": x, "y": y, "params": {"cols": cols}, "partial": case.scratch((rows, runs, 2))}
    case.dispatch("measure", groups=(runs, rows), bind=bind)
    case.dispatch("finish", groups=(runs, rows), bind=bind)
    case.expect(y, softmax_rows, x)
    case.cost(bytes=2 * x.nbytes)
