"""Times PyTorch on the work that the kernel library is measured on. Needs PyTorch and a CUDA GPU.

    python benchmarks/pytorch_peers.py [--json FILE]

Each figure is the median over replays of a CUDA graph that walks several sets of inputs, so that
the cache is cold and launch gaps are small. Where PyTorch has several ways, the fastest is given.
"""

import argparse
import json
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

HEADS, KV_HEADS, DIM = 32, 8, 128
ROWS, COLS = 14_336, 4096
INT4_GROUP = 64  # as NF4's blocks
BUCKETS = (512, 256)  # k4's
ROTATED_BYTES = 512 << 20
CALLS, REPLAYS = 16, 9
SDPA_BACKENDS = ("FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION", "MATH")

Ways = dict[str, tuple[Callable, Callable[[], tuple]]]
"""By name: a function, and what makes one set of its arguments."""


def normal(*shape: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def microseconds(function: Callable, make_arguments: Callable[[], tuple]) -> float:
    sets = [make_arguments()]
    size = sum(tensor.nbytes for tensor in sets[0])
    sets += [make_arguments() for _ in range(ROTATED_BYTES // size)]
    function(*sets[0])
    torch.cuda.synchronize()
    calls = sets * -(-CALLS // len(sets))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for arguments in calls:
            function(*arguments)
    graph.replay()
    times = []
    for _ in range(REPLAYS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / len(calls))
    return statistics.median(times)


def attention_ways(queries: int, keys: int, dtype: torch.dtype, *, causal: bool = False) -> Ways:
    """Every backend, on each way to state that heads share K and V."""

    def attend(backend: str, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(getattr(SDPBackend, backend)):
            return functional.scaled_dot_product_attention(
                q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
            )

    def make(heads: int, kv_heads: int) -> tuple:
        q = normal(1, heads, queries * HEADS // heads, DIM, dtype=dtype)
        return q, *normal(2, 1, kv_heads, keys, DIM, dtype=dtype)

    layouts = {"grouped": (HEADS, KV_HEADS), "K and V repeated": (HEADS, HEADS)}
    if not causal:
        layouts["heads as queries"] = (KV_HEADS, KV_HEADS)
    return {
        f"{backend.lower()}, {name}": (partial(attend, backend), partial(make, *layout))
        for backend in SDPA_BACKENDS
        for name, layout in layouts.items()
        if backend != "MATH" or (queries == 1 and name == "heads as queries")
    }


def linear_ways(vectors: int) -> Ways:
    def make() -> tuple:
        return normal(vectors, COLS, dtype=torch.float16), normal(ROWS, COLS, dtype=torch.float16)

    return {"linear": (functional.linear, make)}


def int4_ways(vectors: int) -> Ways:
    def make(inner_tiles: int) -> tuple:
        codes = torch.randint(256, (ROWS, COLS // 2), device="cuda", dtype=torch.uint8)
        return (
            normal(vectors, COLS, dtype=torch.bfloat16),
            torch._convert_weight_to_int4pack(codes, inner_tiles),
            normal(COLS // INT4_GROUP, ROWS, 2, dtype=torch.bfloat16),
        )

    def multiply(x: torch.Tensor, codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        return torch._weight_int4pack_mm(x, codes, INT4_GROUP, scales)

    return {f"int4pack, {n} inner tiles": (multiply, partial(make, n)) for n in (2, 4, 8)}


def softmax_ways(rows: int, cols: int) -> Ways:
    def make() -> tuple:
        return (normal(rows, cols, dtype=torch.float32),)

    return {"softmax": (partial(torch.softmax, dim=1), make)}


def rms_norm_ways(rows: int, cols: int) -> Ways:
    def make() -> tuple:
        return normal(rows, cols, dtype=torch.float32), normal(cols, dtype=torch.float32)

    def normalize(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(x, (cols,), weight, eps=1e-6)

    return {"rms_norm": (normalize, make)}


def sort_ways(count: int, bucket: int) -> Ways:
    """Only the first step of k4's quantizer. PyTorch's sort also writes the indices."""

    def make() -> tuple:
        return (normal(count // bucket, bucket, dtype=torch.float32),)

    return {"sort": (partial(torch.sort, dim=1), make)}


def workloads() -> Iterator[tuple[str, Ways]]:
    for name, dtype in (("f32", torch.float32), ("f16", torch.float16)):
        for keys in (8192, 32_768):
            yield f"decode, {keys} keys, {name}", attention_ways(1, keys, dtype)
        yield f"causal prefill, 2048 tokens, {name}", attention_ways(2048, 2048, dtype, causal=True)
        yield f"encode, 2048 tokens, {name}", attention_ways(2048, 2048, dtype)
    for vectors in (1, 8):
        yield f"f16 weights times {vectors}", linear_ways(vectors)
        yield f"int4 weights times {vectors}", int4_ways(vectors)
    yield "softmax, 64 x 128256", softmax_ways(64, 128_256)
    yield "RMSNorm, 4096 x 4096", rms_norm_ways(4096, 4096)
    for bucket in BUCKETS:
        yield f"sort, 1024 x 4096 in runs of {bucket}", sort_ways(1024 * COLS, bucket)


def time_ways(ways: Ways) -> dict[str, float]:
    times = {}
    for name, way in ways.items():
        try:
            times[name] = microseconds(*way)
        except RuntimeError as error:
            if "No available kernel" not in str(error) and "No viable backend" not in str(error):
                raise
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description="Time PyTorch on the kernel library's work.")
    parser.add_argument("--json", type=Path, help="write the time of every way here")
    output = parser.parse_args().json
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device")
    warnings.simplefilter("ignore", UserWarning)  # each backend explains what it turns down
    report = {"torch": torch.__version__, "device": torch.cuda.get_device_name(), "us": {}}
    print(f"PyTorch {report['torch']} on {report['device']}")
    for work, ways in workloads():
        times = report["us"][work] = time_ways(ways)
        best = min(times, key=times.get)
        print(f"{work:36} {times[best]:9.1f} µs  {best}", flush=True)
    if output:
        output.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
