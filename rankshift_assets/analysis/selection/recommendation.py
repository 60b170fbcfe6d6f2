"""The findings of a study: which algorithm to take, whether its model is fit for use, and what remains unsettled."""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.clinical.performance_checks import (
    LARGE_FALL,
    PerformanceChecks,
    PrevalenceChange,
    beats_chance,
    check_performance,
    prevalence_change,
)
from rankshift_assets.analysis.metrics.bootstrap import (
    REFERENCE_RESAMPLES,
    Bootstrap,
    BootstrapDraws,
    Estimates,
    Interval,
    paired_difference,
)
from rankshift_assets.analysis.metrics.scores import CAUGHT, MetricSettings, risks_to_score
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence
from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.learning_curve import CurvePoint, LearningCurves, TrainingSize
from rankshift_assets.analysis.selection.power_analysis import PowerAnalysis, power_analysis
from rankshift_assets.analysis.selection.regret import Regret, regret_bounds, regret_of
from rankshift_assets.analysis.selection.verdict import Verdict, Verdicts
from rankshift_assets.analysis.shift import performance_change
from rankshift_assets.analysis.shift.drift import drift_between_eras
from rankshift_assets.analysis.shift.performance_change import PerformanceChange, PerformanceComparison
from rankshift_assets.engine.results import Result
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.metrics import STUDY_METRICS, sign
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, TEMPORAL, target_among

LARGE_MARGIN = 0.25
"""A study's margin is flagged as large if it exceeds this share of the best score's lead over chance."""


class AlgorithmResult(Result):
    """One algorithm's score and its gap to the best algorithm, on the patients who come next and on the latest ones.

    `score` and both regrets are adjusted to an exported model's training size.
    """

    algorithm: str
    score: Interval
    regret: Regret
    latest_score: Interval | None
    """The algorithm's test score as measured, under the temporal design or at the held-out sites."""
    latest_regret: Regret | None
    behind_in_test_era: bool
    """Whether another algorithm is clearly better than this one on the latest patients."""


class MissedPositives(Result):
    """How many more positives per 1,000 cases the best algorithm catches than the one that a random split chooses.

    Each algorithm raises an alert for the same share of the cases, `alert_rate`, starting with its highest risks.
    """

    alert_rate: float
    estimate: float
    at_most: float
    positives: float
    """The number of all positives per 1,000 cases, flagged or not."""


class RecentCases(Result):
    """The recommended algorithm's AUROC in the test era once the algorithm has also learnt from the validation era."""

    auroc: Interval
    gain: Interval
    """The gain in AUROC over the temporal design's model, which learnt from the training era alone."""


class WarningFlag(Result):
    """The kind of a warning, which the report puts in words. `algorithm` is None for a warning on the whole study."""

    kind: str
    algorithm: str | None = None


class Findings(Result):
    """The recommended algorithm, the evidence for it, and the checks of its performance."""

    recommended: str
    as_good: list[str]
    """The other algorithms that the data cannot tell from the best one."""
    simplest: str | None
    """The name of the built-in algorithm that is cheapest to train, among those that may be the best and have no fault
    that the recommended one lacks. It is None if there is no such algorithm."""
    algorithms: list[AlgorithmResult]
    """Every algorithm's score and regret, the best algorithm first."""
    missed: MissedPositives | None = None
    lead_over_chance: float
    margin_is_large: bool
    fitness: list[PerformanceChecks]
    """The checks of discrimination, calibration and net benefit, first of the recommended algorithm. A second entry is
    for the algorithm that the random split chose, if that is another one and is about as good."""
    needs_recent_cases: RecentCases | None = None
    """The recommended algorithm's test AUROC when it is trained on all cases before the test era, with the gain over
    training on the training era alone. It is None unless the latter model has a fault and the gain is large."""
    prevalence: PrevalenceChange | None = None
    vanished: list[str] = []
    """The predictors that are missing, recoded or constant in the test era, though they were usable in training."""
    average_change: dict[str, PerformanceChange]
    """The change in the algorithms' mean score from the random design to later or other patients, by metric."""
    unsettled: PowerAnalysis | None = None
    """Why the verdict on the random split is inconclusive, and how many seeds or positives would make it conclusive. It
    is None if the verdict is conclusive."""
    has_returning_patients: bool
    training_size: TrainingSize | None
    """The effects of the training size. Without learning curves this is None, and no score is adjusted for size."""

    def flags(self, verdict: Verdict) -> list[WarningFlag]:
        """Return the warnings that these findings call for: first each model's faults, then those of the study."""
        flags = []
        for checks in self.fitness:
            flags += [WarningFlag(kind=fault, algorithm=checks.algorithm) for fault in checks.faults]
        if self.needs_recent_cases:
            flags.append(WarningFlag(kind="needs_recent_cases"))
        if self.prevalence and self.prevalence.moved:
            flags.append(WarningFlag(kind="prevalence_moved"))
        if self.vanished:
            flags.append(WarningFlag(kind="predictor_vanished"))
        if verdict.by_period and verdict.by_period[-1].result == "worse" and verdict.result != "worse":
            flags.append(WarningFlag(kind="periods_disagree"))
        if self.margin_is_large:
            flags.append(WarningFlag(kind="margin_is_large"))
        return flags


