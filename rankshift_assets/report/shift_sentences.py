"""Sentences on why a model's performance changed over time.

They describe a frozen copy: the algorithm refitted on part of the training era, and then scored on that era's held-out
cases and on the test era. The copy's scores are not the study's scores, so the sentences name the copy.
"""

from dataclasses import dataclass

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import SHARES, Shift
from rankshift_assets.analysis.shift.permutation_importance import HARMLESS, PredictorImportance
from rankshift_assets.analysis.shift.trailing_pick import is_clearly_lower, relied_clearly_less
from rankshift_assets.report.cells import Number
from rankshift_assets.report.differences import signed
from rankshift_assets.report.names import proper
from rankshift_assets.report.sentences import first_named

LEAST_CALIBRATION_CHANGE = 0.1
"""The smallest change in the ratio of observed to expected outcomes that the report calls a change in calibration."""
CASE_MIX = "the mix of patients changed"
CONCEPT = "similar patients now have different outcomes"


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


def _discrimination(copy: FrozenCopy) -> str:
    """Return a sentence on how a frozen copy's AUROC changed from the training era to the latest patients, and why."""
    assert copy.shift.before
    assert copy.shift.after
    total = copy.auroc.total
    subject = f"The AUROC of a frozen copy of {copy.name}"
    if not _is_clear(total, HARMLESS):
        verb = "changed only slightly" if _is_clear(total) else "did not clearly change"
        return f"{subject} {verb} from the training era to the latest patients: {signed(total)}."
    verb = "fell" if total.estimate < 0 else "rose"
    return (
        f"{subject} {verb} from {copy.shift.before.auroc.estimate:.3f} in the training era to"
        f" {copy.shift.after.auroc.estimate:.3f} on the latest patients, a difference of"
        f" {signed(total)}{_cause(copy.auroc)}."
    )


def whose_scores(checks: PerformanceChecks | None) -> list[str]:
    """Return sentences on what a frozen copy is, and on why its AUROC is not the one in the recommended `checks`."""
    text = [f"A frozen copy learns from only {SHARES[0]:.0%} of the training era."]
    if checks:
        text.append(
            f"The key figures, with their AUROC of {checks.auroc.estimate:.3f}, are of the {proper(checks.algorithm)}"
            " model that learnt from the whole era."
        )
    return text


def _against_the_random_split(copy: FrozenCopy, checks: PerformanceChecks) -> list[str]:
    """Return a sentence for a reader who was told that the AUROC is below the random split's, if the copy's held up."""
    total = copy.auroc.total
    copy_fell = _is_clear(total, HARMLESS) and total.estimate < 0
    if copy_fell or not checks.own_change or checks.own_change.direction != "fell":
        return []
    return [
        f"So a decline over time may not be why {copy.name} scores lower than on a random split, whose models also"
        " learn from the latest patients."
    ]


def _calibration(components: ShiftComponents) -> str:
    """Return a sentence on how the ratio of observed to expected outcomes changed, and why."""
    total = components.total
    if not Number.of(total).has_bounds:
        return "The level of its risks cannot be compared, as it predicted no outcomes."
    subject = "The copy's ratio of observed to expected outcomes"
    if not _is_clear(total, LEAST_CALIBRATION_CHANGE):
        return f"{subject} {'changed only slightly' if _is_clear(total) else 'did not clearly change'}."
    verb = "fell" if total.estimate < 0 else "rose"
    return f"{subject} {verb}, with a difference of {signed(total)}{_cause(components)}."


def _predictors(shift: Shift) -> list[str]:
    """Return sentences that sort the predictors by whether they drifted, and by whether they harmed the AUROC."""
    kinds = (
        ("The AUROC was harmed by the drift of", "yes", True),
        ("With no clear drift, the link to the outcome weakened for", "yes", False),
        ("The AUROC was not harmed by the drift of", "no", True),
        ("These data cannot say whether the AUROC was harmed by the drift of", "unclear", True),
    )
    text = []
    for opening, harm, drifted in kinds:
        predictors = [row for row in shift.predictors if row.harm == harm and row.drifted == drifted]
        if harm != "yes":
            predictors.sort(key=lambda row: -row.drift)
        if predictors:
            text.append(f"{opening} {first_named([row.name for row in predictors])}.")
    return text or ["No single predictor clearly drifted, or clearly became less important."]


