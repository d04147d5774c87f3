"""The `limit` checks, which need only a plan."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from shaderkit.compile import asks_subgroup_size
from shaderkit.compile.breaches import ProfileFit, fit_to
from shaderkit.errors import Discard, SpecError
from shaderkit.files import shown
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.buffer import buffers_in, byte_offset
from shaderkit.model.job import Launch
from shaderkit.model.launching import too_many_groups
from shaderkit.model.plan import Pass, Plan
from shaderkit.model.result import Finding
from shaderkit.model.source import Source
from shaderkit.profiles.needs import Need, beyond, fits_none
from shaderkit.profiles.profile import Profile
from shaderkit.run.runner import PreparedJob, array_lengths, build_key, source_for, split_entry
from shaderkit.toolchain.timeout import CompilerTimeout

Topic = Literal["code", "binding", "offset", "subgroups"]


def over_limit(plan: Plan) -> Finding | None:
    for each in _replanned(plan, SUBGROUP_SIZES) if plan.replan else [plan]:
        for step in each.passes:
            if message := too_many_groups(step.entry, step.groups):
                return _at_dispatch(step, message + _at_size(each))
    return None


def _replanned(plan: Plan, sizes: Sequence[int]) -> Iterator[Plan]:
    """For those of the subgroup sizes that it claims and accepts."""
    for size in (size for size in sizes if size in (plan.subgroup_sizes or sizes)):
        if not plan.replan or size == plan.subgroup_size:
            yield replace(plan, subgroup_size=size)
        else:
            with suppress(Discard):
                yield plan.replan(size, True)


def _at_size(plan: Plan) -> str:
    return f" (at subgroup size {plan.subgroup_size})" if plan.subgroup_size else ""


def _at_dispatch(step: Pass, message: str) -> Finding:
    return Finding("limit", message, file=shown(step.place.file), line=step.place.line)


def beyond_every_profile(prepared: PreparedJob | None) -> Iterator[str]:
    """Warnings, for a run that names no profile."""
    if prepared:
        launches = (step for step in prepared.job.steps if isinstance(step, Launch))
        for launch, artifact in zip(launches, prepared.artifacts, strict=True):
            for entry in (each for each in artifact.entry_points if each.name == launch.entry):
                yield from fits_none(artifact, entry)


class BreachKey(NamedTuple):
    """The same for one breach at any shape."""

    profile: str
    topic: Topic
    where: str


class ProfileCheck:
    """One kernel's sources against the chosen profiles. It needs no backend."""

    def __init__(
        self, sources: Mapping[str, Source], profiles: Sequence[Profile], timeout: float
    ) -> None:
        self.profiles = profiles
        self.warnings: dict[str, None] = {}
        self._sources = sources
        self._asks_size = bool(profiles) and any(map(asks_subgroup_size, sources.values()))
        self._patience = CompilerTimeout(timeout)
        self._fits: dict[object, ProfileFit] = {}

    def breaches(self, plan: Plan) -> dict[BreachKey, Finding]:
        """Raises `SpecError` or `ToolError`."""
        found: dict[BreachKey, Finding] = {}
        for profile in self.profiles:
            follows = plan.replan or self._asks_size
            for sized in [*_replanned(plan, profile.subgroup_sizes if follows else ())] or [plan]:
                for step in sized.passes:
                    told = replace(step, subgroup_size=sized.subgroup_size)
                    for key, each in self._of_pass(profile, sized, told):
                        message = each.message + _at_size(sized)
                        found.setdefault(key, replace(each, message=message, profile=profile.name))
        return found

    def _of_pass(
        self, profile: Profile, plan: Plan, step: Pass
    ) -> Iterator[tuple[BreachKey, Finding]]:
        fit = self._fit(profile, step)
        for each in fit.breaches:
            where = f"{each.file}:{each.line}" if each.line else step.entry
            yield BreachKey(profile.name, "code", where), each
        for topic, message in _of_bindings(fit, profile, step):
            yield BreachKey(profile.name, topic, ""), _at_dispatch(step, message)
        if plan.subgroup_sizes and any(entry.uses_subgroups for entry in fit.entry_points):
            claimed, offered = plan.subgroup_sizes, profile.subgroup_sizes
            message = (
                f"the spec claims subgroups of {', '.join(map(str, claimed))}, "
                f"but the profile `{profile.name}` has {', '.join(map(str, offered))}"
            )
            if set(claimed).isdisjoint(offered):
                yield BreachKey(profile.name, "subgroups", ""), _at_dispatch(step, message)
            elif set(offered).difference(claimed):
                self.warnings[f"{message}, so the host must require a size"] = None

    def _fit(self, profile: Profile, step: Pass) -> ProfileFit:
        lengths = array_lengths(step)
        key = profile.name, build_key(step, False)
        if key not in self._fits:
            try:
                file, entry = split_entry(self._sources, step.entry)
                source = source_for(self._sources[file], step)
                with self._patience.applied():
                    fit = fit_to(profile, source, step.constants, lengths, [entry])
            except SpecError as error:
                raise SpecError(f"{step.place}: {error}") from None
            self._fits[key] = fit
        return self._fits[key]


def _of_bindings(fit: ProfileFit, profile: Profile, step: Pass) -> Iterator[tuple[Topic, str]]:
    limits, resources = profile.limits, fit.artifact.resources if fit.artifact else ()
    for resource in (resources[index] for entry in fit.entry_points for index in entry.resources):
        kind, keys = resource.kind, step.bind.keys() & {*resource.names, resource.address}
        # A buffer inside a block's fields is an address, and not bound.
        bound = [key for key in keys if kind != "push" and not isinstance(step.bind[key], Mapping)]
        for key, buffer in ((k, each) for k in bound for each in buffers_in(step.bind[k])):
            if kind == "storage" and buffer.nbytes > limits.storage_bytes:
                need = Need("bytes in one storage binding", buffer.nbytes, limits.storage_bytes)
                yield "binding", f"{beyond(profile, step.entry, [need])}; bind `{key}` in parts"
            multiple = limits.storage_alignment if kind == "storage" else limits.uniform_alignment
            if (offset := byte_offset(buffer)) % multiple:
                message = (
                    f"`{key}` is bound at byte {offset:,} of its buffer, "
                    f"but the profile `{profile.name}` allows only multiples of {multiple}"
                )
                yield "offset", message
