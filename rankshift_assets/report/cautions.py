"""A study's warnings in words: a short sentence of each for the first screen, and its detail for the caveats."""

import math
from collections.abc import Collection, Iterable
from typing import cast

from rankshift_assets.analysis.clinical.evaluation import Clinical
from rankshift_assets.analysis.clinical.leavers import SickerLeavers
from rankshift_assets.analysis.clinical.performance_checks import Fault, PerformanceChecks
from rankshift_assets.analysis.clinical.subgroups import LEAST_AUROC, SubgroupFault
from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.selection.recommendation import Findings, WarningFlag
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import label
from rankshift_assets.report import differences
from rankshift_assets.report.cells import Number
from rankshift_assets.report.clinical_sentences import (
    chosen_alert,
    groups_without_alerts,
    percent,
    subgroup_fault_text,
    without_alerts_text,
)
from rankshift_assets.report.names import TESTED, names_in
from rankshift_assets.report.sample_size import too_few_cases
from rankshift_assets.report.sentences import first_few, first_named, listed

ERA_NAMES = {"train": "the training era", "validation": "the validation era", "test": "the test era"}
RULES_ON_MISSING_VALUES = ("Outcome recorded", "Site recorded")
"""The labels of the built-in inclusion rules that leave out a case of a known era for want of a value."""
MOST_GROUPS_NAMED = 2
"""The most subgroups that a warning on the first screen names. More are only counted."""
TOO_GOOD = ("known_leak", "vouched_predictor", "may_have_learnt", "of_its_study", "no_event_times")
"""The kinds of warning that say that every figure may be better than the truth."""
OF_THE_DATA = (
    "input_drift", "lacking_inputs", "table_shrank", "scores_stopped", "scores_stuck", "outcomes_stopped",
    "outcomes_missing", "late_outcomes", "new_categories", "repaired_inputs",
)  # fmt: skip
OF_THE_MODEL = (
    "no_better_than_chance", "ranks_poorly", "worse_than_reference", "no_net_benefit", "miscalibrated", "too_low",
    "too_high", "too_extreme", "too_close_together", "subgroup_without_alerts", "subgroup_fault", "needs_recent_cases",
    "performance_fell", "treatment_effect", "behind_at_other_sites",
)  # fmt: skip
OF_THE_EVIDENCE = (
    "answer_changed", "predictor_vanished", "sicker_leavers", "uneven_rule", "periods_disagree", "prevalence_moved",
    "margin_is_large", "too_few_cases", "table_was_larger",
)  # fmt: skip
GRAVEST_FIRST = (*TOO_GOOD, *OF_THE_DATA, *OF_THE_MODEL, *OF_THE_EVIDENCE)
"""Every kind of warning, in the order in which warnings are shown. A new kind must be given its place here."""


class Caution(WarningFlag):
    """One warning for a reader: its kind, the algorithm that it concerns if there is one, and its words."""

    text: str
    """One short sentence, for the first screen."""
    detail: str = ""
    """The whole warning with its figures and its advice, which can be read without `text`. The report shows it with the
    caveats. It is empty if `text` says everything."""
    is_minor: bool = False
    """Whether the warning stands only with the caveats, because the first screen already says it or gives its cause, or
    because no decision rests on it."""

    @property
    def in_full(self) -> str:
        """The warning's longest form, for a place that has room for it, such as a model's card."""
        return self.detail or self.text


def gravest_first(warnings: Iterable[Caution]) -> list[Caution]:
    """Return the warnings in the order of `GRAVEST_FIRST`, with the minor ones last."""
    return sorted(warnings, key=lambda warning: (warning.is_minor, GRAVEST_FIRST.index(warning.kind)))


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
        text = "Some predictors were recorded after the prediction, so all scores may be too high."
        warnings = [Caution(kind="known_leak", text=text, detail=detail) for detail in self.known]
        if self.vouched:
            text = "Some predictors skipped the check for leaks; if they leak, all scores are too high."
            detail = (
                f"The study vouches for {listed([repr(name) for name in self.vouched])} as known when the prediction is"
                " made (known_in_time), which turns off the check for leaks there. If that is wrong, every score here"
                " is too good, and the model will fail in use."
            )
            warnings.append(Caution(kind="vouched_predictor", text=text, detail=detail))
        return warnings


