"""The short run. `python -m differential` runs any seeds, and reduces what fails."""

import pytest

from differential.generator import generate
from differential.operations import OPERATIONS
from differential.reducer import reduce
from differential.runner import disagreements, source_of
from support import ALL_BACKENDS


@pytest.mark.parametrize("seed", range(27))
def test_a_generated_program_is_right_on_every_backend(seed, tmp_path):
    shader = generate(seed)
    found = disagreements(shader, ALL_BACKENDS, tmp_path)
    assert not found, "\n".join([f"seed {seed}", *map(str, found), source_of(shader)])


def test_a_changed_meaning_is_found_and_reduced(tmp_path, monkeypatch):
    monkeypatch.setitem(OPERATIONS, "%", OPERATIONS["%"]._replace(wgsl="{0} & ({1} >> 1u)"))
    shader = generate(3, size=4)
    (failure,) = disagreements(shader, ["sim"], tmp_path)
    assert failure.cause == "wrong result"
    before = source_of(shader)
    reduce(shader, failure, tmp_path)
    assert " >> 1u)" in source_of(shader)
    assert len(source_of(shader)) < len(before) * 0.7
