"""SARIF 2.1.0, for code scanning."""

import json
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from shaderkit.model.result import Report
from shaderkit.report import wording
from shaderkit.report.repository import in_repository
from shaderkit.version import __version__

RULES = {
    "compile": "A compiler rejected the shader",
    "mismatch": "An output differs from the reference",
    "unwritten": "Part of an output was never written",
    "out-of-bounds": "An access lies outside a buffer or array",
    "input-modified": "An input came back changed",
    "race": "Two invocations touch one place with no ordering, and one writes",
    "uninitialized": "A result depends on memory that nothing wrote",
    "undefined": "A result depends on an operation that the language leaves undefined",
    "divergent-barrier": "Only part of a workgroup reaches a barrier",
    "limit": "An allowed shape needs more than 65,535 groups along one axis",
    "timeout": "A case did not finish",
    "crash": "A case took the driver down",
}


def render(report: Report) -> str:
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in RULES.items()]
    errors = [f"{r.title}: {r.reason}" for r in report.results if r.status == "error"]
    invocation = {
        "executionSuccessful": report.exit_code in (0, 1),
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(text)}
            for text in dict.fromkeys((*errors, *report.problems))
        ],
    }
    run = {
        "tool": {"driver": {"name": "shaderkit", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": list(map(_result, wording.distinct_findings(report.results))),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _result(group: wording.FindingGroup) -> dict[str, Any]:
    result, finding = group.result, group.finding
    lines = [f"{result.title} on {', '.join(group.columns)}: {finding.message}"]
    lines += (f"{name}: {text}" for name, text in wording.facts(finding))
    marked = [line.text.strip() for line in finding.excerpt if line.marked]
    identity = repr((result.title, finding.kind, marked, group.columns)).encode()
    record: dict[str, Any] = {
        "ruleId": finding.kind,
        "level": "note" if result.known_failure else "error",
        "message": _message("\n".join(lines)),
        "partialFingerprints": {"shaderkit/v1": f"{zlib.crc32(identity):08x}"},
    }
    if finding.file:
        record["locations"] = [_location(finding.file, finding.line)]
        if finding.other_line:
            other = _location(finding.other_file or finding.file, finding.other_line)
            record["relatedLocations"] = [{**other, "message": {"text": "the other access"}}]
    if result.known_failure:
        record["suppressions"] = [{"kind": "external", "justification": result.known_failure}]
    return record


def _message(text: str) -> dict[str, str]:
    # SARIF reads [text](target) as a link.
    return {"text": wording.printable(text).replace("](", "\\](")}


def _location(file: str, line: int | None) -> dict[str, Any]:
    path = in_repository(file)
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="surrogateescape")
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    }
