"""The matrix instructions on seeded operands, against the Vulkan driver in its own shapes."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.backends.pool import Pool
from sim.harness import simulate, state
from sim.matrices import buffers, matrices, needs_matrices

pytestmark = needs_matrices
SUBGROUPS, SEEDS = 3, range(4)
COMPONENTS = [
    ("float16", "float16"),
    ("float16", "float32"),
    ("int8", "int32"),
    ("uint8", "uint32"),
]
"""Of the factors and of the sum."""


@pytest.fixture(scope="module")
def support():
    with Pool() as pool:
        return pool["vulkan"].device.matrices


def offers(support, factor, total):
    wanted = (factor, factor, total, total)
    listed = [offer.multiply_add for offer in support.offers if not offer.up_to]
    found = [each for each in listed if each.components == wanted and each.scope == "subgroup"]
    if not found:
        pytest.skip(f"the device has no {factor} × {factor} + {total} matrices")
    return found


def operand(rng, dtype, count):
    if np.dtype(dtype).kind == "f":
        return (rng.uniform(0.25, 2, count) * rng.choice([-1, 1], count)).astype(dtype)
    info = np.iinfo(dtype)
    values = rng.integers(info.min, info.max, count, dtype, endpoint=True)
    return np.where(rng.random(count) < 0.25, np.array(info.max, dtype), values)


def agree(support, shader, names, slot, tolerance, **dtypes):
    """Each subgroup fills `slot` elements of `c` for each name, and reads as many of the rest."""
    for seed in SEEDS:
        rng, shape = np.random.default_rng(seed), (len(names), SUBGROUPS * slot)
        bind = {name: operand(rng, dtype, shape[1]) for name, dtype in dtypes.items()}
        zeros = np.zeros(shape, dtypes["c"])
        wanted = sk.run_kernel(shader, groups=1, bind=bind | {"c": zeros}, backend="vulkan")["c"]
        bind["c"] = state(zeros, zeros.dtype)
        run = simulate(shader, subgroup_size=support.subgroup_size, **bind)
        assert run.outcome.faults == ()
        for name, got, row in zip(names, run["c"].reshape(shape), wanted, strict=True):
            assert row.any(), name
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, row, 0, tolerance * abs(row).max(), err_msg=name)
            else:
                np.testing.assert_array_equal(got, row, name)


def shader_for(support, offer, prelude, statements, slot, **arrays):
    """Each statement stores at `at`."""
    lines = (
        f"at = ({k * SUBGROUPS} + s) * {slot}; {{ {text}; }}" for k, text in enumerate(statements)
    )
    factor, _, total, _ = offer.components
    return matrices(
        "\n".join([f"uint at = s * {slot};", prelude, *lines]),
        f"#define F {factor}_t\n#define T {total}_t\n{buffers(**arrays)}"
        f"\nshared uvec4 tile[{SUBGROUPS * slot // 4}];",
        shape=offer.shape,
        size=SUBGROUPS * support.subgroup_size,
    )


@pytest.mark.parametrize(("factor", "total"), COMPONENTS)
def test_loads_products_and_stores(support, factor, total):
    for offer in offers(support, factor, total):
        side = max(16, *offer.shape)
        slot, tight, wide = 2 * side * side, side, side + 16
        layouts = [("ROWS", tight), ("COLUMNS", tight), ("ROWS", wide), ("COLUMNS", wide)]
        statements = [
            f"""
            coopMatLoad(left, a, s * {slot}, {layouts[k][1]}, {layouts[k][0]});
            coopMatLoad(right, b, s * {slot // 16 * np.dtype(factor).itemsize},
                {layouts[k // 2][1] * np.dtype(factor).itemsize // 16}, {layouts[k // 2][0]});
            coopMatLoad(sum, given, s * {slot}, {layouts[k - 1][1]}, {layouts[k - 1][0]});
            sum = coopMatMulAdd(left, right, sum, {16 * offer.saturating});
            coopMatStore(sum, c, at, {layouts[k - 2][1]}, {layouts[k - 2][0]})
            """
            for k in range(4)
        ]
        statements.append(
            f"""
            coopMatStore(sum, tile, s * {slot // 4}, {side // 4}, ROWS);
            barrier();
            coopMatLoad(sum, tile, s * {slot // 4}, {side // 4}, ROWS);
            coopMatStore(sum, c, at, {side}, COLUMNS)
            """
        )
        arrays = {"a": "F", "b": "uvec4", "given": "T", "c": "T"}
        prelude = "A(F) left; B(F) right; C(T) sum;"
        shader = shader_for(support, offer, prelude, statements, slot, **arrays)
        names = [f"{offer}, statement {k}" for k in range(len(statements))]
        tolerance = 8e-3 if total == "float16" else 2e-6  # the order and precision are open
        agree(support, shader, names, slot, tolerance, a=factor, b=factor, given=total, c=total)


@pytest.mark.parametrize(("factor", "total"), COMPONENTS)
def test_operations_on_elements(support, factor, total):
    offer = offers(support, factor, total)[0]
    slot = offer.shape[0] * offer.shape[1]
    expressions = ["p + q", "p - q", "p * q", "p / divisor", "-p", "p * T(s + 2)", "C(T)(s + 1)"]
    expressions += ["mapped", "many[s % 2]"]
    for _, other in COMPONENTS:
        shapes = [
            o.multiply_add.shape[:2]
            for o in support.offers
            if o.multiply_add.components[2] == other
        ]
        if other != total and offer.shape[:2] in shapes:
            expressions.append(f"C(T)(C({other}_t)(small))")
    prelude = """
        C(T) p, q, divisor, mapped, small, many[2];
        coopMatLoad(p, a, at, N, ROWS);
        coopMatLoad(q, b, at, M, COLUMNS);
        divisor = q;
        EACH(p) {
            if (divisor[e] == T(0) || divisor[e] == T(-1)) divisor[e] = T(3);
            mapped[e] = max(p[e], q[e]) - T(1);
            small[e] = T(int(clamp(p[e] * T(8), T(1), T(99))));
        }
        for (uint k = 0; k < 2; k++) many[k] = p * T(k) + q;
        """
    statements = [f"coopMatStore({text}, c, at, N, ROWS)" for text in expressions]
    shader = shader_for(support, offer, prelude, statements, slot, a="T", b="T", c="T")
    tolerance = 2e-3 if total == "float16" else 1e-6
    agree(support, shader, expressions, slot, tolerance, a=total, b=total, c=total)
