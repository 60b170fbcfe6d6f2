"""The section on whether a model works for every subgroup of the patients that it was tested on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, SubgroupFault, SubgroupScores
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.clinical_sentences import (
    faults_of_their_own,
    main_alert,
    percent,
    subgroup_fault_text,
    without_alerts_text,
)
from rankshift_assets.report.evaluated_model import EvaluatedModel
from rankshift_assets.report.names import design_cell
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import TOO_FEW, alert_cells, counts, joined, masking_note, unscored_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does it work for every group of patients?"
MOST_DRAWN = 26
"""The most subgroups that the figure shows. Subgroups in which the model has a fault are kept first."""
LABELS = {metric: heading(metric) for metric in (*STUDY_METRICS, "observed_over_expected")} | {"slope": "Slope"}
"""The column heading of each measure that a subgroup is scored on."""


def _name(group: SubgroupScores | SubgroupFault | SubgroupAlertRates) -> str:
    return f"{group.subgroup}: {group.level}"


def _score_cells(group: SubgroupScores, algorithm: str, metrics: Sequence[str]) -> Json:
    if not group.scores:
        return {"AUROC": Named("", TOO_FEW)}
    scores = group.scores[algorithm]
    return {LABELS[metric]: Number.of(scores[metric], ".2f") for metric in metrics if metric in scores}


def _scores_of_all_algorithms(model: EvaluatedModel) -> Table:
    groups = model.clinical.subgroups
    rows = [
        {
            "Subgroup": _name(group),
            "Design": design_cell(group.design),
            "Algorithm": model.names.cell(algorithm),
            **counts(group),
            "Few events": "yes" if group.few_events else "no",
            **_score_cells(group, algorithm, list(LABELS)),
        }
        for group in groups
        for algorithm in model.names.algorithms
    ]
    note = f"Few events means under {FEW_EVENTS}. A slope needs {FEW_EVENTS} of the tested cases in each class."
    note = joined(note, unscored_note(groups), masking_note(rows))
    return Table("Scores of every algorithm, by subgroup", rows, note)


def _alerts_of_all_algorithms(model: EvaluatedModel) -> Table:
    rows = [
        {"Subgroup": _name(row), "Algorithm": model.names.cell(row.algorithm)} | alert_cells(row)
        for row in model.clinical.alerts_by_subgroup
    ]
    return Table(f"Alerts of every algorithm, by subgroup of {model.names.tested}", rows, masking_note(rows))


def _table_of_the_model(model: EvaluatedModel, groups: list[SubgroupScores], alert: AlertRates) -> Table:
    """Return the table of the model's AUROC, calibration and alerts in each subgroup, at the threshold of `alert`."""
    alerts_by_group = {}
    for rates in model.clinical.alerts_by_subgroup:
        if rates.algorithm == alert.algorithm and rates.threshold == alert.threshold:
            cells = alert_cells(rates)
            columns = ("Alerts per 1,000", "Sensitivity", "PPV")
            alerts_by_group[_name(rates)] = {column: cells[column] for column in columns}
    rows = [
        {
            "Subgroup": _name(group),
            **counts(group),
            **_score_cells(group, model.algorithm, ("auroc", "observed_over_expected")),
            **alerts_by_group.get(_name(group), {}),
        }
        for group in groups
    ]
    title = f"{model.names.heading(model.algorithm)}, by subgroup of {model.names.tested}"
    note = f"Alerts are at a risk of {percent(alert.threshold)} or more." if alerts_by_group else ""
    return Table(title, rows, joined(note, unscored_note(groups), masking_note(rows)))


def _differences(model: EvaluatedModel, alert: AlertRates) -> Table:
    """Return the table of how each subgroup's alert rates differ from those of the largest subgroup of its kind."""
    rows = [
        {
            "Subgroup": _name(row),
            "Against": row.reference,
            "Alerts per 1,000": Number.of(row.alerts_per_1000, "+.0f"),
            "Sensitivity": Number.of(row.sensitivity, "+.3f"),
            "Specificity": Number.of(row.specificity, "+.3f"),
            "PPV": Number.of(row.ppv, "+.3f"),
        }
        for row in model.clinical.subgroup_differences
        if row.algorithm == alert.algorithm and row.threshold == alert.threshold
    ]
    note = (
        "Each value is the group's rate minus that of the largest group of its kind, with Newcombe's 95% interval. The"
        " intervals do not allow for the number of comparisons."
        " Groups whose risks differ have other rates even under a perfect model."
    )
    name = model.names.heading(model.algorithm)
    return Table(f"{name}: differences between subgroups at a risk of {percent(alert.threshold)}", rows, note)


