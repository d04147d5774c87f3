"""Runs a program on a backend, and compares what it leaves with what it should."""

import re
from dataclasses import dataclass

import numpy as np

import shaderkit as sk
from differential.evaluator import expected
from differential.glsl import GlslPrinter
from differential.layouts import decode, encode, placement
from differential.slang import SlangPrinter
from differential.wgsl import WgslPrinter

_PRINTERS = {"wgsl": WgslPrinter, "glsl": GlslPrinter, "slang": SlangPrinter}


@dataclass(frozen=True)
class Disagreement:
    backend: str
    cause: str
    """`wrong result`, or the name of the error."""
    detail: str

    def __str__(self):
        return f"{self.backend}: {self.cause}: {self.detail}"

    def resembles(self, other):
        """Whether both are one fault, though numbers, names and lines have changed."""
        gists = [
            re.findall(r"[a-z]{3,}", x.detail.rpartition("program.")[2]) for x in (self, other)
        ]
        is_wrong = self.cause == "wrong result"
        return self.cause == other.cause and (is_wrong or gists[0][:8] == gists[1][:8])


def source_of(shader):
    return _PRINTERS[shader.language](shader).source()


def disagreements(shader, backends, folder):
    """Any error is one too, since every program is valid and can be translated."""
    path = folder / f"program{_PRINTERS[shader.language].SUFFIX}"
    path.write_bytes(source_of(shader).encode())
    checksums, finals = expected(shader)
    bind = {(0, 0): np.zeros(len(checksums), np.uint32), (0, 1): np.uint32(shader.inputs)}
    wanted = {(0, 0): (np.ndarray.tolist, checksums)}
    for buffer in shader.buffers:
        where = placement(buffer.name.type, buffer.rules, buffer.row_major)
        bind[0, buffer.binding] = np.frombuffer(encode(where, buffer.contents), np.uint32)
        wanted[0, buffer.binding] = (
            lambda data, where=where: decode(where, data),
            decode(where, encode(where, finals[buffer.name])),
        )
    found = []
    for backend in backends:
        try:
            after = sk.run_kernel(path, groups=1, bind=bind, backend=backend)
        except sk.ShaderkitError as error:
            found.append(Disagreement(backend, type(error).__name__, str(error)))
            continue
        for key, (read, right) in wanted.items():
            if (got := read(after[key])) != right:
                at = next(i for i, value in enumerate(got) if value != right[i])
                detail = f"scalar {at} of binding {key[1]} is {got[at]}, not {right[at]}"
                found.append(Disagreement(backend, "wrong result", detail))
                break
    return found
