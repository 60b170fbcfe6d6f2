"""The section on why performance changed over time, with its tables and figure. `shift_sentences.py` has its text."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.shift.decomposition import ShiftComponents
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import PERCENT, Number, Table
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import not_worked_out, told_apart
from rankshift_assets.report.shift_sentences import FrozenCopy, details, finding, whose_scores, why_behind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Did performance change over time, and why?"
NOT_SPLIT = Number(math.nan, instead="not split")
METHODS = (
    "To explain changes over time, the recommended algorithm was refitted on 60% of the training era, with 10% for any"
    " early stopping. Its performance and permutation importance were compared between the other 30% and the test era's"
    " new patients. Where the eras overlapped enough, the change was decomposed into case mix and concept shift (Cai,"
    " Namkoong and Yadlowsky), with weights from a cross-fitted classifier of the era."
)
PICK_METHODS = "The algorithm that random splits selected most often was examined in the same way."


def _components_row(score: str, components: ShiftComponents, form: str) -> Json:
    return {
        "Change in": score,
        "Total": Number.of(components.total, form),
        "Case mix": Number.of(components.case_mix, form) if components.case_mix else NOT_SPLIT,
        "Concept": Number.of(components.concept, form) if components.concept else NOT_SPLIT,
    }


def _components_table(copy: FrozenCopy) -> Table:
    """Return the table that splits a model's changes in AUROC and in calibration into case mix and concept shift."""
    rows = [_components_row("AUROC", copy.auroc, "+z.3f"), _components_row("O/E", copy.calibration, "+z.2f")]
    note = (
        "Case mix is a change in who the patients are. Concept is a change in the outcomes of patients with the same"
        " predictors, which includes any change in what was not measured. Neither shows a cause."
    )
    if overlap := copy.shift.overlap:
        note += (
            f" The eras overlap by {overlap.shared:.0%}. Once weighted, the rarer outcome counts as"
            f" {overlap.effective_earlier:,.0f} earlier and {overlap.effective_later:,.0f} later cases."
        )
    return Table(f"Frozen {copy.name}: case mix and concept shift", rows, note)


def _period_names(shift: Shift, eras: dict[str, str] | None) -> list[str]:
    """Return a distinct name for each scored period. A period that is a whole era takes that era's name in `eras`."""
    period_eras = [period.era for period in shift.periods]
    names = []
    for period in shift.periods:
        is_whole_era = period_eras.count(period.era) == 1
        names.append(eras[period.era] if eras and is_whole_era else period.period)
    return told_apart(names)


def _periods_table(shift: Shift, period_names: list[str]) -> Table:
    rows = [
        {
            "Period": name,
            "Era": "train, held out" if row.era == "train" else row.era,
            "Cases": row.cases,
            "Prevalence": Number(row.prevalence, PERCENT),
            "Mean risk": Number(row.mean_risk, PERCENT),
            "O/E": Number.of(row.observed_over_expected, ".2f"),
            "AUROC": Number.of(row.auroc),
            "AUPRC at the cohort's prevalence": Number.of(row.auprc_at_reference),
        }
        for name, row in zip(period_names, shift.periods, strict=True)
    ]
    note = "It learnt from 60% of the training era, so its scores are not the study's."
    return Table(f"Frozen {proper(shift.algorithm)}: scores by period", rows, note)


def _predictors_table(shift: Shift) -> Table:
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
        "Reliance is the AUROC lost when the predictor is shuffled; correlated predictors share it. Some predictor"
        " comes first even if nothing changed, so read the last column."
    )
    return Table(f"Frozen {proper(shift.algorithm)}: importance of each predictor, by era", rows, note)


