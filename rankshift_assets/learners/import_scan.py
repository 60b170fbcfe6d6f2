"""Finds the modules and the installed packages that a user's class imports, by following its import statements."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.libraries import minor_versions, versions
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.syntax import normalised_ast
from rankshift_assets.learners.user_code import UserCode
from rankshift_assets.learners.user_imports import imported_from

DYNAMIC_IMPORTS = {"import_module", "__import__", "resolve_name", "spec_from_file_location"}
"""Functions with which code can import a module that no import statement names."""
COUNTED_BY_MINOR_VERSION = {"numpy", "pandas", "scipy"}
"""Packages whose patch releases change no result. Upgrading any other package, however little, refits the class."""
INSTALLATION_FOLDERS = {"site-packages", "dist-packages"}


@functools.cache
def _distributions_by_module() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _locations(spec: ModuleSpec) -> list[str]:
    """Return the folders of a package, or the file of a plain module."""
    return list(spec.submodule_search_locations or ()) or [spec.origin or ""]


def _is_installed(spec: ModuleSpec) -> bool:
    return any(INSTALLATION_FOLDERS & set(Path(location).parts) for location in _locations(spec))


def _imported_names(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield the dotted name of every module or attribute that a module imports, also inside its functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _imports_dynamically(tree: ast.Module) -> bool:
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return not DYNAMIC_IMPORTS.isdisjoint(attributes | names)


class _ImportScanner:
    """Follows import statements from module to module without running any code, and records each module."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        self.roots: dict[str, str] = {}
        self.installed: set[str] = set()
        self.digests: dict[str, str] = {}

    def _find_top_level(self, name: str) -> ModuleSpec | None:
        """Return the user's top-level module of this name, or None if the module is installed or does not exist.

        An installed package wins over a module in the study's folder, which wins over the rest of `sys.path`.
        """
        if not name or name in sys.stdlib_module_names or name in ("rankshift_assets", "__main__"):
            return None
        spec = importlib.util.find_spec(name)
        if spec and _is_installed(spec):
            self.installed.add(name)
            return None
        in_study_folder = PathFinder.find_spec(name, [str(self.folder)])
        # A folder without __init__.py has no origin, and counts as a package only if no other module has its name.
        if in_study_folder and (in_study_folder.origin or not spec):
            spec = in_study_folder
        if spec:
            self.roots.setdefault(name, str(Path(_locations(spec)[0]).parent))
        return spec

    def follow(self, dotted_name: str) -> None:
        """Record each package and module along `dotted_name`, and all the modules that these import."""
        module, *remaining = dotted_name.split(".")
        spec = self._find_top_level(module)
        while spec:
            self._record(module, spec)
            if not remaining or spec.submodule_search_locations is None:
                break
            package_folders = list(spec.submodule_search_locations)
            child = remaining.pop(0)
            if child == "*":
                self._follow_all(package_folders, f"{module}.")
            spec = PathFinder.find_spec(child, package_folders)
            module = f"{module}.{child}"

    def _follow_all(self, folders: list[str], prefix: str = "") -> None:
        for module in pkgutil.iter_modules(folders, prefix):
            self.follow(f"{module.name}.*" if module.ispkg else module.name)

    def _record(self, name: str, spec: ModuleSpec) -> None:
        if spec.origin is None or name in self.digests:
            return
        path = Path(spec.origin)
        self.digests[name] = file_digest(path)
        if path.suffix != ".py":
            return
        # A syntax error is ignored here, because the user is told of it when the class is imported.
        with contextlib.suppress(SyntaxError, ValueError):
            text = self.files.setdefault(spec.origin, importlib.util.decode_source(path.read_bytes()))
            tree = ast.parse(text)
            self.digests[name] = digest(normalised_ast(tree))
            package = name if spec.submodule_search_locations else name.rpartition(".")[0]
            for imported in _imported_names(tree, package):
                self.follow(imported)
            if _imports_dynamically(tree):
                self._follow_all([str(self.folder)])


def _installed_digest(module: str) -> str:
    """Return a digest of the checksums that pip recorded for an installed package's files.

    The version would not do, because users often change and reinstall their own package under the same version.
    """
    lines = []
    for distribution in _distributions_by_module().get(module, ()):
        record = metadata.distribution(distribution).read_text("RECORD") or ""
        lines += [line for line in record.splitlines() if not re.search(r"^\.\./|\.dist-info/|\.pyc,", line)]
    return digest(sorted(lines))


def _package_versions(modules: set[str]) -> dict[str, str]:
    distributions = {name for module in modules for name in _distributions_by_module().get(module, ())}
    exact = versions(sorted(distributions - COUNTED_BY_MINOR_VERSION))
    return exact | minor_versions(sorted(distributions & COUNTED_BY_MINOR_VERSION))


def capture(import_path: str, folder: Path) -> UserCode:
    """Return the current code of the class at `import_path`, without its data files. `folder` is the study's."""
    importlib.invalidate_caches()
    module = import_path.partition(":")[0]
    scanner = _ImportScanner(folder)
    scanner.follow(module)
    if scanner.files:
        # Importing a module may add folders to sys.path, so the scan is repeated with the class imported.
        with imported_from(dict(scanner.files), dict(scanner.roots), folder), contextlib.suppress(Exception):
            pkgutil.resolve_name(import_path)
            scanner.digests.clear()
            scanner.follow(module)
    package = module.partition(".")[0]
    if package in scanner.installed:
        scanner.digests[package] = _installed_digest(package)
    return UserCode(
        import_path=import_path,
        folder=folder,
        files=scanner.files,
        roots=scanner.roots,
        packages=_package_versions(scanner.installed),
        digest=digest(scanner.digests),
    )
