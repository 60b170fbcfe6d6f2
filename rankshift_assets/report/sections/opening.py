"""The first screen of a report: its title, the full answer, the figure beside the answer, and the glossary."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report import points
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.results import Comparison, StudyResults
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.sections import published, rankings, sensitivity
from rankshift_assets.report.shift_sentences import why_behind
from rankshift_assets.report.validation.headline import headline as validation_headline
from rankshift_assets.report.validation.plot import period_drawing
from rankshift_assets.report.validation.points import AUROC_OF_POINTS
from rankshift_assets.report.validation.sentences import against_retraining
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


def title(results: StudyResults) -> str:
    """Return the question that a study answers, for the title of its report."""
    if not results.comparison:
        return "does the model hold?"
    if results.comparison.verdict.periods:
        return "does the pick hold forward in time?"
    return "does the pick hold at other sites?"


def introduction(comparison: Comparison) -> str:
    """Return the sentence that tells a reader in which two ways the algorithms were tested."""
    if comparison.verdict.periods:
        patients = "who came later than those the models learnt from"
    else:
        patients = "of sites that the models had never seen"
    return (
        f"The {len(comparison.algorithms)} algorithms were tested in two ways: on patients set aside at random (the"
        f" random split), and on patients {patients} (the {SPLITS[comparison.ranking.target].lower()})."
    )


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


def _draw_gaps_to_the_best(comparison: Comparison) -> "Figure":
    """Draw how far each algorithm's score is behind the best algorithm's, against the margin that does not matter."""
    from matplotlib.patches import Patch

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, legend, marks

    algorithms = comparison.recommendation.algorithms
    names = comparison.names
    overall_gaps = [row.regret for row in algorithms]
    if comparison.verdict.periods > 1:
        latest_gaps = [row.latest_regret for row in algorithms if row.latest_regret]
        panels = {"Points behind,\nall periods": overall_gaps, "Points behind,\nthe latest": latest_gaps}
    else:
        panels = {f"Points of {label(comparison.metric)}\nbehind the best": overall_gaps}
    rows = Rows.of_algorithms(names, [row.algorithm for row in algorithms], list(panels))
    shading: Json = {"color": "#009E73", "alpha": 0.2, "linewidth": 0}
    for panel, gaps in enumerate(panels.values()):
        rows.panels[panel].axvspan(0, 100 * comparison.verdict.margin, **shading)
        numbers = [Number(100 * gap.estimate, "g", 100 * gap.lower, 100 * gap.upper) for gap in gaps]
        rows.whiskers(panel, numbers, DESIGNS[TEMPORAL])
        rows.panels[panel].use_sticky_edges = False
    legend(rows.figure, {"Within the margin": Patch(**shading)}, marks(names))
    return rows.figure


def _gaps_to_the_best(comparison: Comparison) -> Drawing:
    verdict = comparison.verdict
    if verdict.periods > 1:
        where = f"over {verdict.periods} later periods, and in the latest alone"
    elif verdict.periods:
        where = "on the later patients"
    else:
        where = "at unseen sites"
    if comparison.recommendation.training_size:
        where += ", at the export's size"
    caption = (
        f"How far each algorithm was behind the best in {label(comparison.metric)}, {where}. A line spans what the data"
        f" allow, and one that is clear of 0 rules its algorithm out. {STUDY_METRICS[comparison.metric].meaning}"
        f" A point is 0.01 of it, and a loss within the margin of {points.exactly(verdict.margin)} is taken not to"
        " matter."
    )
    return Drawing(caption, lambda: _draw_gaps_to_the_best(comparison))


def figure(results: StudyResults) -> Drawing | None:
    """Return the figure beside a report's answer: the algorithms' gaps to the best, or one model's scores over time."""
    if results.comparison:
        return _gaps_to_the_best(results.comparison)
    validations = list((results.validation or {}).values())
    return period_drawing(validations[0]) if len(validations) == 1 else None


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
