"""A spec's own code can neither hang a run, move it, nor fill the memory."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import shaderkit as sk
from shaderkit.errors import SpecError
from shaderkit.spec import supervision
from support import validate

HANGS = """\
import signal, threading, time

def skip_ahead():
    left, interval = signal.getitimer(signal.ITIMER_REAL)
    assert 0 < left <= 77
    signal.setitimer(signal.ITIMER_REAL, 0.2, interval); print("waited")

def spin(*_):
    while skip_ahead() or all(True for _ in iter(int, 1)): pass

def sleep(*_):
    skip_ahead(); time.sleep(1000)

def wait(*_):
    skip_ahead(); threading.Event().wait()

def swallow(*_):
    try: skip_ahead(); time.sleep(1000)
    except BaseException: pass

def retry(*_):
    skip_ahead()
    while True:
        try: sleep_on()
        except: pass

def sleep_on():
    time.sleep(1000)
"""
LINES = {"spin": 9, "sleep": 12, "wait": 15, "swallow": 18, "retry": 28}
ONE = '{"n": st.just(1)}'
IMPATIENT = "from shaderkit.spec import supervision\nsupervision.LEAST_SECONDS = 0\n"


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("spin", {"before": "HANG()"}),
        ("sleep", {"expect": "case.expect(y, HANG, x)"}),
        ("wait", {"expect": "case.check(HANG, y)"}),
        ("swallow", {"expect": "case.check(HANG, y)"}),
        ("retry", {"expect": "case.expect(y, HANG, x)"}),
        ("sleep", {"options": "preprocess=HANG"}),
        ("sleep", {"shapes": '{"n": st.integers(1, 9).map(HANG)}'}),
    ],
)
def test_code_that_never_returns_is_an_error_at_its_line(project, capsys, name, parts):
    project.write("hangs.py", HANGS)
    project.write("shaderkit.toml", "timeout = 77")
    spec = project.kernel(**{k: v.replace("HANG", f"hangs.{name}") for k, v in parts.items()})
    spec.write_text("import hangs\n" + spec.read_text())
    result = validate(spec, "sim")
    assert result.status == "error"
    assert f"hangs.py:{LINES[name]}: still running after 77 s" in result.reason
    assert capsys.readouterr().out.count("waited") == 1


def test_a_hang_is_bounded_in_another_thread_too(project, monkeypatch):
    monkeypatch.setattr(supervision, "LEAST_SECONDS", 0)
    project.write("shaderkit.toml", "timeout = 0.5")
    spec = project.write("a_spec.py", "\nwhile True: pass")
    with ThreadPoolExecutor() as threads, pytest.raises(SpecError, match=r"py:2: still running"):
        threads.submit(validate, spec).result()


def test_a_file_that_never_loads_stops_no_other_and_is_waited_for_once(project):
    project.kernel("b", options="variants={'A': [1, 2]}")
    project.write("shaders/a/a_spec.py", IMPATIENT)
    stuck = "open('loads', 'a').write('.')\nsupervision.LEAST_SECONDS = 20\nwhile True: pass\n"
    project.write("shaders/a/b_spec.py", "from shaderkit.spec import supervision\n" + stuck)
    run = project.run("validate", "-b", "sim", "--cases", 1, "--timeout", 2, "-j", 2)
    assert [each["status"] for each in run.results] == ["error", "error", "pass", "pass"]
    assert "shaders/a/b_spec.py:4: still running after 2 s" in run.out
    assert Path("loads").read_text() == "."


def test_native_code_that_never_returns_ends_the_command_with_its_line(project):
    project.write("a_spec.py", IMPATIENT)
    project.write("b_spec.py", "import itertools\nall(itertools.repeat(True))\n")
    run = project.run("validate", ".", "-b", "sim", "--timeout", 0.5)
    assert run.code == 1
    assert 'b_spec.py", line 2' in run.out


def test_chdir_moves_only_the_specs_own_code(project):
    spec = project.kernel(
        before="assert os.path.exists('double.wgsl')",
        expect="case.expect(y, lambda x: os.chdir(os.curdir) or 3 * x, x)",
    )
    spec.write_text("import os\nos.chdir(os.path.dirname(__file__))\n" + spec.read_text())
    run = project.run("validate", "-b", "sim", "--cases", 2, "--junit", "out/report.xml")
    assert [each["file"] for each in run.findings] == ["shaders/double/double.wgsl"]
    assert Path("out/report.xml").is_file()
    validate(spec, "sim", cases=1)
    assert Path.cwd() == project.root


def peak_megabytes(spec):
    gc.disable()  # as good as off in the command, which collects seldom
    tracemalloc.start()
    try:
        result = validate(spec, "sim", cases=1)
        return tracemalloc.get_traced_memory()[1] >> 20, result
    finally:
        tracemalloc.stop()
        gc.enable()


def test_discarded_cases_keep_no_arrays(project):
    spec = project.kernel(
        shapes=ONE, before="large = np.empty(8 << 20, 'uint8'); case.assume(False)"
    )
    peak, result = peak_megabytes(spec)
    assert "every case was discarded" in result.reason
    assert peak < 100


def test_a_case_past_the_limit_is_refused_before_its_arrays_are_drawn(project):
    before = "a = case.random((1 << 14, 1 << 13)); case.state(a); case.output((1 << 27) + 1)"
    peak, result = peak_megabytes(project.kernel(shapes=ONE, before=before))
    assert "pass the limit of 1 GiB" in result.reason
    assert peak < 100


def test_a_large_case_within_the_limit_gets_its_real_values(project):
    sizes = (1 << 13, (1 << 13) + 1)
    before = f"a = case.random({sizes}, 'uint8'); case.assume(a.flags.c_contiguous)"
    (result,) = sk.validate_kernel(project.kernel(before=before), backends=["sim"], cases=1)
    assert result.status == "pass"
