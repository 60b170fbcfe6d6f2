"""The section on the algorithms' rankings under the two compared designs, and on the change in their performance."""

import math
from typing import TYPE_CHECKING

from rankshift_assets.analysis.selection.ranking import Ranking, ReferenceScore
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import heading, label
from rankshift_assets.report import differences
from rankshift_assets.report.cells import PERCENT, Named, Number, Table
from rankshift_assets.report.findings import beside_the_published
from rankshift_assets.report.names import SPLITS, TESTED, DisplayNames, design_cell, proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import MOST_BESIDE_TEXT, Drawing, Section
from rankshift_assets.report.sections import performance, sites
from rankshift_assets.report.sentences import first_named, of_time
from rankshift_assets.report.shared_algorithms import FEWEST_FOR_TAU
from rankshift_assets.report.small_groups import MASKED, TOO_FEW
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM, SMALLEST_COUNT, TEMPORAL, DesignKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "Did the ranking hold?"


def _names(ranking: Ranking) -> DisplayNames:
    return DisplayNames(sorted({row.algorithm for row in ranking.scores}))


def _first_place(ranking: Ranking, design: str) -> str:
    """Return the name of the algorithm with the best test score under a design, or the names of all that tie."""
    names = _names(ranking)
    order = ranking.ranked(design)
    winners = [names(row.algorithm) for row in order if row.rank == order[0].rank]
    return f"{first_named(winners)} (tied)" if len(winners) > 1 else winners[0]


def _winners(ranking: Ranking) -> str:
    """Return a sentence that names the algorithm in first place on each of the two compared test splits."""
    random_winner = _first_place(ranking, RANDOM)
    target_winner = _first_place(ranking, ranking.target)
    opening = f"By {label(ranking.metric)}, {random_winner} came first"
    patients = TESTED[ranking.target]
    if random_winner == target_winner:
        return f"{opening} both on the random split's test patients and on {patients}."
    return f"{opening} on the random split's test patients, and {target_winner} on {patients}."


def in_brief(ranking: Ranking) -> list[str]:
    """Return sentences with each split's winner, the two rankings' Kendall's tau, and the gap between the top two."""
    text = [_winners(ranking)]
    tau = ranking.agreement[ranking.metric].tau_b
    if len(ranking.ranked(RANDOM)) >= FEWEST_FOR_TAU and math.isfinite(tau):
        text.append(f"Kendall's tau between the two rankings is {tau:z.3f}, where 1 is the same order.")
    if ranking.target != TEMPORAL:
        text.append(
            "This ranking pools all sites' patients, so its order can differ from that of the sites' mean scores."
        )
    top = ranking.top_margin[RANDOM]
    gap = f"The random split's top two were {differences.rounded(top.margin)} apart"
    if math.isnan(top.largest_seed_sd):
        return [*text, f"{gap}, in one run of the training."]
    return [*text, f"{gap}; the largest SD between seeds was {differences.rounded(top.largest_seed_sd)}."]


def findings_table(comparison: Comparison) -> Table:
    """Return the table of this study's main findings, beside those of a published study where there are any."""
    has_published = any(finding.published for finding in comparison.findings)
    rows = []
    for finding in comparison.findings:
        row: Json = {"Finding": finding.finding, "This study": finding.ours}
        if has_published:
            row["Published"] = finding.published
        rows.append(row)
    note = performance.basis_of_the_protocol(comparison.ranking)
    if any(finding.key == "bootstrap_tau" for finding in comparison.findings):
        note += " The range of tau is no confidence interval."
    if published := comparison.published_study:
        note = " ".join([note, "The published column follows that study's own tables.", *published.corrections])
        return beside_the_published(Table("Findings", rows, note), published)
    return Table("The published study's measures, computed for this study", rows, note)


