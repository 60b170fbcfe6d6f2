"""Replaces a validation's bootstrap intervals by the analytic ones on which the model is judged.

The report then shows a single interval for each of AUROC, O/E and the calibration slope.
"""

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.figures import StretchFigures
from rankshift_assets.analysis.validation.figures import UNDEFINED_INTERVAL, Figures


def _intervals(figures: StretchFigures) -> dict[str, Interval]:
    intervals = {
        "auroc": figures.auroc,
        "observed_over_expected": figures.observed_over_expected,
        "slope": figures.slope,
    }
    return {name: interval for name, interval in intervals.items() if interval}


def _with_current(figures: Figures, intervals: dict[str, Interval]) -> Figures:
    """Return `figures` with `intervals`, keyed by metric, put into its `checks` and its `details`.

    Those two parts describe the cases since the model's last change.
    """
    if not (figures.checks and figures.details):
        return figures
    clinical = [measures.model_copy(update=intervals) for measures in figures.details.clinical]
    details = figures.details.model_copy(update={"clinical": clinical})
    return figures.model_copy(update={"checks": figures.checks.model_copy(update=intervals), "details": details})


def with_analytic_intervals(figures: Figures, overall: StretchFigures, current: StretchFigures) -> Figures:
    """Return `figures` with the analytic intervals of AUROC, O/E and the slope, in place of the bootstrapped ones."""
    if not figures.auroc:
        return figures
    return _with_current(figures.model_copy(update=_intervals(overall)), _intervals(current))


def without_slopes(figures: Figures) -> Figures:
    """Return `figures` with no calibration slope anywhere. Nearly constant risks would have absurd ones."""
    figures = _with_current(figures, {"slope": UNDEFINED_INTERVAL})
    details = figures.details
    if details:
        groups = []
        for group in details.subgroups:
            scores = {
                model: {metric: score for metric, score in by_metric.items() if metric != "slope"}
                for model, by_metric in group.scores.items()
            }
            groups.append(group.model_copy(update={"scores": scores}))
        details = details.model_copy(update={"subgroups": groups})
    periods = [period.model_copy(update={"slope": None}) for period in figures.periods]
    return figures.model_copy(update={"slope": UNDEFINED_INTERVAL, "periods": periods, "details": details})
