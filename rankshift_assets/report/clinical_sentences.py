"""Sentences on a model's alerts and on its faults in subgroups, shared by the answer and the report's sections."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.clinical.subgroups import SubgroupFault
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import TESTED
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_FAULTS_NAMED = 3


def percent(share: float | str) -> str:
    """Format a share, such as a risk threshold, in percent without trailing zeros: 0.025 becomes "2.5%"."""
    return f"{100 * float(share):g}%"


def share_in_words(share: float) -> str:
    """Format a share in whole percent, but with decimals if it would otherwise be rounded to 0% or to 100%."""
    distance_from_end = min(share, 1 - share)
    if distance_from_end >= 0.01 or distance_from_end == 0:
        return f"{share:.0%}"
    return f"{share:.1%}" if distance_from_end >= 0.001 else f"{share:.2%}"


def _chosen_alert(clinical: Clinical, algorithm: str) -> ChosenAlert | None:
    return next((row for row in clinical.chosen_alerts if row.algorithm == algorithm), None)


def main_alert(clinical: Clinical, checks: PerformanceChecks) -> AlertRates:
    """Return the alert rates of the model in `checks`, at the one risk threshold that the report's text describes.

    That is the study's own alert threshold if it has one. Otherwise it is the threshold with the most added net
    benefit, among those that raise any alerts.
    """
    rates = {row.threshold: row for row in clinical.alerts if row.algorithm == checks.algorithm}
    if chosen := _chosen_alert(clinical, checks.algorithm):
        return rates[chosen.threshold]
    raising_alerts = [row for row in rates.values() if row.alerts_per_1000.estimate > 0]
    return max(raising_alerts or rates.values(), key=lambda row: checks.added_benefit[f"{row.threshold:g}"])


def _aim(chosen: ChosenAlert, tested: str) -> str:
    """Return a sentence on the aim for which a threshold was chosen, and whether the aim was met on test cases."""
    if chosen.aim == "sensitivity":
        aim = f"catch {percent(chosen.target)} of the outcomes"
    else:
        aim = f"raise at most {chosen.target:g} alerts in 1,000 cases"
    if chosen.is_chosen_on_test_cases:
        return f"That threshold was chosen on these same cases to {aim}, so it may miss that aim on later ones."
    result = {
        "met": f", and it met that aim on {tested}",
        "missed": f", and it missed that aim on {tested}, by no more than chance can explain",
        "clearly_missed": f", and it clearly missed that aim on {tested}",
        None: "",
    }
    return f"That threshold was chosen on the validation data to {aim}{result[chosen.result]}."


def alert_sentences(clinical: Clinical, checks: PerformanceChecks) -> list[str]:
    """Return sentences on how many alerts a model raises at one threshold, and how many of the alerts are false."""
    rates = main_alert(clinical, checks)
    chosen = _chosen_alert(clinical, checks.algorithm)
    start = f"At a risk of {percent(rates.threshold)} or more"
    workload = rates.alerts_per_1000.estimate
    if math.isnan(workload):
        text = f"{start}, under {SMALLEST_COUNT} of those cases raise an alert, or fail to: too few for figures."
    elif math.isnan(rates.ppv.estimate):
        text = f"{start}, no tested case with a known outcome raises an alert, so it catches none."
    else:
        decimals = 0 if workload >= 10 else 1
        text = (
            f"{start}, it raises {workload:,.{decimals}f} alerts in 1,000 cases:"
            f" {share_in_words(1 - rates.ppv.estimate)} of them are false, and they catch"
            f" {share_in_words(rates.sensitivity.estimate)} of the outcomes."
        )
    if chosen and chosen.aim != "threshold":
        return [text, _aim(chosen, TESTED[clinical.target])]
    return [text]


def _fault(fault: SubgroupFault) -> str:
    """Return a clause to follow a model's name, such as "ranks patients poorly in 'sex: F', with an AUROC of ..."."""
    group = f"'{fault.subgroup}: {fault.level}'"
    score = Number.of(fault.score, ".2f")
    if fault.metric == "auroc":
        return f"ranks patients poorly in {group}, with an AUROC of {score}"
    direction = "low" if fault.score.estimate > 1 else "high"
    return f"gives risks that are too {direction} in {group}, with {score} times the outcomes that it predicted"


def _severity(fault: SubgroupFault) -> tuple[bool, float]:
    """Return a sort key that puts poor discrimination first, and then the calibration that is furthest off.

    Poor discrimination is the worse fault, because recalibration cannot repair it.
    """
    estimate = fault.score.estimate
    return fault.metric != "auroc", 1 / estimate if estimate > 1 else estimate


def subgroup_fault_text(
    clinical: Clinical, algorithm: str, name: str, patients: str | None = None, *, class_weights: bool = False
) -> str | None:
    """Return sentences on the subgroups in which an algorithm, called `name`, clearly fails, or None if it has none.

    `patients` names the tested patients, where the words for the target design would not fit them.
    """
    faults = sorted((fault for fault in clinical.subgroup_faults if fault.algorithm == algorithm), key=_severity)
    if not faults:
        return None
    worst = faults[:MOST_FAULTS_NAMED]
    text = f"On {patients or TESTED[clinical.target]}, {name} {'; it '.join(_fault(fault) for fault in worst)}."
    other_groups = {(row.subgroup, row.level) for row in faults} - {(row.subgroup, row.level) for row in worst}
    if other_groups:
        noun = "groups" if len(other_groups) > 1 else "group"
        text += f" It also fails in {len(other_groups)} more {noun}."
    if class_weights and any(fault.metric != "auroc" and fault.score.estimate < 1 for fault in faults):
        text += " Its class weights raise the risks in all groups, so judge the groups again after recalibrating."
    return text
