"""The data files of a user's class: those that its code names, and those that it is seen to read.

A file that the code or the search space names, even inside SQL, is known before any fit, whichever library reads it,
and counts by its checksum. Where a library may read unseen, so does every file whose name ends as a name there does, if
only in its suffix. Any other file is seen only when Python opens it, after the fit has its fingerprint. The read log
keeps the checksum that it had then, and it counts from the moment that it differs.
"""

import ast
import functools
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from rankshift_assets.engine.files import atomic_write, sha256
from rankshift_assets.engine.results import digest
from rankshift_assets.errors import InputError
from rankshift_assets.sources.release import Stamp, stamp

ABSENT = "absent"
CODE_SUFFIXES = (".py", ".pyc", ".so")
# Libraries written in C read these formats, so Python does not see them being opened.
NATIVE_SUFFIXES = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".safetensors", ".onnx", ".cbm", ".ubj")
SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", os.path.dirname(os.__file__))
INSTALLED = {"site-packages", "dist-packages"}
# Calls that write in C, and whose last argument is the path.
WRITERS = re.compile(r"(torch\.save|save_model|save_file|write_table|write_feather|to_parquet|to_feather)$")
# What parts a text into pieces of names: a slash, or a place that `format` or `%` fills in.
BETWEEN_PIECES = re.compile(r"/|\{[^{}]*\}|%[\d.]*[sdf]")
WORD = re.compile(r"""[^\s'"`(),;=\[\]]+""")
QUOTED = re.compile(r"""(?<=')[^'\n]+(?=')|(?<=")[^"\n]+(?=")""")
SQL_OUTPUT = re.compile(r"(?is)(\bCOPY\b[^;]*?)\bTO\s+'[^']*'")
# The end of a file's name, after any part that is filled in as the code runs.
ENDING = re.compile(r"[^/*?{}%]*\.[A-Za-z]\w*$")


class DataChanged(InputError, OSError):
    """A class's data file is not as expected. As an OSError it is not stored as a failure of the learner."""


def _located(path: str, folder: Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path) if path.startswith(("./", "~/")) else folder / path))


class DataFile(BaseModel):
    path: str
    """Absolute; or from the working directory after `./`, from home after `~/`, and else from the code's folder."""
    sha256: str
    stamp: Stamp | None = None
    needed_to_predict: bool = True

    def at(self, folder: Path) -> Path:
        return _located(self.path, folder)

    def matches(self, path: Path) -> bool:
        return (path.exists() and stamp(path) == self.stamp) or checksum(path) == self.sha256


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file, a digest of the names in a folder, or `ABSENT`."""
    if path.is_dir():
        return digest(sorted(name for name in os.listdir(path) if not name.startswith((".", "__"))))
    return sha256(path) if path.is_file() else ABSENT


def is_within(path: Path, folders: Iterable[Path | str]) -> bool:
    return any(map(path.is_relative_to, folders))


def string_constants(tree: ast.AST) -> set[str]:
    """Return the string constants in a piece of code, without its docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    return {node.value for node in constants if isinstance(node.value, str)}


def paths_inside(texts: Iterable[str], part: re.Pattern[str]) -> set[str]:
    """Return the parts of the texts that look like paths, but for those to which SQL writes."""
    parts = (inner for text in texts for inner in part.findall(SQL_OUTPUT.sub(r"\1", text)))
    return {inner for inner in parts if "/" in inner or ENDING.search(inner)}


def name_endings(texts: Iterable[str]) -> set[str]:
    """Return how the names of files in the texts end: `prior.csv` for `data/prior.csv`, and `.csv` for `{name}.csv`."""
    words = (BETWEEN_PIECES.sub("/", text) for text in texts if WORD.fullmatch(text))
    return {ending[0] for word in words if (ending := ENDING.search(word))}


def written_file_names(tree: ast.Module) -> set[str]:
    """Return the names of files that a module saves, such as a checkpoint. torch and pyarrow write unseen by Python."""
    assigned = {ast.unparse(node.targets[0]): node.value for node in ast.walk(tree) if isinstance(node, ast.Assign)}
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and WRITERS.search(ast.unparse(node.func)))
    paths = (assigned.get(ast.unparse(call.args[-1]), call.args[-1]) for call in calls if call.args)
    return {text for path in paths for text in string_constants(path) if re.search(r"\.\w+$", text)}


