"""The answer: which algorithm to take, what the random split cost, whether the model is fit, and what is unsettled."""

from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis.clinical.measures import ClinicalMeasures
from rankshift_assets.analysis.clinical.performance_checks import (
    LARGE_FALL,
    PerformanceChecks,
    PrevalenceChange,
    added_benefit,
    against_references,
    beats_chance,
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
from rankshift_assets.analysis.metrics.scores import CAUGHT, MetricSettings
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence, regret_bounds, regret_of
from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.learning_curve import CurvePoint, LearningCurves, TrainingSize
from rankshift_assets.analysis.selection.power_analysis import PowerAnalysis, power_analysis
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.selection.verdict import Verdict, Verdicts
from rankshift_assets.analysis.shift import performance_change
from rankshift_assets.analysis.shift.drift import drift_between_eras
from rankshift_assets.analysis.shift.performance_change import PerformanceChange, PerformanceComparison
from rankshift_assets.engine.results import Result
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.metrics import STUDY_METRICS, sign
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, TEMPORAL, target_among

LARGE_MARGIN = 0.25
"""Of the best score's lead over chance."""


class AlgorithmResult(Result):
    """One algorithm's score and its gap to the best, at the export's size: on the next patients, and on the latest."""

    algorithm: str
    score: Interval
    regret: Regret
    latest_score: Interval | None
    """The temporal design's, as it was measured."""
    latest_regret: Regret | None
    behind_in_test_era: bool


class MissedPositives(Result):
    """The positives in 1,000 cases that a random split's pick misses and the best catches, at one rate of alerts."""

    alert_rate: float
    estimate: float
    at_most: float
    positives: float
    """In 1,000 cases."""


class RecentCases(Result):
    """The recommended algorithm's AUROC in the test era once it has learnt from the validation era too."""

    auroc: Interval
    gain: Interval
    """Over the temporal design's fit, on which its fitness is checked."""


class WarningFlag(Result):
    """A warning without its words. `algorithm` is None where it concerns the study as a whole."""

    kind: str
    algorithm: str | None = None


class Findings(Result):
    recommended: str
    as_good: list[str]
    simplest: str | None
    algorithms: list[AlgorithmResult]
    """The best first."""
    missed: MissedPositives | None = None
    lead_over_chance: float
    margin_is_large: bool
    fitness: list[PerformanceChecks]
    """Of the recommended algorithm, and of the random design's pick unless that is clearly behind."""
    needs_recent_cases: RecentCases | None = None
    """Set where the recommended algorithm's checked fit has a fault, and a fit on all earlier cases does far better."""
    prevalence: PrevalenceChange | None = None
    vanished: list[str] = []
    average_change: dict[str, PerformanceChange]
    unsettled: PowerAnalysis | None = None
    has_returning_patients: bool
    training_size: TrainingSize | None
    """None where there are no learning curves, so that the scores are those of the models as they were trained."""

    def flags(self, verdict: Verdict) -> list[WarningFlag]:
        """The warnings that these findings earn."""
        of_the_study = {
            "needs_recent_cases": self.needs_recent_cases,
            "prevalence_moved": self.prevalence and self.prevalence.moved,
            "predictor_vanished": self.vanished,
            "periods_disagree": verdict.result != "worse"
            and any(each.result == "worse" for each in verdict.by_period[-1:]),
            "margin_is_large": self.margin_is_large,
        }
        faults = [WarningFlag(kind=fault, algorithm=each.algorithm) for each in self.fitness for fault in each.faults]
        return [*faults, *(WarningFlag(kind=kind) for kind, holds in of_the_study.items() if holds)]


class VerdictFindings(Verdicts):
    findings: Findings
    learning_curve: list[CurvePoint]
    sample_size: SampleSize | None = None


@dataclass(frozen=True)
class AnalysisInputs:
    """What the answer is made from. Predictions that were made elsewhere have no `cohort`, nor what follows it."""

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
        return target_among(self.resampled)

    def test_rows(self, design: str) -> pd.DataFrame:
        return self.predictions[(self.predictions["design"] == design) & (self.predictions["split"] == "test")]


def alert_rate_at(prevalence: float) -> float:
    """The share of cases that each model flags where missed positives are counted."""
    return min(float(f"{prevalence:.2g}"), 0.99)


def algorithm_results(forecast: Forecast, tested: Estimates, metric: str) -> list[AlgorithmResult]:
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
                latest_score=tested.interval_of(name),
                latest_regret=latest_regret,
                behind_in_test_era=latest_regret.lower > 0,
            )
        )
    return results


def contenders_for_best(judged: list[AlgorithmResult]) -> list[str]:
    """Those that may be the best, the best first. One that is clearly behind on the latest patients is not."""
    holding = [each for each in judged if not each.behind_in_test_era]
    return [each.algorithm for each in [each for each in holding if each.regret.lower == 0] or holding]


