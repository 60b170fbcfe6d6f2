"""Evaluates a study's `include` conditions on ICU stays.

A condition sees the admission's columns, the built-in predictors and reference scores, and the user's own columns.
"""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.versioned import Versioned
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.sources.cells.schema import Schema
from rankshift_assets.sources.config import column_key
from rankshift_assets.sources.expressions import columns_of, evaluate_condition
from rankshift_assets.sources.interface import CaseColumns, MeasurementRows, ReadContext, Reader
from rankshift_assets.sources.mimic.extra_columns import HAS_ROW, KEY, ExtraColumns
from rankshift_assets.sources.mimic.extra_table import ExtraTable
from rankshift_assets.sources.summary import summarise

ADMISSION_FLAGS = ["planned_admission", "through_emergency", "from_other_hospital", "surgical_service"]
INCLUDE_COLUMNS = {
    "age": "`age` is the patient's age in years at the stay. MIMIC-IV records every age over 89 as 91.",
    "sex": "The patient's sex is 'F' or 'M'.",
    "race": "The patient's race is written as in `admissions`, for example 'BLACK/AFRICAN AMERICAN'.",
    "care_unit": "`care_unit` is the stay's `first_careunit`, for example 'Medical Intensive Care Unit (MICU)'.",
    "admission_type": "The type of admission is written as in `admissions`, for example 'EW EMER.'.",
    "admission_location": "`admission_location` is where the patient was admitted from, for example 'EMERGENCY ROOM'.",
    "service": "`service` is the admission's first hospital service, for example 'MED' or 'CSURG'.",
    **dict.fromkeys(ADMISSION_FLAGS, "The value is true if the static predictor of the same name is 1."),
    "hours_before_icu": "`hours_before_icu` is the number of hours from hospital admission to ICU admission.",
    "time": "`time` is the earliest of the three calendar years in which the stay may lie.",
    "era": "The stay's era is 'train', 'validation' or 'test'.",
    "patient_id": "`patient_id` is MIMIC-IV's id of the patient, `subject_id`.",
    "hadm_id": "`hadm_id` is MIMIC-IV's id of the hospital admission.",
    "case_id": "`case_id` is MIMIC-IV's id of the ICU stay, `stay_id`.",
}
"""The basic columns of an ICU stay that a study's `include` conditions may use, with descriptions for the manual.

None of these columns tells how the stay went on. A condition may also use built-in predictors and the user's own
columns.
"""


def names_in(conditions: list[tuple[str, str]]) -> list[str]:
    """Return the columns that the (label, condition) pairs read, each once."""
    return list(dict.fromkeys(name for _, condition in conditions for name in columns_of(condition)))


class MeasuredColumns(Versioned):
    """Computes built-in predictors and severity scores, such as `lactate_max` and SOFA, for any set of ICU stays.

    Inclusion rules and subgroups use it, so that they see the same values as the models do.
    """

    version = 1

    static: Reader[CaseColumns]
    scores: Reader[CaseColumns]
    measurements: Reader[MeasurementRows]
    static_names: list[str]
    score_names: list[str]
    statistic_names: list[str]
    """The names of the predictors that summarise a signal, such as `lactate_max`."""

    @property
    def names(self) -> list[str]:
        return [*self.static_names, *self.score_names, *self.statistic_names]

    def settings(self) -> Json:
        return {"measured": [self.static.settings(), self.scores.settings(), self.measurements.settings()]}

    def read(self, context: ReadContext, stays: pd.DataFrame, names: set[str]) -> pd.DataFrame:
        """Return the columns `names` for the `stays`, indexed by `case_id`. `context.extract` must have been made."""
        cohort = stays.sort_values("case_id", ignore_index=True)
        context = replace(context, cohort=cohort)
        tables = []
        if not names.isdisjoint(self.static_names):
            tables.append(self.static.read(context).table)
        if not names.isdisjoint(self.score_names):
            tables.append(self.scores.read(context).table)
        if not names.isdisjoint(self.statistic_names):
            measurements = self.measurements.read(context)
            tables.append(summarise(cohort[["case_id"]], measurements.rows, measurements.signals))
        return pd.concat([table.set_index("case_id") for table in tables], axis=1)[sorted(names)]


