"""The verdict of the study's own split, and the answer from all forward periods."""

from collections.abc import Callable, Sequence
from typing import Self

import pandas as pd

from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import permutation_test
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, VerdictFindings, recommend
from rankshift_assets.analysis.selection.verdict import Verdicts, all_verdicts
from rankshift_assets.engine.results import Json, digest, to_json
from rankshift_assets.engine.step import Entry, Step, Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.assets.analysis import (
    AdjustmentStep,
    ClinicalStep,
    RankingStep,
    ResamplesStep,
    Statistics,
)
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.assets.ensemble import AnyFit
from rankshift_assets.pipeline.assets.features import SummaryStep
from rankshift_assets.pipeline.assets.predictions import Predictions
from rankshift_assets.pipeline.assets.sites import SitesStep
from rankshift_assets.pipeline.assets.source import CohortStep, ReferenceScoresStep
from rankshift_assets.report.answer import AnswerResults, in_words
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.sections import later_periods, latest_period, rankings
from rankshift_assets.report.sentences import verdict_sentences
from rankshift_assets.schemas import predictors_of


class VerdictStep(Statistics[VerdictFindings]):
    version = 6
    key = "verdict"
    about = "Which algorithm to take, whether it is fit for use, and whether the random design's pick holds."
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
    def analyses(self) -> tuple[Asset, ...]:
        """The inputs whose results stand in results.json."""
        return self.ranking, self.adjustment, self.clinical, *filter(None, [self.sites])

    def _judgement(self, work: Workspace) -> Verdicts:
        ranked, resamples, placebo = work[self.ranking].result, self.resamples, None
        if self.placebos:
            rows = pd.concat([work[fit].frame("predictions") for fit in self.placebos], ignore_index=True)
            on_gaps = permutation_test.gap_metric(ranked.metric)
            placebo = permutation_test.score_placebos(rows, resamples.by_seed(work), on_gaps, resamples.measures(work))
        return all_verdicts(
            ranked,
            work[self.adjustment].result,
            designs=work[self.predictions].result.designs,
            resampled=resamples.resampled(work),
            new_patients=resamples.resampled(work, new_patients=True),
            margin=self.margin,
            placebo=placebo,
        )

    def make(self, work: Workspace) -> VerdictFindings:
        judged, resampling = self._judgement(work), work[self.resamples].result
        material = AnalysisInputs(
            predictions=self.predictions.rows(work),
            resampled=self.resamples.resampled(work),
            verdict=judged.verdict,
            clinical=work[self.clinical].result.clinical,
            measures=MetricSettings(resampling.reference_prevalence, resampling.thresholds),
            resamples=resampling.resamples,
            tuning=work[self.predictions].result.tuning,
            cohort=self.cohort.cases(work) if self.cohort else None,
            features=predictors_of(work[self.features].frame("features")) if self.features else None,
            reference_scores=self.reference_scores.rows(work) if self.reference_scores else None,
        )
        return VerdictFindings(**dict(judged), findings=recommend(material))

    def content(self, work: Workspace, result: VerdictFindings) -> str:
        return digest(result.findings.recommended)

    def worded(self, stored: Callable[[Step], Entry]) -> AnswerResults:
        """The stored result, with the findings put into the report's words."""
        found, sites = stored(self).result, stored(self.sites).result.sites if self.sites else None
        answer = in_words(found.findings, found.verdict, stored(self.adjustment).result.seeds, sites, self.leaks)
        return AnswerResults(**{name: value for name, value in found if name != "findings"}, answer=answer)

    def load(self, store: Store, steps: Sequence[Self]) -> Json:
        return to_json(self.worded(store.get))

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        found = self.worded(store.get)
        answer = found.the_answer
        return {
            "answer": f"{answer.headline} {' '.join(text for part in answer.parts for text in part.sentences)}",
            "warnings": to_json(answer.warnings),
            "recommended": answer.recommended,
            "pooled_result": answer.pooled.result if answer.pooled else None,
            "pooled_scores": later_periods.pooled_scores(found),
            "result": found.verdict.result,
            "in_words": " ".join(verdict_sentences(found.verdict, answer.average_change)),
            "verdicts": latest_period.verdicts(found),
            "standings": rankings.standings(found),
            "time_effect": latest_period.time_effect(found),
        }
