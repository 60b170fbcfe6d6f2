"""The step that judges the algorithms at sites, such as hospitals, that they were not trained on."""

from rankshift_assets.analysis.selection.ranking import leaders
from rankshift_assets.analysis.selection.sites import SiteResults, evaluate_sites
from rankshift_assets.engine.results import frame_of
from rankshift_assets.engine.step import Workspace
from rankshift_assets.metrics import default_margin
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.ranking import RankingStep
from rankshift_assets.pipeline.steps.resamples import ResamplesStep
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.schemas import RANDOM


class SitesStep(AnalysisStep[SiteResults]):
    key = "sites"
    about = "Whether the algorithm that a random split selects is also the best at unseen sites."
    result_type = SiteResults

    predictions: Predictions
    resamples: ResamplesStep
    ranking: RankingStep
    cohort: CohortStep
    margin: float | None

    def make(self, work: Workspace) -> SiteResults:
        ranked = work[self.ranking].result
        sites = evaluate_sites(
            self.predictions.rows(work),
            self.cohort.cases(work),
            pick=leaders(frame_of(ranked.validation_scores), RANDOM, ranked.metric)[0],
            metric=ranked.metric,
            margin=self.margin or default_margin(ranked.metric),
            resamples=self.resamples.resamples,
            seed_scoring=self.resamples.seed_scoring,
        )
        return SiteResults(sites=sites)
