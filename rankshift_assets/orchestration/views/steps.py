"""What the UI shows of the result of each class of step.

A step whose class has no function here shows all the fields of its result.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.views.values import Plot
from rankshift_assets.pipeline.graph import Graph
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.clinical import ClinicalStep
from rankshift_assets.pipeline.steps.ensemble import EnsembleFitStep
from rankshift_assets.pipeline.steps.fits import FitStep
from rankshift_assets.pipeline.steps.predictions import Predictions, score_fit
from rankshift_assets.pipeline.steps.ranking import AdjustmentStep, RankingStep
from rankshift_assets.pipeline.steps.recommended import ImportanceStep, PickShiftStep, ShiftStep, UpdatingStep
from rankshift_assets.pipeline.steps.report import ReleaseComparisonStep
from rankshift_assets.pipeline.steps.sensitivity import SensitivityStep
from rankshift_assets.pipeline.steps.sites import SitesStep
from rankshift_assets.pipeline.steps.source import ColumnsStep
from rankshift_assets.pipeline.steps.splits import SplitsStep
from rankshift_assets.pipeline.steps.tuning import TuningStep
from rankshift_assets.pipeline.steps.validation import ValidationStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.names import DisplayNames
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import (
    calibration,
    importance,
    learning_curve,
    performance,
    rankings,
    sensitivity,
    shift,
    sites,
    tuning,
    updating,
    verdict,
)
from rankshift_assets.report.sentences import SYNTHETIC
from rankshift_assets.report.validation import sections as validation_sections
from rankshift_assets.schemas import RANDOM, TEMPORAL, target_among


@dataclass(frozen=True)
class StoredAsset:
    """The stored steps of one asset, or of one of its seeds, with the store and the graph that they belong to."""

    steps: Sequence[StudyStep]
    store: Store
    graph: Graph


def _section(section: Section) -> Json:
    """Return a section of the report as metadata: its text, its plots and its tables."""
    # A plot and a table can have the same name.
    plots = {f"{name} plot": Plot(name, drawing.draw) for name, drawing in section.figures.items()}
    return {"answer": " ".join([section.answer, *section.sentences]), **plots, **section.tables}


def _as_an_answer(asset: StoredAsset, sentences: list[str]) -> str:
    """Join the sentences of an answer, after a notice if the data are synthetic."""
    if asset.graph.release.synthetic:
        sentences = [SYNTHETIC, *sentences]
    return " ".join(sentences)


@functools.singledispatch
def view(step: StudyStep, asset: StoredAsset) -> Json:
    """Return an asset's metadata by label: numbers, text, lists of rows, tables and plots. `step` is its last step."""
    return to_json(asset.store.get(step).result)


@view.register
def _columns(step: ColumnsStep, asset: StoredAsset) -> Json:
    return to_json(asset.store.get(step).result.counts)


@view.register
def _splits(step: SplitsStep, asset: StoredAsset) -> Json:
    return {"sizes": to_json([size for splits in asset.steps for size in asset.store.get(splits).result.sizes])}


@view.register
def _tuning(step: TuningStep, asset: StoredAsset) -> Json:
    search = asset.store.get(step).result
    if search.params_given:
        return to_json(search)
    return {"tuning_curve": Plot("tuning_curve", lambda: tuning.tuning_curve(search)), **to_json(search)}


@view.register
def _fits(step: FitStep | EnsembleFitStep, asset: StoredAsset) -> Json:
    entries = [asset.store.get(fit) for fit in asset.steps if isinstance(fit, FitStep | EnsembleFitStep)]
    rows = []
    for entry in entries:
        scores = score_fit(entry.frame("predictions"))
        rows.append(to_json(entry.result) | to_json(scores))
    return rows[0] if len(rows) == 1 else {"fits": rows}


@view.register
def _predictions(step: Predictions, asset: StoredAsset) -> Json:
    return to_json(asset.store.get(step).result.model_dump(include={"splits", "fits"}))


@view.register
def _ranking(step: RankingStep, asset: StoredAsset) -> Json:
    ranking = asset.store.get(step).result
    # The winner of one test split need not be the recommended algorithm, since the recommendation also weighs chance
    # and the other test periods. So the text points to the report.
    sentences = [*rankings.in_brief(ranking), "The report says which algorithm to use."]
    return {
        "answer": _as_an_answer(asset, sentences),
        f"{ranking.target}_ranking": rankings.ranking_under(ranking, ranking.target),
        "random_ranking": rankings.ranking_under(ranking, RANDOM),
        "scores": rankings.scores(ranking),
        "reference_scores": rankings.reference_scores(ranking),
        "plot": Plot("slope_chart", lambda: rankings.slope_chart(ranking)),
        "tau_b": to_json(ranking.agreement[ranking.metric].tau_b),
        "fits": to_json(asset.store.get(step.predictions).result.fits),
    }


