"""The first screen of a report: the full answer, and the glossary."""

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.results import Comparison, StudyResults
from rankshift_assets.report.sections import published, rankings, sensitivity
from rankshift_assets.report.shift_sentences import why_behind
from rankshift_assets.report.validation.headline import headline as validation_headline
from rankshift_assets.report.validation.points import AUROC_OF_POINTS
from rankshift_assets.report.validation.sentences import against_retraining
from rankshift_assets.schemas import RANDOM

COMMON_TERMS = {
    "Case, positive": "A case is one prediction to be made, such as a stay. A positive is one with the outcome, and"
    " prevalence is their share.",
    **{heading(metric.name): capital(f"{metric.definition}.") for metric in STUDY_METRICS.values()},
    "O/E": "Observed over expected: the outcomes that happened, over those predicted. Under 1, risks are too high.",
    "Net benefit": "The outcomes caught, less the false alarms weighted by the risk at which one would act.",
    "Recalibrate, refit": "To recalibrate is to keep a model and correct the level of its risks. To refit is to"
    " train it again.",
    "Brackets": "Ranges are 95% intervals, and each 'at most' or 'at least' holds with 95% confidence.",
}
"""The glossary entries that every report has, each term with its meaning."""


def _why_behind(comparison: Comparison) -> list[AnswerPart]:
    """Return the part of the answer on why the algorithm that random splits favour is behind, if that was examined."""
    if not (comparison.pick_shift and comparison.shift):
        return []
    likeliest_pick = comparison.pick_shift.algorithm
    actual_pick = comparison.verdict.validation_picks[RANDOM]
    name = comparison.names(likeliest_pick)
    opening = f"The likeliest pick of a random split, {name}, is clearly behind"
    if actual_pick != likeliest_pick:
        opening += f" (this study's own random split picked {comparison.names(actual_pick)})"
    sentences = [f"{opening}.", *why_behind(comparison.pick_shift, comparison.shift)]
    return [AnswerPart(title=f"Why is {name} behind?", sentences=sentences)]


def full_answer(recommendation: Answer, comparison: Comparison, validations: dict[str, ModelValidation]) -> Answer:
    """Extend the answer on which algorithm to take with parts on its sensitivity, existing models and the rankings."""
    which_algorithm, cost, *later_parts = recommendation.parts
    parts = [which_algorithm]
    if section := sensitivity.of_comparison(comparison):
        parts.append(AnswerPart(title=sensitivity.QUESTION, sentences=[section.answer]))
    for name, validation in validations.items():
        sentences = [validation_headline(name, validation), *against_retraining(validation)]
        parts.append(AnswerPart(title=f"And {name}?", sentences=sentences))
    parts.append(cost)
    parts += _why_behind(comparison)
    parts.append(AnswerPart(title="What did the two splits find?", sentences=rankings.in_brief(comparison.ranking)))
    if comparison.published_study:
        sentences = published.in_brief(comparison, comparison.published_study)
        parts.append(AnswerPart(title=published.TITLE, sentences=sentences))
    parts += later_parts
    return recommendation.model_copy(update={"parts": parts})


def terms(results: StudyResults) -> dict[str, str]:
    """Return the glossary of a study's report: each technical term with its meaning."""
    comparison = results.comparison
    if not comparison:
        if any(validation.model.is_probability for validation in (results.validation or {}).values()):
            return COMMON_TERMS
        of_any_score = {term: COMMON_TERMS[term] for term in ("Case, positive", "AUROC", "AUPRC", "Brackets")}
        return of_any_score | {"AUROC": capital(f"{AUROC_OF_POINTS}.")}
    other_split = SPLITS[comparison.ranking.target].lower()
    glossary = {
        "Design": "A way to divide the patients into those that a model learns from, those that it is tuned on, and"
        f" those that it is tested on. The main ones are the random split and the {other_split}.",
        "Era": "The split by time learns from the training era, tunes on the validation era, and tests on the test era:"
        " the latest patients.",
        "Pick": f"The algorithm that a design chooses: the best on its {comparison.verdict.picked_on} cases.",
        "Point, margin": "A point is 0.01 of a score. The margin is the largest loss that is taken not to matter.",
        "Seed": "One run of the training. Runs differ by chance, so a score is the mean of all that were made.",
    }
    if comparison.scores_mean_risk:
        glossary["Seed"] = "One run of the training. Runs differ by chance, so their risks are averaged, then scored."
    if not comparison.verdict.periods:
        del glossary["Era"]
    return glossary | COMMON_TERMS
