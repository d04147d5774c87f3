"""Names the outputs: one name for one code, and never one name for two."""

import re
import zlib
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from shaderkit.model.artifact import Artifact


def _word(value: object) -> str:
    """Symbols that a file name cannot hold leave a checksum, so that `+` and `*` differ."""
    text = str(int(value) if isinstance(value, bool) else value)
    letters = re.sub(r"[^\w.-]+", "_", text).strip("_")
    if re.fullmatch(r"[\w.-]+(<\w+>)?", text):
        return letters or "_"
    return f"{letters}_{zlib.crc32(text.encode()) & 0xFFFF:04x}".lstrip("_")


def labelled(stem: str, settings: Mapping[str, object]) -> str:
    """Such as `softmax-TILE_8`."""
    return stem + "".join(f"-{_word(name)}_{_word(value)}" for name, value in settings.items())


def fixed_settings(artifact: Artifact) -> dict[str, object]:
    """The constants and array lengths that went into the code."""
    settings: dict[str, object] = {
        constant.name or f"id{constant.id}": constant.value
        for constant in artifact.constants
        if constant.key is None
    }
    for index, resource in enumerate(artifact.resources):
        if resource.length == 0:
            settings[resource.names[0] if resource.names else f"array{index}"] = len(resource.slots)
    return settings


def distinct_stems(stem: str, settings: Sequence[Mapping[str, object]]) -> list[str]:
    """For different codes that share a name, each labelled with the settings that differ."""
    names = dict.fromkeys(name for chosen in settings for name in chosen)
    differing = [name for name in names if len({repr(chosen.get(name)) for chosen in settings}) > 1]
    stems = [
        labelled(stem, {n: chosen[n] for n in differing if n in chosen}) for chosen in settings
    ]
    folded = [name.casefold() for name in stems]  # some file systems ignore case
    repeats = [folded[:index].count(name) for index, name in enumerate(folded)]
    return [f"{name}-{n + 1}" if n else name for name, n in zip(stems, repeats, strict=True)]


def among(name: str, path: Path, rivals: Sequence[Path]) -> str:
    """Sources that share a name are told apart by their folders, and then by their extensions."""
    if len(rivals) == 1:
        return name
    levels = zip(*(rival.parent.parts for rival in rivals), strict=False)
    common = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    words = [name, *map(_word, path.parent.parts[common:])]
    if sum(rival.parent == path.parent for rival in rivals) > 1:
        words.append(_word("".join(path.suffixes).replace(".", "_")))
    return "-".join(words)
