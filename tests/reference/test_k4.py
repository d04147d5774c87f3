import numpy as np
import pytest

from reference import k4

RAMP = np.arange(32.0)[None]


def test_a_table_is_the_minimum_the_slice_means_and_the_maximum():
    assert k4.tables(RAMP[:, ::-1])[0, 0].tolist() == [0, *np.arange(2.5, 30, 2), 31]


def test_uneven_slices_round_down():
    # Of 24 values, slices hold one and two by turns.
    assert k4.tables(RAMP[:, :24])[0, 0, :5].tolist() == [0, 1.5, 3, 4.5, 6]


def test_empty_slices_borrow_a_neighbour():
    assert k4.tables(np.array([[5.0, -1.0]]))[0, 0].tolist() == [-1] * 8 + [5] * 8


def test_a_byte_holds_column_j_high_and_column_j_plus_16_low():
    packed, _ = k4.quantize(RAMP)
    assert packed.shape == (1, 32)
    assert packed[0].tobytes().hex() == "080819192a2a3b3b4c4c5d5d6e6e7f7f" + "00" * 16


def test_ties_go_to_the_lower_entry():
    packed, _ = k4.quantize(np.array([[5.0, -1.0]]))
    assert k4.unpack(packed)[0, :2].tolist() == [8, 0]


@pytest.mark.parametrize("bucket", [512, 256])
def test_sixteen_values_a_bucket_survive_exactly(bucket):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(3, 2, 16)).astype(np.float16).astype(float)
    weights = rng.permuted(np.repeat(levels, bucket // 16, axis=2), axis=2).reshape(3, -1)
    packed, tables = k4.quantize(weights, bucket)
    assert (k4.dequantize(packed, tables, 2 * bucket, bucket) == weights).all()
    x = rng.normal(size=(5, 2 * bucket))
    assert k4.matmul(packed, tables, x, bucket) == pytest.approx(weights @ x.T)


@pytest.mark.parametrize("cols", [1, 7, 16, 511, 513, 1100])
def test_the_check_passes_the_reference(cols):
    x = np.random.default_rng(cols).normal(size=(3, cols)).astype(np.float32)
    k4.check_quantized(x, *k4.quantize(x))


@pytest.mark.parametrize(
    ("x", "column", "code", "message"),
    [
        (RAMP, 4, 1, "value 4 has a nearer entry"),
        (RAMP, 40, 1, "padding"),
        (np.array([[5.0, -1.0]]), 0, 9, "value 0 ties with a lower entry"),
    ],
)
def test_the_check_rejects_a_wrong_code(x, column, code, message):
    packed, tables = k4.quantize(x)
    codes = k4.unpack(packed)
    codes[0, column] = code
    with pytest.raises(AssertionError, match=message):
        k4.check_quantized(x, k4.pack(codes), tables)


@pytest.mark.parametrize("value", [6.52, np.nan])
def test_the_check_rejects_a_wrong_table(value):
    packed, tables = k4.quantize(RAMP)
    tables[0, 0, 3] = value
    with pytest.raises(AssertionError, match="table entry 3 is wrong"):
        k4.check_quantized(RAMP, packed, tables)
