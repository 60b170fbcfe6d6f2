"""The warnings that a report shows under its headline, in words."""

import math
from collections.abc import Collection
from typing import cast

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.leavers import SickerLeavers
from rankshift_assets.analysis.clinical.performance_checks import Fault, PerformanceChecks
from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.recommendation import Findings, WarningFlag
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import label
from rankshift_assets.report import points
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import (
    chosen_alert,
    groups_without_alerts,
    percent,
    subgroup_fault_text,
    without_alerts_text,
)
from rankshift_assets.report.names import TESTED, names_in
from rankshift_assets.report.sentences import first_few, first_named, listed

ERA_NAMES = {"train": "the training era", "validation": "the validation era", "test": "the test era"}
RULES_ON_MISSING_VALUES = ("Outcome recorded", "Site recorded")
"""The labels of the built-in inclusion rules that leave out a case of a known era for want of a value."""


class Caution(WarningFlag):
    """One warning for a reader: its kind, the algorithm that it concerns if there is one, and its words."""

    text: str
    """One short sentence, for the first screen."""
    detail: str = ""
    """The whole warning with its figures and its advice, which can be read without `text`. The report shows it with the
    caveats. It is empty if `text` says everything."""

    @property
    def in_full(self) -> str:
        """The warning's longest form, for a place that has room for it, such as a model's card."""
        return self.detail or self.text


class Leaks(Result):
    """A study's settings that may let a model see information that is not yet known when a prediction is made."""

    vouched: list[str]
    """The predictors that the study lists under `known_in_time`, which exempts them from the check for leakage."""
    known: list[str]
    """A warning sentence for each setting of the data source that is known to give the models information from after
    the time of prediction."""

    @property
    def cautions(self) -> list[Caution]:
        """A warning for each known leak, and one for all predictors that are exempt from the check for leakage."""
        warnings = [Caution(kind="known_leak", text=text) for text in self.known]
        if self.vouched:
            text = (
                f"The study vouches for {listed([repr(name) for name in self.vouched])} as known when the prediction is"
                " made (known_in_time), which turns off the check for leaks there. If that is wrong, every score here"
                " is too good, and the model will fail in use."
            )
            warnings.append(Caution(kind="vouched_predictor", text=text))
        return warnings


def censoring_cautions(leavers: SickerLeavers | None) -> list[Caution]:
    """Return a warning if the patients who left follow-up early were much sicker than those who stayed."""
    if not leavers:
        return []
    opening = f"In {ERA_NAMES.get(leavers.within, leavers.within)}, those" if leavers.within else "Those"
    text = (
        f"{opening} who left follow-up before the horizon were much sicker than those who stayed: their mean predicted"
        f" risk was {_risk(leavers.risk_of_leavers)}, against {_risk(leavers.risk_of_stayers)}. Is leaving a competing"
        " event, such as death from another cause? If so, declare it under 'source.outcome.competing', because the"
        " figures here suppose that those who left could still have the outcome. If not, the weights correct only for"
        " what the predicted risk shows of their illness."
    )
    return [Caution(kind="sicker_leavers", text=text)]


def alert_cautions(clinical: Clinical, algorithm: str) -> list[Caution]:
    """Return a warning if a subgroup with many outcomes gets almost no alerts at the threshold that the study chose."""
    chosen = chosen_alert(clinical, algorithm)
    detail = without_alerts_text(clinical, algorithm, chosen.threshold) if chosen else None
    if not (chosen and detail):
        return []
    group = groups_without_alerts(clinical, algorithm, chosen.threshold)[0]
    text = f"'{group.subgroup}: {group.level}' has many of the outcomes, but gets almost no alerts."
    return [Caution(kind="subgroup_without_alerts", algorithm=algorithm, text=text, detail=detail)]


def uneven_rule_cautions(cohort: CohortDescription, own_rules: Collection[str]) -> list[Caution]:
    """Return a warning for each inclusion rule that left out far more of one era than of another.

    Only the study's `own_rules` count, and the built-in rules on missing values. The other built-in rules, such as the
    one that leaves out cases too recent to have an outcome, are meant to treat the eras differently.
    """
    problems = [problem for row in cohort.warnings if row.check == "rule_coverage" for problem in row.problems]
    cause = "Check whether a value that the rule reads is missing more often in one era."
    if problems:
        cause = f"The cause may be missing data: {first_few(problems, 2)}."
    warnings = []
    for loss in cohort.uneven_losses or []:
        if loss.rule not in (*own_rules, *RULES_ON_MISSING_VALUES):
            continue
        most_first = sorted(loss.shares, key=lambda era: -loss.shares[era])
        worst, *others = (f"{loss.shares[era]:.0%} of {ERA_NAMES[era]}" for era in most_first)
        text = (
            f"The rule '{loss.rule}' left out about {worst}, against {listed(others)}. So the eras may hold different"
            f" kinds of patients, and what looks like an effect of time may come from the rule. {cause}"
        )
        warnings.append(Caution(kind="uneven_rule", text=text))
    return warnings


def _risk(risk: float) -> str:
    return f"{100 * risk:.3g}%" if risk < 0.01 else f"{risk:.1%}"


def outcomes_per_hundred(checks: PerformanceChecks) -> str:
    """Return a sentence on how many outcomes happened for every 100 that a model predicted."""
    ratio = checks.observed_over_expected
    if not math.isfinite(ratio.high):
        return "It gave next to no patient any risk."
    count = Number(100 * ratio.estimate, ",.0f", 100 * ratio.low, 100 * ratio.high)
    return f"For every 100 outcomes that it predicted, {count} happened."


