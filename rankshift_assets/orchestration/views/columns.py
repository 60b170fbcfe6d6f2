"""The columns of the assets' tables, with the descriptions that Dagster's UI shows."""

from pathlib import Path

import dagster as dg
import pyarrow.parquet

from rankshift_assets.engine.results import Json
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.schemas import COHORT, PREDICTIONS, ColumnSpec

_SHARED = {column.name: column for column in (*COHORT.columns, *PREDICTIONS.columns)}
_CASE = _SHARED["case_id"]
_METRIC = ColumnSpec("metric", "The name of the performance metric, such as auroc or auprc.", "str")
_RISK = ColumnSpec("risk", "The probability of the outcome that the existing model gives the case.", "float64")

COLUMNS = {
    "measurements": (
        _CASE,
        ColumnSpec("hour", "When the measurement was taken, in hours from the start of the prediction window."),
        ColumnSpec("signal", "The name of the quantity that was measured, such as heart rate.", "str"),
        ColumnSpec("value", "The measured value.", "float64"),
    ),
    "static_predictors": (_CASE,),
    "features": (_CASE,),
    "subgroups": (_CASE,),
    "reference_scores": (_CASE,),
    "seed_scores": (
        _SHARED["algorithm"],
        _SHARED["design"],
        ColumnSpec("split", "The set of cases that was scored: validation or test.", "str"),
        _SHARED["seed"],
        _METRIC,
        ColumnSpec("value", "The value of the metric for the model that was fitted with this seed.", "float64"),
    ),
    "scores": (
        _SHARED["algorithm"],
        _SHARED["design"],
        _METRIC,
        ColumnSpec(
            "mean", "The metric on the test cases: the seeds' mean score, or that of their mean risk.", "float64"
        ),
        ColumnSpec("sd", "The standard deviation of the metric between seeds. It is missing with one seed.", "float64"),
        ColumnSpec("rank", "The algorithm's place by this metric under this design, where 1 is the best.", "float64"),
        ColumnSpec("low", "The lower end of the 95% confidence interval of the mean.", "float64"),
        ColumnSpec("high", "The upper end of the 95% confidence interval of the mean.", "float64"),
    ),
    "risks": (_CASE, _RISK),
    "existing_risks": (
        _CASE,
        _SHARED["patient_id"],
        _SHARED["time"],
        _SHARED["outcome"],
        _SHARED["weight"],
        _RISK,
        ColumnSpec("model", "The name that the study gives the existing model.", "str"),
    ),
}
"""The columns of each table whose step declares no schema, by the name of the table's file."""

FURTHER_COLUMNS = {
    "static_predictors": "A predictor with one value for each case, as it was read from the source.",
    "features": "A predictor, before imputation and scaling. It is read from the source, or summarises measurements.",
    "subgroups": "The group that the case belongs to. Performance is reported for each group.",
    "reference_scores": "An existing risk score, in which a higher value means a higher risk.",
}
"""The description that the UI gives to every column that differs from study to study, such as a predictor. It is keyed
by the name of the table's file."""
FURTHER_COLUMN = "A further column from the study's source."

SHOWN_AFTER_THE_ANSWER = ("ranking", "validation")
"""The assets whose page in Dagster's UI shows their conclusion first, and the list of their table's columns below
it."""


def _columns_of(step: StudyStep) -> tuple[ColumnSpec, ...]:
    return step.schema.columns or COLUMNS.get(step.table or "", ())


def _description_of_further_columns(step: StudyStep) -> str:
    return FURTHER_COLUMNS.get(step.table or "", FURTHER_COLUMN)


def _schema_entry(step: StudyStep, columns: list[dg.TableColumn]) -> Json:
    # Dagster shows the metadata key `dagster/column_schema` above all else, so another key is used to place it lower.
    label = "columns" if step.stage in SHOWN_AFTER_THE_ANSWER else "dagster/column_schema"
    return {label: dg.MetadataValue.table_schema(dg.TableSchema(columns))}


def declared_columns(step: StudyStep) -> Json:
    """Return the asset metadata that describes the columns of a step's table before any run has made the table."""
    if not step.table:
        return {}
    columns = []
    for column in _columns_of(step):
        description = column.description
        if column.optional:
            description += " Not every study has this column."
        columns.append(dg.TableColumn(column.name, column.dtype or "varies", description))
    if step.table in FURTHER_COLUMNS:
        columns.append(dg.TableColumn("(each further column)", "varies", _description_of_further_columns(step)))
    return _schema_entry(step, columns)


def stored_columns(step: StudyStep, files: list[Path]) -> Json:
    """Return the metadata with the columns and the row count of a step's stored Parquet files. No row is read."""
    descriptions = {column.name: column.description for column in _columns_of(step)}
    columns = []
    for field in pyarrow.parquet.read_schema(files[0]):
        description = descriptions.get(field.name, _description_of_further_columns(step))
        columns.append(dg.TableColumn(field.name, str(field.type), description))
    row_count = sum(pyarrow.parquet.read_metadata(file).num_rows for file in files)
    return _schema_entry(step, columns) | {"dagster/row_count": row_count}
