"""The section on why performance moved. It gives changes alone: the frozen model's levels are not the study's."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import HARMLESS, PredictorImportance
from rankshift_assets.analysis.shift.trailing_pick import is_clearly_lower, relied_clearly_less
from rankshift_assets.report.cells import PERCENT, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.points import DIRECTIONS
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import MOST_NAMED, first_named, not_worked_out, told_apart
from rankshift_assets.schemas import RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Why did performance move?"
NOT_SPLIT = Number(math.nan, instead="not split")
LEAST_CALIBRATION_CHANGE = 0.1
"""In observed over expected outcomes."""
CASE_MIX = "the mix of patients changed"
CONCEPT = "patients who look alike now have other outcomes"
METHODS = (
    "To explain the change, the recommended algorithm was refitted once, with the temporal design's hyperparameters, on"
    " 60% of the training era (stopping early on 10%). Its scores on the other 30% and on the test era's new"
    " patients were compared, and the difference split into case mix and concept by weighting both to the patients that"
    " they share (Cai, Namkoong and Yadlowsky's decomposition), with weights from a cross-fitted classifier of the era."
    " Reliance on a predictor was the AUROC lost by permuting it, with a signal's statistics taken together."
)
PICK_METHODS = (
    "The algorithm that random splits picked most often was clearly behind, and was examined in the same way, on the"
    " same cases."
)
HOW_TO_COMPARE = (
    "Both copies learnt from the same part of the training era. A predictor's worth is the AUROC that is lost when it"
    " is shuffled, so below zero it misleads the model. Predictors that carry the same information share their worth."
)


@dataclass(frozen=True)
class FrozenCopy:
    """A frozen model whose change was worked out: the recommended algorithm's, or the random split's pick's."""

    shift: Shift
    auroc: ShiftComponents
    calibration: ShiftComponents
    is_pick: bool

    @classmethod
    def of(cls, shift: Shift | None, *, is_pick: bool = False) -> "FrozenCopy | None":
        if not (shift and shift.total and shift.calibration):
            return None
        auroc = ShiftComponents(total=shift.total, case_mix=shift.case_mix, concept=shift.concept)
        return cls(shift, auroc, shift.calibration, is_pick)

    @property
    def name(self) -> str:
        return proper(self.shift.algorithm)

    @property
    def blamed(self) -> list[PredictorImportance]:
        """The predictors that harmed its AUROC, the most responsible first."""
        return [row for row in self.shift.predictors if row.harm == "yes"]

    @property
    def calibration_moved(self) -> bool:
        return _is_clear(self.calibration.total, LEAST_CALIBRATION_CHANGE)

    def predictor(self, name: str) -> PredictorImportance | None:
        """Return the row of a predictor, unless it was screened out."""
        return next((row for row in self.shift.predictors if row.name == name), None)


def _is_clear(change: Interval, least: float = 0) -> bool:
    return (change.high < 0 or change.low > 0) and abs(change.estimate) >= least


def _in_points(change: Interval) -> str:
    return str(Number(100 * change.estimate, "+.1f", 100 * change.low, 100 * change.high))


def _in_brackets(change: Interval, unit: str, form: str) -> str:
    estimate, low, high = (f"{100 * value:{form}}" for value in (change.estimate, change.low, change.high))
    return f"({estimate} {unit}, 95% interval {low} to {high})"


def _cause(parts: ShiftComponents) -> str:
    """Name the cause, as the end of a sentence: each part that is clear of chance and has the total's sign."""
    if not (parts.case_mix and parts.concept):
        return ""
    both = {CASE_MIX: parts.case_mix, CONCEPT: parts.concept}
    share = {name: part.estimate / parts.total.estimate for name, part in both.items()}
    named = sorted((name for name in both if _is_clear(both[name]) and share[name] > 0), key=lambda name: -share[name])
    if not named:
        return "; these data are too few to say why"
    if len(named) == 2 and share[named[0]] < 2 / 3:
        return f", both because {named[0]} and because {named[1]}"
    return f", {'mainly' if share[named[0]] > 0.5 else 'in part'} because {named[0]}"


def _discrimination(parts: ShiftComponents, copy: str) -> str:
    """Say how the AUROC moved. `copy` opens the sentence, and names the model."""
    change = _in_brackets(parts.total, "points of AUROC", "+z.1f")
    skill = "at telling who will have the outcome"
    if _is_clear(parts.total, HARMLESS):
        return f"{copy} became {'worse' if parts.total.estimate < 0 else 'better'} {skill} {change}{_cause(parts)}."
    did = "changed by under a point" if _is_clear(parts.total) else "did not clearly change"
    return f"{copy} {did} in its skill {skill} {change}."


