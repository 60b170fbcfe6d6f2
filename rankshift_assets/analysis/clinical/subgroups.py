"""Scores and alerts in groups of patients, and the groups in which a model clearly fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import ConfusionTable, Thresholds, confusion_tables
from rankshift_assets.analysis.clinical.calibration import (
    RISK_CLIP,
    RISKS_OFF,
    Z,
    calibration_coefficient,
    deviates_from_one,
)
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates, SubgroupDifference, subgroup_differences
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings, Scorer
from rankshift_assets.engine.results import Result
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.schemas import RANDOM, SMALLEST_COUNT, TEMPORAL
from rankshift_assets.sources import censoring

FEW_EVENTS = 100
PATIENTS = "Patients"
"""The name of the subgroup of new and returning patients."""
MOST_SUBGROUP_RESAMPLES = 500
SUBGROUP_METRICS = (*STUDY_METRICS, "observed_over_expected")
FAMILY_WISE_RATE = 0.025
LEAST_AUROC = 0.6
FAIR_AUROC = 0.7
AUROC_SHORTFALL = 0.05
"""How far a group's AUROC may lie under the one that its risks imply."""
FaultMetric = Literal["observed_over_expected", "auroc"]


class SubgroupScores(Result):
    """A withheld count is None. `scores` is by algorithm and metric, and is empty where a class is too small.

    Where a count is withheld the scores have two decimals. Later patients with enough events also have a `slope`.
    """

    subgroup: str
    level: str
    design: str
    cases: int | None
    positives: int | None
    few_events: bool
    scores: dict[str, dict[str, Interval]]


class SubgroupFault(Result):
    """A group of the latest patients in which a model clearly fails. `score` is as in the group's scores."""

    algorithm: str
    subgroup: str
    level: str
    metric: FaultMetric
    score: Interval


class Subgroups(Result):
    subgroups: list[SubgroupScores]
    subgroup_faults: list[SubgroupFault] = []
    alerts_by_subgroup: list[SubgroupAlertRates] = []
    subgroup_differences: list[SubgroupDifference] = []


@dataclass(frozen=True)
class _Group:
    """A group's predictions, its scores in full, and what may be published of them."""

    rows: pd.DataFrame
    scores: dict[str, dict[str, Interval]]
    published: SubgroupScores


def _scores(rows: pd.DataFrame, measures: MetricSettings, resamples: int) -> dict[str, dict[str, Interval]]:
    ((design, resampled),) = Bootstrap(rows, measures).run(min(resamples, MOST_SUBGROUP_RESAMPLES)).items()
    with_slope = design != RANDOM and censoring.rarer_class(rows.drop_duplicates("case_id")) >= FEW_EVENTS
    scores = {}
    metrics = [*SUBGROUP_METRICS, *(f"net_benefit_{cut:g}" for cut in measures.thresholds)]
    for algorithm, own in rows.groupby("algorithm"):
        scores[algorithm] = {metric: resampled[metric].interval_of(algorithm) for metric in metrics}
        if with_slope:
            scores[algorithm]["slope"] = calibration_coefficient(own, slope=True)
    return scores


def _groups(rows: pd.DataFrame, level_of_case: pd.Series, measures: MetricSettings, resamples: int) -> Iterator[_Group]:
    """Yield a group for each level of one column, on one design's test rows."""
    level = level_of_case[rows["case_id"]].set_axis(rows.index)
    cases = rows.drop_duplicates("case_id")
    counts = cases["outcome"].groupby(level[cases.index], observed=True).agg(cases="size", positives="sum")
    negatives = counts["cases"] - counts["positives"]
    no_cases = masking.withheld(counts["cases"])
    no_positives = no_cases | masking.withheld(counts["positives"]) | masking.withheld(negatives)
    for name in counts.index:
        own = rows[level == name]
        scores = {}
        if censoring.can_be_scored(own.drop_duplicates("case_id"), SMALLEST_COUNT):
            own = censoring.reweighted(own)  # A group may be censored more than its era is.
            scores = _scores(own, measures, resamples)
        rough = {key: {metric: masking.rough(each) for metric, each in row.items()} for key, row in scores.items()}
        published = SubgroupScores(
            subgroup=str(level_of_case.name),
            level=name,
            design=rows["design"].iloc[0],
            cases=None if no_cases[name] else counts["cases"][name],
            positives=None if no_positives[name] else counts["positives"][name],
            few_events=counts["positives"][name] < FEW_EVENTS,
            scores=rough if no_positives[name] else scores,
        )
        yield _Group(own, scores, published)


def _implied_auroc(rows: pd.DataFrame) -> float:
    """Return the AUROC that the risks would have if they were true: the model-based concordance.

    Each case counts as a positive with the weight of its risk, and as a negative with the rest.
    """
    aurocs = []
    for _, fit in rows.groupby("seed"):
        risk = fit["risk"].clip(RISK_CLIP, 1 - RISK_CLIP).to_numpy()
        scorer = Scorer(np.repeat([1, 0], len(risk)), np.tile(risk, 2), MetricSettings(0.5), np.append(risk, 1 - risk))
        aurocs.append(scorer(np.ones((2 * len(risk), 1)))["auroc"])
    return float(np.mean(aurocs))


