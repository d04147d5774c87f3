"""The package as users get it, in a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys

from support import REPOSITORY, Project


def test_the_wheel_and_a_git_url_both_work(tmp_path):
    source = Project(tmp_path / "source")
    shutil.copytree(REPOSITORY / "toolkit", source.root / "toolkit")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source.root)
    source.commit()
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", source.root)
    run(sys.executable, "-m", "venv", "venv")
    pip, shaderkit = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/shaderkit"
    (wheel,) = (tmp_path / "dist").iterdir()
    for number, requirement in enumerate([wheel, f"git+{source.root.as_uri()}"]):
        run(pip, "install", "--no-compile", requirement)
        folder = tmp_path / f"project{number}"
        run(shaderkit, "init", folder)
        assert "4 passed, 0 failed" in run(shaderkit, "validate", "--html", "r.html", cwd=folder)
        assert "3 passed, 0 failed" in run(shaderkit, "compile", cwd=folder)
        assert "softmax: logits" in run(shaderkit, "bench", "-b", "wgpu", cwd=folder)
        run(pip, "uninstall", "--yes", "shaderkit")
