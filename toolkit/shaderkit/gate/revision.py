"""A copy of kernels' shaders as they were at a commit, which leaves the working tree alone."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.files import shown
from shaderkit.gate import git
from shaderkit.model.source import Revision, Source
from shaderkit.spec.kernel import Kernel
from shaderkit.toolchain.folders import scratch

_FLAG = "--against"


@contextmanager
def checked_out(kernels: Sequence[Kernel], ref: str | None) -> Iterator[Revision | None]:
    """`ref` is looked up in the repository of each spec."""
    if ref is None:
        yield None
        return
    with scratch() as folder:
        revision = Revision(ref, folder.resolve())
        copies: dict[Path, _Checkout] = {}
        for kernel in kernels:
            root = git.top_folder(kernel.spec.parent, _FLAG)
            if root not in copies:
                copies[root] = _Checkout(revision, git.files_at(root, ref, _FLAG))
            for variant in kernel.variants():
                for source in variant.sources.values():
                    copies[root].add(source)
        yield revision


def absence(kernel: Kernel, revision: Revision) -> str | None:
    """Why the kernel has no earlier self to compare with, if so."""
    for source in kernel.sources.values():
        if not revision.of(source).path.is_file():
            return f"{shown(source.path)} did not exist at {revision.ref}"
    return None


class _Checkout:
    """Only what the sources include, since a repository may be large."""

    def __init__(self, revision: Revision, files: Sequence[git.StoredFile]) -> None:
        self._revision = revision
        self._by_name: defaultdict[str, list[git.StoredFile]] = defaultdict(list)
        for file in files:
            if file.is_link:
                self._link(file)
            else:
                self._by_name[file.path.name].append(file)

    def _link(self, file: git.StoredFile) -> None:
        """Windows may not allow it. Then it is a file that holds the target's name, as in git."""
        name, link = file.contents(_FLAG), self._place(file.path)
        target = Path(os.path.normpath(file.path.parent / os.fsdecode(name)))
        try:
            link.symlink_to(self._revision.path(target), target.is_dir())
        except OSError:
            link.write_bytes(name)

    def add(self, source: Source) -> None:
        earlier = self._revision.of(source)
        for folder in earlier.include:
            folder.resolve().mkdir(parents=True, exist_ok=True)
        while True:
            wanted = {path.resolve() for path in compiler.dependencies(earlier)}
            # All of one name at once, so that the search for an include ends where it did then.
            stored = [file for path in wanted for file in self._by_name.pop(path.name, ())]
            for file in stored:
                self._place(file.path).write_bytes(file.contents(_FLAG))
            if not stored and not (earlier.path.is_file() and self._add_untracked(wanted)):
                return

    def _add_untracked(self, wanted: set[Path]) -> bool:
        """An include that git lacks was generated, or lies outside: today's must do."""
        missing = (path for path in wanted if not path.exists())
        found = [today for path in missing if (today := self._revision.today(path)).is_file()]
        for today in found:
            shutil.copyfile(today, self._place(today))
        return bool(found)

    def _place(self, path: Path) -> Path:
        copy = self._revision.path(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        return copy
