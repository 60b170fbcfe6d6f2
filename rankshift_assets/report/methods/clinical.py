"""The methods paragraph on calibration, net benefit, alerts and subgroups, for trained and existing models alike."""

from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.clinical.subgroups import MOST_SUBGROUP_RESAMPLES, PATIENTS
from rankshift_assets.analysis.metrics.bootstrap import REFERENCE_RESAMPLES
from rankshift_assets.report.clinical_sentences import aim_in_words, percent, threshold_in_words
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import EXTERNAL, HELD_OUT_SITES, SMALLEST_COUNT, TEMPORAL
from rankshift_assets.sources.source_methods import SourceMethods

TESTED_ON = {TEMPORAL: " in the temporal split's test set", HELD_OUT_SITES: " at the held-out sites", EXTERNAL: ""}


def _alert_threshold(alert: ChosenAlert, clinical: Clinical) -> str:
    if alert.aim == "threshold":
        threshold = threshold_in_words(alert.threshold, is_probability=clinical.is_of_risks)
        return f"The alert threshold was fixed at {threshold}."
    chosen_on = "the validation set"
    if clinical.target == EXTERNAL:
        chosen_on = "the same cases" if alert.is_chosen_on_test_cases else "earlier cases"
    return f"The alert threshold was chosen on {chosen_on} to {aim_in_words(alert)}."


def _fixed_thresholds(clinical: Clinical) -> str:
    """Return a phrase for the thresholds that all models share, such as "the risk thresholds of 5% and 10%"."""
    chosen = {alert.threshold for alert in clinical.chosen_alerts if alert.aim != "threshold"}
    fixed = sorted({row.threshold for row in clinical.alerts} - chosen)
    if not fixed:
        return "fixed thresholds"
    noun = "thresholds" if len(fixed) > 1 else "threshold"
    if clinical.is_of_risks:
        return f"the risk {noun} of {listed([percent(threshold) for threshold in fixed])}"
    return f"the score {noun} of {listed([f'{threshold:g}' for threshold in fixed])}"


def _alerts(clinical: Clinical, *, is_censored: bool) -> list[str]:
    measures = "Sensitivity, specificity and predictive values (Wilson intervals)"
    if clinical.is_of_risks:
        measures += " and net benefit (Wald intervals)"
    thresholds = _fixed_thresholds(clinical)
    if by_workload := clinical.alerts_by_workload:
        workloads = listed([str(number) for number in sorted({row.target_per_1000 for row in by_workload})])
        chosen_on = "the same cases" if by_workload[0].is_chosen_on_test_cases else "the validation set"
        thresholds += f", and at the thresholds that gave at most {workloads} alerts per 1,000 in {chosen_on}"
    sentences = [f"{measures} were computed at {thresholds}."]
    if clinical.chosen_alerts:
        sentences.append(_alert_threshold(clinical.chosen_alerts[0], clinical))
    if is_censored:
        sentences.append(
            "Each weighted confusion table was raked to the observed number of alerts and the weighted prevalence."
        )
    return sentences


def _subgroups(clinical: Clinical, source: SourceMethods) -> list[str]:
    columns = dict.fromkeys(group.subgroup for group in clinical.subgroups if group.scores)
    if not columns:
        return []
    names = ["new or returning patients" if column == PATIENTS else source.name_of(column) for column in columns]
    return [
        f"Performance in subgroups by {listed(names)} was assessed with up to {MOST_SUBGROUP_RESAMPLES} bootstrap"
        " resamples, and with Bonferroni's correction in judging whether the model failed in any subgroup.",
        f"Subgroup counts from 1 to {SMALLEST_COUNT - 1} were suppressed.",
    ]


def evaluation(
    clinical: Clinical, checks: PerformanceChecks | None, source: SourceMethods, *, is_censored: bool
) -> list[str]:
    """Return the sentences on how the models' calibration, clinical utility and subgroups were assessed.

    `checks` are those of the recommended or validated model, and say with which clinical scores it was compared.
    """
    sentences = []
    if clinical.is_of_risks:
        sentences.append(
            f"Calibration{TESTED_ON[clinical.target]} was assessed by the ratio of observed to expected outcomes (O/E),"
            " the calibration slope (Wald intervals) and a LOWESS curve, and clinical utility by decision curves."
        )
    sentences += _alerts(clinical, is_censored=is_censored)
    if checks and checks.references:
        scores = listed([source.name_of(comparison.score) for comparison in checks.references])
        model = "model" if clinical.target == EXTERNAL else "recommended model"
        sentences.append(
            f"The {model}'s AUROC was compared with that of {scores} in {REFERENCE_RESAMPLES} paired bootstrap"
            " resamples."
        )
    return sentences + _subgroups(clinical, source)