def censoring_cautions(leavers: SickerLeavers | None) -> list[Caution]:
    """Return a warning if the patients who left follow-up early were much sicker than those who stayed."""
    if not leavers:
        return []
    opening = f"In {ERA_NAMES.get(leavers.within, leavers.within)}, those" if leavers.within else "Those"
    text = "Patients who left follow-up early were much sicker, which may bias every figure."
    detail = (
        f"{opening} who left follow-up before the horizon were much sicker than those who stayed: their mean predicted"
        f" risk was {_risk(leavers.risk_of_leavers)}, against {_risk(leavers.risk_of_stayers)}. Is leaving a competing"
        " event, such as death from another cause? If so, declare it under 'source.outcome.competing', because the"
        " figures here suppose that those who left could still have the outcome. If not, the weights correct only for"
        " what the predicted risk shows of their illness."
    )
    return [Caution(kind="sicker_leavers", text=text, detail=detail)]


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
        text = f"The rule '{loss.rule}' left out far more of {ERA_NAMES[most_first[0]]}, which may mimic drift."
        detail = (
            f"The rule '{loss.rule}' left out about {worst}, against {listed(others)}. So the eras may hold different"
            f" kinds of patients, and what looks like an effect of time may come from the rule. {cause}"
        )
        warnings.append(Caution(kind="uneven_rule", text=text, detail=detail))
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


def against_chance(checks: PerformanceChecks) -> str:
    """Return the words on a model that does not beat chance: either its AUROC is low, or it is merely too uncertain."""
    return (
        "is hardly better than chance" if checks.auroc.estimate < LEAST_AUROC else "is not clearly better than chance"
    )


def fault_in_words(fault: Fault, checks: PerformanceChecks, *, class_weights: bool = False) -> str:
    """Return the text that follows a model's name to describe one of its faults, such as "brings no net benefit"."""
    match fault:
        case "no_better_than_chance":
            return f"{against_chance(checks)}. Its AUROC is {Number.of(checks.auroc)}, and a coin's is 0.5."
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
            change = differences.change_in_words(checks.own_change)
            return f"does worse than on a random split. On new patients its AUROC {change}."


def fault_in_brief(fault: Fault, checks: PerformanceChecks, *, class_weights: bool = False) -> str:
    """Return a few words that follow a model's name to name one of its faults, without its figures or any advice."""
    match fault:
        case "no_better_than_chance":
            return f"{against_chance(checks)}."
        case "miscalibrated" if checks.risks_are_off:
            if checks.observed_over_expected.estimate > 1:
                return "gives risks that are too low."
            return f"gives risks that are too high{', owing to its class weights' if class_weights else ''}."
        case "miscalibrated":
            return f"gives risks that are {'too extreme' if checks.slope.estimate < 1 else 'too close together'}."
        case "no_net_benefit":
            return "hardly beats treating all patients, or none."
        case "worse_than_reference":
            return f"is worse than the existing score {listed([row.score for row in checks.beaten_by])}."
        case "performance_fell":
            assert checks.own_change is not None
            fall = differences.rounded(-checks.own_change.change.estimate)
            return f"scores {fall} less in AUROC than a random split suggests."


def failing_groups_in_brief(faults: list[SubgroupFault]) -> str:
    """Return one short sentence on the subgroups in which a model clearly fails."""
    groups = list(dict.fromkeys(f"'{fault.subgroup}: {fault.level}'" for fault in faults))
    where = listed(groups) if len(groups) <= MOST_GROUPS_NAMED else f"{len(groups)} subgroups"
    ranks_poorly = [fault.metric == "auroc" for fault in faults]
    if all(ranks_poorly):
        return f"The model ranks patients poorly in {where}."
    if any(ranks_poorly):
        return f"The model ranks patients poorly, or its risks are off, in {where}."
    return f"The model's risks are off in {where}."


def _of_a_model(flag: WarningFlag, findings: Findings, verdict: Verdict, *, class_weights: bool) -> Caution:
    """Return the warning on a fault of the recommended algorithm, or of the one that the random split selected.

    A fault of the latter is minor, since that algorithm is not the advice. So is every fault of a model of which the
    headline says that it is hardly better than chance.
    """
    checks = next(checks for checks in findings.fitness if checks.algorithm == flag.algorithm)
    fault = cast(Fault, flag.kind)
    names = names_in(findings, verdict)
    is_recommended = checks.algorithm == findings.recommended
    short_subject = "The model"
    subject = names(checks.algorithm)
    if not is_recommended:
        short_subject = names.heading(checks.algorithm)
        subject += ", which this study's first random split selected,"
    return Caution(
        kind=fault,
        algorithm=checks.algorithm,
        text=f"{short_subject} {fault_in_brief(fault, checks, class_weights=class_weights)}",
        detail=f"On {TESTED[verdict.target]}, {subject} {fault_in_words(fault, checks, class_weights=class_weights)}",
        is_minor=not is_recommended or "no_better_than_chance" in checks.faults,
    )


