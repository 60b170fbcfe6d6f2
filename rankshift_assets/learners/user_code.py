"""The code behind a user's class, read once when a run starts. The run is made and named from this text alone."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import os
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType
from typing import Any, Self

from pydantic import BaseModel

from rankshift_assets.engine.files import file_digest
from rankshift_assets.engine.libraries import minor_versions, versions
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.syntax import normalised_ast
from rankshift_assets.learners import user_data
from rankshift_assets.learners.user_data import INSTALLED, DataFile, ReadLog
from rankshift_assets.learners.user_imports import imported_from
from rankshift_assets.sources.release import stamp

# Code that uses one of these can import what no import statement names.
DYNAMIC_IMPORTS = {"import_module", "__import__", "resolve_name", "spec_from_file_location"}
# A patch release of these changes no number. Any other package counts by its exact version.
COUNTED_BY_MINOR_VERSION = {"numpy", "pandas", "scipy"}
# These open files through Python, where each read is seen, unless the format is one of `NATIVE_SUFFIXES`.
READING_THROUGH_PYTHON = {"joblib", "matplotlib", "numpy", "pandas", "scikit-learn", "scipy", "torch"}


class UserCode(BaseModel):
    import_path: str
    folder: Path
    files: dict[str, str]
    """The text of each module that the class can reach and that is not installed, by its path."""
    roots: dict[str, str]
    packages: dict[str, str]
    """The versions of the installed packages that those modules import."""
    digest: str
    """A digest of what the modules do, whatever their wording and wherever they lie, and of the data files."""
    space_texts: list[str] = []
    """The hyperparameters' values that are text, and so may name a file."""
    data: list[DataFile] = []
    log: ReadLog | None = None
    """The log of the files that it opens. An exported class has none."""

    def _is_user_frame(self, frame: FrameType) -> bool:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if self.files:
            return frame.f_code.co_filename in self.files or package in self.roots
        return package == re.split("[.:]", self.import_path)[0] != "rankshift_assets"

    def _require_same_data(self, accesses: user_data.FileAccesses) -> None:
        if self.log is None:
            user_data.require_exported_data(self.data, self.folder, accesses.read.keys() - accesses.written)
            return
        known = {file.at(self.folder): file for file in self.data}
        changed = self.log.add(accesses, known, self.folder)
        if differing := [path for path, file in known.items() if not file.matches(path)]:
            written = self.log.load().written_at(self.folder)
            changed += [path for path in differing if path not in written]
        if changed:
            raise user_data.DataChanged(
                f"{changed[0]}, which {self.import_path} reads, changed while the study ran. Run it again."
            )

    @contextlib.contextmanager
    def running(self, *, afresh: bool = False) -> Iterator[None]:
        """Pin the modules and data files to those of the run's start. `afresh` imports the modules again."""
        accesses = user_data.FileAccesses(self._is_user_frame)
        self._require_same_data(accesses)
        # A module may keep what it has read, so other data get other modules.
        state = None if afresh else digest([self.digest, self.log, self.data])
        try:
            with imported_from(self.files, self.roots, self.folder, state), user_data.auditing(accesses):
                yield
        finally:
            self._require_same_data(accesses)

    def _paths_at_import(self) -> set[str]:
        """Import the class, which logs what that reads, and return the paths in its modules' and own variables."""
        values: list[Any] = []
        # A class that cannot be imported is reported when the algorithms are made.
        # A file that it reads may have changed since the last run, which `with_data` is about to find.
        with contextlib.suppress(Exception), self.running(afresh=True):
            values += vars(pkgutil.resolve_name(self.import_path)).values()
            for module in [module for name, module in sys.modules.items() if name.partition(".")[0] in self.roots]:
                values += [value for name, value in vars(module).items() if not name.startswith("__")]
        return {str(value) for value in values if isinstance(value, str | Path) and os.path.isabs(value)}

    def _parsed(self) -> Iterator[ast.Module]:
        for source in self.files.values():
            with contextlib.suppress(SyntaxError, ValueError):
                yield ast.parse(source)

    def _texts(self) -> set[str]:
        in_modules = (user_data.string_constants(tree) - user_data.written_file_names(tree) for tree in self._parsed())
        texts = set(self.space_texts).union(*in_modules)
        return texts | user_data.paths_inside(texts, user_data.QUOTED)

    def _may_read_unseen(self, texts: set[str], bases: list[Path], results: Path) -> set[Path]:
        """Return the files that a library may read for the class, under a computed name, without Python seeing it."""
        variables = [value for name, value in os.environ.items() if name in texts and value]
        words = texts | user_data.paths_inside(texts, user_data.WORD) | set(filter(os.path.isfile, variables))
        endings = user_data.name_endings(words)
        if self.packages.keys() <= READING_THROUGH_PYTHON:
            endings = {ending for ending in endings if ending.endswith(user_data.NATIVE_SUFFIXES)}
        if not endings:
            return set()
        folders = [Path(os.path.abspath(value)) for value in variables if os.path.isdir(value)]
        return user_data.named_files(words, [*bases, *folders], results, tuple(endings))

    def with_data(self, store: Path, results: Path) -> Self:
        """Return a copy that also holds the checksums of its data files as they are now."""
        if self.folder.is_relative_to(results):
            results = store  # As for the demo, the study itself lies among its results.
        log = ReadLog(file=store / "read_logs" / f"{digest([self.import_path, self.digest])}.json", results=results)
        texts = self._texts()
        modules = [Path(path) for path in self.files]
        at_import = self.model_copy(update={"log": log})._paths_at_import()
        saved = tuple(name for tree in self._parsed() for name in user_data.written_file_names(tree))
        texts |= {path for path in at_import if not path.endswith(saved)}
        bases = [Path.cwd(), self.folder, *(module.parent for module in modules)]
        if any(re.search(r"parent\.parent|parents\[|dirname\([\w.]*dirname", text) for text in self.files.values()):
            bases += [folder for module in modules for folder in module.parents[1:3]]
        logged = log.load()
        written = logged.written_at(self.folder)
        named = user_data.named_files(texts, bases, results)
        if queries := {path.read_text(errors="replace") for path in named if path.suffix == ".sql"}:
            texts |= user_data.paths_inside(queries, user_data.QUOTED)
            named = user_data.named_files(texts, bases, results)
        counted = (named | self._may_read_unseen(texts, bases, results)) - written
        for first in logged.read.values():
            place = first.at(self.folder)
            # From another working directory, the file beside the study stands for it.
            place = place if place.exists() else Path(os.path.abspath(self.folder / first.path))
            if place not in written and not first.matches(place):
                counted.add(place)
        data = [
            DataFile(
                path=str(path),
                stamp=stamp(path) if path.exists() else None,
                sha256=user_data.checksum(path),
                needed_to_predict=path in named,
            )
            for path in sorted(counted)
        ]
        contents = [[Path(file.path).name, file.sha256] for file in data]
        return self.model_copy(update={"data": data, "log": log, "digest": digest([self.digest, contents])})

    def data_of_export(self) -> list[DataFile]:
        """Return the data files, each under the path at which the exported copy of the code will look for it.

        A path on this machine can name a person, so it is given in full only where the code or predicting needs it.
        """
        logged = self.log.load().read.values() if self.log else []
        now = {file.at(self.folder): file for file in self.data}
        seen = {file.at(self.folder): file for file in logged}
        for place, file in list(seen.items()):
            if not place.exists() and (beside := Path(os.path.abspath(self.folder / file.path))) in now:
                seen[beside] = seen.pop(place)
        texts = self._texts()
        absolute = [os.path.expanduser(text) for text in texts if re.match("~?/.", text)]
        in_full = [text for text in texts if re.match("/.", text)]
        finds_itself = any("__file__" in text for text in self.files.values())
        files = []
        for place, file in (seen | now).items():
            # Nobody knows when a file is read that Python never saw opened, so it is needed if the code names it.
            needed = (seen.get(place) or file).needed_to_predict
            path = str(place)
            if place in seen and seen[place].path.startswith("./"):
                path = seen[place].path
            elif not user_data.is_within(place, absolute):
                unseen_from = [] if place in seen else [Path.cwd(), self.folder]
                roots = [Path(root) for root in self.roots.values()] if finds_itself else unseen_from
                if root := next(filter(place.is_relative_to, roots), None):
                    path = f"{'' if finds_itself else './'}{place.relative_to(root)}"
            is_private_path = os.path.isabs(path) and not user_data.is_within(place, in_full)
            if file.sha256 == user_data.ABSENT and (is_private_path or not needed):
                continue
            if not needed and place not in seen:
                continue
            if is_private_path and not needed:
                path = place.name
            elif is_private_path and place.is_relative_to(Path.home()):
                path = f"~/{place.relative_to(Path.home())}"
            files.append(DataFile(path=path, sha256=file.sha256, needed_to_predict=needed))
        return files


