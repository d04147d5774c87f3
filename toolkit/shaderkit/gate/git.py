"""Asking git which files differ from a ref."""

import os
import subprocess
from pathlib import Path

from shaderkit.errors import UsageError


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        answer = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise UsageError("--changed needs git, which is not installed") from None
    if b"dubious ownership" in answer.stderr:
        raise UsageError(f"--changed: git refuses this repository: {os.fsdecode(answer.stderr)}")
    return None if answer.returncode else os.fsdecode(answer.stdout)


def changed_files(folder: Path, ref: str) -> set[Path]:
    """Since the branch left `ref`, with uncommitted and untracked files; resolved paths.

    A rename counts under both names, and a submodule as its folder.
    """
    top = _git(folder, "rev-parse", "--show-toplevel")
    if top is None:
        raise UsageError(f"--changed needs a git repository, and {folder} is in none")
    root = Path(top.rstrip("\n"))
    commit = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    base = commit and _git(root, "merge-base", commit.strip(), "HEAD")
    if not base:
        cause = f"{ref!r} shares no history with HEAD" if commit else f"git knows no ref {ref!r}"
        if _git(root, "rev-parse", "--is-shallow-repository") == "true\n":
            cause += (
                " in this shallow clone. Run `git fetch --unshallow`, "
                "or give actions/checkout `fetch-depth: 0`"
            )
        raise UsageError(f"--changed: {cause}")
    differing = _git(root, "diff", "--name-only", "--no-renames", "-z", base.strip(), "--")
    untracked = _git(root, "ls-files", "--others", "--exclude-standard", "-z")
    if differing is None or untracked is None:
        raise UsageError(f"--changed: git cannot compare the working tree with {ref!r}")
    return {(root / name).resolve() for name in (differing + untracked).split("\0") if name}
