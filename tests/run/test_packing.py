"""Random blocks, packed by shaderkit and read field by field on a device."""

import random

import numpy as np
import pytest

import shaderkit as sk
from support import ALL_BACKENDS


class Block:
    """A random nest of structs, with its GLSL, its value, and an expression for each number."""

    def __init__(self, rng):
        self.rng = rng
        self.structs = []
        self.leaves = []

    def fields(self, depth):
        members = {f"m{index}": self.kind(depth) for index in range(self.rng.randint(1, 4))}
        text = " ".join(
            f"{base[0]} {name}{f'[{count}]' if count else ''};"
            for name, (base, count) in members.items()
        )
        return text, members

    def kind(self, depth):
        rng, count = self.rng, self.rng.choice([0, 0, 0, 2, 3])
        choice = rng.randrange(4 if depth else 3)
        if choice == 0:
            return (rng.choice(["float", "int", "uint"]), ()), count
        if choice == 1:
            size = rng.randint(2, 4)
            return (f"{rng.choice(['', 'i', 'u'])}vec{size}", (size,)), count
        if choice == 2:
            columns, rows = rng.randint(2, 4), rng.randint(2, 4)
            return (f"mat{columns}x{rows}", (columns, rows)), 0
        text, members = self.fields(depth - 1)
        self.structs.append(f"struct S{len(self.structs)} {{ {text} }};")
        return (f"S{len(self.structs) - 1}", members), count

    def value(self, path, name, form, count=0):
        if count:
            return [self.value(f"{path}[{i}]", name, form) for i in range(count)]
        if isinstance(form, dict):
            return {key: self.value(f"{path}.{key}", *base, n) for key, (base, n) in form.items()}
        if form:
            return self.value(path, name, form[1:], form[0])
        number = self.rng.randint(0 if name[0] == "u" else -999, 999)
        self.leaves.append((path, number if name[0] in "iu" else number / 4))
        return self.leaves[-1][1]


@pytest.mark.parametrize("seed", range(10))
def test_every_field_arrives_on_every_backend(project, seed):
    block = Block(random.Random(seed))
    text, members = block.fields(depth=2)
    value = block.value("block", "Block", members)
    order = "row_major" if seed % 3 == 0 else "column_major"
    where = "push_constant" if len(block.leaves) <= 12 else "std140, binding = 1"
    reads = "\n".join(f"y[{i}] = float({path});" for i, (path, _) in enumerate(block.leaves))
    shader = project.write(
        "block.comp",
        "#version 450\nlayout(local_size_x = 1) in;\n"
        + "\n".join(block.structs)
        + f"\nlayout({where}, {order}) uniform Block {{ {text} }} block;\n"
        + f"layout(binding = 0) buffer Y {{ float y[]; }};\nvoid main() {{\n{reads}\n}}\n",
    )
    bind = {"y": np.zeros(len(block.leaves), np.float32), "block": value}
    for backend in ALL_BACKENDS:
        got = sk.run_kernel(shader, groups=1, bind=bind, backend=backend)["y"]
        assert got.tolist() == [number for _, number in block.leaves], backend


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        ({"table": np.arange(8.0).reshape(2, 4), "scale": np.float32(2)}, 14),
        ({"table": np.arange(8), "scale": 3}, 21),
        ({"table": [np.zeros(4), (0, 0, 0, 5)], "scale": True}, 5),
        ({"table": [[0] * 4], "scale": 1}, r"p.table is .* declares \[2\]\[4\]float32"),
        ({"table": np.zeros(8), "scal": 1}, "no field 'scal' and needs a value for 'scale'"),
        ({"table": np.zeros(8), "scale": 1e39}, r"p.scale is 1e\+39"),
    ],
)
def test_the_forms_that_a_field_takes(project, value, outcome):
    shader = project.write(
        "forms.wgsl",
        """\
        struct P { table: array<vec4<f32>, 2>, scale: f32 }
        @group(0) @binding(0) var<uniform> p: P;
        @group(0) @binding(1) var<storage, read_write> y: f32;
        @compute @workgroup_size(1) fn main() { y = p.table[1].w * p.scale; }
        """,
    )
    bind = {"p": value, "y": np.zeros((), np.float32)}
    if isinstance(outcome, str):
        with pytest.raises(sk.ShaderkitError, match=outcome):
            sk.run_kernel(shader, groups=1, bind=bind)
    else:
        assert sk.run_kernel(shader, groups=1, bind=bind)["y"] == outcome
