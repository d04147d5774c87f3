"""The workers of one run."""

from collections.abc import Iterable
from typing import Self

from shaderkit.backends.registry import REGISTRY
from shaderkit.backends.worker import Worker
from shaderkit.errors import ToolError, UsageError


class Pool:
    """Starts each worker when it is first named, and stops them all on the way out."""

    def __init__(self, device: str | None = None) -> None:
        self.device = device
        self._workers: dict[str, Worker] = {}

    def __getitem__(self, name: str) -> Worker:
        if name not in REGISTRY:
            raise UsageError(f"backend={name!r}, but it must be one of {', '.join(REGISTRY)}")
        if name not in self._workers:
            self._workers[name] = Worker(REGISTRY[name], self.device)
        return self._workers[name]

    def start(self, names: Iterable[str]) -> list[Worker]:
        return [self[name] for name in dict.fromkeys(names)]

    def partition(self, names: Iterable[str]) -> tuple[list[Worker], dict[str, str]]:
        """The workers that this machine has, and why it lacks the others."""
        present, missing = [], {}
        for worker in self.start(names):
            try:
                _ = worker.device
                present.append(worker)
            except ToolError as error:
                missing[worker.backend.name] = str(error)
        return present, missing

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
