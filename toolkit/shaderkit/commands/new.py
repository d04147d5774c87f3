"""`shaderkit new`: which shaders get a draft, and under which names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.messages import ShowStatus
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.commands.progress import Listener
from shaderkit.commands.sources import SourceFlags, has_entry_point, shaders_among
from shaderkit.errors import (
    CompileError,
    MissingMacrosError,
    NoEntryPointError,
    ShaderkitError,
    UnsupportedError,
)
from shaderkit.files import read_text, shown
from shaderkit.model.names import SPEC_SUFFIX
from shaderkit.model.source import Source
from shaderkit.paths import absolute, files_under, source_stem
from shaderkit.scaffold.project import create_new
from shaderkit.scaffold.spec import spec_text
from shaderkit.validate.bare.shader import BareShader, check_shader

_NO_SHADER = "it has no compute entry point"


@dataclass(frozen=True)
class Drafted:
    outcome: Literal["wrote", "kept", "skip", "error"]
    text: str
    warnings: Sequence[str] = ()


def write_drafts(
    paths: Sequence[Path], flags: SourceFlags, listener: Listener
) -> Iterator[Drafted]:
    """A file that is named must get its draft. Of a folder, what cannot have one is a skip."""
    named = [path for path in map(absolute, paths) if not path.is_dir()]
    files = [f for path in map(absolute, paths) if path.is_dir() for f in files_under(path)]
    found, others = shaders_among([f for f in dict.fromkeys(files) if f not in named], flags)
    yield from (Drafted("skip", f"{shown(path)}: {_NO_SHADER}") for path in others)
    specs = {f: read_text(f) for f in files if f.name.lower().endswith(SPEC_SUFFIX)}
    tasks = []
    for shader, (spec, name) in _names(list(dict.fromkeys([*named, *found]))).items():
        owners = [spec] * spec.exists() + [f for f in specs if _runs(f, specs[f], shader)]
        if shader in named and spec.exists():
            yield Drafted("error", f"{shown(spec)} exists already")
        elif owners and shader not in named:
            yield Drafted("kept", shown(owners[0]))
        else:
            write = partial(_write, flags, spec, name, shader in named)
            tasks.append(Task(write, shader, shown(shader), partial(_lost, shader)))
    with Pool() as pool, Scheduler(None, pool, listener) as scheduler:
        yield from scheduler.map(tasks)


def _runs(spec: Path, text: str, shader: Path) -> bool:
    """Goes by its text, since loading a spec runs it."""
    if not shader.is_relative_to(spec.parent):
        return False
    path = shader.relative_to(spec.parent).as_posix()
    return f'"{path}"' in text or f"'{path}'" in text


def _names(shaders: list[Path]) -> dict[Path, tuple[Path, str]]:
    """The spec and the kernel's name for each. Extensions and then folders tell twins apart."""
    stems = {path: source_stem(Path(path.name)) for path in shaders}
    twins = Counter((path.parent, stem) for path, stem in stems.items())
    for path, stem in stems.items():
        if twins[path.parent, stem] > 1:
            stems[path] = path.name.replace(".", "_")
    counts = Counter(stems.values())
    names = {
        p: f"{p.parent.name}_{stem}" if counts[stem] > 1 else stem for p, stem in stems.items()
    }
    seen = Counter[str]()
    for path, name in names.items():
        seen[name] += 1
        names[path] += f"_{seen[name]}" * (seen[name] > 1)
    return {path: (path.with_name(stems[path] + SPEC_SUFFIX), names[path]) for path in shaders}


def _lost(shader: Path, reason: str) -> Drafted:
    return Drafted("error", f"{shown(shader)}: {reason}")


def _avoided_faults(source: Source) -> list[str]:
    """A draft keeps to launches that have no fault, so it would pass over these."""
    return [
        f"{result.kernel}: the draft's launch may avoid the {finding.kind} at line {finding.line}, "
        "which `shaderkit check` shows"
        for result in check_shader(BareShader(source, {}, (), 0, ()), lambda _: None)
        for finding in result.findings[:1]
    ]


def _write(
    flags: SourceFlags, spec: Path, name: str, is_named: bool, shader: Path, _: Pool, __: ShowStatus
) -> Drafted:
    source = flags.applied(Source(shader))
    try:
        text, warnings = spec_text(source, name, flags.preamble and absolute(flags.preamble))
        warnings += [] if warnings else _avoided_faults(source)
        if not create_new(spec, text):
            return Drafted("error", f"{shown(spec)} exists already")
    except (MissingMacrosError, NoEntryPointError, UnsupportedError) as error:
        return Drafted("error" if is_named else "skip", str(error))
    except CompileError as error:
        if not has_entry_point(source):
            return Drafted("error" if is_named else "skip", f"{shown(shader)}: {_NO_SHADER}")
        hint = "If the shader takes macros or includes from its host, give them with -D and -I."
        return Drafted("error", f"{error}\n{hint}")
    except ShaderkitError as error:
        return Drafted("error", str(error))
    except OSError as error:
        return Drafted("error", f"{shown(spec)}: {error.strerror}")
    return Drafted("wrote", shown(spec), warnings)
