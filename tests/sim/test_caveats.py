"""What the simulator does not try, it warns of."""

import pytest

from sim.harness import glsl, output, simulate, state, uints, wgsl

EXCHANGE = "let r = atomicCompareExchangeWeak(&a, 0u, 1u);"


def warned(shader, **bind):
    """For each warning, the text of its line and what it says."""
    found = simulate(shader, x=uints(3), y=output(1), **bind).outcome.warnings
    lines = shader.read_text().splitlines()
    parts = (each.split(".", 1)[1].split(":", 2) for each in found)
    return [(lines[int(number) - 1], text) for _, number, text in parts]


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("y[0] = uint(round(x[0] * 0.5));", "roundEven"),
        ("y[0] = uint(roundEven(x[0] * 0.5));", None),
        ("mediump float v = x[0]; y[0] = uint(v * v);", "mediump"),
        ("mediump float v = x[0]; float w = v; y[0] = uint(w * w);", None),
    ],
)
def test_inexact_glsl(body, word):
    found = warned(glsl(body, size=1))
    assert [(line, word in text) for line, text in found] == [(body, True)] * bool(word)


@pytest.mark.parametrize(
    ("body", "count"),
    [
        (f"loop {{ {EXCHANGE} if r.exchanged {{ break; }} }}", 0),
        ("while !claim() {}", 0),
        (f"loop {{ {EXCHANGE} if r.old_value == 0 {{ break; }} }}", 1),
        (f"{EXCHANGE} if r.exchanged {{ y[0] = u32(round(f32(x[0]))); }}", 1),
    ],
)
def test_a_weak_exchange_needs_a_retry(body, count):
    declarations = f"""@group(0) @binding(2) var<storage, read_write> a: atomic<u32>;
        fn claim() -> bool {{ {EXCHANGE} return r.exchanged; }}"""
    found = warned(wgsl(body, declarations, size=1), a=state([0]))
    assert [(line, "exchanged" in text) for line, text in found] == [(body, True)] * count
