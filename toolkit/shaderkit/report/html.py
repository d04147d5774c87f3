"""One self-contained page, with no scripts."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shaderkit.model.result import Report
from shaderkit.report import charts, wording


def render(report: Report) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Plain text only: macros give markup, whose type must survive.
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    columns, rows = wording.matrix(report.results)
    findings = list(wording.distinct_findings(report.results))
    anchors: dict[tuple[str, str], int] = {}
    for number, group in enumerate(findings):
        for column in group.columns:
            anchors.setdefault((group.result.title, column), number)
    return environment.get_template("report.html").render(
        report=report,
        wording=wording,
        charts=charts,
        columns=columns,
        rows=rows,
        findings=findings,
        anchors=anchors,
        remarks=wording.remarks(report.results),
        devices={result.backend: result for result in report.results if result.device},
    )