def named_files(texts: Iterable[str], bases: list[Path], results: Path, endings: tuple[str, ...] = ()) -> set[Path]:
    """Return the files in and below `bases`, or at an absolute path, whose names the texts and digits spell.

    In the folders that this searches, a file whose name has one of the `endings` counts too.
    """
    texts = {os.path.expanduser(text) for text in texts if text.isprintable() and 0 < len(text) < 1000}
    pieces = {piece for text in texts for piece in BETWEEN_PIECES.split(text) if piece and not piece.isdigit()}
    spelled = re.compile(rf"(?:{'|'.join(map(re.escape, pieces))}|\d)+")
    patterns = [piece for piece in pieces if "*" in piece and piece.endswith(NATIVE_SUFFIXES)]
    outright = {Path(os.path.abspath(base / text)) for base in bases for text in texts if text.strip("/")}
    outright |= {path.parent for path in outright if os.path.isdir(path.parent) and len(path.parts) > 2}
    found = {path for path in outright if os.path.isfile(path)}
    waiting = [*bases, *filter(os.path.isdir, outright)]
    listed = set()
    while waiting:
        folder = waiting.pop()
        if (real := (folder.resolve(), folder.name)) in listed or is_within(real[0], [results, *SYSTEM_FOLDERS]):
            continue
        listed.add(real)
        entries = list(folder.glob("*"))
        named = [path for path in entries if spelled.fullmatch(path.name) or any(map(path.match, patterns))]
        waiting += [path for path in named if os.path.isdir(path) and not path.name.isdigit()]
        files = set(filter(os.path.isfile, named))
        if not files and folder in outright and folder not in bases and folder.name in pieces:
            # It is named as a whole: a partitioned table, or a pretrained model.
            files = {path for path in (*entries, *folder.glob("*=*/**/*")) if path.suffix in NATIVE_SUFFIXES}
        found |= files | {path for path in entries if path.name.endswith(endings) and os.path.isfile(path)}
    return {path for path in found if _may_be_data(path, results) and os.access(path, os.R_OK)}


def _may_be_data(path: Path, results: Path) -> bool:
    is_code = path.suffix in CODE_SUFFIXES or {"__pycache__", *INSTALLED} & set(path.parts)
    return not is_code and not is_within(path.resolve(), [results, *SYSTEM_FOLDERS])


def _is_import_machinery(frame: FrameType) -> bool:
    """Return whether the frame imports a library, which reads its own settings, or searches `sys.path` for packages."""
    module = str(frame.f_globals.get("__name__"))
    is_search = module.startswith(("importlib.metadata", "importlib_metadata"))
    return is_search or frame.f_code.co_filename.startswith("<frozen importlib")


@dataclass
class FileAccesses:
    """What a user's code opens, by path: relative ones begin with `./`."""

    is_own: Callable[[FrameType], bool]
    """Says whether a frame runs the user's code."""
    started: int = field(default_factory=time.time_ns)
    read: dict[str, Stamp | None] = field(default_factory=dict)
    read_outside_fit: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)

    def record(self, path: str, *, writes: bool) -> None:
        functions = []
        frame: FrameType | None = sys._getframe()
        while frame:
            if self.is_own(frame):
                functions.append(frame.f_code.co_name)
            elif not functions and _is_import_machinery(frame):
                return
            frame = frame.f_back
        if not functions:
            return
        path = os.path.normpath(path) if os.path.isabs(path) else f"./{os.path.normpath(path)}"
        if writes:
            self.written.add(path)
            return
        self.read.setdefault(path, stamp(Path(path)) if os.path.exists(path) else None)
        if "fit" not in functions or "<module>" in functions:
            self.read_outside_fit.add(path)


_AUDITED: list[FileAccesses] = []


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _AUDITED and event == "os.rename":
        _AUDITED[-1].record(os.fsdecode(arguments[1]), writes=True)
    elif _AUDITED and event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_CREAT))
        if isinstance(arguments[0], str | bytes | os.PathLike):
            _AUDITED[-1].record(os.fsdecode(arguments[0]), writes=writes)


