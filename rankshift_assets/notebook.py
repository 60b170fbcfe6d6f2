"""A study run from Python. The command runs it, in a process of its own, so a script needs no main guard."""

import hashlib
import inspect
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import yaml

from rankshift_assets.api import Results, load_results
from rankshift_assets.engine.files import atomic_write, set_aside, sha256
from rankshift_assets.engine.results import plain
from rankshift_assets.errors import InputError, RunFailed
from rankshift_assets.pipeline.folder import StudyFolder
from rankshift_assets.sources.files.typed import as_arrow, with_named_index
from rankshift_assets.study.keys import Study
from rankshift_assets.study.loading import read_keys, validated

FROM_THE_COMMAND = "rankshift: "
# Jupyter sets the first. The command would then draw its bar into the pipe, ten times a second.
POSING_AS_A_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")


def _with_import_path(entry: Any) -> Any:
    kind = entry.get("class") if isinstance(entry, Mapping) else None
    path = f"{kind.__module__}.{kind.__qualname__}" if inspect.isclass(kind) else kind
    if isinstance(path, str) and (path.startswith(("__main__.", "__main__:")) or "<locals>" in path):
        raise InputError(
            f"algorithms.{entry.get('name')}.class: a class defined in a notebook, a script or a function cannot"
            " be traced to its code. Put it in a module, such as my_models.py, and name it as my_models.MyClass."
        )
    return entry if path is None else {**entry, "class": path}


def _with_tables(keys: Mapping[str, Any], paths: Mapping[str, Path]) -> dict[str, Any]:
    if not paths:
        return dict(keys)
    source = keys.get("source")
    if not isinstance(source, Mapping) or source.get("kind") != "tables":
        raise InputError("A data frame can stand in only for a file of a source with 'kind: tables'.")
    source = dict(source) | ({"cases": paths["cases"]} if "cases" in paths else {})
    if "measurements" in paths:
        source["measurements"] = {**(source.get("measurements") or {}), "path": paths["measurements"]}
    return {**keys, "source": source}


def _saved(name: str, frame: pd.DataFrame, folder: Path) -> Path:
    """Under its content's name, so that the same frame is the same release. A named index is a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"'{name}' takes a pandas data frame. A file's name belongs in the study.")
    frame = with_named_index(frame)
    table = pa.table([as_arrow(column) for _, column in frame.items()], list(map(str, frame.columns)))
    pyarrow.parquet.write_table(table, stream := pa.BufferOutputStream())
    content = stream.getvalue()
    checksum = hashlib.sha256(content).hexdigest()
    target = folder / f"{name}-{checksum[:16]}.parquet"
    if target.exists() and sha256(target) != checksum:
        set_aside([target], folder.parent)
    if not target.exists():
        with atomic_write(target) as draft:
            draft.write_bytes(content)
    return target


def _run_command(study: Study, folder: StudyFolder, frames: Mapping[str, Path]) -> None:
    """Its progress is passed on line by line, as a notebook does not show what other processes print."""
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        (file := Path(scratch, "study.yaml")).write_text(yaml.safe_dump(plain(study), sort_keys=False))
        command = [sys.executable, "-P", "-m", "rankshift_assets", "run", str(file), "--out", str(folder.out)]
        streams: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        ending: list[str] = []
        environment = {name: value for name, value in os.environ.items() if name not in POSING_AS_A_TERMINAL}
        with subprocess.Popen(command, env=environment | {"PYTHONIOENCODING": "utf-8"}, **streams) as process:
            try:
                for line in process.stderr or ():
                    if ending or line.startswith(FROM_THE_COMMAND):
                        ending.append(line)
                    else:
                        print(line, end="", flush=True)
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
    if process.returncode:
        message = "".join(ending).removeprefix(FROM_THE_COMMAND).strip() or "The run stopped. Finished work is kept."
        for name, path in frames.items():
            message = message.replace(str(path), f"The data frame '{name}'")
        raise (InputError if process.returncode == 2 else RunFailed)(message)


def run(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    cases: pd.DataFrame | None = None,
    measurements: pd.DataFrame | None = None,
    out: str | os.PathLike[str] = "results",
) -> Results:
    """What `rankshift run` does. `study` is a file, or its keys. A data frame stands in for the file of its name."""
    keys, beside = (
        (dict(study), Path.cwd())
        if isinstance(study, Mapping)
        else (read_keys(Path(study)), Path(study).absolute().parent)
    )
    if isinstance(keys.get("algorithms"), list | tuple):
        keys["algorithms"] = list(map(_with_import_path, keys["algorithms"]))
    frames = {
        name: frame for name, frame in {"cases": cases, "measurements": measurements}.items() if frame is not None
    }
    # The name is checked before it becomes a folder.
    name = validated(_with_tables(keys, dict.fromkeys(frames, Path("frame"))), beside).name
    folder = StudyFolder(Path(out), name)
    folder.create()
    paths = {name: _saved(name, frame, folder.path / "frames") for name, frame in frames.items()}
    _run_command(validated(_with_tables(keys, paths), beside), folder, paths)
    return load_results(folder.path / "current")
