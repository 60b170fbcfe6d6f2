"""Whether a study's answer holds in its sensitivity analyses, each of which is the study with some settings changed."""

import math
from typing import Literal

from rankshift_assets.analysis.clinical.performance_checks import Fault, PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.comparability import DataDifferences
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.regret import Decision, Regret
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.engine.results import Real, Result

Standing = Literal["recommended", "within_margin", "not_clearly_behind", "clearly_behind", "not_tried"]
Support = Literal["confirms", "leaves_open", "differs"]


class AnalysisSummary(Result):
    """The main figures and the answer of one analysis: the main study, or one of its sensitivity analyses."""

    name: str
    changes: dict[str, str]
    """The settings that this analysis changes from the main study. Each key is a setting's dotted path in the study
    file, and each value is the new value as text."""
    other_question: Literal["outcome", "metric"] | None
    """Whether this sensitivity analysis predicts another outcome than the main study (`outcome`), or else ranks the
    algorithms by another metric (`metric`). It is None if the analysis does neither."""
    cases: int
    positives: int
    metric: str
    margin: float
    test_winners: dict[str, str]
    """The name of the algorithm with the best test score, keyed by design: the random split, and the split by time or
    by site."""
    tau_b: Real
    verdict: Decision
    regret: Regret
    """How much score is lost, against the best algorithm, by choosing the algorithm on a random split, with confidence
    bounds. The loss is measured on later patients or at held-out sites."""
    recommended: str
    auroc: Interval
    """The AUROC of the recommended algorithm's model, on the latest patients or at the held-out sites."""
    faults: list[str]
    """The faults that make the recommended algorithm's model unfit for use."""
    clearly_new_faults: list[str] = []
    """Those of the faults that the main study's model lacks, and whose figures clearly differ from that model's."""
    data_differences: DataDifferences = DataDifferences()
    """Whether this analysis has far more or fewer cases than the main study, and its new warnings about the data."""
    main_standing: Standing
    """Whether the main study's recommended algorithm is also `recommended` in this analysis, or else is `within_margin`
    of the best, `not_clearly_behind`, `clearly_behind` or `not_tried`."""
    main_regret: Regret | None
    """How far the algorithm that the main study recommends is behind this analysis's best, if it was tried here."""
    support: Support | None
    """Whether this sensitivity analysis `confirms` the main study's conclusions, `leaves_open` whether they hold, or
    `differs` from them. It is None for the main study, and for an analysis that changes no setting."""


class SensitivityAnalyses(Result):
    """A summary of the main study, and one of each of its sensitivity analyses."""

    main_analysis: AnalysisSummary
    sensitivity_analyses: list[AnalysisSummary]


def standing_of(algorithm: str, findings: Findings, margin: float) -> Standing:
    """Return whether an algorithm is the recommended one, is close to it, is clearly behind it, or was not tried.

    An algorithm is `within_margin` only if its loss is surely smaller than the margin, and that must also hold for the
    latest patients if it is clearly behind on them. Data that merely cannot rule it out give `not_clearly_behind`.
    """
    result = next((row for row in findings.algorithms if row.algorithm == algorithm), None)
    if result is None:
        return "not_tried"
    if algorithm == findings.recommended:
        return "recommended"
    largest_loss = result.regret.upper
    if result.behind_in_test_era and result.latest_regret:
        largest_loss = max(largest_loss, result.latest_regret.upper)
    if largest_loss < margin:
        return "within_margin"
    return "not_clearly_behind" if algorithm in findings.as_good else "clearly_behind"


def _is_clearly_lower(one: Interval, other: Interval) -> bool:
    """Return whether the 95% interval of the difference between two estimates, `one` less `other`, lies below 0.

    The estimates are taken to be independent, which errs towards no difference if they share patients.
    """
    return other.estimate - one.estimate > math.hypot(one.high - one.estimate, other.estimate - other.low)


def _clearly_differ(one: Interval, other: Interval) -> bool:
    return _is_clearly_lower(one, other) or _is_clearly_lower(other, one)


