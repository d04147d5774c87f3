"""What went wrong in one run, keyed so that a fault can be recognized in another."""

from pathlib import Path

from shaderkit.errors import CompileError, CrashError, HangError
from shaderkit.files import shown
from shaderkit.model.job import Fault
from shaderkit.model.result import Finding, FindingKind

Signature = tuple[FindingKind, str]
"""The same for one fault at any shape."""
Failure = tuple[Signature, Finding]
Failures = dict[Signature, Finding]
"""The findings name no case yet."""


def from_fault(fault: Fault, source: Path) -> Failure:
    elsewhere = fault.other_file if fault.other_file != fault.file else None
    finding = Finding(
        fault.kind,
        fault.message,
        file=shown(fault.file or source),
        line=fault.line,
        other_line=fault.other_line,
        other_file=elsewhere and shown(elsewhere),
        access=fault.access,
    )
    return (fault.kind, fault.identity or f"{fault.file}:{fault.line}"), finding


def from_error(error: CompileError | CrashError | HangError, source: Path) -> Failures:
    file = shown(source)
    if isinstance(error, CompileError):
        file = shown(error.file) if error.file else file
        finding = Finding("compile", error.message, file=file, line=error.line)
    elif isinstance(error, HangError):
        advice = "look for an endless loop, or raise --timeout if the case is just slow"
        finding = Finding("timeout", f"the case gave {error}; {advice}", file=file)
    else:
        finding = Finding("crash", str(error), file=file)
    return {(finding.kind, ""): finding}
