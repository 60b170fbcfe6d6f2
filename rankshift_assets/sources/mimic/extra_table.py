"""Reads the user's own table of columns, checks its stay ids, and joins its columns to ICU stays.

A stay that has no row is unknown in every column. It is never taken for 0 or "no", because a query on a table such as
`inputevents` also has no row for the stays that the table does not cover.
"""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import codes, identifiers, kinds
from rankshift_assets.sources.cells.column import ColumnType, RawColumn
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.table import RawTable, TableFile
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import tables_of, texts_in
from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.mimic.extra_columns import KEY, MY_TABLE, STAY_ID, ExtraColumns, codes_for
from rankshift_assets.sources.mimic.files import load_table
from rankshift_assets.sources.missing_codes import refuse_codes
from rankshift_assets.sources.release import EXTRA_COLUMNS
from rankshift_assets.sources.tables.outcomes import BinaryOutcome, ListedOutcome
from rankshift_assets.sources.tables.readers import column_warnings
from rankshift_assets.sources.tables.rules import MAX_CASES

TRUTH_VALUES = {"true": 1, "True": 1, "TRUE": 1, "t": 1, "false": 0, "False": 0, "FALSE": 0, "f": 0}
"""The number for each way in which Parquet, Python, R and PostgreSQL write a truth value."""
OTHER_IDS = ("hadm_id", "subject_id")
NO_DERIVE = f"There is no key 'derive' here. Compute the column in a query, which sees a file as the table {MY_TABLE}."


@contextmanager
def _without_derive() -> Iterator[None]:
    """Within the block, append advice for MIMIC-IV to any `InputError` that tells the user to use the key `derive`.

    The parsers of columns suggest that key, but a study of MIMIC-IV does not have it.
    """
    try:
        yield
    except InputError as error:
        if "'derive'" not in str(error):
            raise
        raise InputError(f"{error}\n{NO_DERIVE}") from None


def _with_truth_as_numbers(column: RawColumn) -> RawColumn:
    """Return a column of truth values as a column of 1 and 0, and any other column unchanged."""
    if not column.is_text or column.values.empty or not column.values.isin(list(TRUTH_VALUES)).all():
        return column
    numbers = column.values.map(TRUTH_VALUES)
    positions, distinct = pd.factorize(numbers)
    codes_by_row = pd.Series(np.append(positions, -1)[column.codes], column.codes.index)
    return replace(column, values=pd.Series(distinct, dtype="int64"), codes=codes_by_row)


def _joining_hint(other_id: str) -> str:
    return (
        f"To go from {other_id} to {STAY_ID}, join icustays under 'sql', as in SELECT {STAY_ID}, {MY_TABLE}.* FROM"
        f" {MY_TABLE} JOIN icustays USING ({other_id})."
    )