def _against_the_answer(total: Interval, tested: PerformanceChecks) -> list[str]:
    """Explain why this comparison and the answer's point different ways, if they do."""
    here = ("fell" if total.estimate < 0 else "rose") if _is_clear(total, HARMLESS) else "unclear"
    if not tested.own_change or here == tested.own_change.direction:
        return []
    return [
        "That compares the two eras. Compared with the random split's patients, as in the answer, the AUROC of"
        f" {proper(tested.algorithm)} {DIRECTIONS[tested.own_change.direction]}."
    ]


def _calibration(parts: ShiftComponents) -> str:
    if not Number.of(parts.total).has_bounds:
        return "The level of its risks cannot be compared, as it predicted no outcomes."
    change = _in_brackets(parts.total, "for every 100 predicted", "+z,.0f")
    if _is_clear(parts.total, LEAST_CALIBRATION_CHANGE):
        way = "fewer" if parts.total.estimate < 0 else "more"
        return f"There are now {way} outcomes for the risks that it gives {change}{_cause(parts)}."
    return f"The outcomes for the risks that it gives show no large and clear change {change}."


def _predictors(shift: Shift) -> list[str]:
    def named(harm: str, *, drifted: bool) -> str:
        rows = [row for row in shift.predictors if (row.harm, row.drifted) == (harm, drifted)]
        rows = rows if harm == "yes" else sorted(rows, key=lambda row: -row.drift)
        return first_named([row.name for row in rows]) if rows else ""

    text = [
        f"{opening} {names}."
        for opening, names in (
            ("The AUROC was harmed by the drift of", named("yes", drifted=True)),
            ("With no clear drift, the link to the outcome weakened for", named("yes", drifted=False)),
            ("The AUROC was not harmed by the drift of", named("no", drifted=True)),
            ("These data cannot say whether it was harmed by the drift of", named("unclear", drifted=True)),
        )
        if names
    ]
    return text or ["No single predictor clearly drifted, or clearly lost its worth."]


def _in_detail(shift: Shift, parts: ShiftComponents) -> str:
    if parts.case_mix and parts.concept:
        return (
            f"Of the change in AUROC, {_in_points(parts.case_mix)} points come from the mix of patients, and"
            f" {_in_points(parts.concept)} from other outcomes in patients who look alike. Neither shows a cause."
        )
    culprit = f", above all in {shift.most_drifted}" if shift.most_drifted else ""
    return f"The change is not split by cause, as the eras' patients differ too much{culprit}."


def _worth(predictor: PredictorImportance, pick: FrozenCopy, recommended: FrozenCopy) -> str:
    """Say what one of the pick's predictors was worth to both frozen copies, in each era."""
    text = (
        f"To {pick.name}, {predictor.name} was worth {100 * predictor.reliance_before:z.1f} points of AUROC in the"
        f" training era and {100 * predictor.reliance_after:z.1f} on the latest patients"
    )
    if not (same := recommended.predictor(predictor.name)):
        return f"{text}. Its worth to {recommended.name} was not measured."
    return f"{text}; to {recommended.name}, {100 * same.reliance_before:z.1f} and {100 * same.reliance_after:z.1f}."


def _reliance_compared(pick: FrozenCopy, recommended: FrozenCopy) -> list[str]:
    """Say whether the recommended model relied less on the predictors that harmed the pick."""
    less: list[str] = []
    unclear: list[str] = []
    for predictor in pick.blamed:
        if same := recommended.predictor(predictor.name):
            (less if relied_clearly_less(same, predictor) else unclear).append(predictor.name)
    subject = proper.heading(recommended.shift.algorithm)
    return [
        f"{subject} {how} on {first_named(names)}."
        for how, names in (("relied less", less), ("did not clearly rely less", unclear))
        if names
    ]


def _what_failed(pick: FrozenCopy, recommended: FrozenCopy | None) -> list[str]:
    """Name the predictors behind the fall of the pick's AUROC."""
    if not pick.blamed:
        return ["No single predictor is clearly responsible for that fall."]
    names = first_named([row.name for row in pick.blamed])
    is_worthless = all(row.reliance_after < HARMLESS for row in pick.blamed)
    text = f"It relied on {names}, which {'stopped working' if is_worthless else 'became less useful'}."
    return [text, *_reliance_compared(pick, recommended)] if recommended else [text]


