"""GitHub Actions: annotations on the shader's line, and the step summary."""

import re
from collections.abc import Iterator

from shaderkit.model.result import Report
from shaderkit.report import wording
from shaderkit.report.repository import in_repository

_MOST_FINDINGS = 50
"""A step summary may not pass 1 MiB."""


def annotations(report: Report) -> Iterator[str]:
    for group in wording.distinct_findings(report.results):
        result, finding = group.result, group.finding
        title = f"{finding.kind} in {result.title} on {', '.join(group.columns)}"
        where = (
            {"file": in_repository(finding.file), "line": str(finding.line or 1)}
            if finding.file
            else {}
        )
        lines = [finding.message, *(f"{name}: {text}" for name, text in wording.facts(finding))]
        level = "warning" if result.known_failure else "error"
        yield _command(level, "\n".join(lines), **where, title=title)
    unexplained = (r for r in report.results if r.status in ("error", "fail") and r.reason)
    for text in dict.fromkeys((*(f"{r.title}: {r.reason}" for r in unexplained), *report.problems)):
        yield _command("error", text, title="shaderkit")


def _command(level: str, message: str, **properties: str) -> str:
    def escaped(text: str, special: str) -> str:
        return re.sub(f"[{special}]", lambda m: f"%{ord(m[0]):02X}", wording.printable(text))

    listed = ",".join(
        f"{key}={escaped(value, r'%:,' + chr(10))}" for key, value in properties.items()
    )
    return f"::{level} {listed}::{escaped(message, '%' + chr(10))}"


def summary(report: Report) -> str:
    seed = "" if report.seed is None else f", seed {report.seed}"
    lines = [f"### shaderkit {report.command}: {wording.totals(report)}{seed}", ""]
    lines += [f"- {_text(each)}" for each in (*report.problems, *report.notes)]
    if report.results:
        lines += ["", *(_timings(report) if report.command == "bench" else _matrix(report))]
    blocks = [
        (f"{each.result.title} on {', '.join(each.columns)}", wording.details(each.finding))
        for each in wording.distinct_findings(report.results)
    ]
    blocks += dict.fromkeys(
        (r.title, wording.printable(r.reason)) for r in report.results if r.reason
    )
    for title, body in blocks[:_MOST_FINDINGS]:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
        lines += ["", f"#### {_text(title)}", "", fence, body, fence]
    if len(blocks) > _MOST_FINDINGS:
        lines += ["", f"The log has {len(blocks) - _MOST_FINDINGS} more."]
    return "\n".join(lines) + "\n"


def _matrix(report: Report) -> list[str]:
    columns, rows = wording.matrix(report.results)
    cells = [
        [title, *(wording.outcome(row[name]) if name in row else "" for name in columns)]
        for title, row in rows.items()
    ]
    return _table(["kernel", *columns], cells)


def _timings(report: Report) -> list[str]:
    cells = [
        [r.title, r.timing.label, wording.column(r), wording.outcome(r), *wording.timing_cells(r)]
        for r in report.results
        if r.timing
    ]
    return _table(["kernel", "shape", "backend", "status", *wording.TIMING_HEADS], cells)


def _table(heads: list[str], rows: list[list[str]]) -> list[str]:
    head, *body = (f"| {' | '.join(map(_text, row))} |" for row in (heads, *rows))
    return [head, "|---" * len(heads) + "|", *body]


def _text(text: str) -> str:
    """Markdown that shows exactly this text."""
    flat = " ".join(wording.printable(text).split())
    return re.sub(
        r"[\\`*\[\]<>&|~#!@$]|(?<!\w)_|_(?!\w)|:(?=//)", lambda m: f"&#{ord(m[0])};", flat
    )
