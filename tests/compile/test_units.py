"""`compile_units`: names, the reflection, --check, and care for what is already there."""

import json

import numpy as np
import psutil
import pytest

import shaderkit as sk
from shaderkit.compile import Unit, build, compile_units

SCALE = """
    #version 450
    layout(local_size_x = TILE) in;
    layout(constant_id = 4) const float FACTOR = 2.0;
    layout(set = 1, binding = 2) buffer Y { float y[]; };
    layout(push_constant) uniform Push { uint count; vec2 shift; } push;
    void main() { y[push.count] = FACTOR + push.shift.x; }"""
EMPTY = "@compute @workgroup_size(1) fn NAME() {}"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def scale(write):
    return write("scale.comp", SCALE, defines={"TILE": 8})


def compiled(units, targets, out, check=False):
    return [each.result for each in compile_units(units, targets, out, check=check)]


def listing(out):
    return sorted(path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file())


def test_files_and_reflection(scale, out):
    targets = ["wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl"]
    assert {r.status for r in compiled([Unit("scale", scale)], targets, out)} == {"pass"}
    suffixes = ["hlsl", "json", "main.glsl", "metal", "naga.wgsl", "spv", "wgsl"]
    assert listing(out) == [f"scale.{suffix}" for suffix in suffixes]
    reflection = json.loads((out / "scale.json").read_text())
    assert (reflection["schema"], reflection["source"]) == (1, "scale.comp")
    spirv, wgsl, glsl, msl = (reflection["targets"][t] for t in ("spirv", "wgsl", "glsl", "msl"))
    assert (spirv["validated"], msl["validated"]) == (True, False)
    assert glsl["entry_points"][0]["workgroup_size"] == [8, 1, 1]
    assert [m["offset"] for m in spirv["resources"][1]["layout"]["members"]] == [0, 8]
    places = [
        [(s["kind"], s.get("set"), s.get("binding")) for r in t["resources"] for s in r["slots"]]
        for t in (spirv, wgsl, glsl)
    ]
    assert places == [
        [("storage", 1, 2), ("push", None, None)],
        [("storage", 1, 2), ("uniform", 0, 0)],
        [("storage", 0, 0), ("uniform", 0, 0)],
    ]
    assert [t["constants"][0]["fixed"] for t in (spirv, wgsl, glsl)] == [False, False, True]


def test_same_input_same_bytes(write, tmp_path, monkeypatch):
    text = "RWStructuredBuffer<int> y; [numthreads(1, 1, 1)] void main() { y[0] = 1; }"
    contents = []
    for place in ("a", "b/deeper"):
        monkeypatch.setenv("SHADERKIT_CACHE", str(tmp_path / place / "cache"))
        out = tmp_path / place / "out"
        compiled([Unit("k", write(f"{place}/k.slang", text))], ["wgsl", "spirv", "glsl"], out)
        contents.append({name: (out / name).read_bytes() for name in listing(out)})
    assert len(contents[0]) == 4
    assert contents[0] == contents[1]


def test_only_code_of_its_own_gets_files_of_its_own(scale, out):
    units = [Unit("s", scale, {"TILE": 8}, {"FACTOR": f}, {}, ["main"]) for f in (0.5, 3.0, 3.0)]
    assert len(compiled(units, ["spirv", "glsl"], out)) == 3
    code = [name for name in listing(out) if not name.endswith(".json")]
    assert code == [
        "s-TILE_8-FACTOR_0.5.main.glsl",
        "s-TILE_8-FACTOR_3.0.main.glsl",
        "s-TILE_8.spv",
    ]


def test_sources_of_one_name_stay_apart(write, scale, out):
    units = [Unit("sub/scale", scale), Unit("sub/scale", write("scale.wgsl", EMPTY))]
    compiled(units, ["spirv"], out)
    assert listing(out)[1::2] == ["sub/scale-comp.spv", "sub/scale-wgsl.spv"]
    assert {result.status for result in compiled(units, ["spirv"], out, check=True)} == {"pass"}


@pytest.mark.parametrize(("target", "file"), [("spirv", "s.spv"), ("wgsl-naga", "s.naga.wgsl")])
@pytest.mark.parametrize("language", ["comp", "wgsl"])
def test_a_bare_source_s_constants_reach_the_code(write, out, language, target, file):
    texts = {
        "comp": "layout(constant_id = 0) const int N = 1; layout(binding = 0) buffer Y { int y; };"
        "layout(local_size_x = 1) in; void main() { y = N; }",
        "wgsl": "override N = 1; @group(0) @binding(0) var<storage, read_write> y: i32;"
        "@compute @workgroup_size(1) fn main() { y = N; }",
    }
    unit = Unit("s", write(f"s.{language}", texts[language]), constants={"N": -7, "TYPO": 1})
    (result,) = compiled([unit], [target], out)
    assert result.warnings == ("it declares no constant TYPO",)
    assert sk.run_kernel(out / file, groups=1, bind={(0, 0): np.zeros(1, np.int32)})[0, 0] == -7


