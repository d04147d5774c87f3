"""The cache is never stale and never in the way, and a broken compiler is only an error."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from shaderkit.compile import build
from shaderkit.compile.parallel import Translators
from shaderkit.compile.tools import cache as entries
from shaderkit.errors import ToolError
from shaderkit.spirv import binary, graph
from shaderkit.toolchain import programs
from shaderkit.toolchain.timeout import CompilerTimeout

KERNEL = """
    #include "value.wgsl"
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(1) fn main() { y[0] = VALUE + EXTRA; }"""
BUILD = """
import sys
from pathlib import Path
from shaderkit.compile import build
from shaderkit.errors import ShaderkitError
from shaderkit.model.source import Source
try:
    source = Source(Path(sys.argv[1]), {"EXTRA": 1})
    print(build(source, sys.argv[2], features=frozenset(sys.argv[3:]) or None).key)
except ShaderkitError as error:
    print(type(error).__name__, error)
print(*(name for name in ("numpy", "shaderkit.compile.routes") if name in sys.modules))
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERKIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def source(write):
    write("one/value.wgsl", "const VALUE = 41u;")
    return write("one/k.wgsl", KERNEL, defines={"EXTRA": 1})


def elsewhere(path, *arguments, tools=None):
    """Builds in a new process, which sees only the programs in `tools`, if given."""
    hidden = {"PATH": str(tools), "SHADERKIT_TOOLS": str(tools)} if tools else {}
    command = [sys.executable, "-c", BUILD, str(path), *arguments]
    done = subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)
    assert not done.stderr
    return done.stdout.splitlines()


def tools_with_naga(folder, script):
    """The real compilers, with a naga that runs this shell script."""
    folder.mkdir()
    for name in ("glslang", "spirv-val", "spirv-opt"):
        (folder / name).symlink_to(programs.require(name).path)
    version = f'[ "$1" = --version ] && echo ${{VERSION:-{programs.NAGA_VERSION}}} && exit'
    (folder / "naga").write_text(f"#!/bin/sh\n{version}\n{script}\n")
    (folder / "naga").chmod(stat.S_IRWXU)
    return folder


def test_a_hit_loads_no_pass_and_no_numpy(source):
    assert elsewhere(source.path, "glsl") == [build(source, "glsl").key, "shaderkit.compile.routes"]
    assert elsewhere(source.path, "glsl") == [build(source, "glsl").key, ""]


def test_a_changed_include_or_define_is_never_stale(source, write):
    keys = [build(source, "spirv").key]
    before = (source.path.parent / "value.wgsl").stat()
    changed = write("one/value.wgsl", "const VALUE = 42u;").path
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
    keys.append(build(source, "spirv").key)
    keys.append(build(write("one/k.wgsl", KERNEL, defines={"EXTRA": 5}), "spirv").key)
    assert len(set(keys)) == 3


@pytest.mark.parametrize("use", ["EXTRA", "OTHER", "JOIN(EX, TRA)", "EX\\\nTRA"])
def test_a_define_counts_however_it_is_reached(write, use):
    paste = "#define JOIN(a, b) a##b\n" * ("JOIN" in use)
    text = f"#version 450\n{paste}layout(binding = 0) buffer Y {{ int y; }};\n"
    text += f"void main() {{ y = {use}; }}"
    defines = (
        {"EXTRA": value} | ({"OTHER": "EXTRA"} if use == "OTHER" else {}) for value in (1, 2)
    )
    assert len({build(write("k.comp", text, defines=each), "spirv").key for each in defines}) == 2


def test_a_define_that_nothing_mentions_costs_no_compile(source, write, cache):
    build(source, "spirv")
    entries = sorted(cache.rglob("*"))
    build(write("one/k.wgsl", KERNEL, defines={"EXTRA": 1, "FOR_THE_SPEC": 2}), "spirv")
    assert sorted(cache.rglob("*")) == entries


def test_another_version_of_a_tool_is_asked_again(source, tmp_path, monkeypatch):
    key = build(source, "spirv").key
    tools = tools_with_naga(tmp_path / "bin", "echo 'error: asked again' >&2; exit 1")
    assert elsewhere(source.path, "spirv", tools=tools)[0] == key
    monkeypatch.setenv("VERSION", "30.0.99")
    assert "asked again" in elsewhere(source.path, "spirv", tools=tools)[0]


