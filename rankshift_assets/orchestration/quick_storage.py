"""Keeps Dagster's SQLite files from waiting for the disk at every event."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, event


@contextmanager
def quick_storage(home: Path) -> Iterator[None]:
    """A power cut may lose the last events, and the next run records them again from the store.

    Dagster connects anew for each event. Closing a file's last connection merges its log and waits for the disk, so
    one is held open.
    """
    held: dict[str, sqlite3.Connection] = {}

    def on_connect(connection: Any, _: Any) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        if not Path(path).is_relative_to(home.resolve()):
            return
        # Dagster turns the log on once it has made a file's empty tables.
        logged = connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        connection.execute(f"PRAGMA synchronous = {'NORMAL' if logged else 'OFF'}")
        if logged and path not in held:
            held[path] = sqlite3.connect(path, check_same_thread=False)
            held[path].execute("PRAGMA schema_version").fetchone()

    event.listen(Engine, "connect", on_connect)
    try:
        yield
    finally:
        event.remove(Engine, "connect", on_connect)
        for connection in held.values():
            connection.close()
