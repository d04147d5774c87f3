"""JUnit XML: a test case for each kernel, variant and backend."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from shaderkit.model.result import Report, Result
from shaderkit.report import wording
from shaderkit.report.wording import printable


def render(report: Report) -> str:
    suites = Element("testsuites", name="shaderkit")
    suite = SubElement(suites, "testsuite", name=f"shaderkit {report.command}")
    if report.seed is not None:
        SubElement(SubElement(suite, "properties"), "property", name="seed", value=str(report.seed))
    for result in report.results:
        _add_case(suite, result)
    for problem in report.problems:
        case = SubElement(suite, "testcase", classname="shaderkit", name=printable(problem))
        SubElement(case, "failure", message=printable(problem))
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in counted.items():
        for element in (suites, suite):
            element.set(attribute, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(suites)
    declaration = '<?xml version="1.0" encoding="UTF-8"?>\n'
    return declaration + ElementTree.tostring(suites, "unicode") + "\n"


def _add_case(suite: Element, result: Result) -> None:
    name = printable(f"{result.title} on {wording.column(result)}")
    case = SubElement(suite, "testcase", classname=printable(result.kernel), name=name)
    reason = printable(result.reason or "")
    if result.known_failure:
        SubElement(case, "skipped", message=printable(f"known failure: {result.known_failure}"))
    elif result.status == "fail":
        first = result.findings[0] if result.findings else None
        message = printable(f"{first.kind}: {first.message}") if first else reason
        failure = SubElement(case, "failure", message=message, type=first.kind if first else "fail")
        failure.text = "\n\n".join(map(wording.details, result.findings))
    elif result.status != "pass":
        SubElement(case, "skipped" if result.status == "skip" else "error", message=reason)
    if said := (*result.warnings, *result.notes):
        SubElement(case, "system-out").text = printable("\n".join(said))
