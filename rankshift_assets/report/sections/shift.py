"""The section on why performance moved. It gives changes alone: the frozen model's levels are not the study's."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.permutation_importance import HARMLESS
from rankshift_assets.report.cells import PERCENT, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.points import DIRECTIONS
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, not_worked_out, told_apart
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Why did performance move?"
NOT_SPLIT = Number(math.nan, instead="not split")
LEAST_CALIBRATION_CHANGE = 0.1
"""In observed over expected outcomes."""
CASE_MIX, CONCEPT = "the mix of patients changed", "patients who look alike now have other outcomes"
METHODS = (
    "To explain the change, the recommended algorithm was refitted once, with the temporal design's hyperparameters, on"
    " 60% of the training era (stopping early on 10%). Its scores on the other 30% and on the test era's new"
    " patients were compared, and the difference split into case mix and concept by weighting both to the patients that"
    " they share (Cai, Namkoong and Yadlowsky's decomposition), with weights from a cross-fitted classifier of the era."
    " Reliance on a predictor was the AUROC lost by permuting it, with a signal's statistics taken together."
)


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


def _discrimination(parts: ShiftComponents, name: str) -> str:
    copy = f"From the training era to the latest patients, a frozen copy of {name}"
    change, skill = _in_brackets(parts.total, "points of AUROC", "+z.1f"), "at telling who will have the outcome"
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
        "That sets era against era. Against what the random split promised, which is another question, the AUROC"
        f" {DIRECTIONS[tested.own_change.direction]}."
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


def _parts(shift: Shift, auroc: ShiftComponents, calibration: ShiftComponents) -> Table:
    rows = [
        {"Change in": score, "Total": Number.of(parts.total, form)}
        | {
            name: Number.of(part, form) if part else NOT_SPLIT
            for name, part in (("Case mix", parts.case_mix), ("Concept", parts.concept))
        }
        for score, parts, form in (("AUROC", auroc, "+z.3f"), ("O/E", calibration, "+z.2f"))
    ]
    note = (
        "Case mix is a change in who the patients are. Concept is a change in the outcomes of patients with the same"
        " predictors, which includes any change in what was not measured. Neither shows a cause."
    )
    if overlap := shift.overlap:
        note += (
            f" The eras overlap by {overlap.shared:.0%}. Once weighted, the rarer outcome counts as"
            f" {overlap.effective_earlier:,.0f} earlier and {overlap.effective_later:,.0f} later cases."
        )
    return Table("The frozen copy's change, split into case mix and concept", rows, note)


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
        "The frozen copy, period by period",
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
    return Table("The frozen copy's reliance on each predictor", rows, note)


def over_time(shift: Shift, times: list[str]) -> "Figure":
    """Draw each period's AUROC and O/E, less those of the training era's held-out cases."""
    from rankshift_assets.report.labels import wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, legend, title_of

    labels = [f"{wrapped(time, 1.25)}\n({row.era})" for time, row in zip(times, shift.periods, strict=True)]
    rows = Rows.of(labels, ["Change in\nAUROC", "Change in\nO/E"])
    for panel, metric in enumerate(("auroc", "observed_over_expected")):
        scores = [getattr(row, metric) for row in shift.periods]
        start = scores[0].estimate
        changes = [Number(each.estimate - start, low=each.low - start, high=each.high - start) for each in scores]
        rows.whiskers(panel, changes, DESIGNS[TEMPORAL])
        rows.rule(panel, 0)
    legend(rows.figure, {}, f"{title_of(proper.heading(shift.algorithm), 3.2)},\none frozen copy")
    return rows.figure


def section(shift: Shift, tested: PerformanceChecks | None = None, eras: dict[str, str] | None = None) -> Section:
    """Return the section. `tested` is what the answer says of the same algorithm."""
    if not (shift.total and (calibration := shift.calibration)):
        return Section(TITLE, not_worked_out(shift))
    auroc = ShiftComponents(total=shift.total, case_mix=shift.case_mix, concept=shift.concept)
    answer, times = [_discrimination(auroc, proper(shift.algorithm))], _times(shift, eras)
    sentences = [_in_detail(shift, auroc), *_predictors(shift)]
    if shift.predictors[0].harm == "yes":
        answer.append(f"The predictor most responsible is {shift.predictors[0].name}.")
    if tested:
        answer += _against_the_answer(shift.total, tested)
    (answer if _is_clear(calibration.total, LEAST_CALIBRATION_CHANGE) else sentences).append(_calibration(calibration))
    caption = (
        "The frozen copy's AUROC and observed over expected outcomes (O/E), less those in the training era. A line is"
        " the period's own 95% interval."
    )
    return Section(
        TITLE,
        " ".join(answer),
        sentences,
        figures={"shift": Drawing(caption, lambda: over_time(shift, times))},
        methods=METHODS,
        files={
            "shift_parts": _parts(shift, auroc, calibration),
            "shift_predictors": _responsible(shift),
            "shift_periods": _periods(shift, times),
        },
    )
