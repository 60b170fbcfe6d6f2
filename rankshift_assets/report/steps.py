"""The steps that gather the results and that compare them with those of an earlier release."""

from rankshift_assets.evaluation.ranking import MAIN_DESIGNS
from rankshift_assets.evaluation.steps import Evaluation
from rankshift_assets.report.findings import findings, ranked
from rankshift_assets.report.methods import caveats, methods
from rankshift_assets.report.sentences import verdict_sentences
from rankshift_assets.steps import Json, Step, Work, plain, write_json
from rankshift_assets.store import versions

FORMAT = 1
CODE = ("report",)


def _report(work: Work, study: Json, published: dict[str, str]) -> Json:
    from rankshift_assets.report.page import write_report

    summary = {name: entry.summary for name, entry in work.inputs.items()}
    results: Json = {"format": FORMAT, "study": study, "source": summary["release"]}
    for name in ("verdict", "ranking", "prevalence_adjustment", "clinical_measures"):
        results |= summary[name]
    results |= {"splits": summary["predictions"]["splits"], "tuning": work.inputs["predictions"].json("tuning")}
    if "cohort_description" in summary:
        results["cohort"] = summary["cohort_description"]
    made = {
        name: {key: entry.manifest[key] for key in ("fingerprint", "run_id", "made_at")}
        for name, entry in work.inputs.items()
    }
    results = plain(results) | {
        "sentences": verdict_sentences(results["verdict"]),
        "findings": findings(results, published),
        "methods": methods(results),
        "caveats": caveats(results),
        "provenance": {"assets": made, "versions": versions()},
    }
    write_json(work.folder / "results.json", results)
    write_report(results, work.folder)
    return {"verdict": results["verdict"]["result"], "in_words": " ".join(results["sentences"])}


def report_step(evaluation: Evaluation, others: list[Step], study: Json, published: dict[str, str]) -> Step:
    """`others` holds the release, the predictions and, where there is a cohort, its description."""
    parts = [evaluation.verdict, evaluation.ranking, evaluation.prevalence_adjustment, evaluation.clinical_measures]
    inputs = {step.asset: step for step in [*others, *parts]}
    return Step("report", _report, CODE, inputs, {"study": study, "published": published})


def outline(results: Json) -> Json:
    """What is compared between releases."""
    study = results["study"]
    return {
        "facts": {
            "release": results["source"]["release"],
            **{key: results["cohort"][key] for key in ("cases", "positives", "predictors")},
            **{f"{era['era']} cases": era["cases"] for era in results["cohort"]["eras"]},
            "metric": results["metric"],
            **{f"{design} pick": pick for design, pick in results["verdict"]["validation_picks"].items()},
            "tau-b": results["agreement"][results["metric"]]["tau_b"],
            "verdict": results["verdict"]["result"],
        },
        "settings": study["settings"],
        "checksums": {file["file"]: file["sha256"] for file in results["source"]["files"]},
        "scores": [row for design in MAIN_DESIGNS for row in ranked(results, design)],
    }


def _compare(work: Work, before: Json | None) -> Json:
    after = outline(work.inputs["report"].json("results"))
    if before is None:
        return {"compared_with": None, "note": "No results of another release are stored yet."}
    earlier = {(row["design"], row["algorithm"], row["metric"]): row for row in before["scores"]}
    scores = [
        {"design": row["design"], "algorithm": row["algorithm"], "metric": row["metric"]}
        | {
            "score_before": old["mean"],
            "score_after": row["mean"],
            "rank_before": old["rank"],
            "rank_after": row["rank"],
        }
        for row in after["scores"]
        if (old := earlier.get((row["design"], row["algorithm"], row["metric"])))
    ]
    same_study = before["settings"] == after["settings"]
    return {
        "compared_with": before["facts"]["release"],
        "note": "Only the files differ." if same_study else "The study's settings changed too, and may explain a move.",
        "changed_files": [
            name for name, sha256 in after["checksums"].items() if before["checksums"].get(name) != sha256
        ],
        "facts": [
            {"what": name, "before": before["facts"].get(name), "after": value}
            for name, value in after["facts"].items()
        ],
        "scores": scores,
    }


def comparison_step(report: Step, before: Json | None) -> Step:
    """`before` is the outline of the last results of another release."""
    return Step("release_comparison", _compare, CODE, {"report": report}, {"before": before})
