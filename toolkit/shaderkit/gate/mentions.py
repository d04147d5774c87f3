"""Which of many files a text names, in a time that does not grow with their number."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

_WORD = re.compile(r"[\w-]+")


class Mentions:
    def __init__(self, names: Iterable[tuple[str, Path]], read: Callable[[Path], str]) -> None:
        """`names`: each file, with what a text would call it. Of namesakes, the first counts."""
        self._read = read
        self._files: dict[str, Path] = {}
        for name, file in names:
            self._files.setdefault(name, file)
        uses = Counter(word for name in self._files for word in _WORD.findall(name))
        self._by_rarest_word: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._files:
            rarest = min(_WORD.findall(name), key=uses.__getitem__, default="")
            self._by_rarest_word[rarest].append(name)
        self.within = cache(self._within)

    def _within(self, reader: Path) -> list[Path]:
        text = self._read(reader) if self._files else ""
        words = {"", *_WORD.findall(text)}
        return [
            self._files[name]
            for word in words
            for name in self._by_rarest_word.get(word, ())
            if name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)
        ]
