"""One self-contained page, with no scripts."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from shaderkit.model.result import FileLine, Mutant, Report
from shaderkit.report import charts, coverage, line_profile, story, wording
from shaderkit.report.annotated import AnnotatedSource, Annotation, annotate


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
    survivors = [(r.kernel, m) for r in report.results if r.mutation for m in r.mutation.survived]
    listings = [
        (each, _sources(each, [mutant for kernel, mutant in survivors if kernel == each.kernel]))
        for each in coverage.by_kernel(report.results)
    ]
    return environment.get_template("report.html").render(
        report=report,
        wording=wording,
        charts=charts,
        columns=columns,
        rows=rows,
        findings=findings,
        anchors=anchors,
        survivors=survivors,
        with_survivors={kernel for kernel, _ in survivors},
        listings=listings,
        story=story,
        line_profile=line_profile,
        remarks=wording.remarks(report.results),
        devices={result.backend: result for result in report.results if result.device},
    )


def _sources(kernel: coverage.KernelCoverage, survivors: list[Mutant]) -> list[AnnotatedSource]:
    notes = {line: [f"never ran in {' '.join(each)}"] for line, each in kernel.missed_by.items()}
    for mutant in survivors:
        line = FileLine(mutant.file, mutant.line)
        notes.setdefault(line, []).append(f"{wording.fate(mutant)}: {mutant.change}")

    def annotation(line: FileLine) -> Annotation:
        said = tuple(notes.get(line, ()))
        if not kernel.ran[line]:
            return Annotation("bad", ("✗",), said)
        return Annotation("warn" if said else "good", ("✓",), said)

    return [
        annotate(file, {number: annotation(FileLine(file, number)) for number in numbers})
        for file, numbers in coverage.by_file(kernel.ran).items()
    ]