def _fitness(given: AnalysisInputs, changed: PerformanceComparison, algorithm: str) -> PerformanceChecks:
    latest = given.resampled[given.target]
    scores = given.reference_scores
    clinical = next(row for row in given.clinical if (row.design, row.algorithm) == (given.target, algorithm))
    benefits = {
        cut: latest[f"net_benefit_{cut:g}"].interval_of(algorithm).estimate for cut in given.measures.thresholds
    }
    rows = given.test_rows(given.target)
    plain = MetricSettings(given.measures.reference_prevalence)
    return PerformanceChecks(
        algorithm=algorithm,
        prevalence=clinical.prevalence,
        auroc=latest["auroc"].interval_of(algorithm),
        observed_over_expected=clinical.observed_over_expected,
        slope=clinical.slope,
        added_benefit=added_benefit(clinical, benefits),
        references=[] if scores is None else against_references(rows[rows["algorithm"] == algorithm], scores, plain),
        own_change=changed.of("auroc", [algorithm]),
    )


def _by_simplicity(candidates: list[str]) -> list[str]:
    """The built-in algorithms among the candidates, by their nominal cost. Logistic regression is the first."""
    return sorted((name for name in BUILT_IN if name in candidates), key=lambda name: BUILT_IN[name].cost)


def _prevalence(given: AnalysisInputs) -> PrevalenceChange | None:
    later = given.test_rows(TEMPORAL).drop_duplicates("case_id")
    if given.cohort is not None:
        return prevalence_change(given.cohort[given.cohort["era"] == "train"], later)
    held_out = given.predictions[given.predictions["design"] == RANDOM].drop_duplicates("case_id")
    return prevalence_change(held_out[~held_out["case_id"].isin(later["case_id"])], later)


def _needs_recent_cases(given: AnalysisInputs, checked: PerformanceChecks) -> RecentCases | None:
    """After a change in the validation era, the temporal design's fit can fail where an exported model would not."""
    refitted = given.test_rows(FORWARD_LATEST)
    if refitted.empty or not checked.faults:
        return None
    name = checked.algorithm
    rows = pd.concat([given.test_rows(TEMPORAL), refitted])
    scores = Bootstrap(rows[rows["algorithm"] == name], given.measures).run(REFERENCE_RESAMPLES)
    auroc = scores[FORWARD_LATEST]["auroc"].interval_of(name)
    gain = paired_difference(scores[FORWARD_LATEST]["auroc"], name, scores[TEMPORAL]["auroc"], name)
    if gain.low > 0 and gain.estimate >= LARGE_FALL and beats_chance(auroc):
        return RecentCases(auroc=auroc, gain=gain)
    return None


def _vanished(given: AnalysisInputs) -> list[str]:
    if given.features is None or given.cohort is None:
        return []
    return [name for name, drift in drift_between_eras(given.features, given.cohort["era"]).items() if drift.vanished]


def findings_on(
    given: AnalysisInputs, verdict: Verdict, judged: list[AlgorithmResult], lead: float, curves: LearningCurves | None
) -> Findings:
    """The algorithm to take among those `judged`, and the checks of its performance. `lead` is that over chance."""
    candidates = contenders_for_best(judged)
    pick = verdict.validation_picks[RANDOM]
    changed = PerformanceComparison(
        given.predictions, MetricSettings(given.measures.reference_prevalence), given.resamples, curves
    )
    best = _fitness(given, changed, candidates[0])
    algorithms = [each.algorithm for each in judged]
    no_less_fit = (
        name
        for name in _by_simplicity(candidates)
        if name == best.algorithm or _fitness(given, changed, name).present_faults <= best.present_faults
    )
    return Findings(
        recommended=best.algorithm,
        as_good=candidates[1:],
        simplest=next(no_less_fit, None),
        algorithms=judged,
        lead_over_chance=lead,
        margin_is_large=verdict.margin > LARGE_MARGIN * lead,
        fitness=[best, _fitness(given, changed, pick)] if pick in candidates[1:] else [best],
        average_change={name: changed.of(name, algorithms) for name in performance_change.METRICS},
        has_returning_patients=given.test_rows(given.target)["returning"].any(),
        training_size=curves.training_size(verdict.metric, verdict.margin) if curves else None,
    )


def recommend(given: AnalysisInputs, evidence: SelectionEvidence, verdict: Verdict) -> Findings:
    """The findings on later patients, with what the verdict costs and leaves open."""
    metric = verdict.metric
    forecast = evidence.forecast
    judged = algorithm_results(forecast, given.resampled[TEMPORAL][metric], metric)
    prevalence = sum(forecast.weights[size.design] * size.prevalence for size in forecast.sizes)
    lead = sign(metric) * (judged[0].score.estimate - STUDY_METRICS[metric].chance_level(prevalence))
    missed = regret_bounds(evidence.gaps(RANDOM, CAUGHT, picked_by=metric).times(1000))
    unsettled = None
    if verdict.result == "inconclusive":
        seeds = given.test_rows(TEMPORAL)["seed"].nunique()
        unsettled = power_analysis(evidence.gaps(RANDOM, metric), verdict.margin, seeds, verdict.positives)
    findings = findings_on(given, verdict, judged, lead, forecast.curves)
    over_time = {
        "needs_recent_cases": _needs_recent_cases(given, findings.fitness[0]),
        "missed": MissedPositives(
            alert_rate=alert_rate_at(given.measures.reference_prevalence),
            estimate=missed.estimate,
            at_most=missed.upper,
            positives=1000 * prevalence,
        ),
        "prevalence": _prevalence(given),
        "vanished": _vanished(given),
        "unsettled": unsettled,
    }
    return findings.model_copy(update=over_time)