def _time_effect(verdict: Verdict) -> Table:
    """Return the table of the statistical tests of whether time changed the gaps between the algorithms' scores."""
    measures = {"Bootstrap screen: p": Number(verdict.bootstrap_p, ".2g")}
    note = "The screen resamples the patients and trains nothing again, so it cannot blame time."
    if placebo := verdict.placebo:
        measures |= {
            f"Placebo test, {placebo.runs} runs: p": Number(placebo.p, ".2g"),
            "Mean fall put down to training size and split noise": Number(placebo.fall_from_size_and_split, ".4f"),
            "Mean fall put down to time": Number(placebo.fall_from_time, ".4f"),
        }
        if len({row.algorithm for row in verdict.standings}) >= FEWEST_FOR_TAU:
            measures["Tau-b of random with temporal, first seed"] = Number(placebo.tau_b)
            measures["Tau-b of random with the placebos: median (95% range)"] = Number.of(placebo.tau_b_of_placebos)
        note += " The placebo test can: it trains again with the eras shuffled. A negative fall is a rise."
    rows = [{"Measure": name, "Value": value} for name, value in measures.items()]
    return Table(f"Tests of whether time moved the gaps in {label(verdict.gap_metric)}", rows, note, is_folded=True)


def _side_by_side(comparison: Comparison) -> Table:
    """Return the table of each algorithm's rank and score under both designs, in the order of the non-random design."""
    ranking = comparison.ranking
    names = comparison.names
    metric = heading(ranking.metric)
    random_scores = {row.algorithm: row for row in ranking.ranked(RANDOM)}
    target = design_cell(ranking.target).text.lower()
    rows = [
        {
            "Algorithm": names.cell(row.algorithm),
            "Rank, random": Number(random_scores[row.algorithm].rank, "g"),
            f"Rank, {target}": Number(row.rank, "g"),
            f"{metric}, random": Number.of(random_scores[row.algorithm]),
            f"{metric}, {target}": Number.of(row),
        }
        for row in ranking.ranked(ranking.target)
    ]
    score = "The score of the seeds' mean risk" if comparison.scores_mean_risk else "The mean over seeds"
    patients = "new test patients" if comparison.adjustment.has_returning_patients else "test patients"
    title = f"Each algorithm's {label(ranking.metric)}, as measured on the {patients} of each split"
    return Table(
        title, rows, f"{score}, with its 95% interval. Algorithms can clearly differ even if their intervals overlap."
    )


def ranking_under(ranking: Ranking, design: str) -> Table:
    """Return the table of the algorithms' ranks and test scores under one design, the best first."""
    metric = heading(ranking.metric)
    rows = [
        {"Rank": Number(row.rank, "g"), "Algorithm": proper.cell(row.algorithm), metric: Number.of(row)}
        for row in ranking.ranked(design)
    ]
    return Table(f"The {design} design's ranking", rows)


def scores(ranking: Ranking, names: DisplayNames = proper) -> Table:
    """Return the table of each algorithm's test scores in every metric, under both compared designs."""
    all_scores = {(row.design, row.algorithm, row.metric): row for row in ranking.scores}
    rows = []
    for design in ranking.compared:
        for score in ranking.ranked(design):
            row: Json = {"Design": design_cell(design), "Algorithm": names.cell(score.algorithm)}
            for metric in (*ranking.study_metrics, "auprc_at_reference"):
                row[heading(metric)] = Number.of(all_scores[design, score.algorithm, metric])
            row[f"SD of {label(ranking.metric)} across seeds"] = Number(score.sd, ".4f", instead="one seed")
            rows.append(row)
    return Table("Each algorithm's scores on the test patients, by every metric", rows)


def _reference_row(reference: ReferenceScore) -> Json:
    row: Json = {
        "Score": reference.score,
        "Design": design_cell(reference.design),
        "Cases with the score": MASKED if reference.cases is None else reference.cases,
        "Of": reference.of,
    }
    why_undefined = "no case has it" if reference.cases == 0 else TOO_FEW
    for metric, estimate in (("auprc", reference.auprc), ("auroc", reference.auroc)):
        interval = reference.intervals.get(metric)
        row[label(metric)] = Number.of(interval) if interval else Number(estimate, instead=why_undefined)
    return row


def reference_scores(ranking: Ranking) -> Table:
    """Return the table of how well existing clinical scores, such as SOFA, predict the outcome on each test split."""
    note = "These scores are not trained or ranked. A higher score is taken to mean a higher risk."
    if any(row.cases != 0 and math.isnan(row.auroc) for row in ranking.reference_scores):
        note += f" Scoring needs {SMALLEST_COUNT} cases with the outcome and {SMALLEST_COUNT} without."
    return Table(
        "Existing clinical scores on the test patients of each split",
        [_reference_row(row) for row in ranking.reference_scores],
        note,
        is_folded=True,
    )


