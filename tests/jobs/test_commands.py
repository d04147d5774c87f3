"""`-j` changes nothing but the time."""

import json

SIM = ("-b", "sim", "--seed", 5, "--cases", 6)
RARELY_WRONG = "y[i] = select(2.0, 3.0, n > 40u + V) * x[i];"


def test_reports_output_and_saved_failures_are_the_same_for_any_number_of_jobs(project):
    # Hypothesis would draw this module's literals, but only in a process that has loaded it.
    project.write("literals.py", f"SIZES = {list(range(101, 4000, 7))}")
    project.kernel("a_imports", before="import literals; print('n is', n)")
    wide = '{"n": st.integers(1, 4000), **{f"m{i}": st.integers(0, 9999) for i in range(9)}}'
    project.kernel("b_draws", shapes=wide, before="print(rest)")
    project.kernel("c_wrong", RARELY_WRONG, options='variants={"V": [0, 100, 5000]}')
    project.kernel("d_broken", before="1 / 0")
    saved = project.root / "shaderkit-failures.json"

    def run(jobs):
        done = project.run("validate", *SIM, "-j", jobs)
        failures = saved.read_text()
        saved.unlink()
        return done.code, done.out, done.report, failures

    alone = run(1)
    assert [each["status"] for each in alone[2]["results"]] == [
        *("pass", "pass", "fail", "fail", "pass", "error")
    ]
    assert run(3) == alone


def test_fail_fast_leaves_no_trace_of_a_later_variant_that_ended_first(project):
    waits = "import os, time\n    while not os.path.exists('c began'): time.sleep(0.01)"
    project.kernel("a_wrong", "y[i] = x[i];", before=waits)
    project.kernel("b_wrong", "y[i] = x[i];")
    project.kernel("c_endless", before="open('c began', 'w')\n    while True: pass")
    run = project.run("validate", *SIM, "--fail-fast", "-j", 2)
    assert (run.code, [each["kernel"] for each in run.results]) == (1, ["a_wrong"])
    saved = json.loads((project.root / "shaderkit-failures.json").read_text())
    assert {each["kernel"] for each in saved["failures"]} == {"a_wrong"}


def test_a_spec_that_takes_its_process_down_is_an_error_and_the_rest_still_run(project):
    project.kernel("a_exits", before="import os; os._exit(7)")
    project.kernel("b_fine")
    for command, flags in (("validate", SIM), ("mutate", ("--mutants", 2))):
        run = project.run(command, *flags, "-j", 2)
        assert (run.code, [each["status"] for each in run.results]) == (2, ["error", "pass"])
        assert run.results[0]["reason"] == "the process that ran it exited (7)"


def test_a_spec_with_enums_and_its_own_use_of_stdout_runs_in_another_process(project):
    spec = project.kernel(
        body="y[i] = 2.0 * x[i] + f32(MODE);",
        shapes='{"n": st.sampled_from(Size)}',
        options='variants={"MODE": list(Mode)}',
        before='logging.warning("planned %s", case.variant["MODE"].name)',
    )
    head = """import enum, logging, sys
sys.stdout.reconfigure(line_buffering=True)
logging.basicConfig(stream=sys.stdout)
Mode, Size = enum.IntEnum("Mode", {"RIGHT": 0, "WRONG": 1}), enum.IntEnum("Size", {"ODD": 3})
"""
    spec.write_text(head + spec.read_text())
    run = project.run("validate", "-b", "sim", "--cases", 2, "-j", 2)
    assert [(each["variant"], each["status"]) for each in run.results] == [
        ({"MODE": 0}, "pass"),
        ({"MODE": 1}, "fail"),
    ]
    assert run.findings[0]["shape"] == {"n": 3}
    assert run.out.index("planned RIGHT") < run.out.index("planned WRONG")
