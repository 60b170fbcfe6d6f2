"""The checks of a study's steps, as Dagster asset checks."""

from dataclasses import dataclass

import dagster as dg

from rankshift_assets.engine.results import Json
from rankshift_assets.engine.step import Check
from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.views.values import problems_in_a_line
from rankshift_assets.pipeline.steps.base import StudyStep
from rankshift_assets.pipeline.steps.predictions import Predictions
from rankshift_assets.pipeline.steps.validation import ValidationStep

FITS_ARE_CURRENT = Check(
    "every_fit_is_current",
    "Every algorithm, design and seed has a fit with today's fingerprint.",
    lambda _: [],
    blocking=True,
)
"""The Dagster check, on the asset of all predictions, that every algorithm, design and seed has an up-to-date fit."""


@dataclass(frozen=True)
class CheckOutcome:
    """The problems that one check found in an asset. The check has passed if there are none."""

    name: str
    problems: list[str]
    is_error: bool = True
    """Whether the UI shows a problem in red, as an error, and not in yellow, as a warning."""

    @property
    def _severity(self) -> dg.AssetCheckSeverity:
        return dg.AssetCheckSeverity.ERROR if self.is_error else dg.AssetCheckSeverity.WARN

    @property
    def _metadata(self) -> Json:
        if not self.problems:
            return {}
        return {"problems": dg.MetadataValue.text(problems_in_a_line(self.problems))}

    def as_result(self) -> dg.AssetCheckResult:
        """Return the outcome as an `AssetCheckResult`, which the op that makes the checked asset can yield."""
        return dg.AssetCheckResult(
            check_name=self.name, passed=not self.problems, severity=self._severity, metadata=self._metadata
        )

    def as_evaluation(self, key: dg.AssetKey) -> dg.AssetCheckEvaluation:
        """Return the outcome as an event about the asset `key`, which the op of another asset can yield."""
        return dg.AssetCheckEvaluation(
            asset_key=key,
            check_name=self.name,
            passed=not self.problems,
            severity=self._severity,
            metadata=self._metadata,
        )


def checks_of(steps: list[StudyStep]) -> list[Check]:
    """Return the checks of one asset's steps, including those that do not apply to this study."""
    checks = [check for step in steps for check in step.checks()]
    if isinstance(steps[-1], Predictions):
        checks.append(FITS_ARE_CURRENT)
    return checks


def check_specs(key: dg.AssetKey, steps: list[StudyStep]) -> list[dg.AssetCheckSpec]:
    """Return the declarations of an asset's checks, one for each name."""
    checks = {check.name: check for check in checks_of(steps)}
    # Dagster warns of a blocking check without a result, so a check that does not apply is declared as not blocking.
    return [
        dg.AssetCheckSpec(name, asset=key, description=check.description, blocking=check.blocking and check.applies)
        for name, check in checks.items()
    ]


def _finds_a_failing_model(store: Store, step: StudyStep) -> bool:
    """Return whether the step is a stored validation in which an existing model does not hold."""
    if not isinstance(step, ValidationStep):
        return False
    return any(model.result == "does_not_hold" for model in store.get(step).result.validation.values())


def stored_outcomes(store: Store, steps: list[StudyStep]) -> list[CheckOutcome]:
    """Return what each applicable check of an asset found when the asset's steps were made."""
    checks = {check.name: check for check in checks_of(steps) if check.applies}
    entries = [store.get(step) for step in steps]
    outcomes = []
    for name, check in checks.items():
        problems = [problem for entry in entries for problem in entry.problems.get(name, ())]
        is_error = check.blocking or (name == "model_holds" and _finds_a_failing_model(store, steps[-1]))
        outcomes.append(CheckOutcome(name, problems, is_error))
    return outcomes
