"""The Dagster instance (the history of runs and events) that rankshift keeps in the folder of results."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock

from rankshift_assets.engine.files import atomic_write


def home(out: Path) -> Path:
    """Return the folder that serves as DAGSTER_HOME for the results under `out`."""
    return out / ".dagster"


def open_instance(out: Path) -> dg.DagsterInstance:
    """Open the Dagster instance under `out`. Its dagster.yaml is written only if absent, so a user's edits stay."""
    settings = home(out) / "dagster.yaml"
    with FileLock(home(out) / "setup.lock"):
        if not settings.exists():
            with atomic_write(settings) as draft:
                shutil.copyfile(Path(__file__).with_name(settings.name), draft)
        return dg.DagsterInstance.from_config(str(home(out)))


def is_rankshifts_instance(instance: dg.DagsterInstance, out: Path) -> bool:
    """Return whether this is the instance that rankshift keeps under `out`, and not one of a team's own project."""
    return Path(instance.root_directory).resolve() == home(out).resolve()


@contextmanager
def keeping_databases_open(instance: dg.DagsterInstance, run_id: str | None = None) -> Iterator[None]:
    """Hold an idle connection to the SQLite files of Dagster's history, and to that of the run `run_id`'s events.

    Reading and writing the history is then faster, because Dagster connects anew for every query, and SQLite does slow
    housekeeping whenever its last connection closes.
    """
    names = ["runs.db", "runs/index.db"]
    if run_id:
        # Dagster creates the file of a run's events when it first reads or writes them.
        instance.all_logs(run_id, of_type=dg.DagsterEventType.RUN_START)
        names.append(f"runs/{run_id}.db")
    with ExitStack() as stack:
        for name in names:
            for file in Path(instance.root_directory).glob(f"history/{name}"):
                connection = stack.enter_context(closing(sqlite3.connect(file, timeout=30)))
                # SQLite opens the file only at the first query.
                connection.execute("PRAGMA user_version").fetchall()
        yield
