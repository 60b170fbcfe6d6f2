"""The extract of the long table, joined to the cases."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers
from rankshift_assets.sources.checks import refuse_codes
from rankshift_assets.sources.tables.long_table import ExtractSummary, suggestion
from rankshift_assets.sources.tables.rules import MissingCodes
from rankshift_assets.sources.window import AT_DAYS_END, MIN_MIDNIGHT_READINGS, Limits, WindowedRows, date_only_signals

FEW_MEASURED, FIVE_DAYS = 0.5, 120
# Once dates are moved to UTC, their midnight is another hour or half hour, and two of these under daylight saving.
MAY_BE_MIDNIGHT = "epoch(time) % 1800 = 0"
ONE_TIME_OF_DAY = f"""
SELECT signal {{source}} GROUP BY signal
HAVING count(time) >= {MIN_MIDNIGHT_READINGS} AND bool_and({MAY_BE_MIDNIGHT}) AND count(DISTINCT time::TIME) <= 2
    AND epoch(max(time::TIME)) - epoch(min(time::TIME)) IN (0, 3600, 23 * 3600)
"""


def join_keys(cohort_ids: pd.Series, all_ids: pd.Series, measured_ids: pd.Series) -> pd.Series:
    """Return each case's key among the measurements, or -1. `all_ids` also has those that are not in the cohort."""
    own, measured = pd.Index(cohort_ids.astype("str")), pd.Index(measured_ids)
    strangers = measured.difference(all_ids)
    if identifiers.normalised(strangers).isin(identifiers.normalised(own)).any():
        raise InputError(
            "measurements: some ids differ from the cases' only in leading zeros, letter case or punctuation. Save both"
            " files' ids alike, as text, or respell the cases' under 'derive'."
        )
    keys = pd.Series(measured.get_indexer(own), dtype="int32")
    if (keys < 0).all() and len(strangers):
        raise InputError(
            "measurements: no id is that of a case in the cohort. Check that 'id' is the same in both files."
        )
    return keys


def to_common_time_zone(anchor: pd.Series, name: str, found: ExtractSummary) -> pd.Series:
    if found.rows and anchor.notna().any() and dates.has_zone(anchor) != found.has_zone:
        with_zone, without = ("the timestamps", f"'{name}'") if found.has_zone else (f"'{name}'", "the timestamps")
        raise InputError(
            f"measurements: there is a time zone in {with_zone} and none in {without}, so the hours between them are"
            f" unknown. Give both a zone, or neither; 'derive' can add one: timezone('Europe/Paris', \"{name}\")"
        )
    return anchor.dt.tz_localize(None)


def require_signals(limits: Limits, found: ExtractSummary) -> None:
    if unknown := [name for name in limits if name not in found.signals]:
        lines = (f"limits: there is no signal '{name}'. {suggestion(name, found.signals)}" for name in unknown)
        raise InputError("\n".join(lines))


def open_events(
    connection: duckdb.DuckDBPyConnection, rows: Path, found: ExtractSummary, in_training: Mapping[str, bool | None]
) -> list[str]:
    """Make the view `events` of timestamped rows, and return the signals whose midnight stands for a whole day.

    For new cases, `in_training` settles which those are, so that no case's risk depends on the others.
    """
    source = f"FROM {file_literal(rows)}"
    if in_training and None not in in_training.values():
        whole = [name for name in found.signals if in_training[name]]
        for at, count in sorted(date_only_signals(connection, source).items()):
            if count >= MIN_MIDNIGHT_READINGS and (name := found.signals[at]) not in whole:
                raise InputError(
                    f"measurements: '{name}' had times of day in training, and now lies at midnight, so its readings"
                    " may be from after the prediction. Give their times, or bare dates, which count at the day's end."
                )
    else:
        with_bare_dates = f"SELECT signal, time, midnight OR time::TIME = '23:59:59.999999' AS midnight {source}"
        positions = set(date_only_signals(connection, with_bare_dates).index)
        if found.has_zone:
            positions.update(connection.sql(ONE_TIME_OF_DAY.format(source=source)).df()["signal"])
        whole = [found.signals[at] for at in sorted(positions)]
    midnight = f"(midnight OR {MAY_BE_MIDNIGHT})" if found.has_zone else "midnight"
    moves = f"{midnight} AND list_contains({[found.signals.index(name) for name in whole]}::INTEGER[], signal)"
    connection.execute(
        f"CREATE TEMP VIEW events AS SELECT * REPLACE (if({moves}, {AT_DAYS_END}, time) AS time) {source}"
    )
    return whole


@dataclass(frozen=True)
class Plausibility:
    """What the training measurements are refused for, unless the study vouches for it."""

    value: str | None
    """The column of a long table's values."""
    not_missing: MissingCodes
    hour: str | None
    """The column of hours, unless the study has confirmed its unit."""

    def _require_hours(self, connection: duckdb.DuckDBPyConnection, hours: int) -> None:
        query = f"""
            SELECT avg((time >= 0 AND time < {hours})::INT), avg((time > {max(5 * hours, FIVE_DAYS)})::INT)
            FROM events WHERE key IN (SELECT key FROM windows)
        """
        ((inside, far_later),) = connection.sql(query).fetchall()
        if inside is not None and inside < 0.1 and far_later > 0.5:
            raise InputError(
                f"measurements: only {inside:.1%} of the rows lie in the window, and most lie days later. If"
                f" '{self.hour}' holds minutes, name it under 'minute' in place of 'hour'. If it holds hours, set"
                " 'hours_confirmed: true'."
            )

    def require(self, connection: duckdb.DuckDBPyConnection, kept: Path, cut: WindowedRows, hours: int) -> None:
        """Refuse minutes given as hours, an empty window, and codes for missing in the first million rows."""
        if self.hour:
            self._require_hours(connection, hours)
        if not cut.signals:
            hint = "Check 'hour', 'start' or 'before', and 'window_hours'."
            raise InputError(f"measurements: none lies in hours 0 to {hours} of a window. {hint}")
        first, errors = f"SELECT signal, value FROM {file_literal(kept)} LIMIT 1000000", ErrorCollector()
        counts = connection.sql(f"SELECT signal, value, count(*) AS rows FROM ({first}) GROUP BY ALL").df()
        for name, own in counts.groupby("signal"):
            column = self.value or name
            cure = f"list it under 'missing' for the column '{column}', or set the signal's 'limits'"
            with errors.noted():
                vouched = self.not_missing.of(name) + self.not_missing.of(column)
                refuse_codes(f"measurements: the signal '{name}'", own.set_index("value")["rows"], vouched, cure)
        errors.refuse()


def warnings_about(cases: pd.DataFrame, found: ExtractSummary) -> list[str]:
    warnings = []
    if found.bounds:
        warnings.append(f"{found.bounds:,} measurements are bounds, written with < or >, and were read as their number")
    if (share := (cases["key"] >= 0).mean()) < FEW_MEASURED:
        warnings.append(f"only {share:.0%} of the cases have an id that the measurements have too")
    if "start" in cases and (unplaced := cases["start"].isna().sum()):
        warnings.append(f"{unplaced:,} cases have no time to place their window by, and so no measurements")
    return warnings
