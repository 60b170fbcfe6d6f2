"""The methods paragraphs on a study's predictors and their preprocessing, and on how its patients were split."""

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.config.study import DesignsConfig, PreprocessingConfig
from rankshift_assets.report.names import capital
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import FORWARD_LATEST, SMALLEST_COUNT
from rankshift_assets.sources.source_methods import SourceMethods, in_a_list

SCALINGS = {
    "robust": "scaled by the median and interquartile range, with outliers compressed",
    "standard": "scaled by the mean and standard deviation",
}


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as "one seed" or "3 seeds"."""
    return f"one {noun}" if count == 1 else f"{count:,} {noun}s"


def _always_missing(cohort: CohortDescription) -> list[str]:
    """Return the predictors that no case of the cohort has a value of."""
    return [
        row.predictor
        for row in cohort.missingness
        if all(getattr(row, era.era).count == era.cases for era in cohort.eras)
    ]


def predictors(source: SourceMethods, cohort: CohortDescription, preprocessing: PreprocessingConfig) -> list[str]:
    """Return the sentences on what the predictors were, and on how they were imputed and scaled."""
    empty = _always_missing(cohort)
    sentences = [
        f"The models had {counted(cohort.predictors - len(empty), 'predictor')}.",
        source.predictors_without(empty),
    ]
    if empty:
        names = in_a_list([source.name_of(column) for column in empty])
        was = "were" if len(empty) > 1 else "was"
        sentences.append(f"{capital(names)} {was} missing for every case, and {was} not counted among the predictors.")
    indicators = ", with missing-value indicators," if preprocessing.missing_indicators else ""
    return [
        *sentences,
        f"Numeric predictors were imputed by the median{indicators} and {SCALINGS[preprocessing.scaling]}.",
        "In any categorical predictor, a missing value was a category of its own, and categories with fewer than"
        f" {SMALLEST_COUNT} patients were merged with others.",
        "All preprocessing was fitted on training data alone.",
        source.reference_scores,
    ]


def _temporal_split(eras: dict[str, str]) -> str:
    if "validation" in eras:
        return (
            f"The temporal split had a training era ({eras['train']}), a validation era ({eras['validation']}) and a"
            f" test era ({eras['test']})."
        )
    return (
        f"The temporal split divided the patients of the training era ({eras['train']}) at random into training and"
        f" validation sets, in the ratio 70:15, and tested on the test era ({eras['test']})."
    )


def _further_splits(designs: DesignsConfig) -> list[str]:
    used = []
    if designs.random_repeats:
        used.append(counted(designs.random_repeats, "further random split"))
    if designs.past_random:
        used.append("a random split of the earlier eras that was tested on the test era")
    if designs.rolling:
        used.append(counted(designs.rolling, "rolling-origin split"))
    return [f"The whole procedure was repeated with {listed(used)}."] if used else []


def _forward_validation(comparison: Comparison) -> list[str]:
    verdict = comparison.verdict
    if not verdict.periods or verdict.by_period[-1].design != FORWARD_LATEST:
        return []
    periods = "the test era" if verdict.periods == 1 else f"each of {verdict.periods} successive periods"
    anew = " anew for each seed" if comparison.adjustment.seeds > 1 else ""
    return [
        f"For forward validation, {periods} was predicted by models developed on all earlier cases, which were split"
        f" 70:15 at random into training and validation sets{anew}.",
        "Any case that could not be placed in one period, or that could share an outcome with a training case, was"
        " omitted.",
    ]


def _returning_patients(study: StudySummary) -> list[str]:
    sentences = [
        "Patients who returned in a later era counted in the evaluation on later patients. The rankings under the two"
        " splits and their comparison used only the cases of each patient's first era, and any tuning or early stopping"
        " used only patients who were not in the training set."
    ]
    if study.outcome_delay:
        sentences.append(
            "In every split by time, a case was omitted if it began within the outcome's window of"
            f" {study.outcome_delay:g} (days or, for numeric times, their unit) after the same patient's earlier case."
        )
    return sentences


def splits(comparison: Comparison, study: StudySummary) -> list[str]:
    """Return the sentences on each way in which the patients were split. Imported predictions had their own splits."""
    sentences = []
    if study.designs:
        sentences.append(
            "The random split assigned patients to training, validation and test sets in the ratio 70:15:15, stratified"
            " by outcome."
        )
        if study.eras:
            sentences.append(_temporal_split(study.eras))
        sentences += _further_splits(study.designs)
        sentences += _forward_validation(comparison)
    if comparison.adjustment.has_returning_patients:
        sentences += _returning_patients(study)
    return sentences
