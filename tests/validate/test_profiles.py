import json
import shlex
import shutil

import pytest

import shaderkit as sk
from shaderkit.model.names import PROFILES
from shaderkit.profiles.profile import as_toml, load
from shaderkit.settings import load_settings
from support import FAULTS

GLSL = """\
#version 450
{extensions}
layout(local_size_x = 32) in;
layout(binding = 0) buffer Y {{ float y[]; }};
{declarations}
void main() {{
    uint i = gl_LocalInvocationIndex;
{body}
}}
"""
SPEC = """\
import numpy as np
import shaderkit as sk

@sk.kernel("k.comp", name="k", shapes={{}}, {options})
def spec(case):
    y = case.output(32)
    case.dispatch(groups=1, bind={{"y": y, {bind}}})
    case.expect(y, lambda: np.ones(32))
"""
SUBGROUPS = "#extension GL_KHR_shader_subgroup_arithmetic : enable"


def ones(project, body, declarations="", extensions="", options="", bind=""):
    project.write("k.comp", GLSL.format(**locals()))
    project.write("k_spec.py", SPEC.format(**locals()))


def under(project, *profiles, backends=("sim",), cases=4, **options):
    project.write("shaderkit.toml", f"profiles = {json.dumps(profiles)}")
    results = sk.validate_kernel(".", backends=backends, cases=cases, seed=1, **options)
    return results[0] if len(results) == 1 else results


def sharing(project, count):
    ones(
        project,
        "if (i == 0) { a[0] = 0.5; b = 0.5; } barrier(); y[i] = a[0] + b;",
        f"shared float a[{count}]; shared float b;",
    )


def test_every_built_in_profile_survives_being_written_out(project):
    for name in PROFILES:
        project.write("copy.toml", as_toml(load(name), "a copy"))
        assert vars(load("copy.toml")) == vars(load(name)) | {"name": "copy.toml"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends = 'webgpu'\nfeature = []", "unknown key `feature`; did you mean `features`?"),
        ("extends = 'webgpu'\nfeatures = ['half']", "`features` is ['half'], but it must be"),
        ("extends = 'webgpu'\nsubgroup_sizes = [24]", "each item one of 4, 8, 16"),
        ("extends = 'webgpu'\nlimits.workgroup_size = [1, 2]", "three whole numbers"),
        ("extends = 'webgpu'\nlimits.bind_groups = '4'", "limits: `bind_groups` is '4'"),
        ("extends = 'metal'", "`extends` is 'metal'"),
        ("version = 2", "upgrade shaderkit"),
        ("limits.bind_groups = 4", "`limits` lacks storage_buffers, "),
        ("limits =", "own.toml is not valid TOML"),
    ],
)
def test_a_wrong_profile_file_names_the_cause(project, text, message):
    project.write("own.toml", text)
    with pytest.raises(sk.ShaderkitError) as raised:
        load("own.toml")
    assert message in str(raised.value)


def test_a_wrong_name_gets_a_hint_and_a_path_is_from_the_settings(project, monkeypatch):
    with pytest.raises(sk.ShaderkitError, match="did you mean `nvidia`"):
        load_settings().with_profiles(["Nvida"])
    (project.root / "own.toml").write_bytes("extends = 'amd'\r\n".encode("utf-16"))
    project.write("shaderkit.toml", "profiles = ['own.toml']")
    monkeypatch.chdir(project.write("inner/file", "").parent)
    assert [each.subgroup_sizes for each in load_settings().load_profiles()] == [(32, 64)]


def test_workgroup_memory_is_counted_as_each_api_does(project):
    sharing(project, 4095)
    assert under(project, "android").status == "pass"
    (finding,) = under(project, "android", "webgpu").findings
    assert (finding.kind, finding.profile, finding.line) == ("limit", "webgpu", 6)
    assert "16,400 bytes of workgroup memory" in finding.message
    assert "`webgpu` allows 16,384" in finding.message


