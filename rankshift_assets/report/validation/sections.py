"""The sections on one existing model. Calibration, alerts and subgroups are those of any study's report."""

from dataclasses import replace
from typing import TYPE_CHECKING

from rankshift_assets.analysis.validation.figures import PeriodFigures
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.report.card.findings import FIGURES
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.judged import JudgedModel
from rankshift_assets.report.names import proper
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sections import benefit, calibration, subgroups
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import MASKED, TOO_FEW, alert_cells, joined, masking_note
from rankshift_assets.report.validation import sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_LABELS = 4
FINDINGS = {
    "recoded": "another unit or code?",
    "vanished": "missing",
    "coverage": "known more or less often",
    "shifted": "more unusual values",
}


def _figures(found: ModelValidation) -> Table:
    rows = []
    promised = found.model.promised
    compared = found.retraining
    figures = {**found.by_metric, "observed_over_expected": found.observed_over_expected, "slope": found.slope}
    for key, figure in figures.items():
        row: Json = {"Measure": FIGURES[key], "On these patients": Number.of(figure)}
        if promised:
            row["On its card"] = Number.of(promised.get(key))
        if compared and key in compared.scores:
            row[f"{proper.heading(compared.algorithm)}, retrained"] = Number.of(compared.scores[key])
        if compared and key in compared.lead:
            row["Retrained less existing"] = Number.of(compared.lead[key], "+.3f")
        rows.append(row)
    other = promised and not found.model.is_promise_its_own
    note = "The card's figures are of its study's tested models, and not of this very one." if other else ""
    return Table("Its figures, with 95% intervals", rows if found.checks else [], note)


def overall(name: str, found: ModelValidation) -> Section:
    text = [*sentences.advice(name, found), *sentences.on_whom(found)]
    return Section(
        "Does it hold?", sentences.headline(name, found), text, tables={"validation": _figures(found)}, is_open=True
    )


def by_period(periods: list[PeriodFigures]) -> "Figure":
    """Draw O/E above AUROC, with the period of the alarm marked."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    from rankshift_assets.report.style import DESIGNS, GREY, WIDTH, legend
    from rankshift_assets.schemas import TEMPORAL

    figure = Figure((WIDTH, 3.0))
    look = DESIGNS[TEMPORAL] | {"linestyle": "", "markersize": 4 if len(periods) < 30 else 2}
    marked: Json = {"color": "#D55E00", "alpha": 0.25, "linewidth": 0}
    panels = figure.subplots(2, sharex=True)
    alarms = [at for at, period in enumerate(periods) if period.has_alarm]
    for axes, (metric, title) in zip(panels, {"observed_over_expected": "O/E", "auroc": "AUROC"}.items(), strict=True):
        scores = [Number.of(getattr(period, metric)) for period in periods]
        axes.vlines(
            range(len(scores)),
            [each.low for each in scores],
            [each.high for each in scores],
            look["color"],
            linewidth=1,
        )
        axes.plot([each.estimate for each in scores], **look)
        axes.set(ylabel=title, xlim=(-0.6, len(periods) - 0.4))
        for at in alarms:
            axes.axvspan(at - 0.5, len(periods) - 0.4, **marked)
    panels[0].axhline(1, color=GREY, linewidth=0.7)
    ticks = range(0, len(periods), -(-len(periods) // MOST_LABELS))
    labels = [periods[at].period.removeprefix("week of ").partition(" to under")[0] for at in ticks]
    panels[1].set_xticks(ticks, labels, rotation=30, ha="right", rotation_mode="anchor")
    legend(figure, {"From the alarm on": Patch(**marked)} if alarms else {})
    return figure


def period_drawing(found: ModelValidation) -> Drawing | None:
    if len(found.periods) < 2 or not any(period.auroc for period in found.periods):
        return None
    caption = (
        "Observed over expected outcomes (O/E), and AUROC, by period, with 95% intervals. Under 1, risks are too high."
        " A period with too few outcomes has no point."
    )
    return Drawing(caption, lambda: by_period(found.periods))


def _period_row(period: PeriodFigures) -> Json:
    counts = {"Cases": period.cases, "Positives": period.positives}
    row: Json = {"Period": period.period} | {key: MASKED if count is None else count for key, count in counts.items()}
    if not period.auroc:
        return row | {"AUROC": Named("", TOO_FEW)}
    of_ranking = {name: score for name, score in period.by_metric.items() if STUDY_METRICS[name].measures_ranking}
    figures = {**of_ranking, "observed_over_expected": period.observed_over_expected, "slope": period.slope}
    return row | {subgroups.LABELS[name]: Number.of(figure, ".2f") for name, figure in figures.items()}


def over_time(name: str, found: ModelValidation) -> Section | None:
    answer, *text = sentences.monitoring(found)
    if not found.periods:
        return Section("Has it changed over time?", answer, text)
    rows = list(map(_period_row, found.periods))
    alerts = []
    for period in found.periods:
        for rates in period.alerts:
            alerts.append({"Period": period.period} | alert_cells(rates))
            if gain := period.net_benefit.get(f"{rates.threshold:g}"):
                alerts[-1]["Net benefit per 1,000"] = benefit.per_thousand(gain)
    table = Table("Its figures by period", rows, joined("A slope needs 100 cases of each class.", masking_note(rows)))
    drawing = period_drawing(found)
    return Section(
        "Has it changed over time?",
        answer,
        text,
        figures={"periods": drawing} if drawing else {},
        tables={"periods": table},
        files={"alerts_by_period": Table("Its alerts and net benefit by period", alerts, masking_note(alerts))},
    )


def input_drift(found: ModelValidation) -> Section | None:
    if not (found.model.drift and found.checks):
        return None
    rows = [
        {
            "Predictor": row.predictor,
            "Known in training": Number(row.known_before, ".0%"),
            "Known now": Number(row.known, ".0%"),
            "Unusual in training": Number(row.unusual_before, ".0%"),
            "Unusual now": Number(row.unusual, ".0%"),
            "Finding": FINDINGS.get(row.finding or "", ""),
        }
        for row in found.model.drift
    ]
    drifted = [row for row in rows if row["Finding"]]
    answer = "No input has clearly more missing or unusual values than in training."
    if drifted:
        answer = f"Yes: {first_named([row.predictor for row in found.model.drift if row.finding])}."
    note = "Unusual is beyond the middle 98% of training, or of a category that the model did not learn."
    return Section(
        "Have its inputs drifted?",
        answer,
        ["A drift need not harm the model. One within the usual range does not show here."],
        tables={"input_drift": Table("The inputs that drifted", drifted, note)},
        files={"inputs": Table("All inputs, against training", rows, note)},
    )


def _named(section: Section, name: str | None) -> Section:
    """Name a section and its files for an existing model. With `name`, they are told from those of other models."""
    prefix = f"{name}-" if name else ""
    exhibits: Json = {
        kind: {prefix + key.replace("recommended", "in_brief"): each for key, each in getattr(section, kind).items()}
        for kind in ("figures", "tables", "files")
    }
    return replace(section, title=f"{name}: {section.title}" if name else section.title, **exhibits)


def sections_of(name: str, found: ModelValidation, *, is_alone: bool) -> list[Section]:
    """`is_alone` says that the report is of this model only."""
    parts = [overall(name, found), over_time(name, found)]
    if found.details and found.checks:
        judged = JudgedModel(
            **dict(found.details), checks=found.checks, names=sentences.names_of(name), thresholds=found.thresholds
        )
        parts += [calibration.section(judged), benefit.section(judged), subgroups.section(judged), input_drift(found)]
    return [_named(part, None if is_alone else name) for part in parts if part]
