"""What stands beside the answer on the first screen: its figure, and the meaning of the report's words."""

from typing import TYPE_CHECKING

from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report import points
from rankshift_assets.report.answer import Answer, AnswerPart
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import SPLITS, capital
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing
from rankshift_assets.report.sections import rankings, shift
from rankshift_assets.report.validation import sentences as validation
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def question(results: StudyResults) -> str:
    other = (
        "who came later than those the models learnt from"
        if results.verdict.periods
        else "of sites that the models had never seen"
    )
    return (
        f"The {len(results.algorithms)} algorithms were tested in two ways: on patients set aside at random (the random"
        f" split), and on patients {other} (the {SPLITS[results.target].lower()})."
    )


def _why_behind(results: StudyResults) -> list[AnswerPart]:
    """Return the part on the random split's likeliest pick, where that is clearly behind and was explained."""
    pick = results.pick_shift
    if not pick or not results.shift:
        return []
    name = results.names(pick.algorithm)
    single_pick = results.verdict.validation_picks[RANDOM]
    lead = f"The likeliest pick of a random split, {name}, is clearly behind"
    if single_pick != pick.algorithm:
        lead += f" (this study's own random split picked {results.names(single_pick)})"
    return [AnswerPart(title=f"Why is {name} behind?", sentences=[f"{lead}.", *shift.why_behind(pick, results.shift)])]


def first_screen(results: StudyResults) -> Answer:
    """The answer, with the study's own findings after the verdict."""
    which, cost, *others = results.answer.parts
    found = AnswerPart(title="What did the two splits find?", sentences=rankings.in_brief(results))
    existing = [
        AnswerPart(title=f"And {name}?", sentences=[*validation.advice(name, each), validation.headline(name, each)])
        for name, each in (results.validation or {}).items()
    ]
    return results.answer.model_copy(update={"parts": [which, *existing, cost, *_why_behind(results), found, *others]})


def behind_the_best(results: StudyResults) -> "Figure":
    from matplotlib.patches import Patch

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, legend, marks

    judged = results.answer.algorithms
    names = results.names
    margin = 100 * results.verdict.margin
    panels = {f"Points of {label(results.metric)}\nbehind the best": [row.regret for row in judged]}
    if results.verdict.periods > 1:
        latest = [row.latest_regret for row in judged if row.latest_regret]
        panels = {"Points behind,\nall periods": [row.regret for row in judged], "Points behind,\nthe latest": latest}
    rows = Rows.of_algorithms(names, [row.algorithm for row in judged], list(panels))
    within: Json = {"color": "#009E73", "alpha": 0.2, "linewidth": 0}
    for at, gaps in enumerate(panels.values()):
        rows.panels[at].axvspan(0, margin, **within)
        numbers = [Number(100 * gap.estimate, "g", 100 * gap.lower, 100 * gap.upper) for gap in gaps]
        rows.whiskers(at, numbers, DESIGNS[TEMPORAL])
        rows.panels[at].use_sticky_edges = False
    legend(rows.figure, {"Within the margin": Patch(**within)}, marks(names))
    return rows.figure


def figures(results: StudyResults) -> dict[str, Drawing]:
    periods = results.verdict.periods
    where = (
        f"over {periods} later periods, and in the latest alone"
        if periods > 1
        else "on the later patients"
        if periods
        else "at unseen sites"
    )
    if results.answer.training_size:
        where += ", at the export's size"
    caption = (
        f"How far each algorithm was behind the best in {label(results.metric)}, {where}. A line spans what the data"
        f" allow, and one that is clear of 0 rules its algorithm out. {STUDY_METRICS[results.metric].meaning}"
        " A point is 0.01 of it,"
        f" and a loss within the margin of {points.exactly(results.verdict.margin)} is taken not to matter."
    )
    return {"answer": Drawing(caption, lambda: behind_the_best(results))}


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
"""Those of any report, be it of a study that trains or of one that only validates."""


def terms(results: StudyResults) -> dict[str, str]:
    found = {
        "Design": "A way to divide the patients into those that a model learns from, those that it is tuned on, and"
        f" those that it is tested on. The main ones are the random split and the {SPLITS[results.target].lower()}.",
        "Era": "The split by time learns from the training era, tunes on the validation era, and tests on the test era:"
        " the latest patients.",
        "Pick": f"The algorithm that a design chooses: the best on its {results.verdict.picked_on} cases.",
        "Point, margin": "A point is 0.01 of a score. The margin is the largest loss that is taken not to matter.",
        "Seed": "One run of the training. Runs differ by chance, so a score is the mean of all that were made.",
    }
    if not results.verdict.periods:
        del found["Era"]
    return found | COMMON_TERMS
