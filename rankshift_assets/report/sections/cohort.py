"""The section on who was studied, and how the eras differ."""

from typing import TYPE_CHECKING

from rankshift_assets.analysis.description import ByEra, CohortDescription, Statistic
from rankshift_assets.analysis.sample_size import SampleSize
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.results import StudySummary
from rankshift_assets.report.sample_size import sample_size_in_words
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.small_groups import MASKED, joined, masking_note
from rankshift_assets.schemas import SMALLEST_COUNT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "The cohort"
MOST_DRIFTED = 10
NO_DIFFERENCE = {None: "no overlap", "complete": "no overlap", "masked": MASKED}


def in_a_cell(statistic: Statistic) -> str:
    """Format a count with its share, or a median with its quartiles."""
    if statistic.quartiles:
        low, middle, high = statistic.quartiles
        return f"{middle:,g} ({low:,g} to {high:,g})"
    shares = " to ".join(f"{share:.1%}" for share in (statistic.share, statistic.share_at_most) if share is not None)
    if statistic.count is not None:
        return f"{statistic.count:,} ({shares})" if shares else f"{statistic.count:,}"
    return shares or (MASKED if statistic.kind == "masked" else "none known")


def _by_era(study: StudySummary, row: ByEra) -> Json:
    if not study.eras:
        return {"All cases": in_a_cell(row.train)}
    return {f"{era.title()} ({span})": in_a_cell(getattr(row, era)) for era, span in study.eras.items()}


def table_one(cohort: CohortDescription, study: StudySummary) -> Table:
    rows = [{"Characteristic": row.characteristic} | _by_era(study, row) for row in cohort.table_one]
    note = "Count (share), or median (quartiles)."
    if any(getattr(row, era).share_at_most for row in cohort.table_one for era in study.eras or ["train"]):
        note += " A share is a range where a few values are missing."
    return Table("The cohort" + " by era" * bool(study.eras), rows, joined(note, masking_note(rows)))


def table_one_by_outcome(cohort: CohortDescription) -> Table:
    titles = {"negative": "Without the outcome", "positive": "With it", "censored": "Censored"}
    rows = [
        {"Characteristic": row.characteristic}
        | {title: in_a_cell(cell) for key, title in titles.items() if (cell := getattr(row, key))}
        for row in cohort.table_one_by_outcome
    ]
    return Table("The cohort by outcome", rows, joined("Count (share), or median (quartiles).", masking_note(rows)))


def drift(cohort: CohortDescription, study: StudySummary, most: int | None = None) -> Table:
    """Return the predictors that drifted, or the `most` that drifted furthest."""
    rows = [
        {
            "Predictor": row.predictor,
            "What moved": row.aspect,
            "Standardised difference": Number(
                row.standardised_difference, "+.2f", instead=NO_DIFFERENCE[row.no_difference]
            ),
        }
        | _by_era(study, row)
        for row in cohort.drift[:most]
    ]
    note = "Test era less training era, over their pooled SD, with values cut at the 1st and 99th percentiles."
    if any(row.no_difference == "complete" for row in cohort.drift[:most]):
        note += " No overlap is the largest drift there can be: all cases went from one state to another."
    title = "The predictors that drifted" + (" most" if len(rows) < len(cohort.drift) else "")
    return Table(title, rows, joined(note, masking_note(rows)))


def missingness(cohort: CohortDescription, study: StudySummary) -> Table:
    rows = [{"Predictor": row.predictor} | _by_era(study, row) for row in cohort.missingness]
    return Table(
        "Missing values" + " by era" * bool(study.eras),
        rows,
        joined("Predictors that are never missing are not listed.", masking_note(rows)),
    )


def flow(cohort: CohortDescription, study: StudySummary) -> "Figure":
    """Draw the flow chart, from the source to the eras."""
    from matplotlib.figure import Figure

    from rankshift_assets.report.labels import fitted, wrapped
    from rankshift_assets.report.style import GREY, LINE, WIDTH

    texts = [
        "\n".join([*(fitted(rule, WIDTH - 0.4, 4) for rule in box.rules), f"{box.cases:,} cases"])
        for box in cohort.flow
    ]
    eras = [
        (f"{era.era.title()}\n{wrapped(study.era(era.era), 0.95)}" if study.eras else "The cohort")
        + f"\n{era.cases:,} cases\n{era.positives:,} positive"
        for era in cohort.eras
    ]
    # The vertical unit is an inch.
    heights = [LINE * (text.count("\n") + 1) + 0.1 for text in (*texts, max(eras, key=lambda era: era.count("\n")))]
    gap = 0.28
    top = 0.02
    total = sum(heights) + gap * len(texts) + 2 * top
    figure = Figure((WIDTH, total + 0.1))
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(total, 0))
    axes.axis("off")

    def box(left: float, width: float, height: float, text: str) -> None:
        axes.bar(left, height, width, top, align="edge", fill=False, edgecolor=GREY, linewidth=0.7)
        axes.text(left + width / 2, top + height / 2, text, ha="center", va="center", in_layout=False)

    def arrow(across: float) -> None:
        axes.plot([across, across], [top - gap, top - 0.04], color=GREY, marker="v", markevery=[1], linewidth=0.7)

    for at, (step, text) in enumerate(zip(cohort.flow, texts, strict=True)):
        if at:
            arrow(0.5)
            axes.text(0.53, top - gap / 2, f"{step.removed:,} left out", va="center", color=GREY)
        box(0.005, 0.99, heights[at], text)
        top += heights[at] + gap
    pitch = 1.005 / len(eras)
    for at, text in enumerate(eras):
        arrow(0.005 + at * pitch + (pitch - 0.015) / 2)
        box(0.005 + at * pitch, pitch - 0.015, heights[-1], text)
    return figure


def section(cohort: CohortDescription | None, study: StudySummary, size: SampleSize | None = None) -> Section | None:
    if not cohort:
        return None
    first = cohort.eras[0]
    last = cohort.eras[-1]
    caption = "What each rule leaves."
    if any(len(box.rules) > 1 for box in cohort.flow):
        caption += f" A rule that removes fewer than {SMALLEST_COUNT} cases shares a box with a neighbour."
    had = (
        "were seen to have the outcome. Allowing for censoring, the risk was"
        if last.effective_cases
        else "had the outcome:"
    )
    drifted = f"{len(cohort.drift):,}" if cohort.drift else "none"
    files = {"table_one_by_outcome": table_one_by_outcome(cohort), "missingness": missingness(cohort, study)}
    if len(cohort.drift) > MOST_DRIFTED:
        files["all_drift"] = drift(cohort, study)
    risk = f"{first.prevalence:.1%}"
    predictors = f"There were {cohort.predictors:,} predictors."
    if eras := study.eras:
        risk += f" in the training era ({eras['train']}) and {last.prevalence:.1%} in the test era ({eras['test']})"
        predictors = f"Of {cohort.predictors:,} predictors, {drifted} clearly drifted between those eras."
    return Section(
        TITLE,
        f"Of {cohort.cases:,} cases, {cohort.positives:,} {had} {risk}.",
        [
            *([predictors] if cohort.predictors else []),
            *([sample_size_in_words(size)] if size else []),
            study.description,
        ],
        {"cohort_flow": Drawing(caption, lambda: flow(cohort, study))},
        {"table_one": table_one(cohort, study), "drift": drift(cohort, study, MOST_DRIFTED)},
        files=files,
    )
