"""For `shaderkit list`: what a kernel needs of a device, and which profiles have that."""

from collections.abc import Sequence

from shaderkit import compile as compiler
from shaderkit.commands.units import units_of
from shaderkit.errors import ShaderkitError
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.limits import Limits
from shaderkit.profiles.needs import needs
from shaderkit.profiles.profile import Profile
from shaderkit.spec.kernel import Variant
from shaderkit.toolchain.timeout import CompilerTimeout
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.limits import ProfileCheck
from shaderkit.validate.search.breaches import BreachSearch

_COLUMNS = {
    "workgroup bytes": "workgroup_bytes",
    "invocations": "workgroup_invocations",
    "buffers": "storage_buffers",
    "push bytes": "push_bytes",
}


def needs_of(variant: Variant, profiles: Sequence[Profile], timeout: float) -> dict[str, str]:
    """Cells by their heading; none if it does not compile. The numbers are the most of any pass."""
    try:
        with CompilerTimeout(timeout).applied():
            codes = [code for unit in units_of(variant) for code in _codes(unit)]
        check = ProfileCheck(variant.sources, profiles, timeout)
        search = BreachSearch(variant, Shapes(variant, 0, 1), check)
        search.try_corners()
    except ShaderkitError:
        return {}
    if not codes:
        return {}
    needed = [needs(artifact, entry, Limits()) for artifact, entry in codes]
    features = sorted({feature for _, entry in codes for feature in entry.needs})
    return {
        **{head: f"{max(n[key].amount for n in needed):,}" for head, key in _COLUMNS.items()},
        **{each.name: "no" if each.name in search.breached else "yes" for each in profiles},
        "features": ", ".join(features),
    }


def _codes(unit: compiler.Unit) -> list[tuple[Artifact, EntryPoint]]:
    artifact = compiler.build(
        unit.source,
        "sim",
        constants=unit.constants,
        array_lengths=unit.array_lengths,
        entries=unit.entries,
    )
    return [(artifact, each) for each in artifact.entry_points if each.name in (unit.entries or ())]