def test_code_that_fits_no_profile_is_a_warning_and_under_one_a_finding_everywhere(project):
    sharing(project, 100_000)
    (warning,) = under(project).warnings
    assert "fits no built-in profile" in warning
    assert "400,004 bytes" in warning
    for result in under(project, "nvidia", backends=["sim", "vulkan"]):
        assert (result.status, [each.kind for each in result.findings]) == ("fail", ["limit"])


def test_what_the_translation_replaces_is_no_breach(project):
    block = "layout(push_constant) uniform P { float v[50]; } p;"
    ones(project, "y[i] = p.v[i];", block, bind='"p": {"v": [1.0] * 50}')
    (finding,) = under(project, "webgpu", "android", "amd").findings
    assert finding.profile == "android"
    assert "200 bytes of push constants" in finding.message


def test_a_lacking_feature_is_a_breach_at_its_use_and_the_kernel_still_runs(project):
    ones(project, "y[i] = subgroupMax(2.0);", extensions=SUBGROUPS)
    found = {each.kind: each for each in under(project, "webgpu").findings}
    assert found.keys() == {"limit", "mismatch"}
    assert found["limit"].line == 8
    assert "subgroups, which the profile `webgpu` lacks" in found["limit"].message

    ones(project, "#if !SK_SUBGROUPS\n#error subgroups\n#endif\ny[i] = 1.0;")
    assert [(each.kind, each.line) for each in under(project, "webgpu").findings] == [("limit", 9)]


@pytest.mark.parametrize(("fast", "plain", "failing"), [(1, 2, "webgpu"), (2, 1, "nvidia")])
def test_each_profile_gets_its_own_path(project, fast, plain, failing):
    body = f"#if SK_SUBGROUPS\ny[i] = subgroupMax({fast}.0);\n#else\ny[i] = {plain}.0;\n#endif"
    ones(project, body, extensions=SUBGROUPS)
    (passing,) = {"webgpu", "nvidia"} - {failing}
    assert under(project, passing).status == "pass"
    result = under(project, "webgpu", "nvidia")
    (finding,) = result.findings
    assert (finding.kind, result.cases, result.coverage.missed) == ("mismatch", 8, ())
    assert f"-b sim --profile {failing} --replay" in finding.replay
    assert ("SK_SUBGROUPS 0" in finding.message) == (failing == "webgpu")


def test_subgroup_sizes_are_those_of_both_the_profile_and_the_spec(project):
    body = "y[i] = subgroupMax(gl_SubgroupSize == 32 ? 1.0 : 2.0);"
    ones(project, body, extensions=SUBGROUPS)
    assert under(project, "nvidia").status == "pass"
    assert [each.subgroup_sizes for each in under(project, "nvidia", "amd").findings] == [(64,)]

    ones(project, body, extensions=SUBGROUPS, options="subgroup_sizes=[32]")
    result = under(project, "amd", "mali")
    assert [(each.profile, each.file, each.line) for each in result.findings] == [
        ("mali", "k_spec.py", 7)
    ]
    assert "`amd` has 32, 64, so the host must require a size" in result.warnings[0]


@pytest.mark.parametrize(
    ("pair", "assumption"),
    [
        ("lane_order", "full-subgroups"),
        ("subgroup_stride", "full-subgroups"),
        ("lookback_spin", "forward-progress"),
    ],
)
def test_a_habit_needs_its_profile_and_an_assumption_turns_it_off(project, pair, assumption):
    shutil.copytree(FAULTS / pair, project.root, dirs_exist_ok=True)
    profile = json.loads((FAULTS / pair / "expected.json").read_text())["profile"]
    spec = project.root / f"{pair}_spec.py"
    text = spec.read_text().replace("[32, 128]", "[128]")

    def status(*profiles, assumes=()):
        spec.write_text(text.replace("shapes=SHAPES", f"shapes=SHAPES, assumes={list(assumes)}"))
        return under(project, *profiles, name=f"{pair}_faulty", cases=8).status

    assert status("nvidia") == "pass"
    assert status("nvidia", profile) == "fail"
    assert status(profile, assumes=[assumption]) == "pass"


