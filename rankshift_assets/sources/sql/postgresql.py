"""Sets up a PostgreSQL session so that results do not depend on the settings of the server, role or client."""

from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

SETTINGS = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    # Plan for fetching all of a cursor's rows. By default PostgreSQL optimises for the first tenth.
    "cursor_tuple_fraction": "1",
}
TIME_TYPES = ("date", "timestamp", "timestamptz", "time", "timetz")


class _TimeOrText(Loader):
    """Loads a date or time as usual, but as text if Python cannot hold it, as with `infinity`.

    The query then succeeds, and the value is refused only if the study reads that column as dates.
    """

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        default_loader = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert default_loader is not None
        self._load_time = default_loader(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load_time(data)
        except psycopg.DataError:
            return bytes(data).decode()


def set_up_session(connection: psycopg.Connection, time_zone: str | None) -> None:
    """Fix the settings of the open transaction, including its time zone, which is UTC unless one is given."""
    for name, value in (SETTINGS | {"TimeZone": time_zone or "UTC"}).items():
        connection.execute("SELECT set_config(%s, %s, true)", [name, value])
    for name in TIME_TYPES:
        connection.adapters.register_loader(name, _TimeOrText)
