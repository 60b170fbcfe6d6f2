"""Does the random design's pick hold at sites that took no part in training or tuning?

Each site is scored apart. The evidence is the sites and not their patients: a million cases at three hospitals say
little about a fourth.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, MOST_SUBGROUP_RESAMPLES, SUBGROUP_METRICS
from rankshift_assets.analysis.metrics.bootstrap import (
    DIGITS,
    Bootstrap,
    Estimates,
    Interval,
    paired_difference,
    seed_noise,
    seed_scores,
)
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.heterogeneity import SCALES, PooledScore, pooled_score
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.regret import CONFIDENCE, Decision, Regret, decide
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import sign
from rankshift_assets.schemas import RANDOM, SMALLEST_COUNT, DesignKind, designs_in, names_of_kind
from rankshift_assets.sources.censoring import can_be_scored, prevalence, reweighted, with_follow_up

RESAMPLES_OF_A_GROUP = 200
SEED_DRAWS = 20_000


class Fold(Result):
    """`scores` is by algorithm and metric, on all the fold's cases together."""

    design: str
    sites: int
    cases: int
    positives: int
    first: str
    scores: dict[str, dict[str, Real]]


class SiteScores(Result):
    """A withheld count is None. `scores` is by algorithm and metric, and is empty where a class is too small."""

    site: str
    design: str
    cases: int | None
    positives: int | None
    few_events: bool
    scores: dict[str, dict[str, Interval]]
    lead_of_pick: Interval | None
    """Over the verdict's `rival`, in the study's metric. More is better for the pick."""


class AcrossSites(Result):
    algorithm: str
    score: float
    result: Decision
    regret: Regret


class SiteVerdict(Result):
    result: Decision
    regret: Regret
    rival: str
    """The best of the algorithms other than the pick."""
    groups: int
    """What the bounds rest on: the sites, with those too small to score joined to others."""
    effective_groups: float
    """As many groups of equal size would say as much."""
    algorithms: list[AcrossSites]
    """The best first."""


class Sites(Result):
    pick: str
    metric: str
    margin: float
    count: int
    """Of the sites."""
    some_cases_have_no_site: bool
    verdict: SiteVerdict | None
    """None where fewer than two groups of sites can be scored."""
    folds: list[Fold]
    by_site: list[SiteScores]
    pooled: dict[str, dict[str, PooledScore]]
    """By algorithm and metric, where three sites or more can be scored."""


class SiteResults(Result):
    sites: Sites


@dataclass(frozen=True)
class SiteMeans:
    """The weighted mean over groups of sites of one metric, in which more must be better."""

    groups: list[Estimates]
    weights: np.ndarray
    """They sum to 1."""
    size_gain: Estimates | None = None
    """What an exported model's size adds to the mean, with `SEED_DRAWS` draws."""

    @property
    def algorithms(self) -> list[str]:
        return self.groups[0].algorithms

    @property
    def value(self) -> np.ndarray:
        mean = self.weights @ np.array([group.value for group in self.groups])
        if self.size_gain:
            mean = (mean + self.size_gain.value).clip(*self.groups[0].limits)
        return mean.round(DIGITS)

    @property
    def effective_groups(self) -> float:
        return float(1 / (self.weights**2).sum())

    def _se_of_gaps(self, at: int) -> np.ndarray:
        """Return the gaps' jackknife SE over groups, or the patients' own if larger: groups can agree by luck."""
        gaps = np.array([group.value - group.value[at] for group in self.groups])
        count = len(self.groups)
        moves = (self.weights / (1 - self.weights))[:, None] * (gaps - self.weights @ gaps)
        between = (moves**2).sum(0) * (count - 1) / count
        of_patients = [(group.case_error - group.case_error[:, [at]]).var(0, ddof=1) for group in self.groups]
        return np.sqrt(np.maximum(between, self.weights**2 @ np.array(of_patients))).round(DIGITS)

    def regret(self, algorithm: str) -> Regret:
        """Return the regret with one-sided Student's t bounds. The lower is Bonferroni-corrected over the rivals."""
        at = self.algorithms.index(algorithm)
        by_seed = np.average([group.by_seed for group in self.groups], 0, self.weights)
        noise = seed_noise(by_seed, SEED_DRAWS, np.random.default_rng(0))
        if self.size_gain:
            noise = noise + self.size_gain.draws - self.size_gain.value
        gap = np.delete(self.value - self.value[at], at)
        se = np.delete(self._se_of_gaps(at), at)
        seed_error = np.delete(noise - noise[:, [at]], at, axis=1)

        def reach(level: float) -> np.ndarray:
            of_sites = stdtrit(max(self.effective_groups - 1, 1), level) * se
            return np.hypot(of_sites, np.quantile(seed_error, level, axis=0)).round(DIGITS)

        for_all = reach(1 - (1 - CONFIDENCE) / len(gap))
        nearest = gap.argmax()
        return Regret(
            estimate=max(0.0, gap.max()),
            lower=max(0.0, (gap - for_all).max()),
            upper=max(0.0, (gap + reach(CONFIDENCE)).max()),
            se_of_top_gap=np.hypot(se[nearest], seed_error[:, nearest].std()),
            smallest_detectable_gap=for_all[nearest],
        )


