"""The section on why performance moved."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import FrozenPeriod, Shift
from rankshift_assets.analysis.shift.permutation_importance import HARMLESS, PredictorImportance
from rankshift_assets.report.cells import PERCENT, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.points import DIRECTIONS
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, not_worked_out, told_apart
from rankshift_assets.schemas import TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Why did performance move?"
MOST_ROWS = 10
NOT_SPLIT = Number(float("nan"), instead="not split")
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
    return str(Number(100 * change.estimate, "+z.1f", 100 * change.low, 100 * change.high))


def _cause(parts: ShiftComponents) -> str:
    """As the end of a sentence. A part is named only if it is clear of chance, and goes the way of the total."""
    if not (parts.case_mix and parts.concept):
        return "; the eras' patients differ too much to say why"
    both = {CASE_MIX: parts.case_mix, CONCEPT: parts.concept}
    share = {name: part.estimate / parts.total.estimate for name, part in both.items()}
    named = sorted((name for name in both if _is_clear(both[name]) and share[name] > 0), key=lambda name: -share[name])
    if not named:
        return "; these data are too few to say why"
    if len(named) == 2 and share[named[0]] < 2 / 3:
        return f", both because {named[0]} and because {named[1]}"
    return f", {'mainly' if share[named[0]] > 0.5 else 'in part'} because {named[0]}"


def _discrimination(parts: ShiftComponents, before: FrozenPeriod, after: FrozenPeriod, name: str) -> str:
    span = f"AUROC {before.auroc.estimate:.3f} in the training era, {after.auroc.estimate:.3f} in the latest patients"
    copy = f"One copy of {name} was frozen after the training era."
    if _is_clear(parts.total, HARMLESS):
        way = "worse" if parts.total.estimate < 0 else "better"
        return f"{copy} It became {way} at telling who will have the outcome ({span}){_cause(parts)}."
    if _is_clear(parts.total):
        return f"{copy} How well it tells who will have the outcome changed by under a point ({span})."
    return f"{copy} How well it tells who will have the outcome did not clearly change ({span})."


def _against_the_answer(total: Interval, tested: PerformanceChecks) -> list[str]:
    """Only where the two comparisons seem to disagree."""
    here = ("fell" if total.estimate < 0 else "rose") if _is_clear(total, HARMLESS) else "unclear"
    if here == tested.own_change.direction:
        return []
    return [
        f"The answer says that the AUROC {DIRECTIONS[tested.own_change.direction]} because it asks something else: how"
        " the tested models did against what the random split promised. Quote the answer for that."
    ]


def _whose_figures(after: FrozenPeriod, tested: PerformanceChecks | None) -> list[str]:
    text = ["This copy learnt from only 60% of the training era, so that it could be scored on others of that era."]
    if tested:
        here, there = (Number(100 * each.observed_over_expected.estimate, ",.0f") for each in (after, tested))
        text.append(
            f"On the latest patients it has an AUROC of {after.auroc.estimate:.3f}, and {here} outcomes for every 100"
            f" predicted. The answer's {tested.auroc.estimate:.3f} and {there} are those of the tested models, which"
            " learnt from the whole era and were tuned on the next: those are the ones to quote."
        )
    return text


def _calibration(parts: ShiftComponents, before: FrozenPeriod, after: FrozenPeriod) -> str:
    early, late = (Number(100 * each.observed_over_expected.estimate, ",.0f") for each in (before, after))
    span = f"for every 100 outcomes that it predicted, {early} happened then and {late} now"
    if _is_clear(parts.total, LEAST_CALIBRATION_CHANGE):
        way = "fewer" if parts.total.estimate < 0 else "more"
        return f"There are now {way} outcomes for the risks that it gives ({span}){_cause(parts)}."
    return f"The level of its risks shows no large and clear change ({span})."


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
    total = f"In points of AUROC the change is {_in_points(parts.total)}"
    if parts.case_mix and parts.concept:
        return f"{total}: {_in_points(parts.case_mix)} from case mix, and {_in_points(parts.concept)} from concept."
    culprit = f", above all in {shift.most_drifted}" if shift.most_drifted else ""
    return f"{total}. It is not split into case mix and concept, as the eras have too few like patients{culprit}."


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
    return Table("From the training era to the test era", rows, note)


def _times(shift: Shift, eras: dict[str, str] | None) -> list[str]:
    """A period that is a whole era is named as the study names it, which may be finer than by months."""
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
    return Table("The frozen model, period by period", rows)


def _shown(predictors: list[PredictorImportance]) -> list[PredictorImportance]:
    most_drifted = sorted(predictors, key=lambda row: -row.drift)[: MOST_ROWS // 2]
    return [row for at, row in enumerate(predictors) if at < MOST_ROWS or (row.drifted and row in most_drifted)]


def _responsible(shift: Shift) -> Table:
    rows = [
        {
            "Predictor": row.name,
            "Drift": Number(row.drift, ".0%"),
            "Drifted": "yes" if row.drifted else "not clearly",
            "Reliance before": Number(row.reliance_before, "z.3f"),
            "Reliance after": Number(row.reliance_after, "z.3f"),
            "Change": Number.of(row.change, "+z.3f"),
            "Harm to AUROC": row.harm,
        }
        for row in _shown(shift.predictors)
    ]
    note = (
        "Drift is the share of the latest cases that would need another value to match the training era. Reliance is"
        " the AUROC lost when the predictor is shuffled; predictors that say the same share it. One comes first even"
        " if nothing moved, so read the last column. Drift that spares the AUROC can still move the level of the risks."
    )
    return Table("The predictors most responsible", rows, note)


def over_time(shift: Shift, times: list[str]) -> "Figure":
    from rankshift_assets.report.labels import wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, legend, title_of

    labels = [f"{wrapped(time, 1.25)}\n({row.era})" for time, row in zip(times, shift.periods, strict=True)]
    rows = Rows.of(labels, ["AUROC", "O/E"])
    rows.whiskers(0, [Number.of(row.auroc) for row in shift.periods], DESIGNS[TEMPORAL])
    rows.whiskers(1, [Number.of(row.observed_over_expected) for row in shift.periods], DESIGNS[TEMPORAL])
    rows.rule(1, 1)
    legend(rows.figure, {}, f"{title_of(proper.heading(shift.algorithm), 3.2)},\none frozen copy")
    return rows.figure


def section(shift: Shift, tested: PerformanceChecks | None = None, eras: dict[str, str] | None = None) -> Section:
    """`tested` is what the answer says of the same algorithm."""
    before, after, calibration = shift.before, shift.after, shift.calibration
    if not (before and after and calibration and shift.total):
        return Section(TITLE, not_worked_out(shift))
    auroc, name = (
        ShiftComponents(total=shift.total, case_mix=shift.case_mix, concept=shift.concept),
        proper(shift.algorithm),
    )
    answer, level = [_discrimination(auroc, before, after, name)], _calibration(calibration, before, after)
    sentences, times = [_in_detail(shift, auroc), *_predictors(shift)], _times(shift, eras)
    if shift.predictors[0].harm == "yes":
        answer.append(f"The predictor most responsible is {shift.predictors[0].name}.")
    (answer if _is_clear(calibration.total, LEAST_CALIBRATION_CHANGE) else sentences).append(level)
    if tested:
        answer += _against_the_answer(shift.total, tested)
    caption = (
        f"The frozen copy of {name} on cases that it never saw: AUROC, and observed over expected outcomes (O/E), with"
        " 95% intervals."
    )
    return Section(
        TITLE,
        " ".join(answer),
        [*sentences, *_whose_figures(after, tested)],
        {"shift": Drawing(caption, lambda: over_time(shift, times))},
        {
            "shift_parts": _parts(shift, auroc, calibration),
            "shift_predictors": _responsible(shift),
            "shift_periods": _periods(shift, times),
        },
        METHODS,
    )
