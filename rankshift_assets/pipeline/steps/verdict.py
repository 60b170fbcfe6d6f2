"""The verdict on the random design, and the algorithm to take forward."""

import pandas as pd

from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.sample_size import of_the_design, parameters_of
from rankshift_assets.analysis.selection import permutation_test
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, VerdictFindings, alert_rate_at, recommend
from rankshift_assets.analysis.selection.site_verdict import judge_across_sites
from rankshift_assets.analysis.selection.verdict import all_verdicts
from rankshift_assets.engine.results import digest
from rankshift_assets.engine.step import Workspace
from rankshift_assets.pipeline.steps.base import AnalysisStep
from rankshift_assets.pipeline.steps.clinical import ClinicalStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.features import SummaryStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.ranking import AdjustmentStep, RankingStep
from rankshift_assets.pipeline.steps.resamples import ResamplesStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import CohortStep, ReferenceScoresStep
from rankshift_assets.schemas import TEMPORAL, predictors_of


class VerdictStep(AnalysisStep[VerdictFindings]):
    key = "verdict"
    about = "Which algorithm to take, whether it is fit for use, and what selecting on a random split costs."
    result_type = VerdictFindings
    facts = ("verdict",)

    predictions: Predictions
    resamples: ResamplesStep
    ranking: RankingStep
    adjustment: AdjustmentStep
    clinical: ClinicalStep
    placebos: tuple[AnyFit, ...]
    cohort: CohortStep | None
    features: SummaryStep | None
    reference_scores: ReferenceScoresStep | None
    margin: float | None
    sites: SitesStep | None = None

    def _placebo_test(self, work: Workspace) -> permutation_test.PlaceboTest | None:
        if not self.placebos:
            return None
        rows = pd.concat([work[fit].frame("predictions") for fit in self.placebos], ignore_index=True)
        metric = permutation_test.gap_metric(work[self.ranking].result.metric)
        return permutation_test.score_placebos(
            rows, self.resamples.seed_scores(work), metric, self.resamples.metric_settings(work)
        )

    def make(self, work: Workspace) -> VerdictFindings:
        predictions = self.predictions.rows(work)
        resampling = work[self.resamples].result
        prevalence = resampling.reference_prevalence
        settings = MetricSettings(
            prevalence, resampling.thresholds, alert_rate_at(prevalence), seed_scoring=resampling.seed_scoring
        )
        inputs = AnalysisInputs(
            predictions=predictions,
            resampled=self.resamples.draws(work),
            clinical=work[self.clinical].result.clinical,
            measures=settings,
            resamples=resampling.resamples,
            cohort=self.cohort.cases(work) if self.cohort else None,
            features=predictors_of(work[self.features].frame("features")) if self.features else None,
            reference_scores=self.reference_scores.rows(work) if self.reference_scores else None,
        )
        verdict = self._verdict(work, inputs)
        if inputs.cohort is None or inputs.features is None:
            return verdict
        splits = work[self.predictions].frame("splits")
        auroc = verdict.findings.fitness[0].auroc.estimate
        size = of_the_design(parameters_of(inputs.features), splits, inputs.cohort, auroc)
        return verdict.model_copy(update={"sample_size": size})

    def _verdict(self, work: Workspace, inputs: AnalysisInputs) -> VerdictFindings:
        ranking = work[self.ranking].result
        predictions = inputs.predictions
        if self.sites and ranking.target != TEMPORAL:
            return judge_across_sites(inputs, ranking, work[self.sites].result.sites)
        evidence = SelectionEvidence(predictions, inputs.measures, inputs.resamples, ranking.metric)
        verdicts = all_verdicts(
            predictions,
            ranking,
            evidence,
            new_patients=self.resamples.draws(work, new_patients=True),
            margin=self.margin,
            placebo=self._placebo_test(work),
        )
        curves = evidence.forecast.curves
        return VerdictFindings(
            **dict(verdicts),
            findings=recommend(inputs, evidence, verdicts.verdict),
            learning_curve=curves.points(ranking.metric) if curves else [],
        )

    def content(self, work: Workspace, result: VerdictFindings) -> str:
        """Return a digest of the recommended algorithm's name, which is all that the steps that refit it read."""
        return digest(result.findings.recommended)
