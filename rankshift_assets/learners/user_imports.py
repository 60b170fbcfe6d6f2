"""Imports a user's modules from source text that was read earlier, and keeps each study's modules apart.

Python imports a module once in each process, and then finds it by name. A second study would thus get the first
study's `my_models`, and a long-lived worker would keep running code that has since been edited.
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


class _TextLoader(importlib.machinery.SourceFileLoader):
    """Loads a module from the given text, whatever its file holds now."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self.text = text

    def get_code(self, _: str | None) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)

    def get_source(self, _: str | None) -> str:
        return self.text


class _UserModules(importlib.abc.MetaPathFinder):
    """Finds one version of a user's modules for Python's import system, and keeps them between uses."""

    def __init__(self, files: Mapping[str, str], roots: Mapping[str, str], folder: Path) -> None:
        self.files = files
        self.roots = roots
        self.top_level_names = set(roots)
        self.imported: dict[str, ModuleType] = {}
        self.path_prefix: list[str] = []
        """The folders that the user's modules have put at the start of `sys.path`."""
        self.path_suffix = [str(folder)]
        """The study's folder, and the other folders that the user's modules have added to `sys.path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, [self.roots[name]] if name in self.roots else path)
        if spec and spec.origin and spec.origin in self.files:
            spec.loader = _TextLoader(name, spec.origin, self.files[spec.origin])
            self.top_level_names.add(name.partition(".")[0])
            return spec
        return spec if name in self.roots else None

    def unload(self) -> dict[str, ModuleType]:
        """Remove from `sys.modules`, and return, all modules whose top-level name is that of a user's module."""
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.top_level_names]
        return {name: sys.modules.pop(name) for name in names}


_MODULES_BY_VERSION: dict[str, _UserModules] = {}
_LOCK = threading.RLock()


@contextmanager
def imported_from(
    files: Mapping[str, str], roots: Mapping[str, str], folder: Path, data_version: str = ""
) -> Iterator[None]:
    """Within the block, import a user's modules from `files`, which holds the source text by path.

    `roots` holds the folder of each top-level module, and `folder` is added to `sys.path`. The imported modules are
    kept for later blocks with the same arguments, so a new `data_version` imports them again.
    """
    with _LOCK:
        version = digest([files, roots, folder, data_version])
        modules = _MODULES_BY_VERSION.setdefault(version, _UserModules(files, roots, folder))
        displaced_modules = modules.unload()
        original_path = list(sys.path)
        sys.modules.update(modules.imported)
        sys.path[:] = [*modules.path_prefix, *original_path, *modules.path_suffix]
        sys.meta_path.insert(0, modules)
        try:
            yield
        finally:
            sys.meta_path.remove(modules)
            original_start = next((index for index, entry in enumerate(sys.path) if entry in original_path), 0)
            modules.path_prefix = sys.path[:original_start]
            modules.path_suffix = [entry for entry in sys.path[original_start:] if entry not in original_path]
            sys.path[:] = original_path
            modules.imported = modules.unload()
            sys.modules.update(displaced_modules)