def _of_the_study(kind: str, findings: Findings, verdict: Verdict) -> Caution:
    """Return a warning of this `kind` that is about the study as a whole, such as that the prevalence moved."""
    checks = findings.fitness[0]
    if kind == "prevalence_moved" and findings.prevalence:
        before = findings.prevalence.before
        after = findings.prevalence.after
        moved = f"The outcome became {'more' if after > before else 'less'} common"
        return Caution(
            kind=kind,
            text=f"{moved}, so the model's risks may drift.",
            detail=f"{moved}: from {before:.1%} of the earlier cases to {after:.1%} of the latest. Risks may be off,"
            " and may move again.",
            is_minor=bool(checks.present_faults),
        )
    if kind == "needs_recent_cases" and findings.needs_recent_cases:
        return Caution(
            kind=kind,
            text="The key figures are of a model without the recent cases; validate the export before use.",
            detail=f"The key figures are of {names_in(findings, verdict)(findings.recommended)} as the split by time"
            f" trained it, with an AUROC of {checks.auroc.estimate:.3f} on the latest patients. Trained on all earlier"
            f" cases it reached {Number.of(findings.needs_recent_cases.auroc)}, and the recommendation rests on that"
            " fit. Export it without --tested, and validate it on new cases before anyone acts on it.",
        )
    if kind == "predictor_vanished":
        return Caution(
            kind=kind,
            text=f"The latest patients mostly lack {first_named(findings.vanished)}.",
            detail=f"The models learnt from {first_named(findings.vanished)}, which the latest patients mostly lack:"
            " the values are missing, have new codes, or no longer vary.",
        )
    if kind == "periods_disagree":
        loss = differences.gap(verdict.by_period[-1].regret, verdict.margin)
        return Caution(
            kind=kind,
            text="In the latest period alone, a random split does select the wrong model.",
            detail=f"On the latest patients alone, the algorithm that a random split selects trails the best by {loss}"
            f" in {label(verdict.metric)}, which is more than is tolerated. The verdict does not show this, as it also"
            " allows for the earlier periods and their trend.",
        )
    return Caution(
        kind=kind,
        text="The tolerated loss is large for models so near chance, so being within it says little.",
        detail=f"The margin of {differences.exactly(verdict.margin)} is large here: the best {label(verdict.metric)} is"
        f" only {differences.rounded(max(findings.lead_over_chance, 0))} better than chance. So being within the margin"
        " says little.",
        is_minor=verdict.result != "good_enough",
    )


def _of_subgroups(findings: Findings, verdict: Verdict, clinical: Clinical, *, class_weights: bool) -> list[Caution]:
    """Return a warning if the recommended algorithm clearly fails in a subgroup.

    A fault in all the patients shows in most groups too, so the short text leaves out the groups that it explains.
    """
    checks = findings.fitness[0]
    name = names_in(findings, verdict)(checks.algorithm)
    detail = subgroup_fault_text(clinical, checks.algorithm, name, class_weights=class_weights)
    if not detail:
        return []
    faults = [fault for fault in clinical.subgroup_faults if fault.algorithm == checks.algorithm]
    unexplained = [fault for fault in faults if fault.metric == "auroc" or not checks.risks_are_off]
    return [
        Caution(
            kind="subgroup_fault",
            algorithm=checks.algorithm,
            text=failing_groups_in_brief(unexplained or faults),
            detail=detail,
            is_minor=not unexplained or "no_better_than_chance" in checks.faults,
        )
    ]


def sample_size_cautions(size: SampleSize | None) -> list[Caution]:
    """Return a warning if the training or the test cases are under half of the advised number."""
    detail = too_few_cases(size) if size else ""
    if not (size and detail):
        return []
    if not size.development.is_under_half:
        text = "There are too few test cases for precise figures."
    elif not size.validation.is_under_half:
        text = "There are few training cases, so the models may be overfitted."
    else:
        text = "There are too few cases for reliable results."
    return [Caution(kind="too_few_cases", text=text, detail=detail)]


def cautions(
    findings: Findings, verdict: Verdict, clinical: Clinical, with_class_weights: Collection[str] = ()
) -> list[Caution]:
    """Return a comparison's warnings: those that its findings flag, then any on subgroups, then any on censoring."""
    warnings = []
    for flag in findings.flags(verdict):
        if flag.algorithm:
            warnings.append(_of_a_model(flag, findings, verdict, class_weights=flag.algorithm in with_class_weights))
        else:
            warnings.append(_of_the_study(flag.kind, findings, verdict))
    warnings += _of_subgroups(findings, verdict, clinical, class_weights=findings.recommended in with_class_weights)
    warnings += alert_cautions(clinical, findings.recommended)
    return warnings + censoring_cautions(clinical.sicker_leavers)
