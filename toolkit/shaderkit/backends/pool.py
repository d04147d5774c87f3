"""The workers of one run."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from shaderkit.backends.environments import Environment
from shaderkit.backends.registry import REGISTRY
from shaderkit.backends.worker import Worker
from shaderkit.errors import ToolError, UsageError

if TYPE_CHECKING:
    from shaderkit.model.job import Device


class Pool:
    """Starts each worker when it is first named, and stops them all on the way out.

    A pickled copy has no workers yet, and keeps to the drivers that this one found.
    """

    def __init__(
        self,
        device: str | None = None,
        found: Mapping[str, tuple[Environment, "Device"]] | None = None,
    ) -> None:
        self.device = device
        self._found = dict(found or {})
        self._workers: dict[str, Worker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self.device, self._found)

    def __getitem__(self, name: str) -> Worker:
        if name not in REGISTRY:
            raise UsageError(f"backend={name!r}, but it must be one of {', '.join(REGISTRY)}")
        if name not in self._workers:
            self._workers[name] = Worker(REGISTRY[name], self.device, self._found.get(name))
        return self._workers[name]

    def start(self, names: Iterable[str]) -> list[Worker]:
        return [self[name] for name in dict.fromkeys(names)]

    def partition(self, names: Iterable[str]) -> tuple[list[Worker], dict[str, str]]:
        """The workers that this machine has, and why it lacks the others."""
        present, missing = [], {}
        for worker in self.start(names):
            try:
                device = worker.device
                self._found[worker.backend.name] = worker.environment, device
                present.append(worker)
            except ToolError as error:
                missing[worker.backend.name] = str(error)
        return present, missing

    def devices(self) -> dict[str, "Device"]:
        """Those that `partition` has found, by backend."""
        return {name: device for name, (_, device) in self._found.items()}

    def settle(self) -> None:
        """Returns once no worker is still starting."""
        for worker in self._workers.values():
            worker.settle()

    def close(self) -> None:
        """A worker that is used after this starts again."""
        for worker in self._workers.values():
            worker.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
