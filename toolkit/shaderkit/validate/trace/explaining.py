"""The story of one element of a case, with what was printed on the way."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from shaderkit.compile import dependencies
from shaderkit.errors import UsageError
from shaderkit.excerpts import line_text
from shaderkit.files import shown
from shaderkit.model.buffer import Buffer, whole
from shaderkit.model.job import Launch
from shaderkit.model.result import Explanation, Printed, StoryLine
from shaderkit.model.trace import Trace, Watch
from shaderkit.run import guards
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.liveness import unused_accesses
from shaderkit.validate.check.elements import element, first
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.compare import number
from shaderkit.validate.oracle.differences import earlier_values
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.trace.element import trace_element

_MOST_LINES, _MOST_UNUSED, _MOST_NAMES = 120, 5, 64
_WIDEST = 200
_ELEMENT = re.compile(r"(.+?)\s*(?:\[\s*(-?\d+(?:\s*,\s*-?\d+)*)\s*\])?")
_WATCH = re.compile(r"(.+):(\d+):(.+)")
_BUILTINS = {
    "sv_dispatchthreadid": "GlobalInvocationId",
    "sv_groupid": "WorkgroupId",
    "sv_groupindex": "LocalInvocationIndex",
    "sv_groupthreadid": "LocalInvocationId",
}


def explanation_of(
    run: Readback, oracle: Oracle, at: str | None, prints: Sequence[str], prints_all: bool
) -> Explanation:
    """Raises `UsageError` for an element, line or name that is not there."""
    buffer, index = _named_element(run, at) if at else _worst_element(run)
    watches = tuple(_watch(run, text) for text in prints)
    trace, _ = trace_element(run, buffer, index, watches, prints_all)
    if builtins := {each: new for each in watches if (new := _as_builtin(each, trace))}:
        watches = tuple(builtins.get(each, each) for each in watches)
        trace, _ = trace_element(run, buffer, index, watches, prints_all)
    for watch in () if trace.is_cut else watches:
        _require_known(watch, trace)
    expected = expected_values(run, oracle).get(buffer)
    story = trace.story[-_MOST_LINES:]
    return Explanation(
        element(run.prepared.name(buffer), index or ()),
        _got(run, buffer, index, trace),
        None if expected is None or index is None else number(expected[index]),
        tuple(map(_with_text, (*story, *islice(_unused(run, story), _MOST_UNUSED)))),
        tuple(_as_asked(each, builtins) for each in trace.printed),
        tuple(_cuts(trace, len(story))),
    )


def _unused(run: Readback, story: Sequence[StoryLine]) -> Iterator[StoryLine]:
    """Accesses that ran for nothing, as where a store was forgotten or the wrong name was used."""
    told = {(each.file, each.line) for each in story}
    untold = (run.outcome.executed.reached if run.outcome.executed else set()) - told
    launched = {step.entry for step in run.prepared.job.steps if isinstance(step, Launch)}
    for artifact in run.prepared.artifacts:
        editor = Editor(binary.read(artifact.files[".spv"]))
        unused = unused_accesses(editor)
        for entry in (each for each in editor.module.entry_points if each.args[2] in launched):
            functions = graph.reachable(editor.module, entry.args[1])
            places = {inst.location for each in functions for inst in each.instructions()}
            for file, line in sorted({(at.file, at.line) for at in unused & places} & untold):
                untold -= {(file, line)}
                yield StoryLine(entry.args[2], file, line, "", ("nothing uses what it computes",))


def _got(run: Readback, buffer: Buffer, index: tuple[int, ...] | None, trace: Trace) -> str:
    if not run.outcome.finished:
        return "nothing, as the run was stopped"
    if index is None:
        return "values that fail a check; `--at` tells of one"
    value = number(run.read(buffer)[index])
    if trace.store:
        return value
    closest = f"; the closest store is to {trace.nearest.text}" if trace.nearest else ""
    return f"{value if buffer.role == 'state' else 'nothing'} (it was never written{closest})"


def expected_values(run: Readback, oracle: Oracle) -> dict[Buffer, np.ndarray]:
    known = oracle.plan.expectations if run.outcome.finished else oracle.fixed
    by_spec = {
        buffer: values
        for each in known
        for buffer, values in zip(
            each.buffers, oracle.answer(each, run.read).reference.expected, strict=True
        )
    }
    if any(wrong.expectation for wrong in run.wrong_elements.values()):
        return by_spec
    return by_spec | earlier_values(run)


def _cuts(trace: Trace, lines_shown: int) -> Iterator[str]:
    if trace.is_cut:
        yield "the case is too long to record; replay a smaller one"
    if left_out := len(trace.story) - lines_shown:
        yield f"the story was cut: its first {left_out:,} lines are not shown"
    if trace.unprinted:
        yield f"the printing was cut: {trace.unprinted:,} more lines are not shown"


def _with_text(line: StoryLine) -> StoryLine:
    text = line_text(line.file, line.line).strip()[:_WIDEST]
    return replace(line, file=shown(line.file), text=text)


def _results(run: Readback) -> list[Buffer]:
    """What is compared comes first."""
    own = (each for each in run.plan.buffers if each.role != "input")
    return [each for each in dict.fromkeys((*run.plan.compared, *own)) if each.size]


def _worst_element(run: Readback) -> tuple[Buffer, tuple[int, ...] | None]:
    """A check names none, so it is all of its buffer."""
    for wrong in run.wrong_elements.values():
        if wrong.index is not None and wrong.expected is not None:
            return wrong.buffer, wrong.index
    if not (results := _results(run)):
        raise UsageError("this case has no element to explain: all its outputs are empty")
    for buffer in (each for each in results if each.role == "output" and run.outcome.finished):
        unwritten = guards.still_poisoned(run.read(buffer), second=False)
        if (unwritten := unwritten & guards.compared_parts(run.plan).get(buffer, True)).any():
            return buffer, first(unwritten)
    for wrong in run.wrong_elements.values():
        return wrong.buffer, None
    return results[0], (0,) * len(results[0].shape)


def _named_element(run: Readback, text: str) -> tuple[Buffer, tuple[int, ...]]:
    """One index into a buffer of several axes counts through all of them, as a shader's does."""
    buffers = [each for buffer in _results(run) for each in (buffer, whole(buffer))]
    by_name = {run.prepared.name(each): each for each in reversed(buffers)}
    parsed = _ELEMENT.fullmatch(text.strip())
    if parsed and (buffer := by_name.get(parsed[1])):
        index = tuple(map(int, parsed[2].split(","))) if parsed[2] else (0,) * (buffer.size == 1)
        shape = (buffer.size,) if len(index) == 1 else buffer.shape
        if len(index) == len(shape) and all(-n <= i < n for i, n in zip(index, shape, strict=True)):
            flat = np.ravel_multi_index(index, shape, mode="wrap")
            return buffer, tuple(map(int, np.unravel_index(flat, buffer.shape)))
    there = _listed(f"{name} of shape {list(each.shape)}" for name, each in by_name.items())
    raise UsageError(f"--at {text} is no element of this case, which has {there}")


