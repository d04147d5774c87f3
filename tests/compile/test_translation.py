"""Correct shaders of kinds that a translation can get wrong, each with its right output."""

import pytest

import shaderkit as sk
from support import ALL_BACKENDS, REPOSITORY

FOLDER = REPOSITORY / "tests" / "correct" / "translation"
NAMES = sorted(
    path.stem for path in FOLDER.iterdir() if path.suffix in (".wgsl", ".comp", ".slang")
)


@pytest.fixture(scope="module")
def results():
    return sk.validate_kernel(FOLDER, backends=ALL_BACKENDS, cases=1, seed=1)


@pytest.mark.parametrize("name", NAMES)
def test_it_passes_on_every_backend(results, name):
    own = [result for result in results if result.kernel == name]
    assert {result.backend: result.status for result in own} == dict.fromkeys(
        ALL_BACKENDS, "pass"
    ), own