# A hook cannot be removed, so a process gets one, and only if it runs a user's class.
_install_hook = functools.cache(lambda: sys.addaudithook(_on_audit_event))


@contextmanager
def auditing(accesses: FileAccesses) -> Iterator[None]:
    _install_hook()
    _AUDITED.append(accesses)
    try:
        yield
    finally:
        _AUDITED.pop()


class LoggedFiles(BaseModel):
    read: dict[str, DataFile] = {}
    """Each file as it was when it was first read."""
    written: set[str] = set()

    def written_at(self, folder: Path) -> set[Path]:
        return {_located(path, folder) for path in self.written}


class ReadLog(BaseModel):
    """The files that one state of a class's code has opened, in all its runs. It lies in the store with the fits."""

    file: Path
    results: Path
    """The study's own results, where nothing is watched."""

    def load(self) -> LoggedFiles:
        return LoggedFiles.model_validate_json(self.file.read_bytes()) if self.file.exists() else LoggedFiles()

    def add(self, accesses: FileAccesses, known: Mapping[Path, DataFile], folder: Path) -> list[Path]:
        """Log what was opened, and return the files that were not as the run's fingerprints take them to be."""

        def name(path: str) -> str:
            return str(Path(path).relative_to(folder)) if Path(path).is_relative_to(folder) else path

        written = {name(path) for path in accesses.written if os.path.isfile(path)}
        read = {}
        for path, then in accesses.read.items():
            place = Path(os.path.abspath(path))
            # What the class makes or removes as it runs is its scratch, and so is the folder that it writes into.
            is_passing = then and place not in known and (then[2] > accesses.started or not place.exists())
            is_scratch = is_passing or any(Path(each).is_relative_to(path) for each in accesses.written)
            # A manuscript may be saved in the study's folder, so its listing does not count.
            if not is_scratch and _may_be_data(place, self.results) and place not in (folder, Path.cwd()):
                read[path] = place
        if not read and not written:
            return []
        changed = []
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.file.with_suffix(".lock")):
            logged = self.load()
            logged.written |= written
            for path, place in read.items():
                if name(path) in logged.written:
                    continue
                if accesses.read[path] != (stamp(place) if place.exists() else None):
                    changed.append(place)
                    continue
                content = known[place].sha256 if place in known else checksum(place)
                now = DataFile(path=name(path), sha256=content, needed_to_predict=False)
                first = logged.read.setdefault(now.path, now)
                first.needed_to_predict |= path in accesses.read_outside_fit
                if place not in known and first.sha256 != content:
                    changed.append(place)
            with atomic_write(self.file) as draft:
                draft.write_text(logged.model_dump_json())
        return changed


def left_out(files: Iterable[DataFile], folder: Path) -> list[str]:
    """Return a sentence for each file that an exported class needs. `folder` holds its code."""
    return [
        f"The model needs {_place_in_words(file, folder)}, as the study had it. It is not copied into the export,"
        " since a data file may hold patients."
        for file in files
        if file.needed_to_predict and file.sha256 != ABSENT
    ]


def _place_in_words(file: DataFile, folder: Path) -> str:
    return f"{file.path[2:]} in the working directory" if file.path.startswith("./") else str(file.at(folder))


def require_exported_data(files: list[DataFile], folder: Path, read: Iterable[str] = ()) -> None:
    """Refuse where a file that the model needs, or one of the same name that it has read, is not the study's."""
    wrong = {
        _place_in_words(file, folder) for file in files if file.needed_to_predict and not file.matches(file.at(folder))
    }
    # Where Python does not see the reading, a relative path may as well be taken from the working directory.
    in_working_directory = [file.path for file in files if file.needed_to_predict and os.path.isfile(file.path)]
    for path in map(Path, [*read, *in_working_directory]):
        namesakes = [file for file in files if Path(file.path).name == path.name]
        if namesakes and not any(file.matches(path) for file in namesakes):
            wrong.add(os.path.abspath(path))
    if wrong:
        raise DataChanged(
            f"The model's class reads {min(wrong)}, which is missing or is not as the study had it. Put the study's"
            " file there: an export holds no data files."
        )
