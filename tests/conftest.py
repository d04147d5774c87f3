import os
import shutil
import tempfile

import pytest

from shaderkit.compile.lower.pipelines import PIPELINES
from support import Project


def pytest_configure(config):
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR", "NO_COLOR"):
        os.environ.pop(name, None)
    # One fresh compile cache for the whole run; xdist's workers inherit it.
    if not hasattr(config, "workerinput"):
        cache = os.environ["SHADERKIT_CACHE"] = tempfile.mkdtemp(prefix="shaderkit-tests-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working folder."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    return Project(root)


@pytest.fixture
def plant_pass(tmp_path, monkeypatch):
    """Ends a target's passes with one more, in this process and with a cache of its own."""

    def plant(target, step):
        monkeypatch.setenv("SHADERKIT_CACHE", str(tmp_path / "planted"))
        monkeypatch.setitem(PIPELINES, target, [*PIPELINES[target], step])

    return plant
