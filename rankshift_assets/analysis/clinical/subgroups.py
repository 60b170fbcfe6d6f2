"""Scores and alert rates in subgroups of patients, and the subgroups in which a model clearly fails."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import ConfusionTable, Thresholds, confusion_tables
from rankshift_assets.analysis.clinical.calibration import RISKS_OFF, Z, calibration_coefficient, deviates_from_one
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates, SubgroupDifference, subgroup_differences
from rankshift_assets.analysis.clinical.subgroup_alerts import SubgroupTable, UnalertedSubgroup, alerts_in_subgroups
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import RISK_CLIP, STUDY_METRICS
from rankshift_assets.schemas import RANDOM, SMALLEST_COUNT, TEMPORAL, split_by
from rankshift_assets.sources import censoring

FEW_EVENTS = 100
"""With fewer cases than this in either class, calibration cannot be estimated with useful precision."""
PATIENTS = "Patients"
"""The heading, like "sex" for men and women, of the two subgroups "new" and "returning". A returning patient is one who
also had a case in an earlier era."""
MOST_SUBGROUP_RESAMPLES = 500
SUBGROUP_METRICS = (*STUDY_METRICS, "observed_over_expected")
FAMILY_WISE_RATE = 0.025
"""The highest chance that a model with true risks is said to fail in any of a study's subgroups."""
LEAST_AUROC = 0.6
"""An AUROC below this value counts as poor."""
FAIR_AUROC = 0.7
"""A subgroup's AUROC is a fault only if it is clearly below this value."""
AUROC_SHORTFALL = 0.05
"""A subgroup's AUROC is a fault only if it is this far below the AUROC that its risks would have if they were true."""

OBSERVED_RISK = "observed_risk"
"""The name of a column of the predictions that stands in for the risk where a score is no probability, such as NEWS2.
For each case it holds the share of the cases with the same score that had the outcome."""

FaultMetric = Literal["observed_over_expected", "auroc"]
Scores = dict[str, dict[str, Interval]]
"""Scores with their intervals, keyed first by the algorithm's name and then by the metric's name."""


class SubgroupScores(Result):
    """The size of one subgroup of one design's test cases, and each model's scores in that subgroup.

    A count that is withheld to protect patients is None, and the scores are then rounded to two decimals.
    """

    subgroup: str
    level: str
    design: str
    cases: int | None
    positives: int | None
    few_events: bool
    scores: Scores
    """The scores by algorithm and metric, or nothing if either class is too small. The calibration slope is included
    if the subgroup has enough events and the design is not the random one."""


class SubgroupFault(Result):
    """A subgroup of the test cases in which a model clearly fails, with the metric and the score that show it."""

    algorithm: str
    subgroup: str
    level: str
    metric: FaultMetric
    score: Interval


class Subgroups(Result):
    """The scores, faults and alert rates of every model in every subgroup."""

    subgroups: list[SubgroupScores]
    subgroup_faults: list[SubgroupFault] = []
    alerts_by_subgroup: list[SubgroupAlertRates] = []
    subgroup_differences: list[SubgroupDifference] = []
    subgroups_without_alerts: list[UnalertedSubgroup] = []
    """The subgroups that have many of the outcomes but get almost no alerts, for each model and threshold."""


@dataclass(frozen=True)
class _Group:
    """One subgroup's predictions, its unrounded scores, and the counts and scores that may be published."""

    rows: pd.DataFrame
    scores: Scores
    published: SubgroupScores
    rarer_class: int
    """The subgroup's number of positives or of negatives, whichever is smaller. Where a model scores each encounter
    repeatedly, encounters are counted and not scores."""


def independent_cases(rows: pd.DataFrame) -> pd.DataFrame:
    """Return one row of the predictions for each case or, in a log of repeated scores, for each encounter.

    An encounter's row is a positive one if the encounter has any. Rules on the least number of events, whether for
    precision or for privacy, must count these rows, since one patient's event makes many scores positive.
    """
    if "encounter_id" not in rows:
        return rows.drop_duplicates("case_id")
    positions = rows["outcome"].reset_index(drop=True).groupby(rows["encounter_id"].array, sort=False).idxmax()
    return rows.iloc[positions.to_numpy()]


def has_few_encounters(rows: pd.DataFrame) -> bool:
    """Return whether `rows` hold repeated scores of encounters, of which under ten are positive or under ten negative.

    An encounter is positive if any of its rows has the outcome. Rows without a column `encounter_id` give False.
    """
    return "encounter_id" in rows and censoring.rarer_class(independent_cases(rows)) < SMALLEST_COUNT


