import shaderkit as sk
from reference.activations import rms_norm_rows

EPSILON = 1e-6


@sk.kernel(
    "rmsnorm.wgsl",
    shapes={"rows": sk.dim(1, 8), "cols": sk.dim(1, 5000)},
    bench={"prefill": {"rows": 4096, "cols": 4096}},
)
def rmsnorm(case: sk.Case, rows: int, cols: int) -> None:
    x = case.random((rows, cols))
    weight = case.random(cols)
    y = case.output((rows, cols))
    params = {"cols": cols, "epsilon": EPSILON}
    case.dispatch(groups=rows, bind={"x": x, "weight": weight, "y": y, "params": params})
    case.expect(y, rms_norm_rows, x, weight, EPSILON)
    case.cost(bytes=2 * x.nbytes + weight.nbytes)
