"""The JSON report, written and read back."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from shaderkit.errors import UsageError
from shaderkit.files import read_text, shown
from shaderkit.model import result as model
from shaderkit.tables import check_version
from shaderkit.version import __version__

SCHEMA = 1
Loaded = TypeVar("Loaded")


def render(report: model.Report) -> str:
    document = {
        "schema": SCHEMA,
        "ok": report.exit_code == 0,
        "seed": report.seed,
        "tools": {"shaderkit": __version__, **report.tools},
        "command": report.command,
        "exit_code": report.exit_code,
        "shard": report.shard,
        "selection": report.selection,
        "problems": report.problems,
        "notes": report.notes,
        "results": [_flat(result, report.command) for result in report.results],
    }
    return json.dumps(document, indent=1) + "\n"


def _flat(result: model.Result, command: str) -> dict[str, Any]:
    record = asdict(result)
    timing, mutation = record.pop("timing"), record.pop("mutation")
    record |= record.pop("verification") or {}
    on_device = ("backend", "device", "driver", "software", "left_out")
    for key in on_device if command == "compile" else ("target", "files"):
        del record[key]
    if command in ("compile", "bench", "profile"):
        del record["coverage"], record["covered_lines"], record["worst_error"]
    if command != "check":
        del record["unchecked"], record["notes"]
    if command != "explain":
        del record["explanation"]
    if command == "bench":
        record |= timing or asdict(model.Timing("")) | {"label": None}
    profile = record.pop("line_profile")
    if command == "profile":
        record |= profile or {"shape": None, "passes": [], "lines": []}
    elif command != "bench":
        del record["pipelines"]
    if command == "mutate":
        record |= mutation or {"killed": 0, "survived": []}
    return record


def load(path: Path) -> model.Report:
    try:
        document = json.loads(read_text(path))
        check_version("schema", document["schema"], SCHEMA)
        results = tuple(map(_result, document["results"]))
        shard = document.get("shard")
        return model.Report(
            document.get("command", "bench" if any(r.timing for r in results) else "validate"),
            results,
            document.get("exit_code", int(not document["ok"])),
            document.get("seed"),
            document.get("tools", {}),
            tuple(document.get("problems", ())),
            tuple(document.get("notes", ())),
            (int(shard[0]), int(shard[1])) if shard else None,
            document.get("selection"),
        )
    except OSError as error:
        raise UsageError(f"{shown(path)} cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{shown(path)} is no shaderkit JSON report: {cause}") from None


def _build(kind: type[Loaded], record: dict[str, Any], **parts: Any) -> Loaded:
    """Unknown keys are ignored, and missing ones take their defaults."""
    names = {field.name for field in fields(kind)} & record.keys()  # type: ignore[arg-type]
    return kind(**{name: _frozen(record[name]) for name in names} | parts)


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _frozen(each) for key, each in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _result(record: dict[str, Any]) -> model.Result:
    survived = tuple(_build(model.Mutant, each) for each in record.get("survived", ()))
    return _build(
        model.Result,
        record,
        findings=tuple(map(_finding, record.get("findings", ()))),
        timing=_timing(record) if record.get("label") is not None else None,
        mutation=model.Mutation(record["killed"], survived) if "killed" in record else None,
        coverage=_coverage(record["coverage"]) if record.get("coverage") else None,
        line_profile=_line_profile(record) if record.get("shape") is not None else None,
        pipelines=tuple(_build(model.PipelineStatistics, x) for x in record.get("pipelines", ())),
        verification=model.Verification(record["verified"]) if "verified" in record else None,
        explanation=_explanation(record["explanation"]) if record.get("explanation") else None,
    )


def _explanation(record: dict[str, Any]) -> model.Explanation:
    story = tuple(_build(model.StoryLine, each) for each in record["story"])
    printed = tuple(_build(model.Printed, each) for each in record["printed"])
    return _build(model.Explanation, record, story=story, printed=printed)


def _timing(record: dict[str, Any]) -> model.Timing:
    passes = tuple(_build(model.PassTiming, each) for each in record.get("passes", ()))
    return _build(model.Timing, record, passes=passes)


def _line_profile(record: dict[str, Any]) -> model.LineProfile:
    passes = tuple(_build(model.SampledPass, each) for each in record["passes"])
    lines = tuple(_build(model.ProfiledLine, each) for each in record["lines"])
    return model.LineProfile(record["shape"], passes, lines)


def _coverage(record: dict[str, Any]) -> model.Coverage:
    missed = tuple(_build(model.FileLine, each) for each in record["missed"])
    return model.Coverage(record["lines"], missed)


def _finding(record: dict[str, Any]) -> model.Finding:
    picture = record.get("error_map")
    return _build(
        model.Finding,
        record,
        excerpt=tuple(_build(model.SourceLine, line) for line in record.get("excerpt", ())),
        suspects=tuple(_build(model.Suspect, each) for each in record.get("suspects", ())),
        error_map=picture and _build(model.ErrorMap, picture),
    )