def miscalibration(checks: PerformanceChecks, *, with_advice: bool = True, class_weights: bool = False) -> str:
    """Return the text that follows a miscalibrated model's name: in which way its risks are off, and what to do."""
    text = []
    if checks.risks_are_off:
        direction = "high" if checks.observed_over_expected.estimate < 1 else "low"
        text.append(f"gives risks that are too {direction}. {outcomes_per_hundred(checks)}")
        if class_weights and direction == "high":
            text.append("That is because it was trained with class weights, which raise the risks.")
    if checks.slope_is_off:
        opening = "Its risks are also" if checks.risks_are_off else "gives risks that are"
        spread = "too extreme" if checks.slope.estimate < 1 else "too close together"
        text.append(f"{opening} {spread}: the calibration slope is {Number.of(checks.slope, '.2f')}, and should be 1.")
    if with_advice:
        text.append("Recalibrate it before anyone acts on a risk.")
    return " ".join(text)


def fault_in_words(fault: Fault, checks: PerformanceChecks, *, class_weights: bool = False) -> str:
    """Return the text that follows a model's name to describe one of its faults, such as "brings no net benefit"."""
    match fault:
        case "no_better_than_chance":
            relation = "cannot be told from" if checks.auroc.low <= 0.5 else "is hardly better than"
            return f"{relation} chance. Its AUROC is {Number.of(checks.auroc)}, and a coin's is 0.5."
        case "miscalibrated":
            return miscalibration(checks, class_weights=class_weights)
        case "no_net_benefit":
            thresholds = listed([percent(threshold) for threshold in checks.added_benefit], "or")
            return f"brings no net benefit. Acting on a risk above {thresholds} hardly beats treating all, or none."
        case "worse_than_reference":
            scores = [f"{row.score} (AUROC {row.model:.3f} against {row.reference:.3f})" for row in checks.beaten_by]
            return f"is worse than the existing score {listed(scores)}, on the patients who have that score."
        case "performance_fell":
            assert checks.own_change is not None
            change = points.change_in_words(checks.own_change)
            return f"does worse than the random split promised. On new patients its AUROC {change}."


def _flag_in_words(flag: WarningFlag, findings: Findings, verdict: Verdict, with_class_weights: Collection[str]) -> str:
    names = names_in(findings, verdict)
    if flag.algorithm:
        checks = next(checks for checks in findings.fitness if checks.algorithm == flag.algorithm)
        subject = names(flag.algorithm)
        if flag.algorithm != findings.recommended:
            subject = f"the random split's pick, {subject},"
        fault = fault_in_words(cast(Fault, flag.kind), checks, class_weights=flag.algorithm in with_class_weights)
        return f"On {TESTED[verdict.target]}, {subject} {fault}"
    if flag.kind == "prevalence_moved" and findings.prevalence:
        before = findings.prevalence.before
        after = findings.prevalence.after
        direction = "more" if after > before else "less"
        return (
            f"The outcome became {direction} common: from {before:.1%} of the earlier cases to {after:.1%} of the"
            " latest. Risks may be off, and may move again."
        )
    if flag.kind == "needs_recent_cases" and findings.needs_recent_cases:
        refitted_auroc = Number.of(findings.needs_recent_cases.auroc)
        return (
            f"The checks of fitness are of {names(findings.recommended)} as the split by time trained"
            f" it, with an AUROC of {findings.fitness[0].auroc.estimate:.3f} on the latest patients. Trained on all"
            f" earlier cases it reached {refitted_auroc}, and the recommendation rests on that fit. Export it"
            " without --tested, and validate it on new cases before anyone acts on it."
        )
    if flag.kind == "predictor_vanished":
        return (
            f"The models learnt from {first_named(findings.vanished)}, which the latest patients mostly lack:"
            " the values are missing, have new codes, or no longer vary."
        )
    if flag.kind == "periods_disagree":
        return (
            "On the latest patients alone, picking on a random split surely costs more than the margin: at least"
            f" {points.at_least(verdict.by_period[-1].regret.lower)} points. The verdict does not show this, as it"
            " also allows for the earlier periods and their trend."
        )
    return (
        f"The margin of {points.exactly(verdict.margin)} is large here: the best {label(verdict.metric)} is only"
        f" {100 * max(findings.lead_over_chance, 0):.2g} points better than chance. So being within the margin says"
        " little."
    )


def cautions(
    findings: Findings, verdict: Verdict, clinical: Clinical, with_class_weights: Collection[str]
) -> list[Caution]:
    """Return a comparison's warnings: those that its findings flag, then any on subgroups, then any on censoring."""
    warnings = [
        Caution(
            kind=flag.kind, algorithm=flag.algorithm, text=_flag_in_words(flag, findings, verdict, with_class_weights)
        )
        for flag in findings.flags(verdict)
    ]
    name = names_in(findings, verdict)(findings.recommended)
    class_weights = findings.recommended in with_class_weights
    if text := subgroup_fault_text(clinical, findings.recommended, name, class_weights=class_weights):
        warnings.append(Caution(kind="subgroup_fault", algorithm=findings.recommended, text=text))
    warnings += alert_cautions(clinical, findings.recommended)
    return warnings + censoring_cautions(clinical.sicker_leavers)
