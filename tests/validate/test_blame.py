"""A finding blames the source, a translation or a driver only as far as the evidence goes."""

import shaderkit as sk
from shaderkit.compile.lower.manager import of_editor, of_rules
from shaderkit.report import wording
from shaderkit.spirv import graph


def divide_for_multiply(editor):
    for inst in graph.body(editor.module):
        inst.op = "FDiv" if inst.op == "FMul" else inst.op


def said(spec, backends, **options):
    """What each backend's findings say of the others."""
    results = sk.validate_kernel(spec, backends=backends, **{"cases": 4, "seed": 1, **options})
    return {r.backend: wording.agreement(r.findings[0]) for r in results if r.findings}


def test_a_wrong_pass_is_named_and_the_source_is_not_blamed(project, plant_pass):
    for target in ("sim", "spirv", "glsl"):
        plant_pass(target, of_editor("planted", divide_for_multiply))
    spec = project.kernel()

    texts = said(spec, ["sim", "vulkan", "opengl", "dawn"])
    assert list(texts) == ["sim", "vulkan", "opengl"]
    for text in texts.values():
        assert "own text passes on dawn, so suspect naga or the translation" in text
        assert "for sim" in text and "naga-to-spirv" in text and "planted" in text
        assert "the fault is in" not in text

    text = said(spec, ["sim", "wgpu"])["sim"]
    assert "the untouched source passes on wgpu, so the translation is suspect" in text

    for text in said(spec, ["sim", "vulkan"]).values():
        assert "none ran the source untouched" in text
        assert "planted" in text and "the fault is in" not in text


def test_a_source_that_fails_untouched_is_blamed(project):
    texts = said(project.kernel(body="y[i] = 3.0 * x[i];"), ["sim", "dawn"])
    verdict = "the untouched source fails on dawn, so the fault is in the source or its reference"
    assert texts == dict.fromkeys(["sim", "dawn"], f"all fail (sim, dawn); {verdict}")


def test_an_overrun_at_a_line_is_the_sources_even_where_it_passes_untouched(project):
    spec = project.kernel(body="y[i] = 2.0 * x[i] + min(abs(x[n]), 0.0);")
    (text,) = said(spec, ["sim", "dawn"]).values()
    assert "sim finds `out-of-bounds` at double.wgsl:9, which need not show elsewhere" in text
    assert "so suspect the source, and then naga" in text


def test_a_compiler_that_all_failing_runs_went_through_is_a_suspect(project):
    # 0.1 is a float, but glslang folds it as a double.
    shader = """#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Y { float y[]; };
        void main() { y[0] = float(double(y[0]) * 0.1lf == double(0.1)); }"""
    body = """
        y = case.state(np.ones(1, np.float32))
        case.dispatch(groups=1, bind={"y": y})
        case.expect(y, lambda: [0.0])"""
    spec = project.spec("k.comp", shader, body)
    text = said(spec, ["sim", "vulkan", "opengl"], cases=1)["sim"]
    assert "the author's own text passes on opengl, so suspect glslang" in text
    text = said(spec, ["sim", "vulkan"], cases=1)["sim"]
    assert text.endswith("or its reference, or else in glslang, which read it for all of them")


def test_a_fault_that_a_translation_made_is_not_the_sources(project, plant_pass):
    def overrun(code, inst):
        if inst.op == "UGreaterThanEqual":
            inst.op = "UGreaterThan"

    plant_pass("sim", of_rules("planted", overrun))
    plant_pass("spirv", of_editor("planted", divide_for_multiply))
    text = said(project.kernel(), ["sim", "vulkan", "dawn"])["sim"]
    assert "`out-of-bounds` at double.wgsl:9, but the author's own text passes on dawn" in text


def test_a_rewrite_that_passes_elsewhere_is_not_the_first_suspect(project):
    # This overflows on the simulator, and Mesa drops the conversions.
    spec = project.kernel(body="y[i] = 2e-9 * f32(f16(1e9 * x[i]));")
    shader = spec.with_name("double.wgsl")
    shader.write_text("enable f16;\n" + shader.read_text())
    text = said(spec, ["sim", "vulkan", "dawn"])["sim"]
    assert "the same rewrites pass on vulkan, so suspect something that the language" in text
    assert "the fault is in" not in text and "suspect the source" not in text


def test_a_fault_at_other_subgroup_sizes_is_no_mistranslation(project):
    body = "y[i] = 2.0 * x[i] + f32(size == 128u);"
    spec = project.kernel(body=body)
    shader = spec.with_name("double.wgsl")
    builtin = "fn main(@builtin(subgroup_size) size: u32, "
    shader.write_text("enable subgroups;\n" + shader.read_text().replace("fn main(", builtin))
    assert "relies on the subgroup size" in said(spec, ["sim", "vulkan"])["sim"]
