"""A report's list of caveats, gathered from the study's settings and its sections, and the section that shows them."""

from rankshift_assets.report.cautions import Caution, gravest_first
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison, StudyResults, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import first_named, listed, synthetic_notice, ties
from rankshift_assets.report.training_sentences import tuned, with_given_params
from rankshift_assets.report.validation import external, sentences
from rankshift_assets.schemas import FORWARD_LATEST

TITLE = "Caveats"


def _one_seed(comparison: Comparison) -> str:
    """Return the caveat that intervals are too narrow in the designs that were fitted with a single seed."""
    designs = comparison.designs_with_one_seed
    if set(comparison.ranking.compared) <= set(designs):
        return "With one seed the noise between seeds is unmeasured, so the intervals are too narrow."
    noun = "designs" if len(designs) > 1 else "design"
    names = first_named([f"'{design}'" for design in designs])
    return (
        f"With one seed in the {noun} {names} the noise between seeds is unmeasured there, so the intervals that rest"
        " on it are too narrow."
    )


def _luck_of_tuning(comparison: Comparison) -> str:
    """Return the caveat on whether the intervals allow for chance in the hyperparameter search.

    They do if the forward designs have several seeds, because each of those seeds takes its own trial of the search.
    """
    has_forward_design = any(period.design == FORWARD_LATEST for period in comparison.verdict.by_period)
    if comparison.adjustment.seeds > 1 and has_forward_design:
        return (
            "The intervals of the two rankings leave out the luck of tuning. Those of the verdict and of the"
            " recommendation allow for it."
        )
    return "The intervals do not cover the luck of tuning, which was done once for each design."


def _of_training(comparison: Comparison) -> list[str]:
    """Return the caveats that follow from tuning, given hyperparameters, class weights and scoring the mean risk."""
    names = comparison.names
    caveats = []
    if tuned(comparison):
        caveats.append(_luck_of_tuning(comparison))
    if given := with_given_params(comparison):
        caveats.append(
            f"The hyperparameters of {first_named([names(name) for name in given])} were given, and we cannot know on"
            " which patients they were tuned. If this study's test patients were among them, those scores are too"
            " good. No interval covers the luck of that tuning."
        )
    if weighted := comparison.with_class_weights:
        caveats.append(
            f"Class weights make the risks of {first_named([names(name) for name in weighted])} too high, so those"
            " risks are no probabilities. That is why their calibration, Brier score, log loss and net benefit can be"
            " poor, and their alerts at a fixed risk too many. AUPRC and AUROC depend only on the order of the risks."
        )
    if comparison.scores_mean_risk:
        caveats.append(
            "The scores are those of several seeds' mean risk. An export is one model, which tends to score less, above"
            " all for an algorithm whose seeds differ much."
        )
    return caveats


def _of_comparison(comparison: Comparison, study: StudySummary) -> list[str]:
    """Return the caveats that follow from how the algorithms were trained and compared."""
    verdict = comparison.verdict
    budget = study.budget
    caveats = []
    if study.left_out:
        left_out = listed([proper(algorithm) for algorithm in study.left_out])
        caveats.append(f"The data have no measurements over time, so the study leaves out {left_out}.")
    if budget and budget.preset == "quick":
        caveats.append("The 'quick' preset has small models, and is meant for a first look.")
    if comparison.designs_with_one_seed:
        caveats.append(_one_seed(comparison))
    if not budget:
        caveats.append(
            "The predictions were made elsewhere, so nothing shows that their models never saw the test patients."
        )
    if verdict.placebo and budget and not budget.tune_placebos and tuned(comparison):
        caveats.append("The placebos reuse the temporal design's hyperparameters, so their p-value is approximate.")
    if not comparison.recommendation.training_size:
        caveats.append(
            "There are no learning curves, so each algorithm is judged at the size at which it was trained. Where that"
            " is well short of all the cases, it favours algorithms that need few."
        )
    if verdict.periods:
        caveats.append(
            "The answer is for patients like the latest ones. No study can foresee a change that has not yet begun."
        )
    else:
        caveats.append(
            "The verdict judges the one algorithm that this random split selected. Only its bounds allow for sites"
            " differing: the other intervals are for the patients of these sites."
        )
    if verdict.periods and verdict.random_splits == 1:
        caveats.append(
            "The chances of being selected come from one random split, and leave out the luck of its training patients."
        )
    if budget:
        caveats += _of_training(comparison)
    return caveats


def _all_warnings(results: StudyResults) -> list[Caution]:
    """Return the answer's warnings and, in a study that also trains, those on its existing models."""
    warnings = list(results.answer.warnings)
    if results.comparison:
        for name, validation in (results.validation or {}).items():
            warnings += gravest_first(sentences.cautions(name, validation, is_alone=False))
    return warnings


def gathered(results: StudyResults, sections: list[Section]) -> list[str]:
    """Return all of a study's warnings in full, and then the caveats of its settings, `sections` and source.

    Each is listed once, even if several sections bring it or a check of the data repeats a warning.
    """
    caveats = [f"Warning: {warning.in_full}" for warning in _all_warnings(results)]
    if results.source.synthetic:
        caveats.append(synthetic_notice(results.source))
    caveats += external.caveats([validation.model for validation in (results.validation or {}).values()])
    if results.comparison:
        caveats += _of_comparison(results.comparison, results.study)
    for section in sections:
        for caveat in section.caveats:
            if caveat not in caveats and not results.answer.warns_of(caveat.removeprefix("Warning: ")):
                caveats.append(caveat)
    if results.comparison:
        caveats += ties(results.comparison.verdict)
    caveats += results.study.caveats or []
    return sorted(caveats, key=lambda caveat: not caveat.startswith("Warning: "))


def section(results: StudyResults) -> Section:
    return Section(TITLE, "Read these before quoting the answer.", points=results.caveats)
