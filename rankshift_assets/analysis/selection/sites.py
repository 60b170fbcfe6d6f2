"""Whether the random design's pick also does well at sites that took no part in training or tuning.

Each site is scored apart. The bounds rest on the number of sites and not of patients, since a million cases at three
hospitals say little about a fourth.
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
from rankshift_assets.analysis.metrics.scores import MetricSettings, risks_to_score
from rankshift_assets.analysis.selection.heterogeneity import SCALES, PooledScore, pooled_score
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.regret import CONFIDENCE, Decision, Regret, decide, leads_of_rivals
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.engine.results import Real, Result
from rankshift_assets.metrics import SeedScoring, sign
from rankshift_assets.schemas import RANDOM, SMALLEST_COUNT, DesignKind, designs_in, names_of_kind
from rankshift_assets.sources.censoring import can_be_scored, prevalence, reweighted, with_follow_up

RESAMPLES_OF_A_GROUP = 200
"""The number of bootstrap resamples that estimate the sampling error within one group of sites."""
SEED_DRAWS = 20_000
"""The number of random draws that stand for the noise between training seeds in the bounds across sites."""


class Fold(Result):
    """One fold of held-out sites. `scores` is keyed by algorithm and metric, and pools all the fold's cases."""

    design: str
    sites: int
    cases: int
    positives: int
    first: str
    scores: dict[str, dict[str, Real]]


class SiteScores(Result):
    """Every algorithm's scores at one held-out site. A count that is too small to publish is None."""

    site: str
    design: str
    cases: int | None
    positives: int | None
    few_events: bool
    scores: dict[str, dict[str, Interval]]
    """The scores by algorithm and metric. There are none if the site has too few positives or negatives."""
    lead_of_pick: Interval | None
    """How much better the random design's pick scores at this site than its strongest rival, in the study's metric."""


class AcrossSites(Result):
    """One algorithm's mean score over the held-out sites, with its regret compared with the margin."""

    algorithm: str
    score: float
    result: Decision
    regret: Regret


class SiteVerdict(Result):
    """The regret of the random design's pick on average over the held-out sites, compared with the margin."""

    result: Decision
    regret: Regret
    rival: str
    """The algorithm with the best mean score over the sites, among those that the random design did not pick."""
    groups: int
    """The number of groups of sites behind the bounds. A site is its own group unless it is too small to be scored."""
    effective_groups: float
    """The number of equally large groups of sites that would give as much evidence as the actual, unequal groups."""
    algorithms: list[AcrossSites]
    """Every algorithm's mean score and regret over the sites, the best algorithm first."""


class Sites(Result):
    """All results at the held-out sites. `pick` is the algorithm that the random design picked."""

    pick: str
    metric: str
    margin: float
    count: int
    """The number of sites in the cohort."""
    some_cases_have_no_site: bool
    verdict: SiteVerdict | None
    """The verdict across the sites, or None if fewer than two groups of sites can be scored."""
    folds: list[Fold]
    by_site: list[SiteScores]
    pooled: dict[str, dict[str, PooledScore]]
    """The meta-analysis of the sites' scores by algorithm and metric, if three sites or more can be scored."""


class SiteResults(Result):
    sites: Sites


