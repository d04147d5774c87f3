import pytest

from shaderkit.gate.changed import touched
from shaderkit.gate.git import changed_files
from shaderkit.settings import load_settings
from shaderkit.spec.discovery import collect
from support import Project


@pytest.fixture
def repository(project):
    project.write("shaderkit.toml", "backends = ['sim']\ncases = 3")
    project.write("shaders/common/factor.wgsl", '#include "two.wgsl"\nconst FACTOR = TWO;\n')
    project.write("shaders/common/two.wgsl", "const TWO = 2.0;\n")
    for name in ("first", "second"):
        shader = project.kernel(name, "y[i] = FACTOR * x[i];").with_name(f"{name}.wgsl")
        shader.write_text('#include "../common/factor.wgsl"\n' + shader.read_text())
    expect = "from maths.scale import twice; case.expect(y, twice, x)  # reads table.npy"
    project.kernel("third", expect=expect)
    project.write("maths/scale.py", "from .numbers import TWO\ntwice = lambda x: TWO * x\n")
    project.write("maths/numbers.py", "TWO = 2\n")
    project.commit()
    return project


def test_a_broken_include_selects_and_fails_just_its_kernels(repository):
    repository.git("switch", "-c", "topic")
    repository.write("shaders/common/two.wgsl", "const TWO = 2.5;\n")
    repository.commit()
    run = repository.run("validate", "--changed", "main")
    assert run.code == 1
    assert [(r["kernel"], r["status"]) for r in run.results] == [
        ("first", "fail"),
        ("second", "fail"),
    ]
    assert "selected first: its include shaders/common/two.wgsl changed" in run.out


@pytest.mark.parametrize(
    ("file", "selected"),
    [
        ("shaders/second/second.wgsl", ["second"]),
        ("shaders/first/first_spec.py", ["first"]),
        ("maths/numbers.py", ["third"]),
        ("data/table.npy", ["third"]),
        ("shaders/second/weights.bin", ["second"]),
        ("shaderkit.toml", ["first", "second", "third"]),
        ("shaders/first/README.md", []),
        ("src/main.rs", []),
        ("tools/release.py", []),
    ],
)
def test_what_a_change_touches(repository, file, selected):
    path = repository.root / file
    repository.write(file, (path.read_text() if path.exists() else "") + "\n\n")
    assert selection(repository) == selected


def test_a_module_that_lists_folders_may_read_any_data(repository):
    repository.write("maths/numbers.py", "import glob\nTWO = 2 + len(glob.glob('data/*'))\n")
    repository.commit()
    repository.write("data/extra.txt", "")
    assert selection(repository) == ["third"]


def test_a_deleted_include_or_module_selects_its_users(repository):
    repository.git("mv", "shaders/common/two.wgsl", "shaders/common/other.wgsl")
    assert selection(repository) == ["first", "second"]
    (repository.root / "maths/numbers.py").unlink()
    assert selection(repository) == ["first", "second", "third"]


def test_a_shader_that_a_spec_reads_for_its_preamble_selects_it(repository):
    read = "''.join(p.read_text() for p in __import__('pathlib').Path('shaders').glob('*/t?o.*'))"
    repository.kernel("fourth", options=f"preamble={read}")
    repository.commit()
    repository.write("shaders/common/two.wgsl", "const TWO = 2.5;\n")
    assert selection(repository) == ["first", "fourth", "second"]


def test_a_module_from_elsewhere_on_the_path_selects_its_users(repository, monkeypatch):
    repository.write("src/far_away/scale.py", "FACTOR = 2")
    repository.kernel("fourth", before="import far_away.scale")
    repository.commit()
    monkeypatch.syspath_prepend(repository.root / "src")
    repository.write("src/far_away/scale.py", "FACTOR = 3")
    assert selection(repository) == ["fourth"]


def selection(repository):
    kernels = collect([repository.root / "shaders"], repository.root).kernels
    changed = changed_files(repository.root, "HEAD")
    return [kernel.name for kernel in touched(kernels, changed, load_settings())]


def test_what_changed_on_the_base_since_the_fork_is_not_ours(repository):
    repository.git("branch", "topic")
    repository.write("shaders/common/two.wgsl", "const TWO = 2.5;\n")
    repository.commit()
    repository.git("switch", "topic")
    run = repository.run("validate", "--changed", "main")
    assert (run.code, run.results, run.report["ok"]) == (0, [], True)
    assert "no kernel is touched" in run.out


def test_an_unknown_ref_and_a_shallow_clone_are_clear_errors(repository, tmp_path):
    run = repository.run("validate", "--changed=--output=x")
    assert (run.code, run.out) == (2, "error: --changed: git knows no ref '--output=x'\n")
    repository.write("README.md", "words")
    repository.commit()
    repository.git("clone", "--depth=1", repository.root.as_uri(), tmp_path / "shallow")
    run = Project(tmp_path / "shallow").run("validate", "--changed", "HEAD~1")
    assert run.code == 2
    assert "fetch-depth: 0" in run.out
