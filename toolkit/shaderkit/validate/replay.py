"""Replay tokens: one case in a few characters."""

import base64
import json
import shlex
import zlib
from dataclasses import dataclass

from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.model.source import Scalar
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases import CaseId

VERSION = "1"
"""Then, in base64: four bytes that identify the variant, and JSON of seed, subgroup size, shape."""


def _identity(variant: Variant, names: list[str]) -> bytes:
    described = json.dumps([variant.kernel.name, variant.values, names], sort_keys=True)
    return zlib.crc32(described.encode()).to_bytes(4)


@dataclass(frozen=True)
class Token:
    identity: bytes
    seed: int
    subgroup_size: int | None
    values: tuple[Scalar, ...]

    def case_for(self, variant: Variant) -> CaseId | None:
        kernel = variant.kernel
        for shape in (kernel.shapes, *kernel.examples, *kernel.bench.values()):
            names = sorted(shape)
            if _identity(variant, names) == self.identity and len(names) == len(self.values):
                by_name = dict(zip(names, self.values, strict=True))
                return CaseId(
                    {name: by_name[name] for name in shape}, self.seed, self.subgroup_size
                )
        return None


def encode(variant: Variant, case: CaseId) -> str:
    names = sorted(case.shape)
    fields = [case.seed, case.subgroup_size or 0, *(case.shape[name] for name in names)]
    payload = _identity(variant, names) + json.dumps(fields, separators=(",", ":"))[1:-1].encode()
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


def command(variant: Variant, case: CaseId, backend: str, extra: tuple[str, ...]) -> str:
    spec = shown(variant.kernel.spec)
    path = f"./{spec}" if spec.startswith("-") else spec
    token = encode(variant, case)
    return shlex.join(["shaderkit", "validate", path, "-b", backend, *extra, "--replay", token])
