"""Sentences on why a model's performance changed over time.

They describe a frozen copy: the algorithm refitted on part of the training era, and then scored on that era's held-out
cases and on the test era. The copy's scores are not the study's scores, so the sentences give only changes.
"""

from dataclasses import dataclass

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import HARMLESS, PredictorImportance
from rankshift_assets.analysis.shift.trailing_pick import is_clearly_lower, relied_clearly_less
from rankshift_assets.report.cells import Number
from rankshift_assets.report.names import proper
from rankshift_assets.report.points import DIRECTIONS
from rankshift_assets.report.sentences import first_named, not_worked_out

LEAST_CALIBRATION_CHANGE = 0.1
"""The smallest change in the ratio of observed to expected outcomes that the report calls a change in calibration."""
CASE_MIX = "the mix of patients changed"
CONCEPT = "patients who look alike now have other outcomes"


@dataclass(frozen=True)
class FrozenCopy:
    """The change in AUROC and calibration, from the training era to the test era, of a model that was not updated."""

    shift: Shift
    auroc: ShiftComponents
    calibration: ShiftComponents
    is_pick: bool
    """Whether the model is the algorithm that random splits favour, as opposed to the recommended algorithm."""

    @classmethod
    def of(cls, shift: Shift | None, *, is_pick: bool = False) -> "FrozenCopy | None":
        """Return the changes that `shift` holds, or None if there is no such analysis or it could not be made."""
        if not (shift and shift.total and shift.calibration):
            return None
        auroc = ShiftComponents(total=shift.total, case_mix=shift.case_mix, concept=shift.concept)
        return cls(shift, auroc, shift.calibration, is_pick)

    @property
    def name(self) -> str:
        return proper(self.shift.algorithm)

    @property
    def harmful_predictors(self) -> list[PredictorImportance]:
        """The predictors whose change over time clearly lowered the model's AUROC, the most harmful first."""
        return [row for row in self.shift.predictors if row.harm == "yes"]

    @property
    def calibration_moved(self) -> bool:
        return _is_clear(self.calibration.total, LEAST_CALIBRATION_CHANGE)

    def predictor(self, name: str) -> PredictorImportance | None:
        """Return the importance of the predictor `name` to this model, or None if its importance was not measured."""
        return next((row for row in self.shift.predictors if row.name == name), None)


def _is_clear(change: Interval, least: float = 0) -> bool:
    """Return whether a change's confidence interval excludes zero, and the size of its estimate is at least `least`."""
    return (change.high < 0 or change.low > 0) and abs(change.estimate) >= least


def _in_points(change: Interval) -> str:
    return str(Number(100 * change.estimate, "+.1f", 100 * change.low, 100 * change.high))


def _in_brackets(change: Interval, unit: str = "points", form: str = "+z.1f") -> str:
    """Format 100 times a change with its interval, such as "(-2.0 points, 95% interval -3.1 to -0.9)"."""
    interval = f"{100 * change.low:{form}} to {100 * change.high:{form}}"
    return f"({100 * change.estimate:{form}} {unit}, 95% interval {interval})"


def _cause(components: ShiftComponents) -> str:
    """Return a clause that attributes a change to case mix, to concept shift or to both.

    A component is named only if its interval excludes zero and its sign is that of the total change.
    """
    if not (components.case_mix and components.concept):
        return ""
    shares = {}
    for cause, component in ((CASE_MIX, components.case_mix), (CONCEPT, components.concept)):
        share = component.estimate / components.total.estimate
        if _is_clear(component) and share > 0:
            shares[cause] = share
    if not shares:
        return "; these data are too few to say why"
    main_cause, *other_causes = sorted(shares, key=lambda cause: -shares[cause])
    if other_causes and shares[main_cause] < 2 / 3:
        return f", both because {main_cause} and because {other_causes[0]}"
    extent = "mainly" if shares[main_cause] > 0.5 else "in part"
    return f", {extent} because {main_cause}"


