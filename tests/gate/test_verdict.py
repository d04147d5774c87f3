import subprocess
import sys

import pytest

WRONG = "y[i] = 3.0 * x[i];"
QUICK = ("validate", "-b", "sim", "--cases", 2)


def needing_subgroups(project, **edit):
    shader = project.kernel("sums", "y[i] = 2.0 * x[i] + subgroupAdd(0.0);", **edit).with_name(
        "sums.wgsl"
    )
    shader.write_text("enable subgroups;\n" + shader.read_text())


def test_a_skip_is_never_a_pass(project):
    needing_subgroups(project)
    software = ("--device", "llvmpipe", "--cases", 2)  # its OpenGL has no subgroups
    alone = project.run("validate", "-b", "opengl", *software)
    assert (alone.code, alone.results[0]["status"]) == (1, "skip")
    assert "subgroups" in alone.results[0]["reason"]
    assert "sums ran on no backend" in alone.out
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "--shaderkit-device=llvmpipe",
        "--shaderkit-backend=opengl",
    ]
    assert "runs on no backend" in subprocess.run(tests, capture_output=True, text=True).stdout
    both = ("validate", "-b", "opengl", "-b", "sim", *software)
    assert (project.run(*both).code, project.run(*both, "--strict").code) == (0, 1)


def test_a_kernel_is_left_out_of_backends_that_it_is_not_meant_for(project):
    project.kernel("special", options="backends=['vulkan']")
    assert project.run(*QUICK).code == 1
    project.kernel("plain")
    run = project.run(*QUICK, "--strict")
    assert (run.code, [result["kernel"] for result in run.results]) == (0, ["plain"])


def test_a_broken_spec_is_exit_2_and_does_not_stop_the_rest(project):
    project.kernel("wrong", WRONG)
    project.write("shaders/broken_spec.py", "import shaderkit\nimport no_such_module\n")
    run = project.run(*QUICK)
    assert (run.code, [result["status"] for result in run.results]) == (2, ["error", "fail"])
    assert "shaders/broken_spec.py:2: ModuleNotFoundError" in run.out


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        ("", 0),
        ("backend = 'sim'\ndevice = 'SIMULATOR'\nkind = 'mismatch'", 0),
        ("backend = 'vulkan'", 1),
        ("device = 'Radeon'", 1),
        ("kind = 'race'", 1),
    ],
)
def test_a_known_failure_excuses_only_what_it_names(project, entry, code):
    project.kernel(body=WRONG)
    project.write(
        "shaderkit.toml", f"[[known_failures]]\nkernel = 'doub*'\nreason = 'why'\n{entry}"
    )
    run = project.run(*QUICK)
    assert (run.code, run.results[0]["status"]) == (code, "fail")
    assert run.results[0]["known_failure"] == (None if code else "why")


def test_a_known_failure_that_passes_is_reported(project):
    project.kernel()
    project.write("shaderkit.toml", "[[known_failures]]\nkernel = 'double'\nreason = 'why'")
    run = project.run(*QUICK)
    assert run.code == 0
    assert "a known failure now passes" in run.out
    assert project.run(*QUICK, "--strict").code == 1


def test_shards_cover_each_kernel_once_and_merge_to_the_whole(project):
    project.kernel("a")
    project.kernel("b", WRONG)
    seeded = (*QUICK, "--seed", 1)
    codes = [
        project.run(*seeded, "--shard", f"{i}/3", "--json", f"{i}.json").code for i in (1, 2, 3)
    ]
    assert codes == [0, 1, 0]
    merged = project.run("merge", "1.json", "2.json", "3.json")
    assert (merged.code, merged.results) == (1, project.run(*seeded).results)
    partial = project.run("merge", "1.json", "3.json")
    assert (partial.code, partial.report["ok"]) == (2, False)
    assert "shard 2/3 is missing" in partial.out


def test_shards_of_different_runs_do_not_add_up(project):
    for name in "abc":
        project.kernel(name)
    project.run(*QUICK, "--shard", "1/2", "--json", "1.json")
    project.run(*QUICK, "--shard", "2/2", "-k", "c", "--json", "2.json")
    merged = project.run("merge", "1.json", "2.json")
    assert merged.code == 2
    assert "shard 2/2 is missing; the reports differ in their kernels" in merged.out


def test_keywords_add_up_and_a_variant_can_be_named(project):
    project.kernel("a")
    project.kernel("b")
    project.kernel("c", "y[i] = F * x[i];", options="variants={'F': ['2.0', '3.0']}")
    run = project.run(*QUICK, "-k", "a", "-k", "c[F=3.0]")
    assert [(r["kernel"], r["status"]) for r in run.results] == [("a", "pass"), ("c", "fail")]
    assert project.run(*QUICK, "-k", "a", "-k", "typo").code == 2
    project.write("shaderkit.toml", "[[known_failures]]\nkernel = 'c[F=3.0]'\nreason = 'why'")
    run = project.run(*QUICK, "--strict")
    assert (run.code, run.report["notes"]) == (0, [])


def test_another_vendor_s_extension_is_a_skip(project):
    project.write(
        "shaders/double/double.comp",
        """\
        #version 450
        #extension GL_AMD_shader_trinary_minmax : require
        layout(binding = 0) buffer Y { float y[]; };
        void main() { y[0] = max3(y[0], y[1], y[2]); }""",
    )
    spec = project.kernel(before="bind = {'y': y}")
    spec.write_text(spec.read_text().replace("double.wgsl", "double.comp"))
    (result,) = project.run("validate", "-b", "vulkan", "--device", "llvmpipe").results
    assert (result["status"], result["findings"]) == ("skip", [])
    assert "SPV_AMD_shader_trinary_minmax" in result["reason"]
