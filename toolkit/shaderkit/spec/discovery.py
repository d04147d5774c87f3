"""Finding spec files and loading their kernels."""

import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from shaderkit.errors import SpecError, UsageError
from shaderkit.files import read_text, shown
from shaderkit.model.names import SPEC_SUFFIX
from shaderkit.model.plan import Place
from shaderkit.paths import absolute, files_under
from shaderkit.spec import origin
from shaderkit.spec.imports import ImportScope
from shaderkit.spec.kernel import Kernel
from shaderkit.spec.registration import LOADING, Loading
from shaderkit.spec.supervision import SpecTimeout, supervised


@dataclass
class Collection:
    kernels: list[Kernel] = field(default_factory=list)
    broken: dict[Path, str] = field(default_factory=dict)
    """Spec files that did not load, with the reason."""
    loaded: list[Path] = field(default_factory=list)


def spec_files(paths: Iterable[Path]) -> list[Path]:
    found: list[Path] = []
    for path in map(absolute, paths):
        if path.is_dir():
            found += (file for file in files_under(path) if file.name.lower().endswith(SPEC_SUFFIX))
        elif path.suffix.lower() == ".py":
            found.append(path)
        else:
            hint = f"`shaderkit new {shown(path)}` writes one for a shader"
            raise UsageError(f"{shown(path)} is no spec (a *{SPEC_SUFFIX} file); {hint}")
    return list(dict.fromkeys(found))


def load(path: Path, scope: ImportScope) -> list[Kernel]:
    module = ModuleType(f"_shaderkit_spec_{abs(hash(path))}")
    module.__file__ = str(path)
    loading = Loading(path, scope)
    token = LOADING.set(loading)
    sys.modules[module.__name__] = module  # dataclasses look their module up here
    try:
        with scope.active(), supervised(Place(str(path), 1)):
            _execute(path, module)
    finally:
        LOADING.reset(token)
        del sys.modules[module.__name__]
    return loading.kernels


def _execute(path: Path, module: ModuleType) -> None:
    try:
        exec(compile(read_text(path), path, "exec", dont_inherit=True), vars(module))
    except origin.STOPS:
        raise
    except BaseException as error:
        raise SpecError(origin.describe(error, Place(str(path), 1))) from None


def collect(paths: Iterable[Path], root: Path, timeout: SpecTimeout | None = None) -> Collection:
    """Loads every spec under `paths`. A broken one does not stop the rest."""
    importlib.invalidate_caches()
    collection = Collection()
    scopes: dict[Path, ImportScope] = {}
    by_name: dict[str, tuple[Path, Kernel]] = {}
    for path in spec_files(paths):
        scope = ImportScope(root, path.parent, timeout or SpecTimeout())
        try:
            kernels = load(path, scopes.setdefault(path.parent, scope))
            collection.loaded.append(path)
            if not kernels:
                raise SpecError(f"{shown(path)} registers no kernel; use `@sk.kernel(...)`")
        except SpecError as error:
            collection.broken[path] = str(error)
            continue
        for kernel in kernels:
            loaded_by, first = by_name.setdefault(kernel.name, (path, kernel))
            if first is kernel:
                collection.kernels.append(kernel)
            elif first.spec != kernel.spec or (loaded_by == path and first.spec == path):
                other = f"{shown(first.place.file)}:{first.place.line}"
                clash = f"the name {kernel.name!r} is taken by {other}; pass `name=`"
                collection.broken[path] = origin.at(kernel.place, clash)
    return collection
