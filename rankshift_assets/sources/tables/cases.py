"""The table of cases: the cohort, and other columns for the same cases."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.keys.eras import Eras, date_span
from rankshift_assets.keys.section import column_key
from rankshift_assets.sources.cohort import Attrition, Cohort
from rankshift_assets.sources.tables import values
from rankshift_assets.sources.tables.reading import TextTable, read_table

MAX_CASES = 2_000_000
MAX_UNBANDED = 10
SPREADSHEET_DAYS = (10_000, 80_000)


def _case_ids(table: TextTable, id: str | None) -> pd.Series:
    if id is None:
        return pd.Series(np.arange(1, len(table.cells) + 1), table.cells.index)
    case_id = values.identifiers(table, id)
    table.refuse(
        id, case_id.duplicated(), "repeats an earlier id. Each case needs its own; a patient's id goes under 'patient'."
    )
    return values.as_integers_if_plain(case_id)


def _times_and_eras(table: TextTable, column: str, eras: Eras, day_first: bool | None) -> tuple[pd.Series, pd.Series]:
    era = pd.Series(None, table.cells.index, dtype="str")
    text = values.known(table, column).dropna()
    dotted_dates = text.str.match(r"\d+\.\d+\.\d+").any()
    if not eras.dated and not dotted_dates and values.holds_numbers(table, column):
        time = values.numbers(table, column)
        years = all(
            float(bound).is_integer() and 1900 <= float(bound) <= 2300 for _, bounds in eras for bound in bounds
        )
        if years and time.dropna().between(*SPREADSHEET_DAYS).all():
            fault = (
                "a spreadsheet's count of days, where 'eras' are years. Format the column as dates and save it again."
            )
            table.refuse(column, time.notna(), fault)
        for name, bounds in eras:
            # A year covers all of itself, so 2016.5 lies in an era that ends with 2016.
            era[(np.floor(time) if years else time).between(*bounds)] = name
        return time, era
    time = values.dates(table, column, day_first)
    for name, (first, last) in eras:
        try:
            era[time.between(date_span(first)[0], date_span(last)[1], inclusive="left")] = name
        except ValueError as error:
            raise InputError(f"eras.{name}: column '{column}' holds dates, but {error}.") from None
    return time, era


def build_cohort(
    path: Path,
    *,
    id: str | None,
    patient: str | None,
    site: str | None = None,
    outcome: str,
    time: str,
    positive: str | None,
    day_first: bool | None,
    eras: Eras,
) -> Cohort:
    table = read_table(path, filter(None, (id, patient, site, outcome, time)))
    if len(table.cells) > MAX_CASES:
        raise InputError(f"{path} has {len(table.cells):,} cases, past the limit of {MAX_CASES:,}.")
    cases = pd.DataFrame({"case_id": _case_ids(table, id)})
    cases["patient_id"] = (
        values.as_integers_if_plain(values.identifiers(table, patient)) if patient else cases["case_id"]
    )
    cases["outcome"] = values.outcomes(table, outcome, positive)
    cases["time"], cases["era"] = _times_and_eras(table, time, eras, day_first)
    if site:
        cases["site"] = values.categories(table, site, declared=False)
    rules = Attrition("Cases in the table", cases)
    rules.keep("Outcome recorded", cases["outcome"].notna())
    rules.keep("Time recorded", cases["time"].notna())
    rules.keep("Within an era", cases["era"].notna())
    if patient:
        order = rules.cases["era"].map({name: at for at, (name, _) in enumerate(eras)})
        rules.keep("In the patient's earliest era", order == order.groupby(rules.cases["patient_id"]).transform("min"))
    return rules.cohort(list(cases.columns))


def read_for_cohort(path: Path, id: str | None, columns: list[str], cohort: pd.DataFrame) -> TextTable:
    """The cohort's rows, in the cohort's order."""
    if reserved := [name for name in columns if column_key(name) == "case_id"]:
        raise InputError(f"The name '{reserved[0]}' is kept for the identifier. Rename the column in {path}.")
    table = read_table(path, [*filter(None, [id]), *columns])
    return TextTable(path, table.cells.iloc[pd.Index(_case_ids(table, id)).get_indexer(cohort["case_id"])])


def predictors(table: TextTable, columns: list[str], categorical: list[str]) -> dict[str, pd.Series]:
    return {name: values.predictor(table, name, categorical=name in categorical) for name in columns}


def as_subgroup(column: pd.Series) -> pd.Series:
    """A number with many values is cut at its quartiles."""
    if not pd.api.types.is_numeric_dtype(column):
        return column
    if column.nunique() <= MAX_UNBANDED:
        return column.map("{:g}".format, na_action="ignore").astype("str")
    cuts = sorted({float(f"{cut:.4g}") for cut in column.quantile([0.25, 0.5, 0.75])})
    labels = [
        f"under {cuts[0]:g}",
        *(f"{low:g} to under {high:g}" for low, high in itertools.pairwise(cuts)),
        f"{cuts[-1]:g} or more",
    ]
    return pd.cut(column, [-np.inf, *cuts, np.inf], right=False, labels=labels)