def _draw_change_over_time(copies: list[FrozenCopy], period_names: list[str]) -> "Figure":
    """Draw each model's AUROC and O/E in each period."""
    from rankshift_assets.report.labels import fitted, wrapped
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import CONTRAST, MAIN, key_to, legend, title_of

    periods = copies[0].shift.periods
    labels = [f"{wrapped(name, 1.25)}\n({period.era})" for name, period in zip(period_names, periods, strict=True)]
    rows = Rows.of(labels, ["AUROC", "O/E"])
    offsets = (-0.04, 0.04) if len(copies) > 1 else (0,)
    entries = {}
    for copy, offset in zip(copies, offsets, strict=True):
        style = CONTRAST if copy.is_pick else MAIN
        aurocs = [Number.of(period.auroc) for period in copy.shift.periods]
        ratios = [Number.of(period.observed_over_expected) for period in copy.shift.periods]
        rows.whiskers(0, aurocs, style, offset)
        rows.whiskers(1, ratios, style, offset)
        name = proper.heading(copy.shift.algorithm)
        label = f"{fitted(name, 1.4)} (most often selected)" if copy.is_pick else title_of(name, 2.9)
        entries[label] = key_to(style)
    rows.rule(1, 1)
    legend(rows.figure, {**entries})
    return rows.figure


def section(
    shift: Shift | None,
    checks: PerformanceChecks | None = None,
    eras: dict[str, str] | None = None,
    pick: Shift | None = None,
) -> Section:
    """Return the section on why performance changed, for one algorithm or for two.

    `shift` is the analysis of the recommended algorithm, and `pick` that of the algorithm that random splits favour.
    `checks` holds what the study's answer says of the recommended algorithm, and `eras` names the eras.
    """
    pick_copy = FrozenCopy.of(pick, is_pick=True)
    recommended_copy = FrozenCopy.of(shift)
    copies = [copy for copy in (pick_copy, recommended_copy) if copy]
    failed = [analysis for analysis in (pick, shift) if analysis and analysis.not_made]
    if not copies:
        reasons = dict.fromkeys(not_worked_out(analysis) for analysis in failed)
        return Section(TITLE, " ".join(reasons))

    answer = finding(copies[0], checks)
    sentences = details(copies[0])
    paragraphs = []
    if pick_copy and recommended_copy:
        # `why_behind` names the predictors that harmed the pick.
        answer = [*finding(pick_copy, checks, with_predictors=False), *finding(recommended_copy, checks)]
        sentences = why_behind(pick_copy, recommended_copy)
        paragraphs = [f"{proper.heading(copy.shift.algorithm)}: {' '.join(details(copy))}" for copy in copies]
    for analysis in failed:
        answer.append(f"{proper.heading(analysis.algorithm)} was left out. {not_worked_out(analysis)}")

    period_names = _period_names(copies[0].shift, eras)
    files = {}
    for copy in copies:
        stem = "pick_shift" if copy.is_pick else "shift"
        files[f"{stem}_parts"] = _components_table(copy)
        files[f"{stem}_predictors"] = _predictors_table(copy.shift)
        files[f"{stem}_periods"] = _periods_table(copy.shift, period_names)
    owner = "Each frozen copy's" if len(copies) > 1 else "The frozen copy's"
    caption = f"{owner} AUROC and observed over expected outcomes (O/E) by period, with 95% intervals."
    return Section(
        TITLE,
        " ".join(answer),
        [*whose_scores(checks if recommended_copy else None), *sentences],
        paragraphs=paragraphs,
        paragraphs_title="Case mix, concept shift and predictors, model by model",
        figures={"shift": Drawing(caption, lambda: _draw_change_over_time(copies, period_names))},
        files=files,
        methods=f"{METHODS} {PICK_METHODS}" if pick_copy else METHODS,
    )


def of_comparison(comparison: Comparison, study: StudySummary) -> Section | None:
    """Return the section on why performance changed, or None if the study did not make that analysis."""
    if not comparison.shift:
        return None
    return section(comparison.shift, comparison.recommendation.fitness[0], study.eras, comparison.pick_shift)