@view.register
def _adjustment(step: AdjustmentStep, asset: StoredAsset) -> Json:
    adjustment = asset.store.get(step).result
    target = target_among(design.name for design in asset.store.get(step.predictions).result.designs)
    return {
        "reference_prevalence": adjustment.reference_prevalence,
        **to_json(adjustment.change),
        "changes": performance.changes(adjustment, DisplayNames(target=target)),
    }


@view.register
def _clinical(step: ClinicalStep, asset: StoredAsset) -> Json:
    return {"calibration": calibration.calibration(asset.store.get(step).result)}


@view.register
def _sites(step: SitesStep, asset: StoredAsset) -> Json:
    has_eras = asset.store.get(step.ranking).result.target == TEMPORAL
    return _section(sites.section(asset.store.get(step).result.sites, has_eras=has_eras))


@view.register
def _verdict(step: VerdictStep, asset: StoredAsset) -> Json:
    selection = asset.store.get(step).result
    answer = asset.graph.report.recommendation_in_words(asset.store.get)
    values: Json = {
        "answer": _as_an_answer(asset, answer.paragraphs),
        "key figures": answer.table,
        "warnings": to_json(answer.warnings),
        "recommended": selection.findings.recommended,
        "result": selection.verdict.result,
        "algorithms": verdict.algorithms(selection),
        "chance of being selected": verdict.chances(selection),
    }
    if selection.learning_curve:
        values["learning_curve"] = Plot("learning_curve", lambda: learning_curve.curves(selection))
    return values


@view.register
def _importance(step: ImportanceStep, asset: StoredAsset) -> Json:
    return _section(importance.section(asset.store.get(step).result.importance))


@view.register
def _shift(step: ShiftStep, asset: StoredAsset) -> Json:
    return _section(shift.section(asset.store.get(step).result.shift))


@view.register
def _pick_shift(step: PickShiftStep, asset: StoredAsset) -> Json:
    if pick := asset.store.get(step).result.pick_shift:
        return _section(shift.section(None, pick=pick))
    return {"answer": "The algorithm that random splits favour is not clearly worse, so it was not fitted again."}


@view.register
def _updating(step: UpdatingStep, asset: StoredAsset) -> Json:
    return _section(updating.section(asset.store.get(step).result.updating))


@view.register
def _validation(step: ValidationStep, asset: StoredAsset) -> Json:
    values: Json = {}
    for name, model in asset.store.get(step).result.validation.items():
        for section in (validation_sections.overall(name, model), validation_sections.over_time(name, model)):
            entries = _section(section)
            values[f"{name}: {section.title}"] = entries.pop("answer")
            values |= {f"{name}: {label}": entry for label, entry in entries.items()}
    return values


@view.register
def _sensitivity(step: SensitivityStep, asset: StoredAsset) -> Json:
    summaries = asset.store.get(step).result
    return _section(sensitivity.section(summaries.main_analysis, summaries.sensitivity_analyses))


@view.register
def _release_comparison(step: ReleaseComparisonStep, asset: StoredAsset) -> Json:
    comparison = asset.store.get(step).result
    return {
        "compared_with": comparison.compared_with,
        "note": comparison.note,
        "before and after": comparison.table,
        "changed_files": comparison.changed_files,
    }


def report_view(asset: StoredAsset) -> Json:
    """Return the metadata of the report's asset: the words and the table of the report's first screen.

    Each paragraph has a row of its own, because the UI shows a text without its line breaks in a narrow column.
    """
    answer = Answer.model_validate(asset.store.get(asset.steps[-1]).json("results")["answer"], extra="ignore")
    values: Json = {"title": answer.title}
    if answer.notices:
        values["notice"] = " ".join(answer.notices)
    values["answer"] = f"{answer.headline} {answer.certainty}".strip()
    if answer.main_warnings:
        values["warnings"] = " ".join(answer.main_warnings)
    for part in answer.parts:
        values[part.title] = " ".join(part.sentences)
    values["key figures"] = answer.table
    return values
