"""The paragraph of a report's methods text on how existing models were validated."""

from rankshift_assets.analysis.monitoring.blocks import STEP_Z
from rankshift_assets.analysis.monitoring.ranking_test import LEAST_FALL
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.validation import external


def methods_of(validations: dict[str, ModelValidation], resamples: int) -> str:
    """Return one paragraph on how all of a study's existing models were validated, with `resamples` bootstrap draws."""
    models = list(validations.values())
    noun = "models" if len(models) > 1 else "model"
    has_risks = any(validation.model.is_probability for validation in models)
    metrics = [metric.noun for metric in STUDY_METRICS.values() if has_risks or metric.measures_ranking]
    if has_risks:
        metrics += ["O/E", "net benefit"]
    text = (
        f"The existing {noun} ({listed(list(validations))}) scored the cases without being refitted or recalibrated."
        f" Intervals of {listed(metrics)} are 95% percentile intervals from {resamples:,} bootstrap resamples of"
        " patients, and at most 500 in a group or a period."
    )
    if has_risks:
        text += (
            " That of the calibration slope is Wald's, with patients as clusters. For the slope, a risk of exactly 0"
            " counted as half of the smallest other risk, and a risk of 1 likewise."
        )
    if any(validation.model.learnt_until is not None for validation in models):
        text += " Cases no later than those that an exported model had learnt from were left out."
    for sentence in external.methods([validation.model for validation in models]):
        text += f" {sentence}"
    if any(validation.pending != 0 for validation in models):
        text += (
            " Cases without an outcome were left out as pending, and with them all cases of the last stretch of time"
            " in which outcomes were still arriving."
        )
    of_ratio = ", and one on the log scale for O/E" if has_risks else ""
    text += (
        " Whether a model holds was judged on the cases since its last change, by Wald intervals with patients as"
        f" clusters: DeLong's on the logit scale for AUROC{of_ratio}. Those intervals stand in"
        " place of the bootstrapped ones wherever both are of the same cases."
    )
    watched = [validation for validation in models if validation.not_monitored is None]
    if watched:
        text += (
            " In the order of the cases, the AUROC of trailing windows of 50, 100, 200 and more outcomes was compared"
            f" with that of the earlier cases, for a fall of at least {LEAST_FALL:g} and of {STEP_Z:g} standard errors"
            " or, in long series, more."
        )
    if any(validation.encounters for validation in watched):
        text += " In a log, both the scores that share no event and all the scores had to show that fall."
    if any(validation.model.is_probability for validation in watched):
        monitor = watched[0].monitor
        text += (
            f" Calibration was monitored by Shiryaev-Roberts charts, for an odds ratio of {monitor.odds_ratio:g} beyond"
            f" a tolerance of {monitor.tolerance:g}, with a chance of a false alarm of at most {monitor.level:g} in"
            f" {monitor.cases:,} cases in each direction."
        )
    if any(validation.changes for validation in models):
        text += " Each change was dated at its likeliest start, and the tests began anew after a recovery."
    if any(validation.retraining for validation in models):
        text += " Each was compared with the recommended algorithm on its test cases, in paired resamples."
    return text
