"""A test for each kernel, variant and backend."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from shaderkit.backends.pool import Pool
from shaderkit.commands.selection import choose_backends
from shaderkit.errors import ShaderkitError, ToolError
from shaderkit.gate import verdict
from shaderkit.model.names import BACKENDS
from shaderkit.model.result import Result, written
from shaderkit.report import wording
from shaderkit.settings import Settings, load_settings
from shaderkit.spec import arguments
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Variant
from shaderkit.validate.saved import SavedFailures
from shaderkit.validate.search import Options, run_seed, validate_variant


@dataclass(frozen=True)
class Shared:
    """What the tests of one process have in common."""

    settings: Settings
    pool: Pool
    options: Options
    requested: tuple[str, ...]


_SHARED = pytest.StashKey[Shared]()


def _shared(config: pytest.Config) -> Shared:
    if _SHARED not in config.stash:
        settings = load_settings()
        pool = Pool(config.getoption("shaderkit_device"))
        config.add_cleanup(pool.close)
        seed, cases = map(config.getoption, ("shaderkit_seed", "shaderkit_cases"))
        options = Options(
            run_seed(None if seed is None else arguments.whole("--shaderkit-seed", seed)),
            settings.cases if cases is None else arguments.whole("--shaderkit-cases", cases, 1),
            settings.timeout,
            saved=SavedFailures(settings.failures),
        )
        requested = tuple(config.getoption("shaderkit_backend") or settings.backends)
        config.stash[_SHARED] = Shared(settings, pool, options, requested)
    return config.stash[_SHARED]


class SpecFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            shared = _shared(self.config)
            found = collect([self.path], shared.settings.root)
        except ShaderkitError as error:
            raise self.CollectError(str(error)) from None
        for reason in found.broken.values():
            raise self.CollectError(reason)
        for kernel in found.kernels:
            for variant in kernel.variants():
                for backend in filter(kernel.is_meant_for, shared.requested or BACKENDS):
                    label = "-".join(filter(None, [written(variant.values), backend]))
                    name = f"{kernel.name}[{label}]"
                    yield KernelTest.from_parent(self, name=name, variant=variant, backend=backend)


class KernelTest(pytest.Item):
    def __init__(self, *, variant: Variant, backend: str, **node: Any) -> None:
        super().__init__(**node)
        self._variant = variant
        self._backend = backend

    def runtest(self) -> None:
        shared = _shared(self.config)
        if shared.pool.device:
            try:
                choose_backends(shared.pool, ())
            except ToolError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
        try:
            (result,) = validate_variant(
                self._variant, [self._backend], shared.pool, shared.options
            )
        except ToolError as error:
            if not shared.requested:
                pytest.skip(str(error))
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.user_properties.append(("seed", shared.options.seed))
        self._conclude(verdict.with_known_failures(result, shared.settings.known_failures), shared)

    def _conclude(self, result: Result, shared: Shared) -> None:
        for warning in result.warnings:
            self.warn(pytest.PytestWarning(warning))
        if result.known_failure:
            pytest.xfail(result.known_failure)
        if result.status == "skip":
            if not self._runs_elsewhere(shared):
                pytest.fail(f"it runs on no backend: {result.reason}", pytrace=False)
            pytest.skip(str(result.reason))
        if result.status != "pass":
            parts = [*filter(None, [result.reason]), *map(wording.details, result.findings)]
            run = f"on {result.device}, with --shaderkit-seed {shared.options.seed}"
            pytest.fail("\n\n".join([*parts, run]), pytrace=False)

    def _runs_elsewhere(self, shared: Shared) -> bool:
        present, _ = shared.pool.sort_out(shared.requested or BACKENDS)
        others = [each.backend.name for each in present if each.backend.name != self._backend]
        results = validate_variant(self._variant, others, shared.pool, Options(0, cases=1))
        return any(result.status != "skip" for result in results)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._variant.kernel.place.line - 1, self.name
