"""The step that compares a study with its sensitivity analyses."""

from dataclasses import dataclass

from rankshift_assets.config.study import Study
from rankshift_assets.config.variants import changes_in_words, inherited
from rankshift_assets.engine.results import Json
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.description import DescriptionStep
from rankshift_assets.pipeline.steps.sensitivity import SensitivityStep
from rankshift_assets.pipeline.steps.verdict import VerdictStep


@dataclass(frozen=True)
class VariantSteps:
    """One sensitivity analysis: its name, its study settings, and the steps that the comparison reads."""

    name: str
    study: Study
    verdict: VerdictStep
    description: DescriptionStep
    report: StudyStep


def _settings(study: Study) -> Json:
    """Return a study's settings as a dictionary, for listing what a sensitivity analysis changes.

    `eras` is None for a study without eras, in place of the placeholder that the `Study` holds.
    """
    settings = inherited(study.model_dump())
    return settings if study.has_eras else settings | {"eras": None}


def sensitivity_step(
    study: Study, verdict: VerdictStep, description: DescriptionStep, variants: list[VariantSteps]
) -> SensitivityStep:
    """Return the step that sets the `variants` beside the main `study`, whose `verdict` and `description` are given."""
    changes = []
    for variant in variants:
        described = changes_in_words(_settings(study), _settings(variant.study))
        changes.append((variant.name, list(described.items())))
    return SensitivityStep(
        verdict=verdict,
        description=description,
        changes=changes,
        verdicts=tuple(variant.verdict for variant in variants),
        descriptions=tuple(variant.description for variant in variants),
        reports=tuple(variant.report for variant in variants),
    )