class ExtraTable:
    """The columns that a study uses of the user's own table, with the ICU stay that each row belongs to."""

    def __init__(
        self, context: ReadContext, config: ExtraColumns, names: list[str], schema: Schema | None = None
    ) -> None:
        """Read those of the columns `names` that the table has. Raise an `InputError` for a bad or repeated stay id.

        `schema` holds the types that the columns had in training, if new stays are being read.
        """
        self.config = config
        self.schema = schema or Schema("cases")
        self.warnings: list[str] = []
        with context.connect() as connection:
            load_table(connection, context.release, "icu/icustays")
            known_ids = connection.sql("SELECT stay_id, hadm_id, subject_id FROM icustays").df()
        self._refuse_ids_in_query(known_ids)
        self._table = self._read(context, names)
        self._stay_ids = self._read_stay_ids(known_ids)

    def _refuse_ids_in_query(self, known_ids: pd.DataFrame) -> None:
        numbers = [int(digits) for digits in re.findall(r"(?<![\w.])\d{8}(?![\w.])", self.config.sql or "")]
        if known_ids.isin(numbers).any(axis=None):
            raise InputError(
                f"{KEY}.sql holds the id of a patient, an admission or a stay. The query is copied into the shareable"
                f" results and into exported models, so put the ids in a file under 'path', and read it as {MY_TABLE}."
            )

    def _read(self, context: ReadContext, names: list[str]) -> RawTable:
        config = self.config
        wanted: dict[str, list[str]] = {name: [] for name in (STAY_ID, *OTHER_IDS)}
        wanted |= {name: codes_for(config.missing, name) for name in names if name not in wanted}
        file_format = None if config.sql else config.format
        origin = context.origin(EXTRA_COLUMNS)
        try:
            file = TableFile(origin, wanted, MAX_CASES, file_format, self.schema.dashes())
        except InputError as error:
            # The reader lists each absent column, and only the id must be there.
            raise InputError(self._renamed(str(error).splitlines()[0], str(origin))) from None
        self.header = [name for name in file.sheet.header if name]
        lacking = {name: self._renamed(message, file.place) for name, message in file.lacking.items()}
        if STAY_ID in lacking:
            other_id = next((name for name in OTHER_IDS if name not in lacking), None)
            hint = _joining_hint(other_id) if other_id else "Give the column of ICU stays that name."
            raise InputError(f"{self._renamed(file.place, file.place)} has no single column '{STAY_ID}'. {hint}")
        table = file.whole()
        place = self._renamed(table.place, table.place)
        columns = {name: replace(_with_truth_as_numbers(column), place=place) for name, column in table.columns.items()}
        return RawTable(place, table.rows, columns, lacking)

    def _renamed(self, message: str, place: str) -> str:
        """Return an error `message` in which the file name `place` is replaced by "The result of <the query's key>".

        The user has never seen the file in which a query's result is stored. Without a query, the message is unchanged.
        """
        return message.replace(place, f"The result of {KEY}.sql") if self.config.sql else message

    def _read_stay_ids(self, known_ids: pd.DataFrame) -> pd.Index:
        column = self._table[STAY_ID]
        text = identifiers.validated_id_text(column)
        column.refuse(
            ~text.str.fullmatch(r"\d{1,18}"), "a stay_id is a whole number. Write it with all its digits, as 30000153."
        )
        stay_ids = column.by_row(text.astype("int64"))
        is_unknown = ~stay_ids.isin(known_ids[STAY_ID])
        for other_id in OTHER_IDS:
            if is_unknown.any() and stay_ids.isin(known_ids[other_id]).mean() > 0.5:
                column.refuse_rows(is_unknown, f"these are values of {other_id}. {_joining_hint(other_id)}")
        column.refuse_rows(
            is_unknown,
            "no ICU stay of this release has that id. Is the table from another release of MIMIC-IV, or has a"
            " spreadsheet rounded the ids?",
        )
        column.refuse_rows(stay_ids.duplicated(), f"repeats an earlier stay. {self._one_row_hint()}")
        return pd.Index(stay_ids)

    def _one_row_hint(self) -> str:
        """Return advice on a stay that has several rows, which may come from the user's file or from the query."""
        if self.config.sql is None:
            return "Give each stay one row."
        if MY_TABLE not in tables_of(self.config.sql):
            return f"Sum up each stay's rows with GROUP BY {STAY_ID}."
        return (
            f"First check whether your file, which the query reads as {MY_TABLE}, repeats a stay, and give each stay"
            f" one row there. If the query adds the rows, sum them up with GROUP BY {STAY_ID}."
        )

    def has_column(self, name: str) -> bool:
        return column_key(name) in map(column_key, self.header)

    def has_row(self, stays: pd.DataFrame) -> pd.Series:
        """Return whether the table has a row for each of the `stays`, which have the column `case_id`."""
        return stays["case_id"].isin(self._stay_ids)

    def _rows_of(self, stays: pd.DataFrame) -> RawTable:
        """Return the rows of those of the `stays` that have one, in the order of `stays`."""
        positions = self._stay_ids.get_indexer(stays["case_id"])
        return self._table.take(positions[positions >= 0])

    def _by_stay(self, values: pd.Series, stays: pd.DataFrame) -> pd.Series:
        """Return `values` spread over all the `stays`, with a missing value for each stay that the user's table lacks.

        `values` has one entry for each of the other stays, in the order of `stays`.
        """
        return values.set_axis(stays.index[self.has_row(stays)]).reindex(stays.index)

    def input_type(self, name: str, condition: str) -> ColumnType:
        """Return the type in which the SQL `condition` sees a column. A type that is new is inferred and recorded."""
        settle = kinds.settle_text if self.config.is_categorical(name) else kinds.settle_input
        with _without_derive():
            settle_column = functools.partial(settle, literals=texts_in(condition))
            return self.schema.type_of(self._table[name], settle_column, condition)

    def condition_input(self, name: str, condition: str, stays: pd.DataFrame) -> pd.Series:
        """Return a column's value for each of the `stays`, in the type in which the SQL `condition` sees it."""
        column_type = self.input_type(name, condition)
        with _without_derive():
            return self._by_stay(kinds.read_input(self._rows_of(stays)[name], column_type), stays)

    def values(self, name: str, stays: pd.DataFrame) -> pd.Series:
        """Return a column's value for each of the `stays`, as numbers or as categories."""
        column = self._rows_of(stays)[name]
        with _without_derive():
            settle = functools.partial(kinds.settle, categorical=self.config.is_categorical(name))
            return self._by_stay(kinds.read(column, self.schema.type_of(column, settle)), stays)

    def checked_values(self, name: str, stays: pd.DataFrame) -> pd.Series:
        """Return the user's column `name` for each of the ICU `stays`, checked for use as a predictor or a subgroup.

        Raise an `InputError` if the column is empty, has codes such as 999, or has one value in all rows while some
        stays have no row. Lesser doubts, such as free text, are added to `self.warnings`.
        """
        values = self.values(name, stays)
        column = self._rows_of(stays)[name]
        if pd.api.types.is_numeric_dtype(values):
            true_values = codes_for(self.config.not_missing, name)
            subject = f"{column.place}, column '{name}'"
            refuse_codes(subject, values.value_counts(), true_values, "list it under 'missing'")
            if column.labels:
                codes.refuse_labelled_codes(column, true_values)
        has_row = self.has_row(stays)
        if values.isna().all():
            raise InputError(f"{KEY}: '{name}' has no value for any stay of the cohort.")
        if not has_row.all() and values[has_row].nunique(dropna=False) == 1:
            raise InputError(
                f"{KEY}: '{name}' has the same value in every row, and {(~has_row).sum():,} stays of the cohort have"
                f" no row. Such a stay counts as unknown, and not as 0 or no. {self._filling_hint(name)}"
            )
        self.warnings += column_warnings(column, values[has_row])
        return values

    def _filling_hint(self, name: str) -> str:
        """Return advice on giving a row to the stays that have none."""
        if self.config.sql:
            return "If no row means 0, have the query start FROM icustays, with a LEFT JOIN and coalesce(..., 0)."
        return (
            "If no row means 0, add those rows, or add beside 'path' the key 'sql':"
            f' SELECT {STAY_ID}, coalesce("{name}", 0) AS "{name}" FROM icustays LEFT JOIN {MY_TABLE} USING ({STAY_ID})'
        )

    def readable_outcomes(self, outcome: BinaryOutcome | ListedOutcome, stays: pd.DataFrame) -> pd.Series:
        """Return the outcome of each of the `stays` as 1, 0 or NaN, for counting those that the rules leave out.

        No value is refused: if the column cannot be read for all these stays, only the positives are known.
        """
        rows = self._rows_of(stays)
        try:
            return self._by_stay(outcome.read(rows).value, stays)
        except InputError:
            return self._by_stay(outcome.positives(rows).astype(float), stays).replace(0, np.nan)

    def outcomes(self, outcome: BinaryOutcome | ListedOutcome, stays: pd.DataFrame) -> pd.Series:
        """Return the outcome of each of the `stays` as 1, 0 or NaN. A stay without a row has NaN."""
        with _without_derive():
            outcomes = outcome.read(self._rows_of(stays))
        self.warnings += outcomes.warnings
        return self._by_stay(outcomes.value, stays)

    def require_outcome_rows(self, name: str, stays: pd.DataFrame) -> None:
        """Raise an `InputError` if any of the `stays` has no row, and so might be a negative or might be unknown."""
        without_row = (~self.has_row(stays)).sum()
        if without_row:
            raise InputError(
                f"source.outcome: {without_row:,} of the {len(stays):,} stays that meet the rules have no row in"
                f" 'extra_columns', so '{name}' may be negative or unknown for them. To leave them out, add under"
                f" 'include' the rule Has an outcome: {name} IS NOT NULL. {self._filling_hint(name)}"
            )
