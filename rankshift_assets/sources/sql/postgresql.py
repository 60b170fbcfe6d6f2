"""A PostgreSQL session whose results do not depend on the settings of the server, the role or the client."""

from typing import Any

import psycopg
from psycopg.abc import AdaptContext, Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

SETTINGS = {
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    # A cursor is otherwise planned for its first rows only.
    "cursor_tuple_fraction": "1",
}
TIME_TYPES = ("date", "timestamp", "timestamptz", "time", "timetz")


class _TimeOrText(Loader):
    """Loads as text a time that Python cannot hold, such as infinity. Only a study that reads its column is refused."""

    def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual is not None
        self._load_time = usual(oid, context).load

    def load(self, data: Buffer) -> Any:
        try:
            return self._load_time(data)
        except psycopg.DataError:
            return bytes(data).decode()


def set_up_session(connection: psycopg.Connection, time_zone: str | None) -> None:
    """Fix the open transaction's settings. Its time zone, by which a query finds midnight, is UTC by default."""
    for name, value in (SETTINGS | {"TimeZone": time_zone or "UTC"}).items():
        connection.execute("SELECT set_config(%s, %s, true)", [name, value])
    for name in TIME_TYPES:
        connection.adapters.register_loader(name, _TimeOrText)