class VerdictFindings(Verdicts):
    """A study's verdicts, with the recommendation, the learning curves and the sample size that it would need."""

    findings: Findings
    learning_curve: list[CurvePoint]
    sample_size: SampleSize | None = None


@dataclass(frozen=True)
class AnalysisInputs:
    """The predictions and scores from which a study's findings are worked out.

    `cohort`, `features` and `reference_scores` are None for predictions that were made outside rankshift.
    """

    predictions: pd.DataFrame
    resampled: BootstrapDraws
    clinical: list[ClinicalMeasures]
    measures: MetricSettings
    resamples: int
    cohort: pd.DataFrame | None = None
    features: pd.DataFrame | None = None
    reference_scores: pd.DataFrame | None = None

    @property
    def target(self) -> str:
        """The design that the random design is compared with: the temporal design, or else the held-out sites."""
        return target_among(self.resampled)

    def test_rows(self, design: str) -> pd.DataFrame:
        return self.predictions[(self.predictions["design"] == design) & (self.predictions["split"] == "test")]


def alert_rate_at(prevalence: float) -> float:
    """Return the share of cases that each model flags when missed positives are counted: the rounded prevalence."""
    return min(float(f"{prevalence:.2g}"), 0.99)


def algorithm_results(forecast: Forecast, temporal_scores: Estimates, metric: str) -> list[AlgorithmResult]:
    """Return every algorithm's forecast score and regret, the best algorithm first."""
    scores = forecast.next_period(metric)
    merit = scores.times(sign(metric))
    latest_merit = forecast.in_period(forecast.latest, metric).times(sign(metric))
    results = []
    for name in merit.best_first():
        latest_regret = regret_of(name, latest_merit)
        results.append(
            AlgorithmResult(
                algorithm=name,
                score=scores.interval_of(name),
                regret=regret_of(name, merit),
                latest_score=temporal_scores.interval_of(name),
                latest_regret=latest_regret,
                behind_in_test_era=latest_regret.lower > 0,
            )
        )
    return results


def contenders_for_best(ranked: list[AlgorithmResult]) -> list[str]:
    """Return the algorithms that may be the best, in the order of `ranked`.

    An algorithm that is clearly behind on the latest patients is ruled out. An algorithm that is clearly behind in the
    forecast for the next patients is ruled out too, unless that would leave no algorithm.
    """
    not_behind_lately = [result for result in ranked if not result.behind_in_test_era]
    never_behind = [result for result in not_behind_lately if result.regret.lower == 0]
    return [result.algorithm for result in never_behind or not_behind_lately]


def _performance_checks(inputs: AnalysisInputs, comparison: PerformanceComparison, algorithm: str) -> PerformanceChecks:
    """Return the checks of one algorithm's discrimination, calibration and net benefit on later or other patients."""
    measures = next(row for row in inputs.clinical if row.design == inputs.target and row.algorithm == algorithm)
    test = inputs.test_rows(inputs.target)
    auroc_change = comparison.of("auroc", [algorithm])
    rows = risks_to_score(test[test["algorithm"] == algorithm], inputs.measures)
    return check_performance(measures, rows, inputs.reference_scores, auroc_change)


def _by_simplicity(candidates: list[str]) -> list[str]:
    """Return the built-in algorithms among the candidates, from the cheapest to train to the costliest."""
    return sorted((name for name in BUILT_IN if name in candidates), key=lambda name: BUILT_IN[name].cost)


def _prevalence(inputs: AnalysisInputs) -> PrevalenceChange | None:
    """Return the change in prevalence from the training era to the test era.

    Imported predictions have no cohort, so the random design's held-out cases outside the test era stand in for the
    training era.
    """
    later = inputs.test_rows(TEMPORAL).drop_duplicates("case_id")
    if inputs.cohort is not None:
        return prevalence_change(inputs.cohort[inputs.cohort["era"] == "train"], later)
    held_out = inputs.predictions[inputs.predictions["design"] == RANDOM].drop_duplicates("case_id")
    return prevalence_change(held_out[~held_out["case_id"].isin(later["case_id"])], later)


