"""The verdict on the random design, and the algorithm to take forward."""

from collections.abc import Callable, Sequence
from typing import Self

import pandas as pd

from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.sample_size import of_the_design, parameters_of
from rankshift_assets.analysis.selection import permutation_test
from rankshift_assets.analysis.selection.expected_regret import SelectionEvidence
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, VerdictFindings, alert_rate_at, recommend
from rankshift_assets.analysis.selection.site_verdict import judge_across_sites
from rankshift_assets.analysis.selection.verdict import all_verdicts
from rankshift_assets.engine.results import Json, digest, to_json
from rankshift_assets.engine.step import Entry, Step, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.steps.analysis import (
    AdjustmentStep,
    ClinicalStep,
    RankingStep,
    ResamplesStep,
    Statistics,
)
from rankshift_assets.pipeline.steps.base import Plot, StudyStep
from rankshift_assets.pipeline.steps.ensemble import AnyFit
from rankshift_assets.pipeline.steps.features import SummaryStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import CohortStep, ReferenceScoresStep
from rankshift_assets.report.answer import AnswerResults, in_words
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.sections import learning_curve, verdict
from rankshift_assets.schemas import TEMPORAL, predictors_of


class VerdictStep(Statistics[VerdictFindings]):
    version = 9
    key = "verdict"
    about = "Which algorithm to take, whether it is fit for use, and what picking on a random split costs."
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
    leaks: Leaks | None = None

    @property
    def analyses(self) -> tuple[StudyStep, ...]:
        """The inputs whose results stand in results.json."""
        return self.ranking, self.adjustment, self.clinical, *filter(None, [self.sites])

    def _placebo_test(self, work: Workspace) -> permutation_test.PlaceboTest | None:
        if not self.placebos:
            return None
        rows = pd.concat([work[fit].frame("predictions") for fit in self.placebos], ignore_index=True)
        metric = permutation_test.gap_metric(work[self.ranking].result.metric)
        return permutation_test.score_placebos(
            rows, self.resamples.by_seed(work), metric, self.resamples.measures(work)
        )

    def make(self, work: Workspace) -> VerdictFindings:
        predictions = self.predictions.rows(work)
        resampling = work[self.resamples].result
        prevalence = resampling.reference_prevalence
        settings = MetricSettings(prevalence, resampling.thresholds, alert_rate_at(prevalence))
        inputs = AnalysisInputs(
            predictions=predictions,
            resampled=self.resamples.resampled(work),
            clinical=work[self.clinical].result.clinical,
            measures=settings,
            resamples=resampling.resamples,
            cohort=self.cohort.cases(work) if self.cohort else None,
            features=predictors_of(work[self.features].frame("features")) if self.features else None,
            reference_scores=self.reference_scores.rows(work) if self.reference_scores else None,
        )
        found = self._judged(work, inputs)
        if inputs.cohort is None or inputs.features is None:
            return found
        splits = work[self.predictions].frame("splits")
        auroc = found.findings.fitness[0].auroc.estimate
        size = of_the_design(parameters_of(inputs.features), splits, inputs.cohort, auroc)
        return found.model_copy(update={"sample_size": size})

    def _judged(self, work: Workspace, inputs: AnalysisInputs) -> VerdictFindings:
        ranking = work[self.ranking].result
        predictions = inputs.predictions
        if self.sites and ranking.target != TEMPORAL:
            return judge_across_sites(inputs, ranking, work[self.sites].result.sites)
        evidence = SelectionEvidence(predictions, inputs.measures, inputs.resamples, ranking.metric)
        judged = all_verdicts(
            predictions,
            ranking,
            evidence,
            new_patients=self.resamples.resampled(work, new_patients=True),
            margin=self.margin,
            placebo=self._placebo_test(work),
        )
        curves = evidence.forecast.curves
        return VerdictFindings(
            **dict(judged),
            findings=recommend(inputs, evidence, judged.verdict),
            learning_curve=curves.points(ranking.metric) if curves else [],
        )

    def content(self, work: Workspace, result: VerdictFindings) -> str:
        return digest(result.findings.recommended)

    def worded(self, stored: Callable[[Step], Entry]) -> AnswerResults:
        """The stored result, with the findings put into the report's words."""
        found = stored(self).result
        sites = stored(self.sites).result.sites if self.sites else None
        clinical = stored(self.clinical).result
        seeds = stored(self.adjustment).result.seeds
        answer = in_words(found.findings, found.verdict, clinical, seeds, sites, self.leaks, found.sample_size)
        return AnswerResults(**{name: value for name, value in found if name != "findings"}, answer=answer)

    def load(self, store: Store, steps: Sequence[Self]) -> Json:
        return to_json(self.worded(store.get))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        found = self.worded(store.get)
        answer = found.answer
        plots = {}
        if found.learning_curve:
            plots["learning_curve"] = Plot("learning_curve", lambda: learning_curve.curves(found))
        return {
            "answer": f"{answer.headline} {' '.join(text for part in answer.parts for text in part.sentences)}",
            "warnings": to_json(answer.warnings),
            "recommended": answer.recommended,
            "result": found.verdict.result,
            "algorithms": verdict.algorithms(found),
            "chance of being picked": verdict.chances(found),
            **plots,
        }
