"""Reads which version of a model gave each score of a log, and finds the version that is in use now."""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.errors import ErrorCollector, InputError
from rankshift_assets.sources.cells import identifiers
from rankshift_assets.sources.eras import NO_ERAS
from rankshift_assets.sources.interface import ReadContext
from rankshift_assets.sources.tables.case_table import CaseTable
from rankshift_assets.sources.tables.rules import TableRules
from rankshift_assets.sources.times import times_and_eras

MOST_VERSIONS = 100
UNLABELLED = "(missing)"
"""The label that stands for the model's version in rows whose version is blank."""
END_OF_LOG = 0.01
"""The share of the scores, counted from the latest, in which a model's version must appear to count as still in use."""


@dataclass(frozen=True)
class ModelVersions:
    """The versions of a model that a log holds."""

    of_case: pd.Series
    """The version that scored each case of the cohort, in the cohort's order."""
    live: str
    """The version that is in use now."""


def live_version(version: pd.Series, time: pd.Series) -> str:
    """Return the version that is in use at the end of a log. If several are, return the one that began last.

    During a change-over, the old version often goes on scoring the patients whom it began with.
    """
    spans = time.groupby(version, observed=True).agg(["min", "max", "size"])
    in_use = spans[spans["max"] >= time.quantile(1 - END_OF_LOG, interpolation="higher")]
    return str(in_use.sort_values(["min", "max", "size"], kind="stable").index[-1])


@dataclass(frozen=True)
class VersionColumn:
    """The column of a table that says which version of a model gave each score."""

    rules: TableRules
    name: str
    score_column: str

    def read(self, context: ReadContext) -> ModelVersions:
        """Return each case's version, and the live version.

        The live version is sought among all the included rows, since its outcomes may all be pending.
        """
        assert self.rules.time
        source = CaseTable(context.origin("cases"), self.rules)
        names = [self.name, self.score_column, self.rules.time]
        errors = ErrorCollector()
        whole = source.read(names)
        included, _ = source.included(whole, errors)
        errors.refuse()
        table = source.with_derived(included, names)
        column = table[self.name]
        if len(column.values) > MOST_VERSIONS:
            raise InputError(
                f"{column.place}, column '{column.name}': {len(column.values):,} versions are past the limit of"
                f" {MOST_VERSIONS}. Judge a model that is refitted so often as one model, without naming its version."
            )
        labels = identifiers.id_text(column)
        categories = pd.CategoricalDtype(list(dict.fromkeys([*labels, UNLABELLED])))
        version = column.by_row(labels.astype(categories), UNLABELLED)
        time, _ = times_and_eras(table[self.rules.time], NO_ERAS, self.rules.day_first)
        is_scored = (table[self.score_column].codes >= 0) & time.notna()
        live = live_version(version[is_scored], time[is_scored]) if is_scored.any() else UNLABELLED
        positions = source.positions_of(context.cohort, included, whole.rows)
        return ModelVersions(version.iloc[positions].reset_index(drop=True), live)