def _rank_intervals(verdict: Verdict, names: DisplayNames) -> Table:
    """Return the table of each algorithm's rank under each design, with the rank's confidence interval."""
    rows = [
        {
            "Design": design_cell(row.design),
            "Algorithm": names.cell(row.algorithm),
            "Rank (95% interval)": Number(row.rank, "g", row.rank_low, row.rank_high),
            "In the best set": "yes" if row.in_best_set else "no",
            "Share of resamples won": Number(row.share_of_resamples_won, ".0%"),
        }
        for row in sorted(verdict.standings, key=lambda row: (row.design, row.rank))
    ]
    note = "The best set holds all that are not clearly worse than the best. The share won is not a probability."
    return Table("Each algorithm's rank on the test patients, with its interval", rows, note)


def _time_of_split(size: SplitSize, study: StudySummary) -> Named | str | None:
    """Return the cell for the span of time that a split covers: its era as the study names it, or else its months."""
    if study.eras and size.design == TEMPORAL:
        return study.eras.get(size.split) or study.era("train")
    if size.period and size.design == RANDOM:
        return Named(size.period, "all eras")
    return size.period


def _split_sizes(comparison: Comparison, study: StudySummary) -> Table:
    """Return the table of the cases and positives in each split, except for repeated and subsampled random splits."""
    rows = []
    for size in comparison.splits or comparison.ranking.held_out:
        design = comparison.design(size.design)
        if design.repeat or design.kind == DesignKind.SUBSAMPLE:
            continue
        name = comparison.design_cell(size.design)
        if comparison.sites and design.kind == DesignKind.SITE:
            name = Named(size.design, f"Tested at {sites.fold_cell(comparison.sites, size.design)}")
        row: Json = {"Design": name, "Split": size.split}
        if time := _time_of_split(size, study):
            row["Time"] = time
        row |= {"Cases": size.cases, "Positives": size.positives, "Prevalence": Number(size.prevalence, PERCENT)}
        rows.append(row)
    return Table("Sizes of the splits", rows)


def slope_chart(ranking: Ranking, names: DisplayNames | None = None) -> "Figure":
    """Draw the rankings of the two compared designs side by side, with a line joining each algorithm's two places."""
    from matplotlib.figure import Figure

    from rankshift_assets.report.labels import wrapped
    from rankshift_assets.report.style import CONTRAST, GREY, LINE, WIDTH, curve_styles, legend, marked, marks
    from rankshift_assets.report.text_width import width_of

    names = names or _names(ranking)
    orders = [ranking.ranked(design) for design in ranking.compared]
    # A label may be too wide once the symbols for the recommended and the selected algorithm are put in front of it.
    labels = {key: wrapped(text, 1.22) if width_of(text) > 1.22 else text for key, text in marked(names, 1.2).items()}
    most_lines = 1 + max(text.count("\n") for text in labels.values())
    row_height = 0.06 + LINE * most_lines
    figure = Figure((WIDTH, 0.1 + row_height * (len(labels) + 1)))
    axes = figure.subplots()
    axes.set(xlim=(-4.4, 5.4), ylim=(len(labels) - 0.5, -1.5))
    axes.axis("off")
    text_style: Json = {"va": "center", "linespacing": 1.1, "in_layout": False}
    columns = ((-0.75, -0.38, "right"), (1.75, 1.38, "left"))
    for (name_x, rank_x, alignment), design, order in zip(columns, ranking.compared, orders, strict=True):
        axes.text((name_x + rank_x) / 2, -1, SPLITS[design], ha=alignment, **text_style)
        ranks = [row.rank for row in order]
        for position, row in enumerate(order):
            axes.text(name_x, position, labels[row.algorithm], ha=alignment, **text_style)
            # Algorithms that tie are all labelled with the best of the places that they share.
            place = 1 + ranks.index(row.rank)
            axes.text(rank_x, position, str(place), ha="center", **text_style)
    axes.axhline(-0.55, color="black", linewidth=0.6)
    algorithms_in_order = [[row.algorithm for row in order] for order in orders]
    styles: dict[str, Json] = {key: {"color": GREY} for key in names.algorithms}
    if names.recommended:
        styles = curve_styles(names)
    if names.pick and names.pick != names.recommended:
        styles[names.pick] = {"color": CONTRAST["color"], "linewidth": 1.4}
    for algorithm, style in styles.items():
        axes.plot([0, 1], [order.index(algorithm) for order in algorithms_in_order], **style)
    legend(figure, {}, f"Rank by test {label(ranking.metric)}\n{marks(names)}".strip())
    return figure


