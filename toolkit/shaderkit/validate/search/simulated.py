"""The profiles that the simulator can act as in one search, and those that need their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from shaderkit import compile as compiler
from shaderkit.compile.breaches import macros_off, with_macros
from shaderkit.errors import CompileError, ShaderkitError
from shaderkit.model.artifact import SUBGROUP_FEATURES, Feature
from shaderkit.model.behaviour import RULED_OUT_BY, Freedom
from shaderkit.model.result import Finding
from shaderkit.model.source import Scalar, Source
from shaderkit.profiles.profile import Profile
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.toolchain.timeout import CompilerTimeout


@dataclass(frozen=True)
class ProfileGroup:
    """Profiles that get the same code and form subgroups alike. With none, it is any device."""

    profiles: tuple[Profile, ...] = ()
    macros: Mapping[str, Scalar] = field(default_factory=dict)

    @property
    def habits(self) -> frozenset[Freedom]:
        return frozenset(habit for profile in self.profiles for habit in profile.habits)

    def sizes(self, kernel: Kernel) -> tuple[int, ...]:
        """A spec that claims none of the profiles' is a breach, and runs at its own."""
        offered = {size for profile in self.profiles for size in profile.subgroup_sizes}
        claimed = kernel.subgroup_sizes
        return tuple(size for size in claimed if size in offered) or claimed

    def sources(self, variant: Variant) -> dict[str, Source]:
        return {name: with_macros(each, self.macros) for name, each in variant.sources.items()}

    def named_in(self, finding: Finding) -> Finding:
        if not self.macros:
            return finding
        macros = " and ".join(f"{macro} 0" for macro in self.macros)
        names = ", ".join(f"`{profile.name}`" for profile in self.profiles)
        return replace(finding, message=f"{finding.message} (with {macros}, as under {names})")


def profile_groups(
    variant: Variant, profiles: Sequence[Profile], timeout: float
) -> list[ProfileGroup]:
    """At least one. Profiles on which the kernel cannot run at all count only if all are such."""
    patience, kernel = CompilerTimeout(timeout), variant.kernel
    lane_habits = RULED_OUT_BY["full-subgroups"]
    groups: dict[object, ProfileGroup] = {}
    for profile in profiles:
        macros = {m: v for s in variant.sources.values() for m, v in macros_off(s, profile).items()}
        group = ProfileGroup((profile,), dict(sorted(macros.items())))
        with patience.applied():
            used = _subgroup_features(group.sources(variant), profile)
        if used is None or not used <= profile.features:
            continue
        lanes_matter = used and "full-subgroups" not in kernel.assumes
        key = tuple(group.macros), profile.habits & lane_habits if lanes_matter else frozenset()
        earlier = groups[key].profiles if key in groups else ()
        groups[key] = replace(group, profiles=(*earlier, profile))
    return list(groups.values()) or [ProfileGroup(tuple(profiles))]


def _subgroup_features(sources: Mapping[str, Source], profile: Profile) -> set[Feature] | None:
    """Those that the sources need; `None` if an `#error` refuses the profile's macros."""
    try:
        artifacts = [compiler.build(source, "sim", entries=()) for source in sources.values()]
    except ShaderkitError as error:  # the search reports any other, if its passes meet it too
        refused = isinstance(error, CompileError) and error.is_error_directive
        return None if refused else set(SUBGROUP_FEATURES & profile.features)
    entries = (entry for each in artifacts for entry in each.entry_points)
    return {feature for entry in entries for feature in entry.needs & SUBGROUP_FEATURES}
