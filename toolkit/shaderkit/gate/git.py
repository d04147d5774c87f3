"""Asking git which files differ from a ref, and what they held there.

`flag` is the option on whose behalf it asks, for messages.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from shaderkit.errors import UsageError
from shaderkit.files import shown

_LINK, _SUBMODULE = "120000", "160000"


def _output(folder: Path, flag: str, *arguments: str) -> bytes | None:
    try:
        answer = subprocess.run(
            ["git", *arguments], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
        )
    except FileNotFoundError:
        raise UsageError(f"{flag} needs git, which is not installed") from None
    if b"dubious ownership" in answer.stderr:
        raise UsageError(f"{flag}: git refuses this repository: {os.fsdecode(answer.stderr)}")
    return None if answer.returncode else answer.stdout


def _git(folder: Path, flag: str, *arguments: str) -> str | None:
    output = _output(folder, flag, *arguments)
    return None if output is None else os.fsdecode(output)


def top_folder(folder: Path, flag: str) -> Path:
    top = _git(folder, flag, "rev-parse", "--show-toplevel")
    if top is None:
        raise UsageError(f"{flag} needs a git repository, and {folder} is in none")
    return Path(top.rstrip("\n"))


def _commit(root: Path, ref: str, flag: str) -> str:
    options = ("--verify", "--quiet", "--end-of-options")
    if commit := _git(root, flag, "rev-parse", *options, f"{ref}^{{commit}}"):
        return commit.strip()
    raise _not_in_history(root, flag, f"git knows no ref {ref!r}")


def _not_in_history(root: Path, flag: str, cause: str) -> UsageError:
    if _git(root, flag, "rev-parse", "--is-shallow-repository") == "true\n":
        cause += (
            " in this shallow clone. Run `git fetch --unshallow`, "
            "or give actions/checkout `fetch-depth: 0`"
        )
    return UsageError(f"{flag}: {cause}")


def changed_files(folder: Path, ref: str) -> set[Path]:
    """Since the branch left `ref`, with uncommitted and untracked files; resolved paths.

    A rename counts under both names, and a submodule as its folder.
    """
    flag = "--changed"
    root = top_folder(folder, flag)
    base = _git(root, flag, "merge-base", _commit(root, ref, flag), "HEAD")
    if not base:
        raise _not_in_history(root, flag, f"{ref!r} shares no history with HEAD")
    differing = _git(root, flag, "diff", "--name-only", "--no-renames", "-z", base.strip(), "--")
    untracked = _git(root, flag, "ls-files", "--others", "--exclude-standard", "-z")
    if differing is None or untracked is None:
        raise UsageError(f"{flag}: git cannot compare the working tree with {ref!r}")
    return {(root / name).resolve() for name in (differing + untracked).split("\0") if name}


@dataclass(frozen=True)
class StoredFile:
    root: Path
    path: Path
    blob: str
    is_link: bool

    def contents(self, flag: str) -> bytes:
        data = _output(self.root, flag, "cat-file", "blob", self.blob)
        if data is None:
            raise UsageError(f"{flag}: git cannot read the earlier {shown(self.path)}")
        return data


def files_at(root: Path, ref: str, flag: str) -> list[StoredFile]:
    """With those of the submodules that are checked out, at the commits that `ref` names."""
    return _files(root, _commit(root, ref, flag), flag)


def _files(root: Path, commit: str, flag: str) -> list[StoredFile]:
    listing = _git(root, flag, "ls-tree", "-r", "-z", commit)
    if listing is None:
        raise UsageError(f"{flag}: {shown(root)} lacks commit {commit[:12]}; fetch it there")
    files = []
    for entry in filter(None, listing.split("\0")):
        head, _, name = entry.partition("\t")
        mode, _, identity = head.split()
        if mode != _SUBMODULE:
            files.append(StoredFile(root, root / name, identity, mode == _LINK))
        elif (root / name / ".git").exists():
            files += _files(root / name, identity, flag)
    return files
