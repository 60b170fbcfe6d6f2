"""Sentences on a model's alerts and on its faults in subgroups, shared by the answer and the report's sections."""

import math
from collections.abc import Iterable

import numpy as np

from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert
from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, deviates_from_one
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.clinical.subgroup_alerts import UnalertedSubgroup
from rankshift_assets.analysis.clinical.subgroups import SubgroupFault
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import TESTED
from rankshift_assets.schemas import EXTERNAL, SMALLEST_COUNT

MOST_FAULTS_NAMED = 3
MOST_DECIMALS = 9
"""Two numbers that agree to this many decimals count as equal."""


def percent(share: float | str) -> str:
    """Format a share, such as a risk threshold, in percent without trailing zeros: 0.025 becomes "2.5%"."""
    return f"{100 * float(share):g}%"


def decimals_to_compare(values: Iterable[float], limit: float, least: int) -> int:
    """Return the fewest decimals, from `least` up, at which each value is printed on its true side of `limit`.

    A value of 30.2 against a limit of 30 needs one decimal, since "30" would seem to be within the limit.
    """

    def side(value: float) -> float:
        return np.sign(round(value - limit, MOST_DECIMALS))

    finite = [value for value in values if math.isfinite(value)]
    for decimals in range(least, MOST_DECIMALS):
        if all(side(float(f"{value:.{decimals}f}")) == side(value) for value in finite):
            return decimals
    return MOST_DECIMALS


def share_in_words(share: float, least_decimals: int = 0) -> str:
    """Format a share in whole percent, but with decimals if it is within 1% of none or of all."""
    distance_from_end = 100 * min(share, 1 - share)
    if 0 < round(distance_from_end, MOST_DECIMALS) < 1:
        least_decimals = max(least_decimals, -math.floor(math.log10(distance_from_end)))
    return f"{share:.{least_decimals}%}"


def workload_decimals(rates: AlertRates, chosen: ChosenAlert | None = None) -> int:
    """Return the decimals for the alerts per 1,000 cases, with which they agree with any judgement of their aim."""
    workload = rates.alerts_per_1000
    decimals = decimals_to_compare([workload.estimate], 0, 1 if workload.estimate < 10 else 0)
    if chosen and chosen.result and chosen.aim == "alerts_per_1000":
        # A workload that meets its aim may be printed as equal to it, but one that misses may not.
        judged = [value for value in (workload.estimate, workload.low) if value > chosen.target or chosen.target % 1]
        return decimals_to_compare(judged, chosen.target, decimals)
    return decimals


def sensitivity_decimals(rates: AlertRates, chosen: ChosenAlert | None, least: int) -> int:
    """Return the decimals for the sensitivity in percent, with which it agrees with any judgement of its aim."""
    if not (chosen and chosen.result and chosen.aim == "sensitivity"):
        return least
    target = round(100 * chosen.target, MOST_DECIMALS)
    percentages = (100 * rates.sensitivity.estimate, 100 * rates.sensitivity.high)
    return decimals_to_compare([value for value in percentages if value < target or target % 1], target, least)


def alerts_per_1000(rates: AlertRates, chosen: ChosenAlert | None = None) -> str:
    """Return the alerts per 1,000 cases as text, such as "30" or, where they are masked, a bound such as "under 5"."""
    if rates.alerts_per_1000_under is not None:
        return f"under {rates.alerts_per_1000_under:g}"
    return f"{rates.alerts_per_1000.estimate:,.{workload_decimals(rates, chosen)}f}"


def threshold_in_words(threshold: float, *, is_probability: bool) -> str:
    """Return a threshold as a sentence names it, such as "a risk of 5%" or "a score of 5"."""
    return f"a risk of {percent(threshold)}" if is_probability else f"a score of {threshold:g}"


def chosen_alert(clinical: Clinical, algorithm: str) -> ChosenAlert | None:
    """Return the alert threshold that the study set for a model, or None if it set none."""
    return next((row for row in clinical.chosen_alerts if row.algorithm == algorithm), None)


