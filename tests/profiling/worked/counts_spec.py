"""Kernels whose comments hold the counts of their lines, worked out from the model."""

import numpy as np

import shaderkit as sk


def buffers(case):
    read = {"x": case.random(2048), "fours": case.random(256), "halves": case.random(128, "f2")}
    written = ("particles", "counts", "y")
    return read | {name: case.state(np.zeros(1024, "u4")) for name in written}


@sk.kernel("memory.wgsl", shapes={}, compare=False)
def wgsl(case):
    case.dispatch(groups=1, bind={**buffers(case), "n": 1})


@sk.kernel("memory.comp", shapes={}, compare=False)
def glsl(case):
    case.dispatch(groups=1, bind={**buffers(case), "Sizes": {"n": 1}})


@sk.kernel("memory.slang", shapes={}, compare=False)
def slang(case):
    case.dispatch(groups=1, bind={**buffers(case), "fixed": np.zeros(1024, "u4")})


@sk.kernel("bytes.hlsl", shapes={}, compare=False)
def byte_addresses(case):
    case.dispatch(groups=1, bind={"x": case.random(2048), "y": case.scratch(1024)})


@sk.kernel("partial.wgsl", shapes={}, compare=False)
def partial(case):
    case.dispatch(groups=3, bind={"x": case.random(16384), "y": case.scratch(49)[1:]})


@sk.kernel("matrices.comp", shapes={}, compare=False)
def matrices(case):
    case.dispatch(
        groups=1, bind={"halves": case.scratch(2048, "float16"), "Push": {"x": case.scratch(128)}}
    )
