"""The section that sets a study's scores and cohort beside those of the published study that asked its question."""

import math
from dataclasses import replace
from typing import Literal

import pandas as pd

from rankshift_assets.analysis.selection.ranking import Score
from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.findings import as_published_sd, beside_the_published, validation_picks
from rankshift_assets.report.names import design_cell, proper
from rankshift_assets.report.results import Comparison, StudySummary
from rankshift_assets.report.section import Section
from rankshift_assets.report.sections import performance, rankings
from rankshift_assets.report.sentences import listed
from rankshift_assets.report.shared_algorithms import among, has_other_algorithms, shared_algorithms
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL
from rankshift_assets.sources.published_study import PublishedScores, PublishedStudy

TITLE = "How does it compare with the published study?"
PREVIEW = "This is a preview on synthetic patients, so the differences from the published figures mean nothing."
SCORE = ".4f"
DIFFERENCE = "+.4f"
NOT_RUN = "not run"

Column = Literal["validation_auprc", "auprc", "auroc"]
"""The name of a score in the published table."""


def _best_first(rows: list[PublishedScores], design: str, column: Column) -> list[PublishedScores]:
    return sorted((row for row in rows if row.design == design), key=lambda row: -getattr(row, column))


def _our_scores(comparison: Comparison, design: str, column: Column) -> dict[str, Score]:
    """Return this study's counterparts of one column of the published table, by algorithm."""
    ranking = comparison.ranking
    rows = ranking.validation_scores if column == "validation_auprc" else ranking.scores
    metric = column.removeprefix("validation_")
    return {row.algorithm: row for row in rows if (row.design, row.metric) == (design, metric)}


def _score_cells(ours: float, published: float) -> Json:
    return {
        "This study": Number(ours, SCORE, instead=NOT_RUN),
        "Published": Number(published, SCORE),
        "Difference": Number(ours - published, DIFFERENCE, instead=""),
    }


def _ranks(scores: dict[str, float]) -> dict[str, float]:
    """Return each algorithm's rank, where the highest score has rank 1 and tied scores share their mean rank."""
    return dict(zip(scores, pd.Series(scores, dtype=float).rank(ascending=False), strict=True))


def _algorithm_rows(comparison: Comparison, published: PublishedStudy, design: str, column: Column) -> list[Json]:
    """Return a row for each published algorithm under one design, with both studies' scores and ranks.

    Both ranks are among the algorithms that both studies have, so an algorithm that was not run has neither.
    """
    our_scores = _our_scores(comparison, design, column)
    published_scores = _best_first(published.algorithms, design, column)
    shared = [row for row in published_scores if row.name in our_scores]
    our_ranks = _ranks({row.name: our_scores[row.name].mean for row in shared})
    published_ranks = _ranks({row.name: getattr(row, column) for row in shared})
    rows = []
    for theirs in published_scores:
        ours = our_scores.get(theirs.name)
        row: Json = {"Design": design_cell(design), "Algorithm": comparison.names.cell(theirs.name)}
        row |= _score_cells(ours.mean if ours else math.nan, getattr(theirs, column))
        row["Rank"] = Number(our_ranks.get(theirs.name, math.nan), "g", instead="")
        row["Published rank"] = Number(published_ranks.get(theirs.name, math.nan), "g", instead="")
        if column == "auprc":
            row["Seed SD"] = Number(as_published_sd(ours.sd, comparison) if ours else math.nan, SCORE, instead="")
            row["Published SD"] = Number(theirs.seed_sd, SCORE)
        rows.append(row)
    return rows


def _reference_rows(comparison: Comparison, published: PublishedStudy, design: str, column: Column) -> list[Json]:
    """Return a row for each published clinical score, such as the modified SOFA, on one design's test split."""
    our_scores = {
        row.score: getattr(row, column) for row in comparison.ranking.reference_scores if row.design == design
    }
    return [
        {"Design": design_cell(design), "Algorithm": theirs.name}
        | _score_cells(our_scores.get(theirs.name, math.nan), getattr(theirs, column))
        for theirs in _best_first(published.reference_scores, design, column)
    ]


