"""Readings whose timestamp is only a date. They count at the day's end, so that none from after the window gets in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.tables.long_table import ExtractSummary
from rankshift_assets.sources.window import AT_DAYS_END, MIN_MIDNIGHT_READINGS, date_only_signals

IS_BARE_DATE = "(day IS NOT NULL AND NOT midnight OR time::TIME = '23:59:59.999999')"
AT_UTC_MIDNIGHT = "time::TIME = '00:00'"
# Once dates are moved to UTC, their midnight is another hour or half hour, and two of these under daylight saving.
MAY_BE_MIDNIGHT = "epoch(time) % 1800 = 0"
ONE_TIME_OF_DAY = f"""
SELECT signal {{source}} GROUP BY signal
HAVING count(time) >= {MIN_MIDNIGHT_READINGS} AND bool_and({MAY_BE_MIDNIGHT}) AND count(DISTINCT time::TIME) <= 2
    AND epoch(max(time::TIME)) - epoch(min(time::TIME)) IN (0, 3600, 23 * 3600)
"""
# A signal's commonest minute of the day, where that could be midnight in some zone and has over twice the readings of
# any other. The minutes an hour away are no rivals, since daylight saving moves midnight to one of them.
SPIKES = f"""
WITH minutes AS (
    SELECT signal, 60 * hour(time) + minute(time) AS minute, count(*) AS rows,
        count(*) FILTER (epoch(time) % 900 = 0) AS on_quarter_hour
    {{source}} WHERE time IS NOT NULL AND NOT {IS_BARE_DATE} GROUP BY ALL
),
peaks AS (
    SELECT signal, first(minute ORDER BY on_quarter_hour DESC, minute) AS peak, max(on_quarter_hour) AS height
    FROM minutes GROUP BY signal
),
compared AS (SELECT *, abs(minute - peak) IN (0, 60, 23 * 60) AS is_spike FROM minutes JOIN peaks USING (signal))
SELECT signal, peak FROM compared GROUP BY signal, peak, height
HAVING sum(on_quarter_hour) FILTER (is_spike) >= {MIN_MIDNIGHT_READINGS}
    AND height > 2 * coalesce(max(rows) FILTER (NOT is_spike), 0)
ORDER BY signal
"""


@dataclass(frozen=True)
class TimedRows:
    """The extract of a table with timestamps. `time_zone` is the hospital's, if the study names it."""

    connection: duckdb.DuckDBPyConnection
    file: Path
    summary: ExtractSummary
    time_zone: str | None

    @property
    def _source(self) -> str:
        return f"FROM {file_literal(self.file)}"

    @property
    def _midnight_is_unknown(self) -> bool:
        return self.summary.has_zone and self.time_zone is None

    def _at_midnight(self, is_date: str) -> dict[str, int]:
        """Return the signals with a spike of rows that meet the SQL condition `is_date`, and the count of those rows.

        The local midnight and that of UTC are counted apart, or else readings on every hour would look like a spike.
        """
        counts: dict[str, int] = {}
        for left_out in (AT_UTC_MIDNIGHT, f"NOT {AT_UTC_MIDNIGHT}") if self.summary.has_zone else ("false",):
            rows = f"SELECT signal, time, {is_date} AS midnight {self._source} WHERE NOT (midnight AND {left_out})"
            spikes = date_only_signals(self.connection, rows)
            for position, count in spikes.items():
                name = self.summary.signals[position]
                counts[name] = max(counts.get(name, 0), count)
        return counts

    def _refuse_other_spikes(self, whole_days: set[str]) -> None:
        spikes = self.connection.sql(SPIKES.format(source=self._source)).fetchall()
        lines = [
            f"measurements: many readings of '{name}' lie at {minute // 60:02}:{minute % 60:02} UTC. If that is the"
            " hospital's midnight, they are dates, and may be from after the prediction. Set 'source.time_zone' to the"
            " hospital's zone, such as America/New_York."
            for position, minute in spikes
            if (name := self.summary.signals[position]) not in whole_days
        ]
        if lines:
            raise InputError("\n".join(lines))

    def find_whole_days(self) -> list[str]:
        """Return the signals whose midnight stands for a whole day. Refuse a spike that may be an unknown midnight."""
        names = set(self._at_midnight(f"midnight OR {IS_BARE_DATE}"))
        if self._midnight_is_unknown:
            positions = self.connection.sql(ONE_TIME_OF_DAY.format(source=self._source)).df()["signal"]
            names.update(self.summary.signals[position] for position in positions)
            if not self.summary.has_local_times:
                self._refuse_other_spikes(names)
        return [name for name in self.summary.signals if name in names]

    def whole_days_as_trained(self, in_training: Mapping[str, bool | None]) -> list[str]:
        """Return the signals whose midnight stood for a whole day in training, so that no risk depends on a batch."""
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
        """Make the view `events`, in which the midnights of the signals in `whole_days` lie at the day's end."""
        if self.summary.has_zone and not windows_have_zone:
            # The rows are dates with a zone, and the windows are in local time.
            time = "day + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND"
        else:
            positions = [self.summary.signals.index(name) for name in whole_days]
            midnight = f"(midnight OR {MAY_BE_MIDNIGHT})" if self._midnight_is_unknown else "midnight"
            moves = f"{midnight} AND list_contains({positions}::INTEGER[], signal)"
            time = f"if({moves}, coalesce(day_end, {AT_DAYS_END}), time)"
        self.connection.execute(f"CREATE TEMP VIEW events AS SELECT signal, key, {time} AS time, value {self._source}")
