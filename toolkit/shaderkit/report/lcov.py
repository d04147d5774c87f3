"""Line coverage as an LCOV tracefile. A line's count is 1 if it ran in any kernel or variant."""

from shaderkit.model.result import Report
from shaderkit.report import coverage
from shaderkit.report.repository import in_repository


def render(report: Report) -> str:
    records = []
    for file, lines in coverage.by_file(coverage.united(report.results)).items():
        records += ["TN:", f"SF:{in_repository(file)}"]
        records += (f"DA:{line},{int(ran)}" for line, ran in lines.items())
        records += [f"LF:{len(lines)}", f"LH:{sum(lines.values())}", "end_of_record"]
    return "".join(f"{record}\n" for record in records)
