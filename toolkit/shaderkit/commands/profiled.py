"""`compile --profile`: code for what the profiles have, and their breaches in its results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from shaderkit.compile import Unit
from shaderkit.compile.breaches import common_features, fit_to
from shaderkit.errors import ShaderkitError
from shaderkit.files import shown
from shaderkit.gate import known
from shaderkit.model.result import Finding, Result, titled
from shaderkit.profiles.profile import Profile
from shaderkit.settings import Settings
from shaderkit.toolchain.timeout import CompilerTimeout


class ProfiledUnits:
    def __init__(self, units: Sequence[Unit], settings: Settings) -> None:
        self._settings = settings
        self._breaches: defaultdict[object, list[Finding]] = defaultdict(list)
        self._errors: dict[object, str] = {}
        profiles = settings.load_profiles()
        self.units = [self._fitted(unit, profiles) for unit in units] if profiles else units

    def _fitted(self, unit: Unit, profiles: Sequence[Profile]) -> Unit:
        """A profile that lacks what the source cannot do without has no say in its code."""
        key, able = (titled(unit.name, unit.variant), shown(unit.source.path)), []
        try:
            for profile in profiles:
                with CompilerTimeout(self._settings.timeout).applied():
                    fit = fit_to(
                        profile,
                        unit.source,
                        unit.constants,
                        unit.array_lengths,
                        unit.entries,
                        unit.workgroup_size,
                    )
                self._breaches[key] += fit.breaches
                able += [profile] if fit.artifact else []
        except ShaderkitError as error:
            self._errors[key] = str(error)
        return replace(unit, features=common_features(able), is_profiled=True)

    def with_breaches(self, result: Result) -> Result:
        key = result.title, result.source
        if key in self._errors and result.status in ("pass", "skip"):
            return replace(result, status="error", reason=self._errors[key])
        if not self._breaches[key] or result.status == "error":
            return result
        seen = {(each.kind, each.file, each.line) for each in result.findings}
        new = (
            each for each in self._breaches[key] if (each.kind, each.file, each.line) not in seen
        )
        failed = replace(result, status="fail", findings=(*result.findings, *new))
        # A known failure waives a breach, but no compile error or stale file.
        if result.status == "fail":
            return failed
        return known.with_known_failures(replace(failed, reason=None), self._settings)