def groups_of_sites(cases: pd.DataFrame) -> dict[str, int]:
    """Return the group of each of a fold's sites. Sites too small to score are joined until they can be."""
    known = pd.DataFrame({value: (cases["outcome"] == value) & (cases["weight"] > 0) for value in (0, 1)})
    counts = known.groupby(cases["site"]).sum()
    largest_first = counts.min(axis=1).sort_values(ascending=False, kind="stable").index
    groups = {}
    full = 0
    held = np.zeros(2)
    for site in largest_first:
        groups[site] = full
        held = held + counts.loc[site].to_numpy()
        if held.min() >= FEWEST_OF_A_CLASS:
            full = full + 1
            held = np.zeros(2)
    # What is left over joins the last full group.
    return {site: min(group, max(full - 1, 0)) for site, group in groups.items()}


def site_means(
    rows: pd.DataFrame, metric: str, measures: MetricSettings, curves: LearningCurves | None = None
) -> SiteMeans | None:
    """Score each group of sites, weighted by its positives. Return None if there are under two groups.

    With learning curves, the mean is raised from the folds' training sizes to an exported model's.
    """
    groups: list[Estimates] = []
    positives = []
    steps = []
    for design, fold in rows.groupby("design"):
        for _, group in fold.groupby(fold["site"].map(groups_of_sites(fold.drop_duplicates("case_id")))):
            cases = group.drop_duplicates("case_id")
            if can_be_scored(cases, 1):
                resampled = Bootstrap(reweighted(group), measures, seed=len(groups)).run(RESAMPLES_OF_A_GROUP)
                groups.append(resampled[str(design)][metric].times(sign(metric)))
                positives.append(cases["outcome"].sum())
                steps.append(curves.step_to_export(str(design)) if curves else 0)
    if len(groups) < 2:
        return None
    weights = np.array(positives) / sum(positives)
    return SiteMeans(groups, weights, curves.change(metric, weights @ steps).times(sign(metric)) if curves else None)


def _verdict(means: SiteMeans, pick: str, metric: str, margin: float) -> SiteVerdict:
    value = dict(zip(means.algorithms, means.value, strict=True))
    regrets = {name: means.regret(name) for name in sorted(value, key=lambda name: (-value[name], name.casefold()))}
    return SiteVerdict(
        result=decide(regrets[pick], margin),
        regret=regrets[pick],
        rival=next(name for name in regrets if name != pick),
        groups=len(means.groups),
        effective_groups=means.effective_groups,
        algorithms=[
            AcrossSites(algorithm=name, score=sign(metric) * value[name], result=decide(regret, margin), regret=regret)
            for name, regret in regrets.items()
        ],
    )


def _fold(design: str, rows: pd.DataFrame, measures: MetricSettings, metric: str) -> Fold:
    own = seed_scores(reweighted(rows), measures)
    cases = rows.drop_duplicates("case_id")
    scores = own.pivot_table(index="algorithm", columns="metric", values="value", dropna=False)[list(SUBGROUP_METRICS)]
    return Fold(
        design=design,
        sites=cases["site"].nunique(),
        cases=len(cases),
        positives=cases["outcome"].sum(),
        first=(sign(metric) * scores[metric]).round(DIGITS).idxmax(),
        scores=scores.to_dict("index"),
    )


