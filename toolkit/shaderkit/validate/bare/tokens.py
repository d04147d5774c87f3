"""Replay tokens of made-up launches.

A token is `c` and then, in base64, compressed JSON: the file's name, the entry point, the seed, the
subgroup size, one size for all sizes, and the values that differ from the usual ones at that size.
"""

import base64
import json
import zlib
from collections import Counter
from typing import NamedTuple

from shaderkit.errors import UsageError
from shaderkit.launches import Run, Values
from shaderkit.model.behaviour import SUBGROUP_SIZES

_VERSION = "c"


class LaunchToken(NamedTuple):
    file: str
    entry: str
    seed: int
    subgroup_size: int
    size: int
    values: Values


def encode(file: str, run: Run) -> str:
    launcher = run.launcher
    sizes = Counter(run.values[each.name] for each in launcher.parameters.values() if each.is_size)
    size = int(max(sizes, key=sizes.__getitem__, default=0))
    values = dict(sorted(run.values.items() - launcher.usual(size).items()))
    parts = file, launcher.entry.name, launcher.seed, run.behaviour.subgroup_size, size, values
    packed = zlib.compress(json.dumps(parts, separators=(",", ":")).encode())
    return _VERSION + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def decode(text: str) -> LaunchToken:
    try:
        token = LaunchToken(*json.loads(zlib.decompress(base64.urlsafe_b64decode(text[1:] + "=="))))
        if text[0] != _VERSION or token.subgroup_size not in SUBGROUP_SIZES:
            raise ValueError
    except (ValueError, TypeError, zlib.error):
        cause = "is no replay token of `check`, was cut short, or comes from a newer shaderkit"
        raise UsageError(f"--replay {text} {cause}") from None
    return token