def test_a_copy_serves_another_checkout_on_a_host_with_no_compilers(
    source, cache, tmp_path, monkeypatch
):
    key = build(source, "glsl").key
    build(source, "sim")
    moved = shutil.move(source.path.parent, tmp_path / "two") / "k.wgsl"
    monkeypatch.setenv("SHADERKIT_CACHE", str(shutil.move(cache, tmp_path / "copy")))
    nothing = tmp_path / "nothing"
    assert elsewhere(moved, "glsl", tools=nothing)[0] == key
    assert elsewhere(moved, "glsl", "f64", tools=nothing)[0] == key  # for another device too
    assert "naga is not installed" in elsewhere(moved, "msl", tools=nothing)[0]
    module = binary.read(build(type(source)(moved, source.defines), "sim").files[".spv"])
    assert {inst.location.file for inst in graph.body(module) if inst.location} == {str(moved)}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-9] + b"x" + data[-8:]],
)
def test_damaged_entries_are_made_anew(source, cache, damage):
    expected = build(source, "glsl")
    entries = {path: path.read_bytes() for path in cache.rglob("*") if path.is_file()}
    for path, data in entries.items():
        path.write_bytes(damage(data))
    assert build(source, "glsl") == expected
    assert {path: path.read_bytes() for path in entries} == entries


def test_a_cache_that_cannot_be_written(source, cache):
    cache.write_text("a file, where a folder should be")
    assert build(source, "spirv").entry_points[0].name == "main"


def test_threads_agree(source):
    with ThreadPoolExecutor(6) as pool:
        artifacts = list(pool.map(build, [source] * 6, ["wgsl", "glsl"] * 3))
    assert artifacts == artifacts[:2] * 3


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "echo 'thread main panicked' >&2; exit 101",
            "naga crashed (exit status 101): thread main",
        ),
        ("kill -9 $$", "naga crashed (signal 9)"),
        ("echo half > out.spv", "PartialOutputError naga wrote only part of its output"),
        ("exit 0", "ToolError naga reported success but wrote nothing"),
    ],
)
def test_a_broken_compiler_is_an_error_that_is_not_remembered(source, tmp_path, script, message):
    assert (
        message
        in elsewhere(source.path, "spirv", tools=tools_with_naga(tmp_path / "bin", script))[0]
    )
    assert build(source, "spirv").files


def test_slang_is_stopped_when_it_hangs_and_then_started_again(write):
    text = """
        RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(1, 1, 1)] void main() {
            [ForceUnroll] for (uint i = 0; i < N; i++) [ForceUnroll] for (uint j = 0; j < N; j++)
                y[i] += y[j];
        }"""
    with (
        CompilerTimeout(5).applied(),
        pytest.raises(ToolError, match="slang did not finish within 5 s"),
    ):
        build(write("k.slang", text, defines={"N": 1000}), "spirv")
    assert build(write("k.slang", text, defines={"N": 1}), "spirv").files


def test_wgsl_is_unchecked_until_dawn_loads(write, tmp_path, needs_dawn):
    text = "@compute @workgroup_size(1) fn main() { let a = 1u; _ = a * a >> 2u; }"
    path = write("k.wgsl", text).path
    write("broken/wgpudawn/__init__.py", "raise ImportError('no library')")
    command = [
        sys.executable,
        "-m",
        "shaderkit",
        "compile",
        path,
        "-t",
        "wgsl",
        "-o",
        tmp_path / "out",
    ]
    hidden = os.environ | {"PYTHONPATH": str(tmp_path / "broken")}
    assert "unchecked" in subprocess.run(command, env=hidden, capture_output=True, text=True).stdout
    assert (
        json.loads((tmp_path / "out/k.json").read_text())["targets"]["wgsl"]["validated"] is False
    )
    assert "Dawn: mixing" in elsewhere(path, "wgsl")[0]


def test_the_least_recently_used_entries_go_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERKIT_CACHE_MB", "1")
    keys = [entries.digest(number, {}) for number in range(60)]
    (tmp_path / "cache" / "ab").mkdir(parents=True)
    (other := tmp_path / "cache" / "ab" / "notes.txt").write_text("mine")
    for key in keys:
        entries.store(key, [], None, {"code": bytes(50_000)})
        assert entries.load(keys[0])
    assert not entries.load(keys[1])
    assert entries.load(keys[-1])
    assert 800_000 < sum(each.stat().st_size for each in tmp_path.glob("cache/*/*")) <= 1_000_000
    assert other.read_text() == "mine"


def test_a_cache_limit_that_is_no_number_is_named(project):
    project.kernel()
    run = project.run("validate", "-b", "sim", env={"SHADERKIT_CACHE_MB": "2G"})
    assert run.code == 2
    assert "SHADERKIT_CACHE_MB is '2G'" in run.out


def test_a_compiling_process_that_misses_its_interrupt_is_not_waited_for():
    translators = Translators()
    process = translators._process()
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    translators.close()
    assert process.returncode == -signal.SIGKILL
