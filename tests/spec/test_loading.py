import pytest

import shaderkit as sk
from shaderkit.settings import load_settings
from shaderkit.spec.discovery import collect
from support import validate


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"before": "1 / 0"}, "double_spec.py:10: ZeroDivisionError: division by zero (at n=1)"),
        ({"before": "raise SystemExit(0)"}, "double_spec.py:10: SystemExit"),
        ({"expect": "pass"}, "no `expect` or `check`"),
        ({"expect": "case.expect(y, lambda x: x[7], x)"}, "double_spec.py:12: IndexError"),
        ({"expect": "case.expect(y, 2 * x)"}, "it must be the reference function"),
        ({"expect": "case.expect(x, np.abs, x)"}, "this array is an input"),
        (
            {"expect": "case.expect(y, lambda x: x[None], x)"},
            "shape (1, 1), but the buffer has (1,)",
        ),
        ({"expect": "case.expect(y, lambda x: None, x)"}, "returned NoneType"),
        ({"expect": "case.expect(y, np.abs, x, rtol=-1)"}, "rtol=-1"),
        ({"expect": "case.check(print)"}, "no buffer"),
        ({"before": "case.dispatch(groups=n / 64, bind=bind)"}, "groups=0.015625"),
        (
            {"before": "case.dispatch('mian', groups=1, bind=bind)"},
            "no entry point 'mian'; it declares main",
        ),
        ({"shapes": '{"n": st.lists(st.integers())}'}, "must be a JSON scalar"),
        ({"shapes": '{"n": st.nothing()}'}, "`shapes` gives no value"),
    ],
)
def test_a_broken_spec_is_an_error_at_its_own_line(project, edit, message):
    result = validate(project.kernel(**edit))
    assert result.status == "error"
    assert message in result.reason
    assert "toolkit" not in result.reason


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"shapes": '{"n": 5}'}, r"spec.py:5: shapes\['n'\]=5, but it must be a strategy"),
        ({"shapes": '{"m": sk.dim(1, 2)}'}, "missing a required argument: 'n'"),
        ({"options": "backends=['metal']"}, "some of sim, wgpu"),
        ({"options": "subgroup_sizes=[24]"}, "subgroup_sizes"),
        ({"options": "variants={'T': []}"}, "at least one value"),
        ({"options": "examples=[{}]"}, "examples does not fit"),
        ({"before": "def"}, "spec.py:10: SyntaxError"),
    ],
)
def test_a_spec_that_does_not_load_says_why(project, edit, message):
    with pytest.raises(sk.ShaderkitError, match=message):
        validate(project.kernel(**edit))


def test_each_folder_imports_its_own_helpers_even_inside_a_function(project):
    for name, factor in (("double", 2), ("triple", 3)):
        expect = "import helpers; case.expect(y, helpers.scale, x)"
        project.kernel(name, f"y[i] = {factor}.0 * x[i];", expect=expect)
        project.write(f"shaders/{name}/helpers.py", f"scale = lambda x: {factor} * x")
    results = sk.validate_kernel("shaders", backends=["sim"], cases=3)
    assert [result.status for result in results] == ["pass", "pass"]


def test_names_are_unique_but_a_spec_may_import_another(project):
    project.kernel()
    project.write("shaders/double/again_spec.py", "import double_spec")
    found = collect([project.root], project.root)
    assert ([kernel.name for kernel in found.kernels], found.broken) == (["double"], {})
    project.write("shaders/double/twin_spec.py", found.kernels[0].spec.read_text())
    (reason,) = collect([project.root], project.root).broken.values()
    assert "'double' is taken by shaders/double/double_spec.py:5" in reason


def test_variants_reach_the_shader_and_the_case(project):
    spec = project.kernel(
        body="y[i] = FACTOR * x[i] + OFFSET;",
        options="defines={'OFFSET': '0.0', 'UNSET': None}, variants={'FACTOR': ['2.0', '3.0']}",
        expect="case.expect(y, lambda x: float(case.variant['FACTOR']) * x, x)",
    )
    results = sk.validate_kernel(spec, backends=["sim"], cases=3)
    assert [(r.variant, r.status) for r in results] == [
        ({"FACTOR": "2.0"}, "pass"),
        ({"FACTOR": "3.0"}, "pass"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_files_are_read_as_people_save_them(project, encoding):
    spec = project.kernel(body="y[i] = 3.0 * x[i];")
    clean = validate(spec, "sim", cases=3)
    settings = project.write("shaderkit.toml", "cases = 3")
    for path, comment in ((spec, "#"), (settings, "#"), (spec.with_name("double.wgsl"), "//")):
        text = f"{path.read_text()}\n{comment} café… and more".replace("\n", "\r\n")
        path.write_bytes(text.encode(encoding))
    assert validate(spec, "sim") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backend = ['sim']", "unknown key `backend`; did you mean `backends`"),
        ("backends = 'sim'", "must be a list, each item one of sim"),
        ("cases = 0", "`cases` is 0"),
        ("version = 2", "upgrade shaderkit"),
        ("paths = [", "not valid TOML"),
        ("[[known_failures]]\nkernel = 'a'", "needs a `reason`"),
    ],
)
def test_wrong_settings_are_named(project, text, message):
    project.write("shaderkit.toml", text)
    with pytest.raises(sk.ShaderkitError, match=f"shaderkit.toml.*{message}"):
        load_settings()


def test_settings_come_from_the_nearest_folder_that_has_any(project):
    project.write("pyproject.toml", "[tool.shaderkit]\npaths = ['gpu']")
    project.write("gpu/pyproject.toml", "[project]\ndependencies = ['shaderkit']")
    assert load_settings(project.root / "gpu").paths == (project.root / "gpu",)
