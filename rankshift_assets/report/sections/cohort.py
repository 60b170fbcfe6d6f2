"""The section on which cases were studied, and on how the cases of the eras differ."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.description import ByEra, CohortDescription, Statistic
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.results import StudyResults, StudySummary
from rankshift_assets.report.sample_size import sample_size_in_words
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_few
from rankshift_assets.report.small_groups import MASKED, joined, masking_note
from rankshift_assets.schemas import SMALLEST_COUNT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Who was studied?"
MOST_DRIFTED = 5
"""The number of predictors in the report's table of drift, which lists those that drifted furthest. A linked file has
them all."""
MOST_OPEN_ROWS = 30
"""A table of the cases' characteristics with more rows than this would fill the screen, and is folded away."""
ROWS_OF_COUNTS = 2
"""The number of rows that every table of the cases' characteristics has: the cases, and the positives."""
MOST_PROBLEMS_SHOWN = 5
"""The most problems that one warning about the data lists. The warning only counts the rest."""
NO_DIFFERENCE = {None: "no overlap", "complete": "no overlap", "masked": MASKED}
"""The text that replaces a standardised difference that cannot be given, by the reason why it cannot."""
CENSORING_CAVEATS = {
    "by_risk": "The weights allow for censoring that depends on the predicted risk. If patients left follow-up for"
    " reasons that bear on the outcome and that this risk does not show, the figures are biased, and these data"
    " cannot reveal it.",
    "kaplan_meier": "The weights take censoring to be independent of risk. If the sick left follow-up sooner, the"
    " outcome was more common than it seems here.",
}


def in_a_cell(statistic: Statistic) -> str:
    """Format a statistic for a table of characteristics: a count with its share, or a median with its quartiles."""
    if statistic.quartiles:
        low, median, high = statistic.quartiles
        return f"{median:,g} ({low:,g} to {high:,g})"
    shares = " to ".join(f"{share:.1%}" for share in (statistic.share, statistic.share_at_most) if share is not None)
    if statistic.count is not None:
        return f"{statistic.count:,} ({shares})" if shares else f"{statistic.count:,}"
    if shares:
        return shares
    return MASKED if statistic.kind == "masked" else "none known"


def _cells_by_era(study: StudySummary, row: ByEra) -> Json:
    if not study.eras:
        return {"All cases": in_a_cell(row.train)}
    return {f"{era.title()} ({span})": in_a_cell(getattr(row, era)) for era, span in study.eras.items()}


def _table_one(cohort: CohortDescription, study: StudySummary) -> Table:
    """Return the table of the cases' characteristics, with a column for each era."""
    rows = [{"Characteristic": row.characteristic} | _cells_by_era(study, row) for row in cohort.table_one]
    note = "Count (share), or median (quartiles)."
    eras = study.eras or ["train"]
    if any(getattr(row, era).share_at_most for row in cohort.table_one for era in eras):
        note += " A share is a range where a few values are missing."
    title = "Characteristics of the cases, by era" if study.eras else "Characteristics of the cases"
    return Table(title, rows, joined(note, masking_note(rows)), is_folded=len(rows) > MOST_OPEN_ROWS)


def _table_one_by_outcome(cohort: CohortDescription) -> Table:
    """Return the table of the cases' characteristics, with a column for each outcome."""
    rows = []
    for row in cohort.table_one_by_outcome:
        statistics = {"Without the outcome": row.negative, "With it": row.positive, "Censored": row.censored}
        cells = {column: in_a_cell(statistic) for column, statistic in statistics.items() if statistic}
        rows.append({"Characteristic": row.characteristic} | cells)
    return Table(
        "Characteristics of the cases, by outcome",
        rows,
        joined("Count (share), or median (quartiles).", masking_note(rows)),
    )


