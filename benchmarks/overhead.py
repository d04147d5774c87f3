"""How long shaderkit itself takes, as ratios measured in one run.

Run from the top of the checkout: python benchmarks/overhead.py [NAME...]
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit.backends.environments import environments
from shaderkit.backends.registry import REGISTRY

HERE = Path(__file__).resolve().parent
LIBRARY = HERE.parent / "shaders"
SHADERKIT = str(Path(sys.executable).with_name("shaderkit"))
SPEC = """\
import shaderkit as sk

def spec(case, n):
    x = case.random((n,))
    y = case.output((n,))
    case.dispatch(groups=-(-n // 64), bind={"x": x, "y": y, "n": n})
    case.expect(y, lambda x: 2 * x + 1, x)
"""
REGISTRATION = """
sk.kernel("scale.wgsl", name="scale{0}", shapes={{"n": sk.dim(1, 2000)}}, preamble="// {0}")(spec)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak of the largest process."""


def cost(*command: object, repeats: int = 3, **variables: str) -> Cost:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env={**os.environ, **variables}, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def project(kernels: int) -> Path:
    folder = Path(f"{kernels}-kernels")
    folder.mkdir(exist_ok=True)
    shutil.copy(HERE / "overhead" / "scale.wgsl", folder)
    (folder / "scale_spec.py").write_text(SPEC + "".join(map(REGISTRATION.format, range(kernels))))
    return folder


def validate(folder: Path, backends: Sequence[str], *more: object, repeats: int = 3) -> Cost:
    flags = [flag for backend in backends for flag in ("-b", backend)]
    return cost(SHADERKIT, "validate", folder, "-j", 1, *flags, *more, repeats=repeats)


def row(what: str, ours: float, other: float, most: float, unit: str = "s") -> None:
    ratio = f"{ours / other:.2f} (at most {most:g})"
    print(f"{what:52} {ours:8.2f} / {other:7.2f} {unit:2} = {ratio}", flush=True)


def cases() -> None:
    folder = project(1)
    # The hand-written loop gets the driver that shaderkit would choose.
    driver = environments(REGISTRY["wgpu"], None)[0]
    libraries = [each[0] for each in driver.libraries if Path(each[0]).is_absolute()]
    by_hand = cost(
        sys.executable,
        HERE / "overhead" / "by_hand.py",
        LD_PRELOAD=" ".join(libraries),
        **driver.variables,
    )
    one = validate(folder, ["wgpu"], "--cases", 1000)
    three = validate(folder, ["wgpu", "vulkan", "opengl"], "--cases", 1000)
    many = validate(folder, ["wgpu"], "--cases", 10_000, repeats=1)
    row("1,000 cases on wgpu / a hand-written loop", one.seconds, by_hand.seconds, 1.5)
    row("three backends / one", three.seconds, one.seconds, 2)
    row("memory for 10,000 cases / 1,000", many.megabytes, one.megabytes, 1.1, "MB")


def kernels() -> None:
    few, many = (validate(project(count), ["wgpu", "sim"]) for count in (5, 50))
    row("50 kernels / 5", many.seconds, few.seconds, 10)


def compiling() -> None:
    command = (SHADERKIT, "compile", LIBRARY, "-o", "out")
    cold = cost(*command, repeats=1, SHADERKIT_CACHE=str(Path("empty").absolute()))
    warm = cost(*command, SHADERKIT_CACHE=str(Path("empty").absolute()))
    row("compile of the unchanged library / cold", warm.seconds, cold.seconds, 0.1)


def starting() -> None:
    ours, bare = (
        cost(SHADERKIT, "--help", repeats=21),
        cost(sys.executable, "-c", "pass", repeats=21),
    )
    row(
        "--help / python -c pass (or under 150 ms)", ours.seconds * 1e3, bare.seconds * 1e3, 5, "ms"
    )


def changed() -> None:
    def selecting(count: int) -> float:
        """No kernel is touched, so each must be cleared of every change."""
        root = Path(f"{count}-changes").absolute()
        for number in range(count):
            folder = root / "shaders" / str(number)
            folder.mkdir(parents=True)
            shutil.copy(HERE / "overhead" / "scale.wgsl", folder)
            (folder / "scale_spec.py").write_text(SPEC + REGISTRATION.format(number))
        git = ["git", "-c", "user.name=-", "-c", "user.email=-"]
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "kernels"]):
            subprocess.run([*git, *step], cwd=root, check=True)
        for number in range(count):
            (root / f"other{number}.{('wgsl', 'cpp')[number % 2]}").write_text(f"// a {number}")
        with contextlib.chdir(root):
            return cost(SHADERKIT, "validate", "-b", "sim", "--changed", "HEAD", repeats=1).seconds

    row("--changed, 500 kernels and files / 100", selecting(500), selecting(100), 5)


def library() -> None:
    def cold(*arguments: object) -> float:
        """With an empty compile cache, and Mesa's own turned off."""
        caches = {"SHADERKIT_CACHE": tempfile.mkdtemp(dir="."), "MESA_SHADER_CACHE_DISABLE": "1"}
        return cost(SHADERKIT, "validate", LIBRARY, *arguments, repeats=1, **caches).seconds

    print(f"the library on every backend: {cold():.0f} s (at most 180)", flush=True)
    print(f"the library on sim: {cold('-b', 'sim'):.0f} s (at most 90)", flush=True)
    for kernel in ("softmax", "attention_decode_f16", "mamba3_step"):
        print(f"{kernel} on every backend: {cold('-k', kernel):.1f} s (at most 20)", flush=True)


BENCHMARKS: dict[str, Callable[[], None]] = {
    each.__name__: each for each in (cases, kernels, compiling, starting, changed, library)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SHADERKIT_CACHE"] = str(Path("cache").absolute())
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()
