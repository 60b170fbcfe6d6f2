"""The findings of a study and of a published study, worked out again among the algorithms that both studies have.

A rank, a tau or a mean over algorithms changes with the set of algorithms, and so can be compared only on one set.
"""

import math

import pandas as pd

from rankshift_assets.analysis.selection.ranking import leaders, places_moved, tau_b, top_margin
from rankshift_assets.engine.results import frame_of
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.report.cells import CHANGE, Number
from rankshift_assets.report.names import proper
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL
from rankshift_assets.sources.published_study import PublishedScores, PublishedStudy

FEWEST_FOR_TAU = 3
"""The fewest algorithms for which Kendall's tau is reported. With two, tau would only repeat which one came first."""
ALL_TIED = "none, as all were tied under one design"
OF_ANY_ALGORITHMS = ("cohort", "test_random", "test_temporal")
"""The keys of the published findings that do not depend on which algorithms were compared."""


def shared_algorithms(algorithms: list[str], published: PublishedStudy) -> list[str]:
    """Return those of a study's `algorithms` that the published study also has."""
    published_names = {row.name for row in published.algorithms}
    return [name for name in algorithms if name in published_names]


def has_other_algorithms(algorithms: list[str], published: PublishedStudy) -> bool:
    """Return whether a study lacks an algorithm of the published study, or has one that the published study lacks."""
    return set(algorithms) != {row.name for row in published.algorithms}


def among(count: int) -> str:
    """Return a phrase such as "the 2 algorithms that both studies have"."""
    algorithms = "one algorithm" if count == 1 else f"{count} algorithms"
    return f"the {algorithms} that both studies have"


def _ranked(scores: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return one column of the scores, with each design's ranks, as the table that the functions of ranking read."""
    table = scores.assign(algorithm=scores["name"], metric=column, mean=scores[column], sd=scores["seed_sd"])
    return table.assign(rank=table.groupby("design")["mean"].rank(ascending=False))


def _changes(scores: pd.DataFrame, prevalence: dict[str, float]) -> dict[str, str]:
    """Return the findings on the mean relative change in score from the random design to the temporal, by key."""
    by_design = scores.pivot(index="name", columns="design")
    ratios = {metric: by_design[metric][TEMPORAL] / by_design[metric][RANDOM] for metric in ("auprc", "auroc")}
    ratios["auprc_over_prevalence"] = ratios["auprc"] * prevalence[RANDOM] / prevalence[TEMPORAL]
    findings = {f"change_{metric}": str(Number(ratio.mean() - 1, CHANGE)) for metric, ratio in ratios.items()}
    by_family = ratios["auprc_over_prevalence"].groupby(lambda name: BUILT_IN[name].family).mean().sort_values()
    if len(by_family) > 1:
        findings["families"] = ", ".join(f"{family} {Number(ratio - 1, CHANGE)}" for family, ratio in by_family.items())
    return findings


def _leaders(scores: pd.DataFrame) -> dict[str, str]:
    """Return the findings on which of two or more algorithms come first, and by how much, by key."""
    test = _ranked(scores, "auprc")
    validation = _ranked(scores, "validation_auprc")
    findings = {}
    picks = []
    for design in MAIN_DESIGNS:
        pick = " tied with ".join(map(proper, leaders(validation, design, "validation_auprc")))
        picks.append(f"{pick} ({design})")
        top = top_margin(test, design, "auprc")
        link = "then" if top.margin else "tied with"
        findings[f"first_{design}"] = f"{proper(top.first)}, {link} {proper(top.second)}"
    findings["validation_picks"] = "; ".join(picks)
    top = top_margin(test, RANDOM, "auprc")
    sds = test[test["design"] == RANDOM].set_index("algorithm")["sd"]
    if math.isnan(top.largest_seed_sd):
        findings["top_margin"] = f"{top.margin:.4f} (one seed, so no SD)"
    else:
        findings["top_margin"] = (
            f"{top.margin:.4f} against {sds.max():.4f} ({proper(str(sds.idxmax()))}); the top two have"
            f" {sds[top.first]:.4f} and {sds[top.second]:.4f}"
        )
    sequence_models = test[[BUILT_IN[name].hourly for name in test["algorithm"]]]
    by_design = []
    for design, ranks in sequence_models.sort_values("rank").groupby("design")["rank"]:
        by_design.append(f"{', '.join(f'{rank:g}' for rank in ranks)} ({design})")
    if by_design:
        findings["sequence_models"] = "; ".join(by_design)
    return findings


def _agreement(scores: pd.DataFrame) -> dict[str, str]:
    """Return the findings on how far the two designs' rankings agree, by key."""
    by_design = scores.pivot(index="name", columns="design")
    findings = {}
    for metric in ("auprc", "auroc"):
        tau = tau_b(by_design[metric][RANDOM].to_numpy(), by_design[metric][TEMPORAL].to_numpy())
        findings[f"tau_{metric}"] = str(Number(float(tau), instead=ALL_TIED))
    moves = places_moved(_ranked(scores, "auprc"), "auprc")
    in_words = [f"{proper(move.algorithm)} {move.random:g} to {move.temporal:g}" for move in moves]
    findings["places_moved"] = ", ".join(in_words) or "none"
    return findings


def findings_among(
    algorithms: list[str], scores: list[PublishedScores], prevalence: dict[str, float]
) -> dict[str, str]:
    """Return the findings that one study's `scores` give for some of its `algorithms`, in words and by key.

    `prevalence` is the share of positives in each design's test split. A finding that needs more algorithms, or more
    than a table of scores, is left out.
    """
    if not algorithms:
        return {}
    table = frame_of([row for row in scores if row.name in algorithms])
    findings = _changes(table, prevalence)
    if len(algorithms) > 1:
        findings |= _leaders(table)
    if len(algorithms) >= FEWEST_FOR_TAU:
        findings |= _agreement(table)
    return findings


def published_findings_among(algorithms: list[str], published: PublishedStudy) -> dict[str, str]:
    """Return the published study's findings as they would be if it had compared only some of its `algorithms`."""
    prevalence = {row.design: row.positives / row.cases for row in published.splits if row.split == "test"}
    return findings_among(algorithms, published.algorithms, prevalence)
