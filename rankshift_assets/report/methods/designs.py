"""The methods paragraphs on a study's predictors and their preprocessing, and on how its patients were split."""

from rankshift_assets.config.study import DesignsConfig, PreprocessingConfig
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.sentences import listed
from rankshift_assets.schemas import FORWARD_LATEST, SMALLEST_COUNT
from rankshift_assets.sources.source_methods import SourceMethods

SCALINGS = {
    "robust": "scaled by the median and interquartile range, with outliers compressed",
    "standard": "scaled by the mean and standard deviation",
}


def counted(count: int, noun: str) -> str:
    """Return a number with its noun, such as "one seed" or "3 seeds"."""
    return f"one {noun}" if count == 1 else f"{count:,} {noun}s"


def predictors(source: SourceMethods, count: int, preprocessing: PreprocessingConfig) -> list[str]:
    """Return the sentences on what the `count` predictors were, and on how they were imputed and scaled."""
    indicators = ", with missing-value indicators," if preprocessing.missing_indicators else ""
    return [
        f"The models had {counted(count, 'predictor')}.",
        source.predictors,
        f"Numeric predictors were imputed by the median{indicators} and {SCALINGS[preprocessing.scaling]}.",
        f"Any category with fewer than {SMALLEST_COUNT} patients was merged with others.",
        "All preprocessing was fitted on training data alone.",
    ]


def _temporal_split(eras: dict[str, str]) -> str:
    if "validation" in eras:
        return (
            f"The temporal split used {eras['train']} for training, {eras['validation']} for validation and"
            f" {eras['test']} for testing."
        )
    return (
        f"The temporal split divided the patients of {eras['train']} at random into training and validation sets, in"
        f" the ratio 70:15, and used {eras['test']} for testing."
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
    return [
        f"For forward validation, {periods} was predicted by models trained on all earlier cases, which were split"
        " 70:15 into training and validation sets anew for each seed.",
        "Cases that could not be placed in one period, or that could share an outcome with a training case, were"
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
