"""The report's sections that only an existing model has: whether it holds, its change over time, and input drift."""

from dataclasses import replace

from rankshift_assets.analysis.shift.batch_drift import OUTSIDE
from rankshift_assets.analysis.validation.figures import PeriodFigures
from rankshift_assets.analysis.validation.judging import ModelValidation
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS
from rankshift_assets.report.card.findings import FIGURES
from rankshift_assets.report.cells import Named, Number, Table
from rankshift_assets.report.evaluated_model import EvaluatedModel
from rankshift_assets.report.names import proper
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import subgroups
from rankshift_assets.report.sentences import first_named
from rankshift_assets.report.small_groups import TOO_FEW, alert_cells, counts, joined, masking_note, per_thousand
from rankshift_assets.report.validation import changes, sentences, times
from rankshift_assets.report.validation.headline import headline, names_of, patients_of, scope
from rankshift_assets.report.validation.plot import period_drawing

OVER_TIME = "Has it changed over time?"
MOST_OPEN_PERIODS = 12
"""A table of more periods than this is folded away, since the figure by period shows the same scores."""
DRIFT_FINDINGS = {
    "recoded": "another unit or code?",
    "new_category": "a category that training did not see",
    "vanished": "missing",
    "gone_missing": "missing in the latest cases",
    "missing_code": "a code for missing?",
    "rare_code": "a code for missing in a few cases? See --missing",
    "coverage": "known more or less often",
    "shifted": "more unusual values",
}


def evaluated_model(name: str, validation: ModelValidation) -> EvaluatedModel | None:
    """Return an existing model's results as input for the sections on calibration, net benefit and subgroups.

    The result is None if the model had too few cases, or if it gives points and not probabilities.
    """
    if not (validation.details and validation.checks):
        return None
    return EvaluatedModel(
        checks=validation.checks,
        clinical=validation.details,
        names=replace(names_of(name), patients=patients_of(validation)),
        thresholds=validation.thresholds,
        gives_advice=False,
    )


def _scores_table(validation: ModelValidation) -> Table:
    """Return a model's scores, beside those on its model card and those of a retrained model where there are any."""
    promised = validation.model.promised
    retraining = validation.retraining
    scores = {
        **validation.by_metric,
        "observed_over_expected": validation.observed_over_expected,
        "slope": validation.slope,
    }
    current = validation.current
    current_scores = {
        "auroc": current.auroc,
        "observed_over_expected": current.observed_over_expected,
        "slope": current.slope,
    }
    if validation.details and not validation.encounters:
        for measures in validation.details.clinical:
            current_scores = {**measures.by_metric, **current_scores}
    current_column = None
    if validation.current_since is not None:
        current_column = f"Since {times.named(validation.current_since)}"
    elif validation.encounters:
        current_column = "Counting each outcome once"
    rows = []
    for metric, score in scores.items():
        if score is None:
            continue
        row: Json = {"Measure": FIGURES[metric], "On these patients": Number.of(score)}
        if current_column:
            row[current_column] = Number.of(current_scores[metric]) if metric in current_scores else None
        if promised:
            row["On its card"] = Number.of(promised.get(metric))
        if retraining and metric in retraining.scores:
            row[f"{proper.heading(retraining.algorithm)}, retrained"] = Number.of(retraining.scores[metric])
        if retraining and metric in retraining.lead:
            row["Retrained less existing"] = Number.of(retraining.lead[metric], "+.3f")
        rows.append(row)
    note = ""
    if promised and not validation.model.is_promise_its_own:
        note = "The card's figures come from the models that its study tested, and not from this export."
    return Table("The model's performance, with 95% intervals", rows, note)


def overall(name: str, validation: ModelValidation) -> Section:
    """Return the section on whether the existing model `name` holds on the study's patients as a whole."""
    caveats = []
    # A model whose risks are too high gets a warning that says the same.
    if "too_high" not in validation.faults:
        caveats.append("If outcomes go unrecorded, or alerts prevent them, the model looks worse than it is.")
    if not validation.model.is_export:
        caveats.append("Nothing shows that a column's scores were made before the outcomes, or without these patients.")
    return Section(
        "Does it hold?",
        headline(name, validation),
        [
            scope(validation),
            *sentences.against_retraining(validation),
            *sentences.on_whom(validation),
            *sentences.about_the_figures(validation),
        ],
        tables={"validation": _scores_table(validation)},
        caveats=caveats,
    )


