"""Which kernels a set of changed files touches, and why. In doubt, a kernel is touched."""

import ast
import importlib.util
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.files import read_text, shown
from shaderkit.gate.mentions import Mentions
from shaderkit.model.names import SOURCE_SUFFIXES
from shaderkit.model.source import Source
from shaderkit.settings import Settings
from shaderkit.spec import origin
from shaderkit.spec.kernel import Kernel

_DYNAMIC_IMPORT = re.compile(r"\b(importlib|__import__|sys\.path|runpy)\b")
_FOLDER_LISTING = re.compile(r"\b(r?glob|iterdir|listdir|scandir|walk)\(")
_SAVED_KERNEL = re.compile(r'"kernel": "([^"]*)"')
_PROSE = (".md", ".rst", ".adoc", ".pyc")
_SHADER_TEXT = (
    *SOURCE_SUFFIXES,
    ".tmpl",
    ".inc",
    ".h",
    ".glslh",
    ".slangh",
    ".hlsli",
    ".fxh",
    ".wesl",
    ".j2",
)


def touched(kernels: Sequence[Kernel], changed: set[Path], settings: Settings) -> dict[Kernel, str]:
    reader = _DependencyReader()
    inputs = {kernel: reader.inputs(kernel) for kernel in kernels}
    claimed = {path for paths in inputs.values() for path in paths}
    out = settings.out.resolve()
    strays = sorted(
        path
        for path in changed - claimed - {settings.failures.resolve()}
        if path.suffix.lower() not in _PROSE and out not in path.parents
    )
    profiles = [name for name in settings.profiles if _change_to(Path(name), changed)]
    modules = sorted(path for path in changed if path.suffix == ".py")
    doubts = _Doubts(changed, strays, reader.text)
    settings_file = next((path for path in settings.places() if path.resolve() in changed), None)
    saved = reader.text(settings.failures) if settings.failures.resolve() in changed else ""
    with_saved_failures = set(_SAVED_KERNEL.findall(saved))
    is_dynamic = cache(lambda path: _DYNAMIC_IMPORT.search(reader.text(path)))
    reasons = {}
    for kernel, paths in inputs.items():
        module = next((path for path in modules if path not in paths), None)
        if module and any(map(is_dynamic, paths)):
            reasons[kernel] = f"{shown(module)} changed, and its spec imports dynamically"
        certain = (
            f"{role} {shown(path)} changed" for path, role in paths.items() if path in changed
        )
        if reason := next(certain, None) or doubts.first(kernel, paths):
            reasons[kernel] = reason
        elif settings_file:
            reasons[kernel] = f"the settings in {shown(settings_file)} changed"
        elif profiles:
            reasons[kernel] = f"the profile {profiles[0]} changed"
        elif kernel.name in with_saved_failures:
            reasons[kernel] = f"its saved failures in {shown(settings.failures)} changed"
    return reasons


def reasons_to_check(
    changed: set[Path], settings: Settings, preamble: Path | None
) -> Callable[[Source], str | None]:
    """Gives why a bare shader is touched, if it is. A deleted file may have been its include."""
    shared = [Path(each) for each in (*settings.places(), preamble, *settings.profiles) if each]
    gone = Mentions(((path.stem, path) for path in sorted(changed) if not path.exists()), _text)

    def reason(source: Source) -> str | None:
        own = [path.resolve() for path in (source.path, *sorted(compiler.dependencies(source)))]
        mentioned = (path for each in own for path in sorted(gone.within(each)))
        changes = (_change_to(path, changed) for path in chain(own, shared, mentioned))
        first = next(filter(None, changes), None)
        return f"{shown(first)} changed" if first else None

    return reason


def _change_to(file: Path, changed: set[Path]) -> Path | None:
    """The file, or the submodule that holds it, if that changed."""
    real = file.resolve()
    return next((path for path in (real, *real.parents) if path in changed), None)


def _name(file: Path) -> tuple[str, Path]:
    """A deleted module was imported by its stem."""
    by_stem = file.suffix.lower() in (".py", ".slang") and not file.exists()
    return file.stem if by_stem else file.name, file


