"""GitHub Actions: annotations on the shader's line, and the step summary."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from shaderkit.model.result import Report, Result
from shaderkit.report import wording
from shaderkit.report.repository import in_repository

# What the runner takes from one step. It drops further annotations, and a longer summary whole.
_ANNOTATIONS_A_LEVEL = 10
_ANNOTATION_LENGTH = 4096
_SUMMARY_BYTES = 1 << 20
_PART_BYTES = 4000

_Anchor = tuple[str, int]
_ByLine = dict[_Anchor, list[wording.FindingGroup]]


def annotations(report: Report) -> Iterator[str]:
    """One for each line, one for all that has no line, and a notice of the lines left over."""
    unexplained = (r for r in report.results if r.status in ("error", "fail") and r.reason)
    general = [*dict.fromkeys(f"{r.title}: {r.reason}" for r in unexplained), *report.problems]
    levels: dict[str, _ByLine] = {"error": {}, "warning": {}}
    for group in wording.distinct_findings(report.results):
        level = "warning" if group.result.known_failure else "error"
        if file := group.finding.file or group.result.source:
            line = (in_repository(file), group.finding.line or 1)
            levels[level].setdefault(line, []).append(group)
        elif level == "error":
            general.append(f"{_title(group)}: {group.finding.message}")
    if general:
        yield _command("error", _message(general), title="shaderkit")
    for level, by_line in levels.items():
        most = _ANNOTATIONS_A_LEVEL - (level == "error" and bool(general))
        lines = _files_in_turn(list(by_line))
        for file, number in lines[:most]:
            first, *others = by_line[file, number]
            also = (f"also {_title(each)}: {each.finding.message}" for each in others)
            text = _message([wording.account(first.finding), *also])
            yield _command(level, text, file=file, line=str(number), title=_title(first))
        if rest := sorted(lines[most:]):
            title = f"{len(rest)} more {'line has' if len(rest) == 1 else 'lines have'} {level}s"
            places = [f"{file}:{n}: {_title(by_line[file, n][0])}" for file, n in rest]
            yield _command("notice", _message([f"{title}; see the summary:", *places]), title=title)


def _title(group: wording.FindingGroup) -> str:
    return f"{group.finding.kind} in {group.result.title} on {', '.join(group.columns)}"


def _files_in_turn(lines: Sequence[_Anchor]) -> list[_Anchor]:
    """So that one broken file does not hide the others."""
    by_file: dict[str, list[_Anchor]] = {}
    for line in lines:
        by_file.setdefault(line[0], []).append(line)
    return list(filter(None, chain.from_iterable(zip_longest(*by_file.values()))))


def _message(parts: Sequence[str]) -> str:
    return "\n".join(_fitted([_clipped(part, _PART_BYTES) for part in parts], _ANNOTATION_LENGTH))


def _fitted(parts: Sequence[str], room: int) -> list[str]:
    """The first parts that fit into `room` bytes, a line each, and then how many did not."""
    ending = "\nThe log has {} more."
    room -= len(ending.format(len(parts)))
    kept: list[str] = []
    for part in parts:
        room -= len(part.encode()) + 1
        if room < 0:
            break
        kept.append(part)
    return kept if len(kept) == len(parts) else [*kept, ending.format(len(parts) - len(kept))]


def _clipped(text: str, size: int) -> str:
    """Without its middle, since the end of a finding says how to run it again."""
    data = wording.printable(text).encode()
    if len(data) > size:
        data = data[: size // 2] + b" [... see the log] " + data[-size // 3 :]
    return data.decode(errors="ignore")


def _command(level: str, message: str, **properties: str) -> str:
    def escaped(text: str, special: str) -> str:
        return re.sub(f"[{special}]", lambda m: f"%{ord(m[0]):02X}", wording.printable(text))

    listed = ",".join(
        f"{key}={escaped(value, r'%:,' + chr(10))}" for key, value in properties.items()
    )
    return f"::{level} {listed}::{escaped(message, '%' + chr(10))}"


def summary(report: Report, taken: int) -> str:
    """`taken`: the bytes that earlier commands of this step wrote."""
    shard = " shard {}/{}".format(*report.shard) if report.shard else ""
    seed = "" if report.seed is None else f", seed {report.seed}"
    heading = f"### shaderkit {report.command}{shard}: {wording.totals(report)}{seed}\n"
    remarks = [f"- {_text(each)}" for each in (*report.problems, *report.notes)]
    table = _timings(report) if report.command == "bench" else _matrix(report)
    blocks = [
        (f"{each.result.title} on {', '.join(each.columns)}", wording.details(each.finding))
        for each in wording.distinct_findings(sorted(report.results, key=_is_quiet))
    ]
    blocks += dict.fromkeys((r.title, r.reason) for r in report.results if r.reason)
    # A sixth for each section leaves half of the room to the step's next command.
    room = (_SUMMARY_BYTES - taken) // 6
    sections = (remarks, table if report.results else [], [_block(*each) for each in blocks])
    text = "\n".join([heading, *("\n".join(_fitted(s, room)) + "\n" for s in sections if s)])
    return text if taken + len(text.encode()) <= _SUMMARY_BYTES else ""


def _is_quiet(result: Result) -> bool:
    """These go last, where a cut falls."""
    return wording.outcome(result) not in ("fail", "error")


def _block(title: str, body: str) -> str:
    body = _clipped(body, _PART_BYTES)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"#### {_text(title)}\n\n{fence}\n{body}\n{fence}\n"


def _matrix(report: Report) -> list[str]:
    columns, rows = wording.matrix(report.results)
    cells = [
        [title, *(wording.outcome(row[name]) if name in row else "" for name in columns)]
        for title, row in sorted(
            rows.items(), key=lambda item: all(map(_is_quiet, item[1].values()))
        )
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
