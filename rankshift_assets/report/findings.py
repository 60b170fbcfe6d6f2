"""The findings that the published study of temporal validation reports, computed from the results of any study."""

import math
from dataclasses import replace

from rankshift_assets.analysis.description import CohortDescription
from rankshift_assets.analysis.selection.ranking import leaders
from rankshift_assets.engine.results import frame_of
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import CHANGE, Number, Table
from rankshift_assets.report.results import Comparison, Finding
from rankshift_assets.report.shared_algorithms import (
    ALL_TIED,
    FEWEST_FOR_TAU,
    OF_ANY_ALGORITHMS,
    among,
    findings_among,
    has_other_algorithms,
    published_findings_among,
    shared_algorithms,
)
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM
from rankshift_assets.sources.published_study import PublishedScores, PublishedStudy

NOT_THE_PROTOCOL = "not the published protocol"
BY_PRIMARY_METRIC = (
    "validation_picks",
    "first_random",
    "first_temporal",
    "places_moved",
    "top_margin",
    "bootstrap_tau",
    "sequence_models",
    "compute",
)
"""The findings that depend on the study's primary metric. The published ones are by AUPRC, and match no other."""


def _change_by_family(comparison: Comparison) -> str | None:
    """Describe each algorithm family's change in AUPRC over prevalence, or return None if there is only one family."""
    rows = [row for row in comparison.adjustment.change_by_family if row.metric == "auprc_over_prevalence"]
    if len(rows) < 2:
        return None
    rows.sort(key=lambda row: row.estimate)
    return ", ".join(f"{row.family} {Number(row.estimate, CHANGE)}" for row in rows)


def _ranks_of_sequence_models(comparison: Comparison) -> str | None:
    """List the ranks of the sequence models under both designs, or return None if the study has no such model."""
    searches = comparison.tuning_under(RANDOM)
    sequence_models = [name for name, search in searches.items() if search.family == "sequence models"]
    if not sequence_models:
        return None
    by_design = []
    for design in comparison.ranking.compared:
        ranks = [f"{row.rank:g}" for row in comparison.ranking.ranked(design) if row.algorithm in sequence_models]
        by_design.append(f"{', '.join(ranks)} ({design})")
    return "; ".join(by_design)


def _tuning_time(comparison: Comparison) -> str | None:
    """Compare the tuning time of the slowest tabular model with that of LightGBM, or else of the fastest model."""
    seconds = {
        name: search.cpu_seconds
        for name, search in comparison.tuning_under(RANDOM).items()
        if search.family != "sequence models" and search.trials
    }
    if len(seconds) < 2:
        return None
    baseline = "lightgbm" if "lightgbm" in seconds else min(seconds, key=lambda name: seconds[name])
    other = max(seconds.keys() - {baseline}, key=lambda name: seconds[name])
    faster, slower = sorted([baseline, other], key=lambda name: seconds[name])
    if not seconds[faster]:
        return None
    rank = {row.algorithm: row.rank for row in comparison.ranking.ranked(RANDOM)}
    names = comparison.names
    return (
        f"{names(slower)} took {seconds[slower] / seconds[faster]:,.1f} times as long as {names(faster)}; they ranked"
        f" {rank[slower]:g} and {rank[faster]:g}"
    )


def validation_picks(comparison: Comparison) -> dict[str, str]:
    """Return the name of the algorithm that each of the two compared designs picks on its validation cases."""
    scores = frame_of(comparison.ranking.validation_scores)
    return {
        design: " tied with ".join(map(comparison.names, leaders(scores, design, comparison.metric)))
        for design in comparison.ranking.compared
    }


def as_published_sd(sd: float, comparison: Comparison) -> float:
    """Return an SD between seeds as the published study computes it: from a variance that divides by their number."""
    if comparison.adjustment.seed_scoring == "mean_risk":
        return sd
    return sd * math.sqrt(1 - 1 / comparison.adjustment.seeds)


def beside_the_published(table: Table, published: PublishedStudy) -> Table:
    """Return a table that holds published figures, under a title that says so.

    The title marks a preview on synthetic patients. A study that departs from the published protocol is marked in the
    title, and in every row of the table's CSV file.
    """
    marks = []
    csv_labels = dict(table.csv_labels)
    if published.is_preview:
        marks.append("a preview on synthetic patients")
    if published.departures:
        marks.append(NOT_THE_PROTOCOL)
        csv_labels["Protocol"] = NOT_THE_PROTOCOL
    title = f"{table.title} beside the published figures"
    if marks:
        title += f" ({', and '.join(marks)})"
    return replace(table, title=title, csv_labels=csv_labels)


def _our_findings_among(algorithms: list[str], comparison: Comparison) -> dict[str, str]:
    """Return a study's findings as they would be if it had compared only some of its `algorithms`."""
    ranking = comparison.ranking
    test = {(row.algorithm, row.design, row.metric): row for row in ranking.scores}
    validation = {(row.algorithm, row.design, row.metric): row.mean for row in ranking.validation_scores}
    scores = [
        PublishedScores(
            name=name,
            design=design,
            validation_auprc=validation[name, design, "auprc"],
            auprc=test[name, design, "auprc"].mean,
            seed_sd=as_published_sd(test[name, design, "auprc"].sd, comparison),
            auroc=test[name, design, "auroc"].mean,
        )
        for name in algorithms
        for design in MAIN_DESIGNS
    ]
    prevalence = {row.design: row.prevalence for row in ranking.held_out if row.split == "test"}
    return findings_among(algorithms, scores, prevalence)


