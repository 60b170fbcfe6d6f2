"""Imports a user's modules from text that was read earlier, and keeps each study's modules apart.

Python imports a module once a process, by its name. That would give a second study the first one's `my_models`, and a
long-lived worker the code of yesterday.
"""

import importlib.abc
import importlib.machinery
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, ModuleType

from rankshift_assets.engine.results import digest


class _FromText(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self.text = text

    def get_code(self, _: str | None) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)

    def get_source(self, _: str | None) -> str:
        return self.text


class _Modules(importlib.abc.MetaPathFinder):
    """The modules of one state of the user's files."""

    def __init__(self, files: Mapping[str, str], roots: Mapping[str, str], folder: Path) -> None:
        self.files = files
        self.roots = roots
        self.names = set(roots)
        self.imported: dict[str, ModuleType] = {}
        self.before: list[str] = []
        self.after = [str(folder)]
        """With `before`, what stands around `sys.path` while the modules are in use. They may add to both."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, [self.roots[name]] if name in self.roots else path)
        if spec and spec.origin and spec.origin in self.files:
            spec.loader = _FromText(name, spec.origin, self.files[spec.origin])
            self.names.add(name.partition(".")[0])
            return spec
        return spec if name in self.roots else None

    def unload(self) -> dict[str, ModuleType]:
        """Remove from the process all modules that have one of these names."""
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in self.names}


_KNOWN: dict[str, _Modules] = {}
_LOCK = threading.RLock()


@contextmanager
def imported_from(
    files: Mapping[str, str], roots: Mapping[str, str], folder: Path, state: str | None = ""
) -> Iterator[None]:
    """Import a user's modules from `files`, the text of each path. `roots` has each top-level module's folder.

    The modules are imported once for each `state`. With None they are imported anew, and not kept.
    """
    with _LOCK:
        modules = _Modules(files, roots, folder)
        if state is not None:
            modules = _KNOWN.setdefault(digest([files, roots, folder, state]), modules)
        others = modules.unload()
        path = list(sys.path)
        sys.modules.update(modules.imported)
        sys.path[:] = [*modules.before, *path, *modules.after]
        sys.meta_path.insert(0, modules)
        try:
            yield
        finally:
            sys.meta_path.remove(modules)
            first = next((at for at, entry in enumerate(sys.path) if entry in path), 0)
            modules.before = sys.path[:first]
            modules.after = [entry for entry in sys.path[first:] if entry not in path]
            sys.path[:] = path
            modules.imported = modules.unload()
            sys.modules.update(others)
