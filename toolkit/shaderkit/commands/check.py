"""`shaderkit check`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.commands.sources import SourceFlags, shaders_among
from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.gate import git, known
from shaderkit.model.names import SOURCE_SUFFIXES
from shaderkit.model.result import Report, Result
from shaderkit.model.source import Number, Source
from shaderkit.paths import absolute, files_under
from shaderkit.settings import Settings
from shaderkit.toolchain.timeout import CompilerTimeout
from shaderkit.validate.bare import tokens
from shaderkit.validate.bare.shader import BareShader, check_shader

_UNCHECKED = (
    "the launches were made up, so accesses to buffers and the values computed went unchecked; "
    "`shaderkit new` drafts the specs that check those"
)


@dataclass(frozen=True)
class CheckArguments:
    paths: Sequence[Path]
    defines: Mapping[str, str]
    include: Sequence[Path]
    preamble: Path | None
    constants: Mapping[str, Number]
    seed: int
    jobs: int | None
    replay: str | None
    changed: str | None

    @property
    def flags(self) -> SourceFlags:
        return SourceFlags(self.defines, self.include, self.preamble)


def check(arguments: CheckArguments, settings: Settings, listener: Listener) -> Report:
    builder = ReportBuilder("check", listener)
    token = None if arguments.replay is None else tokens.decode(arguments.replay)
    seed = token.seed if token else arguments.seed
    files = [f for f in _files(arguments, settings) if not token or f.name == token.file]
    sources = [arguments.flags.applied(Source(path)) for path in files]
    included = {
        path for each in sources for path in compiler.dependencies(each) if path != each.path
    }
    if arguments.changed is not None:
        sources = _touched(sources, arguments.changed, arguments.preamble, settings, builder)
    constants = {int(k) if k.isdecimal() else k: v for k, v in arguments.constants.items()}
    profiles = settings.load_profiles()
    shaders = [
        BareShader(
            each,
            constants,
            profiles,
            seed,
            _command(each, arguments, settings),
            token,
            each.path in included,
        )
        for each in sources
    ]
    listener.begin(len(shaders), None, {})
    with Pool() as pool, Scheduler(arguments.jobs, pool, listener) as scheduler:
        steps = scheduler.map(_task(each, settings.timeout) for each in shaders)
        builder.gather([known.with_known_failures(r, settings) for r in step] for step in steps)
    if not token:
        builder.warn_of_known_failures(settings, has_every_kernel=arguments.changed is None)
    if token and not builder.results and not builder.interrupted:
        raise UsageError(f"--replay is for `{token.entry}` in {token.file}, which is not here")
    if any(result.cases for result in builder.results):
        builder.notes.append(_UNCHECKED)
    is_idle = all(result.status == "skip" for result in builder.results)
    # A change to a header of nothing, or to no shader at all, is no reason to fail.
    if is_idle and (builder.results or arguments.changed is None):
        builder.problems.append("nothing was checked")
    builder.notes += _unused_constants(arguments.constants, sources)
    return builder.report(compiler.tool_versions(), seed)


def _files(arguments: CheckArguments, settings: Settings) -> list[Path]:
    """A file that is named, or that no other includes, gets a result even if it is no shader."""
    given = list(map(absolute, selection.paths_or_default(arguments.paths, settings)))
    files: list[Path] = []
    for path in given:
        if path.is_dir():
            out = settings.out.absolute()
            inside = [
                f for f in files_under(path) if out not in f.parents or out in (path, *path.parents)
            ]
            files += sorted(chain(*shaders_among(inside, arguments.flags)))
        elif path.suffix.lower() in SOURCE_SUFFIXES:
            files.append(path)
        else:
            hint = (
                "`shaderkit validate` runs specs"
                if path.suffix == ".py"
                else f"those end in {', '.join(SOURCE_SUFFIXES)}"
            )
            raise UsageError(f"{shown(path)} is no shader; {hint}")
    if not files:
        raise UsageError(f"no shader found in {', '.join(map(shown, given))}")
    return list(dict.fromkeys(files))


def _touched(
    sources: list[Source],
    ref: str,
    preamble: Path | None,
    settings: Settings,
    builder: ReportBuilder,
) -> list[Source]:
    from shaderkit.gate import changed  # it loads what specs need, which is slow

    files = git.changed_files(settings.root, ref)
    reason_for = changed.reasons_to_check(files, settings, preamble)
    reasons = [(each, reason_for(each)) for each in sources]
    for source, reason in reasons:
        if reason:
            builder.note(f"selected {shown(source.path)}: {reason}")
    if not any(reason for _, reason in reasons):
        builder.note(f"no shader is touched by the changes since {ref}")
    return [source for source, reason in reasons if reason]


def _command(source: Source, arguments: CheckArguments, settings: Settings) -> list[str]:
    path = shown(source.path)
    options = [
        *(("-D", f"{name}={value}") for name, value in arguments.defines.items()),
        *(("-I", shown(absolute(folder))) for folder in arguments.include),
        *(("--preamble", shown(absolute(file))) for file in [arguments.preamble] if file),
        *(("--constant", f"{name}={value}") for name, value in arguments.constants.items()),
        *(("--profile", name) for name in settings.profiles),
    ]
    return ["shaderkit", "check", f"./{path}" if path.startswith("-") else path, *chain(*options)]


def _task(shader: BareShader, timeout: float) -> Task[tuple[BareShader, float], list[Result]]:
    path = shader.source.path
    return Task(
        _check,
        (shader, timeout),
        shown(path),
        lambda reason: [shader.result("error", reason=reason)],
        path.stat().st_size if path.is_file() else 0,
    )


def _check(item: tuple[BareShader, float], _: Pool, status: Callable[[str], None]) -> list[Result]:
    shader, timeout = item
    with CompilerTimeout(timeout).applied():
        return list(check_shader(shader, status))


def _unused_constants(constants: Mapping[str, Number], sources: list[Source]) -> Iterator[str]:
    texts = [each for each in sources if each.path.suffix.lower() != ".spv"]
    for name in (name for name in constants if not name.isdecimal() and texts == sources):
        if sources and not any(name in compiler.words(each) for each in sources):
            yield f"--constant {name}: no shader has a constant of that name"
