"""The steps that make the two feature formats."""

import numpy as np
import pandas as pd

from rankshift_assets import checks
from rankshift_assets.errors import InputError, nearest
from rankshift_assets.features.hourly import hourly_means
from rankshift_assets.features.summary import dropped, predictor_names, summarise, without
from rankshift_assets.sources.interface import Signal, SourceSteps
from rankshift_assets.steps import Check, Json, Step, Work, write_json

CODE = ("features",)


def _measured(work: Work) -> tuple[pd.DataFrame, list[Signal]]:
    entry = work.inputs["measurements"]
    return entry.frame("measurements"), [Signal(**signal) for signal in entry.json("signals")]


def _summary(work: Work, drop: list[str]) -> Json:
    table = work.inputs["static"].frame("static_predictors")
    if "measurements" in work.inputs:
        table = summarise(table, *_measured(work))
    for pattern in drop:
        if not dropped(list(table.columns), pattern):
            raise InputError(
                f"drop_predictors: '{pattern}' matches no predictor. {nearest(pattern, table.columns[1:])}"
            )
    table = without(table, drop)
    if len(table.columns) == 1:
        raise InputError("drop_predictors: no predictor is left.")
    work.save("features", table)
    schema = [
        {"predictor": name, "type": "number" if column.dtype == float else "category", "missing": column.isna().mean()}
        for name, column in table.iloc[:, 1:].items()
    ]
    return {"cases": len(table), "predictors": len(schema), "schema": schema}


def _hourly(work: Work, drop: list[str], window_hours: int) -> Json:
    static = without(work.inputs["static"].frame("static_predictors"), drop)
    measurements, signals = _measured(work)
    gone = {name for signal in signals for pattern in drop for name in dropped(predictor_names(signal), pattern)}
    channels = [
        signal.name
        for signal in signals
        if signal.hourly and any(f"{signal.name}_{name}" not in gone for name in signal.statistics)
    ]
    if not channels:
        raise InputError("drop_predictors: no hourly signal is left. Leave the sequence models out of 'algorithms'.")
    values = hourly_means(static["case_id"], measurements, channels, window_hours)
    work.save("features", static)
    np.save(work.folder / "hourly.npy", values)
    write_json(work.folder / "channels.json", channels)
    observed = (~np.isnan(values)).mean(axis=(0, 1))
    return {
        "shape": " x ".join(map(str, values.shape)),
        "static_predictors": len(static.columns) - 1,
        "channels": [{"signal": name, "hours_observed": share} for name, share in zip(channels, observed, strict=True)],
    }


NO_LEAK = Check(
    "no_predictor_gives_the_outcome",
    f"No predictor alone reaches an AUROC of {checks.NEAR_PERFECT_AUROC}.",
    lambda work: checks.near_perfect_predictors(work.saved("features").iloc[:, 1:], work.cohort["outcome"]),
)
STEADY_COVERAGE = Check(
    "predictor_coverage",
    f"No predictor's share of known values differs by {checks.SHARP_CHANGE:.0%} of the cases between eras.",
    lambda work: checks.coverage_changes(
        checks.coverage_by_era(work.saved("features").iloc[:, 1:].notna(), work.cohort["era"])
    ),
)


def feature_steps(source: SourceSteps) -> tuple[Step, Step | None]:
    """The summary table, and the tensor where the source has measurements."""
    inputs = {"static": source.static_predictors} | (
        {"measurements": source.measurements} if source.measurements else {}
    )
    settings = {"drop": source.drop_predictors}
    summary = Step(
        "summary_features",
        _summary,
        CODE,
        inputs | {"cohort": source.cohort},
        settings,
        checks=(NO_LEAK, STEADY_COVERAGE),
    )
    if source.measurements is None:
        return summary, None
    window = {"window_hours": source.measurements.settings["window_hours"]}
    return summary, Step("hourly_features", _hourly, CODE, inputs, settings | window)
