"""The file of earlier failures, which later runs try first."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

from shaderkit.errors import UsageError
from shaderkit.files import read_text, shown, write_atomically
from shaderkit.model.behaviour import Behaviour, Freedom
from shaderkit.model.result import Finding
from shaderkit.spec.dimension import range_of
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.system import locked
from shaderkit.tables import check_version
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.shapes import Shapes

FORMAT_VERSION = 2
"""Version 1 has no `freedoms`."""
_FIELDS = {"kernel": str, "variant": dict, "shape": dict, "seed": int}

SavedEntry = dict[str, Any]


class SavedFailures:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = self._read()

    def cases(self, variant: Variant, shapes: Shapes, allowed: frozenset[Freedom]) -> list[CaseId]:
        """Those that the spec still allows."""
        kernel = variant.kernel
        found = []
        for entry in self._entries:
            if (entry["kernel"], entry["variant"]) == (kernel.name, variant.values):
                behaviour = Behaviour(
                    entry.get("subgroup_size"), allowed.intersection(entry.get("freedoms", ()))
                )
                is_claimed = behaviour.subgroup_size in (None, *kernel.subgroup_sizes)
                if is_claimed and _is_allowed(entry, shapes):
                    order = kernel.shapes if kernel.shapes.keys() == entry["shape"].keys() else None
                    shape = {name: entry["shape"][name] for name in order or entry["shape"]}
                    found.append(CaseId(shape, entry["seed"], behaviour, "saved"))
        return list({case.key: case for case in found}.values())

    def add(self, variant: Variant, findings: list[tuple[CaseId, Finding]]) -> str | None:
        """Gives a warning if the file cannot be written."""
        entries = [
            {
                "kernel": variant.kernel.name,
                "variant": dict(variant.values),
                "kind": finding.kind,
                "shape": dict(case.shape),
                "seed": case.seed,
                "subgroup_size": case.behaviour.subgroup_size,
                **({"freedoms": sorted(taken)} if (taken := case.behaviour.freedoms) else {}),
                "strategies": _fingerprint(variant.kernel),
            }
            for case, finding in findings
            if finding.kind not in ("compile", "limit")
        ]
        return self.store(entries)

    def store(self, entries: list[SavedEntry]) -> str | None:
        try:
            if entries:
                self._write(entries)
        except OSError as error:
            return f"failures were not saved to {self.path}: {error.strerror}"
        return None

    def _write(self, entries: list[SavedEntry]) -> None:
        with locked(self.path.parent):
            earlier = self._read()
            lines = {json.dumps(entry, ensure_ascii=False) for entry in (*earlier, *entries)}
            if len(lines) > len(earlier):
                rows = ",\n  ".join(sorted(lines))
                text = f'{{"version": {FORMAT_VERSION}, "failures": [\n  {rows}\n]}}\n'
                write_atomically(self.path, text.encode())

    def _read(self) -> list[SavedEntry]:
        try:
            if not (text := read_text(self.path).strip()):
                return []
            # Deleting the last entry leaves a comma behind.
            stored = json.loads(re.sub(r",(?=\s*\]\s*\}$)", "", text))
            check_version("version", stored["version"], FORMAT_VERSION)
            entries: list[SavedEntry] = stored["failures"]
            for entry in entries:
                if not _is_well_formed(entry):
                    raise ValueError(f"the entry {json.dumps(entry)} is malformed")
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise UsageError(
                f"the saved failures in {shown(self.path)} cannot be read: {cause}. "
                "Repair or delete the file."
            ) from None
        return entries


class DeferredFailures(SavedFailures):
    """Keeps what is added, for the original to store."""

    def __init__(self, original: SavedFailures) -> None:
        self.path, self._entries = original.path, original._entries
        self.added: list[SavedEntry] = []

    def _write(self, entries: list[SavedEntry]) -> None:
        self.added += entries


def _is_well_formed(entry: SavedEntry) -> bool:
    return (
        all(isinstance(entry[key], kind) for key, kind in _FIELDS.items())
        and isinstance(entry.get("subgroup_size"), int | None)
        and isinstance(freedoms := entry.get("freedoms", []), list)
        and all(isinstance(each, str) for each in freedoms)
    )


def _fingerprint(kernel: Kernel) -> str:
    """Of the strategies that cannot be asked whether they give a value."""
    opaque = [repr(strategy) for strategy in kernel.shapes.values() if not range_of(strategy)]
    return f"{zlib.crc32(' '.join(opaque).encode()):08x}"


def _is_allowed(entry: SavedEntry, shapes: Shapes) -> bool:
    kernel, shape = shapes.kernel, entry["shape"]
    if shape in kernel.examples:
        return True
    if shape.keys() != kernel.shapes.keys():
        return False
    unchanged = entry.get("strategies") == _fingerprint(kernel)
    return all(
        shape[name] in sizes.sizes or any(shape[name] == each.get(name) for each in kernel.examples)
        if (sizes := range_of(strategy))
        else unchanged or any(shape[name] == each[name] for each in shapes.pool)
        for name, strategy in kernel.shapes.items()
    )
