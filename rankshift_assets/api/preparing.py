"""The code that turns a Python caller's keys, classes and data frames into a validated study with saved tables."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rankshift_assets.api.results import StrPath
from rankshift_assets.config.loading import read_keys, validated
from rankshift_assets.config.study import Study
from rankshift_assets.engine.files import atomic_write, set_aside, sha256
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.publishing.layout import StudyPlace
from rankshift_assets.sources.files.typed import as_arrow, with_named_index


def _with_import_path(entry: Any) -> Any:
    """Return an entry of a study's `algorithms`, with any class object under `class` replaced by its import path."""
    path = entry.get("class") if isinstance(entry, Mapping) else None
    if inspect.isclass(path):
        path = f"{path.__module__}.{path.__qualname__}"
    if isinstance(path, str) and (path.startswith(("__main__.", "__main__:")) or "<locals>" in path):
        raise InputError(
            f"algorithms.{entry.get('name')}.class: a class defined in a notebook, a script or a function cannot"
            " be traced to its code. Put it in a module, such as my_models.py, and name it as my_models.MyClass."
        )
    return entry if path is None else {**entry, "class": path}


def _with_import_paths(keys: Any) -> Any:
    """Return the keys of a study or of a sensitivity analysis, with each algorithm's class as its import path."""
    if isinstance(keys, Mapping) and isinstance(keys.get("algorithms"), list | tuple):
        return {**keys, "algorithms": list(map(_with_import_path, keys["algorithms"]))}
    return keys


def _with_tables(keys: Mapping[str, Any], paths: Mapping[str, Path]) -> dict[str, Any]:
    """Return a study's settings with its source pointed at the files in `paths`, under `cases` and `measurements`."""
    if not paths:
        return dict(keys)
    source = keys.get("source")
    if not isinstance(source, Mapping) or source.get("kind") != "tables":
        raise InputError("A data frame can stand in only for a file of a source with 'kind: tables'.")
    source = dict(source)
    if "cases" in paths:
        source["cases"] = paths["cases"]
    if "measurements" in paths:
        source["measurements"] = {**(source.get("measurements") or {}), "path": paths["measurements"]}
    return {**keys, "source": source}


def saved_frame(name: str, frame: pd.DataFrame, folder: Path) -> Path:
    """Save a data frame in `folder` as Parquet, and return the file's path.

    The file is named by its checksum, so that a later run on the same frame can reuse the stored results.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"'{name}' takes a pandas data frame. A file's name belongs in the study.")
    frame = with_named_index(frame)
    table = pa.table([as_arrow(column) for _, column in frame.items()], list(map(str, frame.columns)))
    stream = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, stream)
    content = stream.getvalue()
    checksum = hashlib.sha256(content).hexdigest()
    target = folder / f"{name}-{checksum[:16]}.parquet"
    if target.exists() and sha256(target) != checksum:
        set_aside([target], folder.parent)
    if not target.exists():
        with atomic_write(target) as draft:
            draft.write_bytes(content)
    return target


@contextmanager
def naming_frames(frames: Mapping[str, Path]) -> Iterator[None]:
    """Make an error's message name each data frame, where it would name the file that the frame was saved as."""
    try:
        yield
    except (InputError, RunFailed) as error:
        for name, path in frames.items():
            error.args = (str(error).replace(str(path), f"The data frame '{name}'"),)
        raise


def prepared_study(
    study: StrPath | Mapping[str, Any], cases: pd.DataFrame | None, measurements: pd.DataFrame | None, out: StrPath
) -> tuple[Study, StudyPlace, dict[str, Path]]:
    """Return the validated study, its folder, and the files in that folder as which its data frames were saved."""
    if isinstance(study, Mapping):
        keys = dict(study)
        base_folder = Path.cwd()
    else:
        keys = read_keys(Path(study))
        base_folder = Path(study).absolute().parent
    keys = _with_import_paths(keys)
    if isinstance(variants := keys.get("sensitivity_analyses"), Mapping):
        keys["sensitivity_analyses"] = {name: _with_import_paths(changes) for name, changes in variants.items()}
    tables = {"cases": cases, "measurements": measurements}
    frames = {name: frame for name, frame in tables.items() if frame is not None}
    # The study is validated with placeholder paths first, so that an invalid name never becomes a folder.
    name = validated(_with_tables(keys, dict.fromkeys(frames, Path("frame"))), base_folder).name
    folder = StudyPlace(Path(out), name)
    folder.create()
    paths = {name: saved_frame(name, frame, folder.path / "frames") for name, frame in frames.items()}
    return validated(_with_tables(keys, paths), base_folder), folder, paths
