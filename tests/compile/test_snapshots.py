"""The emitted code of each target, so that a change to it shows in review.

`SHADERKIT_UPDATE_SNAPSHOTS=1 pytest tests/compile/test_snapshots.py` writes them anew. The sources
are WGSL, which only naga reads, and naga is the one compiler whose version is fixed.
"""

import os
from pathlib import Path

import pytest

from shaderkit.compile import build
from shaderkit.model.source import Source
from shaderkit.spirv import binary
from shaderkit.spirv.module import SECTIONS, Instruction

SNAPSHOTS = Path(__file__).with_name("snapshots")
ROUTES = ["wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl", "spirv.wgsl", "spirv.wgsl-naga"]


def listing(data):
    module = binary.read(data)
    instructions = [inst for section in SECTIONS for inst in getattr(module, section)]
    for function in module.functions:
        instructions += [function.header, *function.parameters]
        for block in function.blocks:
            instructions += [Instruction("Label", id=block.label), *block.instructions]
    return "".join(
        f"{f'{i.id!r} =' if i.id else '':>7} "
        + " ".join([i.op, *map(str, [i.type] * bool(i.type) + i.args)])
        + "\n"
        for i in instructions
    )


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", [path.stem for path in sorted(SNAPSHOTS.glob("*.wgsl"))])
def test_the_emitted_code(write, name, route):
    source = Source(SNAPSHOTS / f"{name}.wgsl")
    through, _, target = route.rpartition(".")
    if through:
        source = write("prebuilt.spv", build(source, through).files[".spv"])
    artifact = build(source, target)
    (data,) = artifact.files.values()
    code = listing(data) if target == "spirv" else data.decode()
    emitted = f"rewrites: {' '.join(artifact.rewrites)}\n\n{code}"
    snapshot = SNAPSHOTS / name / f"{route}.txt"
    if os.environ.get("SHADERKIT_UPDATE_SNAPSHOTS"):
        snapshot.parent.mkdir(exist_ok=True)
        snapshot.write_text(emitted)
    assert emitted == snapshot.read_text()