class _Doubts:
    """Why a changed file that a kernel is not known to read may matter to it all the same.

    The changes are indexed once, so that a kernel costs only as much as its own files.
    """

    def __init__(self, changed: set[Path], strays: list[Path], text: Callable[[Path], str]) -> None:
        """`strays`: those that no kernel is known to read, in order."""
        shaders = sorted(path for path in changed if path.suffix.lower() in _SHADER_TEXT)
        self._named_shaders = Mentions(map(_name, shaders), text)
        self._named_strays = Mentions(map(_name, strays), text)
        self._strays, self._first_stray = set(strays), strays[:1]
        self._first_template = [p for p in strays if p.suffix.lower() in _SHADER_TEXT][:1]
        self._first_under = {folder: p for p in reversed(strays) for folder in p.parents}
        self._lists_folders = cache(lambda path: _FOLDER_LISTING.search(text(path)))
        texts = cache(lambda: [(path, text(path).strip()) for path in shaders])
        self._held_by = cache(lambda preamble: [path for path, t in texts() if t in preamble])

    def first(self, kernel: Kernel, inputs: dict[Path, str]) -> str | None:
        for doubts in (self._of_shaders(kernel, inputs), self._of_strays(kernel, inputs)):
            if found := min(doubts, key=lambda doubt: doubt[0], default=None):
                return shown(found[0]) + found[1]
        return None

    def _of_shaders(self, kernel: Kernel, inputs: dict[Path, str]) -> Iterator[tuple[Path, str]]:
        """One that the kernel does not include may reach it through its spec."""
        for source in kernel.sources.values():
            for file in self._held_by(source.preamble) if source.preamble else ():
                yield file, " changed, and its preamble may hold it"
        names = {path.name for path in inputs}
        for reader in (path for path in inputs if path.suffix == ".py"):
            for file in self._named_shaders.within(reader):
                if file.name not in names:
                    yield file, f" changed, and {shown(reader)} mentions it"

    def _of_strays(self, kernel: Kernel, inputs: dict[Path, str]) -> Iterator[tuple[Path, str]]:
        """One may be data, a template, a deleted include, or a submodule."""
        for folder in self._strays.intersection(up for path in inputs for up in path.parents):
            yield folder, ", which holds some of its files, changed"
        for reader in inputs:
            for file in self._named_strays.within(reader):
                yield file, f" changed, and {shown(reader)} mentions it"
        for file in self._first_stray:
            if any(path.suffix == ".py" and self._lists_folders(path) for path in inputs):
                yield file, " changed, and its Python lists folders"
        for file in self._first_template:
            if any(source.preprocess for source in kernel.sources.values()):
                yield file, " changed, and its `preprocess` may read it"
        folder = kernel.spec.parent.resolve()
        if folder in self._first_under and folder != kernel.scope.root.resolve():
            yield self._first_under[folder], ", beside its spec, changed"


class _DependencyReader:
    def __init__(self) -> None:
        self.text = cache(_text)
        self._imports = cache(self._imported_by)

    def inputs(self, kernel: Kernel) -> dict[Path, str]:
        """Each file that the kernel is made from, with what it is to the kernel."""
        found = {kernel.spec.resolve(): "its spec"}
        for source in kernel.sources.values():
            found.setdefault(source.path.resolve(), "its source")
            for path in sorted(compiler.dependencies(source)):
                found.setdefault(path.resolve(), "its include")
        pending = [kernel.spec]
        while pending:
            for path in self._imports(pending.pop(), kernel.scope.folders):
                if path.resolve() not in found:
                    found[path.resolve()] = "the module"
                    pending.append(path)
        return found

    def _imported_by(self, file: Path, folders: tuple[Path, ...]) -> list[Path]:
        try:
            tree = ast.parse(self.text(file))
        except (SyntaxError, ValueError):
            return []
        found: list[Path] = []
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found += (
                    path
                    for alias in node.names
                    for path in _modules(alias.name, _homes(alias.name, folders))
                )
            elif isinstance(node, ast.ImportFrom):
                near = file.parents[node.level - 1 : node.level]
                bases = near if node.level else _homes(node.module or "", folders)
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
                found += (path for name in names for path in _modules(name, bases))
        return found


def _homes(name: str, folders: Sequence[Path]) -> list[Path]:
    """Also wherever else Python finds the module, such as src/, unless it is a library's."""
    top = name.partition(".")[0]
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        spec = None
    places = (spec.submodule_search_locations or [spec.origin or "<none>"]) if spec else []
    return [*folders, *(Path(each).parent for each in places if origin.is_users(each))]


def _modules(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """The files that importing a dotted name may run."""
    for place in folders:
        for part in filter(None, name.split(".")):
            place /= part
            candidates = (place / "__init__.py", place.with_name(f"{part}.py"))
            yield from (file for file in candidates if file.is_file())


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except OSError:
        return ""
