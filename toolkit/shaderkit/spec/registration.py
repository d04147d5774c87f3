"""`kernel`: the decorator that makes a function a spec."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from hypothesis.strategies import SearchStrategy

from shaderkit.errors import SpecError
from shaderkit.model.behaviour import RULED_OUT_BY, SUBGROUP_SIZES
from shaderkit.model.names import BACKENDS, SPEC_SUFFIX
from shaderkit.model.source import Source
from shaderkit.paths import normalized
from shaderkit.spec import arguments, origin
from shaderkit.spec.imports import ImportScope
from shaderkit.spec.kernel import Kernel
from shaderkit.spec.supervision import SupervisedFunction
from shaderkit.spec.variants import axes

Spec = TypeVar("Spec", bound=Callable[..., object])
PathText = str | os.PathLike[str]


@dataclass
class Loading:
    """The spec file that is being loaded, and the kernels that it has made so far."""

    path: Path
    scope: ImportScope
    kernels: list[Kernel] = field(default_factory=list)


LOADING: ContextVar[Loading | None] = ContextVar("loading", default=None)


def kernel(
    source: PathText | Sequence[PathText],
    *,
    name: str | None = None,
    shapes: Mapping[str, SearchStrategy[Any]] | None = None,
    examples: Iterable[Mapping[str, Any]] | None = None,
    bench: Mapping[str, Mapping[str, Any]] | None = None,
    defines: Mapping[str, Any] | None = None,
    variants: Mapping[str, Iterable[Any]] | None = None,
    include: PathText | Sequence[PathText] | None = None,
    preamble: str | None = None,
    preprocess: Callable[[str, dict[str, Any]], str] | None = None,
    subgroup_sizes: Iterable[int] | None = None,
    backends: Iterable[str] | None = None,
    assumes: Iterable[str] | None = None,
    compare: bool = True,
) -> Callable[[Spec], Spec]:
    """Registers a function as the spec of a shader, and returns the function.

    Paths are relative to the spec file. `shapes` gives a Hypothesis strategy for each argument
    after `case`; `examples` always run, first; `bench` names the shapes to time. Each combination
    of `variants` is compiled and checked on top of `defines`. `assumes` lists what the host
    guarantees. With `compare=False`, the spec needs no `expect` or `check`.
    """
    place = origin.caller()
    paths = _paths("source", source)
    if not paths:
        arguments.reject("source", source, "a path, or a list of at least one")
    if name is not None and (not isinstance(name, str) or not name.strip()):
        arguments.reject("name", name, "a name")
    if name and (Path(name).is_absolute() or ".." in Path(name).parts):
        arguments.reject("name", name, "a name that keeps its compiled files in the output folder")
    if not isinstance(preamble or "", str):
        arguments.reject("preamble", preamble, "text")
    if preprocess is not None and not callable(preprocess):
        arguments.reject("preprocess", preprocess, "a function (text, defines) -> text")
    strategies = dict(arguments.named("shapes", shapes))
    for key, strategy in strategies.items():
        if not isinstance(strategy, SearchStrategy):
            arguments.reject(f"shapes[{key!r}]", strategy, "a strategy, such as sk.dim(1, 100)")
    fixed = [
        arguments.scalars("examples", each) for each in arguments.listed("examples", examples or ())
    ]
    timed = {
        k: arguments.scalars(f"bench[{k!r}]", v) for k, v in arguments.named("bench", bench).items()
    }
    macros = arguments.scalars("defines", defines)
    choices, rows = axes(variants, macros)
    if not isinstance(compare, bool):
        arguments.reject("compare", compare, "True or False")
    folders = _paths("include", include or ())
    sizes = _subset("subgroup_sizes", subgroup_sizes, SUBGROUP_SIZES) or SUBGROUP_SIZES
    meant_for = _subset("backends", backends, BACKENDS)
    assumed = frozenset(_subset("assumes", assumes or None, tuple(RULED_OUT_BY)) or ())

    def register(function: Spec) -> Spec:
        for what, shape in [("shapes", strategies), *(("examples", e) for e in fixed)]:
            _must_fit(function, what, shape)
        for label, shape in timed.items():
            _must_fit(function, f"bench[{label!r}]", shape)
        if (loading := LOADING.get()) is None:
            return function
        spec = _running_spec() or loading.path
        searched = tuple(_beside(spec, folder) for folder in folders)
        supervision = loading.scope.supervision
        prepare = SupervisedFunction(preprocess, place, supervision) if preprocess else None
        sources = {
            path: Source(_beside(spec, path), macros, searched, preamble or "", prepare)
            for path in paths
        }
        kernel_name = name or getattr(function, "__name__", spec.stem)
        made = Kernel(
            kernel_name,
            function,
            spec,
            place,
            loading.scope,
            sources,
            strategies,
            tuple(fixed),
            timed,
            choices,
            sizes,
            meant_for,
            assumed,
            rows,
            compare,
        )
        loading.kernels.append(made)
        return function

    return register


def _paths(name: str, given: Any) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        arguments.reject(name, given, "a path or a list of paths")
    return [os.fspath(item) for item in items]


def _beside(spec: Path, path: str) -> Path:
    return normalized(spec.parent / path)


def _subset(name: str, given: Any, allowed: Sequence[Any]) -> tuple[Any, ...] | None:
    if given is None:
        return None
    chosen = arguments.listed(name, given)
    if not chosen or any(each not in allowed for each in chosen):
        arguments.reject(name, given, f"some of {', '.join(map(str, allowed))}")
    return tuple(each for each in allowed if each in chosen)


def _must_fit(function: Callable[..., object], what: str, shape: Mapping[str, Any]) -> None:
    if not callable(function):
        arguments.reject("the spec", function, "a function")
    signature = inspect.signature(function)
    try:
        signature.bind(None, **shape)
    except TypeError as error:
        takes = ", ".join(signature.parameters)
        raise SpecError(f"{what} does not fit the spec's arguments ({takes}): {error}") from None


def _running_spec() -> Path | None:
    """The spec file whose top level is running: not the loading one, if that imported another."""
    frame = inspect.currentframe()
    while frame:
        code = frame.f_code
        if code.co_name == "<module>" and code.co_filename.lower().endswith(SPEC_SUFFIX):
            return Path(code.co_filename)
        frame = frame.f_back
    return None
