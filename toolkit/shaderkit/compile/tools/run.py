"""One run of a compiler on files in a scratch folder, remembered in the cache."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shaderkit.compile.tools import cache
from shaderkit.compile.tools.versions import slang_library, version_of
from shaderkit.errors import ToolError
from shaderkit.system import cause_of_death
from shaderkit.toolchain import packages, programs, timeout
from shaderkit.toolchain.children import Child
from shaderkit.toolchain.folders import scratch

_VERDICTS = {"glslang": (0, 1, 2, 3), "naga": (0, 1, 0xFF, 0xFFFFFFFF)}
"""Exit statuses that judge the input. Any other is a crash. Windows keeps all 32 bits of a -1."""
_FUNCTION_END = b"\x38\0\1\0"
_PACKAGES = {"slang": "slangpy", "dawn": '"shaderkit[dawn]"'}


class CompilerCrashError(ToolError):
    """A compiler ended with no verdict on its input."""


class PartialOutputError(ToolError):
    """SPIR-V does not end with a function."""


class UnavailableError(ToolError):
    """A compiler that comes as a library is not installed, or does not load."""


@dataclass(frozen=True)
class ToolOutput:
    ok: bool
    log: str
    output: bytes = b""


def run(
    tool: str, arguments: Sequence[str], inputs: Mapping[str, bytes], output: str = ""
) -> ToolOutput:
    """`inputs` and `output` are names in the tool's working folder."""
    key = cache.digest([tool, arguments, output], inputs)
    if entry := cache.load(key):
        (ok, log), files = entry
        return ToolOutput(ok, log, files["output"])
    try:
        with scratch() as folder:
            answer = _run_in(folder, tool, arguments, inputs, output)
    except OSError as error:
        raise ToolError(f"{tool} has no room for its temporary files: {error}") from None
    cache.store(key, [tool], [answer.ok, answer.log], {"output": answer.output})
    return answer


def _run_in(
    folder: Path, tool: str, arguments: Sequence[str], inputs: Mapping[str, bytes], output: str
) -> ToolOutput:
    for name, data in inputs.items():
        (folder / name).write_bytes(data)
    if tool in _SERVERS:
        ok, log = _SERVERS[tool].ask(folder, arguments)
    else:
        ok, log = _run_program(tool, folder, arguments)
    log = log.replace("\r\n", "\n")
    for prefix in (folder.resolve(), folder):
        log = log.replace(f"{prefix.as_posix()}/", "").replace(f"{prefix}{os.sep}", "")
    if "No space left on device" in log or "Failed to open file" in log:
        raise ToolError(f"{tool} could not write its output: {log.strip().splitlines()[-1]}")
    if not (ok and output):
        return ToolOutput(ok, log)
    written = (folder / output).read_bytes() if (folder / output).exists() else b""
    if not written:
        raise ToolError(f"{tool} reported success but wrote nothing")
    if output.endswith(".spv") and not written.endswith(_FUNCTION_END):
        raise PartialOutputError(f"{tool} wrote only part of its output; is the disk full?")
    return ToolOutput(ok, log, written)


def _run_program(tool: str, folder: Path, arguments: Sequence[str]) -> tuple[bool, str]:
    done = programs.run(tool, arguments, cwd=folder)
    log = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode not in _VERDICTS.get(tool, (0, 1)) or (done.returncode and not log.strip()):
        raise _crash(tool, done.returncode, log)
    return done.returncode == 0, log


def _crash(tool: str, status: int, log: str) -> CompilerCrashError:
    cause = f"signal {-status}" if status < 0 else cause_of_death(status) or f"exit status {status}"
    said = " ".join(line for line in log.strip().splitlines() if "RUST_BACKTRACE" not in line)
    return CompilerCrashError(f"{tool} crashed ({cause})" + (f": {said[-300:]}" if said else ""))


class _Server:
    """A compiler that comes as a library, kept warm in a process that can hang or crash alone."""

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self._forget()
        atexit.register(self._stop)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._process: Child | None = None

    def ask(self, folder: Path, arguments: Sequence[str]) -> tuple[bool, str]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._stop()
                self._process = self._start()
            try:
                reply = self._exchange(self._process, [str(folder), list(arguments)])
            except BaseException:
                self._stop()
                raise
        if "broken" in reply:
            raise UnavailableError(f"{self._tool} could not be started: {reply['broken']}")
        return bool(reply["ok"]), str(reply["log"])

    def _start(self) -> Child:
        if version_of(self._tool) is None:
            remedy = packages.remedy(_PACKAGES[self._tool])
            raise UnavailableError(f"{self._tool} is not installed. {remedy}")
        script = Path(__file__).with_name("server.py")
        return Child(
            [sys.executable, "-P", str(script), self._tool, str(slang_library())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def _exchange(self, process: Child, request: list[object]) -> dict[str, object]:
        assert process.stdin is not None and process.stdout is not None
        line = b""
        with timeout.applied().watching(self._tool, process), suppress(OSError):
            process.stdin.write(f"{json.dumps(request)}\n".encode())
            process.stdin.flush()
            line = process.stdout.readline()
        if not line.endswith(b"\n"):
            raise _crash(self._tool, process.wait(), "")
        return dict(json.loads(line))

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.stop()


_SERVERS = {tool: _Server(tool) for tool in _PACKAGES}