def _scores(rows: pd.DataFrame, settings: MetricSettings, resamples: int, rarer_class: int) -> Scores:
    """Return each algorithm's bootstrapped scores on the predictions of one subgroup under one design."""
    draws = Bootstrap(rows, replace(settings, thresholds=())).run(min(resamples, MOST_SUBGROUP_RESAMPLES))
    (design,) = draws
    with_slope = settings.is_probability and design != RANDOM and rarer_class >= FEW_EVENTS
    metrics = [metric for metric in SUBGROUP_METRICS if metric in draws[design]]
    scores = {}
    for algorithm, predictions in split_by(rows, "algorithm"):
        scores[algorithm] = {metric: draws[design][metric].interval_of(algorithm) for metric in metrics}
        if with_slope:
            scores[algorithm]["slope"] = calibration_coefficient(predictions, slope=True)
    return scores


def _rounded(scores: Scores) -> Scores:
    """Return the scores with so few decimals that a withheld count cannot be worked out from them."""
    rounded = {}
    for algorithm, by_metric in scores.items():
        rounded[algorithm] = {metric: masking.rough(score) for metric, score in by_metric.items()}
    return rounded


def _groups(rows: pd.DataFrame, level_of_case: pd.Series, settings: MetricSettings, resamples: int) -> Iterator[_Group]:
    """Yield the predictions, counts and scores of each subgroup of the test predictions `rows`.

    `level_of_case` is indexed by case id, and names each case's subgroup, such as "female" or "male".
    """
    if not level_of_case.index.equals(pd.Index(rows["case_id"])):
        level_of_case = level_of_case[rows["case_id"]]
    level_of_row = level_of_case.set_axis(rows.index)
    rows = rows.drop(columns=["time", "lead_hours"], errors="ignore")
    members_by_level = dict(iter(rows.groupby(level_of_row, observed=True)))
    independent = {level: independent_cases(members) for level, members in members_by_level.items()}
    n_cases = pd.Series({level: len(cases) for level, cases in independent.items()})
    n_positives = pd.Series({level: cases["outcome"].sum() for level, cases in independent.items()})
    hides_cases = masking.withheld(n_cases)
    hides_positives = hides_cases | masking.withheld(n_positives) | masking.withheld(n_cases - n_positives)
    for level, members in members_by_level.items():
        counted = members if "encounter_id" in rows else independent[level]
        rarer_class = censoring.rarer_class(independent[level])
        scores = {}
        if censoring.can_be_scored(independent[level], SMALLEST_COUNT):
            # A subgroup may be censored more or less often than the whole cohort, so it gets weights of its own.
            members = censoring.reweighted(members)
            scores = _scores(members, settings, resamples, rarer_class)
        published = SubgroupScores(
            subgroup=str(level_of_case.name),
            level=level,
            design=rows["design"].iloc[0],
            cases=None if hides_cases[level] else len(counted),
            positives=None if hides_positives[level] else counted["outcome"].sum(),
            few_events=n_positives[level] < FEW_EVENTS,
            scores=_rounded(scores) if hides_positives[level] else scores,
        )
        yield _Group(members, scores, published, rarer_class)


def _implied_auroc(rows: pd.DataFrame) -> float:
    """Return the AUROC that one model's risks would have if they were true: the model-based concordance.

    Each case counts as a positive with its risk as the weight, and as a negative with 1 less its risk as the weight.
    """
    aurocs = []
    for _, fit in rows.groupby("seed"):
        risk = fit.get(OBSERVED_RISK, fit["risk"]).clip(RISK_CLIP, 1 - RISK_CLIP).to_numpy()
        scorer = Scorer(np.repeat([1, 0], len(risk)), np.tile(risk, 2), MetricSettings(0.5), np.append(risk, 1 - risk))
        aurocs.append(scorer(np.ones((2 * len(risk), 1)))["auroc"])
    return float(np.mean(aurocs))


def _is_miscalibrated(observed_over_expected: Interval, widening: float) -> bool:
    """Return whether observed over expected events is far from 1, even with an interval `widening` times as wide.

    The interval is widened on the scale of the square root, where the variance of a count is about constant.
    """
    ratio = observed_over_expected
    root, low, high = np.sqrt(np.maximum([ratio.estimate, ratio.low, ratio.high], 0))
    half_width = widening * (high - low) / 2
    widened = Interval(estimate=ratio.estimate, low=max(root - half_width, 0) ** 2, high=(root + half_width) ** 2)
    return deviates_from_one(widened, *RISKS_OFF)