def _decomposition(copy: FrozenCopy) -> list[str]:
    """Return a sentence on how much of the difference in AUROC comes from case mix, and how much from concept shift.

    The list is empty if neither the difference nor the concept shift is clear, since there is nothing to explain.
    """
    auroc = copy.auroc
    if not any(_is_clear(change) for change in (auroc.total, auroc.concept) if change):
        return []
    if not (auroc.case_mix and auroc.concept):
        most_drifted = f", above all in {copy.shift.most_drifted}" if copy.shift.most_drifted else ""
        return [f"The change is not split by cause, as the eras' patients differ too much{most_drifted}."]
    parts = "two opposing parts" if auroc.case_mix.estimate * auroc.concept.estimate < 0 else "two parts"
    return [
        f"The difference in AUROC has {parts}: {signed(auroc.case_mix)} from the mix of patients, and"
        f" {signed(auroc.concept)} from different outcomes in similar patients (concept shift)."
    ]


def finding(copy: FrozenCopy, checks: PerformanceChecks | None, *, with_predictors: bool = True) -> list[str]:
    """Return the main sentences on how one model's performance changed.

    `checks` holds what the study's answer says of the recommended algorithm, so that a disagreement can be explained.
    """
    text = [_discrimination(copy)]
    harmful = [row.name for row in copy.harmful_predictors]
    if harmful and with_predictors:
        subject = "predictors most responsible are" if len(harmful) > 1 else "predictor most responsible is"
        text.append(f"The {subject} {first_named(harmful)}.")
    if checks and not copy.is_pick:
        text += _against_the_random_split(copy, checks)
    if copy.calibration_moved:
        text.append(_calibration(copy.calibration))
    return text


def details(copy: FrozenCopy) -> list[str]:
    """Return the sentences that follow the main finding on one model: the causes of its change, and its predictors."""
    text = [*_decomposition(copy), *_predictors(copy.shift)]
    if not copy.calibration_moved:
        text.append(_calibration(copy.calibration))
    return text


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


def _what_failed(pick: FrozenCopy, recommended: FrozenCopy) -> list[str]:
    """Return sentences that name the predictors behind a fall in AUROC over time, or say that none is clearly to blame.

    `pick` is the model of the algorithm that random splits favour. Further sentences say whether the `recommended`
    algorithm's model relied less on the same predictors.
    """
    harmful = pick.harmful_predictors
    if not harmful:
        return ["No single predictor is clearly responsible for its fall."]
    is_worthless = all(row.reliance_after < HARMLESS for row in harmful)
    change = "stopped working" if is_worthless else "became less useful"
    relied = f"It relied on {first_named([row.name for row in harmful])}, which {change}."
    return [relied, *_reliance_compared(pick, recommended)]


def why_behind(pick: FrozenCopy, recommended: FrozenCopy) -> list[str]:
    """Return sentences on whether a fall over time explains why the algorithm that random splits favour is behind.

    They are meant to follow the findings on both copies, which give each copy's change.
    """
    text = [f"Random splits select {pick.name} most often, but it is clearly worse on later patients."]
    lost_ground = is_clearly_lower(pick.auroc.total, recommended.auroc.total)
    if pick.auroc.total.high < 0:
        text += _what_failed(pick, recommended)
        if not lost_ground:
            text.append(
                f"The AUROC of {recommended.name} did not clearly hold up better, so the fall may not explain the gap."
            )
    elif lost_ground:
        text.append(f"No predictor is blamed, but it lost ground to {recommended.name}, whose AUROC did better.")
    else:
        text.append("A fall in AUROC is not shown to be the reason, and no predictor is blamed.")
    return text
