"""The figures of each version of a model, for a log in which the model was replaced."""

import pandas as pd

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.subgroups import independent_cases
from rankshift_assets.analysis.metrics.bootstrap import REFERENCE_RESAMPLES, Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.monitoring.stream import Time, published_time
from rankshift_assets.engine.results import Result
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT
from rankshift_assets.sources import censoring


class VersionFigures(Result):
    """One version of a model, on the cases with a known outcome that it scored.

    With under ten cases only the name is given, and with under ten cases of either class there are no intervals.
    """

    version: str
    cases: int | None = None
    first: Time | None = None
    last: Time | None = None
    auroc: Interval | None = None
    observed_over_expected: Interval | None = None


def _figures(version: str, rows: pd.DataFrame, *, is_probability: bool) -> VersionFigures:
    independent = independent_cases(rows)
    if masking.is_small(len(independent)):
        return VersionFigures(version=version)
    scores = {}
    if censoring.can_be_scored(independent, SMALLEST_COUNT):
        rows = censoring.reweighted(rows).assign(algorithm=version, design=EXTERNAL, seed=0)
        settings = MetricSettings(censoring.prevalence(rows), is_probability=is_probability)
        draws = Bootstrap(rows, settings).run(REFERENCE_RESAMPLES)[EXTERNAL]
        scores = {metric: estimates.interval_of(version) for metric, estimates in draws.items()}
    return VersionFigures(
        version=version,
        cases=len(rows),
        first=published_time(rows["time"].min()),
        last=published_time(rows["time"].max()),
        auroc=scores.get("auroc"),
        observed_over_expected=scores.get("observed_over_expected"),
    )


def version_history(cases: pd.DataFrame, *, is_probability: bool) -> list[VersionFigures]:
    """Return the figures of each value of the column `version`, in the order in which the versions began to score."""
    by_version = cases.groupby("version", observed=True)
    in_order = by_version["time"].min().sort_values(kind="stable").index
    return [_figures(str(name), by_version.get_group(name), is_probability=is_probability) for name in in_order]
