"""Live progress on a terminal, plain lines in a log."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, TextIO

import click

from shaderkit.model.result import FileLine, Report, Result, written
from shaderkit.report import coverage, line_profile, story, wording

if TYPE_CHECKING:
    from rich.progress import Progress

_COLOURS = {"pass": "green", "fail": "red", "error": "red", "skip": "yellow", "known": "yellow"}
_SEVERITY = ("error", "fail", "known", "pass", "skip")
_MOST_VARIANTS = 3
_TIMING_WIDTHS = (11, 7, 7, 7, 8, 11, 11, 8)


class Terminal:
    """A command's listener."""

    def __init__(self, stream: TextIO, colour: bool, live: bool) -> None:
        self._stream = stream
        self._colour = colour
        self._live = live
        self._progress: Progress | None = None
        self._noted: set[str] = set()

    def begin(self, steps: int, seed: int | None, devices: Mapping[str, str]) -> None:
        for backend, device in devices.items():
            self.line(self._style(f"{backend:7}{device}", dim=True))
        if seed is not None:
            self.line(f"seed {seed}")
        if devices:
            self.line("")
        if self._live and steps:
            self._start_progress(steps)

    def note(self, text: str) -> None:
        self._noted.add(text)
        self.line(wording.printable(text))

    def status(self, text: str) -> None:
        if self._progress:
            self._progress.update(self._progress.task_ids[0], description=wording.printable(text))

    def step(self, results: Sequence[Result]) -> None:
        if any(result.timing for result in results):
            self._timings(results)
        elif all(result.line_profile and result.status == "pass" for result in results):
            self._line_profiles(results)
        else:
            for _, row in groupby(results, lambda result: (result.title, result.source)):
                self._row(list(row))
        self._details(results)
        if self._progress:
            self._progress.advance(self._progress.task_ids[0])

    def replay(self, report: Report) -> None:
        def step_of(result: Result) -> object:
            return (result.kernel, result.timing.label) if result.timing else result.title

        for _, results in groupby(report.results, step_of):
            self.step(list(results))

    def finish(self, report: Report) -> None:
        self.close()
        self.line("")
        # Each row of `check` has its count, and its files may be hundreds.
        for kernel in coverage.by_kernel([each for each in report.results if not each.unchecked]):
            self._missed_lines(kernel)
        for note in report.notes:
            if note not in self._noted:
                self.line(self._style(f"note: {note}", dim=True))
        for problem in report.problems:
            self.line(self._style(problem, fg="red"))
        seed = "" if report.seed is None else f" (seed {report.seed})"
        colour = "red" if report.exit_code else "green"
        self.line(self._style(wording.totals(report) + seed, fg=colour, bold=True))

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def line(self, text: str) -> None:
        if self._progress:
            from rich.text import Text

            self._progress.console.print(Text.from_ansi(text), soft_wrap=True)
        else:
            click.echo(text, self._stream, color=self._colour)

    def _style(
        self, text: str, fg: str | None = None, bold: bool = False, dim: bool = False
    ) -> str:
        text = wording.printable(text)
        return (
            click.style(text, fg=fg, bold=bold or None, dim=dim or None) if self._colour else text
        )

    def _start_progress(self, steps: int) -> None:
        from rich import progress  # slow to load, and a log has no use for it
        from rich.console import Console
        from rich.table import Column

        self._progress = progress.Progress(
            progress.SpinnerColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            console=Console(file=self._stream, color_system="auto" if self._colour else None),
            transient=True,
            expand=True,
            refresh_per_second=8,
        )
        self._progress.add_task("", total=steps)
        self._progress.start()

    def _row(self, results: list[Result]) -> None:
        worst = min(map(wording.outcome, results), key=_SEVERITY.index)
        cells = []
        for result in results:
            outcome = wording.outcome(result)
            what = f"{result.cases} cases" if outcome == "pass" and result.cases else outcome
            if result.verification and outcome == "pass":
                what = "verified" if result.verification.verified else "not verified"
            if result.unchecked and result.cases:
                what = wording.extent(result)
            if result.mutation:
                what = wording.score(result.mutation)
            cells.append(self._style(f"{wording.column(result)}: {what}", fg=_COLOURS[outcome]))
        label = self._style(f"{worst.upper():5}", fg=_COLOURS[worst], bold=True)
        self.line(f"{label} {self._style(results[0].title.ljust(28))} {'  '.join(cells)}")

    def _timings(self, results: Sequence[Result]) -> None:
        def aligned(cells: Sequence[str]) -> str:
            return " ".join(c.rjust(width) for c, width in zip(cells, _TIMING_WIDTHS, strict=True))

        names = [f"{wording.column(r):7}{written(r.variant)}" for r in results]
        width = max(map(len, names))
        label = next(result.timing.label for result in results if result.timing)
        self.line(self._style(f"{results[0].kernel}: {label}", bold=True))
        self.line(self._style(f"  {'':{width}} {aligned(wording.TIMING_HEADS)}", dim=True))
        for name, result in zip(names, results, strict=True):
            timing = result.timing
            marks = [
                result.status if result.status != "pass" else "",
                "best" if timing and timing.best else "",
                "(software)" if result.software and result.status == "pass" else "",
            ]
            if timing and timing.median_us and timing.baseline_us:
                marks.append(f"{timing.median_us / timing.baseline_us - 1:+.1%} on the baseline")
            cells = aligned(wording.timing_cells(result))
            text = f"  {name:{width}} {cells}  {' '.join(filter(None, marks))}"
            self.line(
                self._style(
                    text.rstrip(), fg=None if result.status == "pass" else _COLOURS[result.status]
                )
            )
            for line in wording.against(result) + line_profile.pipelines(result):
                self._indented(self._style(line), 4)

    def _line_profiles(self, results: Sequence[Result]) -> None:
        for result in results:
            assert result.line_profile
            self.line("")
            title = self._style(result.title, bold=True)
            self.line(f"{title}: {self._style(line_profile.sample(result.line_profile))}")
            for text in line_profile.pipelines(result):
                self._indented(self._style(text))
            for text, is_dim in line_profile.table(result.line_profile):
                self._indented(self._style(text, dim=is_dim))

    def _details(self, results: Sequence[Result]) -> None:
        for result in results:
            for mutant in result.mutation.survived if result.mutation else ():
                survivor = f"{wording.fate(mutant)} {mutant.file}:{mutant.line}: {mutant.change}"
                self._indented(
                    self._style(survivor, fg="yellow") + self._style(f"  | {mutant.text}", dim=True)
                )
        for (_, kind, text), columns in wording.remarks(results).items():
            head = self._style(
                f"{kind} ({', '.join(dict.fromkeys(columns))}):", fg=_COLOURS.get(kind, "yellow")
            )
            self._indented(f"{head} {self._style(text)}")
        for group in wording.distinct_findings(results):
            self._finding(group)
        for explanation in filter(None, (result.explanation for result in results)):
            for text, is_source in story.lines(explanation):
                self.line(self._style(text, dim=is_source))
        if any(result.findings for result in results):
            self.line("")

    def _missed_lines(self, kernel: coverage.KernelCoverage) -> None:
        if missed := kernel.missed:
            head = f"{kernel.kernel}: {len(missed)} of {len(kernel.ran)} lines never ran:"
            self.line(f"{self._style(head, fg='yellow')} {self._style(kernel.ranges(missed))}")
        gaps: dict[str, list[FileLine]] = {}
        for line, variants in kernel.missed_by.items():
            gaps.setdefault(" ".join(coverage.abridged(variants, _MOST_VARIANTS)), []).append(line)
        texts = [f"in {names}: {kernel.ranges(lines)}" for names, lines in gaps.items()]
        if texts:
            where = "; ".join(coverage.abridged(texts, _MOST_VARIANTS))
            self.line(
                self._style(f"{kernel.kernel}: ran in other variants, but not {where}", dim=True)
            )

    def _finding(self, group: wording.FindingGroup) -> None:
        finding = group.finding
        kind = self._style(finding.kind, fg="red", bold=True)
        self.line("")
        place = self._style(wording.place(finding), bold=True)
        self._indented(f"{kind} {place} on {', '.join(group.columns)}")
        self._indented(self._style(finding.message), 4)
        for line in wording.excerpt(finding):
            self._indented(self._style(line, dim=not line.startswith(">")), 4)
        for name, text in wording.facts(finding):
            label = f"{name}:"
            self._indented(f"{self._style(f'{label:10}', dim=True)}{self._style(text)}", 4)

    def _indented(self, text: str, depth: int = 2) -> None:
        self.line("\n".join(" " * depth + line for line in text.split("\n")))
