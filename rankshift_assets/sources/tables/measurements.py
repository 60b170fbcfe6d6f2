"""Joins the parsed measurements to the cases, and checks that they are plausible."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import dates, identifiers
from rankshift_assets.sources.missing_codes import refuse_codes
from rankshift_assets.sources.tables.long_table import ExtractSummary, suggestion
from rankshift_assets.sources.tables.rules import MissingCodes
from rankshift_assets.sources.units import refuse_signals_that_change_unit
from rankshift_assets.sources.window import Limits, WindowedRows

FEW_MEASURED = 0.5
"""A warning is given if a smaller share of the cases than this have any measurements."""
FIVE_DAYS = 120
"""Five days, in hours."""
FEWEST_OF_A_BATCH = 20
"""A batch of fewer new cases than this is not refused when none has measurements, since that can be chance."""


def join_keys(cohort_ids: pd.Series, all_ids: pd.Series, measured_ids: pd.Series, *, are_new: bool) -> pd.Series:
    """Return the position of each of `cohort_ids` in `measured_ids`, or -1 for a case without measurements.

    `all_ids` also has the ids of excluded cases, and `are_new` says that the cases are being scored and not trained on.
    An InputError is raised if the two files seem to spell their ids differently.
    """
    cohort_index = pd.Index(cohort_ids.astype("str"))
    measured = pd.Index(measured_ids)
    unknown_ids = measured.difference(all_ids)
    if len(unknown_ids) and identifiers.normalised(unknown_ids).isin(identifiers.normalised(cohort_index)).any():
        raise InputError(
            "measurements: some ids differ from the cases' only in leading zeros, letter case or punctuation. Save both"
            " files' ids alike, as text, or respell the cases' under 'derive'."
        )
    positions = pd.Series(measured.get_indexer(cohort_index), dtype="int32")
    may_all_lack = are_new and len(cohort_index) < FEWEST_OF_A_BATCH
    if (positions < 0).all() and len(unknown_ids) and not may_all_lack:
        raise InputError(
            "measurements: no id is that of a case in the cohort. Check that 'id' is the same in both files."
        )
    return positions


def to_common_time_zone(anchor: pd.Series, name: str, summary: ExtractSummary) -> pd.Series:
    """Return `anchor`, the cases' times from the column `name`, without a time zone, as the extract stores times.

    An InputError is raised if only the cases or only the measurements have a time zone, unless the measurements are all
    dates with a zone.
    """
    is_only_dates = summary.has_zone and not summary.has_clock
    if summary.rows and anchor.notna().any() and dates.has_zone(anchor) != summary.has_zone and not is_only_dates:
        with_zone = "the timestamps" if summary.has_zone else f"'{name}'"
        without = f"'{name}'" if summary.has_zone else "the timestamps"
        raise InputError(
            f"measurements: there is a time zone in {with_zone} and none in {without}, so the hours between them are"
            f" unknown. Give both a zone, or neither; 'derive' can add one: timezone('Europe/Paris', \"{name}\")"
        )
    return anchor.dt.tz_localize(None)


def require_signals(limits: Limits, summary: ExtractSummary) -> None:
    """Raise an InputError if the study sets `limits` for a signal that the measurements do not have."""
    if unknown := [name for name in limits if name not in summary.signals]:
        lines = (f"limits: there is no signal '{name}'. {suggestion(name, summary.signals)}" for name in unknown)
        raise InputError("\n".join(lines))


@dataclass(frozen=True)
class Plausibility:
    """Checks the training measurements for minutes given as hours, codes such as 999, and changes of unit.

    The values in `not_missing` and the signals in `same_unit` are exempt, because the user has confirmed them.
    """

    value: str | None
    """The name of the column of values in a long table, or None for a wide table."""
    not_missing: MissingCodes
    hour: str | None
    """The name of the column of hours, to be checked for holding minutes. None skips that check."""
    same_unit: list[str]

    def require_hours(self, connection: duckdb.DuckDBPyConnection, hours: int) -> None:
        """Raise an InputError if most readings lie days after the window, as when minutes are read as hours."""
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
        """Raise an InputError for minutes given as hours, an empty window, a code such as 999, or a change of unit.

        `kept` is the file of the readings inside the windows. Codes are sought in its first million rows.
        """
        if self.hour:
            self.require_hours(connection, hours)
        if not cut.signals:
            hint = "Check 'hour', 'start' or 'before', and 'window_hours'."
            raise InputError(f"measurements: none lies in hours 0 to {hours} of a window. {hint}")
        first_rows = f"SELECT signal, value FROM {file_literal(kept)} LIMIT 1000000"
        errors = ErrorCollector()
        counts = connection.sql(f"SELECT signal, value, count(*) AS rows FROM ({first_rows}) GROUP BY ALL").df()
        for name, value_counts in counts.groupby("signal"):
            column = self.value or name
            hint = f"list it under 'missing' for the column '{column}', or set the signal's 'limits'"
            with errors.noted():
                true_values = self.not_missing.of(name) + self.not_missing.of(column)
                refuse_codes(
                    f"measurements: the signal '{name}'", value_counts.set_index("value")["rows"], true_values, hint
                )
        errors.refuse()
        refuse_signals_that_change_unit(connection, kept, cohort, self.same_unit)


def warnings_about(cases: pd.DataFrame, summary: ExtractSummary) -> list[str]:
    """Return warnings about readings that are bounds, and about cases without measurements or without a window."""
    warnings = []
    if summary.bounds:
        warnings.append(
            f"{summary.bounds:,} measurements are bounds, written with < or >, and were read as their number"
        )
    share = (cases["key"] >= 0).mean()
    if share < FEW_MEASURED:
        warnings.append(f"only {share:.0%} of the cases have an id that the measurements have too")
    unplaced = cases["start"].isna().sum() if "start" in cases else 0
    if unplaced:
        warnings.append(f"{unplaced:,} cases have no time to place their window by, and so no measurements")
    return warnings