def main_alert(clinical: Clinical, checks: PerformanceChecks) -> AlertRates:
    """Return the alert rates of the model in `checks`, at the one risk threshold that the report's text describes.

    That is the study's own alert threshold if it has one. Otherwise it is the threshold with the most added net
    benefit, among those that raise any alerts.
    """
    rates = {row.threshold: row for row in clinical.alerts if row.algorithm == checks.algorithm}
    if chosen := chosen_alert(clinical, checks.algorithm):
        return rates[chosen.threshold]
    raising_alerts = [row for row in rates.values() if row.alerts_per_1000.estimate > 0]
    return max(raising_alerts or rates.values(), key=lambda row: checks.added_benefit[f"{row.threshold:g}"])


def aim_in_words(chosen: ChosenAlert) -> str:
    """Return what a threshold was chosen to do, as the words after "to", such as "catch 80% of the outcomes"."""
    if chosen.aim == "sensitivity":
        return f"catch {percent(chosen.target)} of the outcomes"
    return f"raise at most {chosen.target:g} alerts in 1,000 cases"


def _aim(chosen: ChosenAlert, target_design: str) -> str:
    """Return a sentence on the aim for which a threshold was chosen, and whether the aim was met on test cases."""
    aim = aim_in_words(chosen)
    if chosen.is_chosen_on_test_cases:
        return f"That threshold was chosen on these same cases to {aim}, so it may miss that aim on later ones."
    tested = TESTED[target_design]
    result = {
        "met": f", and it met that aim on {tested}",
        "missed": f", and it missed that aim on {tested}, by no more than chance can explain",
        "clearly_missed": f", and it clearly missed that aim on {tested}",
        None: "",
    }
    chosen_on = "earlier cases" if target_design == EXTERNAL else "the validation data"
    return f"That threshold was chosen on {chosen_on} to {aim}{result[chosen.result]}."


def sentences_at(clinical: Clinical, rates: AlertRates) -> list[str]:
    """Return sentences on a model's workload, false alerts and sensitivity at one threshold, and on any aim for it."""
    chosen = chosen_alert(clinical, rates.algorithm)
    start = f"At {threshold_in_words(rates.threshold, is_probability=clinical.is_of_risks)} or more"
    raises = f"{start}, it raises {alerts_per_1000(rates, chosen)} alerts in 1,000 cases"
    if rates.alerts_per_1000_under is not None:
        text = f"{raises}: too few for further figures."
    elif math.isnan(rates.alerts_per_1000.estimate):
        text = f"{start}, under {SMALLEST_COUNT} cases lie on one side of the threshold: too few for figures."
    elif rates.alerts_per_1000.estimate == 0:
        text = f"{start}, no case raises an alert, so it catches none of the outcomes."
    elif math.isnan(rates.ppv.estimate):
        text = f"{raises}. Too many cases were censored to say how many of the alerts are false."
    else:
        caught = share_in_words(rates.sensitivity.estimate, sensitivity_decimals(rates, chosen, 0))
        false_share = share_in_words(1 - rates.ppv.estimate)
        text = f"{raises}: {false_share} of them are false, and they catch {caught} of the outcomes."
    if chosen and chosen.aim != "threshold":
        return [text, _aim(chosen, clinical.target)]
    return [text]


def alert_sentences(clinical: Clinical, checks: PerformanceChecks) -> list[str]:
    """Return sentences on how many alerts a model raises at its main threshold, and how many of them are false."""
    return sentences_at(clinical, main_alert(clinical, checks))


def groups_without_alerts(clinical: Clinical, algorithm: str, threshold: float) -> list[UnalertedSubgroup]:
    """Return the subgroups with many outcomes that get almost no alerts at a threshold, the most outcomes first."""
    groups = [
        row for row in clinical.subgroups_without_alerts if (row.algorithm, row.threshold) == (algorithm, threshold)
    ]
    return sorted(groups, key=lambda row: -np.nan_to_num(row.share_of_outcomes))


