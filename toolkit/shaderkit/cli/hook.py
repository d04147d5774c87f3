"""The pre-commit hook. Its arguments are those of `validate`, and then pre-commit's files."""

import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NoReturn

import click

from shaderkit.cli import output
from shaderkit.cli.checking import validate
from shaderkit.files import read_text, shown
from shaderkit.gate import git, verdict
from shaderkit.model.names import SOURCE_SUFFIXES, SPEC_SUFFIX
from shaderkit.settings import load_settings, settings_file_in

_NAME = "the pre-commit hook"
_CONFIG = Path(".pre-commit-config.yaml")


def main(words: Sequence[str]) -> NoReturn:
    count = _count_arguments(words)
    try:
        given = validate.make_context("shaderkit validate", list(words[:count])).params
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    top = Path.cwd()
    with output.guarded():
        files = _changes(top, words[count:])
        projects = _projects(top, given["paths"])
    if (top / ".git").exists():
        os.environ.pop("GIT_DIR", None)  # with it, git takes any subfolder for the top
    status = verdict.OK
    for folder, paths in projects.items():
        if folder != top:
            output.say(f"in {shown(folder)}:")
        arguments = {**_from_anywhere(given), "paths": paths, "hook_files": files}
        status = max(status, _validate_in(folder, arguments))
        if status == verdict.INTERRUPTED:
            break
    sys.exit(status)


def _count_arguments(words: Sequence[str]) -> int:
    """Pre-commit puts nothing between `args` and its files, but those exist and come last."""
    count = len(words)
    while count and Path(words[count - 1]).is_file():
        count -= 1
    options = (each for each in validate.params if isinstance(each, click.Option))
    if count and any(words[count - 1] in each.opts and not each.is_flag for each in options):
        count += 1
    config = read_text(_CONFIG) if _CONFIG.is_file() else ""
    while count < len(words) and _is_listed_spec(words[count], config):
        if words[count] in words[:count]:
            break
        count += 1
    return count


def _is_listed_spec(word: str, config: str) -> bool:
    """Only the configuration tells a spec at the end of `args` from the first of the files."""
    item = rf"""(?m)^[^#\n]*[-\[,]\s*["']?{re.escape(word)}["']?\s*(?:[,\]#]|$)"""
    return word.endswith(".py") and bool(re.search(item, config))


def _changes(top: Path, passed: Sequence[str]) -> set[Path]:
    """Pre-commit leaves out deleted files, links, submodules and all that merges cleanly."""
    old, new = (os.environ.get(f"PRE_COMMIT_{end}_REF") for end in ("FROM", "TO"))
    files = {Path(name).resolve() for name in passed}
    if ".gitmodules" in passed:  # as under --all-files, which names nothing in a submodule
        files |= {path.resolve() for path in git.tracked_files(top, _NAME) if path.is_dir()}
    if old and new and old.strip("0"):  # zeros stand for no commit
        return files | git.files_between(top, old, new, _NAME)
    return files | git.staged_files(top, _NAME)


def _projects(top: Path, paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """The folders to run in, each with its paths. Pre-commit itself always starts at the top."""
    settings = load_settings(top)
    if paths:
        projects: dict[Path, list[Path]] = {}
        for path in map(Path.absolute, paths):
            nearest = settings if settings.file else load_settings(path)
            is_below = nearest.file and nearest.root.is_relative_to(top)
            projects.setdefault(nearest.root if is_below else top, []).append(path)
        return projects
    tracked = git.tracked_files(top, _NAME)
    has_default = any(path.exists() for path in settings.paths)
    kernel_files = (SPEC_SUFFIX, *SOURCE_SUFFIXES)
    if not has_default and not any(path.name.lower().endswith(kernel_files) for path in tracked):
        output.say("this repository has no shader yet")
        return {}
    if settings.file:
        return {top: []}
    below = [p.parent for p in tracked if p.suffix == ".toml" and settings_file_in(p.parent) == p]
    return {folder: [] for folder in ([top] if has_default or not below else []) + below}


def _from_anywhere(given: dict[str, Any]) -> dict[str, Any]:
    """With files' names that hold in any folder."""
    reports = {name: path.absolute() for name, path in given.items() if _is_file_name(path)}
    profiles = [str(Path(p).absolute()) if Path(p).is_file() else p for p in given["profiles"]]
    return {**given, **reports, "profiles": profiles}


def _is_file_name(value: object) -> bool:
    return isinstance(value, Path) and value != Path("-")


def _validate_in(folder: Path, arguments: dict[str, Any]) -> int:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a run ends with it ignored
    try:
        with chdir(folder):
            click.Context(validate).invoke(validate, **arguments)
    except SystemExit as end:
        return int(end.code or 0)
    except click.UsageError as error:
        error.show()
    return verdict.BROKEN


if __name__ == "__main__":
    main(sys.argv[1:])
