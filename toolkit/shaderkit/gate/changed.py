"""Which kernels a set of changed files touches, and why. In doubt, a kernel is touched."""

import ast
import importlib.util
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.files import read_text, shown
from shaderkit.model.names import SOURCE_SUFFIXES
from shaderkit.model.source import Source
from shaderkit.settings import Settings
from shaderkit.spec import origin
from shaderkit.spec.kernel import Kernel

_DYNAMIC_IMPORT = re.compile(r"\b(importlib|__import__|sys\.path|runpy)\b")
_FOLDER_LISTING = re.compile(r"\b(r?glob|iterdir|listdir|scandir|walk)\(")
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
    strays = sorted(
        path
        for path in changed - claimed - {settings.failures.resolve()}
        if path.suffix.lower() not in _PROSE and settings.out.resolve() not in path.parents
    )
    profiles = [name for name in settings.profiles if Path(name).resolve() in changed]
    reasons = {}
    for kernel, paths in inputs.items():
        modules = sorted(path for path in changed if path.suffix == ".py" and path not in paths)
        if modules and any(_DYNAMIC_IMPORT.search(reader.text(path)) for path in paths):
            reasons[kernel] = f"{shown(modules[0])} changed, and its spec imports dynamically"
        certain = (
            f"{role} {shown(path)} changed" for path, role in paths.items() if path in changed
        )
        doubts = chain(
            (reader.indirect(kernel, paths, path) for path in sorted(changed - paths.keys())),
            (reader.doubt(kernel, paths, stray) for stray in strays),
        )
        if reason := next(certain, None) or next(filter(None, doubts), None):
            reasons[kernel] = reason
        elif settings.file and settings.file.resolve() in changed:
            reasons[kernel] = f"the settings in {shown(settings.file)} changed"
        elif profiles:
            reasons[kernel] = f"the profile {profiles[0]} changed"
        elif settings.failures.resolve() in changed and _names(
            reader.text(settings.failures), kernel
        ):
            reasons[kernel] = f"its saved failures in {shown(settings.failures)} changed"
    return reasons


def reason_to_check(source: Source, changed: set[Path], settings: Settings) -> str | None:
    """Why a bare shader is touched, if it is. A deleted file may have been its include."""
    own = [path.resolve() for path in (source.path, *sorted(compiler.dependencies(source)))]
    shared = [Path(each).resolve() for each in (settings.file, *settings.profiles) if each]
    gone = sorted(path for path in changed if not path.exists())
    mentioned = (path for path in gone if any(path.stem in _text(each) for each in own))
    held = (folder for path in own for folder in path.parents)
    first = next((path for path in chain(own, shared, held, mentioned) if path in changed), None)
    return f"{shown(first)} changed" if first else None


def _names(saved: str, kernel: Kernel) -> bool:
    return f'"kernel": "{kernel.name}"' in saved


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

    def indirect(self, kernel: Kernel, inputs: dict[Path, str], file: Path) -> str | None:
        """Why a shader that the kernel does not include may reach it through its spec."""
        if file.suffix.lower() not in _SHADER_TEXT:
            return None
        text = self.text(file).strip()
        preambles = [source.preamble for source in kernel.sources.values() if source.preamble]
        if any(text in preamble for preamble in preambles):
            return f"{shown(file)} changed, and its preamble may hold it"
        has_namesake = any(path.name == file.name for path in inputs)
        modules = () if has_namesake else (path for path in inputs if path.suffix == ".py")
        return self._mention(file, modules)

    def _mention(self, file: Path, readers: Iterable[Path]) -> str | None:
        by_stem = file.suffix.lower() in (".py", ".slang") and not file.exists()
        word = re.compile(rf"(?<![\w-]){re.escape(file.stem if by_stem else file.name)}(?![\w-])")
        reader = next((path for path in readers if word.search(self.text(path))), None)
        return f"{shown(file)} changed, and {shown(reader)} mentions it" if reader else None

    def doubt(self, kernel: Kernel, inputs: dict[Path, str], stray: Path) -> str | None:
        """Why a file that no kernel is known to read may matter all the same: it may be data, a
        template, a deleted include, or a submodule."""
        if any(stray in path.parents for path in inputs):
            return f"{shown(stray)}, which holds some of its files, changed"
        if reason := self._mention(stray, inputs):
            return reason
        if any(path.suffix == ".py" and _FOLDER_LISTING.search(self.text(path)) for path in inputs):
            return f"{shown(stray)} changed, and its Python lists folders"
        is_templated = any(source.preprocess for source in kernel.sources.values())
        if is_templated and stray.suffix.lower() in _SHADER_TEXT:
            return f"{shown(stray)} changed, and its `preprocess` may read it"
        folders = {kernel.spec.parent.resolve()} - {kernel.scope.root.resolve()}
        if folders & set(stray.parents):
            return f"{shown(stray)}, beside its spec, changed"
        return None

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