@dataclass(frozen=True)
class SiteMeans:
    """Each algorithm's weighted mean score over groups of sites, in a metric in which higher must be better."""

    groups: list[Estimates]
    weights: np.ndarray
    """The weight of each group of sites. The weights sum to 1."""
    size_gain: Estimates | None = None
    """How much each algorithm's mean score would change if it were trained on as many cases as an exported model, with
    random draws of that change. It is None without learning curves."""

    @property
    def algorithms(self) -> list[str]:
        return self.groups[0].algorithms

    @property
    def value(self) -> np.ndarray:
        """Each algorithm's weighted mean score over the groups of sites, with any gain from training size added."""
        mean = self.weights @ np.array([group.value for group in self.groups])
        if self.size_gain:
            mean = (mean + self.size_gain.value).clip(*self.groups[0].limits)
        return mean.round(DIGITS)

    @property
    def effective_groups(self) -> float:
        """Kish's effective number of groups of sites, which is lower the more unequal their weights are."""
        return float(1 / (self.weights**2).sum())

    def _se_of_gaps(self, column: int) -> np.ndarray:
        """Return the standard error of each algorithm's lead over the algorithm in `column`.

        The standard error is the jackknife's over the groups of sites. Groups can agree by luck, so the sampling error
        of their patients is taken if that is the larger.
        """
        gaps = np.array([group.value - group.value[column] for group in self.groups])
        count = len(self.groups)
        jackknife_errors = (self.weights / (1 - self.weights))[:, None] * (gaps - self.weights @ gaps)
        between_groups = (jackknife_errors**2).sum(0) * (count - 1) / count
        within_groups = [(group.case_error - group.case_error[:, [column]]).var(0, ddof=1) for group in self.groups]
        return np.sqrt(np.maximum(between_groups, self.weights**2 @ np.array(within_groups))).round(DIGITS)

    def regret(self, algorithm: str) -> Regret:
        """Return how far an algorithm's mean score is behind the best, with one-sided bounds from Student's t.

        The lower bound is Bonferroni-corrected for the number of rivals.
        """
        column = self.algorithms.index(algorithm)
        by_seed = np.average([group.by_seed for group in self.groups], 0, self.weights)
        noise = seed_noise(by_seed, SEED_DRAWS, np.random.default_rng(0))
        if self.size_gain:
            noise = noise + self.size_gain.draws - self.size_gain.value
        gap = leads_of_rivals(self.value, column)
        se = np.delete(self._se_of_gaps(column), column)
        seed_error = leads_of_rivals(noise, column)

        def margin_of_error(level: float) -> np.ndarray:
            from_sites = stdtrit(max(self.effective_groups - 1, 1), level) * se
            return np.hypot(from_sites, np.quantile(seed_error, level, axis=0)).round(DIGITS)

        simultaneous_margin = margin_of_error(1 - (1 - CONFIDENCE) / len(gap))
        strongest = gap.argmax()
        return Regret(
            estimate=max(0.0, gap.max()),
            lower=max(0.0, (gap - simultaneous_margin).max()),
            upper=max(0.0, (gap + margin_of_error(CONFIDENCE)).max()),
            se_of_top_gap=np.hypot(se[strongest], seed_error[:, strongest].std()),
            smallest_detectable_gap=simultaneous_margin[strongest],
        )


def groups_of_sites(cases: pd.DataFrame) -> dict[str, int]:
    """Return a group number for each site among `cases`. Small sites are joined until their group can be scored."""
    is_of_class = pd.DataFrame({value: (cases["outcome"] == value) & (cases["weight"] > 0) for value in (0, 1)})
    counts = is_of_class.groupby(cases["site"]).sum()
    largest_first = counts.min(axis=1).sort_values(ascending=False, kind="stable").index
    groups = {}
    complete_groups = 0
    class_counts = np.zeros(2)
    for site in largest_first:
        groups[site] = complete_groups
        class_counts = class_counts + counts.loc[site].to_numpy()
        if class_counts.min() >= FEWEST_OF_A_CLASS:
            complete_groups += 1
            class_counts = np.zeros(2)
    # The sites that are left over, and too small to be scored together, join the last complete group.
    return {site: min(group, max(complete_groups - 1, 0)) for site, group in groups.items()}


def site_means(
    rows: pd.DataFrame, metric: str, measures: MetricSettings, curves: LearningCurves | None = None
) -> SiteMeans | None:
    """Return the mean scores over groups of sites, weighted by their positives, or None with under two groups.

    With learning curves, the means are adjusted from the folds' training sizes to an exported model's.
    """
    groups: list[Estimates] = []
    positives = []
    steps = []
    for design, fold in rows.groupby("design"):
        group_of_site = groups_of_sites(fold.drop_duplicates("case_id"))
        for _, group in fold.groupby(fold["site"].map(group_of_site)):
            cases = group.drop_duplicates("case_id")
            if can_be_scored(cases, 1):
                resampled = Bootstrap(reweighted(group), measures, seed=len(groups)).run(RESAMPLES_OF_A_GROUP)
                groups.append(resampled[str(design)][metric].times(sign(metric)))
                positives.append(cases["outcome"].sum())
                steps.append(curves.step_to_export(str(design)) if curves else 0)
    if len(groups) < 2:
        return None
    weights = np.array(positives) / sum(positives)
    size_gain = curves.change(metric, weights @ steps).times(sign(metric)) if curves else None
    return SiteMeans(groups, weights, size_gain)


