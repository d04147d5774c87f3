"""Naming a kernel to another process. A spec may hold closures, so it cannot be sent."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shaderkit.errors import SpecError
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Kernel
from shaderkit.spec.supervision import SpecTimeout


class KernelHandle:
    """A pickled copy loads the specs under `paths` again, all of them and in the same order."""

    def __init__(self, kernel: Kernel, paths: Sequence[Path] = ()) -> None:
        self._kernel: Kernel | None = kernel
        self._paths, self._root = tuple(paths), kernel.scope.root
        self._timeout = kernel.scope.supervision.timeout
        self._name, self._choices, self._against = kernel.name, kernel.choices, kernel.against

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernel": None}

    def kernel(self) -> Kernel:
        if self._kernel:
            return self._kernel
        if not (loaded := _kernels(self._paths, self._root, self._timeout).get(self._name)):
            raise SpecError("its spec did not give this kernel when loaded again; try -j 1")
        return replace(loaded, choices=self._choices, against=self._against)


@cache
def _kernels(paths: tuple[Path, ...], root: Path, timeout: SpecTimeout) -> dict[str, Kernel]:
    with contextlib.redirect_stdout(io.StringIO()):  # the first load has printed it
        return {kernel.name: kernel for kernel in collect(paths, root, timeout).kernels}
