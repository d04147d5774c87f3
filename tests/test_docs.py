"""The manual's examples, run as a reader would.

A block with a title is a file to write (or, for a diff, to edit). In a console block, each `$` line
is run, and each other line must appear in its output, with `...` standing for anything.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from shaderkit.settings import load_settings
from support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```$', re.MULTILINE)


def shell(command):
    variables = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        command,
        shell=True,
        env={**os.environ, **variables, "PATH": path},
        capture_output=True,
        text=True,
    )


def assert_shows(output, lines):
    for line in lines:
        pattern = ".*".join(re.escape(part.rstrip()) for part in line.split("..."))
        assert re.search(f"^{pattern}", output, re.MULTILINE), f"{line!r} is not in:\n{output}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```console| title=", page.read_text())],
    ids=lambda p: p.name,
)
def test_the_examples_run(project, page):
    for language, title, body in BLOCK.findall(page.read_text()):
        if language == "diff":
            old, new = (line[1:] for line in body.splitlines())
            project.write(title, (project.root / title).read_text().replace(old, new))
        elif title:
            project.write(title, body)
            assert load_settings().root == project.root
        elif language == "console":
            for step in re.split(r"(?m)^\$ ", body)[1:]:
                command, *expected = step.splitlines()
                done = shell(command)
                assert done.returncode == ("FAIL" in step), done.stdout + done.stderr
                assert_shows(done.stdout, expected)


def test_the_readme_shows_a_real_finding_and_a_spec_that_has_it_too(project):
    blocks = {language: body for language, _, body in BLOCK.findall(PAGES[0].read_text())}
    shell("shaderkit init && sed -i '/Delete this line/d' shaders/softmax/softmax.wgsl")
    project.write("shaders/softmax/softmax_spec.py", blocks["python"])
    assert blocks["text"] in shell("shaderkit check shaders").stdout
    assert blocks["text"].split("\n")[2] in shell("shaderkit validate -b sim --seed 3").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())
    ):
        text = (page.parent / target if target else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text)
        assert anchor in (
            "",
            *(re.sub(r"[^\w -]", "", each).replace(" ", "-").lower() for each in headings),
        )