@functools.cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _places(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or ()) or [spec.origin or ""]


def _is_installed(spec: ModuleSpec) -> bool:
    return any(INSTALLED & set(Path(place).parts) for place in _places(spec))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield the full name of all that a module imports, inside functions too. Some are attributes, and not modules."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _imports_dynamically(tree: ast.Module) -> bool:
    return any(getattr(node, "attr", getattr(node, "id", None)) in DYNAMIC_IMPORTS for node in ast.walk(tree))


class _ImportScanner:
    """Follows import statements from module to module, and runs none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        self.roots: dict[str, str] = {}
        self.installed: set[str] = set()
        self.digests: dict[str, str] = {}

    def _top_level(self, name: str) -> ModuleSpec | None:
        """Find a top-level module of the user's.

        The study's folder comes after what is installed, and before the rest.
        """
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
        spec = self._top_level(first)
        so_far = first
        while spec:
            self._read(so_far, spec)
            if not rest or spec.submodule_search_locations is None:
                break
            inside = list(spec.submodule_search_locations)
            word = rest.pop(0)
            if word == "*":
                self._follow_all(inside, f"{so_far}.")
            spec = PathFinder.find_spec(word, inside)
            so_far = f"{so_far}.{word}"

    def _follow_all(self, folders: list[str], prefix: str = "") -> None:
        for module in pkgutil.iter_modules(folders, prefix):
            self.follow(f"{module.name}.*" if module.ispkg else module.name)

    def _read(self, name: str, spec: ModuleSpec) -> None:
        if spec.origin is None or name in self.digests:
            return
        self.digests[name] = file_digest(path := Path(spec.origin))
        if path.suffix != ".py":
            return
        # A module that cannot be parsed is reported if it is imported.
        with contextlib.suppress(SyntaxError, ValueError):
            text = self.files.setdefault(spec.origin, importlib.util.decode_source(path.read_bytes()))
            tree = ast.parse(text)
            self.digests[name] = digest(normalised_ast(tree))
            package = name if spec.submodule_search_locations else name.rpartition(".")[0]
            for imported in _imports(tree, package):
                self.follow(imported)
            if _imports_dynamically(tree):
                self._follow_all([str(self.folder)])


def _installed_digest(name: str) -> str:
    """Return a digest of an installed package's RECORD, since one's own package is often reinstalled as 0.1."""
    records = [metadata.distribution(each).read_text("RECORD") or "" for each in _distributions().get(name, ())]
    lines = (line for record in records for line in record.splitlines())
    return digest(sorted(line for line in lines if not re.search(r"^\.\./|\.dist-info/|\.pyc,", line)))


def capture(import_path: str, folder: Path, space_texts: Iterable[str] = ()) -> UserCode:
    importlib.invalidate_caches()
    module = import_path.partition(":")[0]
    search = _ImportScanner(folder)
    search.follow(module)
    if search.files:
        # A module may add to sys.path as it is imported, so the search is made again with that path.
        with imported_from(dict(search.files), dict(search.roots), folder), contextlib.suppress(Exception):
            pkgutil.resolve_name(import_path)
            search.digests.clear()
            search.follow(module)
    if (package := module.partition(".")[0]) in search.installed:
        search.digests[package] = _installed_digest(package)
    needed = {each for name in search.installed for each in _distributions().get(name, ())}
    return UserCode(
        import_path=import_path,
        folder=folder,
        files=search.files,
        roots=search.roots,
        packages=versions(sorted(needed - COUNTED_BY_MINOR_VERSION))
        | minor_versions(sorted(needed & COUNTED_BY_MINOR_VERSION)),
        digest=digest(search.digests),
        space_texts=list(space_texts),
    )
