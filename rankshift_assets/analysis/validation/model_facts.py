"""What is known of an existing model before its risks are compared with the outcomes."""

from typing import Literal, Self

from pydantic import Field

from rankshift_assets.analysis import masking
from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.monitoring.stream import Time
from rankshift_assets.analysis.shift.batch_drift import DAMAGE, InputDrift
from rankshift_assets.analysis.validation.lacking import LackingInput
from rankshift_assets.analysis.validation.late_outcomes import LateOutcomes
from rankshift_assets.analysis.validation.versions import VersionFigures
from rankshift_assets.engine.results import Result, omitted_if_none


class ModelFacts(Result):
    """The origin and the inputs of an existing model. Most fields are set only for an exported model."""

    learnt_from: int | None = 0
    """The number of cases that were left out because they are no later than the model's training cases."""
    of_known_patients: int | None = Field(default=0, exclude_if=lambda count: count == 0)
    """The number of further cases that were left out because the model learnt from their patients, found by id."""
    trained_on: Literal["results", "none"] | None = omitted_if_none()
    """How the model's training patients were kept out of the validation: `results` if their ids were looked up in its
    study's results, `none` if the user declared that none is among the cases, and otherwise None."""
    has_untraceable_recalibration: bool | None = omitted_if_none()
    """True if the model was recalibrated on cases that could be left out of the validation by neither date nor id.
    Otherwise None."""
    other_source: str | None = omitted_if_none()
    """The description of the study that trained the model, if that study read another kind of source than this
    validation does, such as MIMIC-IV and not plain tables. Otherwise None."""
    lacking: list[LackingInput] | None = omitted_if_none()
    """The model's inputs that the cases lack, the most important first."""
    without_risk: int | None = 0
    """The number of cases that were left out because the model gave them no risk."""
    is_export: bool = False
    """Whether the model is a folder that rankshift exported, as opposed to a column of risks."""
    id: str | None = None
    parent: str | None = omitted_if_none()
    """The id of the exported model from which this one was recalibrated."""
    column: str | None = omitted_if_none()
    """The table's column that holds the model's scores, if the model is no export."""
    learnt_until: float | str | None = None
    """The time of the model's latest training case, as a date or as a number such as a year."""
    promised: dict[str, Interval] = {}
    """The test scores on the model's card, by metric."""
    is_promise_its_own: bool = False
    """Whether the test scores on the model's card were measured on this very model. They were not if the model was
    refitted or recalibrated after the test."""
    alert: ChosenAlert | None = None
    drift: list[InputDrift] = []
    """How each of the model's inputs differs, in the cases being validated, from its training data."""
    unit_steps: dict[str, str] | None = omitted_if_none()
    """For each input that seems to be in another unit, at some time or throughout, a phrase with the evidence."""
    repaired: list[str] | None = omitted_if_none()
    """The inputs that the validating study's own `derive` rules changed before the model read them."""
    cautions: list[str] = []
    """The warnings on the model's card that apply to every use of the model."""
    is_probability: bool = True
    """Whether the model gives risks. Points and other scores are judged on ranking and alerts alone."""
    has_event_times: bool = Field(default=False, exclude_if=lambda has_times: not has_times)
    """Whether the outcome is given by the event's time, without which no score is known to precede the event."""
    horizon_hours: float | None = omitted_if_none()
    """The hours within which an event makes a score positive, if the outcome is given by the event's time."""
    years_per_time: int | None = omitted_if_none()
    """The number of years that a case's time stands for, if it is only the first of several, as in MIMIC-IV."""
    scores_after_event: int | None = Field(default=0, exclude_if=lambda count: count == 0)
    """The number of the table's scores, of every version of the model, that were made at or after their event. It is
    None if that count is small."""
    live_version: str | None = omitted_if_none()
    """The version that is in use now, if the table has a column of versions. Only this version is judged."""
    versions: list[VersionFigures] = Field(default=[], exclude_if=lambda versions: not versions)
    """The figures of every version that has cases with a known outcome, in the order of time."""
    late_outcomes: LateOutcomes | None = omitted_if_none()
    """Set if the latest cases' events seem not to be recorded yet, even after any delay that the study states."""
    scores_stuck: Time | None = omitted_if_none()
    """The time from which nearly all cases have one and the same score, if that lasts to the end of the table. The
    cases from that time on are left out."""

    @property
    def damaged(self) -> list[InputDrift]:
        """The inputs that seem recoded or have gone missing, other than those that the data are known to lack."""
        lacking = {row.name for row in self.lacking or ()}
        return [row for row in self.drift if row.finding in DAMAGE and row.predictor not in lacking]

    @property
    def with_new_categories(self) -> list[str]:
        """The names of the predictors in which many cases have a category that the model did not learn."""
        return [row.predictor for row in self.drift if row.finding == "new_category"]

    def with_small_counts_masked(self) -> Self:
        """Return a copy in which each count of cases that were left out is None if it is from 1 to 9."""
        counts = ("learnt_from", "of_known_patients", "without_risk")
        return self.model_copy(update={name: masking.published(getattr(self, name)) for name in counts})
