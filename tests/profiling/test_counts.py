"""The counts of each line, against those that its comment works out."""

import re
from collections import Counter
from fractions import Fraction
from itertools import product
from math import ceil
from pathlib import Path

import numpy as np
import pytest

from shaderkit.profiling.variant import profile_variant
from shaderkit.spec.discovery import collect

CASES = Path(__file__).with_name("worked")
KEYS = {
    "executions": "executions",
    "active": "active_share",
    "banks": "bank_conflicts",
    "sectors": "sectors_needed_share",
    "barriers": "barriers",
}
UNLESS_GIVEN = {"active": 1, "banks": None, "sectors": None, "barriers": 0}


def worked_out(path):
    for number, text in enumerate(path.read_text().splitlines(), 1):
        if given := re.findall(r"(\w+)=([\d/]+)", text.partition("  // ")[2]):
            counts = UNLESS_GIVEN | {name: float(Fraction(value)) for name, value in given}
            yield (path.name, number), counts


@pytest.mark.parametrize(
    "files",
    [
        "memory.wgsl",
        "memory.comp helper.glsl",
        "memory.slang",
        "bytes.hlsl",
        "partial.wgsl",
        "matrices.comp",
    ],
)
def test_the_counts_are_those_worked_out_from_the_source(pool, files):
    (kernel,) = (k for k in collect([CASES], CASES).kernels if files.split()[0] in k.sources)
    result = profile_variant(next(kernel.variants()), {}, pool, 60, print)
    assert (result.status, result.reason, result.findings, result.warnings) == (
        "pass",
        None,
        (),
        (),
    )
    lines = {(Path(each.file).name, each.line): each for each in result.line_profile.lines}
    expected = dict(pair for name in files.split() for pair in worked_out(CASES / name))
    wrong = [
        (place, name, value, found)
        for place, counts in expected.items()
        for name, value in counts.items()
        if (found := getattr(lines.get(place), KEYS[name], "no line")) != pytest.approx(value)
    ]
    assert expected
    assert not wrong, "\n".join(map(str, wrong))


GATHERS = """\
enable f16;
@group(0) @binding(0) var<storage, read> at: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<vec3h>;
var<workgroup> tile: array<vec3h, 256>;

@compute @workgroup_size(40)
fn main(@builtin(global_invocation_id) id: vec3u) {
    for (var trip = 0u; trip < at[id.x] % 7u; trip++) {
        y[at[id.x] + trip] = tile[at[id.x] + trip];
    }
}
"""


def test_scattered_accesses_count_as_sets_of_bytes_do(project, pool):
    at = np.random.default_rng(1).integers(0, 250, (5, 40))
    bind = f'{{"at": np.array({at.tolist()}, "u4"), "y": case.scratch(1024, "f2")}}'
    spec = project.spec("k.wgsl", GATHERS, f"case.dispatch(groups=5, bind={bind})", "compare=False")
    variant = next(collect([spec], spec.parent).kernels[0].variants())
    lines = profile_variant(variant, {}, pool, 60, print).line_profile.lines
    passes = fewest = asked = touched = executions = lanes = 0
    for group, first, trip in product(range(5), (0, 32), range(7)):
        active = [lane for lane in range(first, min(first + 32, 40)) if trip < at[group, lane] % 7]
        elements = {8 * (at[group, lane] + trip) + byte for lane in active for byte in range(6)}
        indices = {4 * (40 * group + lane) + byte for lane in active for byte in range(4)}
        executions, lanes = executions + bool(active), lanes + len(active)
        banks = Counter(word % 32 for word in {byte // 4 for byte in elements})
        passes, fewest = passes + max(banks.values(), default=0), fewest + ceil(len(elements) / 128)
        for data in (elements, indices, indices):
            asked, touched = asked + len(data), touched + 32 * len({byte // 32 for byte in data})
    (line,) = (each for each in lines if each.line == 9)
    assert (line.executions, line.active_share) == (executions, lanes / (32 * executions))
    assert (line.bank_conflicts, line.sectors_needed_share) == (passes / fewest, asked / touched)
