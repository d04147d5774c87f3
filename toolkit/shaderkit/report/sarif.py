"""SARIF 2.1.0, for code scanning."""

import json
import zlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from shaderkit.model.result import Report
from shaderkit.report import wording
from shaderkit.report.repository import in_repository
from shaderkit.report.rules import RULES, RuleText
from shaderkit.version import __version__


def render(report: Report) -> str:
    errors = [f"{r.title}: {r.reason}" for r in report.results if r.status == "error"]
    notifications = dict.fromkeys((*errors, *report.problems), "error")
    results = []
    for group in wording.distinct_findings(report.results):
        # GitHub opens an alert even for a suppressed result, and takes none without a location.
        if reason := group.result.known_failure:
            notifications[f"known failure ({reason}): {_text(group)}"] = "note"
        elif file := group.finding.file or group.result.source:
            results.append(_result(group, file))
        else:
            notifications[_text(group)] = "error"
    invocation = {
        "executionSuccessful": report.exit_code in (0, 1),
        "exitCode": report.exit_code,
        "toolExecutionNotifications": [
            {"level": level, "message": {"text": _plain(text)}}
            for text, level in notifications.items()
        ],
    }
    rules = [_rule(kind, text) for kind, text in RULES.items()]
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "shaderkit", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": results,
    }
    if category := _category(report):
        run["automationDetails"] = {"id": f"{category}/"}  # what follows the last slash is a run
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _category(report: Report) -> str | None:
    """An upload replaces the alerts of the last one in its category.

    A whole `validate` names none, since that would overrule the one given at the upload.
    """
    if report.command == "validate" and not report.shard:
        return None
    shard = "shard-{}-of-{}".format(*report.shard) if report.shard else ""
    return Path("shaderkit", in_repository("."), report.command, shard).as_posix()


def _rule(kind: str, text: RuleText) -> dict[str, Any]:
    return {
        "id": kind,
        "name": kind,
        "shortDescription": {"text": text.title},
        "fullDescription": {"text": text.description},
        "help": {"text": text.help, "markdown": text.help},
        "defaultConfiguration": {"level": "error"},
    }


def _text(group: wording.FindingGroup) -> str:
    return f"{group.result.title} on {', '.join(group.columns)}: {wording.account(group.finding)}"


def _result(group: wording.FindingGroup, file: str) -> dict[str, Any]:
    result, finding = group.result, group.finding
    marked = [line.text.strip() for line in finding.excerpt if line.marked]
    identity = repr((result.title, finding.kind, marked, group.columns)).encode()
    record: dict[str, Any] = {
        "ruleId": finding.kind,
        "level": "error",
        "message": {"text": _plain(_text(group))},
        "locations": [_location(file, finding.line)],
        "partialFingerprints": {"shaderkit/v1": f"{zlib.crc32(identity):08x}"},
    }
    if finding.other_line:
        other = _location(finding.other_file or file, finding.other_line)
        record["relatedLocations"] = [{"id": 1, **other, "message": {"text": "the other access"}}]
        record["message"]["text"] += "\nSee [the other access](1)."  # GitHub shows it only so
    return record


def _plain(text: str) -> str:
    # SARIF reads [text](target) as a link.
    return wording.printable(text).replace("](", "\\](")


def _location(file: str, line: int | None) -> dict[str, Any]:
    path = in_repository(file)
    uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path, errors="surrogateescape")
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    }
