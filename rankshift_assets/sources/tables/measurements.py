"""The extract of the long table, joined to the cases."""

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
from rankshift_assets.sources.units import refuse_signals_that_change_unit
from rankshift_assets.sources.window import Limits, WindowedRows

FEW_MEASURED = 0.5
FIVE_DAYS = 120
FEWEST_OF_A_BATCH = 20
"""Fewer new cases than this may all lack measurements by chance."""


def join_keys(cohort_ids: pd.Series, all_ids: pd.Series, measured_ids: pd.Series, *, are_new: bool) -> pd.Series:
    """Return each case's key among the measurements, or -1. `all_ids` also has those that are not in the cohort."""
    own = pd.Index(cohort_ids.astype("str"))
    measured = pd.Index(measured_ids)
    strangers = measured.difference(all_ids)
    if identifiers.normalised(strangers).isin(identifiers.normalised(own)).any():
        raise InputError(
            "measurements: some ids differ from the cases' only in leading zeros, letter case or punctuation. Save both"
            " files' ids alike, as text, or respell the cases' under 'derive'."
        )
    keys = pd.Series(measured.get_indexer(own), dtype="int32")
    may_all_lack = are_new and len(own) < FEWEST_OF_A_BATCH
    if (keys < 0).all() and len(strangers) and not may_all_lack:
        raise InputError(
            "measurements: no id is that of a case in the cohort. Check that 'id' is the same in both files."
        )
    return keys


def to_common_time_zone(anchor: pd.Series, name: str, found: ExtractSummary) -> pd.Series:
    """Return the cases' times on the measurements' clock. Dates with a zone fit times with one, and without."""
    fits_both = found.has_zone and not found.has_clock
    if found.rows and anchor.notna().any() and dates.has_zone(anchor) != found.has_zone and not fits_both:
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


@dataclass(frozen=True)
class Plausibility:
    """What the training measurements are refused for, unless the study vouches for it."""

    value: str | None
    """The column of a long table's values."""
    not_missing: MissingCodes
    hour: str | None
    """The column of hours, unless the study has confirmed its unit."""
    same_unit: list[str]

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

    def require(
        self, connection: duckdb.DuckDBPyConnection, kept: Path, cut: WindowedRows, hours: int, cohort: pd.DataFrame
    ) -> None:
        """Refuse minutes as hours, an empty window, codes for missing in the first million rows, and two units."""
        if self.hour:
            self._require_hours(connection, hours)
        if not cut.signals:
            hint = "Check 'hour', 'start' or 'before', and 'window_hours'."
            raise InputError(f"measurements: none lies in hours 0 to {hours} of a window. {hint}")
        first = f"SELECT signal, value FROM {file_literal(kept)} LIMIT 1000000"
        errors = ErrorCollector()
        counts = connection.sql(f"SELECT signal, value, count(*) AS rows FROM ({first}) GROUP BY ALL").df()
        for name, own in counts.groupby("signal"):
            column = self.value or name
            cure = f"list it under 'missing' for the column '{column}', or set the signal's 'limits'"
            with errors.noted():
                vouched = self.not_missing.of(name) + self.not_missing.of(column)
                refuse_codes(f"measurements: the signal '{name}'", own.set_index("value")["rows"], vouched, cure)
        errors.refuse()
        refuse_signals_that_change_unit(connection, kept, cohort, self.same_unit)


def warnings_about(cases: pd.DataFrame, found: ExtractSummary) -> list[str]:
    warnings = []
    if found.bounds:
        warnings.append(f"{found.bounds:,} measurements are bounds, written with < or >, and were read as their number")
    if (share := (cases["key"] >= 0).mean()) < FEW_MEASURED:
        warnings.append(f"only {share:.0%} of the cases have an id that the measurements have too")
    if "start" in cases and (unplaced := cases["start"].isna().sum()):
        warnings.append(f"{unplaced:,} cases have no time to place their window by, and so no measurements")
    return warnings