def without_alerts_text(clinical: Clinical, algorithm: str, threshold: float) -> str | None:
    """Return sentences on the subgroups with many outcomes that get almost no alerts, or None if there are none."""
    groups = groups_without_alerts(clinical, algorithm, threshold)
    if not groups:
        return None
    clauses = []
    for group in groups[:MOST_FAULTS_NAMED]:
        share = "many" if math.isnan(group.share_of_outcomes) else share_in_words(group.share_of_outcomes)
        gets = "no alerts" if group.alerts_per_1000.estimate == 0 else f"{alerts_per_1000(group)} alerts in 1,000 cases"
        if math.isnan(group.alerts_per_1000.estimate) and group.alerts_per_1000_under is None:
            gets = "very few of the alerts"
        clauses.append(f"'{group.subgroup}: {group.level}' has {share} of the outcomes but gets {gets}")
    if len(groups) > MOST_FAULTS_NAMED:
        clauses.append(f"{len(groups) - MOST_FAULTS_NAMED} more of the groups fare alike")
    start = threshold_in_words(threshold, is_probability=clinical.is_of_risks)
    return f"At {start} or more, {'; '.join(clauses)}. Do not rely on the alerts for those patients."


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


def _general_miscalibration(clinical: Clinical, algorithm: str) -> Interval | None:
    """Return a model's O/E over all the tested patients if that ratio is clearly far from 1, and otherwise None."""
    measures = clinical.measured(clinical.target).get(algorithm)
    if measures and deviates_from_one(measures.observed_over_expected, *RISKS_OFF):
        return measures.observed_over_expected
    return None


def _is_worse_than_the_whole(fault: SubgroupFault, overall: Interval | None) -> bool:
    """Return whether a subgroup's fault is more than the model's `overall` miscalibration, if any, would explain.

    That is so if the group ranks poorly, is off in the other direction, or is clearly further off than the whole.
    """
    if fault.metric == "auroc" or not overall or not overall.estimate:
        return True
    score = fault.score
    whole = overall.estimate
    relative = Interval(estimate=score.estimate / whole, low=score.low / whole, high=score.high / whole)
    is_further_off = (relative.estimate > 1) == (score.estimate > 1)
    return is_further_off and deviates_from_one(relative, *RISKS_OFF)


def faults_of_their_own(clinical: Clinical, algorithm: str) -> list[SubgroupFault]:
    """Return a model's faults in subgroups, the worst first, without those that a fault in all patients explains."""
    overall = _general_miscalibration(clinical, algorithm)
    faults = [fault for fault in clinical.subgroup_faults if fault.algorithm == algorithm]
    return sorted((fault for fault in faults if _is_worse_than_the_whole(fault, overall)), key=_severity)


def _named_faults(faults: list[SubgroupFault]) -> str:
    """Return the words that follow a model's name to describe the first few `faults`, and to count the other groups."""
    worst = faults[:MOST_FAULTS_NAMED]
    text = f"{'; it '.join(_fault(fault) for fault in worst)}."
    other_groups = {(row.subgroup, row.level) for row in faults} - {(row.subgroup, row.level) for row in worst}
    if other_groups:
        noun = "groups" if len(other_groups) > 1 else "group"
        text += f" It also fails in {len(other_groups)} more {noun}."
    return text


def subgroup_fault_text(
    clinical: Clinical, algorithm: str, name: str, patients: str | None = None, *, class_weights: bool = False
) -> str | None:
    """Return sentences on the subgroups in which an algorithm, called `name`, clearly fails, or None if it has none.

    `patients` names the tested patients, where the words for the target design would not fit them. If the risks are off
    in all the patients, the sentences say so, and name only the subgroups that fare worse than the whole.
    """
    faults = [fault for fault in clinical.subgroup_faults if fault.algorithm == algorithm]
    if not faults:
        return None
    distinct = faults_of_their_own(clinical, algorithm)
    overall = _general_miscalibration(clinical, algorithm)
    text = f"On {patients or TESTED[clinical.target]}, {name}"
    if overall and len(distinct) < len(faults):
        direction = "low" if overall.estimate > 1 else "high"
        text += (
            f" gives risks that are too {direction} in general, with {overall.estimate:.2f} times the outcomes that it"
            " predicted."
        )
        text += f" Beyond that, it {_named_faults(distinct)}" if distinct else " No group fares clearly worse."
    else:
        text += f" {_named_faults(distinct)}"
    if class_weights and any(fault.metric != "auroc" and fault.score.estimate < 1 for fault in faults):
        text += " Its class weights raise the risks in all groups, so judge the groups again after recalibrating."
    return text
