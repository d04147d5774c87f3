"""A test for each kernel, variant and backend."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from shaderkit.backends.pool import Pool
from shaderkit.commands.selection import choose_backends
from shaderkit.errors import ShaderkitError, ToolError
from shaderkit.gate import known
from shaderkit.model.names import BACKENDS
from shaderkit.model.result import Result, written
from shaderkit.report import wording
from shaderkit.settings import Settings, load_settings
from shaderkit.spec import arguments
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.spec.supervision import SpecTimeout
from shaderkit.validate.cases.saved import SavedFailures
from shaderkit.validate.search.variant import SearchOptions, run_seed, validate_variant


@dataclass(frozen=True)
class PluginState:
    """What the tests of one process have in common."""

    settings: Settings
    pool: Pool
    options: SearchOptions
    requested: tuple[str, ...]
    _whole: dict[Kernel, list[Result]] = field(default_factory=dict)

    def backends(self) -> list[str]:
        present, _ = self.pool.partition(self.requested or BACKENDS)
        return [each.backend.name for each in present]

    def whole(self, kernel: Kernel) -> list[Result]:
        """Of every variant and backend, whose own tests may run in another process."""
        if kernel not in self._whole:
            self._whole[kernel] = [
                result
                for variant in kernel.variants()
                for result in validate_variant(variant, self.backends(), self.pool, self.options)
            ]
        return self._whole[kernel]


_STATE = pytest.StashKey[PluginState]()


def _state(config: pytest.Config) -> PluginState:
    if _STATE not in config.stash:
        settings = load_settings()
        pool = Pool(config.getoption("shaderkit_device"))
        config.add_cleanup(pool.close)
        seed, cases = map(config.getoption, ("shaderkit_seed", "shaderkit_cases"))
        options = SearchOptions(
            run_seed(None if seed is None else arguments.whole("--shaderkit-seed", seed)),
            settings.cases if cases is None else arguments.whole("--shaderkit-cases", cases, 1),
            settings.timeout,
            saved=SavedFailures(settings.failures),
            profiles=settings.load_profiles(),
        )
        requested = tuple(config.getoption("shaderkit_backend") or settings.backends)
        config.stash[_STATE] = PluginState(settings, pool, options, requested)
    return config.stash[_STATE]


class SpecFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            state = _state(self.config)
            found = collect([self.path], state.settings.root, SpecTimeout(state.settings.timeout))
        except ShaderkitError as error:
            raise self.CollectError(str(error)) from None
        for reason in found.broken.values():
            raise self.CollectError(reason)
        for kernel in found.kernels:
            for variant in kernel.variants():
                for backend in filter(kernel.is_meant_for, state.requested or BACKENDS):
                    label = "-".join(filter(None, [written(variant.values), backend]))
                    name = f"{kernel.name}[{label}]"
                    yield KernelTest.from_parent(self, name=name, variant=variant, backend=backend)


class KernelTest(pytest.Item):
    def __init__(self, *, variant: Variant, backend: str, **node: Any) -> None:
        super().__init__(**node)
        self._variant = variant
        self._backend = backend

    def runtest(self) -> None:
        state = _state(self.config)
        if state.pool.device:
            try:
                choose_backends(state.pool, ())
            except ToolError as error:
                raise pytest.fail.Exception(str(error), pytrace=False) from None
        try:
            (result,) = validate_variant(self._variant, [self._backend], state.pool, state.options)
        except ToolError as error:
            if not state.requested:
                pytest.skip(str(error))
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.user_properties.append(("seed", state.options.seed))
        self._conclude(known.with_known_failures(result, state.settings), state)

    def _conclude(self, result: Result, state: PluginState) -> None:
        for warning in (*result.warnings, *self._now_passing(result, state)):
            self.warn(pytest.PytestWarning(warning))
        if result.known_failure:
            pytest.xfail(result.known_failure)
        if result.status == "skip":
            if not self._runs_elsewhere(state):
                pytest.fail(f"it runs on no backend: {result.reason}", pytrace=False)
            pytest.skip(str(result.reason))
        if result.status != "pass":
            parts = [*filter(None, [result.reason]), *map(wording.details, result.findings)]
            run = f"on {result.device}, with --shaderkit-seed {state.options.seed}"
            pytest.fail("\n\n".join([*parts, run]), pytrace=False)

    def _now_passing(self, result: Result, state: PluginState) -> list[str]:
        if not known.now_passing([result], state.settings):
            return []
        warnings = known.now_passing([result, *state.whole(self._variant.kernel)], state.settings)
        return [warnings[0]] if 0 in warnings else []

    def _runs_elsewhere(self, state: PluginState) -> bool:
        others = [name for name in state.backends() if name != self._backend]
        results = validate_variant(self._variant, others, state.pool, SearchOptions(0, cases=1))
        return any(result.status != "skip" for result in results)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._variant.kernel.place.line - 1, self.name
