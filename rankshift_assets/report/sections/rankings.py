"""The section on the two rankings: on the random split's test patients, and on the latest ones."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.masking import SMALLEST_COUNT
from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.analysis.selection.ranking import Ranking, ReferenceScore
from rankshift_assets.analysis.selection.verdict import Verdicts
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import PERCENT, Named, Number, Table
from rankshift_assets.report.names import SPLITS, DisplayNames, design_cell, proper
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sentences import NEW_PATIENTS, first_named
from rankshift_assets.report.small_groups import MASKED, TOO_FEW
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "The two rankings"


def side_by_side(results: Ranking, names: DisplayNames) -> Table:
    metric, rows = results.metric, []
    for pair in zip(*(results.ranked(design) for design in MAIN_DESIGNS), strict=True):
        row: Json = {}
        for design, score in zip(("Random", "Temporal"), pair, strict=True):
            row[f"{design} rank"] = Number(score.rank, "g")
            row[f"{design} design"] = names.cell(score.algorithm)
            row[f"{design} {label(metric)}"] = Number.of(score)
        rows.append(row)
    return Table(f"Both rankings, by test {label(metric)}", rows, "Mean over seeds, with its 95% interval.")


def ranking_under(results: Ranking, design: str) -> Table:
    rows = [
        {"Rank": Number(row.rank, "g"), "Algorithm": proper.cell(row.algorithm), label(results.metric): Number.of(row)}
        for row in results.ranked(design)
    ]
    return Table(f"The {design} design's ranking", rows)


def scores(results: Ranking, names: DisplayNames = proper) -> Table:
    found = {(row.design, row.algorithm, row.metric): row for row in results.scores}
    rows = [
        {"Design": design_cell(design), "Algorithm": names.cell(row.algorithm)}
        | {
            label(metric): Number.of(found[design, row.algorithm, metric])
            for metric in dict.fromkeys(("auprc", "auroc", "auprc_at_reference", results.metric))
        }
        | {f"SD of {label(results.metric)} across seeds": Number(row.sd, ".4f", instead="one seed")}
        for design in MAIN_DESIGNS
        for row in results.ranked(design)
    ]
    return Table("Test scores", rows)


def _reference_row(row: ReferenceScore) -> Json:
    instead = "no case has it" if row.cases == 0 else TOO_FEW
    cases = MASKED if row.cases is None else row.cases
    about = {"Score": row.score, "Design": design_cell(row.design), "Cases with the score": cases, "Of": row.of}
    return about | {label(metric): Number(getattr(row, metric), instead=instead) for metric in ("auprc", "auroc")}


def reference_scores(results: Ranking) -> Table:
    note = "Nothing is learnt, and they are not ranked. Higher is taken as riskier."
    if any(row.cases != 0 and math.isnan(row.auroc) for row in results.reference_scores):
        note += f" Scoring needs {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."
    return Table("Reference scores", [_reference_row(row) for row in results.reference_scores], note)


def standings(results: Verdicts, names: DisplayNames = proper) -> Table:
    rows = [
        {
            "Design": design_cell(row.design),
            "Algorithm": names.cell(row.algorithm),
            "Rank (95% interval)": Number(row.rank, "g", row.rank_low, row.rank_high),
            "In the best set": "yes" if row.in_best_set else "no",
            "Share of resamples won": Number(row.share_of_resamples_won, ".0%"),
        }
        for row in sorted(results.verdict.standings, key=lambda row: (row.design, row.rank))
    ]
    note = "The best set holds all that cannot be told from the best. The share won is descriptive, not a probability."
    return Table("How sure are the ranks?", rows, note)


def _time(results: StudyResults, size: SplitSize) -> Json:
    """The eras are named as the study gives them. A split's own period is no finer than a month."""
    if results.study.eras and size.design == TEMPORAL:
        return {"Time": results.study.era(size.split)}
    if size.period and size.design == RANDOM:
        return {"Time": Named(size.period, "all eras")}
    return {"Time": size.period} if size.period else {}


def splits(results: StudyResults) -> Table:
    rows = [
        {"Design": results.design_cell(row.design), "Split": row.split}
        | _time(results, row)
        | {"Cases": row.cases, "Positives": row.positives, "Prevalence": Number(row.prevalence, PERCENT)}
        for row in results.splits or results.held_out
        if not results.design(row.design).repeat
    ]
    return Table("Sizes of the splits", rows)


