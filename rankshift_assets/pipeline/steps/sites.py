"""The verdict at sites that the models had never seen."""

from collections.abc import Sequence
from typing import Self

from rankshift_assets.analysis.selection.ranking import leaders
from rankshift_assets.analysis.selection.sites import SiteResults, evaluate_sites
from rankshift_assets.engine.results import Json, frame_of
from rankshift_assets.engine.step import Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.metrics import default_margin
from rankshift_assets.pipeline.steps.analysis import RankingStep, ResamplesStep, Statistics, shown
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.source import CohortStep
from rankshift_assets.report.sections.sites import section
from rankshift_assets.schemas import RANDOM, TEMPORAL


class SitesStep(Statistics[SiteResults]):
    version = 5
    key = "sites"
    about = "Whether the random design's pick holds at sites that took no part in training or tuning."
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
        )
        return SiteResults(sites=sites)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        return shown(section(store.get(self).result.sites, has_eras=store.get(self.ranking).result.target == TEMPORAL))
