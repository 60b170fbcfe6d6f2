"""The long table of measurements, cut to the cohort and the window."""

from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError, nearest
from rankshift_assets.keys.section import MAX_SIGNALS
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import TextTable, read_table

STATISTICS = ("first", "last", "min", "max", "mean")
Limits = dict[str, tuple[float | None, float | None]]


def _signal_names(table: TextTable, column: str, wanted: list[str] | None) -> pd.Series:
    """Each row's signal, or nothing where it is not wanted. 'Na' is sodium here, and not a missing value."""
    text = table.cells[column]
    table.refuse(column, text == "", "the signal has no name.")
    found = text.value_counts().index.to_series()
    if wanted is None:
        if len(found) > MAX_SIGNALS:
            raise InputError(
                f"{table.path}: {len(found):,} signals, past the limit of {MAX_SIGNALS}. Choose some under 'signals'."
            )
        fault = (
            "differs from another signal only in letter case. Spell them alike, or list the signals under 'signals'."
        )
        table.refuse(column, text.isin(found[found.str.casefold().duplicated()]), fault)
        return text
    folded = {name.casefold(): name for name in wanted}
    names = text.map({name: name if name in wanted else folded.get(name.casefold()) for name in found})
    if absent := sorted(set(wanted) - set(names.unique())):
        raise InputError(f"signals: {table.path} has no '{absent[0]}'. {nearest(absent[0], found[:MAX_SIGNALS])}")
    return names


def read_measurements(
    path: Path,
    *,
    id: str,
    signal: str,
    value: str,
    hour: str | None,
    timestamp: str | None,
    signals: list[str] | None,
    day_first: bool | None,
) -> pd.DataFrame:
    """Every row of the wanted signals: id, signal, value, and `when`, an hour or an instant."""
    when = hour or timestamp or ""
    table = read_table(path, [id, signal, value, when])
    names = _signal_names(table, signal, signals).dropna()
    table = TextTable(path, table.cells.loc[names.index])
    return pd.DataFrame(
        {
            "id": values.identifiers(table, id).astype("category"),
            "signal": names.astype("category"),
            "value": values.numbers(table, value),
            "when": values.numbers(table, when) if hour else values.dates(table, when, day_first),
        }
    )


def in_window(
    rows: pd.DataFrame, case_id: pd.Series, start: pd.Series | None, window_hours: int, limits: Limits
) -> tuple[pd.DataFrame, list[Signal], pd.DataFrame]:
    """The measurements, their signals, and a count of the rows left out by signal and reason."""
    ids = rows["id"].cat
    case = pd.Index(case_id.astype("str")).get_indexer(ids.categories)[ids.codes]
    strangers = ids.categories.difference(case_id.astype("str"))
    unmeasured = pd.Index(case_id.astype("str")).difference(ids.categories)
    if len(strangers.str.lstrip("0").intersection(unmeasured.str.lstrip("0"))):
        raise InputError(
            "measurements: some ids differ from the cases' only in leading zeros. Save both files' ids as text."
        )
    if (case < 0).all():
        raise InputError(
            "measurements: no id is that of a case in the cohort. Check that 'id' is the same in both files."
        )
    hour = rows["when"] if start is None else (rows["when"] - start.to_numpy()[case]).dt.total_seconds() / 3600
    names = list(rows["signal"].cat.categories)
    beyond = pd.Series(False, rows.index)
    for name, (low, high) in limits.items():
        if name not in names:
            raise InputError(f"limits: there is no signal '{name}'. {nearest(name, names)}")
        within = rows["value"].between(-np.inf if low is None else low, np.inf if high is None else high)
        beyond |= (rows["signal"] == name) & ~within
    reasons = {
        "case not in the cohort": case < 0,
        "no time": hour.isna(),
        "outside the window": ~hour.between(0, window_hours, inclusive="left"),
        "no number": rows["value"].isna(),
        "outside the limits": beyond,
    }
    reason = np.select(list(reasons.values()), range(len(reasons)), -1)
    left_out = pd.DataFrame({"signal": rows["signal"], "reason": pd.Categorical.from_codes(reason, list(reasons))})
    kept = pd.DataFrame(
        {"case_id": case_id.to_numpy()[case], "hour": hour, "signal": rows["signal"], "value": rows["value"]}
    )
    kept = kept[reason < 0].sort_values(list(kept.columns), ignore_index=True)
    if kept.empty:
        raise InputError(
            f"measurements: none lies in hours 0 to {window_hours}. Check 'hour' or 'start', and 'window_hours'."
        )
    # A signal that is only ever measured after the window must not so much as add a column.
    signals = [Signal(name=name, statistics=STATISTICS, flag="measured") for name in sorted(kept["signal"].unique())]
    return kept, signals, left_out.groupby(["signal", "reason"], observed=True).size().reset_index(name="rows")
