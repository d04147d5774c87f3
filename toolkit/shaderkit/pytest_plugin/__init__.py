"""Collects spec files as tests. pytest loads this in every project, so it imports nothing more."""

from collections.abc import Generator
from pathlib import Path

import pytest

from shaderkit.model.names import BACKENDS, SPEC_SUFFIX


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("shaderkit")
    group.addoption(
        "--shaderkit-backend",
        action="append",
        choices=BACKENDS,
        help="repeatable; default: the `backends` setting, else all that this machine has",
    )
    group.addoption("--shaderkit-cases", type=int, metavar="N", help="cases to draw for each test")
    group.addoption("--shaderkit-seed", type=int, metavar="N", help="default: a new one")
    group.addoption("--shaderkit-device", metavar="TEXT", help="the device with TEXT in its name")


def _is_spec(path: Path) -> bool:
    """Other tools name their files *_spec.py too."""
    if not path.name.lower().endswith(SPEC_SUFFIX) or path.name.startswith("test_"):
        return False
    text = path.read_bytes().replace(b"\0", b"")  # UTF-16 too
    return b"shaderkit" in text or b"kernel(" in text


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
    collectors = yield
    if not _is_spec(file_path):
        return collectors
    from shaderkit.pytest_plugin.items import SpecFile

    # pytest would also import a file that is named on its command line, without the spec's path.
    others = [each for each in collectors if not isinstance(each, pytest.Module)]
    return [*others, SpecFile.from_parent(parent, path=file_path)]