def _verdict(means: SiteMeans, pick: str, metric: str, margin: float) -> SiteVerdict:
    value = dict(zip(means.algorithms, means.value, strict=True))
    best_first = sorted(value, key=lambda name: (-value[name], name.casefold()))
    regrets = {name: means.regret(name) for name in best_first}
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
    by_seed = seed_scores(risks_to_score(reweighted(rows), measures), measures)
    cases = rows.drop_duplicates("case_id")
    means = by_seed.pivot_table(index="algorithm", columns="metric", values="value", dropna=False)
    scores = means[list(SUBGROUP_METRICS)]
    return Fold(
        design=design,
        sites=cases["site"].nunique(),
        cases=len(cases),
        positives=cases["outcome"].sum(),
        first=(sign(metric) * scores[metric]).round(DIGITS).idxmax(),
        scores=scores.to_dict("index"),
    )


def _site_intervals(resampled: dict[str, Estimates], algorithm: str, *, is_rounded: bool) -> dict[str, Interval]:
    intervals = {metric: resampled[metric].interval_of(algorithm) for metric in SUBGROUP_METRICS}
    if is_rounded:
        return {metric: masking.rough(score) for metric, score in intervals.items()}
    return intervals


def _by_site(
    fold: pd.DataFrame, measures: MetricSettings, resamples: int, metric: str, pick: str, rival: str | None
) -> list[SiteScores]:
    """Score each site of a fold. Sites with only a few cases share a row, as their names could identify patients."""
    design = fold["design"].iloc[0]
    cases = fold.drop_duplicates("case_id")
    size_of_site = fold["site"].map(cases["site"].value_counts())
    site_name = fold["site"].mask(size_of_site < SMALLEST_COUNT, masking.OTHER)
    counts = cases["outcome"].groupby(site_name[cases.index]).agg(cases="size", positives="sum")
    negatives = counts["cases"] - counts["positives"]
    hides_cases = masking.withheld(counts["cases"])
    hides_positives = hides_cases | masking.withheld(counts["positives"]) | masking.withheld(negatives)
    by_site = []
    for site, rows in fold.groupby(site_name):
        scores = {}
        lead_of_pick = None
        if can_be_scored(rows.drop_duplicates("case_id"), SMALLEST_COUNT):
            resampled = Bootstrap(reweighted(rows), measures).run(min(resamples, MOST_SUBGROUP_RESAMPLES))[design]
            merit = resampled[metric].times(sign(metric))
            for algorithm in merit.algorithms:
                scores[algorithm] = _site_intervals(resampled, algorithm, is_rounded=hides_positives[site])
            if rival:
                lead_of_pick = paired_difference(merit, pick, merit, rival)
                if hides_positives[site]:
                    lead_of_pick = masking.rough(lead_of_pick)
        by_site.append(
            SiteScores(
                site=site,
                design=design,
                cases=None if hides_cases[site] else counts["cases"][site],
                positives=None if hides_positives[site] else counts["positives"][site],
                few_events=counts["positives"][site] < FEW_EVENTS,
                scores=scores,
                lead_of_pick=lead_of_pick,
            )
        )
    return by_site


def _pooled(by_site: list[SiteScores]) -> dict[str, dict[str, PooledScore]]:
    """Return the meta-analysis of the sites that could be scored alone, by algorithm and metric."""
    scored_sites = [row.scores for row in by_site if row.scores and row.site != masking.OTHER]
    if not scored_sites:
        return {}
    pooled: dict[str, dict[str, PooledScore]] = {}
    for algorithm, metric in itertools.product(scored_sites[0], SCALES):
        score = pooled_score([scores[algorithm][metric] for scores in scored_sites], metric)
        if score:
            pooled.setdefault(algorithm, {})[metric] = score
    return pooled


def evaluate_sites(
    predictions: pd.DataFrame,
    cohort: pd.DataFrame,
    *,
    pick: str,
    metric: str,
    margin: float,
    resamples: int,
    seed_scoring: SeedScoring = "mean_score",
) -> Sites:
    """Return the verdict on the random design's pick across the held-out sites, with each fold's and site's scores.

    The verdict leaves out the patients on whom the algorithm was picked.
    """
    design = predictions["design"]
    split = predictions["split"]
    measures = MetricSettings(prevalence(cohort), seed_scoring=seed_scoring)
    designs = names_of_kind(designs_in(predictions), DesignKind.SITE)
    rows = with_follow_up(predictions[design.isin(designs) & (split == "test")], cohort)
    rows = rows.merge(cohort[["case_id", "site"]])
    pickers = predictions["patient_id"][(design == RANDOM) & (split == "validation")]
    curves = LearningCurves.of(predictions, measures, SEED_DRAWS)
    means = site_means(rows[~rows["patient_id"].isin(pickers)], metric, measures, curves)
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