def _losses_by_era(cohort: CohortDescription, study: StudySummary) -> Table:
    """Return the table of the cases that each inclusion rule left out in each era."""
    rows = [{"Rule": "; ".join(loss.rules)} | _cells_by_era(study, loss) for loss in cohort.losses_by_era or []]
    note = (
        "Count (share of the era's cases that reached the rule). Cases that lie in no era are not counted. Rules share"
        f" a row where one leaves out fewer than {SMALLEST_COUNT} cases of an era."
    )
    return Table("Cases excluded by each rule, by era", rows, joined(note, masking_note(rows)), is_folded=True)


def _included_and_excluded(cohort: CohortDescription) -> Table:
    """Return the table that sets the cohort's cases beside those that the inclusion rules left out."""
    rows = [
        {"Characteristic": row.characteristic, "Included": in_a_cell(row.included), "Excluded": in_a_cell(row.excluded)}
        for row in cohort.included_and_excluded or []
    ]
    note = "Count (share), or median (quartiles). A share of positives is of the cases whose outcome is known."
    return Table("Characteristics of the included and the excluded cases", rows, joined(note, masking_note(rows)))


def _drift(cohort: CohortDescription, study: StudySummary, most: int | None = None) -> Table:
    """Return the table of the predictors that drifted between the eras, or of only the `most` that drifted furthest."""
    drifted = cohort.drift[:most]
    rows = []
    for row in drifted:
        difference = Number(row.standardised_difference, "+.2f", instead=NO_DIFFERENCE[row.no_difference])
        cells = {"Predictor": row.predictor, "What moved": row.aspect, "Standardised difference": difference}
        rows.append(cells | _cells_by_era(study, row))
    note = "Test era minus training era, divided by the pooled SD, with values clipped at the 1st and 99th percentiles."
    if any(row.no_difference == "complete" for row in drifted):
        note += " No overlap is the largest drift there can be: all cases went from one state to another."
    title = "The predictors that drifted most" if len(drifted) < len(cohort.drift) else "The predictors that drifted"
    return Table(title, rows, joined(note, masking_note(rows)), is_folded=True)


def _missingness(cohort: CohortDescription, study: StudySummary) -> Table:
    rows = [{"Predictor": row.predictor} | _cells_by_era(study, row) for row in cohort.missingness]
    title = "Missing values by era" if study.eras else "Missing values"
    return Table(title, rows, joined("Predictors that are never missing are not listed.", masking_note(rows)))


def _draw_flow(cohort: CohortDescription, study: StudySummary) -> "Figure":
    """Draw the flow chart of the cases: a box for each inclusion rule, and then a row with a box for each era."""
    from matplotlib.figure import Figure

    from rankshift_assets.report.labels import fitted, wrapped
    from rankshift_assets.report.style import GREY, LINE, WIDTH

    rule_texts = []
    for step in cohort.flow:
        rules = [fitted(rule, WIDTH - 0.4, 4) for rule in step.rules]
        rule_texts.append("\n".join([*rules, f"{step.cases:,} cases"]))
    era_texts = []
    for era in cohort.eras:
        name = f"{era.era.title()}\n{wrapped(study.era(era.era), 0.95)}" if study.eras else "The cohort"
        era_texts.append(f"{name}\n{era.cases:,} cases\n{era.positives:,} positive")
    tallest_era = max(era_texts, key=lambda text: text.count("\n"))
    # Heights and vertical positions are in inches from the top. Horizontal positions run from 0 to 1.
    heights = [LINE * (text.count("\n") + 1) + 0.1 for text in (*rule_texts, tallest_era)]
    gap = 0.28
    top = 0.02
    total_height = sum(heights) + gap * len(rule_texts) + 2 * top
    figure = Figure((WIDTH, total_height + 0.1))
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(total_height, 0))
    axes.axis("off")

    def box(left: float, width: float, height: float, text: str) -> None:
        axes.bar(left, height, width, top, align="edge", fill=False, edgecolor=GREY, linewidth=0.7)
        axes.text(left + width / 2, top + height / 2, text, ha="center", va="center", in_layout=False)

    def arrow(x: float) -> None:
        axes.plot([x, x], [top - gap, top - 0.04], color=GREY, marker="v", markevery=[1], linewidth=0.7)

    for position, (step, text) in enumerate(zip(cohort.flow, rule_texts, strict=True)):
        if position > 0:
            arrow(0.5)
            axes.text(0.53, top - gap / 2, f"{step.removed:,} left out", va="center", color=GREY)
        box(0.005, 0.99, heights[position], text)
        top += heights[position] + gap
    spacing = 1.005 / len(era_texts)
    width = spacing - 0.015
    for position, text in enumerate(era_texts):
        left = 0.005 + position * spacing
        arrow(left + width / 2)
        box(left, width, heights[-1], text)
    return figure


