"""An explanation, as lines of text and as remarks on its sources."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from shaderkit.model.result import Explanation, Printed, StoryLine
from shaderkit.report.annotated import AnnotatedSource, Annotation, annotate


def heading(explanation: Explanation) -> str:
    expected = f", expected {explanation.expected}" if explanation.expected else ""
    return f"{explanation.element}: got {explanation.got}{expected}"


def values(line: StoryLine) -> str:
    last = ", ".join(line.values)
    if line.first_values:
        return f"{line.times} times; first {', '.join(line.first_values)}; last {last}"
    return f"{line.times} times: {last}".removesuffix(": ") if line.times > 1 else last


def who(line: StoryLine) -> str:
    others = line.invocations - 1
    return line.invocation + f", and {others:,} more" * (others > 0)


def printed(each: Printed) -> str:
    place = f"{each.file}:{each.line}, " if each.line else ""
    return f"{place}{each.invocation}: {each.text}"


def lines(explanation: Explanation) -> Iterator[tuple[str, bool]]:
    """Each with whether it is the author's."""
    yield "", False
    yield heading(explanation), False
    width = max((len(str(line.line)) for line in explanation.story), default=0)
    for (entry, file), run in groupby(explanation.story, lambda line: (line.entry, line.file)):
        yield f"  {file}, in `{entry}`", False
        teller = None
        for line in run:
            yield f"    {line.line:{width}} | {line.text}", True
            said = [values(line), f"({who(line)})" if who(line) not in ("", teller) else ""]
            teller = who(line)
            if any(said):
                yield f"    {'':{width}} :   {'  '.join(filter(None, said))}", False
    if explanation.printed:
        yield "", False
    for each in explanation.printed:
        yield f"  {printed(each)}", False
    for cut in explanation.cuts:
        yield f"  {cut}", False


def sources(explanation: Explanation) -> list[AnnotatedSource]:
    notes: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for line in explanation.story:
        notes[line.file][line.line].append(f"{values(line)} ({who(line)})".removesuffix(" ()"))
    return [
        annotate(file, {n: Annotation("warn", notes=tuple(said)) for n, said in by_line.items()})
        for file, by_line in notes.items()
    ]