def _by_site(
    fold: pd.DataFrame, measures: MetricSettings, resamples: int, metric: str, pick: str, rival: str | None
) -> list[SiteScores]:
    """Score each site of a fold. Sites with only a few cases share a row, as their names could identify patients."""
    design = fold["design"].iloc[0]
    cases = fold.drop_duplicates("case_id")
    name = fold["site"].mask(fold["site"].map(cases["site"].value_counts()) < SMALLEST_COUNT, masking.OTHER)
    counts = cases["outcome"].groupby(name[cases.index]).agg(cases="size", positives="sum")
    negatives = counts["cases"] - counts["positives"]
    no_cases = masking.withheld(counts["cases"])
    no_positives = no_cases | masking.withheld(counts["positives"]) | masking.withheld(negatives)
    found = []
    for site, rows in fold.groupby(name):
        scores = {}
        ahead = None
        if can_be_scored(rows.drop_duplicates("case_id"), SMALLEST_COUNT):
            resampled = Bootstrap(reweighted(rows), measures).run(min(resamples, MOST_SUBGROUP_RESAMPLES))[design]
            merit = resampled[metric].times(sign(metric))
            scores = {each: {m: resampled[m].interval_of(each) for m in SUBGROUP_METRICS} for each in merit.algorithms}
            ahead = paired_difference(merit, pick, merit, rival) if rival else None
            if no_positives[site]:
                scores = {each: {m: masking.rough(own[m]) for m in own} for each, own in scores.items()}
                ahead = masking.rough(ahead) if ahead else None
        found.append(
            SiteScores(
                site=site,
                design=design,
                cases=None if no_cases[site] else counts["cases"][site],
                positives=None if no_positives[site] else counts["positives"][site],
                few_events=counts["positives"][site] < FEW_EVENTS,
                scores=scores,
                lead_of_pick=ahead,
            )
        )
    return found


def _pooled(by_site: list[SiteScores]) -> dict[str, dict[str, PooledScore]]:
    scored = [row.scores for row in by_site if row.scores and row.site != masking.OTHER]
    pooled: dict[str, dict[str, PooledScore]] = {}
    for algorithm, metric in itertools.product(scored[0] if scored else (), SCALES):
        if found := pooled_score([own[algorithm][metric] for own in scored], metric):
            pooled.setdefault(algorithm, {})[metric] = found
    return pooled


def evaluate_sites(
    predictions: pd.DataFrame,
    cohort: pd.DataFrame,
    *,
    pick: str,
    metric: str,
    margin: float,
    resamples: int,
) -> Sites:
    """Judge the pick across sites, without the patients on whom it was made, and describe all folds and sites."""
    design = predictions["design"]
    split = predictions["split"]
    measures = MetricSettings(prevalence(cohort))
    designs = names_of_kind(designs_in(predictions), DesignKind.SITE)
    rows = with_follow_up(predictions[design.isin(designs) & (split == "test")], cohort).merge(
        cohort[["case_id", "site"]]
    )
    picked_on = predictions["patient_id"][(design == RANDOM) & (split == "validation")]
    curves = LearningCurves.of(predictions, measures, SEED_DRAWS)
    means = site_means(rows[~rows["patient_id"].isin(picked_on)], metric, measures, curves)
    verdict = _verdict(means, pick, metric, margin) if means else None
    folds = []
    by_site = []
    for name in designs:
        fold = rows[rows["design"] == name]
        folds.append(_fold(name, fold, measures, metric))
        by_site += _by_site(fold, measures, resamples, metric, pick, verdict.rival if verdict else None)
    return Sites(
        pick=pick,
        metric=metric,
        margin=margin,
        count=cohort["site"].nunique(),
        some_cases_have_no_site=cohort["site"].isna().any(),
        verdict=verdict,
        folds=folds,
        by_site=by_site,
        pooled=_pooled(by_site),
    )
