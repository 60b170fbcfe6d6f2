"""The rows of the small table on a report's first screen, and the note that says how to read them."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report.answer import KeyFigure
from rankshift_assets.report.clinical_sentences import (
    chosen_alert,
    sensitivity_decimals,
    threshold_in_words,
    workload_decimals,
)

OBSERVED_OVER_EXPECTED = "Observed/expected outcomes"
Measures = dict[str, tuple[Interval | None, str]]
"""Each measure's value with its format specification, by the heading of the measure's row."""


def of_model(model: str, measures: Measures) -> list[KeyFigure]:
    """Return one column of the table, headed `model`. A measure that is masked or undefined is left out."""
    return [
        KeyFigure(measure=measure, model=model, value=value, form=form)
        for measure, (value, form) in measures.items()
        if value and math.isfinite(value.estimate)
    ]


def _decimals(share: Interval) -> int:
    """Return the decimals with which a share in percent is not rounded to none or to all."""
    return 2 if 0 < share.estimate < 0.01 or 0.99 < share.estimate < 1 else 0


def alerts(clinical: Clinical, rates: AlertRates) -> Measures:
    """Return the workload, the sensitivity and the positive predictive value of a model's alerts at one threshold.

    The workload and the sensitivity have the decimals with which they agree with any judgement of the threshold's aim.
    """
    chosen = chosen_alert(clinical, rates.algorithm)
    threshold = threshold_in_words(rates.threshold, is_probability=clinical.is_of_risks)
    sensitivity_form = f".{sensitivity_decimals(rates, chosen, _decimals(rates.sensitivity))}%"
    return {
        f"Alerts per 1,000 cases, at {threshold}": (rates.alerts_per_1000, f",.{workload_decimals(rates, chosen)}f"),
        "Sensitivity": (rates.sensitivity, sensitivity_form),
        "Positive predictive value": (rates.ppv, f".{_decimals(rates.ppv)}%"),
    }


def scores(by_metric: dict[str, Interval], metric: str) -> Measures:
    """Return a model's score in the study's `metric`, and then its AUROC if that is another metric."""
    return {heading(name): (by_metric[name], ".3f") for name in (metric, "auroc")}


def how_to_read(figures: list[KeyFigure], metric: str = "auroc", prevalence: float = math.nan) -> str:
    """Return the table's note, which gives the values to compare with: those of guessing, and of perfect calibration.

    `prevalence` is that of the table's cases, on which the score of guessing depends in any `metric` but the AUROC.
    """
    measures = {figure.measure for figure in figures}
    if not measures:
        return ""
    note = "Guessing has an AUROC of 0.5."
    if metric != "auroc":
        chance = STUDY_METRICS[metric].chance_level(prevalence)
        note = f"Guessing scores {chance:.2g} in {label(metric)} and 0.5 in AUROC."
    if STUDY_METRICS[metric].better == "lower":
        note += f" A lower {label(metric)} is better."
    if OBSERVED_OVER_EXPECTED in measures:
        note += " Observed/expected should be 1."
    return note
