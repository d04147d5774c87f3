"""Naming a kernel to another process. A spec may hold closures, so it cannot be sent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from shaderkit.commands.jobs import printed
from shaderkit.errors import SpecError
from shaderkit.model.source import Scalar
from shaderkit.spec.discovery import Collection, collect
from shaderkit.spec.kernel import Kernel, Shape, Variant
from shaderkit.spec.supervision import SpecTimeout


class KernelHandle:
    """A pickled copy loads the specs under `paths` again, all of them and in the same order."""

    def __init__(self, kernel: Kernel, paths: Sequence[Path] = ()) -> None:
        self._kernel: Kernel | None = kernel
        self._paths, self._root = tuple(paths), kernel.scope.root
        self._spec = kernel.spec
        self._timeout = kernel.scope.supervision.timeout
        self._name, self._choices, self._against = kernel.name, kernel.choices, kernel.against

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_kernel": None}

    def kernel(self) -> Kernel:
        if self._kernel:
            return self._kernel
        found = _collected(self._paths, self._root, self._timeout)
        if not (loaded := next((k for k in found.kernels if k.name == self._name), None)):
            lacking = "its spec did not give this kernel when loaded again; try -j 1"
            raise SpecError("\n".join([lacking, *filter(None, [found.broken.get(self._spec)])]))
        choices = {
            name: tuple(_own(loaded, name, value) for value in values)
            for name, values in self._choices.items()
        }
        return replace(loaded, choices=choices, against=self._against)

    def variant(self, values: Shape) -> Variant:
        kernel = self.kernel()
        return Variant(kernel, {name: _own(kernel, name, each) for name, each in values.items()})


def _own(kernel: Kernel, name: str, value: Scalar) -> Scalar:
    """The spec's own object for a value that came as a plain one."""
    alike = (each for each in kernel.choices.get(name, ()) if isinstance(each, type(value)))
    return next((each for each in alike if each == value), value)


@cache
def _collected(paths: tuple[Path, ...], root: Path, timeout: SpecTimeout) -> Collection:
    found = collect(paths, root, timeout)
    printed.take()  # the first load has printed it
    return found
