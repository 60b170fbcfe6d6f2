"""The findings that the published study reports, computed for any study."""

import math

from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.metrics import label
from rankshift_assets.report.cells import CHANGE, Number
from rankshift_assets.report.results import Finding, StudyResults
from rankshift_assets.schemas import RANDOM

FEWEST_FOR_TAU = 3
"""Of algorithms. With two, tau and the places moved only say again who came first."""
ALL_TIED = "none, as all were tied under one design"


def _families(results: StudyResults) -> str | None:
    rows = [row for row in results.change_by_family if row.metric == "auprc_over_prevalence"]
    rows.sort(key=lambda row: row.estimate)
    return ", ".join(f"{row.family} {Number(row.estimate, CHANGE)}" for row in rows) if len(rows) > 1 else None


def _sequence_models(results: StudyResults) -> str | None:
    names = [name for name, row in results.tuned(RANDOM).items() if row.family == "sequence models"]
    places = {
        design: ", ".join(f"{row.rank:g}" for row in results.ranked(design) if row.algorithm in names)
        for design in results.compared
    }
    return "; ".join(f"{ranks} ({design})" for design, ranks in places.items()) if names else None


def _compute(results: StudyResults) -> str | None:
    tuned = results.tuned(RANDOM)
    tabular = {name: row for name, row in tuned.items() if row.family != "sequence models" and not row.members}
    if len(tabular) < 2:
        return None
    seconds = {name: row.cpu_seconds for name, row in tabular.items()}
    base = "lightgbm" if "lightgbm" in seconds else min(seconds, key=seconds.__getitem__)
    most = max(seconds.keys() - {base}, key=seconds.__getitem__)
    rank = {row.algorithm: row.rank for row in results.ranked(RANDOM)}
    if not seconds[base]:
        return None
    names = results.names
    ratio = f"{seconds[most] / seconds[base]:,.1f}"
    return f"{names(most)} took {ratio} times {names(base)}'s; they ranked {rank[most]:g} and {rank[base]:g}"


def _departures(results: StudyResults, published: dict[str, str]) -> str | None:
    """Name the settings that differ from the published protocol, where the study is set beside one."""
    budget = results.study.budget
    algorithms = set(results.tuned(RANDOM))
    if "protocol" not in published or not budget:
        return None
    without, added = (
        ", ".join(map(results.names, sorted(names)))
        for names in (BUILT_IN.keys() - algorithms, algorithms - BUILT_IN.keys())
    )
    settings = [
        (published["departures"], published["departures"]),
        (budget.preset != "paper", f"budget: {budget.preset}"),
        (budget.trials != int(published["trials"]), f"trials: {budget.trials}"),
        (budget.seeds != int(published["seeds"]), f"seeds: {budget.seeds}"),
        (results.metric != published["metric"], f"metric: {results.metric}"),
        (without, f"without {without}"),
        (added, f"with {added}"),
    ]
    return "; ".join(text for differs, text in settings if differs) or "none that the study states"


def findings(results: StudyResults, published: dict[str, str]) -> list[Finding]:
    """Return each finding that the results allow, with the published value where there is one."""
    metric = label(results.metric)
    top = results.top_margin
    cohort = results.cohort
    tests = {row.design: row for row in results.held_out if row.split == "test"}
    spread = results.agreement[results.metric].under_resampling
    seed_sd = top[RANDOM].largest_seed_sd
    moved = ", ".join(
        f"{results.names(row.algorithm)} {row.random:g} to {row.temporal:g}" for row in results.places_moved
    )
    ours = {
        "protocol": ("Settings that differ from the published protocol", _departures(results, published)),
        "cohort": ("Cohort", cohort and f"{cohort.cases:,} cases, {cohort.positives:,} positives"),
        **{
            f"tau_{name}": (
                f"Kendall's tau-b by {label(name)}",
                Number(results.agreement[name].tau_b, instead=ALL_TIED),
            )
            for name in ("auprc", "auroc")
        },
        **{
            f"first_{design}": (
                f"First by {metric} on the {design.replace('_', ' ')} test split",
                f"{results.names(top[design].first)}, {'then' if top[design].margin else 'tied with'}"
                f" {results.names(top[design].second)}",
            )
            for design in results.compared
        },
        "places_moved": ("Places moved", moved or "none"),
        "top_margin": (
            "Margin of the top two (random), against the largest SD across seeds",
            f"{top[RANDOM].margin:.4f}"
            + (" (one seed, so no SD)" if math.isnan(seed_sd) else f" against {seed_sd:.4f}"),
        ),
        "bootstrap_tau": (
            "Agreement under resampling: median tau (95% range)",
            spread and Number.of(spread),
        ),
        **{
            f"test_{design}": (
                f"The {design.replace('_', ' ')} test split",
                f"{tests[design].positives:,} positives, {tests[design].prevalence:.1%}",
            )
            for design in results.compared
        },
        **{
            f"change_{name}": (f"Mean change in {label(name)}, from one random test split", Number.of(change, CHANGE))
            for name, change in results.change_intervals.items()
        },
        "families": ("Change in AUPRC over prevalence, by family", _families(results)),
        "sequence_models": ("Ranks of the sequence models", _sequence_models(results)),
        "compute": ("Tuning CPU time among the tabular models (random)", _compute(results)),
    }
    if len(results.algorithms) < FEWEST_FOR_TAU:
        for key in ("tau_auprc", "tau_auroc", "bootstrap_tau", "places_moved"):
            del ours[key]
    return [
        Finding(key=key, finding=finding, ours=str(value), published=published.get(key))
        for key, (finding, value) in ours.items()
        if value
    ]
