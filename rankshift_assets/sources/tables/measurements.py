"""The extract of the long table, joined to the cases."""

from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.engine.sql import file_literal
from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import dates, identifiers
from rankshift_assets.sources.checks import codes_for_missing
from rankshift_assets.sources.tables.long_table import Extracted, suggestion
from rankshift_assets.sources.window import Limits

FEW_MEASURED = 0.5


def keys_of(cohort_ids: pd.Series, all_ids: pd.Series, measured_ids: pd.Series) -> pd.Series:
    """Each case's key among the measurements, or -1. `all_ids` also has those that are not in the cohort."""
    own, measured = pd.Index(cohort_ids.astype("str")), pd.Index(measured_ids)
    strangers = measured.difference(all_ids)
    if identifiers.loosely(strangers).isin(identifiers.loosely(own)).any():
        raise InputError(
            "measurements: some ids differ from the cases' only in leading zeros, letter case or punctuation. Save both"
            " files' ids alike, as text, or respell the cases' under 'derive'."
        )
    keys = pd.Series(measured.get_indexer(own), dtype="int32")
    if (keys < 0).all():
        raise InputError(
            "measurements: no id is that of a case in the cohort. Check that 'id' is the same in both files."
        )
    return keys


def on_one_clock(anchor: pd.Series, name: str, found: Extracted) -> pd.Series:
    if anchor.notna().any() and dates.has_zone(anchor) != found.has_zone:
        with_zone, without = ("the timestamps", f"'{name}'") if found.has_zone else (f"'{name}'", "the timestamps")
        raise InputError(
            f"measurements: there is a time zone in {with_zone} and none in {without}, so the hours between them are"
            f" unknown. Give both a zone, or neither; 'derive' can add one: timezone('Europe/Paris', \"{name}\")"
        )
    return anchor.dt.tz_localize(None)


def require_signals(limits: Limits, found: Extracted) -> None:
    if unknown := [name for name in limits if name not in found.signals]:
        lines = (f"limits: there is no signal '{name}'. {suggestion(name, found.signals)}" for name in unknown)
        raise InputError("\n".join(lines))


def _coded_signals(engine: duckdb.DuckDBPyConnection, kept: Path) -> list[str]:
    """By the first million rows."""
    first = f"SELECT signal, value FROM {file_literal(kept)} LIMIT 1000000"
    counts = engine.sql(f"SELECT signal, value, count(*) AS rows FROM ({first}) GROUP BY ALL").df()
    return [
        f"the signal '{name}' often has {code}, far from its other values; 'missing' or 'limits' would take that out"
        for name, own in counts.groupby("signal")
        for code in codes_for_missing(own.set_index("value")["rows"])
    ]


def warnings_about(engine: duckdb.DuckDBPyConnection, kept: Path, cases: pd.DataFrame, found: Extracted) -> list[str]:
    warnings = _coded_signals(engine, kept)
    if found.bounds:
        warnings.append(f"{found.bounds:,} measurements are bounds, written with < or >, and were read as their number")
    if (share := (cases["key"] >= 0).mean()) < FEW_MEASURED:
        warnings.append(f"only {share:.0%} of the cases have an id that the measurements have too")
    if "start" in cases and (unplaced := cases["start"].isna().sum()):
        warnings.append(f"{unplaced:,} cases have no time to place their window by, and so no measurements")
    if found.whole_days:
        warnings.append("the timestamps are whole days, taken as midnight; a later reading may be inside the window")
    return warnings
