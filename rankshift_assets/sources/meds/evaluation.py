"""Predictions in the layout that meds-evaluation reads: a file for each model."""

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
    """Yield each model's file name and test cases. The predicted label is that of a risk over one half."""
    if "prediction_time" not in cohort:
        raise InputError("These results are not of a MEDS study, so their cases have no prediction time.")
    tested = predictions[predictions["split"] == "test"].merge(cohort[["case_id", "prediction_time"]], on="case_id")
    for (algorithm, design, seed), rows in tested.groupby(["algorithm", "design", "seed"], observed=True):
        columns = [rows["patient_id"], rows["prediction_time"], rows["outcome"] == 1, rows["risk"] > 0.5, rows["risk"]]
        yield f"{algorithm}-{design}-seed{seed}", pa.table(list(map(pa.array, columns)), SCHEMA.names).cast(SCHEMA)
