"""Describes the rows of a table of cases that the study's rules leave out.

A row may have been left out because it is malformed. So nothing here refuses a value: what cannot be read is missing.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import identifiers, kinds
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.cells.table import RawTable
from rankshift_assets.sources.eras import Eras
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.outcomes import Outcome
from rankshift_assets.sources.times import times_and_eras

MOST_DESCRIBED = 6
"""How many of a study's predictors, and how many of its subgroup columns, are read for the excluded rows."""


def first_failed_rules(all_rows: pd.Index, remaining: dict[str, pd.Index]) -> pd.Series:
    """Return the label of the first rule that each row failed, or a missing value for a row that met all the rules.

    `remaining` holds the rows that were left after each rule, by the rule's label, in the order of the rules.
    """
    failed = pd.Series(None, all_rows, dtype="str")
    for label, rows in reversed(remaining.items()):
        failed[~all_rows.isin(rows)] = label
    return failed


def _ids(source: CaseTable, whole: RawTable, rows: RawTable, included_ids: pd.Series) -> pd.Series:
    """Return the case id of each of the `rows`, as integers if these ids and the `included_ids` are all integers."""
    name = source.rules.id
    if name is None:
        return pd.Series(whole.rows.get_indexer(rows.rows) + 1, rows.rows)
    ids = pd.Series(None, rows.rows, dtype="str")
    with suppress(InputError):
        column = source.with_derived(rows, [name])[name]
        ids = column.by_row(identifiers.id_text(column))
    if pd.api.types.is_integer_dtype(included_ids) and identifiers.are_integers(ids.dropna()):
        return ids.dropna().astype("int64").astype("Int64").reindex(ids.index)
    return ids


def excluded_rows(
    source: CaseTable,
    whole: RawTable,
    remaining: dict[str, pd.Index],
    included_ids: pd.Series,
    outcome: Outcome,
    eras: Eras | None,
) -> pd.DataFrame | None:
    """Return the id, first failed rule, era and outcome of each row that the rules in `remaining` left out, if any.

    `remaining` holds the rows that were left after each rule, by the rule's label.
    """
    failed = first_failed_rules(whole.rows, remaining)
    if failed.isna().all():
        return None
    # The excluded rows get column types of their own, so that they cannot change how the cohort is read.
    source = CaseTable(source.origin, source.rules)
    rules = source.rules
    rows = whole.take(np.flatnonzero(failed.notna()))
    excluded = pd.DataFrame({"case_id": _ids(source, whole, rows, included_ids), "rule": failed.dropna()})
    excluded["rule_number"] = pd.Index(remaining).get_indexer(excluded["rule"]) + 1
    excluded["era"] = pd.Series(None, rows.rows, dtype="str")
    excluded["outcome"] = np.nan
    if rules.time and eras:
        with suppress(InputError):
            # The whole column is read, because a few rows may not show whether the day or the month comes first.
            _, era = times_and_eras(source.with_derived(whole, [rules.time])[rules.time], eras, rules.day_first)
            excluded["era"] = era
    with suppress(InputError):
        excluded["outcome"] = outcome.read(source.with_derived(rows, outcome.columns)).value
    return excluded.sort_values("rule_number", kind="stable")


def excluded_columns(
    source: CaseTable, whole: RawTable, included: RawTable, included_ids: pd.Series, names: list[str]
) -> pd.DataFrame | None:
    """Return `case_id` and the first few of the columns `names` for the rows that are not `included`, if any.

    Each column is read in the type that it has among the included rows. A column that cannot be read so is left out.
    """
    is_excluded = ~whole.rows.isin(included.rows)
    if not is_excluded.any():
        return None
    source = CaseTable(source.origin, source.rules, Schema("cases", source.schema.columns))
    names = names[:MOST_DESCRIBED]
    rows = source.with_derived(whole.take(np.flatnonzero(is_excluded)), names)
    columns = {"case_id": _ids(source, whole, rows, included_ids)}
    for name in names:
        with suppress(InputError):
            columns[name] = kinds.read(rows[name], source.schema.type_of(rows[name], kinds.settle))
    return pd.DataFrame(columns)