def _needs_recent_cases(inputs: AnalysisInputs, checks: PerformanceChecks) -> RecentCases | None:
    """Return the AUROC after learning from recent cases, if the checked model has a fault and that AUROC is far better.

    After a change during the validation era, the temporal design's model can fail where an exported model would not.
    """
    refitted = inputs.test_rows(FORWARD_LATEST)
    if refitted.empty or not checks.faults:
        return None
    name = checks.algorithm
    rows = pd.concat([inputs.test_rows(TEMPORAL), refitted])
    scores = Bootstrap(rows[rows["algorithm"] == name], inputs.measures).run(REFERENCE_RESAMPLES)
    auroc = scores[FORWARD_LATEST]["auroc"].interval_of(name)
    gain = paired_difference(scores[FORWARD_LATEST]["auroc"], name, scores[TEMPORAL]["auroc"], name)
    if gain.low > 0 and gain.estimate >= LARGE_FALL and beats_chance(auroc):
        return RecentCases(auroc=auroc, gain=gain)
    return None


def _vanished(inputs: AnalysisInputs) -> list[str]:
    """Return the predictors that were usable in the training era and are no longer so in the test era."""
    if inputs.features is None or inputs.cohort is None:
        return []
    drifts = drift_between_eras(inputs.features, inputs.cohort["era"])
    return [name for name, drift in drifts.items() if drift.vanished]


def findings_on(
    inputs: AnalysisInputs, verdict: Verdict, ranked: list[AlgorithmResult], lead: float, curves: LearningCurves | None
) -> Findings:
    """Return the algorithm to recommend, with the checks of its performance.

    `ranked` has the best algorithm first, and `lead` is how far that algorithm's score is better than chance.
    """
    candidates = contenders_for_best(ranked)
    pick = verdict.validation_picks[RANDOM]
    settings = MetricSettings(inputs.measures.reference_prevalence, seed_scoring=inputs.measures.seed_scoring)
    comparison = PerformanceComparison(inputs.predictions, settings, inputs.resamples, curves)
    best = _performance_checks(inputs, comparison, candidates[0])
    algorithms = [result.algorithm for result in ranked]
    simplest = None
    for name in _by_simplicity(candidates):
        checks = best if name == best.algorithm else _performance_checks(inputs, comparison, name)
        if checks.present_faults <= best.present_faults:
            simplest = name
            break
    checked = [best]
    if pick in candidates[1:]:
        checked.append(_performance_checks(inputs, comparison, pick))
    return Findings(
        recommended=best.algorithm,
        as_good=candidates[1:],
        simplest=simplest,
        algorithms=ranked,
        lead_over_chance=lead,
        margin_is_large=verdict.margin > LARGE_MARGIN * lead,
        fitness=checked,
        average_change={name: comparison.of(name, algorithms) for name in performance_change.METRICS},
        has_returning_patients=inputs.test_rows(inputs.target)["returning"].any(),
        training_size=curves.training_size(verdict.metric, verdict.margin) if curves else None,
    )


def recommend(inputs: AnalysisInputs, evidence: SelectionEvidence, verdict: Verdict) -> Findings:
    """Return the findings of a study with eras, including the positives that a random split's pick would miss."""
    metric = verdict.metric
    forecast = evidence.forecast
    ranked = algorithm_results(forecast, inputs.resampled[TEMPORAL][metric], metric)
    prevalence = sum(forecast.weights[size.design] * size.prevalence for size in forecast.sizes)
    lead = sign(metric) * (ranked[0].score.estimate - STUDY_METRICS[metric].chance_level(prevalence))
    missed = regret_bounds(evidence.gaps(RANDOM, CAUGHT, picked_by=metric).times(1000))
    unsettled = None
    if verdict.result == "inconclusive":
        seeds = inputs.test_rows(TEMPORAL)["seed"].nunique()
        unsettled = power_analysis(evidence.gaps(RANDOM, metric), verdict.margin, seeds, verdict.positives)
    findings = findings_on(inputs, verdict, ranked, lead, forecast.curves)
    over_time = {
        "needs_recent_cases": _needs_recent_cases(inputs, findings.fitness[0]),
        "missed": MissedPositives(
            alert_rate=alert_rate_at(inputs.measures.reference_prevalence),
            estimate=missed.estimate,
            at_most=missed.upper,
            positives=1000 * prevalence,
        ),
        "prevalence": _prevalence(inputs),
        "vanished": _vanished(inputs),
        "unsettled": unsettled,
    }
    return findings.model_copy(update=over_time)