def test_check(write, scale, out):
    def check(source, target="glsl"):
        (result,) = compiled([Unit("s", source)], [target], out, check=True)
        return result.reason or result.status

    assert "s.main.glsl is missing" in check(scale)
    assert not out.exists()
    compiled([Unit("s", scale)], ["glsl"], out)
    compiled([Unit("s", scale)], ["spirv"], out)
    assert (check(scale), check(scale, "spirv")) == ("pass", "pass")
    assert "s.main.glsl is stale" in check(write("scale.comp", SCALE, defines={"TILE": 4}))
    code = out / "s.main.glsl"
    code.write_bytes(code.read_bytes().replace(b"\n", b"\r\n"))
    assert check(scale) == "pass"
    (out / "s.json").write_text("[]")
    assert "s.json is stale" in check(scale)


def test_a_renamed_entry_point_leaves_no_file_behind(write, out):
    for name in ("old", "fresh"):
        compiled([Unit("k", write("k.wgsl", EMPTY, defines={"NAME": name}))], ["glsl"], out)
    assert listing(out) == ["k.fresh.glsl", "k.json"]


def test_one_bad_file_does_not_stop_the_rest(write, scale, out):
    half = "enable f16; var<private> h: f16; @compute @workgroup_size(1) fn main() { h *= h; }"
    sources = [
        write("bad.wgsl", b"\n\nfn ("),
        write("half.wgsl", half),
        write("what.txt", "?"),
        scale,
    ]
    results = compiled([Unit(source.path.stem, source) for source in sources], ["glsl"], out)
    assert [result.status for result in results] == ["fail", "skip", "error", "pass"]
    assert [(finding.kind, finding.line) for finding in results[0].findings] == [("compile", 3)]


def test_no_source_is_overwritten(write, scale, tmp_path):
    own, sibling = write("k.wgsl", EMPTY), write("scale.wgsl", "// by hand")
    (tmp_path / "link").symlink_to(tmp_path)
    results = compiled([Unit("k", own), Unit("scale", scale)], ["wgsl"], tmp_path / "link")
    assert [result.status for result in results] == ["error", "error"]
    assert (own.path.read_text(), sibling.path.read_text()) == (EMPTY, "// by hand")


@pytest.mark.parametrize("name", ["s.wgsl", "s.json"])
def test_nothing_is_overwritten_that_compile_did_not_write(write, scale, out, name):
    own = write(f"out/{name}", "// by hand").path
    (result,) = compiled([Unit("s", scale)], ["wgsl"], out)
    assert (result.status, own.read_text(), listing(out)) == ("error", "// by hand", [name])


def test_a_folder_that_cannot_be_written(scale, out):
    out.write_text("a file")
    (result,) = compiled([Unit("s", scale)], ["spirv"], out)
    assert (result.status, "cannot be written" in result.reason) == ("error", True)


def test_other_processes_give_the_same_code_and_errors(write, tmp_path, monkeypatch):
    monkeypatch.setattr("shaderkit.compile.export.batch.processors", lambda: 3)
    monkeypatch.setenv("SHADERKIT_CACHE", str(tmp_path / "parallel"))
    sources = [
        write("scale.comp", SCALE, defines={"TILE": tile}) for tile in (1, 2, 3, "x", "y", "z")
    ]
    many = [Unit(f"s{n}", source) for n, source in enumerate(sources)]
    results = compiled(many, ["wgsl-naga"], tmp_path / "out")
    assert [result.findings[0].line for result in results[3:]] == [2, 2, 2]
    assert not [child for child in psutil.Process().children() if "serve()" in str(child.cmdline())]
    monkeypatch.setenv("SHADERKIT_CACHE", str(tmp_path / "serial"))
    for n, source in enumerate(sources[:3]):
        expected = build(source, "wgsl-naga").files[".naga.wgsl"]
        assert (tmp_path / f"out/s{n}.naga.wgsl").read_bytes() == expected


@pytest.mark.parametrize("target", ["wgsl", "spirv"])
def test_the_reflection_has_the_default_that_the_code_has(scale, out, target):
    compiled([Unit("scale", scale, constants={"FACTOR": 3})], [target], out)
    (constant,) = json.loads((out / "scale.json").read_text())["targets"][target]["constants"]
    assert (constant["fixed"], constant["default"]) == (False, 3)


def test_a_variant_s_name_depends_on_its_value_alone(write, out):
    text = """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() { y[0] = y[1] OP y[2]; }"""
    for order in ("+*", "*+"):
        units = [Unit("k", write("k.wgsl", text, defines={"OP": op}), {"OP": op}) for op in order]
        assert {r.status for r in compiled(units, ["wgsl"], out, check=order == "*+")} == {"pass"}
    assert len(list(out.glob("*.wgsl"))) == 2
