"""The code behind a user's class, read once when a run starts. The run is made and named from this text alone."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from pydantic import BaseModel

from rankshift_assets.engine.content import file_digest
from rankshift_assets.engine.libraries import minor_versions, versions
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.syntax import meaning
from rankshift_assets.learners.own_imports import imported_from

INSTALLED = {"site-packages", "dist-packages"}
# Code that uses one of these can import what no import statement names.
HIDDEN_IMPORTS = {"import_module", "__import__", "resolve_name", "spec_from_file_location"}
# A patch release of these changes no number. Any other package counts by its exact version.
STEADY = {"numpy", "pandas", "scipy"}


class OwnCode(BaseModel):
    import_path: str
    folder: Path
    files: dict[str, str]
    """The text of each module that the class can reach and that is not installed, by its path."""
    roots: dict[str, str]
    packages: dict[str, str]
    """The versions of the installed packages that those modules import."""
    digest: str
    """Of what the modules do, whatever their wording and wherever they lie."""


@functools.cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _places(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or ()) or [spec.origin or ""]


def _is_installed(spec: ModuleSpec) -> bool:
    return any(INSTALLED & set(Path(place).parts) for place in _places(spec))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """The full names of what is imported, inside functions too. Some are of attributes, and not of modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _hides_imports(tree: ast.Module) -> bool:
    return any(getattr(node, "attr", getattr(node, "id", None)) in HIDDEN_IMPORTS for node in ast.walk(tree))


class _Search:
    """Follows import statements from module to module, and runs none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        self.roots: dict[str, str] = {}
        self.installed: set[str] = set()
        self.meanings: dict[str, str] = {}

    def _top_level(self, name: str) -> ModuleSpec | None:
        """The study's folder comes after what is installed, and before any other place."""
        if not name or name in sys.stdlib_module_names or name in ("rankshift_assets", "__main__"):
            return None
        elsewhere = importlib.util.find_spec(name)
        if elsewhere and _is_installed(elsewhere):
            self.installed.add(name)
            return None
        beside = PathFinder.find_spec(name, [str(self.folder)])
        # A folder without __init__.py is a package only where nothing else has its name.
        spec = beside if beside and (beside.origin or not elsewhere) else elsewhere
        if spec:
            self.roots.setdefault(name, str(Path(_places(spec)[0]).parent))
        return spec

    def follow(self, name: str) -> None:
        first, *rest = name.split(".")
        spec, so_far = self._top_level(first), first
        while spec:
            self._read(so_far, spec)
            if not rest or spec.submodule_search_locations is None:
                break
            inside, word = list(spec.submodule_search_locations), rest.pop(0)
            if word == "*":
                self._follow_all(inside, f"{so_far}.")
            spec, so_far = PathFinder.find_spec(word, inside), f"{so_far}.{word}"

    def _follow_all(self, folders: list[str], prefix: str = "") -> None:
        for module in pkgutil.iter_modules(folders, prefix):
            self.follow(f"{module.name}.*" if module.ispkg else module.name)

    def _read(self, name: str, spec: ModuleSpec) -> None:
        if spec.origin is None or name in self.meanings:
            return
        self.meanings[name] = file_digest(path := Path(spec.origin))
        if path.suffix != ".py":
            return
        # A module that cannot be parsed is reported if it is imported.
        with contextlib.suppress(SyntaxError, ValueError):
            text = self.files.setdefault(spec.origin, importlib.util.decode_source(path.read_bytes()))
            tree = ast.parse(text)
            self.meanings[name] = digest(meaning(tree))
            package = name if spec.submodule_search_locations else name.rpartition(".")[0]
            for imported in _imports(tree, package):
                self.follow(imported)
            if _hides_imports(tree):
                self._follow_all([str(self.folder)])


def _installed_digest(name: str) -> str:
    """Of an installed package's record of its Python files: one's own package is often installed anew as 0.1."""
    records = [metadata.distribution(each).read_text("RECORD") or "" for each in _distributions().get(name, ())]
    return digest(sorted(line for record in records for line in record.splitlines() if ".py," in line))


def capture(import_path: str, folder: Path) -> OwnCode:
    importlib.invalidate_caches()
    module, search = import_path.partition(":")[0], _Search(folder)
    search.follow(module)
    if search.files:
        # A module may add to sys.path as it is imported, so the search is made again with that path.
        with imported_from(dict(search.files), dict(search.roots), folder), contextlib.suppress(Exception):
            pkgutil.resolve_name(import_path)
            search.meanings.clear()
            search.follow(module)
    if (package := module.partition(".")[0]) in search.installed:
        search.meanings[package] = _installed_digest(package)
    needed = {each for name in search.installed for each in _distributions().get(name, ())}
    return OwnCode(
        import_path=import_path,
        folder=folder,
        files=search.files,
        roots=search.roots,
        packages=versions(sorted(needed - STEADY)) | minor_versions(sorted(needed & STEADY)),
        digest=digest(search.meanings),
    )
