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
from rankshift_assets.analysis.selection.verdict import Verdict, compare_test_splits
from rankshift_assets.engine.results import frame_of
from rankshift_assets.errors import InputError
from rankshift_assets.metrics import STUDY_METRICS, sign
from rankshift_assets.schemas import HELD_OUT_SITES, RANDOM, designs_in
from rankshift_assets.sources.censoring import prevalence


def _findings(
    inputs: AnalysisInputs,
    site_verdict: SiteVerdict,
    verdict: Verdict,
    cases: pd.DataFrame,
    curves: LearningCurves | None,
) -> Findings:
    scores = inputs.resampled[HELD_OUT_SITES][verdict.metric]
    algorithms = [
        AlgorithmResult(
            algorithm=row.algorithm,
            score=Interval(estimate=row.score, low=np.nan, high=np.nan),
            regret=row.regret,
            latest_score=scores.interval_of(row.algorithm),
            latest_regret=None,
            behind_in_test_era=False,
        )
        for row in site_verdict.algorithms
    ]
    chance = STUDY_METRICS[verdict.metric].chance_level(prevalence(cases))
    lead = sign(verdict.metric) * (algorithms[0].score.estimate - chance)
    return findings_on(inputs, verdict, algorithms, lead, curves)


def judge_across_sites(inputs: AnalysisInputs, ranking: Ranking, sites: Sites) -> VerdictFindings:
    """Return the verdict and the recommendation of a study without eras, from its scores at the held-out sites."""
    site_verdict = sites.verdict
    if site_verdict is None:
        raise InputError("designs.sites: too few sites have patients with and without the outcome to be compared.")
    cases = inputs.test_rows(HELD_OUT_SITES).drop_duplicates("case_id")
    verdict = Verdict(
        **dict(compare_test_splits(ranking, inputs.resampled)),
        method="held_out_sites",
        result=site_verdict.result,
        metric=sites.metric,
        margin=sites.margin,
        regret=site_verdict.regret,
        validation_picks={RANDOM: sites.pick},
        pick_probability=None,
        random_splits=1,
        periods=0,
        cases=len(cases),
        positives=cases["outcome"].sum(),
        by_period=[],
        trend_allowance=None,
        temporal_regret=None,
        excess_regret=None,
        placebo_p=None,
        placebo=None,
    )
    picking = frame_of(ranking.validation_scores)
    test = frame_of(ranking.scores)
    curves = LearningCurves.of(inputs.predictions, inputs.measures, inputs.resamples)
    return VerdictFindings(
        verdict=verdict,
        secondary_verdicts=[],
        extra_designs=extra_designs(picking, test, inputs.resampled, sites.metric, designs_in(inputs.predictions)),
        findings=_findings(inputs, site_verdict, verdict, cases, curves),
        learning_curve=curves.points(sites.metric) if curves else [],
    )