def _period_row(period: PeriodFigures) -> Json:
    row = {"Period": period.period} | counts(period)
    if not period.auroc:
        return row | {"AUROC": Named("", TOO_FEW)}
    discrimination = {name: score for name, score in period.by_metric.items() if STUDY_METRICS[name].measures_ranking}
    scores = {**discrimination, "observed_over_expected": period.observed_over_expected, "slope": period.slope}
    if not period.observed_over_expected:
        scores = dict(discrimination)
    return row | {subgroups.LABELS[name]: Number.of(score, ".2f") for name, score in scores.items()}


def _alerts_by_period(validation: ModelValidation) -> Table:
    is_probability = validation.model.is_probability
    rows = []
    for period in validation.periods:
        for rates in period.alerts:
            row = {"Period": period.period} | alert_cells(rates, is_probability=is_probability)
            if net_benefit := period.net_benefit.get(f"{rates.threshold:g}"):
                row["Net benefit per 1,000"] = per_thousand(net_benefit)
            rows.append(row)
    return Table(
        "The model's alerts and net benefit by period" if is_probability else "The score's alerts by period",
        rows,
        masking_note(rows),
    )


def over_time(name: str, validation: ModelValidation) -> Section:
    """Return the section on an existing model's performance period by period, and on its changes."""
    answer, *text = changes.in_words(validation) + changes.what_counts(validation)
    if not validation.periods:
        return Section(OVER_TIME, answer, text)
    rows = [_period_row(period) for period in validation.periods]
    note = joined(
        "A slope needs 100 cases of each class." if validation.model.is_probability else "", masking_note(rows)
    )
    by_period = Table("The model's performance by period", rows, note, is_folded=len(rows) > MOST_OPEN_PERIODS)
    drawing = period_drawing(validation)
    return Section(
        OVER_TIME,
        answer,
        text,
        figures={"periods": drawing} if drawing else {},
        tables={"changes": changes.table(validation), "periods": by_period},
        files={"alerts_by_period": _alerts_by_period(validation)},
    )


def _unusual_in_training(share: float) -> Number | Named:
    """Return the cell for the share of unusual training values. Earlier exports hold 2% for any smaller share."""
    return Named("", f"{OUTSIDE:.0%} or less") if share == OUTSIDE else Number(share, ".0%")


def _lately(heading: str, share: float | None) -> Json:
    """Return the cell for a share of the latest cases under its heading, or nothing if the cases have no times."""
    return {} if share is None else {heading: Number(share, ".0%")}


def input_drift(name: str, validation: ModelValidation) -> Section | None:
    """Return the section on how an exported model's inputs differ from its training data, if they were compared."""
    if not (validation.model.drift and validation.auroc):
        return None
    rows = [
        {
            "Predictor": row.predictor,
            "Known in training": Number(row.known_before, ".0%"),
            "Known, all cases": Number(row.known, ".0%"),
            **_lately("Known, latest", row.known_lately),
            "Unusual in training": _unusual_in_training(row.unusual_before),
            "Unusual, all cases": Number(row.unusual, ".0%"),
            **_lately("Unusual, latest", row.unusual_lately),
            "Finding": DRIFT_FINDINGS.get(row.finding or "", ""),
        }
        for row in validation.model.drift
    ]
    drifted_rows = [row for row in rows if row["Finding"]]
    answer = "No input has many more missing or unusual values than in training."
    if drifted_rows:
        answer = f"Yes: {first_named([row.predictor for row in validation.model.drift if row.finding])}."
    note = "A value is unusual if it is outside the middle 98% of the training values, or is a new category."
    if validation.model.drift[0].latest_cases:
        note += " The latest cases are those of the last 200 patients, or of the last 50 if a fault shows more there."
        note += " Cases with a pending outcome count too."
    text = "This check does not detect drift within an input's usual range."
    if not (validation.model.damaged or validation.model.with_new_categories):
        text = f"Drift need not harm the model. {text}"
    return Section(
        "Have its inputs drifted?",
        answer,
        [text],
        tables={"input_drift": Table("The inputs that drifted", drifted_rows, note)},
        files={"inputs": Table("All inputs, against training", rows, note)},
    )


def placed_in_report(section: Section, name: str, *, is_alone: bool) -> Section:
    """Return a section on the existing model `name`, with the title and the file names that it has in the report.

    Beside other models, the title and the file names start with the model's name. A report on this model alone needs
    no such prefix, and shows the figure by period on its first screen instead of in the section.
    """

    def file_name(key: str) -> str:
        stem = key.replace("recommended", "in_brief")
        return stem if is_alone else f"{name}-{stem}"

    figures = dict(section.figures)
    if is_alone:
        figures.pop("periods", None)
    return replace(
        section,
        title=section.title if is_alone else f"{name}: {section.title}",
        figures={file_name(key): drawing for key, drawing in figures.items()},
        tables={file_name(key): table for key, table in section.tables.items()},
        files={file_name(key): table for key, table in section.files.items()},
    )
