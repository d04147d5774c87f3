"""Whether a source, as it is translated for a profile's API, stays within that profile."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from shaderkit.compile.artifacts import build
from shaderkit.compile.mentions import words
from shaderkit.compile.request import EXPRESSIBLE, MACROS
from shaderkit.errors import CompileError, LocatedError, UnsupportedError
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, EntryPoint, Feature, Target, WorkgroupSize
from shaderkit.model.result import Finding, FindingKind
from shaderkit.model.source import BindKey, Constants, Scalar, Source
from shaderkit.profiles.needs import beyond, excesses
from shaderkit.profiles.profile import Api, Profile

_TARGETS: dict[Api, tuple[Target, ...]] = {"webgpu": ("wgsl", "wgsl-naga"), "vulkan": ("spirv",)}
"""The first is the one that is measured."""
_LACKS = re.compile(r"which (this device|the \S+ target) lacks")
_OPTIONAL = "; it is optional there, so test {macro}, or add it to a profile of your own"


@dataclass(frozen=True)
class ProfileFit:
    artifact: Artifact | None = None
    """The code that the profile's devices get, if there is any."""
    entry_points: tuple[EntryPoint, ...] = ()
    breaches: tuple[Finding, ...] = ()


def macros_off(source: Source, profile: Profile) -> dict[str, Scalar]:
    """`SK_SUBGROUPS` and its kin, where the source tests for a feature that the profile lacks."""
    named = set() if source.path.suffix.lower() == ".spv" else words(source)
    offered = _offered(profile)
    return {
        macro: 0
        for macro, feature in MACROS.items()
        if feature not in offered and macro in named and macro not in source.defines
    }


def with_macros(source: Source, macros: Mapping[str, Scalar]) -> Source:
    return replace(source, defines={**macros, **source.defines})


def common_features(profiles: Iterable[Profile]) -> dict[Target, frozenset[Feature]]:
    """For each target of these profiles' APIs, what all of them have."""
    common: dict[Target, frozenset[Feature]] = {}
    for profile in profiles:
        for target in _TARGETS[profile.api]:
            common[target] = common.get(target, profile.features) & profile.features
    return common


def _offered(profile: Profile) -> frozenset[Feature]:
    return profile.features & EXPRESSIBLE[_TARGETS[profile.api][0]]


def fit_to(
    profile: Profile,
    source: Source,
    constants: Constants,
    array_lengths: Mapping[BindKey, int],
    entries: Collection[str] | None,
    workgroup_size: WorkgroupSize | None = None,
) -> ProfileFit:
    """A source that compiles for no device has no breach. Raises `SpecError` or `ToolError`."""

    def built(source: Source, target: Target, features: frozenset[Feature]) -> Artifact:
        return build(
            source,
            target,
            features=features,
            constants=constants,
            array_lengths=array_lengths,
            entries=entries,
            workgroup_size=workgroup_size,
        )

    def chosen(artifact: Artifact) -> tuple[EntryPoint, ...]:
        return tuple(e for e in artifact.entry_points if entries is None or e.name in entries)

    def finding(kind: FindingKind, text: str, line: int | None, file: str | None = None) -> Finding:
        return Finding(kind, text, file=shown(file or source.path), line=line, profile=profile.name)

    try:
        artifact = built(source, "sim", EXPRESSIBLE["sim"])
    except LocatedError:
        return ProfileFit()
    own = chosen(artifact)
    # Vulkan takes SPIR-V as it is, unless a lacking feature calls for other code.
    is_as_it_is = profile.api == "vulkan" and all(e.needs <= profile.features for e in own)
    try:
        if not is_as_it_is or macros_off(source, profile):
            artifact = built(source, _TARGETS[profile.api][0], _offered(profile))
    except LocatedError as error:
        is_limit = not isinstance(error, CompileError) or error.is_error_directive
        line = error.line or next((entry.line for entry in own), None)
        file = error.file if error.line else None
        refusal = finding("limit" if is_limit else "compile", _refusal(profile, error), line, file)
        return ProfileFit(breaches=(refusal,))
    breaches = tuple(
        finding("limit", beyond(profile, entry.name, over), entry.line)
        for entry in chosen(artifact)
        if (over := excesses(artifact, entry, profile))
    )
    return ProfileFit(artifact, chosen(artifact), breaches)


def _refusal(profile: Profile, error: LocatedError) -> str:
    text, count = _LACKS.subn(lambda _: f"which the profile `{profile.name}` lacks", error.message)
    if not (count and isinstance(error, UnsupportedError)):
        return f"under the profile `{profile.name}`: {error.message}"
    optional = EXPRESSIBLE["wgsl"] if profile.api == "webgpu" else frozenset()
    macros = (m for m, feature in MACROS.items() if feature in optional and f" {feature}," in text)
    return text + "".join(_OPTIONAL.format(macro=macro) for macro in macros)