def _watch(run: Readback, text: str) -> Watch:
    if not (parsed := _WATCH.fullmatch(text)):
        raise UsageError(f"--print {text} must look like softmax.wgsl:17:sum")
    given = Path(parsed[1])
    paths = (path for source in run.runner.sources.values() for path in dependencies(source))
    files = list(dict.fromkeys(path for path in paths if path.is_file()))
    fitting = [each for each in files if each.resolve() == given.resolve()] or [
        each for each in files if each.parts[-len(given.parts) :] == given.parts
    ]
    if len(fitting) != 1:
        raise UsageError(f"--print {text}: the kernel's files are {_listed(map(shown, files))}")
    return Watch((str(fitting[0]), int(parsed[2])), parsed[3].strip())


def _require_known(watch: Watch, trace: Trace) -> None:
    (file, line), name = watch
    if watch.place not in trace.names:
        lines = (str(number) for each, number in sorted(trace.names) if each == file)
        raise UsageError(
            f"--print: no code of {shown(file)}:{line} ran in this case; "
            f"the lines that did are {_listed(lines)}"
        )
    names, root = trace.names[watch.place], _root(name)
    if root not in names:
        there = sorted(set(map(_root, names)))
    elif name in names or ("[" in name and trace.unprinted):  # a later invocation may have it
        return
    else:
        there = sorted(each for each in names - {root} if _root(each) == root)
    if there or root not in names:
        raise UsageError(
            f"--print: `{name}` is not known at {shown(file)}:{line}; "
            f"these are: {_listed(there[:_MOST_NAMES])}{', …' * (len(there) > _MOST_NAMES)}"
        )


def _as_builtin(watch: Watch, trace: Trace) -> Watch | None:
    """Slang keeps no name of an entry point's parameter, but its semantic says what it is."""
    (file, line), root = watch.place, _root(watch.name)
    if root in trace.names.get(watch.place, [root]):
        return None
    for above in range(line, 0, -1):
        found = re.search(rf"\b{re.escape(root)}\s*:\s*(\w+)", line_text(file, above))
        if found and (builtin := _BUILTINS.get(found[1].lower())):
            return watch._replace(name=builtin + watch.name.removeprefix(root))
    return None


def _as_asked(printed: Printed, builtins: Mapping[Watch, Watch]) -> Printed:
    text = printed.text
    for asked, builtin in builtins.items():
        if asked.place == (printed.file, printed.line):
            text = text.replace(_root(builtin.name), _root(asked.name))
    return replace(printed, file=printed.file and shown(printed.file), text=text)


def _root(name: str) -> str:
    return re.split(r"[.\[]", name)[0]


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"
