"""The section on what limits these results."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import SYNTHETIC, first_few, first_named, ties
from rankshift_assets.schemas import FORWARD_LATEST

TITLE = "Caveats"
MOST_PROBLEMS_SHOWN = 5
CENSORING = {
    "by_risk": "The weights allow for censoring that depends on the predicted risk. If patients left follow-up for"
    " reasons that bear on the outcome and that this risk does not show, the figures are biased, and these data"
    " cannot reveal it.",
    "kaplan_meier": "The weights take censoring to be independent of risk. If the sick left follow-up sooner, the"
    " outcome was more common than it seems here.",
}


def _one_seed(results: StudyResults) -> str:
    if not (designs := results.with_one_seed):
        return ""
    if set(results.compared) <= set(designs):
        return "With one seed the noise between seeds is unmeasured, so the intervals are too narrow."
    named = first_named([f"'{design}'" for design in designs])
    return (
        f"With one seed in the design{'s' if len(designs) > 1 else ''} {named} the noise between seeds is unmeasured"
        " there, so the intervals that rest on it are too narrow."
    )


def _covers_tuning(results: StudyResults) -> bool:
    """Whether the answer rests on several seeds of the forward designs, which take different trials."""
    return results.seeds > 1 and any(period.design == FORWARD_LATEST for period in results.verdict.by_period)


def data_caveats(cohort: CohortDescription | None) -> list[str]:
    if not cohort:
        return []
    notes = [f"Warning: {first_few(each.problems, MOST_PROBLEMS_SHOWN).rstrip('?')}." for each in cohort.warnings]
    return [*notes, CENSORING[cohort.censoring_method]] if cohort.censoring_method else notes


def caveats(results: StudyResults) -> list[str]:
    study = results.study
    verdict = results.verdict
    budget = study.budget
    notes: list[tuple[object, str]] = [
        (results.source.synthetic, SYNTHETIC),
        (
            study.left_out,
            f"Left out, as the source has no measurements: {', '.join(study.left_out or [])}.",
        ),
        (budget and budget.preset == "quick", "The 'quick' preset has small models, and is meant for a first look."),
        (results.with_one_seed, _one_seed(results)),
        (
            not budget,
            "The predictions were made elsewhere, so nothing shows that their models never saw the test patients.",
        ),
        (
            verdict.placebo and budget and not budget.tune_placebos,
            "The placebos reuse the temporal design's hyperparameters, so their p-value is approximate.",
        ),
        (
            not results.answer.training_size,
            "There are no learning curves, so each algorithm is judged at the size at which it was trained. Where that"
            " is well short of all the cases, it favours algorithms that need few.",
        ),
        (
            verdict.periods,
            "The answer is for patients like the latest ones. No study can foresee a change that has not yet begun.",
        ),
        (
            not verdict.periods,
            "The verdict judges the one algorithm that this random split picked. Only its bounds allow for sites"
            " differing: the other intervals are for the patients of these sites.",
        ),
        (
            verdict.periods and verdict.random_splits == 1,
            "There is one random split, so the chances of being picked leave out the luck of its training patients.",
        ),
        (
            budget and _covers_tuning(results),
            "The intervals of the two rankings leave out the luck of tuning. Those of the verdict and of the"
            " recommendation allow for it.",
        ),
        (
            budget and not _covers_tuning(results),
            "The intervals do not cover the luck of tuning, which was done once for each design.",
        ),
    ]
    return (
        [text for applies, text in notes if applies]
        + data_caveats(results.cohort)
        + ties(verdict)
        + (study.caveats or [])
    )


def section(texts: list[str]) -> Section:
    return Section(TITLE, "Read these before quoting the answer.", points=texts)
