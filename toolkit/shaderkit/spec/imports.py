"""What a spec can import: the project's folder and its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from shaderkit.settings import settings_file_in
from shaderkit.spec import supervision


class ImportScope:
    """Keeps one folder's modules apart, so that two folders may each have a `helpers.py`."""

    def __init__(self, root: Path, folder: Path, timeout: supervision.SpecTimeout) -> None:
        # A spec named from outside its project still sees that project.
        own = (each for each in (folder, *folder.parents) if settings_file_in(each))
        self.root = root
        self.folders = tuple(dict.fromkeys((folder, root, next(own, root))))
        self.supervision = supervision.Supervision(timeout)
        self._modules: dict[str, ModuleType] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        path, no_bytecode = sys.path[:], sys.dont_write_bytecode
        displaced = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        sys.modules.update(self._modules)
        before = set(sys.modules)
        sys.path[:0] = map(str, self.folders)
        # Bytecode is matched by size and whole seconds, so a quick edit would go unseen.
        sys.dont_write_bytecode = True
        token = supervision.ACTIVE.set(self.supervision)
        try:
            yield
        finally:
            supervision.ACTIVE.reset(token)
            sys.path[:], sys.dont_write_bytecode = path, no_bytecode
            new = sys.modules.keys() - before
            self._modules.update({n: sys.modules[n] for n in new if self._is_local(n)})
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(displaced)

    def _is_local(self, name: str) -> bool:
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top), "__spec__", None)
        if spec is None or top == "shaderkit":
            return False
        places = spec.submodule_search_locations or [spec.origin or ""]
        return any(Path(place).parent in self.folders for place in places)
