"""`shaderkit new`: drafts that run as they are written."""

import shutil

import pytest
from click.testing import CliRunner

import shaderkit as sk
from shaderkit.cli import main
from support import BINDING, FAULTS, kinds, validate

ROLES = """\
layout(local_size_x = 32) in;
layout(push_constant) uniform P { float scale; uint count; uint unread; } p;
layout(binding = 0) buffer X { vec2 x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) buffer T { uint total; };
struct Item { float weight; uint at; };
layout(binding = 3) buffer I { Item items[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count) return;
    y[i] = SCALED(x[items[i].at].y) * items[i].weight;
    atomicAdd(total, 1);
}
"""


def new(*arguments):
    return CliRunner().invoke(main, ["new", *map(str, arguments)])


@pytest.mark.parametrize(
    "shader",
    [
        FAULTS / "masked_row/clean.wgsl",
        FAULTS / "early_return/clean.comp",
        FAULTS / "softmax_overflow/clean.slang",
        BINDING / "pointers.slang",
    ],
    ids=lambda path: path.name,
)
def test_a_draft_passes_as_it_is_written(project, shader):
    path = shutil.copy(shader, project.root)
    assert new(path).exit_code == 0
    spec = project.root / f"{shader.stem}_spec.py"
    results = sk.validate_kernel(spec, backends=["sim", "vulkan"], seed=1, cases=4)
    assert [each.status for each in results] == ["pass"] * 2
    assert "values were not compared" in results[0].warnings[0]
    again = new(path)
    assert (again.exit_code, "exists already" in again.output) == (2, True)


def test_roles_and_sizes_are_what_the_simulator_saw(project):
    project.write("host/macros.h", "#define SCALED(x) (p.scale * FACTOR * (x))")
    project.write("k.comp", ROLES)
    assert new("k.comp", "--preamble", "host/macros.h", "-D", "FACTOR=2").exit_code == 0
    spec = project.root / "k_spec.py"
    text = spec.read_text()
    for part in ("x = case.random((n, 2))", "y = case.output(n)", "total = case.state("):
        assert part in text
    assert '"count": n,' in text
    assert "groups=(n + 31) // 32," in text
    assert validate(spec, "sim", cases=4).status == "pass"
    spec.write_text(text.replace("# case.expect", "case.expect"))
    assert "NotImplementedError: TODO" in validate(spec, "sim", cases=1).reason


def test_the_draft_of_a_faulty_shader_shows_the_fault(project):
    done = new(shutil.copy(FAULTS / "scratch_reuse/faulty.wgsl", project.root))
    assert "has a fault, such as race" in done.output
    assert kinds(validate(project.root / "faulty_spec.py", "sim", cases=2)) == ["race"]


def test_a_draft_that_avoids_a_fault_says_so(project):
    done = new(shutil.copy(FAULTS / "early_return/faulty.comp", project.root))
    assert "launch may avoid the divergent-barrier at line" in done.output


def test_a_folder_s_headers_and_specs_are_left_alone(project):
    mine = project.kernel()
    before = mine.read_text()
    project.write("shaders/header.glsl", "float twice(float x) { return 2 * x; }")
    project.write("shaders/host.comp", ROLES.replace("32", "WIDTH"))
    for folder in ("a", "b"):
        shutil.copy(mine.with_name("double.wgsl"), project.write(f"shaders/{folder}/k.wgsl", ""))
    run = project.run("new", "shaders")
    assert (run.code, mine.read_text()) == (0, before)
    assert "skip  shaders/header.glsl: it has no compute entry point" in run.out
    assert "Undefined: WIDTH, SCALED" in run.out
    written = sorted(path.relative_to(project.root) for path in project.root.rglob("k_spec.py"))
    assert [validate(path, "sim", cases=1).kernel for path in written] == ["a_k", "b_k"]
    assert new("shaders/header.glsl").exit_code == 2