def _finding(cohort: CohortDescription, study: StudySummary) -> str:
    """Return the sentences that give the number of cases and the prevalence of the outcome."""
    first_era = cohort.eras[0]
    last_era = cohort.eras[-1]
    had_outcome = "had the outcome:"
    if last_era.effective_cases:
        had_outcome = "were seen to have the outcome. Allowing for censoring, the risk was"
    risk = f"{first_era.prevalence:.1%}"
    if eras := study.eras:
        risk += f" in the training era ({eras['train']}) and {last_era.prevalence:.1%} in the test era ({eras['test']})"
    return f"Of {cohort.cases:,} cases, {cohort.positives:,} {had_outcome} {risk}."


def _predictors(cohort: CohortDescription, study: StudySummary) -> str:
    if not study.eras:
        return f"There were {cohort.predictors:,} predictors."
    drifted = f"{len(cohort.drift):,}" if cohort.drift else "none"
    return f"Of {cohort.predictors:,} predictors, {drifted} clearly drifted between those eras."


def _caveats(cohort: CohortDescription) -> list[str]:
    """Return a caveat for each check of the data that found problems, and one on censoring if cases were censored."""
    caveats = []
    for warning in cohort.warnings:
        problems = first_few(warning.problems, MOST_PROBLEMS_SHOWN)
        caveats.append(f"Warning: {problems.rstrip('?')}.")
    if cohort.censoring_method:
        caveats.append(CENSORING_CAVEATS[cohort.censoring_method])
    return caveats


def section(results: StudyResults) -> Section | None:
    cohort = results.cohort
    study = results.study
    if not cohort:
        return None
    sentences = []
    if cohort.predictors:
        sentences.append(_predictors(cohort, study))
    if results.comparison and results.comparison.selection.sample_size:
        sentences.append(sample_size_in_words(results.comparison.selection.sample_size))
    caption = "The cases that remain after each inclusion rule."
    if any(len(box.rules) > 1 for box in cohort.flow):
        caption += f" A rule that removes fewer than {SMALLEST_COUNT} cases shares a box with a neighbour."
    figures = {}
    if len(cohort.eras) > 1 or any(box.removed for box in cohort.flow):
        figures["cohort_flow"] = Drawing(caption, lambda: _draw_flow(cohort, study), "Flow diagram of the cohort")
    files = {
        "table_one_by_outcome": _table_one_by_outcome(cohort),
        "included_and_excluded": _included_and_excluded(cohort),
        "missingness": _missingness(cohort, study),
    }
    if len(cohort.drift) > MOST_DRIFTED:
        files["all_drift"] = _drift(cohort, study)
    tables = {
        "table_one": _table_one(cohort, study),
        "losses_by_era": _losses_by_era(cohort, study),
        "drift": _drift(cohort, study, MOST_DRIFTED),
    }
    if len(cohort.table_one) <= ROWS_OF_COUNTS and not study.eras:
        # The table only repeats the section's finding.
        files["table_one"] = tables.pop("table_one")
    return Section(
        TITLE,
        _finding(cohort, study),
        sentences,
        figures=figures,
        tables=tables,
        files=files,
        caveats=_caveats(cohort),
    )
