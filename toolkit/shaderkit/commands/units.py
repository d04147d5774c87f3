"""What to compile for a spec: its plans tell which constants and array lengths it runs with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from shaderkit.commands.selection import broken_specs
from shaderkit.compile import Unit, asks_subgroup_size, split_variant
from shaderkit.errors import Discard, SpecError
from shaderkit.model.names import SUBGROUP_SIZE_MACRO
from shaderkit.model.plan import Pass, Plan
from shaderkit.model.result import Result
from shaderkit.run.runner import array_lengths, split_entry
from shaderkit.settings import Settings
from shaderkit.spec.dimension import range_of
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.spec.supervision import SpecTimeout
from shaderkit.validate.cases.draws import ShapeBatch
from shaderkit.validate.cases.generator import MOST_CONSTANT_SETS

_DRAWS = 100


def units_of_specs(
    specs: Sequence[Path], settings: Settings
) -> tuple[list[Unit], list[list[Result]]]:
    """The units, and an error for each spec that is broken."""
    found = collect(specs, settings.root, SpecTimeout(settings.timeout, may_exit=True))
    units, broken = [], list(broken_specs(found))
    for kernel in found.kernels:
        try:
            with kernel.scope.active():
                units += [unit for variant in kernel.variants() for unit in units_of(variant)]
        except SpecError as error:
            broken.append([Result(kernel.name, "error", reason=str(error))])
    return units, broken


def units_of(variant: Variant) -> Iterator[Unit]:
    """For each claimed subgroup size, if the spec or a shader asks for it."""
    plan, kernel = simplest_plan(variant), variant.kernel
    is_asked = any(map(asks_subgroup_size, variant.sources.values()))
    if not is_asked and not (plan and plan.subgroup_size):
        yield from _units(variant)
        return
    for size in kernel.subgroup_sizes:
        values = {**variant.values, SUBGROUP_SIZE_MACRO: size} if is_asked else variant.values
        sized = Variant(replace(kernel, subgroup_sizes=(size,)), values)
        yield from _units(sized) if not plan or simplest_plan(sized) else ()


def _units(variant: Variant) -> Iterator[Unit]:
    uses: dict[str, dict[str, tuple[Pass, set[str]]]] = {file: {} for file in variant.sources}
    for step in _passes(variant):
        file, entry = split_entry(variant.sources, step.entry)
        settings = repr((sorted(map(repr, step.constants.items())), array_lengths(step)))
        uses[file].setdefault(settings, (step, set()))[1].add(entry)
    for file, source in variant.sources.items():
        name, (source, varied) = variant.kernel.name, split_variant(source)
        name = f"{name}_{source.path.stem}" if len(uses) > 1 else name
        if not uses[file]:
            yield Unit(name, source, variant.values, varied, {}, None)
        for _, (step, entries) in sorted(uses[file].items()):
            constants = {**varied, **step.constants}
            yield Unit(
                name, source, variant.values, constants, array_lengths(step), sorted(entries)
            )


def _passes(variant: Variant) -> list[Pass]:
    """Of the simplest shape; if that sets constants, of the named shapes and each choice too."""
    kernel = variant.kernel
    simplest = plan.passes if (plan := simplest_plan(variant)) else []
    if not any(step.constants or array_lengths(step) for step in simplest):
        return simplest
    choices = list(_drawn(variant, MOST_CONSTANT_SETS + 1, lowest=True))
    few = choices if len(choices) <= MOST_CONSTANT_SETS else []
    shapes = (*kernel.examples, *kernel.bench.values(), *few)
    plans = filter(None, (_first_plan(variant, [shape]) for shape in shapes))
    return simplest + [step for plan in plans for step in plan.passes]


def simplest_plan(variant: Variant) -> Plan | None:
    others = chain(variant.kernel.examples, _drawn(variant, _DRAWS, lowest=False))
    return _first_plan(variant, chain(_drawn(variant, 1, lowest=True), others))


def _drawn(variant: Variant, count: int, lowest: bool) -> Iterator[Shape]:
    """`lowest` holds each `dim` at its low end, and draws only the other arguments."""
    strategies = variant.kernel.shapes
    lows = {
        name: r.sizes[0] for name, each in strategies.items() if lowest and (r := range_of(each))
    }
    rest = {name: each for name, each in strategies.items() if name not in lows}
    for shape in ShapeBatch(replace(variant.kernel, shapes=rest), 0, count).shapes():
        yield {**lows, **shape}


def _first_plan(variant: Variant, shapes: Iterable[Shape]) -> Plan | None:
    for shape in shapes:
        try:
            return variant.plan(shape, 0, dry_run=True)
        except Discard:
            continue
    return None