def why_behind(pick_shift: Shift, recommended_shift: Shift) -> list[str]:
    """Say whether a fall over time explains why the random split's pick is behind, and which predictors failed it."""
    pick = FrozenCopy.of(pick_shift, is_pick=True)
    recommended = FrozenCopy.of(recommended_shift)
    if not pick:
        return [not_worked_out(pick_shift)]
    total = pick.auroc.total
    fell = total.high < 0
    did = "fell" if fell else "did not clearly fall"
    text = [
        f"A copy of it was fitted on the training era alone. From that era to the latest patients, its AUROC {did}"
        f" {_in_brackets(total, 'points', '+z.1f')}{_cause(pick.auroc) if fell else ''}."
    ]
    lost_ground = bool(recommended and is_clearly_lower(total, recommended.auroc.total))
    if fell:
        text += _what_failed(pick, recommended)
        if recommended and not lost_ground:
            text.append(
                f"The AUROC of {recommended.name} did not clearly hold up better"
                f" {_in_brackets(recommended.auroc.total, 'points', '+z.1f')}, so the fall may not explain the gap."
            )
        return text
    if recommended and lost_ground:
        text.append(
            f"No predictor is blamed, but it lost ground to {recommended.name}, whose AUROC did better"
            f" {_in_brackets(recommended.auroc.total, 'points', '+z.1f')}."
        )
    else:
        text.append("So a fall in AUROC is not shown to be the reason, and no predictor is blamed.")
    if pick.calibration_moved:
        text.append(_calibration(pick.calibration))
    return text


def _parts(copy: FrozenCopy) -> Table:
    rows = [
        {"Change in": score, "Total": Number.of(parts.total, form)}
        | {
            name: Number.of(part, form) if part else NOT_SPLIT
            for name, part in (("Case mix", parts.case_mix), ("Concept", parts.concept))
        }
        for score, parts, form in (("AUROC", copy.auroc, "+z.3f"), ("O/E", copy.calibration, "+z.2f"))
    ]
    note = (
        "Case mix is a change in who the patients are. Concept is a change in the outcomes of patients with the same"
        " predictors, which includes any change in what was not measured. Neither shows a cause."
    )
    if overlap := copy.shift.overlap:
        note += (
            f" The eras overlap by {overlap.shared:.0%}. Once weighted, the rarer outcome counts as"
            f" {overlap.effective_earlier:,.0f} earlier and {overlap.effective_later:,.0f} later cases."
        )
    return Table(f"The frozen copy of {copy.name}: its change, split into case mix and concept", rows, note)


def _times(shift: Shift, eras: dict[str, str] | None) -> list[str]:
    """Name each period. A whole era is named as the study names it, which may be finer than by months."""
    of_periods = [row.era for row in shift.periods]
    return told_apart(
        [eras[row.era] if eras and of_periods.count(row.era) == 1 else row.period for row in shift.periods]
    )


def _periods(shift: Shift, times: list[str]) -> Table:
    rows = [
        {
            "Period": time,
            "Era": "train, held out" if row.era == "train" else row.era,
            "Cases": row.cases,
            "Prevalence": Number(row.prevalence, PERCENT),
            "Mean risk": Number(row.mean_risk, PERCENT),
            "O/E": Number.of(row.observed_over_expected, ".2f"),
            "AUROC": Number.of(row.auroc),
            "AUPRC at the cohort's prevalence": Number.of(row.auprc_at_reference),
        }
        for time, row in zip(times, shift.periods, strict=True)
    ]
    return Table(
        f"The frozen copy of {proper(shift.algorithm)}, period by period",
        rows,
        "It learnt from 60% of the training era, so its scores are not the study's.",
    )


def _responsible(shift: Shift) -> Table:
    rows = [
        {
            "Predictor": row.name,
            "Drifted": "yes" if row.drifted else "not clearly",
            "Reliance before": Number(row.reliance_before, "z.3f"),
            "Reliance after": Number(row.reliance_after, "z.3f"),
            "Change": Number.of(row.change, "+z.3f"),
            "Harm to AUROC": row.harm,
        }
        for row in shift.predictors
    ]
    note = (
        "Reliance is the AUROC lost when the predictor is shuffled; predictors that say the same share it. One comes"
        " first even if nothing moved, so read the last column."
    )
    return Table(f"The frozen copy of {proper(shift.algorithm)}: its reliance on each predictor", rows, note)