def _score_rows(comparison: Comparison, published: PublishedStudy, column: Column) -> list[Json]:
    rows = []
    for design in MAIN_DESIGNS:
        rows += _algorithm_rows(comparison, published, design, column)
        if column != "validation_auprc":
            rows += _reference_rows(comparison, published, design, column)
    return rows


def _on_the_shared_algorithms(comparison: Comparison, published: PublishedStudy) -> list[str]:
    """Return a sentence on which algorithms the two studies are compared on, unless both have the same algorithms."""
    if not has_other_algorithms(comparison.algorithms, published):
        return []
    shared = shared_algorithms(comparison.algorithms, published)
    if not shared:
        return ["The two studies have no algorithm in common, so no ranks or means are compared."]
    return [f"The tables compare ranks and means only among {among(len(shared))}."]


def _score_table(
    title: str, comparison: Comparison, published: PublishedStudy, column: Column, note: str = ""
) -> Table:
    """Return the table of one kind of score and its ranks in both studies. The title says among whom the ranks are."""
    table = beside_the_published(Table(title, _score_rows(comparison, published, column), note), published)
    shared = shared_algorithms(comparison.algorithms, published)
    if not (shared and has_other_algorithms(comparison.algorithms, published)):
        return table
    return replace(
        table,
        title=f"{table.title}, ranked among {among(len(shared))}",
        csv_labels={"Ranked among": among(len(shared))} | table.csv_labels,
    )


def auprc_table(comparison: Comparison, published: PublishedStudy) -> Table:
    """Return the table of each algorithm's test AUPRC, rank and SD between seeds, in this and the published study."""
    note = (
        "A difference is this study's figure less the published one. Both SDs come from a variance that divides by the"
        " number of seeds."
    )
    if not comparison.scores_mean_risk:
        note += " The published scores are of five seeds' mean risk, which tends to score better than one model does."
    return _score_table("Test AUPRC", comparison, published, "auprc", note)


def _count_cells(cases: tuple[int, int], positives: tuple[int, int]) -> Json:
    """Return the cells of one row of counts. Each argument holds this study's count, then the published one."""
    cells: Json = {}
    for noun, (ours, published) in {"cases": cases, "positives": positives}.items():
        cells[noun.capitalize()] = ours
        cells[f"Published {noun}"] = published
        cells[f"Difference in {noun}"] = Number(ours - published, "+,.0f")
    return cells


def cases_table(comparison: Comparison, study: StudySummary, published: PublishedStudy) -> Table:
    """Return the table of the cases and positives in each era and random split, in this and the published study."""
    our_splits = {(size.design, size.split): size for size in comparison.splits}
    pairs_by_row = {}
    for design in (TEMPORAL, RANDOM):
        pairs = [(our_splits[design, theirs.split], theirs) for theirs in published.splits if theirs.design == design]
        for ours, theirs in pairs:
            name = f"{study.era(ours.split)} ({ours.split})" if design == TEMPORAL else f"Random ({ours.split})"
            pairs_by_row[name] = [(ours, theirs)]
        if design == TEMPORAL:
            pairs_by_row["All eras"] = pairs
    rows = []
    for name, pairs in pairs_by_row.items():
        cases = (sum(ours.cases for ours, _ in pairs), sum(theirs.cases for _, theirs in pairs))
        positives = (sum(ours.positives for ours, _ in pairs), sum(theirs.positives for _, theirs in pairs))
        rows.append({"Era or split": name} | _count_cells(cases, positives))
    note = "The study's queries are not public, so an exact match is not to be expected."
    return beside_the_published(Table("Cases and positives", rows, note), published)


def _differences_table(published: PublishedStudy) -> Table:
    rows = [{"Kind": "Differs", "What": text} for text in published.differences]
    rows += [{"Kind": "Inferred", "What": text} for text in published.inferences]
    note = (
        "This holds for a study file as 'init --replicate' writes it. An inference is our guess at what is not stated."
    )
    return Table("What still differs from the published study, and what we inferred", rows, note, is_folded=True)


