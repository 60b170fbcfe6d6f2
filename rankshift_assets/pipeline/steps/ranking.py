"""The steps that rank the algorithms under each design, and measure how their scores change between designs."""

from rankshift_assets.analysis.metrics.bootstrap import seed_scores
from rankshift_assets.analysis.metrics.scores import risks_to_score
from rankshift_assets.analysis.selection import ranking
from rankshift_assets.analysis.selection.ranking import of_new_patients
from rankshift_assets.analysis.shift import relative_change
from rankshift_assets.engine.results import frame_of
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.resamples import ResamplesStep, tested_rows
from rankshift_assets.pipeline.steps.source import (
    ReferenceScoresStep,
)


class RankingStep(AnalysisStep[ranking.Ranking]):
    key = "ranking"
    about = "The algorithms' scores and ranks under each design, and how far they agree."
    result_type = ranking.Ranking
    table = "scores"
    published = ("scores.parquet",)

    predictions: Predictions
    resamples: ResamplesStep
    reference_scores: ReferenceScoresStep | None
    metric: str

    def make(self, work: Workspace) -> ranking.Ranking:
        predictions = of_new_patients(self.predictions.rows(work))
        settings = self.resamples.metric_settings(work)
        of_mean_risk = None
        if settings.seed_scoring == "mean_risk":
            of_mean_risk = seed_scores(risks_to_score(predictions, settings), settings)
        references = []
        if self.reference_scores:
            scores = self.reference_scores.rows(work)
            references = ranking.score_references(scores, tested_rows(predictions), settings)
        sizes = ranking.held_out_sizes(predictions)
        ranked = ranking.rank(
            self.resamples.seed_scores(work),
            self.resamples.draws(work, new_patients=True),
            self.metric,
            sizes,
            references,
            of_mean_risk,
        )
        work.save("scores", frame_of(ranked.scores))
        return ranked


class AdjustmentStep(AnalysisStep[relative_change.PrevalenceAdjustment]):
    key = "prevalence_adjustment"
    about = "The change from random to temporal, with prevalence held equal."
    result_type = relative_change.PrevalenceAdjustment

    predictions: Predictions
    resamples: ResamplesStep

    def make(self, work: Workspace) -> relative_change.PrevalenceAdjustment:
        families = {tuned.algorithm: tuned.family for tuned in work[self.predictions].result.tuning}
        changes = relative_change.relative_changes(self.resamples.draws(work, new_patients=True), families)
        return relative_change.PrevalenceAdjustment(**dict(work[self.resamples].result), **dict(changes))
