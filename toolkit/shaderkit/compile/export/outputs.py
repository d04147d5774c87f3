"""The output folder: writes, compares and cleans it, and never touches a source."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from shaderkit.compile.export import reflection
from shaderkit.errors import UsageError
from shaderkit.files import shown, write_atomically
from shaderkit.model.artifact import Artifact
from shaderkit.paths import files_under


def _contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _holds(path: Path, data: bytes) -> bool:
    stored = _contents(path)
    if stored is None or path.suffix == ".spv":
        return stored == data
    return stored.replace(b"\r\n", b"\n") == data  # Git may have changed the line endings


def recorded_outputs(folder: Path, targets: Sequence[str]) -> dict[Path, str]:
    """The files of these targets that any run has left in the folder, with their source's name."""
    earlier, found = OutputFolder(folder, ()), {}
    for described in (path for path in files_under(folder) if path.suffix == ".json"):
        stem = described.relative_to(folder).as_posix().removesuffix(".json")
        for path in (path for target in targets for path in earlier.leftovers(stem, target)):
            found[path] = reflection.source_of(described.read_bytes())
    return found


class OutputFolder:
    def __init__(self, path: Path, sources: Iterable[Path]) -> None:
        self._path = path
        self._identities = {self._identity(source) for source in sources if source.exists()}

    @staticmethod
    def _identity(path: Path) -> tuple[int, int]:
        """The same through links, and for any case of the name where case does not count."""
        status = path.stat()
        return status.st_dev, status.st_ino

    def paths(self, stem: str, artifact: Artifact) -> list[Path]:
        return [self._path / (stem + suffix) for suffix in (*artifact.files, ".json")]

    def _sections(self, stem: str) -> dict[str, Any]:
        return reflection.sections_of(_contents(self._path / f"{stem}.json") or b"")

    def stale(self, stem: str, artifact: Artifact) -> list[Path]:
        *code, described = self.paths(stem, artifact)
        pairs = zip(code, artifact.files.values(), strict=True)
        found = [path for path, data in pairs if not _holds(path, data)]
        stored = self._sections(stem).get(artifact.target, {})
        return (
            found
            if reflection.agree(stored, reflection.section(artifact, stem))
            else [*found, described]
        )

    def leftovers(self, stem: str, target: str) -> list[Path]:
        """What an earlier run wrote for a target, as far as it is still there."""
        names = self._sections(stem).get(target, {}).get("files", ())
        base = self._path / stem
        own = [name for name in names if name.startswith(base.name) and Path(name).name == name]
        paths = [base.with_name(name) for name in own]
        return [path for path in paths if path.is_file() and not self._is_source(path)]

    def write(
        self, stem: str, artifact: Artifact, source: Path, variant: Mapping[str, Any]
    ) -> None:
        """Other targets keep their part of the reflection."""
        sections = self._sections(stem)
        section = reflection.section(artifact, stem)
        if sections.get(artifact.target) == section and not self.stale(stem, artifact):
            return
        earlier = self.leftovers(stem, artifact.target)
        merged = {**sections, artifact.target: section}
        contents = [*artifact.files.values(), reflection.document(source.name, variant, merged)]
        files = dict(zip(self.paths(stem, artifact), contents, strict=True))
        is_beside_ours = all(_holds(path, data) for path, data in list(files.items())[:-1])
        for path, data in files.items():
            is_ours = path in earlier or (
                path.suffix == ".json" and (bool(sections) or is_beside_ours)
            )
            self._protect(path, is_ours or _holds(path, data))
        # The reflection first: it is the record that the others are ours to replace.
        for path, data in reversed(files.items()):
            if _contents(path) != data:  # an untouched file starts no rebuild
                write_atomically(path, data)
        for path in set(earlier).difference(files):
            path.unlink()

    def _is_source(self, path: Path) -> bool:
        return self._identity(path) in self._identities

    def _protect(self, path: Path, is_ours: bool) -> None:
        if not path.exists():
            return
        if self._is_source(path):
            raise UsageError(
                f"{shown(path)} is a source and would be overwritten; choose another -o"
            )
        if not is_ours:
            raise UsageError(
                f"{shown(path)} would be overwritten, but `compile` has no record of writing it; "
                "remove it, or choose another -o"
            )