def _ranks_poorly(auroc: Interval, widening: float, rows: pd.DataFrame, algorithm: str) -> bool:
    """Return whether one model's AUROC on a subgroup's `rows` is poor, even with an interval `widening` times as wide.

    True risks have a low AUROC in a subgroup whose patients are alike in a strong predictor. So a low AUROC is a fault
    only if it is also clearly below the AUROC that the risks would have if they were true.
    """
    if auroc.estimate >= LEAST_AUROC:
        return False
    highest = auroc.estimate + widening * (auroc.high - auroc.low) / 2
    implied = _implied_auroc(rows[rows["algorithm"] == algorithm])
    return bool(highest < np.clip(implied - AUROC_SHORTFALL, 0.5, FAIR_AUROC))


def _faults(groups: list[_Group]) -> Iterator[SubgroupFault]:
    """Yield the faults that are large, and statistically clear after allowing for the number of subgroups.

    Each 95% interval is widened to Bonferroni's level for three one-sided tests in each subgroup. The quantile is that
    of Student's t, with the size of the subgroup's rarer class as the sample size.
    """
    for group in groups:
        degrees = group.rarer_class - 1
        widening = special.stdtrit(degrees, 1 - FAMILY_WISE_RATE / (3 * len(groups))) / Z
        published = group.published
        for algorithm, scores in group.scores.items():
            failed: list[FaultMetric] = []
            ratio = scores.get("observed_over_expected")
            if ratio and _is_miscalibrated(ratio, widening):
                failed.append("observed_over_expected")
            if _ranks_poorly(scores["auroc"], widening, group.rows, algorithm):
                failed.append("auroc")
            for metric in failed:
                yield SubgroupFault(
                    algorithm=algorithm,
                    subgroup=published.subgroup,
                    level=published.level,
                    metric=metric,
                    score=published.scores[algorithm][metric],
                )


def _with_table(group: _Group, table: ConfusionTable) -> SubgroupTable:
    published = group.published
    return SubgroupTable(
        subgroup=published.subgroup,
        level=published.level,
        table=table,
        is_scored=bool(group.scores),
        hides_cases=published.cases is None,
        hides_positives=published.positives is None,
    )


def measure_groups(
    groupings: list[tuple[pd.DataFrame, pd.Series]], settings: MetricSettings, resamples: int, thresholds: Thresholds
) -> Subgroups:
    """Return the scores, faults and alert rates of subgroups. The random design's subgroups get scores only.

    Each of `groupings` is one design's test predictions with a column, indexed by case, that gives each case's level.
    The alert rates include the net benefit if `settings` has thresholds.
    """
    published = []
    alerts: list[SubgroupAlertRates] = []
    unalerted: list[UnalertedSubgroup] = []
    checked_for_faults = []
    for rows, level_of_case in groupings:
        groups = list(_groups(rows, level_of_case, settings, resamples))
        published += [group.published for group in groups]
        if rows["design"].iloc[0] == RANDOM:
            continue
        checked_for_faults += [group for group in groups if group.scores]
        with_net_benefit = settings.is_probability and bool(settings.thresholds)
        tables = [confusion_tables(group.rows, with_net_benefit=with_net_benefit) for group in groups]
        for algorithm in thresholds:
            of_algorithm = [_with_table(group, table[algorithm]) for group, table in zip(groups, tables, strict=True)]
            for threshold in thresholds[algorithm]:
                rates, with_almost_no_alerts = alerts_in_subgroups(of_algorithm, threshold)
                alerts += rates
                unalerted += with_almost_no_alerts
    return Subgroups(
        subgroups=published,
        subgroup_faults=list(_faults(checked_for_faults)),
        alerts_by_subgroup=alerts,
        subgroups_without_alerts=unalerted,
    )


def subgroup_measures(
    test: pd.DataFrame, subgroups: pd.DataFrame | None, settings: MetricSettings, resamples: int, thresholds: Thresholds
) -> Subgroups:
    """Return the results in the subgroups of each column of `subgroups`, under each design of the `test` predictions.

    Where some of the temporal design's test cases are of returning patients, new and returning patients are two more
    subgroups.
    """
    groupings = []
    if subgroups is not None:
        for _, column in subgroups.set_index("case_id").items():
            level_of_case = masking.common_levels(column)
            groupings += [(rows, level_of_case) for _, rows in split_by(test, "design")]
    later = test[test["design"] == TEMPORAL]
    if later["returning"].any():
        is_returning = later.groupby("case_id")["returning"].first()
        groupings.append((later, is_returning.map({False: "new", True: "returning"}).rename(PATIENTS)))
    results = measure_groups(groupings, settings, resamples, thresholds)
    sizes = {(group.subgroup, group.level): group.cases or 0 for group in results.subgroups if group.design != RANDOM}
    return results.model_copy(update={"subgroup_differences": subgroup_differences(results.alerts_by_subgroup, sizes)})
