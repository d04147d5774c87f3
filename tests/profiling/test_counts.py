"""The counts of each line, against those that its comment works out."""

import re
from fractions import Fraction
from pathlib import Path

import pytest

from shaderkit.backends.pool import Pool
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


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        yield pool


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