def _discrimination(auroc: ShiftComponents, subject: str) -> str:
    """Return a sentence on how a model's AUROC changed, and why. `subject` opens the sentence and names the model."""
    change = _in_brackets(auroc.total, "points of AUROC")
    skill = "at telling who will have the outcome"
    if _is_clear(auroc.total, HARMLESS):
        direction = "worse" if auroc.total.estimate < 0 else "better"
        return f"{subject} became {direction} {skill} {change}{_cause(auroc)}."
    verb = "changed by under a point" if _is_clear(auroc.total) else "did not clearly change"
    return f"{subject} {verb} in its skill {skill} {change}."


def _against_the_answer(change: Interval, checks: PerformanceChecks) -> list[str]:
    """Return sentences for a reader who sees the AUROC move one way here and another way in the study's answer.

    `change` compares the two eras, whereas the answer compares the two designs. If both agree, the list is empty.
    """
    direction = "unclear"
    if _is_clear(change, HARMLESS):
        direction = "fell" if change.estimate < 0 else "rose"
    if not checks.own_change or direction == checks.own_change.direction:
        return []
    return [
        "That compares the two eras. Compared with the random split's patients, as in the answer, the AUROC of"
        f" {proper(checks.algorithm)} {DIRECTIONS[checks.own_change.direction]}."
    ]


def _calibration(components: ShiftComponents) -> str:
    """Return a sentence on how the ratio of observed to expected outcomes changed, and why."""
    if not Number.of(components.total).has_bounds:
        return "The level of its risks cannot be compared, as it predicted no outcomes."
    change = _in_brackets(components.total, "for every 100 predicted", "+z,.0f")
    if _is_clear(components.total, LEAST_CALIBRATION_CHANGE):
        direction = "fewer" if components.total.estimate < 0 else "more"
        return f"There are now {direction} outcomes for the risks that it gives {change}{_cause(components)}."
    return f"The outcomes for the risks that it gives show no large and clear change {change}."


def _predictors(shift: Shift) -> list[str]:
    """Return sentences that sort the predictors by whether they drifted, and by whether they harmed the AUROC."""
    kinds = (
        ("The AUROC was harmed by the drift of", "yes", True),
        ("With no clear drift, the link to the outcome weakened for", "yes", False),
        ("The AUROC was not harmed by the drift of", "no", True),
        ("These data cannot say whether it was harmed by the drift of", "unclear", True),
    )
    text = []
    for opening, harm, drifted in kinds:
        predictors = [row for row in shift.predictors if row.harm == harm and row.drifted == drifted]
        if harm != "yes":
            predictors.sort(key=lambda row: -row.drift)
        if predictors:
            text.append(f"{opening} {first_named([row.name for row in predictors])}.")
    return text or ["No single predictor clearly drifted, or clearly lost its worth."]


def _decomposition(copy: FrozenCopy) -> str:
    """Return sentences on how much of the change in AUROC comes from case mix, and how much from concept shift."""
    if copy.auroc.case_mix and copy.auroc.concept:
        return (
            f"Of the change in AUROC, {_in_points(copy.auroc.case_mix)} points come from the mix of patients, and"
            f" {_in_points(copy.auroc.concept)} from other outcomes in patients who look alike. Neither shows a cause."
        )
    most_drifted = f", above all in {copy.shift.most_drifted}" if copy.shift.most_drifted else ""
    return f"The change is not split by cause, as the eras' patients differ too much{most_drifted}."


def finding(copy: FrozenCopy, opening: str, checks: PerformanceChecks | None) -> list[str]:
    """Return the main sentences on how one model's performance changed. `opening` is the start of the first sentence.

    `checks` holds what the study's answer says of the recommended algorithm, so that a disagreement can be explained.
    """
    text = [_discrimination(copy.auroc, f"{opening} a frozen copy of {copy.name}")]
    if harmful := [row.name for row in copy.harmful_predictors]:
        subject = "predictors most responsible are" if len(harmful) > 1 else "predictor most responsible is"
        text.append(f"The {subject} {first_named(harmful)}.")
    if checks and not copy.is_pick:
        text += _against_the_answer(copy.auroc.total, checks)
    if copy.calibration_moved:
        text.append(_calibration(copy.calibration))
    return text


