"""Finds readings whose timestamp is really only a date, and moves them to the end of that day.

Left at midnight, such a reading could enter a window although it was taken after the time of prediction.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.long_table import ExtractSummary
from rankshift_assets.sources.window import AT_DAYS_END, MIN_MIDNIGHT_READINGS, date_only_signals

IS_BARE_DATE = "(day IS NOT NULL AND NOT midnight OR time::TIME = '23:59:59.999999')"
"""A SQL condition that a reading has a date but no time of day, or already lies at a day's last microsecond."""
AT_UTC_MIDNIGHT = "time::TIME = '00:00'"
MAY_BE_MIDNIGHT = "epoch(time) % 1800 = 0"
"""A SQL condition that a UTC time is on the hour or the half hour, as a local midnight converted to UTC is."""


@dataclass(frozen=True)
class TimedRows:
    """The parsed measurements of a table with timestamps, in the Parquet `file`. `time_zone` is the hospital's."""

    connection: duckdb.DuckDBPyConnection
    file: Path
    summary: ExtractSummary
    time_zone: str | None

    @property
    def _from_clause(self) -> str:
        return f"FROM {file_literal(self.file)}"

    @property
    def _midnight_is_unknown(self) -> bool:
        return self.summary.has_zone and self.time_zone is None

    def _query(self, name: str) -> duckdb.DuckDBPyRelation:
        """Return the result of the named query of the `sql` folder, run on the parsed measurements."""
        template = (Path(__file__).parent / "sql" / f"{name}.sql").read_text(encoding="utf-8")
        query = template.format(
            source=self._from_clause,
            fewest=MIN_MIDNIGHT_READINGS,
            is_bare_date=IS_BARE_DATE,
            may_be_midnight=MAY_BE_MIDNIGHT,
        )
        return self.connection.sql(query)

    def _at_midnight(self, is_date: str) -> dict[str, int]:
        """Return the signals that have unusually many rows meeting the SQL condition `is_date`, with the count of such
        rows.

        Local midnight and UTC midnight are counted separately, or else hourly readings would seem to pile up at
        midnight.
        """
        counts: dict[str, int] = {}
        exclusions = [AT_UTC_MIDNIGHT, f"NOT {AT_UTC_MIDNIGHT}"] if self.summary.has_zone else ["false"]
        for left_out in exclusions:
            columns = f"signal, time, {is_date} AS midnight"
            rows = f"SELECT {columns} {self._from_clause} WHERE NOT (midnight AND {left_out})"
            spikes = date_only_signals(self.connection, rows)
            for position, count in spikes.items():
                name = self.summary.signals[position]
                counts[name] = max(counts.get(name, 0), count)
        return counts

    def _refuse_other_spikes(self, whole_days: set[str]) -> None:
        spikes = self._query("spikes").fetchall()
        lines = []
        for position, minute in spikes:
            name = self.summary.signals[position]
            if name not in whole_days:
                lines.append(
                    f"measurements: many readings of '{name}' lie at {minute // 60:02}:{minute % 60:02} UTC. If that is"
                    " the hospital's midnight, they are dates, and may be from after the prediction. Set"
                    " 'source.time_zone' to the hospital's zone, such as America/New_York."
                )
        if lines:
            raise InputError("\n".join(lines))

    def find_whole_days(self) -> list[str]:
        """Return the signals for which a timestamp at midnight means only a date.

        If the hospital's time zone is unknown, an InputError is raised for readings that pile up at a possible
        midnight.
        """
        names = set(self._at_midnight(f"midnight OR {IS_BARE_DATE}"))
        if self._midnight_is_unknown:
            positions = self._query("one_time_of_day").df()["signal"]
            names.update(self.summary.signals[position] for position in positions)
            if not self.summary.has_local_times:
                self._refuse_other_spikes(names)
        return [name for name in self.summary.signals if name in names]

    def whole_days_as_trained(self, in_training: Mapping[str, bool | None]) -> list[str]:
        """Return the signals whose timestamps at midnight are to be read as bare dates, as they were in training.

        `in_training` says for each signal whether that was so. Reusing it keeps a new case's risk independent of the
        other cases in its batch. If any entry is None, the signals are detected afresh. An InputError is raised if a
        signal that had times of day in training now piles up at midnight.
        """
        if None in in_training.values():
            return self.find_whole_days()
        for name, count in sorted(self._at_midnight("midnight").items()):
            if count >= MIN_MIDNIGHT_READINGS and not in_training[name]:
                raise InputError(
                    f"measurements: '{name}' had times of day in training, and now lies at midnight, so its readings"
                    " may be from after the prediction. Give their times, or bare dates, which count at the day's end."
                )
        return [name for name in self.summary.signals if in_training[name]]

    def open_events(self, whole_days: list[str], *, windows_have_zone: bool) -> None:
        """Create the view `events`, with midnight readings of the signals `whole_days` moved to the day's end."""
        if self.summary.has_zone and not windows_have_zone:
            # The readings are dates with a zone and the windows are in local time, so the day is taken as written.
            time = "day + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND"
        else:
            positions = [self.summary.signals.index(name) for name in whole_days]
            midnight = f"(midnight OR {MAY_BE_MIDNIGHT})" if self._midnight_is_unknown else "midnight"
            is_moved = f"{midnight} AND list_contains({positions}::INTEGER[], signal)"
            time = f"if({is_moved}, coalesce(day_end, {AT_DAYS_END}), time)"
        query = f"SELECT signal, key, {time} AS time, value {self._from_clause}"
        self.connection.execute(f"CREATE TEMP VIEW events AS {query}")
