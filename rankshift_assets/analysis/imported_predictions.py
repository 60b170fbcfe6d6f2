"""Reads a file of predictions that were made outside rankshift, and refuses one that cannot be analysed soundly."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from rankshift_assets.analysis.imported_designs import faults_of_designs, subsamples
from rankshift_assets.analysis.selection.ranking import held_out_sizes, of_new_patients
from rankshift_assets.designs.sizes import require_both_classes
from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.schemas import PREDICTIONS, RANDOM, with_design_columns
from rankshift_assets.sources.cells.column import RawColumn
from rankshift_assets.sources.cells.identifiers import identifiers
from rankshift_assets.sources.cells.kinds import outcomes
from rankshift_assets.sources.cells.numbers import numbers
from rankshift_assets.sources.cells.table import RawTable, TableFile

REQUIRED = ("case_id", "algorithm", "design", "seed", "split", "outcome", "risk")
OPTIONAL = ("patient_id", "weight", "returning", "training_cases")
MOST_FAULTS_LISTED = 8
MAX_ROWS = 60_000_000
LARGEST_WHOLE_NUMBER = 2**53
"""The largest whole number up to which a float can tell all whole numbers apart."""


def _text(column: RawColumn) -> pd.Series:
    return column.by_row(column.text)


def _lowercase_text(column: RawColumn) -> pd.Series:
    return _text(column).str.lower()


def _numbers(column: RawColumn) -> pd.Series:
    return numbers(column, hint="Correct it.")


READERS: dict[str, Callable[[RawColumn], pd.Series]] = {
    "case_id": identifiers,
    "patient_id": identifiers,
    "algorithm": _text,
    "design": _lowercase_text,
    "split": _lowercase_text,
    "seed": _numbers,
    "risk": _numbers,
    "weight": _numbers,
    "returning": outcomes,
    "outcome": outcomes,
    "training_cases": _numbers,
}
"""The function that reads each column of a file of predictions, by the column's name."""
DEFAULTS = {"weight": 1.0, "returning": 0.0}
"""The value that every row has in an optional column that a file of predictions leaves out."""


def _column(table: RawTable, name: str) -> pd.Series:
    """Return one column's values. Without `patient_id`, each case is taken to be a patient of its own."""
    if name in DEFAULTS and name not in table.columns:
        return pd.Series(DEFAULTS[name], table.rows)
    column = table["case_id"] if name == "patient_id" and name not in table.columns else table[name]
    is_empty = column.codes < 0
    if name == "outcome":
        # A censored case has no known outcome, so its cell may be empty.
        is_censored = _column(table, "weight") == 0
        column.refuse_rows(is_empty & ~is_censored.to_numpy(), "the cell is empty.")
        return READERS[name](column).mask(is_censored, 0)
    column.refuse_rows(is_empty, "the cell is empty.")
    return READERS[name](column)


def _columns(table: RawTable) -> pd.DataFrame:
    names = [name for name in READERS if name != "training_cases" or name in table.columns]
    faults = ErrorCollector()
    columns = faults.read_all(names, lambda name: _column(table, name))
    faults.refuse()
    return pd.DataFrame(columns)


def _check_training_cases(rows: pd.DataFrame, column: RawColumn) -> None:
    cases = rows["training_cases"]
    is_count = (cases % 1 == 0) & cases.between(1, LARGEST_WHOLE_NUMBER)
    column.refuse_rows(~is_count, "give the number of cases that the design trained on.")
    column.refuse_rows(
        cases != cases.groupby(rows["design"]).transform("first"),
        "differs from that of an earlier row for the same design. If the seeds differ, give their mean.",
    )


def _faulty_rows(rows: pd.DataFrame) -> Iterator[tuple[str, pd.Series, str]]:
    """Yield each rule on single rows as the column that it concerns, the rows that break it, and the message."""
    yield "risk", ~rows["risk"].between(0, 1), "a risk lies outside 0 to 1. Give probabilities."
    yield "weight", ~rows["weight"].between(0, np.inf, "left"), "a weight is 0 for a censored case, and else above 0."
    yield "seed", rows["seed"] % 1 != 0, "a seed is a whole number."
    yield "seed", rows["seed"].abs() > LARGEST_WHOLE_NUMBER, "a seed is too large. Number the seeds from 0."
    yield "split", ~rows["split"].isin(["validation", "test"]), "a split is 'validation' or 'test'."
    is_repeated = rows.duplicated(["case_id", "algorithm", "design", "seed"])
    yield "case_id", is_repeated, "repeats an earlier row's case, algorithm, design and seed."
    for name in ("outcome", "patient_id"):
        first_of_case = rows.groupby("case_id")[name].transform("first")
        yield name, rows[name] != first_of_case, "differs from that of an earlier row for the same case_id."
    for name in ("weight", "returning"):
        first_in_design = rows.groupby(["design", "case_id"])[name].transform("first")
        message = "differs from that of an earlier row for the same case_id and design."
        yield name, rows[name] != first_in_design, message
    # A test case that is marked as returning may share its patient with a validation case, except in the random design.
    may_share_patient = (rows["returning"] != 0) & (rows["split"] != "validation") & (rows["design"] != RANDOM)
    splits_of_patient = rows[~may_share_patient].groupby(["design", "patient_id"])["split"].transform("nunique")
    message = (
        "a patient is in both the validation and the test split of one design. In a design that tests on later"
        " cases, mark those of returning patients in a column 'returning'."
    )
    yield "split", splits_of_patient.reindex(rows.index) > 1, message


def _typed(table: RawTable) -> pd.DataFrame:
    """Return the table's rows with typed columns, or refuse the table with a message for each rule that it breaks."""
    rows = _columns(table)
    faults = ErrorCollector()
    for name, is_faulty, message in _faulty_rows(rows):
        with faults.noted():
            if name in table.columns:
                table[name].refuse_rows(is_faulty, message)
    if "training_cases" in rows:
        with faults.noted():
            _check_training_cases(rows, table["training_cases"])
    faults.refuse()
    return rows.astype({"seed": "int64", "outcome": "int64", "returning": "bool"})


def _without_surplus(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the predictions of each learning-curve subsample for cases that its full-size random split did not hold out.

    Both are then scored on the same cases, and differ only in their number of training cases.
    """
    is_surplus = pd.Series(False, rows.index)
    for subsample, random_split in subsamples(rows).items():
        held_out = rows["case_id"][rows["design"] == random_split]
        is_surplus |= (rows["design"] == subsample) & ~rows["case_id"].isin(held_out)
    return rows[~is_surplus]


def read_predictions(source: Path | pd.DataFrame) -> pd.DataFrame:
    """Return the predictions in a file or a frame, in the form of a study's own, or raise `InputError`."""
    wanted = dict.fromkeys([*REQUIRED, *OPTIONAL], ()) | {"algorithm": None}
    table = TableFile(source, wanted, MAX_ROWS).whole()
    rows = _typed(table)
    faults = faults_of_designs(rows)
    if faults:
        lines = faults[:MOST_FAULTS_LISTED]
        if len(faults) > MOST_FAULTS_LISTED:
            lines.append(f"and {len(faults) - MOST_FAULTS_LISTED:,} more")
        raise InputError(f"{table.place}: " + "\n  ".join(lines))
    rows = _without_surplus(rows)
    require_both_classes(held_out_sizes(rows), hint="Add cases.")
    require_both_classes(held_out_sizes(of_new_patients(rows)), hint="That is among new patients. Add cases.")
    columns = ["algorithm", "design", "seed", "split", "case_id"]
    return PREDICTIONS.conform(with_design_columns(rows.sort_values(columns, ignore_index=True)))
