"""The section on the optional designs, and on those that came with predictions made elsewhere."""

from typing import TYPE_CHECKING

from rankshift_assets.metrics import STUDY_METRICS, heading, label
from rankshift_assets.report.cells import UNDEFINED, Number, Table
from rankshift_assets.report.names import capital
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import first_named, listed, told_apart
from rankshift_assets.schemas import DesignKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Other designs"
MOST_TICKS = 20


def _rolling_periods(results: StudyResults) -> list[str]:
    return told_apart([results.tested_on(row.design) for row in results.extra_designs.rolling or []])


def rolling(results: StudyResults) -> Table:
    rows = [
        {"Design": results.design_cell(row.design), "Tested on": period}
        | {"Pick": results.names.cell(row.pick) if row.pick else UNDEFINED}
        | {"First on test": results.names.cell(row.test_winner)}
        for period, row in zip(_rolling_periods(results), results.extra_designs.rolling or [], strict=True)
    ]
    return Table("Rolling forward splits", rows)


def _given(results: StudyResults) -> list[str]:
    """Return the designs of predictions made elsewhere that the verdict does not use."""
    kinds = (DesignKind.OTHER, DesignKind.SITE)
    scored = sorted({row.design for row in results.scores})
    return [] if results.study.budget else [name for name in scored if results.design(name).kind in kinds]


def given_scores(results: StudyResults) -> Table:
    found = {(row.design, row.algorithm, row.metric): row for row in results.scores}
    metrics = results.study_metrics
    rows = [
        {
            "Design": results.design_cell(design),
            "Rank": Number(row.rank, "g"),
            "Algorithm": results.names.cell(row.algorithm),
        }
        | {heading(metric): Number.of(found[design, row.algorithm, metric]) for metric in metrics}
        for design in _given(results)
        for row in results.ranked(design)
    ]
    moving = [STUDY_METRICS[metric].noun for metric in metrics if STUDY_METRICS[metric].moves_with_prevalence]
    note = f"{capital(listed(moving))} move with prevalence, so compare them within a design."
    return Table("Test scores under the other designs", rows, note)


def rank_over_time(results: StudyResults) -> "Figure":
    """Draw each algorithm's rank in the rolling test periods."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.labels import width_of
    from rankshift_assets.report.style import WIDTH, legend_of_algorithms, looks

    designs = [row.design for row in results.extra_designs.rolling or []]
    periods = _rolling_periods(results)
    ranks = [{row.algorithm: row.rank for row in results.ranked(each)} for each in designs]
    count = len(periods)
    texts = [period.replace(" to ", " to\n").replace(", ", ",\n") for period in periods]
    upright = count * (max(map(width_of, texts)) + 0.1) > WIDTH - 0.7
    below = max(map(width_of, periods)) if upright else 0.3
    figure = Figure((WIDTH, 0.8 + below + 0.12 * len(ranks[0])))
    axes = figure.subplots()
    step = 1 + (count - 1) // MOST_TICKS
    for name, look in looks(results.names).items():
        axes.plot([rank[name] for rank in ranks], **look)
    axes.set_xticks(range(0, count, step), (periods if upright else texts)[::step], rotation=90 if upright else 0)
    axes.set(xlabel="Test period", ylabel="Rank", xlim=(-0.5, count - 0.5), ylim=(len(ranks[0]) + 0.5, 0.5))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_of_algorithms(figure, results.names)
    return figure


def _findings(results: StudyResults) -> list[str]:
    extra = results.extra_designs
    names = results.names
    text = []
    if own := _given(results):
        firsts = [f"{names(results.ranked(design)[0].algorithm)} under '{design}'" for design in own]
        text.append(f"First by {label(results.metric)} came {first_named(firsts)}. That takes no part in the answer.")
    if past := extra.past_random:
        text.append(
            f"A random split of the earlier eras alone, which a researcher could have made at the time, picked"
            f" {names(past.pick)}. On the latest patients the pick by time led it by {Number.of(past.cost, '+.3f')} in"
            f" {label(results.metric)}."
        )
    if extra.rolling:
        winners = list(dict.fromkeys(names(row.test_winner) for row in extra.rolling))
        text.append(f"In {len(extra.rolling)} rolling period(s), first place went to {first_named(winners)}.")
    return text


def section(results: StudyResults) -> Section | None:
    if not (text := _findings(results)):
        return None
    caption = f"Ranks by {label(results.metric)} on successive test periods. Ranks also move by chance."
    figures = {"rank_over_time": Drawing(caption, lambda: rank_over_time(results))}
    return Section(
        TITLE,
        text[0],
        text[1:],
        figures=figures if results.extra_designs.rolling else {},
        tables={"given_scores": given_scores(results)},
        files={"rolling": rolling(results)},
    )
