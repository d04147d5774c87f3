"""A worker process: opens one backend, then answers calls until its parent goes."""

import contextlib
import ctypes
import gc
import importlib
import sys
from typing import Any

from shaderkit import system
from shaderkit.backends import compiling
from shaderkit.backends.channel import Channel
from shaderkit.backends.environments import Environment
from shaderkit.backends.registry import REGISTRY
from shaderkit.errors import CrashError, ShaderkitError, ToolError


def main() -> None:
    (name,) = sys.argv[1:]
    system.dump_no_core()
    channel = Channel(system.parents_socket())
    try:
        engine = _open(name, channel.receive())
    except Exception as error:
        channel.send(error if isinstance(error, ToolError) else ToolError(_cause(error)))
        return
    channel.send(engine.device)
    compiling.listeners.append(channel.send)
    gc.freeze()  # the drivers' bindings are large, and need not be scanned at every collection
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            artifacts, method, job = channel.receive()
            try:
                for artifact in artifacts:
                    engine.load(artifact)
                answer = getattr(engine, method)(job)
            except CrashError as error:
                sys.exit(f"the device was lost: {error}")
            except ShaderkitError as error:
                answer = error
            except Exception as error:
                answer = ToolError(f"the {name} backend failed: {_cause(error)}")
            channel.send(answer)


def _open(name: str, environment: Environment) -> Any:
    for alternatives in environment.libraries:
        for library in alternatives:
            with contextlib.suppress(OSError):
                ctypes.CDLL(library)
                break
        else:
            raise ToolError(f"{alternatives[0]} is not installed")
    module = importlib.import_module(f"shaderkit.backends.{REGISTRY[name].module}")
    return module.open_engine(name, environment.wanted)


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip()


if __name__ == "__main__":
    main()
