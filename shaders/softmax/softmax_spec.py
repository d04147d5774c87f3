import shaderkit as sk
from reference.activations import softmax_rows


@sk.kernel(
    "softmax.wgsl",
    shapes={"rows": sk.dim(1, 8), "cols": sk.dim(1, 5000)},
    bench={"vocab": {"rows": 64, "cols": 128_256}},
)
def softmax(case: sk.Case, rows: int, cols: int) -> None:
    x = case.random((rows, cols))
    y = case.output((rows, cols))
    case.dispatch(groups=rows, bind={"x": x, "y": y, "params": {"cols": cols}})
    case.expect(y, softmax_rows, x)
    case.cost(bytes=2 * x.nbytes)
