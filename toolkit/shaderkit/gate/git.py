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
_DIFF = ("diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z")
"""The flags overrule every setting that hides a submodule's new commit or a file's old name."""
_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def _output(folder: Path, flag: str, *arguments: str, stdin: bytes = b"") -> bytes | None:
    # What git sets for a hook holds where the hook starts, and not in a submodule.
    is_elsewhere = (folder / ".git").exists() and not Path.cwd().is_relative_to(folder)
    env = {k: v for k, v in os.environ.items() if not (is_elsewhere and k in _SET_FOR_HOOKS)}
    try:
        answer = subprocess.run(
            ["git", *arguments], cwd=folder, env=env, capture_output=True, input=stdin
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
    if ref == "HEAD" and not _git(root, flag, "rev-parse", "--verify", "--quiet", "HEAD"):
        return _paths(root, flag, "ls-files", "--cached", "--others", "--exclude-standard", "-z")
    base = _git(root, flag, "merge-base", _commit(root, ref, flag), "HEAD")
    if not base:
        raise _not_in_history(root, flag, f"{ref!r} shares no history with HEAD")
    return _differing(root, base.strip(), flag)


def _differing(root: Path, commit: str, flag: str) -> set[Path]:
    changed = _paths(root, flag, *_DIFF, commit, "--")
    changed |= _paths(root, flag, "ls-files", "--others", "--exclude-standard", "-z")
    unwatched = {}
    for entry in _listed(root, flag, "ls-files", "--stage", "-v", "-z"):
        head, _, name = entry.partition("\t")
        tag, mode, blob, _ = head.split()
        if mode == _SUBMODULE and (root / name / ".git").exists():
            # Git would ask the submodule, whose own settings may hide what changed.
            checked_out = _git(root / name, flag, "rev-parse", "HEAD")
            if checked_out != f"{blob}\n" or _differing(root / name, blob, flag):
                changed.add((root / name).resolve())
        # Marked assume-unchanged, or skip-worktree and not merely outside a sparse checkout.
        elif tag == "h" or (tag in "Ss" and (root / name).exists()):
            unwatched[name] = blob
    return changed | {(root / name).resolve() for name in _edited(root, unwatched, flag)}


def _edited(root: Path, blobs: dict[str, str], flag: str) -> list[str]:
    """Those that do not hold their blob, or that git cannot read."""
    names = [name for name in blobs if (root / name).is_file()]
    listing = os.fsencode("".join(f"./{name}\n" for name in names))
    output = _output(root, flag, "hash-object", "--stdin-paths", stdin=listing) if names else None
    now = dict(zip(names, (output or b"").decode().split(), strict=False))
    return [name for name, blob in blobs.items() if now.get(name) != blob]


def staged_files(root: Path, flag: str) -> set[Path]:
    """What the next commit changes, and what is gone from the working tree."""
    staged = _paths(root, flag, *_DIFF, "--cached", "--")
    return staged | _paths(root, flag, *_DIFF, "--diff-filter=D", "--")


def files_between(root: Path, old: str, new: str, flag: str) -> set[Path]:
    """What differs since `new` left `old`, or between the two if they share no history."""
    old, new = _commit(root, old, flag), _commit(root, new, flag)
    base = _git(root, flag, "merge-base", old, new) or old
    return _paths(root, flag, *_DIFF, base.strip(), new, "--")


def tracked_files(root: Path, flag: str) -> list[Path]:
    return [root / name for name in _listed(root, flag, "ls-files", "-z")]


def _paths(root: Path, flag: str, *arguments: str) -> set[Path]:
    return {(root / name).resolve() for name in _listed(root, flag, *arguments)}


def _listed(root: Path, flag: str, *arguments: str) -> list[str]:
    # A file system monitor that missed an event would hide the change.
    listing = _git(root, flag, "-c", "core.fsmonitor=", *arguments)
    if listing is None:
        raise UsageError(f"{flag}: `git {arguments[0]}` failed in {root}")
    return listing.split("\0")[:-1]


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
