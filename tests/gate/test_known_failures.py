import subprocess
import sys

import pytest

from shaderkit.errors import UsageError
from shaderkit.report import json_format
from shaderkit.validate.cases.saved import SavedFailures

DROPPED_READ = "let before = select(0.0, x[i - 1u], n == 0u);"
ENTRY = """\
[[known_failures]]
kernel = "double"
reason = "why"
kind = "out-of-bounds"
access = "read"
text = "x[i-1u]"
"""


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        ("\ny[i] = 2.0 * x[i] + before;", 0),
        (" y[i] = 2.0 * x[i] + before; if (i == 0u) { y[n] = x[i]; }", 1),
        ("\ny[i] = 2.0 * x[i] + before + select(0.0, x[i + 1u], n == 0u);", 1),
        ("\ny[i] = 3.0 * x[i] + before;", 1),
    ],
    ids=["alone", "a write on its line", "another line", "a wrong value"],
)
def test_a_waived_read_hides_nothing_else(project, rest, code):
    project.kernel(body=DROPPED_READ + rest)
    project.write("shaderkit.toml", ENTRY)
    run = project.run("validate", "-b", "sim", "--cases", 2)
    assert (run.code, run.results[0]["status"]) == (code, "fail")


@pytest.mark.parametrize(
    ("term", "options", "settings"),
    [
        ("select(0.0, x[i - 1u], n == 0u)", "", ENTRY),
        ("select(0.0, x[i - 1u], n == 0u)", "assumes=['robust-access']", ""),
        ("0.0 * min(1.0, max(-1.0, x[i - 1u]))", "", ENTRY),
    ],
    ids=["known", "assumed", "known and used"],
)
def test_mutate_counts_only_what_is_not_waived(project, term, options, settings):
    project.kernel(body=f"let before = {term};\ny[i] = 2.0 * x[i] + before;", options=options)
    project.write("shaderkit.toml", f"cases = 3\n{settings}")
    run = project.run("mutate", "--seed", 1)
    (result,) = run.results
    assert (run.code, result["status"]) == (0, "pass")
    assert result["killed"]
    assert any("x[i - 1u]" in each["text"] for each in result["survived"])
    assert not any("*" in each["change"] and each["line"] == 10 for each in result["survived"])


@pytest.mark.parametrize("passes_on", ["sim", "wgpu"])
def test_an_entry_is_not_said_to_pass_while_it_names_a_failure(project, passes_on):
    if passes_on == "sim":
        project.kernel(body="y[i] = f32(K) * x[i];", options="variants={'K': [2, 3]}")
    else:
        project.kernel(body=DROPPED_READ + " y[i] = 2.0 * x[i] + before;")
    project.write("shaderkit.toml", "cases = 1\n[[known_failures]]\nkernel='double'\nreason='why'")
    backends = list(dict.fromkeys(["sim", passes_on]))
    run = project.run("validate", "--strict", *(f"--backend={name}" for name in backends))
    assert sorted(each["status"] for each in run.results) == ["fail", "pass"]
    assert run.code == 0
    assert "now passes" not in run.out + str(run.report)

    named = [f"--shaderkit-backend={name}" for name in backends]
    done = subprocess.run([sys.executable, "-m", "pytest", *named], capture_output=True, text=True)
    assert "1 passed, 1 xfailed" in done.stdout
    assert "now passes" not in done.stdout


def test_a_pattern_passes_only_in_a_run_of_all_kernels(project):
    project.kernel("mended")
    project.kernel("other", DROPPED_READ + " y[i] = 2.0 * x[i] + before;")
    project.write("shaderkit.toml", "cases = 1\n[[known_failures]]\nkernel='*'\nreason='why'")
    strict = ("validate", "--strict", "-b", "sim")
    for part in (["--shard", "1/2"], ["-k", "mended"]):
        assert project.run(*strict, *part).code == 0
    project.kernel("other")
    assert project.run(*strict, "shaders").code == 1


@pytest.mark.parametrize("part", ['"freedoms": null', '"freedoms": [[]]', '"subgroup_size": "8"'])
def test_a_malformed_saved_failure_is_named(project, part):
    entry = f'{{"kernel": "k", "variant": {{}}, "shape": {{}}, "seed": 1, {part}}}'
    with pytest.raises(UsageError, match="is malformed"):
        SavedFailures(project.write("stored.json", f'{{"version": 2, "failures": [{entry}]}}'))


def test_a_module_that_python_cannot_read_is_named_by_its_import(project):
    project.write("wide.py", "").write_text("K = 2", "utf-16")
    project.write("shaders/k_spec.py", "\nfrom wide import K")
    assert "k_spec.py:2: Python cannot read a module" in project.run("list").out


@pytest.mark.parametrize(
    ("version", "cause"),
    [('"1"', "must be a number"), ("0", "must be a number"), ("9", "needs a newer shaderkit")],
)
def test_only_a_higher_version_asks_for_a_newer_shaderkit(project, version, cause):
    path = project.write("stored.json", f'{{"version": {version}, "schema": {version}}}')
    for read in (SavedFailures, json_format.load):
        with pytest.raises(UsageError, match=f"{version}, {cause}"):
            read(path)
