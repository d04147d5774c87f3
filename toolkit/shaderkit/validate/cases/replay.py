"""Replay tokens: one case in a few characters.

A token is its version and then, in base64: four bytes that identify the variant, JSON of the seed,
the subgroup size and the shape, and a checksum. Version 2 has bits for the freedoms after the size.
"""

import base64
import json
import zlib
from dataclasses import dataclass, replace
from typing import Any, get_args

from shaderkit.errors import UsageError
from shaderkit.excerpts import with_excerpt
from shaderkit.files import shown
from shaderkit.model.behaviour import Behaviour, Freedom
from shaderkit.model.result import Finding
from shaderkit.spec import values
from shaderkit.spec.kernel import Variant
from shaderkit.system import command_line
from shaderkit.validate.cases.case_id import CaseId

FITS_NO_KERNEL = "--replay fits no kernel here: its name, variants or arguments have changed"

_FREEDOMS: tuple[Freedom, ...] = get_args(Freedom)


def _identity(variant: Variant, names: list[str]) -> bytes:
    described = json.dumps([variant.kernel.name, variant.values, names], sort_keys=True)
    return zlib.crc32(described.encode()).to_bytes(4)


@dataclass(frozen=True)
class Token:
    identity: bytes
    seed: int
    behaviour: Behaviour
    values: tuple[Any, ...]

    def case_for(self, variant: Variant) -> CaseId | None:
        kernel = variant.kernel
        for shape in (kernel.shapes, *kernel.examples, *kernel.bench.values()):
            names = sorted(shape)
            if len(names) == len(self.values) and _identity(variant, names) == self.identity:
                by_name = dict(zip(names, self.values, strict=True))
                return CaseId({name: by_name[name] for name in shape}, self.seed, self.behaviour)
        return None


def encode(variant: Variant, case: CaseId) -> str:
    names = sorted(case.shape)
    bits = sum(1 << _FREEDOMS.index(freedom) for freedom in case.behaviour.freedoms or ())
    # Version 1 wherever it means the same, so that the first release can replay it too.
    version = 2 if bits or case.seed >= values.FAR_NEGATIVE else 1
    choices = [case.behaviour.subgroup_size or 0, bits][:version]
    parts = [case.seed, *choices, *(case.shape[name] for name in names)]
    payload = _identity(variant, names) + json.dumps(parts, separators=(",", ":"))[1:-1].encode()
    checked = payload + zlib.crc32(payload).to_bytes(4)[:2]
    return str(version) + base64.urlsafe_b64encode(checked).decode().rstrip("=")


def decode(text: str) -> Token:
    try:
        checked = base64.urlsafe_b64decode(text[1:] + "==")
        payload = checked[:-2]
        if text[:1] not in ("1", "2") or zlib.crc32(payload).to_bytes(4)[:2] != checked[-2:]:
            raise ValueError
        seed, size, *shape = json.loads(b"[" + payload[4:] + b"]")
        bits, *shape = shape if text[0] == "2" else (0, *shape)
        if bits >> len(_FREEDOMS):
            raise ValueError
    except ValueError:
        cause = "is no replay token, was cut short, or comes from a newer shaderkit"
        if text.startswith("c"):
            cause = "names a made-up launch, which only `shaderkit check` replays"
        raise UsageError(f"--replay {text} {cause}") from None
    freedoms = frozenset(each for number, each in enumerate(_FREEDOMS) if bits >> number & 1)
    return Token(payload[:4], seed, Behaviour(size or None, freedoms), tuple(shape))


def _command(variant: Variant, case: CaseId, backend: str, extra: tuple[str, ...]) -> str:
    spec = shown(variant.kernel.spec)
    path = f"./{spec}" if spec.startswith("-") else spec
    token = encode(variant, case)
    if revision := variant.kernel.against:
        extra = (*extra, "--against", revision.ref)
    return command_line(["shaderkit", "validate", path, "-b", backend, *extra, "--replay", token])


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
