"""The section on the protocol's findings: the two rankings, their agreement, and the change in performance."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.ranking import Ranking, ReferenceScore
from rankshift_assets.analysis.selection.verdict import Verdicts
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import heading, label
from rankshift_assets.report import points
from rankshift_assets.report.cells import PERCENT, Named, Number, Table
from rankshift_assets.report.findings import FEWEST_FOR_TAU
from rankshift_assets.report.names import SPLITS, TESTED, DisplayNames, design_cell, proper
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.report.sections import performance, sites
from rankshift_assets.report.sentences import first_named, of_time
from rankshift_assets.report.small_groups import MASKED, TOO_FEW
from rankshift_assets.schemas import RANDOM, SMALLEST_COUNT, TEMPORAL, DesignKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Did the ranking hold, and did performance fall?"


def _names(results: Ranking) -> DisplayNames:
    return DisplayNames(sorted({row.algorithm for row in results.scores}))


def _winners(results: Ranking) -> str:
    """Say which algorithms came first on each test split."""
    names = _names(results)
    firsts = []
    for design in results.compared:
        order = results.ranked(design)
        tied = [names(row.algorithm) for row in order if row.rank == order[0].rank]
        firsts.append(first_named(tied) + (" (tied)" if len(tied) > 1 else ""))
    (random, later) = firsts
    where = "on the random split's test patients"
    first = f"both {where} and" if random == later else f"{where}, and {later}"
    return f"By {label(results.metric)}, {random} came first {first} on {TESTED[results.target]}."


def in_brief(results: Ranking) -> list[str]:
    """Return the sentences that give each split's winner, Kendall's tau, and the top margin beside the seeds' SD."""
    text = [_winners(results)]
    top = results.top_margin[RANDOM]
    tau = results.agreement[results.metric].tau_b
    if len(results.ranked(RANDOM)) >= FEWEST_FOR_TAU and math.isfinite(tau):
        text.append(f"Kendall's tau between the two rankings is {tau:z.3f}, where 1 is the same order.")
    if results.target != TEMPORAL:
        text.append(
            "That scores all sites' patients together, so close algorithms can stand otherwise than site by site."
        )
    margin = f"The random split's top two were {points.rounded(top.margin)} points apart"
    if math.isnan(top.largest_seed_sd):
        return [*text, f"{margin}, in one run of the training."]
    return [*text, f"{margin}; the largest SD between seeds was {points.rounded(top.largest_seed_sd)} points."]


def findings_table(results: StudyResults) -> Table:
    """Return the protocol's findings, beside the published ones where there are any."""
    published = any(row.published for row in results.findings)
    rows = [
        {"Finding": row.finding, "This study": row.ours} | ({"Published": row.published} if published else {})
        for row in results.findings
    ]
    note = performance.basis_of_the_protocol(results)
    if any(row.key == "bootstrap_tau" for row in results.findings):
        note += " The range of tau is no confidence interval."
    if published:
        note += " The published study lists neither its predictors nor its search spaces, so ours may differ."
    return Table("Findings by the study's protocol", rows, note)


def time_effect(results: Verdicts) -> Table:
    """Return the tests of whether time moved the gaps between the algorithms."""
    verdict = results.verdict
    found = {"Bootstrap screen: p": Number(verdict.bootstrap_p, ".2g")}
    note = "The screen resamples the patients and trains nothing again, so it cannot blame time."
    if placebo := verdict.placebo:
        found |= {
            f"Placebo test, {placebo.runs} runs: p": Number(placebo.p, ".2g"),
            "Mean fall put down to training size and split noise": Number(placebo.fall_from_size_and_split, ".4f"),
            "Mean fall put down to time": Number(placebo.fall_from_time, ".4f"),
        }
        if len({row.algorithm for row in verdict.standings}) >= FEWEST_FOR_TAU:
            found["Tau-b of random with temporal, first seed"] = Number(placebo.tau_b)
            found["Tau-b of random with the placebos: median (95% range)"] = Number.of(placebo.tau_b_of_placebos)
        note += " The placebo test can: it trains again with the eras shuffled. A negative fall is a rise."
    rows = [{"Measure": name, "Value": value} for name, value in found.items()]
    return Table(f"Did time move the gaps in {label(verdict.gap_metric)}?", rows, note)


def side_by_side(results: Ranking, names: DisplayNames) -> Table:
    """Return each algorithm's rank and score under both designs, in the order of the split by time."""
    metric = label(results.metric)
    random = {row.algorithm: row for row in results.ranked(RANDOM)}
    by = design_cell(results.target).text.lower()
    rows = [
        {
            "Algorithm": names.cell(row.algorithm),
            "Rank, random": Number(random[row.algorithm].rank, "g"),
            f"Rank, {by}": Number(row.rank, "g"),
            f"{heading(results.metric)}, random": Number.of(random[row.algorithm]),
            f"{heading(results.metric)}, {by}": Number.of(row),
        }
        for row in results.ranked(results.target)
    ]
    return Table(f"Both rankings, by test {metric}", rows, "Mean over seeds, with its 95% interval.")


def ranking_under(results: Ranking, design: str) -> Table:
    rows = [
        {
            "Rank": Number(row.rank, "g"),
            "Algorithm": proper.cell(row.algorithm),
            heading(results.metric): Number.of(row),
        }
        for row in results.ranked(design)
    ]
    return Table(f"The {design} design's ranking", rows)


def scores(results: Ranking, names: DisplayNames = proper) -> Table:
    found = {(row.design, row.algorithm, row.metric): row for row in results.scores}
    rows = [
        {"Design": design_cell(design), "Algorithm": names.cell(row.algorithm)}
        | {
            heading(metric): Number.of(found[design, row.algorithm, metric])
            for metric in (*results.study_metrics, "auprc_at_reference")
        }
        | {f"SD of {label(results.metric)} across seeds": Number(row.sd, ".4f", instead="one seed")}
        for design in results.compared
        for row in results.ranked(design)
    ]
    return Table("Test scores by every metric", rows)


