"""The steps from predictions to the verdict. Each one's summary is its share of results.json."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rankshift_assets.evaluation import clinical, description, prevalence, ranking, time_effect, verdict
from rankshift_assets.evaluation.metrics import UNRANKED, Measures, score
from rankshift_assets.evaluation.ranking import MAIN_DESIGNS
from rankshift_assets.evaluation.resampling import Bootstrap, Estimates, Resampled, seed_scores
from rankshift_assets.steps import Json, Step, Work
from rankshift_assets.study import Analysis

CODE = ("evaluation", "checks.py")


def _predictions(work: Work) -> pd.DataFrame:
    return work.inputs["predictions"].frame("predictions")


def _test_rows(predictions: pd.DataFrame, designs: tuple[str, ...] = MAIN_DESIGNS) -> pd.DataFrame:
    return predictions[(predictions["split"] == "test") & predictions["design"].isin(designs)]


def _resample(work: Work, reference_prevalence: float | None, thresholds: list[float], resamples: int) -> Json:
    predictions = _predictions(work)
    if reference_prevalence is None:
        cases = work.cohort if "cohort" in work.inputs else predictions.drop_duplicates("case_id")
        reference_prevalence = float(cases["outcome"].mean())
    measures = Measures(reference_prevalence, thresholds)
    work.save("seed_scores", seed_scores(predictions, measures))
    bootstrap = Bootstrap(_test_rows(predictions, (*MAIN_DESIGNS, "past_random")), measures)
    resampled = bootstrap.run(resamples)
    arrays: Json = {
        f"{design}:{metric}": np.vstack([estimates.value, estimates.draws])
        for design, metrics in resampled.items()
        for metric, estimates in metrics.items()
    }
    np.savez(work.folder / "draws.npz", **arrays)
    return {
        "algorithms": resampled["random"]["auprc"].algorithms,
        "seeds": predictions["seed"][predictions["design"] == "temporal"].nunique(),
        "reference_prevalence": reference_prevalence,
        "thresholds": thresholds,
        "resamples": resamples,
        "redrawn": bootstrap.redrawn,
    }


def _resampled(work: Work) -> Resampled:
    entry = work.inputs["resamples"]
    resampled: Resampled = {}
    with np.load(entry.path / "draws.npz") as arrays:
        for key, array in arrays.items():
            design, metric = key.split(":")
            resampled.setdefault(design, {})[metric] = Estimates(entry.summary["algorithms"], array[0], array[1:])
    return resampled


def _measures(work: Work) -> Measures:
    return Measures(work.inputs["resamples"].summary["reference_prevalence"])


def _rank(work: Work, metric: str) -> Json:
    by_seed, resampled = work.inputs["resamples"].frame("seed_scores"), _resampled(work)
    table, predictions = ranking.with_intervals(ranking.score_table(by_seed, "test"), resampled), _predictions(work)
    references = []
    if entry := work.inputs.get("reference_scores"):
        scores = entry.frame("reference_scores")
        references = ranking.judge_reference_scores(scores, _test_rows(predictions), _measures(work))
    return {
        "metric": metric,
        "scores": table.to_dict("records"),
        "validation_scores": ranking.score_table(by_seed, "validation").to_dict("records"),
        "agreement": {
            name: ranking.agreement(estimates, resampled["temporal"][name])
            for name, estimates in resampled["random"].items()
            if name not in UNRANKED
        },
        "places_moved": ranking.places_moved(table, metric),
        "top_margin": {design: ranking.top_margin(table, design, metric) for design in MAIN_DESIGNS},
        "held_out": ranking.held_out_sizes(predictions).to_dict("records"),
        "reference_scores": references,
    }


def _adjust(work: Work) -> Json:
    families = {tuned["algorithm"]: tuned["family"] for tuned in work.inputs["predictions"].json("tuning")}
    return work.inputs["resamples"].summary | prevalence.changes(_resampled(work), families)


def _placebo_test(work: Work, metric: str) -> Json | None:
    """A placebo is fitted with seed 0 alone, so the real runs enter with that seed too."""
    if not (fits := work.all("placebo/")):
        return None
    rows = pd.concat([fit.frame("predictions") for fit in fits], ignore_index=True)
    scored = rows[rows["split"] == "test"].groupby(["design", "algorithm"])[["outcome", "risk"]]
    placebos = scored.apply(lambda fit: score(fit["outcome"], fit["risk"], _measures(work))[metric]).unstack()
    by_seed = work.inputs["resamples"].frame("seed_scores")
    real = by_seed[(by_seed["split"] == "test") & (by_seed["seed"] == 0) & (by_seed["metric"] == metric)]
    real = real.pivot(index="algorithm", columns="design", values="value").loc[placebos.columns]
    return time_effect.placebo_test(real["random"].to_numpy(), real["temporal"].to_numpy(), placebos.to_numpy())


def _judge(work: Work, metric: str, margin: float) -> Json:
    ranked, resampled, on_gaps = work.inputs["ranking"].summary, _resampled(work), time_effect.gap_metric(metric)
    test, picking = pd.DataFrame(ranked["scores"]), pd.DataFrame(ranked["validation_scores"] or ranked["scores"])
    placebo = _placebo_test(work, on_gaps)
    others = [name for name in resampled["random"] if name in ("auprc", "auroc", "brier") or "net_benefit" in name]
    return {
        "verdict": verdict.judge(picking, test, resampled, metric, margin)
        | {
            "picked_on": "validation" if ranked["validation_scores"] else "test",
            "gap_metric": on_gaps,
            "bootstrap_p": time_effect.bootstrap_screen(*(resampled[design][on_gaps] for design in MAIN_DESIGNS)),
            "placebo_p": placebo and placebo["p"],
            "placebo": placebo,
            "performance": {
                name: work.inputs["prevalence_adjustment"].summary["change_intervals"][name]
                for name in ("auroc", "auprc_at_reference")
            },
        }
        | verdict.best_sets(resampled, metric),
        "secondary_verdicts": [
            verdict.judge(picking, test, resampled, name, margin) for name in others if name != metric
        ],
        "extra_designs": verdict.extra_designs(picking, test, resampled, metric),
    }


def _clinical(work: Work) -> Json:
    test, subgroups = _test_rows(_predictions(work)), []
    if entry := work.inputs.get("subgroups"):
        resamples = work.inputs["resamples"].summary["resamples"]
        subgroups = clinical.subgroup_measures(test, entry.frame("subgroups"), _measures(work), resamples)
    return {"clinical": clinical.clinical_measures(test, _resampled(work)), "subgroups": subgroups}


def _describe(work: Work) -> Json:
    cohort, features = work.cohort, work.inputs["summary_features"].frame("features").iloc[:, 1:]
    static, subgroups = (work.inputs[name].frame(name).iloc[:, 1:] for name in ("static_predictors", "subgroups"))
    shown = dict(subgroups.items()) | {name: static[name] for name in static if name not in subgroups}
    return {
        "cases": len(cohort),
        "positives": cohort["outcome"].sum(),
        "predictors": len(features.columns),
        "eras": work.inputs["cohort"].summary["eras"],
        "flow": description.flow(work.inputs["cohort"].frame("attrition")),
        "table_one": description.table_one(cohort, shown),
        "drift": description.drift(features, cohort["era"]),
        "missingness": description.missingness(features, cohort["era"]),
        "warnings": [
            {"check": check, "problems": problems}
            for entry in work.inputs.values()
            for check, problems in entry.manifest["checks"].items()
            if problems
        ],
    }


def description_step(data: list[Step]) -> Step:
    """`data` holds the steps from the cohort to the summary features."""
    return Step("cohort_description", _describe, CODE, {step.asset: step for step in data})


@dataclass(frozen=True)
class Evaluation:
    resamples: Step
    ranking: Step
    prevalence_adjustment: Step
    verdict: Step
    clinical_measures: Step


def evaluation_steps(predictions: Step, analysis: Analysis, placebos: list[Step], **source: Step) -> Evaluation:
    """`source` holds `cohort`, `reference_scores` and `subgroups`. Predictions made elsewhere have none of them."""

    def step(asset: str, make: Any, upstream: list[Step | None], *settings: str) -> Step:
        inputs = {f"{each.asset}/{each.part}".rstrip("/"): each for each in upstream if each}
        return Step(asset, make, CODE, inputs, analysis.model_dump(include=set(settings)))

    resamples = step(
        "resamples", _resample, [predictions, source.get("cohort")], "reference_prevalence", "thresholds", "resamples"
    )
    ranked = step("ranking", _rank, [predictions, resamples, source.get("reference_scores")], "metric")
    adjusted = step("prevalence_adjustment", _adjust, [predictions, resamples])
    return Evaluation(
        resamples,
        ranked,
        adjusted,
        step("verdict", _judge, [ranked, adjusted, resamples, *placebos], "metric", "margin"),
        step("clinical_measures", _clinical, [predictions, resamples, source.get("subgroups")]),
    )
