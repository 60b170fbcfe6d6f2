"""Opens a read-only connection to a database whose URL is in an environment variable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rankshift_assets.errors import InputError

POSTGRESQL = ("postgresql", "postgres")
OPENING_STATEMENTS = {
    # REPEATABLE READ lets all of a study's queries see the database in the same state.
    "postgresql": ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",),
    "sqlite": ("PRAGMA query_only = ON", "BEGIN"),
    "mysql": ("START TRANSACTION READ ONLY",),
    "mariadb": ("START TRANSACTION READ ONLY",),
    "oracle": ("SET TRANSACTION READ ONLY",),
}
"""The statements that make a new connection read-only, by SQLAlchemy's name of the database."""


def _url_in(variable: str) -> sa.URL:
    text = os.environ.get(variable, "").strip()
    if not text:
        raise InputError(
            f"source.database: the environment variable {variable} is not set. Give it the database's URL."
        )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # If a password has an unescaped @, the rest of the password would be sent to DNS as part of the host's name.
    if url is None or "@" in (url.host or ""):
        raise InputError(
            f"source.database: {variable} holds no URL such as postgresql://user:password@host/database. In a"
            " password, write @ as %40 and / as %2F."
        )
    return url


def _sqlite_file(url: sa.URL, variable: str, folder: Path) -> sa.URL:
    """Return a URL that opens the same SQLite file read-only, with a relative path resolved against `folder`."""
    path = folder / Path(url.database or "").expanduser()
    if not path.is_file():
        raise InputError(
            f"source.database: {variable} names no SQLite file. Write sqlite:///name for one beside the study file, or"
            " four slashes before a full path."
        )
    return sa.URL.create("sqlite", database=path.absolute().as_uri(), query={"mode": "ro", "uri": "true"})


def engine_for(variable: str, folder: Path) -> sa.Engine:
    """Return an unconnected SQLAlchemy engine for the URL in the environment variable named `variable`.

    A SQLite file's path is relative to `folder`. No error repeats any part of the URL, which may hold a password.
    """
    url = _url_in(variable)
    options = dict[str, Any]()
    hint = "Check how its URL begins, and install that database's driver for SQLAlchemy."
    if url.get_backend_name() == "sqlite":
        url = _sqlite_file(url, variable, folder)
    elif url.get_backend_name() in POSTGRESQL:
        # psycopg sends a query as one statement, so a second statement cannot end the read-only transaction.
        url = url.set(drivername="postgresql+psycopg")
        options = {"client_encoding": "utf8"}
        hint = "Install rankshift with its 'postgresql' extra."
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
    except (ImportError, sa.exc.NoSuchModuleError):
        fault = f"there is no driver for the database in {variable}. {hint}"
    except (sa.exc.ArgumentError, ValueError, TypeError):
        fault = f"the driver does not understand the URL in {variable}. Check its port and its options."
    raise InputError(f"source.database: {fault}")


@contextmanager
def read_only(engine: sa.Engine, time_zone: str | None = None) -> Iterator[sa.Connection]:
    """Yield a connection that streams its results, in a transaction that is never committed."""
    with engine.connect() as connection:
        for statement in OPENING_STATEMENTS.get(engine.dialect.name, ()):
            connection.exec_driver_sql(statement)
        if engine.dialect.name == "postgresql":
            # The module is imported here because it needs psycopg, which is an optional dependency.
            from rankshift_assets.sources.sql.postgresql import set_up_session

            driver: Any = connection.connection.driver_connection
            set_up_session(driver, time_zone)
        yield connection.execution_options(stream_results=True, no_parameters=True)