def _which_study(comparison: Comparison, published: PublishedStudy) -> str:
    """Return a sentence that says whether a study followed the published protocol, or only asked the same question."""
    if published.departures:
        return "This study asks the published question, but does not follow the published protocol."
    searches = comparison.tuning_under(RANDOM).values()
    given = [comparison.names(search.algorithm) for search in searches if search.params_given]
    text = "This study follows the published protocol as far as it is known"
    if len(given) == len(searches):
        return f"{text}, with the published hyperparameters in place of a search."
    if given:
        return f"{text}, with the published hyperparameters for {listed(given)}."
    return f"{text}."


def _what_the_study_picked(published: PublishedStudy) -> str:
    """Return sentences on which algorithm the published study puts first, on its test and its validation splits."""

    def first(design: str, column: Column) -> str:
        return proper(_best_first(published.algorithms, design, column)[0].name)

    text = (
        f"The published study's winner changes from {first(RANDOM, 'auprc')} to {first(TEMPORAL, 'auprc')} on its test"
        " splits. But an algorithm has to be selected before it is tested, and on validation data that study's choice"
    )
    random_pick = first(RANDOM, "validation_auprc")
    temporal_pick = first(TEMPORAL, "validation_auprc")
    if random_pick == temporal_pick:
        return f"{text} is {random_pick} under both designs."
    return f"{text} changes from {random_pick} to {temporal_pick}."


def _what_we_picked(comparison: Comparison) -> str:
    random_pick, temporal_pick = validation_picks(comparison).values()
    opening = (
        f"Here, of {len(comparison.algorithms)} algorithms, the choice by {label(comparison.metric)} is {random_pick}"
    )
    if random_pick == temporal_pick:
        return f"{opening} under both designs."
    return f"{opening} under the random design, and {temporal_pick} under the temporal design."


def _range_of_differences(comparison: Comparison, published: PublishedStudy) -> list[str]:
    """Return a sentence on how far the test AUPRCs are from the published ones, if the studies share an algorithm."""
    differences = []
    for theirs in published.algorithms:
        if ours := _our_scores(comparison, theirs.design, "auprc").get(theirs.name):
            differences.append(ours.mean - theirs.auprc)
    if not differences:
        return []
    return [
        f"The algorithms' test AUPRCs here differ from the published ones by {min(differences):+z.3f} to"
        f" {max(differences):+z.3f}. The two random splits hold different patients, so their scores also differ by"
        " chance."
    ]


def section(comparison: Comparison, study: StudySummary) -> Section | None:
    published = comparison.published_study
    if published is None:
        return None
    standing = _which_study(comparison, published)
    if published.departures:
        standing += f" These settings differ: {'; '.join(published.departures)}."
    credit = f"The published study is '{published.title}' ({published.repository})."
    sentences = [_what_the_study_picked(published), _what_we_picked(comparison)]
    sentences += _on_the_shared_algorithms(comparison, published)
    if not published.is_preview:
        sentences += _range_of_differences(comparison, published)
    validation_note = "Our figures are those of the final fits, and are scored as the test figures are."
    # The figures of a study that departs from the protocol are not meant to match, so they are folded away.
    departs = bool(published.departures)
    tables = {
        "published_auprc": replace(auprc_table(comparison, published), is_folded=departs),
        "findings": replace(rankings.findings_table(comparison), is_folded=departs),
        "published_cases": replace(cases_table(comparison, study, published), is_folded=True),
        "published_differences": _differences_table(published),
    }
    files = {
        "published_auroc": _score_table("Test AUROC", comparison, published, "auroc"),
        "published_validation": _score_table(
            "Validation AUPRC", comparison, published, "validation_auprc", validation_note
        ),
    }
    return Section(
        TITLE,
        f"{PREVIEW} {standing}" if published.is_preview else standing,
        [*sentences, credit],
        figures={"prevalence": performance.change_in_auprc(comparison)},
        tables=tables,
        files=files,
        caveats=[
            "Even the published protocol, as rankshift has it, differs from the published study and rests on some"
            f" guesses. They are listed under '{TITLE}'"
        ],
    )