def clearly_new_faults(main: PerformanceChecks, variant: PerformanceChecks) -> list[str]:
    """Return the faults that only a sensitivity analysis's model has, and whose figures clearly differ from the main's.

    A fault must be statistically clear, so a larger test set can reveal one in a model that is no worse. Net benefit is
    stored without an interval, and is judged by the AUROC and the calibration, from which it follows.
    """
    has_lower_auroc = _is_clearly_lower(variant.auroc, main.auroc)
    has_other_level = _clearly_differ(variant.observed_over_expected, main.observed_over_expected)
    has_other_slope = _clearly_differ(variant.slope, main.slope)
    main_leads = {reference.score: reference.lead for reference in main.references}
    shared_references = [reference for reference in variant.beaten_by if reference.score in main_leads]
    differs: dict[Fault, bool] = {
        "no_better_than_chance": has_lower_auroc,
        "miscalibrated": (variant.risks_are_off and has_other_level) or (variant.slope_is_off and has_other_slope),
        "no_net_benefit": has_lower_auroc or has_other_level or has_other_slope,
        "worse_than_reference": any(_is_clearly_lower(row.lead, main_leads[row.score]) for row in shared_references),
    }
    return sorted(fault for fault in variant.present_faults - main.present_faults if differs[fault])


def support_for(main: AnalysisSummary, variant: AnalysisSummary) -> Support | None:
    """Return whether a sensitivity analysis confirms the main study's answer, leaves it open, or gives another.

    The answer has three parts: the recommended algorithm, whether its model is fit for use, and the verdict on the
    random split. An inconclusive verdict contradicts no other, and so leaves the answer open. So does a fault that is
    not found again, or a new fault whose figures do not clearly differ, since chance may hide a fault in either
    analysis. Where the main verdict is inconclusive, there is none to confirm.
    """
    if not variant.changes:
        return None
    is_reversed = {main.verdict, variant.verdict} == {"worse", "good_enough"}
    has_become_unfit = bool(variant.clearly_new_faults) and not main.faults
    if variant.main_standing == "clearly_behind" or is_reversed or has_become_unfit:
        return "differs"
    has_become_unsettled = variant.verdict == "inconclusive" and main.verdict != "inconclusive"
    has_other_fitness = bool(main.faults) != bool(variant.faults)
    if variant.main_standing in ("not_clearly_behind", "not_tried") or has_become_unsettled or has_other_fitness:
        return "leaves_open"
    return "confirms"


def summarise_analysis(
    name: str,
    findings: Findings,
    verdict: Verdict,
    ranking: Ranking,
    *,
    cases: int,
    positives: int,
    changes: dict[str, str],
    has_other_outcome: bool,
    main: AnalysisSummary | None,
    main_checks: PerformanceChecks,
    data_differences: DataDifferences,
) -> AnalysisSummary:
    """Return the summary of one analysis, set against `main`, which is None if this is the main study itself.

    `main_checks` holds the figures of the model that the main study recommends.
    """
    main_recommended = main.recommended if main else findings.recommended
    regrets = {row.algorithm: row.regret for row in findings.algorithms}
    other_question: Literal["outcome", "metric"] | None = None
    if has_other_outcome:
        other_question = "outcome"
    elif main and verdict.metric != main.metric:
        other_question = "metric"
    summary = AnalysisSummary(
        name=name,
        changes=changes,
        other_question=other_question,
        cases=cases,
        positives=positives,
        metric=verdict.metric,
        margin=verdict.margin,
        test_winners=verdict.test_winners,
        tau_b=ranking.agreement[ranking.metric].tau_b,
        verdict=verdict.result,
        regret=verdict.regret,
        recommended=findings.recommended,
        auroc=findings.fitness[0].auroc,
        faults=sorted(findings.fitness[0].present_faults),
        clearly_new_faults=clearly_new_faults(main_checks, findings.fitness[0]),
        data_differences=data_differences,
        main_standing=standing_of(main_recommended, findings, verdict.margin),
        main_regret=regrets.get(main_recommended),
        support=None,
    )
    return summary.model_copy(update={"support": support_for(main, summary)}) if main else summary
