"""The findings that the published study reports, computed for any study."""

from rankshift_assets.evaluation.metrics import label
from rankshift_assets.evaluation.ranking import MAIN_DESIGNS
from rankshift_assets.report.cells import CHANGE, Number
from rankshift_assets.steps import Json


def ranked(results: Json, design: str, metric: str | None = None) -> list[Json]:
    """The rows of `scores`, best first."""
    wanted = (design, metric or results["metric"])
    rows = [row for row in results["scores"] if (row["design"], row["metric"]) == wanted]
    return sorted(rows, key=lambda row: (row["rank"], row["algorithm"].casefold()))


def tuned(results: Json, design: str) -> dict[str, Json]:
    return {row["algorithm"]: row for row in results["tuning"] if row["design"] == design}


def _families(results: Json) -> str | None:
    rows = [row for row in results["change_by_family"] if row["metric"] == "auprc_over_prevalence"]
    rows.sort(key=lambda row: row["estimate"])
    return ", ".join(f"{row['family']} {row['estimate']:{CHANGE}}" for row in rows) or None


def _sequence_models(results: Json) -> str | None:
    names = [name for name, row in tuned(results, "temporal").items() if row["family"] == "sequence models"]
    places = {
        design: ", ".join(f"{row['rank']:g}" for row in ranked(results, design) if row["algorithm"] in names)
        for design in MAIN_DESIGNS
    }
    return "; ".join(f"{ranks} ({design})" for design, ranks in places.items()) if names else None


def _compute(results: Json) -> str | None:
    tabular = {name: row for name, row in tuned(results, "random").items() if row["family"] != "sequence models"}
    if len(tabular) < 2:
        return None
    seconds = {name: row["cpu_seconds"] for name, row in tabular.items()}
    base = "lightgbm" if "lightgbm" in seconds else min(seconds, key=seconds.__getitem__)
    most = max(seconds.keys() - {base}, key=seconds.__getitem__)
    rank = {row["algorithm"]: row["rank"] for row in ranked(results, "random")}
    ratio = Number(seconds[most] / seconds[base] if seconds[base] else None, ".1f")
    return f"{most} took {ratio} times {base}'s; they ranked {rank[most]:g} and {rank[base]:g}"


def findings(results: Json, published: dict[str, str]) -> list[Json]:
    metric, top, cohort = label(results["metric"]), results["top_margin"], results.get("cohort")
    tests = {row["design"]: row for row in results["held_out"] if row["split"] == "test"}
    spread = results["agreement"][results["metric"]]["under_resampling"]
    moved = ", ".join(f"{row['algorithm']} {row['random']:g} to {row['temporal']:g}" for row in results["places_moved"])
    ours = {
        "cohort": ("Cohort", cohort and f"{cohort['cases']:,} cases, {cohort['positives']:,} positives"),
        **{
            f"tau_{name}": (f"Kendall's tau-b by {label(name)}", Number(results["agreement"][name]["tau_b"]))
            for name in ("auprc", "auroc")
        },
        **{
            f"first_{design}": (
                f"First by {metric} on the {design} test split",
                f"{top[design]['first']}, {'then' if top[design]['margin'] else 'tied with'} {top[design]['second']}",
            )
            for design in MAIN_DESIGNS
        },
        "places_moved": ("Places moved", moved or "none"),
        "top_margin": (
            "Margin of the top two (random), against the largest SD across seeds",
            f"{top['random']['margin']:.4f} against {Number(top['random']['largest_seed_sd'], '.4f')}",
        ),
        "bootstrap_tau": (
            "Agreement under resampling: median tau (95% range)",
            Number.of(spread, key="median") if spread else Number(None),
        ),
        **{
            f"test_{design}": (
                f"The {design} test split",
                f"{tests[design]['positives']:,} positives, {tests[design]['positives'] / tests[design]['cases']:.1%}",
            )
            for design in MAIN_DESIGNS
        },
        **{
            f"change_{name}": (f"Mean change in {label(name)}", Number.of(change, CHANGE))
            for name, change in results["change_intervals"].items()
        },
        "families": ("Change in AUPRC over prevalence, by family", _families(results)),
        "sequence_models": ("Ranks of the sequence models", _sequence_models(results)),
        "compute": ("Tuning CPU time among the tabular models (random)", _compute(results)),
    }
    return [
        {"key": key, "finding": finding, "ours": str(value), "published": published.get(key)}
        for key, (finding, value) in ours.items()
        if value
    ]
