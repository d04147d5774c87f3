"""The process that hosts Slang or Dawn: a line of JSON in, a line of JSON out.

It runs as a script and imports nothing of shaderkit, so that it starts quickly.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Compiler = Callable[[list[str]], tuple[bool, str]]


def _slang(path: str) -> Compiler:
    """Takes slangc's arguments, the last of them the output."""
    library = ctypes.CDLL(path)
    handle = ctypes.c_void_p

    def call(name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(library, name)
        function.restype = result
        return function(*arguments)

    session = handle(call("spCreateSession", handle, None))

    def compile_with(arguments: list[str]) -> tuple[bool, str]:
        request = handle(call("spCreateCompileRequest", handle, session))
        words = (ctypes.c_char_p * len(arguments))(*map(str.encode, arguments))
        status = call("spProcessCommandLineArguments", ctypes.c_int, request, words, len(words))
        if status >= 0:
            status = call("spCompile", ctypes.c_int, request)
        log = call("spGetDiagnosticOutput", ctypes.c_char_p, request) or b""
        if status >= 0:
            size = ctypes.c_size_t()
            code = call("spGetCompileRequestCode", handle, request, ctypes.byref(size))
            Path(arguments[-1]).write_bytes(ctypes.string_at(code, size.value) if code else b"")
        call("spDestroyCompileRequest", None, request)
        return status >= 0, log.decode(errors="replace")

    def compile_without_optimizer(arguments: list[str]) -> tuple[bool, str]:
        # A session looks for spirv-opt once, and fails if it is absent, though -O0 never calls it.
        ok, log = compile_with(arguments)
        return compile_with(arguments) if "failed to load downstream" in log else (ok, log)

    return compile_without_optimizer


def _dawn() -> Compiler:
    """Takes the name of a WGSL file. Dawn's null backend needs no GPU and no driver."""
    os.environ["WGPU_BACKEND_TYPE"] = "Null"
    import wgpudawn

    adapter = wgpudawn.gpu.request_adapter_sync()
    features = [name for name in ("subgroups", "shader-f16") if name in adapter.features]
    device = adapter.request_device_sync(required_features=features)

    def check(arguments: list[str]) -> tuple[bool, str]:
        try:
            device.create_shader_module(code=Path(arguments[0]).read_text("utf-8"))
        except wgpudawn.GPUError as error:
            return False, str(error)
        return True, ""

    return check


def _serve(tool: str, library: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    home = Path(sys.executable).parent
    compiler: Compiler | None = None
    for line in sys.stdin:
        folder, arguments = json.loads(line)
        try:
            compiler = compiler or (_slang(library) if tool == "slang" else _dawn())
        except Exception as error:
            reply: dict[str, object] = {"broken": str(error)}
        else:
            os.chdir(folder)
            reply = dict(zip(("ok", "log"), compiler(arguments), strict=True))
            os.chdir(home)
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
