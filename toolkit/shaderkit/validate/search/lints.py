"""Signs that a spec proves less than its author thinks. They become warnings."""

from collections import Counter
from collections.abc import Iterable, Iterator

from shaderkit import compile as compiler
from shaderkit.model.plan import Place
from shaderkit.model.source import BindKey
from shaderkit.spec import origin
from shaderkit.spec.kernel import Variant
from shaderkit.validate.check.readback import ErrorSample
from shaderkit.validate.oracle.expected import Oracle

_ZEROS_PASS = "the tolerance is so wide that an output of zeros would pass"
_LONG_F16_SUM = (
    "the shader adds in float16, so the bound allows a long sum to be off by 6% or more; "
    'pass `rtol` and `atol`, or precision="float16" to accept that'
)
_LOOSE = 0.01
"""Of a result's RMS."""
_MARGIN, _NEEDLESS = 3, 10
"""A suggestion is this many times the errors seen, and is made if it is that many times tighter."""
_USUAL_DISCARDS = 9
"""For each case that runs, by `assume` or for an overflow."""


class SpecLints:
    def __init__(self, variant: Variant) -> None:
        self._variant = variant
        self._cases = 0
        self._reads_variant = self._compares = False
        self._zeros_pass: dict[Place, bool] = {}
        self._long_f16_sums: list[Place] = []
        self._given_bounds: dict[Place, tuple[float, float]] = {}
        self._needed: dict[Place, tuple[float, float]] = {}
        self._ignored: set[tuple[Place, BindKey]] = set()

    def observe(self, oracle: Oracle, adds_in_f16: bool) -> None:
        for each, answer in oracle.fixed.items() if adds_in_f16 else ():
            if not oracle.plan.value_classes and each.place not in self._long_f16_sums:
                outputs = range(len(each.buffers))
                if any(map(answer.tolerance.allows_long_f16_sum, outputs)):
                    self._long_f16_sums.append(each.place)
        ignored = {(step.place, key) for step, key in oracle.ignored_outputs()}
        self._ignored = self._ignored & ignored if self._cases else ignored
        self._cases += 1
        self._reads_variant |= oracle.plan.reads_variant
        self._compares |= oracle.plan.needs_comparison
        for place, rms, bound in () if oracle.plan.value_classes else oracle.typical_bounds():
            self._given_bounds[place] = max(self._given_bounds.get(place, (0, 0)), (rms, bound))
        is_settled = all(self._zeros_pass.get(each.place) is False for each in oracle.fixed)
        if not is_settled and not oracle.plan.value_classes:
            for expectation, passes in oracle.zeros_pass():
                place = expectation.place
                self._zeros_pass[place] = self._zeros_pass.get(place, True) and passes

    def measure(self, errors: Iterable[ErrorSample]) -> None:
        for each in errors:
            rtol, atol = self._needed.get(each.place, (0, 0))
            self._needed[each.place] = max(rtol, each.rtol), max(atol, each.atol)

    def _suggestion(self, place: Place) -> tuple[float, float]:
        rtol, atol = (float(f"{_MARGIN * each:.0e}") for each in self._needed.get(place, (0, 0)))
        return rtol, atol

    def _numbers(self, place: Place, passed: bool) -> str:
        rtol, atol = self._suggestion(place)
        text = f" (rtol={rtol:g}, atol={atol:g} would hold for every case of this run)"
        return text if passed and (rtol or atol) else ""

    def warnings(self, discards: Counter[str], passed: bool) -> Iterator[str]:
        if not (self._compares or self._variant.kernel.against):
            yield "values were not compared, since the spec says compare=False"
        for place, (rms, bound) in self._given_bounds.items() if passed else ():
            rtol, atol = self._suggestion(place)
            is_loose = bound > max(_LOOSE * rms, _NEEDLESS * (atol + rtol * rms)) > 0
            if is_loose and rms and place in self._needed and not self._zeros_pass.get(place):
                loose = f"the bound is {bound / rms:.1%} of a typical value"
                yield origin.at(place, loose + self._numbers(place, passed))
        for place, passes in self._zeros_pass.items():
            if passes:
                yield origin.at(place, _ZEROS_PASS + self._numbers(place, passed))
        for place in self._long_f16_sums:
            yield origin.at(place, _LONG_F16_SUM + self._numbers(place, passed))
        for place, key in sorted(self._ignored, key=repr):
            yield origin.at(place, f"the output {key} is in no `expect` or `check`")
        for reason, count in discards.items():
            is_usual = "`assume`" in reason or "overflows" in reason
            if not is_usual or count > _USUAL_DISCARDS * self._cases:
                yield f"{count} cases were discarded: {reason}"
        for macro in () if self._reads_variant else _idle_macros(self._variant):
            yield origin.at(self._variant.kernel.place, f"no source uses the variant macro {macro}")


def _idle_macros(variant: Variant) -> list[str]:
    sources = variant.sources.values()
    if not variant.defines or any(source.preprocess for source in sources):
        return []
    words = set().union(*map(compiler.words, sources))
    return [macro for macro in variant.defines if macro not in words]
