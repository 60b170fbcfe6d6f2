"""Alerts and subgroups' faults in words, the same on the first screen and in their sections."""

import math

from rankshift_assets.analysis.clinical.alerts import AlertRates, ChosenAlert
from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.clinical.subgroups import SubgroupFault
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import TESTED
from rankshift_assets.schemas import SMALLEST_COUNT

MOST_FAULTS_NAMED = 3


def percent(threshold: float | str) -> str:
    return f"{100 * float(threshold):g}%"


def share_in_words(share: float) -> str:
    """Format a share in whole percent, with decimals where it would otherwise read as none or all."""
    nearer_end = min(share, 1 - share)
    return f"{share:.{0 if nearer_end >= 0.01 or not nearer_end else 1 if nearer_end >= 0.001 else 2}%}"


def chosen_alert(clinical: Clinical, algorithm: str) -> ChosenAlert | None:
    return next((row for row in clinical.chosen_alerts if row.algorithm == algorithm), None)


def main_alert(clinical: Clinical, checks: PerformanceChecks) -> AlertRates:
    """Return the rates at the study's alert, or else at the threshold that raises alerts with the most net benefit."""
    rows = {row.threshold: row for row in clinical.alerts if row.algorithm == checks.algorithm}
    if chosen := chosen_alert(clinical, checks.algorithm):
        return rows[chosen.threshold]
    return max(
        rows.values(), key=lambda row: (row.alerts_per_1000.estimate > 0, checks.added_benefit[f"{row.threshold:g}"])
    )


def _aim(chosen: ChosenAlert, tested: str) -> str:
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
    """Say what one threshold brings on the latest patients, and whether it met the study's aim if there is one."""
    rates = main_alert(clinical, checks)
    chosen = chosen_alert(clinical, checks.algorithm)
    start = f"At a risk of {percent(rates.threshold)} or more"
    workload = rates.alerts_per_1000.estimate
    if math.isnan(workload):
        text = f"{start}, under {SMALLEST_COUNT} of those cases raise an alert, or fail to: too few for figures."
    elif math.isnan(rates.ppv.estimate):
        text = f"{start}, no tested case with a known outcome raises an alert, so it catches none."
    else:
        text = (
            f"{start}, it raises {workload:,.{0 if workload >= 10 else 1}f} alerts in 1,000 cases:"
            f" {share_in_words(1 - rates.ppv.estimate)} of them are false, and they catch"
            f" {share_in_words(rates.sensitivity.estimate)} of the outcomes."
        )
    return [text, _aim(chosen, TESTED[clinical.target])] if chosen and chosen.aim != "threshold" else [text]


def _fault(fault: SubgroupFault) -> str:
    group = f"'{fault.subgroup}: {fault.level}'"
    score = Number.of(fault.score, ".2f")
    if fault.metric == "auroc":
        return f"ranks patients poorly in {group}, with an AUROC of {score}"
    way = "low" if fault.score.estimate > 1 else "high"
    return f"gives risks that are too {way} in {group}, with {score} times the outcomes that it predicted"


def subgroup_fault_text(clinical: Clinical, algorithm: str, name: str) -> str | None:
    """Say in which groups the algorithm, called `name`, clearly fails. Return None if there are none."""
    faults = [fault for fault in clinical.subgroup_faults if fault.algorithm == algorithm]
    if not faults:
        return None
    # Poor ranking first, since recalibration cannot repair it; then the furthest O/E.
    faults.sort(key=lambda row: (row.metric != "auroc", min(row.score.estimate, 1 / max(row.score.estimate, 1))))
    named = faults[:MOST_FAULTS_NAMED]
    rest = faults[MOST_FAULTS_NAMED:]
    text = f"On {TESTED[clinical.target]}, {name} {'; it '.join(map(_fault, named))}."
    others = {(row.subgroup, row.level) for row in rest} - {(row.subgroup, row.level) for row in named}
    return f"{text} It also fails in {len(others)} more {'groups' if len(others) > 1 else 'group'}." if others else text
