import shutil

from shaderkit.compile import build
from shaderkit.model.source import Source
from shaderkit.mutate.operators import sites
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor
from support import FAULTS


def test_a_weak_spec_lets_more_survive_and_they_are_listed_by_line(project):
    body = "y[i] = 2.0 * x[i];\n    if (i > 100u) {\n y[i] = x[i] + x[i];\n }"
    project.kernel("strong", body)
    project.kernel("weak", body, shapes='{"n": sk.dim(64, 64)}')
    run = project.run("mutate", "--seed", 1)
    strong, weak = run.results
    assert run.code == 0
    assert weak["killed"] < strong["killed"]
    swapped = (11, "`+` became `-`")
    assert swapped in [(each["line"], each["change"]) for each in weak["survived"]]
    assert swapped not in [(each["line"], each["change"]) for each in strong["survived"]]
    assert (8, "dropped-guard") in [(each["line"], each["operator"]) for each in weak["survived"]]
    assert "shaders/weak/weak.wgsl:11" in run.out


def test_dropped_barriers_and_stores_are_killed_and_a_failing_kernel_is_refused(project):
    shutil.copytree(FAULTS / "scratch_reuse", project.root / "shaders")
    run = project.run("mutate", "--seed", 1)
    clean, faulty = run.results
    assert clean["killed"] >= 30
    assert not any(each["operator"].startswith("dropped") for each in clean["survived"])
    assert (run.code, faulty["status"], faulty["killed"]) == (1, "fail", 0)


def test_no_fault_is_planted_in_dead_code(project):
    project.kernel(body="let unused = x[i] * 3.0 + 1.0;\ny[i] = 2.0 * x[i];")
    source = Source(project.root / "shaders/double/double.wgsl")
    editor = Editor(binary.read(build(source, "sim").files[".spv"]))
    assert {site.line for site in sites(editor, ["main"])} == {8, 10}
