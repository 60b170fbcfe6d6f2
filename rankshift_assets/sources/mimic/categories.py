"""The categorical predictors that a study of MIMIC-IV can ask for, such as race and insurance."""

from dataclasses import replace
from typing import Literal

import pandas as pd

from rankshift_assets.engine.step import Check
from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import CaseColumns, ReadContext, Reader
from rankshift_assets.sources.mimic.files import header, load_table, paths_of

CategoryName = Literal[
    "sex", "race", "admission_type", "admission_location", "insurance", "marital_status", "care_unit"
]
OF_THE_STAY = ("sex", "care_unit")
"""The categorical predictors that are copied from the cohort's table.

All others are read from MIMIC-IV's `admissions`.
"""


class WithCategories(Reader[CaseColumns]):
    """Reads the static predictors that the reader `numbers` gives, and adds the columns `categories`, such as race.

    If `sex` is among the categories, it replaces the numeric predictor of that name.
    """

    version = 1
    reads_release = True
    reads_extract = True

    numbers: Reader[CaseColumns]
    categories: list[CategoryName]

    def _admissions(self, context: ReadContext) -> pd.DataFrame:
        """Return the categories that come from the table `admissions`, with a row for each case of the cohort."""
        names = [name for name in self.categories if name not in OF_THE_STAY]
        for path in paths_of(context.release, "hosp/admissions"):
            absent = [name for name in names if name not in header(path)]
            if absent:
                raise InputError(
                    f"{path} lacks the column {absent[0]}, which 'categorical_predictors' names. Use the file as"
                    " downloaded."
                )
        with context.connect() as connection:
            load_table(connection, context.release, "hosp/admissions")
            admissions = connection.table("admissions").select("hadm_id", *names).df()
        return context.cohort[["hadm_id"]].merge(admissions, how="left")[names].set_axis(context.cohort.index)

    def read(self, context: ReadContext) -> CaseColumns:
        static = self.numbers.read(context)
        columns = pd.concat([context.cohort[list(OF_THE_STAY)], self._admissions(context)], axis=1)
        categories = {name: columns[name].astype("str").str.strip().array for name in self.categories}
        return replace(static, table=static.table.assign(**categories))

    def checks(self) -> tuple[Check, ...]:
        return self.numbers.checks()