def slope_chart(results: Ranking, names: DisplayNames | None = None) -> "Figure":
    from matplotlib.figure import Figure

    from rankshift_assets.report.style import LINE, WIDTH, legend, looks, marked, marks

    names = names or DisplayNames(sorted({row.algorithm for row in results.scores}))
    orders, text = [results.ranked(design) for design in MAIN_DESIGNS], marked(names, 1.08)
    pitch = 0.07 + LINE * (1 + max(each.count("\n") for each in text.values()))
    figure = Figure((WIDTH, 0.1 + pitch * (len(text) + 1)))
    axes = figure.subplots()
    axes.set(xlim=(-3.1, 4.1), ylim=(len(text) - 0.5, -1.5))
    axes.axis("off")
    sides = ((-0.6, -0.33, "right"), (1.6, 1.33, "left"))
    for (name_at, rank_at, side), design, order in zip(sides, MAIN_DESIGNS, orders, strict=True):
        place: Json = {"va": "center", "linespacing": 1.1, "in_layout": False}
        axes.text((name_at + rank_at) / 2, -1, SPLITS[design], ha=side, **place)
        for at, row in enumerate(order):
            axes.text(name_at, at, text[row.algorithm], ha=side, **place)
            # Tied algorithms share the best of their places.
            rank = 1 + [each.rank for each in order].index(row.rank)
            axes.text(rank_at, at, str(rank), ha="center", **place)
    axes.axhline(-0.55, color="black", linewidth=0.6)
    for name, look in looks(names).items():
        axes.plot([0.05, 0.95], [[row.algorithm for row in order].index(name) for order in orders], **look)
    legend(figure, {}, f"Rank by test {label(results.metric)}\n{marks(names)}".strip())
    return figure


def scores_under_both(results: StudyResults) -> "Figure":
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, key_to_designs, legend, marks

    order = [row.algorithm for row in results.ranked(TEMPORAL)]
    rows = Rows.of_algorithms(results.names, order, [f"Test {label(results.metric)}"], 0.23)
    for shift, design in zip((-0.04, 0.04), MAIN_DESIGNS, strict=True):
        found = {row.algorithm: Number.of(row) for row in results.ranked(design)}
        rows.whiskers(0, [found[name] for name in order], DESIGNS[design], shift)
    legend(rows.figure, key_to_designs(), marks(results.names))
    return rows.figure


def _finding(results: StudyResults) -> list[str]:
    names, verdict = results.names, results.verdict
    random, later = (
        first_named([names(each) for each in verdict.tied_winners.get(design, [verdict.test_winners[design]])])
        for design in MAIN_DESIGNS
    )
    where = "on the random split's test patients"
    first = f"both {where} and" if random == later else f"{where}, and {later}"
    agreement = results.agreement[results.metric]
    text = [
        f"By {label(results.metric)}, {random} came first {first} on the latest patients.",
        f"Pairs of algorithms that changed places: {agreement.discordant_pairs} of {agreement.pairs}.",
        "Algorithms that are close change places by chance, so the answer rests on the gaps and not on the order.",
    ]
    own = next(row for row in results.ranked(TEMPORAL) if row.algorithm == names.recommended)
    if (pooled := results.the_answer.pooled) and own.rank > 1:
        text.append(
            f"The recommended algorithm, {names(own.algorithm)}, has rank {own.rank:g} here, and was chosen over"
            f" {pooled.periods} periods together."
        )
    return text


def section(results: StudyResults) -> Section:
    (answer, *text), names = _finding(results), results.names
    if results.has_returning_patients:
        text.append(NEW_PATIENTS)
    if results.verdict.picked_on == "validation":
        text.append("A pick is made on validation patients, so it need not come first here.")
    order = "The order of the algorithms under the two designs, best at the top."
    both = (
        "Each algorithm's test score, with its 95% interval. Within a design all are scored on the same patients, so"
        " overlapping intervals do not show that two are equal."
    )
    return Section(
        TITLE,
        answer,
        text,
        {
            "slope_chart": Drawing(order, lambda: slope_chart(results, names)),
            "scores": Drawing(both, lambda: scores_under_both(results)),
        },
        {
            "scores": scores(results, names),
            "reference_scores": reference_scores(results),
            "standings": standings(results, names),
            "splits": splits(results),
        },
        files={"ranking": side_by_side(results, names)},
    )
