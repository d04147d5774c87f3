"""The command and its reports."""

from shaderkit.model.result import PipelineStatistics, Result
from shaderkit.report import html, json_format, line_profile


def test_the_reports_hold_the_counts_and_say_what_they_are(project):
    project.kernel(body="y[i] = x[i * 8u % n];")
    run = project.run("profile", "--shape", "n=4096", env={"VK_DRIVER_FILES": "none.json"})
    (result,) = run.results
    assert (run.code, result["shape"], result["pipelines"]) == (0, {"n": 4096}, [])
    store = next(each for each in result["lines"] if each["line"] == 9)
    counts = [store[key] for key in ("executions", "bank_conflicts", "sectors_needed_share")]
    assert (store["file"], counts) == ("shaders/double/double.wgsl", [32, None, 8 / 36])
    page = html.render(json_format.load(project.root.parent / "report.json"))
    for text in (run.out, page):
        for said in ("simulated 16 of 64 workgroups", "not times", "x[i * 8u % n]", "every 32"):
            assert said in text
    run = project.run("profile", "--shape", "m=1")
    assert (run.code, run.out) == (2, "error: --shape m=1 fits no kernel: double takes n\n")


def test_of_a_drivers_statistics_the_registers_and_memory_are_shown():
    radv = {
        "VGPRs": 8,
        "Spilled VGPRs": 0,
        "Code size": 340,
        "LDS size": 4608,
        "Pre-Sched VGPRs": 5,
    }
    nvidia = {"Register Count": 16, "Binary Size": 9, "Local Memory Size": 1200}
    pipelines = PipelineStatistics("a", radv), PipelineStatistics("b", nvidia)
    assert line_profile.pipelines(Result("k", "pass", pipelines=pipelines)) == [
        "driver, for a: VGPRs 8, Spilled VGPRs 0, LDS size 4,608",
        "driver, for b: Register Count 16, Local Memory Size 1,200",
    ]
