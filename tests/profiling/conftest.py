import pytest

from shaderkit.backends.pool import Pool


@pytest.fixture(scope="module")
def pool():
    with Pool() as pool:
        yield pool
