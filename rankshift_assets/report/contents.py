"""The one ordered list of the sections that a report can have, and the code that builds those that apply to a study."""

from collections.abc import Callable
from dataclasses import dataclass

from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.report.evaluated_model import EvaluatedModel
from rankshift_assets.report.results import Comparison, StudyResults, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import (
    benefit,
    calibration,
    cohort,
    importance,
    learning_curve,
    other_designs,
    published,
    rankings,
    recommendation,
    sensitivity,
    shift,
    sites,
    subgroups,
    updating,
    verdict,
)
from rankshift_assets.report.validation import encounters, points, versions
from rankshift_assets.report.validation import sections as existing
from rankshift_assets.report.validation.answer import worst_first


@dataclass(frozen=True)
class OfComparison:
    """A section on the comparison of algorithms. A study that only validates existing models does not have it."""

    build: Callable[[Comparison, StudySummary], Section | None]


@dataclass(frozen=True)
class OfEachModel:
    """A section on one model's risks. It appears for the recommended algorithm, and again for each existing model."""

    build: Callable[[EvaluatedModel], Section | None]


@dataclass(frozen=True)
class OfExistingModel:
    """A section that appears once for each existing model. `build` takes the model's name and its validation."""

    build: Callable[[str, ModelValidation], Section | None]


@dataclass(frozen=True)
class OfStudy:
    """A section on the study as a whole, which follows the sections on its algorithms and models."""

    build: Callable[[StudyResults], Section | None]


SECTIONS: list[OfComparison | OfEachModel | OfExistingModel | OfStudy] = [
    OfComparison(recommendation.section),
    OfComparison(rankings.section),
    OfComparison(published.section),
    OfComparison(verdict.section),
    OfComparison(sensitivity.of_comparison),
    OfComparison(sites.of_comparison),
    OfComparison(learning_curve.section),
    OfExistingModel(existing.overall),
    OfExistingModel(encounters.section),
    OfExistingModel(existing.over_time),
    OfEachModel(calibration.section),
    OfEachModel(benefit.section),
    OfEachModel(subgroups.section),
    OfExistingModel(points.alerts_section),
    OfExistingModel(points.subgroups_section),
    OfExistingModel(versions.section),
    OfExistingModel(existing.input_drift),
    OfComparison(importance.of_comparison),
    OfComparison(shift.of_comparison),
    OfComparison(updating.of_comparison),
    OfStudy(other_designs.section),
    OfStudy(cohort.section),
]
"""The sections that a report can have, in order. A function returns None if its section has nothing to say.

A report goes through this list for the comparison of algorithms, then for each existing model, and then for the study
as a whole. Every report closes with its caveats, methods and provenance, which gather from the sections listed here.
"""


def _recommended_model(comparison: Comparison, study: StudySummary) -> EvaluatedModel:
    forward_designs = dict.fromkeys(row.design for row in comparison.clinical.alerts_by_period)
    return EvaluatedModel(
        checks=comparison.recommendation.fitness[0],
        clinical=comparison.clinical,
        names=comparison.names,
        thresholds=comparison.adjustment.thresholds,
        periods={design: comparison.test_period(design, study) for design in forward_designs},
        class_weights=comparison.recommendation.recommended in comparison.with_class_weights,
    )


def _comparison_sections(comparison: Comparison, study: StudySummary) -> list[Section]:
    model = _recommended_model(comparison, study)
    sections = []
    for entry in SECTIONS:
        if isinstance(entry, OfComparison):
            sections.append(entry.build(comparison, study))
        elif isinstance(entry, OfEachModel):
            sections.append(entry.build(model))
    return [section for section in sections if section]


def _existing_model_sections(name: str, validation: ModelValidation, *, is_alone: bool) -> list[Section]:
    """Build the sections on one existing model. `is_alone` says that the report is about no other model."""
    model = existing.evaluated_model(name, validation)
    sections = []
    for entry in SECTIONS:
        if isinstance(entry, OfExistingModel):
            sections.append(entry.build(name, validation))
        elif isinstance(entry, OfEachModel) and model:
            sections.append(entry.build(model))
    return [existing.placed_in_report(section, name, is_alone=is_alone) for section in sections if section]


def sections_of(results: StudyResults) -> list[Section]:
    """Build the sections in `SECTIONS` that apply to a study, in the order in which its report shows them."""
    sections = []
    validations = results.validation or {}
    if results.comparison:
        sections += _comparison_sections(results.comparison, results.study)
    else:
        validations = worst_first(validations)
    is_alone = results.comparison is None and len(validations) == 1
    for name, validation in validations.items():
        sections += _existing_model_sections(name, validation, is_alone=is_alone)
    for entry in SECTIONS:
        if isinstance(entry, OfStudy) and (section := entry.build(results)):
            sections.append(section)
    return sections
