"""A commented study file for a table. It proposes the outcome, the time and the eras, and chooses no predictor."""

import re
from pathlib import Path

import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.starter import BUDGET, era_lines, quoted
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import TextTable, read_all

OUTCOME_WORDS = r"outcome|death|dead|died|mortal|expire|label|target|event"
TIME_WORDS = r"year|date|time|month|admit|period|batch"
ID_WORDS = r"(^|[^a-z])id$"


def _kind(table: TextTable, column: str) -> tuple[str, pd.Series]:
    known = values.known(table, column)
    if known.nunique() == 2 and known.dropna().str.casefold().isin([*values.YES, *values.NO]).all():
        return "yes or no", known
    for kind, read in (
        ("number", lambda: values.numbers(table, column)),
        ("date", lambda: values.dates(table, column, None)),
    ):
        try:
            return kind if known.count() else "empty", read()
        except InputError as error:
            if "day_first" in str(error):
                return "date; set day_first", known
    return f"text, {known.nunique():,} different", known


def _suggested_eras(times: pd.Series) -> str:
    """Roughly 60, 20 and 20% of the cases, in whole months or whole numbers."""
    known = times.dropna()
    if pd.api.types.is_datetime64_any_dtype(known):
        known = known.dt.strftime("%Y-%m")
    elif pd.api.types.is_numeric_dtype(known) and (known % 1 == 0).all():
        known = known.astype("int64")
    else:
        known = known.iloc[:0]
    share = known.value_counts(normalize=True).sort_index().cumsum()
    if len(share) < 3:
        return "# Fill in [from, to] for each era. Both ends count.\n" + era_lines([(), (), ()])
    second = min(max(int((share - 0.8).abs().argmin()), 1), len(share) - 2)
    first, at = min(int((share - 0.6).abs().argmin()), second - 1), share.index
    spans = [(at[0], at[first]), (at[first + 1], at[second]), (at[second + 1], at[-1])]
    return "# Confirm: about 60, 20 and 20% of the cases. Both ends count.\n" + era_lines(spans)


def study_file(path: Path) -> str:
    header, body = read_all(path, [])
    table = TextTable(
        path, body.set_axis(header, axis=1).loc[:, ~pd.Index(header).duplicated()].drop(columns="", errors="ignore")
    )
    columns = {name: _kind(table, name) for name in table.cells}

    def likely(kinds: tuple[str, ...], words: str) -> list[str]:
        return [name for name, (kind, _) in columns.items() if kind.startswith(kinds) and re.search(words, name, re.I)]

    outcomes = list(dict.fromkeys(likely(("yes or no",), OUTCOME_WORDS) + likely(("yes or no",), "")))
    certain = outcomes if len(outcomes) == 1 else likely(("yes or no",), OUTCOME_WORDS)
    times = list(dict.fromkeys(likely(("date",), TIME_WORDS) + likely(("date",), "") + likely(("number",), "year")))
    times = times or likely(("number",), TIME_WORDS)
    ids = [name for name in likely(("number", "text"), ID_WORDS) if table.cells[name].is_unique]

    def line(key: str, chosen: list[str], others: list[str]) -> str:
        rest = ", ".join(quoted(name) for name in others if name not in chosen[:1])
        value = f"{quoted(chosen[0])}  # Confirm." if chosen else " # Fill in."
        also = f" It could also be: {rest}" if rest else ""
        return f"  {key}: {value}{also}\n"

    listed = "".join(
        f"    # - {quoted(name)}  # {kind}\n"
        for name, (kind, _) in columns.items()
        if name not in certain[:1] + times[:1] + ids[:1]
    )
    return (
        f"name: {quoted(re.sub('[^A-Za-z0-9]+', '-', path.name.partition('.')[0])[:64].strip('-') or 'study')}\n"
        f"source:\n  kind: tables\n  cases: {quoted(path)}\n"
        + line("outcome", certain, outcomes)
        + line("time", times, times)
        + (line("id", ids, ids) if ids else "")
        + "  # patient:  # If a patient can have several cases, name the column that says whose they are.\n"
        + "  # Take the # off each column that is known at the time of prediction. Follow-up would leak the outcome.\n"
        + f"  predictors:\n{listed}"
        + _suggested_eras(columns[times[0]][1] if times else pd.Series())
        + BUDGET
    )