def _reference_row(row: ReferenceScore) -> Json:
    instead = "no case has it" if row.cases == 0 else TOO_FEW
    cases = MASKED if row.cases is None else row.cases
    cells = {"Score": row.score, "Design": design_cell(row.design), "Cases with the score": cases, "Of": row.of}
    for metric in ("auprc", "auroc"):
        found = row.intervals.get(metric)
        cells[label(metric)] = Number.of(found) if found else Number(getattr(row, metric), instead=instead)
    return cells


def reference_scores(results: Ranking) -> Table:
    note = "Nothing is learnt, and they are not ranked. Higher is taken as riskier."
    if any(row.cases != 0 and math.isnan(row.auroc) for row in results.reference_scores):
        note += f" Scoring needs {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."
    return Table("Reference scores", [_reference_row(row) for row in results.reference_scores], note)


def standings(results: Verdicts, names: DisplayNames = proper) -> Table:
    """Return each rank with its confidence interval."""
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
    """Return the cell for a split's time: the era as the study names it, or else its period in months."""
    if results.study.eras and size.design == TEMPORAL:
        return {"Time": results.study.eras.get(size.split) or results.study.era("train")}
    if size.period and size.design == RANDOM:
        return {"Time": Named(size.period, "all eras")}
    return {"Time": size.period} if size.period else {}


def _design(results: StudyResults, name: str) -> Named:
    if results.sites and results.design(name).kind == DesignKind.SITE:
        return Named(name, f"Tested at {sites.fold_cell(results.sites, name)}")
    return results.design_cell(name)


def splits(results: StudyResults) -> Table:
    rows = [
        {"Design": _design(results, row.design), "Split": row.split}
        | _time(results, row)
        | {"Cases": row.cases, "Positives": row.positives, "Prevalence": Number(row.prevalence, PERCENT)}
        for row in results.splits or results.held_out
        if not results.design(row.design).repeat and results.design(row.design).kind != DesignKind.SUBSAMPLE
    ]
    return Table("Sizes of the splits", rows)


def slope_chart(results: Ranking, names: DisplayNames | None = None) -> "Figure":
    """Draw the two rankings side by side, with a line for each algorithm."""
    from matplotlib.figure import Figure

    from rankshift_assets.report.labels import width_of, wrapped
    from rankshift_assets.report.style import LINE, WIDTH, legend, looks, marked, marks

    names = names or _names(results)
    orders = [results.ranked(design) for design in results.compared]
    # The star and the diamond can make a name too wide.
    text = {key: wrapped(each, 1.1) if width_of(each) > 1.1 else each for key, each in marked(names, 1.08).items()}
    pitch = 0.07 + LINE * (1 + max(each.count("\n") for each in text.values()))
    figure = Figure((WIDTH, 0.1 + pitch * (len(text) + 1)))
    axes = figure.subplots()
    axes.set(xlim=(-3.1, 4.1), ylim=(len(text) - 0.5, -1.5))
    axes.axis("off")
    sides = ((-0.6, -0.33, "right"), (1.6, 1.33, "left"))
    for (name_at, rank_at, side), design, order in zip(sides, results.compared, orders, strict=True):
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
    """Draw each algorithm's test score and interval under both designs."""
    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, key_to_designs, legend, marks

    order = [row.algorithm for row in results.ranked(results.target)]
    rows = Rows.of_algorithms(results.names, order, [f"Test {label(results.metric)}"], 0.23)
    for shift, design in zip((-0.04, 0.04), results.compared, strict=True):
        found = {row.algorithm: Number.of(row) for row in results.ranked(design)}
        rows.whiskers(0, [found[name] for name in order], DESIGNS[design], shift)
    legend(rows.figure, key_to_designs(results.compared), marks(results.names))
    return rows.figure


def _about_the_order(results: StudyResults) -> list[str]:
    """Say how far the order changed, and what that does not show."""
    agreement = results.agreement[results.metric]
    text = []
    if agreement.pairs > 1:
        text.append(f"Of {agreement.pairs} pairs of algorithms, {agreement.discordant_pairs} changed places.")
    if agreement.discordant_pairs:
        text.append("Close algorithms change places by chance, so the verdict rests on the gaps and not on the order.")
    if results.has_returning_patients:
        text.append("This section keeps to new patients, so that a model's memory is not taken for time.")
    return [*text, of_time(results.verdict)] if results.verdict.periods else text


def section(results: StudyResults) -> Section:
    names = results.names
    (change, *about_the_change) = performance.sentences(results)
    order = "The order of the algorithms on the two test splits, best at the top."
    both = "Test scores with 95% intervals. The algorithms share their patients, so an overlap does not show a tie."
    tables = {
        "findings": findings_table(results),
        "ranking": side_by_side(results, names),
        "reference_scores": reference_scores(results),
    }
    files = {
        "scores": scores(results, names),
        "standings": standings(results, names),
        "changes": performance.changes(results, names),
        "splits": splits(results),
    }
    if results.verdict.periods:
        (tables if results.verdict.placebo else files)["time_effect"] = time_effect(results)
    return Section(
        TITLE,
        f"{_winners(results)} {change}",
        [*about_the_change, *_about_the_order(results)],
        figures={
            "slope_chart": Drawing(order, lambda: slope_chart(results, names)),
            "scores": Drawing(both, lambda: scores_under_both(results)),
            "prevalence": Drawing(performance.caption(results), lambda: performance.three_views(results)),
        },
        tables=tables,
        files=files,
    )
