"""The verdict and the recommendation of a study without eras, which rest on its held-out sites."""

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.extra_designs import extra_designs
from rankshift_assets.analysis.selection.learning_curve import LearningCurves
from rankshift_assets.analysis.selection.ranking import Ranking
from rankshift_assets.analysis.selection.recommendation import (
    AlgorithmResult,
    AnalysisInputs,
    Findings,
    VerdictFindings,
    findings_on,
)
from rankshift_assets.analysis.selection.sites import Sites, SiteVerdict
from rankshift_assets.analysis.selection.verdict import Verdict, of_the_two_splits
from rankshift_assets.engine.results import frame_of
from rankshift_assets.errors import InputError
from rankshift_assets.metrics import STUDY_METRICS, sign
from rankshift_assets.schemas import HELD_OUT_SITES, RANDOM, designs_in
from rankshift_assets.sources.censoring import prevalence


def _findings(
    given: AnalysisInputs, across: SiteVerdict, verdict: Verdict, tested: pd.DataFrame, curves: LearningCurves | None
) -> Findings:
    scores = given.resampled[HELD_OUT_SITES][verdict.metric]
    judged = [
        AlgorithmResult(
            algorithm=row.algorithm,
            score=Interval(estimate=row.score, low=np.nan, high=np.nan),
            regret=row.regret,
            latest_score=scores.interval_of(row.algorithm),
            latest_regret=None,
            behind_in_test_era=False,
        )
        for row in across.algorithms
    ]
    lead = sign(verdict.metric) * (
        judged[0].score.estimate - STUDY_METRICS[verdict.metric].chance_level(prevalence(tested))
    )
    return findings_on(given, verdict, judged, lead, curves)


def judge_across_sites(given: AnalysisInputs, ranking: Ranking, sites: Sites) -> VerdictFindings:
    if (across := sites.verdict) is None:
        raise InputError("designs.sites: too few sites have patients with and without the outcome to be compared.")
    tested = given.test_rows(HELD_OUT_SITES).drop_duplicates("case_id")
    verdict = Verdict(
        **of_the_two_splits(ranking, given.resampled),
        method="held_out_sites",
        result=across.result,
        metric=sites.metric,
        margin=sites.margin,
        regret=across.regret,
        validation_picks={RANDOM: sites.pick},
        pick_probability=None,
        random_splits=1,
        periods=0,
        cases=len(tested),
        positives=tested["outcome"].sum(),
        by_period=[],
        trend_allowance=None,
        temporal_regret=None,
        excess_regret=None,
        placebo_p=None,
        placebo=None,
    )
    scores = frame_of(ranking.validation_scores), frame_of(ranking.scores)
    curves = LearningCurves.of(given.predictions, given.measures, given.resamples)
    return VerdictFindings(
        verdict=verdict,
        secondary_verdicts=[],
        extra_designs=extra_designs(*scores, given.resampled, sites.metric, designs_in(given.predictions)),
        findings=_findings(given, across, verdict, tested, curves),
        learning_curve=curves.points(sites.metric) if curves else [],
    )
