"""The top of a report's first screen: what is predicted, in whom and when, and any notices."""

import datetime as dt

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.report.results import StudyResults, StudySummary
from rankshift_assets.report.sentences import synthetic_notice
from rankshift_assets.report.validation import times


def _model(model: ModelFacts) -> str:
    """Return a few words that name an existing model, such as "the score 'news2'" or "an exported model"."""
    if model.parent:
        return "a recalibrated model"
    if model.is_export or not model.column:
        return "an exported model"
    name = f"the {'model' if model.is_probability else 'score'} '{model.column}'"
    return f"version '{model.live_version}' of {name}" if model.live_version else name


def _count(validation: ModelValidation) -> int | None:
    """Return the number of encounters or else of cases on which a model was judged, or None if it is masked."""
    return validation.encounters.count if validation.encounters else validation.cases


def _whom_and_when(study: StudySummary, count: int | None, period: str | None) -> str:
    """Return words such as "2,602 ICU stays in MIMIC-IV 3.1, 2008 to 2022", without whatever is not known."""
    population = study.population or "cases"
    words = f"{count:,} {population}" if count else population
    return f"{words}, {period}" if period else words


def _of_validations(study: StudySummary, validations: list[ModelValidation]) -> str:
    """Return the title of a study that only validates. Its cases are those of the model that was judged on most."""
    widest = max(validations, key=lambda validation: _count(validation) or 0)
    subject = _model(widest.model) if len(validations) == 1 else f"{len(validations)} models"
    count = _count(widest)
    period = None
    if count and widest.judged_from is not None and widest.judged_until is not None:
        period = times.span(widest.judged_from, widest.judged_until, widest.model.years_per_time)
    outcome = study.outcome or "the outcome"
    return f"Validating {subject} for predicting {outcome}: {_whom_and_when(study, count, period)}"


def _title(results: StudyResults) -> str:
    """Return a report's title, such as "Predicting death in hospital: 2,602 ICU stays in MIMIC-IV, 2008 to 2022"."""
    study = results.study
    comparison = results.comparison
    if not comparison:
        return _of_validations(study, list((results.validation or {}).values()))
    if not (study.outcome and results.cohort):
        cases = comparison.verdict.cases
        return f"Comparing the imported predictions of {len(comparison.algorithms)} algorithms on {cases:,} later cases"
    return f"Predicting {study.outcome}: {_whom_and_when(study, results.cohort.cases, study.period)}"


def _notices(results: StudyResults) -> list[str]:
    """Return a notice if a study's results are synthetic, and one if they are those of a sensitivity analysis."""
    notices = []
    if results.source.synthetic:
        notices.append(synthetic_notice(results.source))
    if results.study.variant:
        notices.append(
            f"This is the sensitivity analysis {results.study.variant}, and not the study's main result. Only the main"
            " study's models can be exported."
        )
    return notices


def with_title(results: StudyResults, made_on: dt.date) -> StudyResults:
    """Return the results with a title, the day of writing and the notices at the top of their answer."""
    top = {"title": _title(results), "made_on": made_on.isoformat(), "notices": _notices(results)}
    return results.model_copy(update={"answer": results.answer.model_copy(update=top)})
