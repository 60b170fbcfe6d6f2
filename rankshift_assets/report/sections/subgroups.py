"""The section on whether the recommended algorithm works for every group of the latest patients."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.clinical.alerts import AlertRates
from rankshift_assets.analysis.clinical.disparities import SubgroupAlertRates
from rankshift_assets.analysis.clinical.subgroups import FEW_EVENTS, SubgroupFault, SubgroupScores
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, heading
from rankshift_assets.report.cells import CHANGE, Named, Number, Table
from rankshift_assets.report.clinical_sentences import named_alert, percent, subgroup_fault_text
from rankshift_assets.report.judged import JudgedModel
from rankshift_assets.report.names import design_cell
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import TOO_FEW, alert_cells, counts, joined, masking_note, unscored_note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Does it work for every group of patients?"
MOST_DRAWN = 26
RATIO = "observed_over_expected"
LABELS = {metric: heading(metric) for metric in (*STUDY_METRICS, RATIO)} | {"slope": "Slope"}


def _name(group: SubgroupScores | SubgroupFault | SubgroupAlertRates) -> str:
    return f"{group.subgroup}: {group.level}"


def _scores(group: SubgroupScores, algorithm: str, metrics: Sequence[str]) -> Json:
    if not group.scores:
        return {"AUROC": Named("", TOO_FEW)}
    own = group.scores[algorithm]
    return {LABELS[metric]: Number.of(own[metric], ".2f") for metric in metrics if metric in own}


def _of_all(results: JudgedModel) -> Table:
    rows = [
        {"Subgroup": _name(group), "Design": design_cell(group.design), "Algorithm": results.names.cell(algorithm)}
        | counts(group)
        | {"Few events": "yes" if group.few_events else "no"}
        | _scores(group, algorithm, list(LABELS))
        for group in results.subgroups
        for algorithm in results.names.algorithms
    ]
    note = f"Few events means under {FEW_EVENTS}. A slope needs {FEW_EVENTS} of the tested cases in each class."
    note = joined(note, unscored_note(results.subgroups), masking_note(rows))
    return Table("Scores of every algorithm, by subgroup", rows, note)


def _alerts_of_all(results: JudgedModel) -> Table:
    rows = [
        {"Subgroup": _name(row), "Algorithm": results.names.cell(row.algorithm)} | alert_cells(row)
        for row in results.alerts_by_subgroup
    ]
    return Table(f"Alerts of every algorithm, by subgroup of {results.names.tested}", rows, masking_note(rows))


def _of_the_recommended(results: JudgedModel, latest: list[SubgroupScores], named: AlertRates) -> Table:
    alerts = {
        _name(row): {key: alert_cells(row)[key] for key in ("Alerts per 1,000", "Sensitivity", "PPV")}
        for row in results.alerts_by_subgroup
        if (row.algorithm, row.threshold) == (named.algorithm, named.threshold)
    }
    rows = [
        {"Subgroup": _name(group)}
        | counts(group)
        | _scores(group, named.algorithm, ("auroc", RATIO))
        | alerts.get(_name(group), {})
        for group in latest
    ]
    title = f"{results.names.heading(named.algorithm)}, by subgroup of {results.names.tested}"
    note = f"Alerts are at a risk of {percent(named.threshold)} or more." if alerts else ""
    return Table(title, rows, joined(note, unscored_note(latest), masking_note(rows)))


def _differences(results: JudgedModel, named: AlertRates) -> Table:
    rows = [
        {
            "Subgroup": _name(row),
            "Against": row.reference,
            "Alerts per 1,000": Number.of(row.alerts_per_1000, "+.0f"),
            "Sensitivity": Number.of(row.sensitivity, CHANGE),
            "Specificity": Number.of(row.specificity, CHANGE),
            "PPV": Number.of(row.ppv, CHANGE),
        }
        for row in results.subgroup_differences
        if (row.algorithm, row.threshold) == (named.algorithm, named.threshold)
    ]
    note = (
        "Each group less the largest of its kind, in percentage points, with Newcombe's 95% intervals, which do not"
        " allow for the number of comparisons. Groups whose risks differ have other rates even under a perfect model."
    )
    name = results.names.heading(named.algorithm)
    threshold = percent(named.threshold)
    return Table(f"{name}: differences between subgroups at a risk of {threshold}", rows, note)


def forest(results: JudgedModel, groups: list[SubgroupScores], faulty: set[str]) -> "Figure":
    from rankshift_assets.report.labels import distinct
    from rankshift_assets.report.rows import Rows, compared_in_groups
    from rankshift_assets.report.style import HIGHLIGHT

    rows = Rows.of(distinct([_name(group) for group in groups], 1.4, lines=3), ["AUROC", "O/E"])
    kinds = list(dict.fromkeys(group.subgroup for group in groups))
    for at, group in enumerate(groups):
        if _name(group) in faulty:
            rows.shade(at, HIGHLIGHT)
        elif kinds.index(group.subgroup) % 2:
            rows.shade(at)
        if not group.scores:
            rows.remark(at, "too few")
    compared_in_groups(rows, groups, replace(results.names, pick=None))
    return rows.figure


def _finding(results: JudgedModel, latest: list[SubgroupScores]) -> list[str]:
    checks = results.checks
    name = results.names(checks.algorithm)
    if not any(group.scores for group in latest):
        return [f"These data cannot say: every group of {results.names.tested} is too small to score."]
    if faults := subgroup_fault_text(results, checks.algorithm, name):
        text = [f"No. {faults}"]
    else:
        text = [f"In no one group of {results.names.tested} does {name} show a fault that is both large and clear."]
        if checks.present_faults:
            text[0] += " The warnings about the whole model still hold."
    text.append(
        "That allows for the number of groups, and for AUROC being lower where patients are alike in a strong"
        " predictor. A small group can hide a real fault."
    )
    if unscored := [f"'{_name(group)}'" for group in latest if not group.scores]:
        text.append(f"Nothing is known of its worth for {first_named(unscored)}, where the patients are {TOO_FEW}.")
    return text


def section(results: JudgedModel) -> Section | None:
    if not (latest := [group for group in results.subgroups if group.design == results.target]):
        return None
    named = named_alert(results, results.checks)
    (answer, *text) = _finding(results, latest)
    faulty = {_name(fault) for fault in results.subgroup_faults if fault.algorithm == named.algorithm}
    kept = sorted(latest, key=lambda group: _name(group) not in faulty)[:MOST_DRAWN]
    drawn = [group for group in latest if group in kept]
    caption = (
        f"AUROC, and observed over expected outcomes (O/E), in groups of {results.names.tested}, with 95% intervals."
    )
    if faulty:
        caption += " Groups with a fault are yellow."
    if len(latest) > MOST_DRAWN:
        caption += f" These are {MOST_DRAWN} of {len(latest)} groups; the table has all."
    figures = {"subgroups": Drawing(caption, lambda: forest(results, drawn, faulty))}
    tables = {
        "subgroups_recommended": _of_the_recommended(results, latest, named),
        "subgroup_differences": _differences(results, named),
    }
    files = {"subgroups": _of_all(results)}
    if not any(group.scores for group in latest):
        return Section(TITLE, answer, files=files | tables)
    return Section(TITLE, answer, text, figures, tables, files=files | {"alerts_by_subgroup": _alerts_of_all(results)})
