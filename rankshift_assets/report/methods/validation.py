"""The methods paragraphs on how existing models were validated and monitored."""

from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, SLOPE_OFF
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, LEAST_AUROC, MOST_SUBGROUP_RESAMPLES
from rankshift_assets.analysis.metrics.bootstrap import PATIENTS_DRAWN
from rankshift_assets.analysis.monitoring.blocks import STEP_Z
from rankshift_assets.analysis.monitoring.ranking_test import LEAST_FALL
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.report.methods.statistics import SAMPLED
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.validation import external

Validations = dict[str, ModelValidation]


def _has_risks(validations: Validations) -> bool:
    return any(validation.model.is_probability for validation in validations.values())


def models(validations: Validations) -> list[str]:
    """Return the sentences on which existing models were validated, and on the cases that were left out for them."""
    facts = [validation.model for validation in validations.values()]
    names = listed([f"'{validation.model.column or name}'" for name, validation in validations.items()])
    subject = f"The existing models {names} were" if len(facts) > 1 else f"The existing model {names} was"
    sentences = [f"{subject} validated without refitting or recalibration."]
    if any(model.learnt_until is not None for model in facts):
        sentences.append("Only cases later than a model's training data were used.")
    sentences += external.methods(facts)
    if any(validation.pending != 0 for validation in validations.values()):
        sentences.append(
            "Cases without a recorded outcome were excluded, as were all cases of any final period in which outcomes"
            " were still arriving."
        )
    if any(validation.retraining for validation in validations.values()):
        sentences.append("Each was compared with the recommended algorithm on the same cases, in paired resamples.")
    return sentences


def performance(validations: Validations, resamples: int) -> list[str]:
    """Return the sentences on the metrics, their confidence intervals, and what a model had to show to hold."""
    metrics = "Discrimination was measured by the areas under the ROC curve (AUROC) and the precision-recall curve"
    limits = [f"the AUROC (DeLong's method) had to lie above {LEAST_AUROC:g}"]
    if _has_risks(validations):
        metrics += ", and overall accuracy by the Brier score and the log loss"
        limits += [
            f"that of the ratio of observed to expected outcomes within {1 / RISKS_OFF[0]:.2f} to {RISKS_OFF[0]:.2f}",
            f"that of the calibration slope within {1 / SLOPE_OFF[0]:.2f} to {SLOPE_OFF[0]:.2f}",
        ]
    sentences = [
        f"{metrics}.",
        f"A model was judged to hold only if there were at least {FEW_EVENTS} cases with the outcome and {FEW_EVENTS}"
        f" without since any last change in its performance."
        f" In those cases the 95% confidence interval of {listed(limits)}.",
        "These were Wald intervals with patients as clusters.",
        f"Unless stated otherwise, other intervals were percentile intervals from {resamples:,} bootstrap resamples of"
        f" patients, or at most {MOST_SUBGROUP_RESAMPLES} within a period.",
    ]
    if any(not model.encounters and (model.cases or 0) > 2 * PATIENTS_DRAWN for model in validations.values()):
        sentences.append(SAMPLED)
    return sentences


def monitoring(validations: Validations) -> list[str]:
    """Return the sentences on how changes over time were detected, or none if no model could be monitored."""
    watched = [validation for validation in validations.values() if validation.not_monitored is None]
    if not watched:
        return []
    sentences = [
        "Discrimination was monitored in the order of the cases, by comparing the AUROC of trailing windows of 50, 100,"
        f" 200 and more outcomes with that of the earlier cases. A fall had to exceed both {LEAST_FALL:g} and at least"
        f" {STEP_Z:g} standard errors."
    ]
    if any(validation.encounters for validation in watched):
        sentences.append("With repeated scores, it had to show both in all scores and in those that shared no event.")
    if any(validation.model.is_probability for validation in watched):
        monitor = watched[0].monitor
        sentences.append(
            f"Calibration was monitored by Shiryaev-Roberts charts for a change in the odds by a factor of"
            f" {monitor.odds_ratio:g} beyond a tolerance of {monitor.tolerance:g}, with a false alarm probability of at"
            f" most {monitor.level:g} per {monitor.cases:,} cases in each direction."
        )
    if any(validation.changes for validation in watched):
        sentences.append(
            "Each change was dated at its most likely start, and the tests were restarted after a recovery."
        )
    return sentences