@pytest.mark.parametrize("top", [40_000_000, 2_000_000_000])
def test_a_binding_that_grows_too_large_is_found_by_planning_alone(project, top):
    project.write("k.comp", GLSL.format(extensions="", declarations="", body="y[i] = 1.0;"))
    project.write(
        "k_spec.py",
        f"""\
        import shaderkit as sk

        @sk.kernel("k.comp", shapes={{"n": sk.dim(32, {top})}})
        def spec(case, n):
            y = case.scratch(n)
            case.dispatch(groups=1, bind={{"y": y}})
            case.check(lambda y: None, y)
        """,
    )
    (finding,) = under(project, "webgpu", cases=1).findings
    assert (finding.shape, finding.file, finding.line) == ({"n": 2**25 + 1}, "k_spec.py", 6)


def test_a_view_must_start_at_the_profile_s_alignment(project):
    ones(project, "y[i] = 1.0;")
    spec = project.root / "k_spec.py"
    spec.write_text(spec.read_text().replace("case.output(32)", "case.output(40)[8:]"))
    (finding,) = under(project, "nvidia", "intel", cases=1).findings
    assert "at byte 32 of its buffer, but the profile `intel`" in finding.message


def test_a_breach_replays_and_can_be_known_for_one_profile(project):
    sharing(project, 5000)
    run = project.run("validate", ".", "-b", "sim", "--cases", 1, "--profile", "webgpu")
    again = project.run(*shlex.split(run.findings[0]["replay"])[1:])
    assert (run.code, again.code, again.findings) == (1, 1, run.findings)

    entry = "[[known_failures]]\nkernel = 'k'\nreason = 'why'\nprofiles = ['webgpu']"
    project.write(
        "shaderkit.toml", f"profiles = ['webgpu']\nbackends = ['sim']\ncases = 1\n{entry}"
    )
    assert project.run("validate", ".").results[0]["known_failure"] == "why"
    assert project.run("compile", ".", "-t", "spirv").code == 0
    assert project.run("validate", ".", "--profile", "webgpu", "--profile", "android").code == 1
    assert project.run("validate", ".", "--profile", "nvidia", "--strict").code == 0


def test_compile_reports_breaches_and_writes_the_code_for_the_profile(project):
    body = "#if SK_SUBGROUPS\ny[i] = subgroupMax(1.0);\n#else\ny[i] = 1.0;\n#endif"
    ones(project, body, extensions=SUBGROUPS)
    project.write("wide.wgsl", "@compute @workgroup_size(2048)\nfn main() {}")
    run = project.run("compile", "k.comp", "wide.wgsl", "-t", "wgsl", "--profile", "webgpu")
    assert [result["status"] for result in run.results] == ["pass", "fail"]
    assert "needs 2,048 invocations a workgroup, but" in run.findings[0]["message"]
    assert "subgroup" not in (project.root / "build/shaders/k.wgsl").read_text()
    run = project.run("compile", "wide.wgsl", "-t", "spirv")
    assert (run.code, "fits no built-in profile" in run.out) == (0, True)


def test_list_shows_what_a_kernel_needs_and_doctor_overwrites_nothing(project):
    sharing(project, 9000)
    heads, cells = (line.split() for line in project.run("list", ".").out.splitlines()[-2:])
    assert cells[:5] == ["k", "36,016", "32", "1", "0"]
    fits = dict(zip(heads[-10:-1], cells[5:], strict=True))
    assert [name for name, cell in fits.items() if cell == "yes"] == ["nvidia"]
    run = project.run("doctor", "--write-profile", "k.comp")
    assert (run.code, "k.comp exists" in run.out) == (2, True)
