"""What is known of an existing model before its risks are compared with the outcomes."""

from rankshift_assets.analysis.clinical.alerts import ChosenAlert
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.batch_drift import InputDrift
from rankshift_assets.engine.results import Result, omitted_if_none


class ModelFacts(Result):
    """The origin and the inputs of an existing model. For a plain column of risks only the two counts are set."""

    learnt_from: int = 0
    """The number of cases that were left out because they are no later than the model's training cases."""
    without_risk: int = 0
    """The number of cases that were left out because the model gave them no risk."""
    is_export: bool = False
    """Whether the model is a folder that rankshift exported, as opposed to a column of risks."""
    id: str | None = None
    learnt_until: float | str | None = None
    """The time of the model's latest training case, as a date or as a number such as a year."""
    promised: dict[str, Interval] = {}
    """The test scores on the model's card, by metric."""
    is_promise_its_own: bool = False
    """Whether the card's scores were measured on this very model, and not on a sibling that had fewer cases."""
    alert: ChosenAlert | None = None
    drift: list[InputDrift] = []
    """How each of the model's inputs differs, in the cases being validated, from its training data."""
    unit_steps: dict[str, str] | None = omitted_if_none()
    """A sentence for each input whose values jump at one time, as they do when the input's unit changes."""
    cautions: list[str] = []
    """The warnings on the model's card that apply to every use of the model."""
