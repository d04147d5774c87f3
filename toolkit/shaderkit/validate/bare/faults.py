"""What is decided about one fault, and how it is known again in another launch."""

from dataclasses import dataclass

from shaderkit.launches import Run
from shaderkit.model.job import Fault
from shaderkit.model.result import FindingKind

FaultKey = tuple[FindingKind, tuple[str, ...]]


def key_of_fault(fault: Fault) -> FaultKey:
    return fault.kind, fault.sites


def is_unordered_read(fault: Fault) -> bool:
    return fault.kind == "race" and not fault.both_write


def shows(run: Run, key: FaultKey) -> bool:
    return key in map(key_of_fault, run.outcome.faults)


@dataclass(frozen=True)
class AttributedFault:
    fault: Fault
    witness: Run
    variable: str
    indexing: tuple[str, ...]
    """The parameters that its indices depend on."""
    is_shaders: bool
    clean_run: Run | None = None
    """A launch that runs the same code without it."""
    is_harmless: bool = False
    """For a race: no launch let the order change a result."""
    sizes: tuple[int, ...] = ()
    """The subgroup sizes at which it shows, where launches hold no record of that."""
