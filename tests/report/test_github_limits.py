"""What GitHub requires of SARIF, and what its runner takes from one step."""

import json
import re
from dataclasses import replace
from typing import get_args
from urllib.parse import unquote

from shaderkit.model.result import Finding, FindingKind, Report, Result
from shaderkit.report import github, merge, sarif


def failing(kernel, file, line, message="wrong", **details):
    finding = Finding("race", message, file=file, line=line)
    return Result(kernel, "fail", backend="sim", findings=(finding,), **details)


def sarif_run(*results, command="validate", **details):
    return json.loads(sarif.render(Report(command, results, 1, **details)))["runs"][0]


def test_every_kind_of_finding_has_the_texts_that_code_scanning_requires():
    rules = sarif_run()["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == list(get_args(FindingKind))
    for key in ("shortDescription", "fullDescription", "help"):
        assert len({rule[key]["text"] for rule in rules}) == len(rules)
        assert all(0 < len(rule[key]["text"]) <= 1000 for rule in rules)


def test_a_known_failure_opens_no_alert_and_every_alert_has_a_location(project):
    known = failing("old", "old.wgsl", 3, known_failure="a driver's fault")
    run = sarif_run(known, failing("new", None, None, source="new.wgsl"))
    (alert,) = run["results"]
    assert alert["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "new.wgsl"
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert note["message"]["text"] == "known failure (a driver's fault): old on sim: wrong"


def test_no_upload_replaces_that_of_another_shard_command_or_project(project, monkeypatch):
    def category(**details):
        return sarif_run(**details).get("automationDetails", {}).get("id")

    assert category(shard=(2, 3)) == "shaderkit/validate/shard-2-of-3/"
    assert (category(), category(command="check")) == (None, "shaderkit/check/")
    shards = [Report("validate", (), 1, shard=(index, 2)) for index in (1, 2)]
    assert json.loads(sarif.render(merge.merge(shards)))["runs"][0] == sarif_run()
    project.write(".git/HEAD", "")
    monkeypatch.chdir(project.write("gpu/shaderkit.toml", "").parent)
    assert category(shard=(2, 3)) == "shaderkit/gpu/validate/shard-2-of-3/"


def test_ten_annotations_go_to_distinct_lines_and_a_notice_names_the_rest(project):
    results = [failing(f"variant{n}", "a.wgsl", 1) for n in range(12)]
    results += [failing("long", "a.wgsl", line) for line in range(2, 13)]
    results += [failing("last", "z.wgsl", 7)]
    results += [replace(each, known_failure="known") for each in results[12:23]]
    problems = tuple(f"problem {n}" for n in range(12))
    lines = list(github.annotations(Report("validate", tuple(results), 1, problems=problems)))
    errors = [line for line in lines if line.startswith("::error ")]
    assert len(errors) == sum(line.startswith("::warning ") for line in lines) == 10
    assert all(text in errors[0] for text in problems)
    assert all(f"variant{n} on sim" in errors[1] for n in range(12))
    assert errors[2].startswith("::error file=z.wgsl,line=7,")
    of_errors, of_warnings = (line for line in lines if line.startswith("::notice "))
    assert "4 more lines have errors" in of_errors and "1 more line has warnings" in of_warnings
    assert re.findall(r"a\.wgsl:(\d+)", of_errors) == ["9", "10", "11", "12"]


def test_a_flood_is_cut_to_size_and_counted(project):
    passing = [Result(f"{n:0300}", "pass", backend="sim") for n in range(4000)]
    long = [failing(f"k{n}", f"{n}.wgsl", 1, "é" * 9000 + " the end") for n in range(400)]
    report = Report("validate", (*passing, *long), 1)
    first, *_, notice = (unquote(line.split("::", 2)[2]) for line in github.annotations(report))
    assert first.endswith("the end") and max(len(first), len(notice)) <= 4096
    assert notice.count(".wgsl:1") + int(re.search(r"log has (\d+) more", notice)[1]) == 390
    summaries = []
    for _ in range(4):
        summaries.append(github.summary(report, len("".join(summaries).encode())))
    assert len("".join(summaries).encode()) <= 1 << 20
    for text in summaries:
        assert "| k399 | fail |" in text
        assert text.count("#### ") + int(re.findall(r"log has (\d+) more", text)[-1]) == 400
    assert github.summary(report, (1 << 20) - 9) == ""
