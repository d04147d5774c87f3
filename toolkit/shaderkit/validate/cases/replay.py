"""Replay tokens: one case in a few characters."""

import base64
import json
import shlex
import zlib
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from shaderkit.errors import UsageError
from shaderkit.excerpts import with_excerpt
from shaderkit.files import shown
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.result import Finding
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases.case_id import CaseId

VERSION = "1"
"""Then, in base64: four bytes that identify the variant, and JSON of the seed, the subgroup size,
the shape, and as many of `Behaviour`'s further fields as there were at the time."""


def _identity(variant: Variant, names: list[str]) -> bytes:
    described = json.dumps([variant.kernel.name, variant.values, names], sort_keys=True)
    return zlib.crc32(described.encode()).to_bytes(4)


@dataclass(frozen=True)
class Token:
    identity: bytes
    seed: int
    subgroup_size: int | None
    values: tuple[Any, ...]

    def case_for(self, variant: Variant) -> CaseId | None:
        kernel = variant.kernel
        for shape in (kernel.shapes, *kernel.examples, *kernel.bench.values()):
            names = sorted(shape)
            fits = 0 <= len(self.values) - len(names) < len(fields(Behaviour))
            if fits and _identity(variant, names) == self.identity:
                by_name = dict(zip(names, self.values, strict=False))
                behaviour = Behaviour(self.subgroup_size, *self.values[len(names) :])
                return CaseId({name: by_name[name] for name in shape}, self.seed, behaviour)
        return None


def encode(variant: Variant, case: CaseId) -> str:
    names = sorted(case.shape)
    size, *choices = astuple(case.behaviour)
    parts = [case.seed, size or 0, *(case.shape[name] for name in names), *choices]
    payload = _identity(variant, names) + json.dumps(parts, separators=(",", ":"))[1:-1].encode()
    checked = payload + zlib.crc32(payload).to_bytes(4)[:2]
    return VERSION + base64.urlsafe_b64encode(checked).decode().rstrip("=")


def decode(text: str) -> Token:
    try:
        checked = base64.urlsafe_b64decode(text[1:] + "==")
        payload = checked[:-2]
        if text[:1] != VERSION or zlib.crc32(payload).to_bytes(4)[:2] != checked[-2:]:
            raise ValueError
        seed, subgroup_size, *values = json.loads(b"[" + payload[4:] + b"]")
    except ValueError:
        cause = "is no replay token, was cut short, or comes from a newer shaderkit"
        raise UsageError(f"--replay {text} {cause}") from None
    return Token(payload[:4], seed, subgroup_size or None, tuple(values))


def _command(variant: Variant, case: CaseId, backend: str, extra: tuple[str, ...]) -> str:
    spec = shown(variant.kernel.spec)
    path = f"./{spec}" if spec.startswith("-") else spec
    token = encode(variant, case)
    return shlex.join(["shaderkit", "validate", path, "-b", backend, *extra, "--replay", token])


def with_case(
    finding: Finding, variant: Variant, case: CaseId, backend: str, flags: tuple[str, ...] = ()
) -> Finding:
    """The finding, with the case that shows it and the command that replays it."""
    return replace(
        with_excerpt(finding),
        shape=dict(case.shape),
        seed=case.seed,
        subgroup_size=case.behaviour.subgroup_size,
        replay=_command(variant, case, backend, flags),
    )
