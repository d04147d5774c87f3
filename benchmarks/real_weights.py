"""Quantizes a public model's weights with the library's kernels, and checks every code.

    pip install huggingface_hub safetensors
    python -m benchmarks.real_weights [--model distilbert/distilgpt2] [--backend wgpu]

Prints the round-trip error of NF4, k4/512 and k4/256 over the matrices of the model's blocks.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import shaderkit as sk
from reference import k4, nf4
from reference.arrays import ceil_div, pad_columns

SHADERS = Path(__file__).parent.parent / "shaders"


def matrices(model: str) -> Iterator[np.ndarray]:
    """As [outputs, inputs] in f16. GPT-2 stores them the other way round."""
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if tensor.ndim == 2 and ".h." in f".{name}":
            yield np.ascontiguousarray(tensor.T, np.float16)


def nf4_round_trip(weights: np.ndarray, backend: str) -> tuple[np.ndarray, int]:
    """What comes back, and the bytes that it was stored in."""
    count = weights.size
    run = partial(sk.run_kernel, groups=ceil_div(count, 8192), backend=backend)
    x = pad_columns(weights.ravel(), 8)
    empty = {
        "codes": np.zeros(x.size // 8, np.uint32),
        "absmax": np.zeros(ceil_div(count, nf4.BLOCK), np.float16),
    }
    done = run(
        SHADERS / "nf4/quantize.wgsl", entry="quantize", bind={"count": count, "x": x, **empty}
    )
    stored = {name: done[name] for name in empty}
    nf4.check_codes(weights, stored["codes"])
    np.testing.assert_array_equal(stored["absmax"], nf4.absmax(weights))

    bind = {"count": count, "y": np.zeros_like(x), **stored}
    back = run(SHADERS / "nf4/dequantize.wgsl", bind=bind)["y"][:count].astype(np.float64)
    peaks = np.repeat(stored["absmax"].astype(np.float64), nf4.BLOCK)[:count]
    f16_rounding = 2.0**-10 * peaks + 2.0**-14
    if (np.abs(back - weights.ravel()) > nf4.WORST_ERROR * peaks + f16_rounding).any():
        raise AssertionError("NF4 broke its round-trip bound")
    return back.reshape(weights.shape), sum(part.nbytes for part in stored.values())


def k4_round_trip(weights: np.ndarray, backend: str, bucket: int) -> tuple[np.ndarray, int]:
    rows, cols = weights.shape
    run = partial(sk.run_kernel, defines={"BUCKET": bucket}, backend=backend)
    x, params = weights.astype(np.float32), {"rows": rows, "cols": cols}
    empty = {
        "codes": np.zeros((rows, ceil_div(cols, 64) * 32), np.uint8),
        "tables": np.zeros((rows, ceil_div(cols, bucket), 16), np.float16),
    }
    bind = {"params": params, "x": x, **empty}
    done = run(SHADERS / "k4/quantize.wgsl", groups=(ceil_div(cols, bucket), rows), bind=bind)
    stored = {name: done[name] for name in empty}
    k4.check_quantized(x, *stored.values(), bucket)

    bind = {"params": params, "y": np.zeros_like(x), **stored}
    back = run(SHADERS / "k4/dequantize.wgsl", groups=(ceil_div(cols, 2048), rows), bind=bind)["y"]
    np.testing.assert_allclose(back, k4.dequantize(*stored.values(), cols, bucket), 0, 2.0**-14)
    return back.astype(np.float64), sum(part.nbytes for part in stored.values())


FORMATS = {
    "NF4": nf4_round_trip,
    "k4/512": partial(k4_round_trip, bucket=512),
    "k4/256": partial(k4_round_trip, bucket=256),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Round-trip real weights through each format.")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="of the GPT-2 family")
    parser.add_argument("--backend", default="wgpu")
    options = parser.parse_args()
    weights = list(matrices(options.model))
    if not weights:
        parser.error(f"{options.model} has no matrices in blocks named as GPT-2's are")
    count = sum(matrix.size for matrix in weights)
    squares = np.array([np.square(matrix, dtype=np.float64).sum() for matrix in weights])
    print(f"{options.model}: {len(weights)} matrices, {count:,} weights, on {options.backend}")
    print("format  bits a weight  RMS error  in the worst matrix  largest error")
    for name, round_trip in FORMATS.items():
        figures = []
        for matrix in weights:
            back, size = round_trip(matrix, options.backend)
            figures.append((size, np.square(back - matrix).sum(), np.abs(back - matrix).max()))
        sizes, errors, largest = np.transpose(figures)
        bits = 8 * sizes.sum() / count
        overall, worst = np.sqrt(errors.sum() / squares.sum()), np.sqrt(errors / squares).max()
        print(f"{name:6} {bits:14.2f} {overall:10.1%} {worst:20.1%} {largest.max():14.3f}")


if __name__ == "__main__":
    main()