def over_time(copies: list[FrozenCopy], times: list[str]) -> "Figure":
    """Draw each period's AUROC and O/E, less those of the training era's held-out cases. The copies share periods."""
    from rankshift_assets.report.labels import fitted, wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, key_to, legend, title_of

    periods = copies[0].shift.periods
    labels = [f"{wrapped(time, 1.25)}\n({row.era})" for time, row in zip(times, periods, strict=True)]
    rows = Rows.of(labels, ["Change in\nAUROC", "Change in\nO/E"])
    entries = {}
    for copy, offset in zip(copies, (-0.04, 0.04) if len(copies) > 1 else (0,), strict=True):
        look = DESIGNS[RANDOM if copy.is_pick else TEMPORAL]
        for panel, metric in enumerate(("auroc", "observed_over_expected")):
            scores = [getattr(row, metric) for row in copy.shift.periods]
            start = scores[0].estimate
            changes = [
                Number(score.estimate - start, low=score.low - start, high=score.high - start) for score in scores
            ]
            rows.whiskers(panel, changes, look, offset)
        name = proper.heading(copy.shift.algorithm)
        entries[f"{fitted(name, 1.6)} (likeliest pick)" if copy.is_pick else title_of(name, 2.9)] = key_to(look)
    rows.rule(0, 0)
    rows.rule(1, 0)
    legend(rows.figure, {**entries}, "One frozen copy of each" if len(copies) > 1 else "One frozen copy")
    return rows.figure


def _finding(copy: FrozenCopy, opening: str, tested: PerformanceChecks | None) -> list[str]:
    """Return what the section's finding says of one frozen copy. `opening` leads up to its name."""
    text = [_discrimination(copy.auroc, f"{opening} a frozen copy of {copy.name}")]
    if blamed := [row.name for row in copy.blamed]:
        subject = "predictors most responsible are" if len(blamed) > 1 else "predictor most responsible is"
        text.append(f"The {subject} {first_named(blamed)}.")
    if tested and not copy.is_pick:
        text += _against_the_answer(copy.auroc.total, tested)
    if copy.calibration_moved:
        text.append(_calibration(copy.calibration))
    return text


def _details(copy: FrozenCopy) -> list[str]:
    text = [_in_detail(copy.shift, copy.auroc), *_predictors(copy.shift)]
    return text if copy.calibration_moved else [*text, _calibration(copy.calibration)]


def _files(copy: FrozenCopy, times: list[str]) -> dict[str, Table]:
    stem = "pick_shift" if copy.is_pick else "shift"
    return {
        f"{stem}_parts": _parts(copy),
        f"{stem}_predictors": _responsible(copy.shift),
        f"{stem}_periods": _periods(copy.shift, times),
    }


def section(
    shift: Shift | None,
    tested: PerformanceChecks | None = None,
    eras: dict[str, str] | None = None,
    pick: Shift | None = None,
) -> Section:
    """Return the section on the recommended algorithm's `shift`, on that of a `pick` that is clearly behind, or both.

    `tested` is what the answer says of the recommended algorithm.
    """
    pick_copy = FrozenCopy.of(pick, is_pick=True)
    recommended_copy = FrozenCopy.of(shift)
    copies = [copy for copy in (pick_copy, recommended_copy) if copy]
    not_made = [result for result in (pick, shift) if result and result.not_made]
    if not copies:
        return Section(TITLE, " ".join(dict.fromkeys(map(not_worked_out, not_made))))
    openings = ("From the training era to the latest patients,", "Over the same time,")
    answer = [text for copy, opening in zip(copies, openings, strict=False) for text in _finding(copy, opening, tested)]
    answer += [f"{proper.heading(result.algorithm)} was left out. {not_worked_out(result)}" for result in not_made]
    sentences = _details(copies[0])
    points = []
    if pick_copy and recommended_copy:
        roles = (
            f"Random splits pick {pick_copy.name} most often, but it is clearly behind, and {recommended_copy.name} is"
            " recommended."
        )
        sentences = [roles, HOW_TO_COMPARE]
        points = [_worth(row, pick_copy, recommended_copy) for row in pick_copy.blamed[:MOST_NAMED]]
        points += [f"{proper.heading(copy.shift.algorithm)}: {' '.join(_details(copy))}" for copy in copies]
    times = _times(copies[0].shift, eras)
    caption = (
        "A frozen copy's AUROC and observed over expected outcomes (O/E), less those in the training era. A line is"
        " the period's own 95% interval."
    )
    return Section(
        TITLE,
        " ".join(answer),
        sentences,
        points=points,
        figures={"shift": Drawing(caption, lambda: over_time(copies, times))},
        methods=f"{METHODS} {PICK_METHODS}" if pick_copy else METHODS,
        files={name: table for copy in copies for name, table in _files(copy, times).items()},
    )
