"""The verdict of the study's own split, and the answer from all forward periods."""

from collections.abc import Sequence
from typing import Self

import pandas as pd

from rankshift_assets.analysis import time_effect
from rankshift_assets.analysis.answer import Material, find_answer
from rankshift_assets.analysis.metrics import Measures
from rankshift_assets.analysis.verdict import Judgement, judgement
from rankshift_assets.engine.results import Json, digest, plain
from rankshift_assets.engine.step import Workspace
from rankshift_assets.engine.store import Store
from rankshift_assets.pipeline.assets.analysis import (
    AdjustmentStep,
    ClinicalStep,
    RankingStep,
    ResamplesStep,
    Statistics,
)
from rankshift_assets.pipeline.assets.ensemble import AnyFit
from rankshift_assets.pipeline.assets.features import SummaryStep
from rankshift_assets.pipeline.assets.predictions import Predictions
from rankshift_assets.pipeline.assets.sites import SitesStep
from rankshift_assets.pipeline.assets.source import CohortStep, ReferenceScoresStep
from rankshift_assets.report.answer import Answered, in_words
from rankshift_assets.report.cautions import Leaks
from rankshift_assets.report.sections import later_periods, latest_period, rankings
from rankshift_assets.report.sentences import verdict_sentences


class VerdictStep(Statistics[Answered]):
    version = 5
    key = "verdict"
    about = "Which algorithm to take, whether it is fit for use, and whether the random design's pick holds."
    result_type = Answered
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

    def _judgement(self, work: Workspace) -> Judgement:
        ranked, resamples, placebo = work[self.ranking].result, self.resamples, None
        if self.placebos:
            rows = pd.concat([work[fit].frame("predictions") for fit in self.placebos], ignore_index=True)
            on_gaps = time_effect.gap_metric(ranked.metric)
            placebo = time_effect.judge_placebos(rows, resamples.by_seed(work), on_gaps, resamples.measures(work))
        everyone, new_patients = resamples.resampled(work), resamples.resampled(work, new_patients=True)
        return judgement(ranked, work[self.adjustment].result, everyone, new_patients, self.margin, placebo)

    def make(self, work: Workspace) -> Answered:
        judged, resampling = self._judgement(work), work[self.resamples].result
        material = Material(
            predictions=self.predictions.rows(work),
            resampled=self.resamples.resampled(work),
            verdict=judged.verdict,
            clinical=work[self.clinical].result.clinical,
            measures=Measures(resampling.reference_prevalence, resampling.thresholds),
            resamples=resampling.resamples,
            tuning=work[self.predictions].result.tuning,
            cohort=self.cohort.cases(work) if self.cohort else None,
            features=work[self.features].frame("features").iloc[:, 1:] if self.features else None,
            reference_scores=self.reference_scores.rows(work) if self.reference_scores else None,
        )
        sites = work[self.sites].result.sites if self.sites else None
        answer = in_words(find_answer(material), judged.verdict, resampling.seeds, sites, self.leaks)
        return Answered(**dict(judged), answer=answer)

    def content(self, work: Workspace, result: Answered) -> str:
        return digest(result.the_answer.recommended)

    def show(self, store: Store, steps: Sequence[Self]) -> Json:
        found = store.get(self).result
        answer = found.the_answer
        return {
            "answer": f"{answer.headline} {' '.join(text for part in answer.parts for text in part.sentences)}",
            "warnings": plain(answer.warnings),
            "recommended": answer.recommended,
            "pooled_result": answer.pooled.result if answer.pooled else None,
            "pooled_scores": later_periods.pooled_scores(found),
            "result": found.verdict.result,
            "in_words": " ".join(verdict_sentences(found.verdict, answer.average_change)),
            "verdicts": latest_period.verdicts(found),
            "standings": rankings.standings(found),
            "time_effect": latest_period.time_effect(found),
        }