def details(copy: FrozenCopy) -> list[str]:
    """Return the sentences that follow the main finding on one model: the causes of its change, and its predictors."""
    text = [_decomposition(copy), *_predictors(copy.shift)]
    if not copy.calibration_moved:
        text.append(_calibration(copy.calibration))
    return text


def importance_to_both(predictor: PredictorImportance, pick: FrozenCopy, recommended: FrozenCopy) -> str:
    """Return a sentence on how much AUROC a predictor contributed to each of two models, in each era."""
    text = (
        f"To {pick.name}, {predictor.name} was worth {100 * predictor.reliance_before:z.1f} points of AUROC in the"
        f" training era and {100 * predictor.reliance_after:z.1f} on the latest patients"
    )
    other = recommended.predictor(predictor.name)
    if not other:
        return f"{text}. Its worth to {recommended.name} was not measured."
    return f"{text}; to {recommended.name}, {100 * other.reliance_before:z.1f} and {100 * other.reliance_after:z.1f}."


def _reliance_compared(pick: FrozenCopy, recommended: FrozenCopy) -> list[str]:
    """Return sentences on whether the recommended model relied less on the predictors that harmed the `pick`."""
    clearly_less = []
    not_clearly_less = []
    for predictor in pick.harmful_predictors:
        in_recommended = recommended.predictor(predictor.name)
        if not in_recommended:
            continue
        if relied_clearly_less(in_recommended, predictor):
            clearly_less.append(predictor.name)
        else:
            not_clearly_less.append(predictor.name)
    subject = proper.heading(recommended.shift.algorithm)
    text = []
    if clearly_less:
        text.append(f"{subject} relied less on {first_named(clearly_less)}.")
    if not_clearly_less:
        text.append(f"{subject} did not clearly rely less on {first_named(not_clearly_less)}.")
    return text


def _what_failed(pick: FrozenCopy, recommended: FrozenCopy | None) -> list[str]:
    """Return sentences that name the predictors behind a fall in AUROC over time, or say that none is clearly to blame.

    `pick` is the model of the algorithm that random splits favour. If the `recommended` algorithm's model is given,
    further sentences say whether it relied less on the same predictors.
    """
    harmful = pick.harmful_predictors
    if not harmful:
        return ["No single predictor is clearly responsible for that fall."]
    is_worthless = all(row.reliance_after < HARMLESS for row in harmful)
    change = "stopped working" if is_worthless else "became less useful"
    text = [f"It relied on {first_named([row.name for row in harmful])}, which {change}."]
    if recommended:
        text += _reliance_compared(pick, recommended)
    return text


def why_behind(pick_shift: Shift, recommended_shift: Shift) -> list[str]:
    """Return sentences on whether a fall over time explains why the algorithm that random splits favour is behind."""
    pick = FrozenCopy.of(pick_shift, is_pick=True)
    recommended = FrozenCopy.of(recommended_shift)
    if not pick:
        return [not_worked_out(pick_shift)]
    change = pick.auroc.total
    opening = "A copy of it was fitted on the training era alone. From that era to the latest patients, its AUROC"
    lost_ground = recommended is not None and is_clearly_lower(change, recommended.auroc.total)
    if change.high < 0:
        text = [f"{opening} fell {_in_brackets(change)}{_cause(pick.auroc)}.", *_what_failed(pick, recommended)]
        if recommended and not lost_ground:
            text.append(
                f"The AUROC of {recommended.name} did not clearly hold up better"
                f" {_in_brackets(recommended.auroc.total)}, so the fall may not explain the gap."
            )
        return text
    text = [f"{opening} did not clearly fall {_in_brackets(change)}."]
    if recommended and lost_ground:
        text.append(
            f"No predictor is blamed, but it lost ground to {recommended.name}, whose AUROC did better"
            f" {_in_brackets(recommended.auroc.total)}."
        )
    else:
        text.append("So a fall in AUROC is not shown to be the reason, and no predictor is blamed.")
    if pick.calibration_moved:
        text.append(_calibration(pick.calibration))
    return text