def _draw_forest_plot(model: EvaluatedModel, groups: list[SubgroupScores], faulty: set[str]) -> "Figure":
    """Draw the model's AUROC and O/E in each subgroup, and highlight the subgroups whose names are in `faulty`."""
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups
    from rankshift_assets.report.style import HIGHLIGHT

    rows = Rows.of(distinct([_name(group) for group in groups], 1.4, lines=3), ["AUROC", "O/E"])
    characteristics = list(dict.fromkeys(group.subgroup for group in groups))
    striped = characteristics[1::2]
    for position, group in enumerate(groups):
        if _name(group) in faulty:
            rows.shade(position, HIGHLIGHT)
        elif group.subgroup in striped:
            rows.shade(position)
        if not group.scores:
            rows.remark(position, "too few")
    compared_in_groups(rows, groups, replace(model.names, pick=None))
    return rows.figure


def _forest_plot(model: EvaluatedModel, groups: list[SubgroupScores]) -> Drawing:
    faulty = {_name(fault) for fault in faults_of_their_own(model.clinical, model.algorithm)}
    faulty_first = sorted(groups, key=lambda group: _name(group) not in faulty)
    drawn = [group for group in groups if group in faulty_first[:MOST_DRAWN]]
    patients = model.names.tested
    caption = f"AUROC, and observed over expected outcomes (O/E), in groups of {patients}, with 95% intervals."
    if faulty:
        caption += " Groups with a fault of their own are yellow."
    if len(groups) > MOST_DRAWN:
        caption += f" These are {MOST_DRAWN} of {len(groups)} groups; the table has all."
    return Drawing(caption, lambda: _draw_forest_plot(model, drawn, faulty), fold_title="Forest plot of the groups")


def _finding(model: EvaluatedModel, alert: AlertRates) -> list[str]:
    """Return the section's answer and then any further finding, on faults and on groups with almost no alerts."""
    name = model.names(model.algorithm)
    patients = model.names.patients
    faults = subgroup_fault_text(model.clinical, model.algorithm, name, patients, class_weights=model.class_weights)
    without_alerts = without_alerts_text(model.clinical, model.algorithm, alert.threshold)
    if faults:
        return [f"No. {faults}", without_alerts] if without_alerts else [f"No. {faults}"]
    if without_alerts:
        return [f"Not at this threshold. {without_alerts}", "No group has a large, clear fault in its risks."]
    finding = f"In no single group of {model.names.tested} does {name} show a fault that is both large and clear."
    if model.checks.present_faults:
        finding += " The warnings about the whole model still hold."
    return [finding]


def section(model: EvaluatedModel) -> Section | None:
    groups = [group for group in model.clinical.subgroups if group.design == model.clinical.target]
    if not groups:
        return None
    alert = main_alert(model.clinical, model.checks)
    tables = {"subgroups_recommended": _table_of_the_model(model, groups, alert)}
    files = {"subgroups": _scores_of_all_algorithms(model), "subgroup_differences": _differences(model, alert)}
    if not any(group.scores for group in groups):
        answer = f"These data cannot say: every group of {model.names.tested} is too small to score."
        return Section(TITLE, answer, files=files | tables)
    files["alerts_by_subgroup"] = _alerts_of_all_algorithms(model)
    answer, *text = _finding(model, alert)
    text.append("A small group can hide a real fault, and a group of similar patients has a low AUROC under any model.")
    if unscored := [f"'{_name(group)}'" for group in groups if not group.scores]:
        text.append(f"In {first_named(unscored)} the patients are {TOO_FEW}.")
    figures = {"subgroups": _forest_plot(model, groups)}
    return Section(TITLE, answer, text, figures=figures, tables=tables, files=files)
