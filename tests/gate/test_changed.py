import pytest

from shaderkit.gate.changed import reasons_to_check, touched
from shaderkit.gate.git import changed_files
from shaderkit.model.source import Source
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


def test_deleted_settings_touch_every_kernel(repository):
    (repository.root / "shaderkit.toml").unlink()
    assert selection(repository) == ["first", "second", "third"]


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


def add_submodule(parent, origin, name):
    """With every setting that hides its changes."""
    parent.git("-c", "protocol.file.allow=always", "submodule", "add", origin.root, name)
    parent.git("config", "-f", ".gitmodules", f"submodule.{name}.ignore", "all")
    parent.commit()
    added = Project(parent.root / name)
    for each in (parent, added):
        each.git("config", "diff.ignoreSubmodules", "all")
        each.git("config", "status.showUntrackedFiles", "no")
    parent.git("config", f"submodule.{name}.ignore", "all")
    return added


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("change", ["bump", "edit", "add"])
def test_no_setting_hides_a_change_in_a_submodule(project, tmp_path, monkeypatch, change, depth):
    origin = Project(tmp_path / "origin")
    origin.write("two.wgsl", "const TWO = 2.0;")
    origin.commit()
    project.git("init")
    modules = [add_submodule(project, origin, "vendor")]
    modules.append(add_submodule(modules[0], origin, "nested"))
    project.git("add", "vendor")
    project.git("commit", "--allow-empty", "-m", "nest")
    assert changed_files(project.root, "HEAD") == set()
    modules[depth].write("new.wgsl" if change == "add" else "two.wgsl", "const TWO = 2.5;")
    if change == "bump":
        modules[depth].commit()
    if (change, depth) == ("bump", 0):
        project.git("add", "vendor")
        project.git("commit", "--allow-empty", "-m", "bump")
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))  # as in a hook
    base = "HEAD~" if (change, depth) == ("bump", 0) else "HEAD"
    assert changed_files(project.root, base) == {project.root / "vendor"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_no_flag_in_the_index_hides_an_edit(repository, flag):
    repository.git("update-index", flag, "shaders/common/two.wgsl", "maths/numbers.py")
    assert selection(repository) == []
    repository.write("shaders/common/two.wgsl", "const TWO = 2.5;\n")
    assert selection(repository) == ["first", "second"]


def test_a_rename_counts_twice_from_any_folder_and_a_sparse_checkout_is_no_change(repository):
    repository.git("config", "diff.relative", "true")
    repository.git("config", "diff.renames", "copies")
    repository.git("sparse-checkout", "set", "maths", "shaders/first")
    repository.git("mv", "maths/numbers.py", "maths/two.py")
    changed = changed_files(repository.root / "shaders", "HEAD")
    assert sorted(path.name for path in changed) == ["numbers.py", "two.py"]


def test_before_the_first_commit_everything_has_changed(project):
    project.kernel()
    project.git("init")
    assert selection(project) == ["double"]


def test_a_profile_in_a_submodule_and_a_preamble_touch_everything(project):
    spec = project.kernel()
    project.write("vendor/phone.toml", "")
    settings = load_settings().with_profiles(["vendor/phone.toml"])
    kernels = collect([spec], project.root).kernels
    assert list(touched(kernels, {project.root / "vendor"}, settings)) == kernels
    preamble = project.write("preamble.txt", "")
    for changed in (project.root / "vendor", preamble):
        reason = reasons_to_check({changed}, settings, preamble)
        assert reason(Source(spec.with_name("double.wgsl"))) == f"{changed.name} changed"
