"""`init`: a commented study file for a MIMIC-IV folder or a table."""

import json
import re
import tempfile
from pathlib import Path

import duckdb
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic import locate
from rankshift_assets.sources.mimic.files import load_table
from rankshift_assets.sources.release import Checksums
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import Table, read_all

OUTCOME_WORDS = r"outcome|death|dead|died|mortal|expire|label|target|event"
TIME_WORDS = r"year|date|time|month|admit|period|batch"
ID_WORDS = r"(^|[^a-z])id$"
BUDGET = """\
# quick is a first look. For a paper use paper: 30 trials, 5 seeds and 19 placebos. `rankshift plan` estimates its time.
budget: quick
"""


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)


def _eras(spans: list[tuple[object, object]]) -> str:
    names = ("train", "validation", "test")
    return "eras:\n" + "".join(
        f"  {name}: [{first}, {last}]\n" for name, (first, last) in zip(names, spans, strict=True)
    )


def _for_mimic(path: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as connection:
        release = locate.find_release(path, Checksums(Path(scratch), up_to_bytes=0))
        load_table(connection, release, "hosp/patients")
        found = connection.sql("SELECT DISTINCT anchor_year_group FROM patients ORDER BY ALL").fetchall()
    groups = [years for (group,) in found if len(years := re.findall(r"\d{4}", group or "")) == 2]
    eras = "# This release has fewer than three anchor groups, so it can only be run with --until features.\n"
    if len(groups) >= 3:
        eras = "# The last two anchor groups validate and test.\n"
        eras += _eras([(groups[0][0], groups[-3][1]), *map(tuple, groups[-2:])])
    return f"""\
# Found release {_quoted(release.label)}.
name: mimic
source:
  kind: mimic-iv
  # A release, or a folder of releases, of which the newest complete one is used.
  path: {_quoted(path)}
  # anchor-year keeps the stays of a patient's anchor year; interval keeps all whose possible years lie in one era.
  era_rule: anchor-year
  # this-admission uses codes assigned at discharge. earlier-admissions and none cannot leak the outcome.
  comorbidities: this-admission
  window_hours: 24
  min_stay_hours: 30
{eras}{BUDGET}"""


def _kind(table: Table, column: str) -> tuple[str, pd.Series]:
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
        return "# Fill in [from, to] for each era. Both ends count.\n" + _eras([("", "")] * 3).replace("[, ]", "")
    second = min(max(int((share - 0.8).abs().argmin()), 1), len(share) - 2)
    first, at = min(int((share - 0.6).abs().argmin()), second - 1), share.index
    spans = [(at[0], at[first]), (at[first + 1], at[second]), (at[second + 1], at[-1])]
    return "# Confirm: about 60, 20 and 20% of the cases. Both ends count.\n" + _eras(spans)


def _for_table(path: Path) -> str:
    header, body = read_all(path, [])
    table = Table(
        path, body.set_axis(header, axis=1).loc[:, ~pd.Index(header).duplicated()].drop(columns="", errors="ignore")
    )
    columns = {name: _kind(table, name) for name in table.cells}

    def likely(kinds: tuple[str, ...], words: str) -> list[str]:
        return [name for name, (kind, _) in columns.items() if kind.startswith(kinds) and re.search(words, name, re.I)]

    outcomes = list(dict.fromkeys(likely(("yes or no",), OUTCOME_WORDS) + likely(("yes or no",), "")))
    certain = likely(("yes or no",), OUTCOME_WORDS) or outcomes[: len(outcomes) == 1]
    times = list(dict.fromkeys(likely(("date",), TIME_WORDS) + likely(("date",), "") + likely(("number",), "year")))
    times = times or likely(("number",), TIME_WORDS)
    ids = [name for name in likely(("number", "text"), ID_WORDS) if table.cells[name].is_unique]

    def line(key: str, chosen: list[str], others: list[str]) -> str:
        rest = ", ".join(_quoted(name) for name in others if name not in chosen[:1])
        value = f"{_quoted(chosen[0])}  # Confirm." if chosen else " # Fill in."
        return f"  {key}: {value}{f' It could also be: {rest}' * bool(rest)}\n"

    listed = "".join(
        f"    # - {_quoted(name)}  # {kind}\n"
        for name, (kind, _) in columns.items()
        if name not in certain[:1] + times[:1] + ids[:1]
    )
    return (
        f"name: {_quoted(re.sub('[^A-Za-z0-9]+', '-', path.name.partition('.')[0])[:64].strip('-') or 'study')}\n"
        f"source:\n  kind: tables\n  cases: {_quoted(path)}\n"
        + line("outcome", certain, outcomes)
        + line("time", times, times)
        + (line("id", ids, ids) if ids else "")
        + "  # patient:  # If a patient can have several cases, name the column that says whose they are.\n"
        + "  # Take the # off each column that is known at the time of prediction. Follow-up would leak the outcome.\n"
        + f"  predictors:\n{listed}"
        + _suggested_eras(columns[times[0]][1] if times else pd.Series())
        + BUDGET
    )


def study_file(path: Path) -> str:
    path = path.expanduser().absolute()
    return _for_mimic(path) if path.is_dir() or path.suffix == ".zip" else _for_table(path)