def _agreement(comparison: Comparison) -> list[str]:
    """Return sentences on how many pairs of algorithms changed places between the two rankings."""
    agreement = comparison.ranking.agreement[comparison.metric]
    text = []
    if agreement.pairs > 1:
        has_tau = len(comparison.algorithms) >= FEWEST_FOR_TAU and math.isfinite(agreement.tau_b)
        tau = f" (Kendall's tau {agreement.tau_b:z.3f})" if has_tau else ""
        changed = agreement.discordant_pairs or "none"
        text.append(f"Of {agreement.pairs} pairs of algorithms, {changed} changed places{tau}.")
    if agreement.discordant_pairs:
        text.append("Ranks can change by chance, so the answer rests on the gaps between the scores.")
    return text


def without_discrimination(ranking: Ranking) -> list[str]:
    """Return a sentence for each algorithm whose fits gave every test case the same risk under a compared design.

    Only such a fit has an AUROC of exactly 0.5 in every resample of the patients.
    """
    splits_by_algorithm: dict[str, list[str]] = {}
    for row in ranking.scores:
        is_constant = all(math.isclose(value, 0.5) for value in (row.mean, row.low, row.high))
        if row.metric == "auroc" and row.design in ranking.compared and is_constant:
            splits_by_algorithm.setdefault(row.algorithm, []).append(f"the {SPLITS[row.design].lower()}")
    return [
        f"{_names(ranking).heading(algorithm)} gave every test case the same risk in {' and '.join(splits)}, so it only"
        " guesses there (AUROC 0.5)."
        for algorithm, splits in splits_by_algorithm.items()
    ]


def _basis_of_the_answer(comparison: Comparison) -> list[str]:
    """Return a sentence on what the recommendation rests on, if another algorithm won the split by time or by site."""
    ranking = comparison.ranking
    order = ranking.ranked(ranking.target)
    recommended = comparison.recommendation.recommended
    if any(row.algorithm == recommended and row.rank == order[0].rank for row in order):
        return []
    if not comparison.verdict.periods:
        basis = "the mean of the sites' separate scores"
    elif any(period.design == FORWARD_LATEST for period in comparison.verdict.by_period):
        basis = "models that also learnt from the validation era"
    elif comparison.recommendation.training_size:
        basis = "scores that are adjusted to an exported model's training size"
    else:
        basis = "the scores in Figure 1"
    return [f"The recommendation rests instead on {basis}."]


def section(comparison: Comparison, study: StudySummary) -> Section:
    ranking = comparison.ranking
    verdict = comparison.verdict
    names = comparison.names
    caption = f"The algorithms' ranks by {label(ranking.metric)} on the test patients of each split."
    fold_title = "Chart of the two rankings" if len(comparison.algorithms) > MOST_BESIDE_TEXT else ""
    figures = {"slope_chart": Drawing(caption, lambda: slope_chart(ranking, names), fold_title)}
    tables = {"ranking": _side_by_side(comparison), "reference_scores": reference_scores(ranking)}
    files = {
        "scores": scores(ranking, names),
        "standings": _rank_intervals(verdict, names),
        "changes": performance.changes(comparison.adjustment, names),
        "splits": _split_sizes(comparison, study),
    }
    if not comparison.published_study:
        # Beside a published study's findings, the table is in the section on that study.
        files["findings"] = findings_table(comparison)
    if verdict.periods and verdict.placebo:
        tables["time_effect"] = _time_effect(verdict)
    elif verdict.periods:
        files["time_effect"] = _time_effect(verdict)
    sentences = [*without_discrimination(ranking), *_agreement(comparison), *performance.sentences(comparison)]
    if comparison.adjustment.has_returning_patients:
        sentences.append("This section leaves out returning patients, whom a model may remember.")
    if verdict.periods and verdict.placebo:
        sentences.append(of_time(verdict))
    finding = " ".join([_winners(ranking), *_basis_of_the_answer(comparison)])
    return Section(TITLE, finding, sentences, figures=figures, tables=tables, files=files)
