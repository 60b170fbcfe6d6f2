"""Converts predictions to the layout that the meds-evaluation package reads, with one table for each model."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from rankshift_assets.errors import InputError

SCHEMA = pa.schema(
    {
        "subject_id": pa.int64(),
        "prediction_time": pa.timestamp("us"),
        "boolean_value": pa.bool_(),
        "predicted_boolean_value": pa.bool_(),
        "predicted_boolean_probability": pa.float32(),
    }
)


def for_evaluation(predictions: pd.DataFrame, cohort: pd.DataFrame) -> Iterator[tuple[str, pa.Table]]:
    """Yield a file name and a table of test predictions for each algorithm, design and seed, for meds-evaluation.

    The predicted label is true where the risk is above 0.5.
    """
    if "prediction_time" not in cohort:
        raise InputError("These results are not of a MEDS study, so their cases have no prediction time.")
    tested = predictions[predictions["split"] == "test"].merge(cohort[["case_id", "prediction_time"]], on="case_id")
    for (algorithm, design, seed), rows in tested.groupby(["algorithm", "design", "seed"], observed=True):
        columns = [rows["patient_id"], rows["prediction_time"], rows["outcome"] == 1, rows["risk"] > 0.5, rows["risk"]]
        table = pa.table([pa.array(column) for column in columns], SCHEMA.names)
        yield f"{algorithm}-{design}-seed{seed}", table.cast(SCHEMA)