class StayColumns:
    """Looks up the columns that conditions and subgroups name, among the built-in columns and the user's own."""

    def __init__(
        self,
        context: ReadContext,
        names: list[str],
        measured: MeasuredColumns | None,
        extra: ExtraColumns | None,
        schema: Schema | None = None,
        *,
        suggestions: Sequence[str] = (),
    ) -> None:
        """Prepare to look up the columns `names` for ICU stays.

        `measured` computes built-in predictors and scores, and `extra` describes the user's own table. Either may be
        None if none of its columns is named. `schema` holds the types that the user's columns had in training, if new
        stays are read. `suggestions` are further valid names, which an error may offer in place of a misspelt one.
        """
        self._context = context
        self._measured = measured
        measurable = set(measured.names) - set(INCLUDE_COLUMNS) if measured else set()
        self._measured_names = measurable.intersection(map(column_key, names))
        self._measured_values: pd.DataFrame | None = None
        self._known_names = [*INCLUDE_COLUMNS, *sorted(measurable.union(suggestions))]
        self.table = ExtraTable(context, extra, names, schema) if extra else None
        if self.table:
            self._known_names += [HAS_ROW, *self.table.header]
            for name in names:
                is_built_in = column_key(name) in (*INCLUDE_COLUMNS, *measurable, HAS_ROW)
                if is_built_in and column_key(name) != "hadm_id" and self.table.has_column(name):
                    raise InputError(
                        f"{KEY}: '{name}' is both a built-in column and one of yours, and the study uses that name."
                        f" Rename yours, as to my_{column_key(name)}."
                    )

    def is_own(self, name: str) -> bool:
        """Return whether `name` is a column of the user's table, and not a built-in one."""
        return self.table is not None and self.table.has_column(name) and column_key(name) not in INCLUDE_COLUMNS

    def built_in(self, name: str, stays: pd.DataFrame, key: str) -> pd.Series:
        """Return the values of the built-in column `name`, such as `age` or `lactate_max`, for the ICU `stays`.

        An unknown name raises an `InputError`, which cites `key`, the place in the study file. Columns that come from
        measurements are computed only once, so later calls must ask about the same stays or a subset.
        """
        column = column_key(name)
        if column in INCLUDE_COLUMNS:
            return stays[column]
        if self.table and column == HAS_ROW:
            return self.table.has_row(stays)
        if self._measured is None or column not in self._measured_names:
            hint = nearest(name, self._known_names)
            if key.startswith("source.include"):
                hint = f"Text goes in single quotes. {hint}"
            raise InputError(f"{key}: there is no column '{name}'. {hint}")
        if self._measured_values is None:
            self._measured_values = self._measured.read(self._context, stays, self._measured_names)
        return stays["case_id"].map(self._measured_values[column])

    def inputs(self, label: str, condition: str, stays: pd.DataFrame) -> pd.DataFrame:
        """Return the columns that a condition reads, for the `stays`."""
        columns = {}
        for name in columns_of(condition):
            if self.table and self.is_own(name):
                columns[name] = self.table.condition_input(name, condition, stays)
            else:
                columns[name] = self.built_in(name, stays, f"source.include.{label}")
        return pd.DataFrame(columns, stays.index)


def is_met(inputs: pd.DataFrame, label: str, condition: str) -> pd.Series:
    """Return whether each ICU stay, a row of `inputs`, meets the SQL `condition`.

    `label` names the rule in errors. The condition may be just the name of a column of 1 and 0, such as a comorbidity,
    and is then met where that is 1.
    """
    name = condition.strip().strip('"')
    if name in inputs and inputs[name].dropna().isin([0, 1]).all():
        inputs = inputs.astype("boolean")
    return evaluate_condition(inputs, label, condition)