def _faults(groups: list[_Group]) -> Iterator[SubgroupFault]:
    """Yield the faults that are large, and clear of chance in all the scored `groups` at once.

    Each 95% interval is widened to Bonferroni's level for three one-sided tests a group, by Student's t on the rarer
    class. O/E is widened on the scale of its square root, where a count's variance is steady.

    True risks have a low AUROC in a group that is alike in a strong predictor. So a poor AUROC is a fault only if it
    is also clearly short of the one that the risks imply.
    """
    for group in groups:
        degrees = censoring.rarer_class(group.rows.drop_duplicates("case_id")) - 1
        widening = special.stdtrit(degrees, 1 - FAMILY_WISE_RATE / (3 * len(groups))) / Z
        for algorithm, scores in group.scores.items():
            ratio = scores["observed_over_expected"]
            auroc = scores["auroc"]
            failed: list[FaultMetric] = []
            root, low, high = np.sqrt(np.maximum([ratio.estimate, ratio.low, ratio.high], 0))
            reach = widening * (high - low) / 2
            widened = Interval(estimate=ratio.estimate, low=max(root - reach, 0) ** 2, high=(root + reach) ** 2)
            if deviates_from_one(widened, *RISKS_OFF):
                failed.append("observed_over_expected")
            if auroc.estimate < LEAST_AUROC:
                implied = _implied_auroc(group.rows[group.rows["algorithm"] == algorithm])
                highest = auroc.estimate + widening * (auroc.high - auroc.low) / 2
                if highest < np.clip(implied - AUROC_SHORTFALL, 0.5, FAIR_AUROC):
                    failed.append("auroc")
            names = group.published.model_dump(include={"subgroup", "level"})
            for metric in failed:
                score = group.published.scores[algorithm][metric]
                yield SubgroupFault(**names, algorithm=algorithm, metric=metric, score=score)


def _withheld(counts: list[np.ndarray], already: list[bool]) -> list[bool]:
    """Return which groups to mask: those masked `already` or with a small count, and one more beside a single one."""
    smallest = [1 if masked else own[own > 0].min() for own, masked in zip(counts, already, strict=True)]
    return masking.withheld(pd.Series(smallest)).tolist()


def _alerts(groups: list[_Group], tables: list[ConfusionTable], threshold: float) -> Iterator[SubgroupAlertRates]:
    """Yield one algorithm's rates in the scored levels of one column.

    The rates give a group's confusion table, and the tables add up to a known one. So they are masked as counts are.
    The workload alone needs only the number of alerts.
    """
    counts = [table.counts(threshold) for table in tables]
    no_rates = _withheld(counts, [not group.scores or group.published.positives is None for group in groups])
    no_workload = _withheld(
        [own.reshape(2, 2).sum(1) for own in counts],
        [not group.scores or group.published.cases is None for group in groups],
    )
    for at, (group, table) in enumerate(zip(groups, tables, strict=True)):
        if group.scores:
            shown = {"algorithm", "threshold"} | (set() if no_workload[at] else {"alerts_per_1000"})
            rates = table.rates(threshold).model_dump(include=shown if no_rates[at] or no_workload[at] else None)
            yield SubgroupAlertRates(**rates, subgroup=group.published.subgroup, level=group.published.level)


def subgroup_measures(
    test: pd.DataFrame, subgroups: pd.DataFrame | None, measures: MetricSettings, resamples: int, thresholds: Thresholds
) -> Subgroups:
    """Score each column of `subgroups` under both designs, and new and returning patients among the latest."""
    columns = (
        [] if subgroups is None else [masking.common_levels(each) for _, each in subgroups.set_index("case_id").items()]
    )
    groupings = [(rows, column) for column in columns for _, rows in test.groupby("design")]
    if (later := test[test["design"] == TEMPORAL])["returning"].any():
        returning = later.groupby("case_id")["returning"].first()
        groupings.append((later, returning.map({False: "new", True: "returning"}).rename(PATIENTS)))
    found = measure_groups(groupings, measures, resamples, thresholds)
    sizes = {(group.subgroup, group.level): group.cases or 0 for group in found.subgroups if group.design != RANDOM}
    return found.model_copy(update={"subgroup_differences": subgroup_differences(found.alerts_by_subgroup, sizes)})


def measure_groups(
    groupings: list[tuple[pd.DataFrame, pd.Series]], measures: MetricSettings, resamples: int, thresholds: Thresholds
) -> Subgroups:
    """Score the groups of each pair: one design's test rows, and each case's level by its id."""
    scores = []
    alerts = []
    scored_latest = []
    for rows, column in groupings:
        groups = list(_groups(rows, column, measures, resamples))
        scores += [group.published for group in groups]
        if rows["design"].iloc[0] != RANDOM:
            scored_latest += [group for group in groups if group.scores]
            tables = [confusion_tables(group.rows) for group in groups]
            for algorithm, own in thresholds.items():
                alerts += [row for cut in own for row in _alerts(groups, [each[algorithm] for each in tables], cut)]
    return Subgroups(subgroups=scores, subgroup_faults=list(_faults(scored_latest)), alerts_by_subgroup=alerts)