def _like_beside_like(rows: list[Finding], comparison: Comparison, published: PublishedStudy) -> list[Finding]:
    """Return the findings of a study with other algorithms than the published study, compared on those that both have.

    If the study has further algorithms, a finding gets two rows: one on all its algorithms, with no published value,
    and one on the shared algorithms.
    """
    shared = shared_algorithms(comparison.algorithms, published)
    theirs = published_findings_among(shared, published)
    has_further_algorithms = len(shared) < len(comparison.algorithms)
    ours = _our_findings_among(shared, comparison)
    compared = []
    for row in rows:
        finding = f"{row.finding}, among {among(len(shared))}"
        if row.published is None or row.key in OF_ANY_ALGORITHMS:
            compared.append(row)
        elif row.key not in theirs:
            compared.append(row.model_copy(update={"published": None}))
        elif has_further_algorithms:
            compared.append(row.model_copy(update={"published": None}))
            compared.append(
                Finding(key=f"{row.key}_shared", finding=finding, ours=ours[row.key], published=theirs[row.key])
            )
        else:
            compared.append(row.model_copy(update={"finding": finding, "published": theirs[row.key]}))
    return compared


def _top_two(comparison: Comparison, design: str) -> str:
    top = comparison.ranking.top_margin[design]
    link = "then" if top.margin else "tied with"
    return f"{comparison.names(top.first)}, {link} {comparison.names(top.second)}"


def _places_moved(comparison: Comparison) -> str:
    moves = comparison.ranking.places_moved
    return ", ".join(f"{comparison.names(row.algorithm)} {row.random:g} to {row.temporal:g}" for row in moves) or "none"


def _top_margin(comparison: Comparison) -> str:
    """Set the gap between the random design's top two against the largest SD between seeds, and against their own."""
    top = comparison.ranking.top_margin[RANDOM]
    if math.isnan(top.largest_seed_sd):
        return f"{top.margin:.4f} (one seed, so no SD)"
    sds = {row.algorithm: row.sd for row in comparison.ranking.ranked(RANDOM)}
    if comparison.published_study:
        sds = {algorithm: as_published_sd(sd, comparison) for algorithm, sd in sds.items()}
    noisiest = max(sds, key=lambda algorithm: sds[algorithm])
    return (
        f"{top.margin:.4f} against {sds[noisiest]:.4f} ({comparison.names(noisiest)}); the top two have"
        f" {sds[top.first]:.4f} and {sds[top.second]:.4f}"
    )


def findings(comparison: Comparison, cohort: CohortDescription | None) -> list[Finding]:
    """Return the rows of a table of the study's main results, such as Kendall's tau and each design's winner.

    A row also holds the value that a published study reported, where there is one. If the two studies' algorithms
    differ, that value is worked out among the algorithms that both have.
    """
    published = comparison.published_study.findings if comparison.published_study else {}
    if comparison.metric != "auprc":
        published = {key: value for key, value in published.items() if key not in BY_PRIMARY_METRIC}
    rows = []

    def add(key: str, finding: str, value: str | Number | None) -> None:
        if value:
            rows.append(Finding(key=key, finding=finding, ours=str(value), published=published.get(key)))

    ranking = comparison.ranking
    has_tau = len(comparison.algorithms) >= FEWEST_FOR_TAU
    if cohort:
        add("cohort", "Cohort", f"{cohort.cases:,} cases, {cohort.positives:,} positives")
    if has_tau:
        for metric in ("auprc", "auroc"):
            tau = Number(ranking.agreement[metric].tau_b, instead=ALL_TIED)
            add(f"tau_{metric}", f"Kendall's tau-b by {label(metric)}", tau)
    if comparison.published_study:
        picks = [f"{pick} ({design})" for design, pick in validation_picks(comparison).items()]
        add("validation_picks", f"Selected by {label(ranking.metric)} on validation data", "; ".join(picks))
    for design in ranking.compared:
        finding = f"First by {label(ranking.metric)} on the {design.replace('_', ' ')} test split"
        add(f"first_{design}", finding, _top_two(comparison, design))
    if has_tau:
        add("places_moved", "Places moved", _places_moved(comparison))
    add("top_margin", "Margin of the top two (random), against the largest SD across seeds", _top_margin(comparison))
    resampled_tau = ranking.agreement[ranking.metric].under_resampling
    if has_tau and resampled_tau:
        add("bootstrap_tau", "Agreement under resampling: median tau (95% range)", Number.of(resampled_tau))
    test_sizes = {row.design: row for row in ranking.held_out if row.split == "test"}
    for design in ranking.compared:
        size = test_sizes[design]
        finding = f"The {design.replace('_', ' ')} test split"
        add(f"test_{design}", finding, f"{size.positives:,} positives, {size.prevalence:.1%}")
    for metric, change in comparison.adjustment.change_intervals.items():
        finding = f"Mean change in {label(metric)}, from one random test split"
        add(f"change_{metric}", finding, Number.of(change, CHANGE))
    add("families", "Change in AUPRC over prevalence, by family", _change_by_family(comparison))
    add("sequence_models", "Ranks of the sequence models", _ranks_of_sequence_models(comparison))
    add("compute", "Tuning CPU time among the tabular models (random)", _tuning_time(comparison))
    if comparison.published_study and has_other_algorithms(comparison.algorithms, comparison.published_study):
        return _like_beside_like(rows, comparison, comparison.published_study)
    return rows
