"""The paragraph of a report's methods text on how existing models were validated."""

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.report.sentences import listed


def methods_of(validations: dict[str, ModelValidation], resamples: int) -> str:
    """Return one paragraph on how all of a study's existing models were validated, with `resamples` bootstrap draws."""
    models = list(validations.values())
    noun = "models" if len(models) > 1 else "model"
    metrics = ", ".join(metric.noun for metric in STUDY_METRICS.values())
    text = (
        f"The existing {noun} ({listed(list(validations))}) gave risks without being"
        f" refitted or recalibrated. Intervals of {metrics}, O/E and net benefit are 95% percentile"
        f" intervals from {resamples:,} bootstrap resamples of patients, and at most 500 in a group or a period. That"
        " of the calibration slope is Wald's, with patients as clusters."
    )
    if any(validation.model.learnt_until is not None for validation in models):
        text += " Cases no later than those that an exported model had learnt from were left out."
    if any(validation.pending for validation in models):
        text += (
            " Cases without an outcome were left out as pending, and with them all cases of the last stretch of time"
            " in which outcomes were still arriving."
        )
    if any(validation.not_monitored is None for validation in models):
        monitor = models[0].monitor
        text += (
            " Calibration was monitored in the order of the cases by two Shiryaev-Roberts charts, for an odds ratio of"
            f" {monitor.odds_ratio:g} beyond a tolerance of {monitor.tolerance:g} in either direction, with a chance of"
            f" a false alarm of at most {monitor.level:g} in {monitor.cases:,} cases."
        )
    if any(validation.retraining for validation in models):
        text += " Each was compared with the recommended algorithm on its test cases, in paired resamples."
    return text
