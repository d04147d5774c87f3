"""The repository's own hook definition, under real pre-commit and git."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from shaderkit.cli import hook
from support import REPOSITORY, Project

RACE = "y[i] = 2.0 * x[i]; y[0] = x[i];"


def configure(project, **overrides):
    """The hook runs in this environment, since `language: python` would download all of it anew."""
    (definition,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    entry = {**definition, "language": "system", "verbose": True, **overrides}
    project.write(hook._CONFIG, yaml.dump({"repos": [{"repo": "local", "hooks": [entry]}]}))


def attempt(project, *command):
    """Whether it succeeds, and the kernels that the hook ran."""
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    out = done.stdout + done.stderr
    assert "Traceback" not in out and "- hook id: shaderkit" in out, out
    return done.returncode == 0, sorted(set(re.findall(r"(?m)^(?:PASS|FAIL) +(\w+)", out)))


def two_kernels(project):
    project.write("shaderkit.toml", "cases = 2")
    project.write("include/two.wgsl", "const TWO = 2.0;\n")
    shader = project.kernel("good", "y[i] = TWO * x[i];").with_name("good.wgsl")
    shader.write_text('#include "../../include/two.wgsl"\n' + shader.read_text())
    project.kernel("racy", RACE, shapes='{"n": sk.dim(2, 9)}')


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "test")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "test@example.invalid")


@pytest.fixture
def repository(project):
    """With a race that is already committed."""
    two_kernels(project)
    configure(project, args=["-b", "sim", "-j", "1"])
    project.commit()
    return project


def install(project, stage="pre-commit"):
    command = ["pre-commit", "install", "-t", stage]
    subprocess.run(command, cwd=project.root, check=True, capture_output=True)


def edit(project, name):
    project.write(name, (project.root / name).read_text() + "// edited\n")


def test_all_files_finds_a_committed_race_in_a_list_too_long_for_one_call(repository):
    for number in range(700):
        repository.write(f"a/{number:0200}.md", "")
    repository.commit()
    assert attempt(repository, "pre-commit", "run", "--all-files") == (False, ["good", "racy"])


def test_a_first_commit_of_a_project_in_a_subfolder_and_commit_all(project):
    inner = Project(project.root / "gpu")
    two_kernels(inner)
    configure(project)
    project.git("init")
    install(project)
    project.git("add", ".")
    assert attempt(project, "git", "commit", "-m", "first") == (False, ["good", "racy"])
    inner.kernel("racy")
    assert attempt(project, "git", "commit", "-am", "first") == (True, ["good", "racy"])


def test_a_push_that_only_renames_an_include_is_stopped(repository, tmp_path):
    repository.git("clone", "--bare", ".", tmp_path / "remote")
    repository.git("mv", "include/two.wgsl", "include/other.wgsl")
    repository.commit()
    install(repository, "pre-push")
    assert attempt(repository, "git", "push", tmp_path / "remote", "main") == (False, ["good"])


def test_a_merge_checks_what_came_in_without_conflict(repository):
    repository.git("switch", "-c", "topic")
    edit(repository, "shaders/racy/racy.wgsl")
    repository.commit()
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "--no-commit", "topic")
    install(repository)
    assert attempt(repository, "git", "commit", "-m", "merge") == (False, ["racy"])


def changes(repository, *passed):
    files = hook._changes(repository.root, passed)
    return sorted(path.relative_to(repository.root).as_posix() for path in files)


def test_what_counts_as_changed(repository, monkeypatch):
    repository.write("shaders/draft/draft.wgsl", "")
    edit(repository, "shaders/racy/racy.wgsl")
    assert changes(repository, "shaderkit.toml") == ["shaderkit.toml"]
    repository.git("rm", "include/two.wgsl")
    assert changes(repository) == ["include/two.wgsl"]
    repository.git("commit", "-m", "delete")
    assert changes(repository) == []
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD~")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", "HEAD")
    assert changes(repository) == ["include/two.wgsl"]


def test_all_files_reaches_into_submodules(repository):
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", "./", "vendor")
    repository.commit()
    assert changes(repository, ".gitmodules") == [".gitmodules", "vendor"]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--strict"],
        ["-b", "sim", "shaders"],
        ["--profile", "shaderkit.toml"],
        ["--profile=shaderkit.toml"],
        ["shaders/good/good_spec.py", "--strict"],
        ["--strict", "shaders/good/good_spec.py"],
    ],
    ids=" ".join,
)
def test_args_are_told_from_files(project, arguments):
    two_kernels(project)
    project.write("-b.txt", "")
    configure(project, args=arguments)
    for files in ([], ["shaders/racy/racy_spec.py", "-b.txt"], ["shaders/good/good_spec.py"]):
        assert hook._count_arguments([*arguments, *files]) == len(arguments)


def test_each_project_runs_in_its_own_folder(project):
    top = project.root
    project.write("README.md", "")
    project.commit()
    assert hook._projects(top, []) == {}
    Project(top / "a").kernel()
    project.commit()
    assert hook._projects(top, []) == {top: []}  # which says that it finds no kernel
    project.write("a/shaderkit.toml", "")
    project.write("b/pyproject.toml", "[tool.shaderkit]")
    project.write("c/pyproject.toml", "[tool.other]")
    project.commit()
    assert hook._projects(top, []) == {top / "a": [], top / "b": []}
    assert hook._projects(top, [Path("a/shaders")]) == {top / "a": [top / "a/shaders"]}
    project.write("shaderkit.toml", "")
    assert hook._projects(top, []) == {top: []}
