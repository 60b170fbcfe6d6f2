"""The first screen of a report: the full answer, and the glossary."""

import re

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.results import Comparison, StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import sensitivity
from rankshift_assets.report.validation.headline import headline as validation_headline
from rankshift_assets.report.validation.points import AUROC_OF_POINTS

COMMON_TERMS = {
    "Case, positive": "A case is one prediction to be made, such as a stay. A positive is one with the outcome, and"
    " prevalence is their share.",
    **{heading(metric.name): capital(f"{metric.definition}.") for metric in STUDY_METRICS.values()},
    "O/E": "Observed over expected: the outcomes that happened, over those predicted. Under 1, risks are too high.",
    "Net benefit": "The outcomes caught, less the false alarms weighted by the risk at which one would act.",
    "Recalibrate, refit": "To recalibrate is to keep a model and correct the level of its risks. To refit is to"
    " train it again.",
    "Brackets": "A range without a label is a 95% interval, and each 'at most' holds with 95% confidence.",
}
"""The glossary entries that every report has, each term with its meaning."""


def full_answer(recommendation: Answer, comparison: Comparison, validations: dict[str, ModelValidation]) -> Answer:
    """Extend the answer on which algorithm to take with a line on its sensitivity, and one on each existing model."""
    parts = list(recommendation.parts)
    is_warned_of = any(warning.kind == "answer_changed" for warning in recommendation.warnings)
    if comparison.main_analysis and comparison.sensitivity_analyses and not is_warned_of:
        reply = sensitivity.in_brief(comparison.main_analysis, comparison.sensitivity_analyses)
        parts.append(AnswerPart(title=sensitivity.QUESTION, sentences=[reply]))
    for name, validation in validations.items():
        parts.append(AnswerPart(title=f"And {name}?", sentences=[validation_headline(name, validation)]))
    return recommendation.model_copy(update={"parts": parts})


def _all_terms(results: StudyResults) -> dict[str, str]:
    """Return each technical term that this kind of study's report can use, with its meaning."""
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
        "Select": f"A split selects the algorithm that scores best on its {comparison.verdict.picked_on} cases.",
        "Margin": "The largest loss that is tolerated.",
        "90% interval": "Each of its ends holds with 95% confidence.",
        "Conservative interval": "One that is wider than a 95% interval, to allow for the luck of a random split.",
        "Seed": "One run of the training. Runs differ by chance, so a score is the mean of all that were made.",
    }
    if comparison.scores_mean_risk:
        glossary["Seed"] = "One run of the training. Runs differ by chance, so their risks are averaged, then scored."
    if not comparison.verdict.periods:
        del glossary["Era"]
    return glossary | COMMON_TERMS


def terms(results: StudyResults, sections: list[Section]) -> dict[str, str]:
    """Return a report's glossary: the technical terms that its answer and `sections` use, each with its meaning.

    An entry such as "Case, positive" is kept if any of its terms starts a word. The entry on brackets is always kept.
    """
    answer = results.answer
    text = " ".join([*answer.paragraphs, answer.table.words, *(section.words for section in sections)])
    return {
        entry: meaning
        for entry, meaning in _all_terms(results).items()
        if entry == "Brackets" or any(_is_used(term, text) for term in entry.split(", "))
    }


def _is_used(term: str, text: str) -> bool:
    """Return whether `text` has a word that starts like `term`, as "recalibrating" does for "Recalibrate"."""
    return bool(re.search(rf"\b{re.escape(term.removesuffix('e'))}", text, re.IGNORECASE))
