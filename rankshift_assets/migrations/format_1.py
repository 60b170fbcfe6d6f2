"""From format 1 to format 2.

Format 1 dropped censored cases and returning patients, so every weight is 1 and no patient returns. Its verdict judged
the one algorithm that the random split picked. Its first release had no `answer` and no forward periods.
"""

import copy
import re
from typing import Any

import pandas as pd

Json = dict[str, Any]

ERAS = ("train", "validation", "test")
NEW_LISTS = (
    "alerts",
    "alerts_by_period",
    "alerts_by_subgroup",
    "chosen_alerts",
    "curves",
    "subgroup_faults",
    "subgroup_differences",
)
NOT_MADE = {
    "the test era has under": "small_test_era",
    "the training era has too few": "small_training_era",
    "with this delay, not even": "training_outcomes_unknown",
    "with this delay, too few": "few_new_outcomes",
}


def _design(name: str) -> Json:
    """Return the kind, fold and repeat of a design, which format 1 held only in names such as `forward_2`."""
    kind, number = (name, 0) if name in ("random", "temporal", "past_random") else ("other", 0)
    if numbered := re.fullmatch(r"(random|rolling|forward|site)_(\d{1,9})", name):
        kind = numbered[1]
        number = int(numbered[2])
    return {"name": name, "kind": kind, "fold": 0, "repeat": 0} | {"repeat" if kind == "random" else "fold": number}


def table(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that format 2 has to the published table `name`, such as `cohort` or `predictions`."""
    if name == "cohort":
        return frame.assign(returning=False, weight=1.0)
    if name not in ("splits", "predictions"):
        return frame
    designs = pd.DataFrame(map(_design, frame["design"].unique())).set_index("name")
    return frame.assign(weight=1.0, returning=False).join(designs.rename(columns={"kind": "design_kind"}), "design")


def _statistic(text: str) -> Json:
    """Parse a cell such as "1,200", "131 (19.0%)", "40 (12.1% to 12.4%)" or "60 (52 to 68)"."""
    if text in ("masked", "none known"):
        return {"kind": text.replace(" ", "_")}
    first, *others = map(float, re.findall(r"-?(?:inf|[\d.]+(?:e[-+]\d+)?)|nan", text.replace(",", "")))
    if others and "%" not in text:
        return {"kind": "quartiles", "quartiles": [others[0], first, others[1]]}
    shares = zip(("share", "share_at_most"), (round(percent / 100, 3) for percent in others), strict=False)
    return {"kind": "count", "count": int(first), **dict(shares)}


def _add_prevalence(rows: list[Json]) -> None:
    for row in rows:
        row["prevalence"] = row["positives"] / row["cases"] if row["cases"] and row["positives"] is not None else None


def _cohort(cohort: Json) -> None:
    _add_prevalence(cohort["eras"])
    cohort["table_one_by_outcome"] = []
    for row in [*cohort["table_one"], *cohort["drift"], *cohort["missingness"]]:
        row.update({era: _statistic(row[era]) for era in ERAS})


def _not_made(section: Json) -> None:
    """Replace the stored sentence on why an analysis was not made by a short code, such as `small_test_era`."""
    section["error"] = None
    if sentence := section["not_made"]:
        section["not_made"] = next((kind for start, kind in NOT_MADE.items() if sentence.startswith(start)), None)
        if not section["not_made"]:
            section.update(not_made="fit_failed", error=sentence.split()[-1])


def _study(study: Json) -> None:
    if designs := study.get("designs"):
        study["designs"] = {"forward": False, "sites": 0, "returning_patients": "drop"} | designs
        study.setdefault("preprocessing", {"missing_indicators": False})


def _one_verdict(stored: Json) -> None:
    """Merge, in place, the two verdicts on the random split that results of format 1 held.

    The verdict over all test periods becomes `verdict`, and the one on the test era alone becomes `verdict.test_era`.
    """
    verdict = stored["verdict"]
    pooled = (stored.get("answer") or {}).pop("pooled", None)
    verdict["test_era"] = {key: verdict[key] for key in ("result", "regret")}
    verdict["test_era"] |= {key: verdict.pop(key) for key in ("cost", "within_margin")}
    sizes = {(row["design"], row["split"]): row for row in stored.get("held_out", [])}
    tested = {key: sizes.get(("temporal", "test"), {}).get(key) for key in ("cases", "positives")}
    period = {"design": "temporal", **tested, "first": verdict["test_winners"]["temporal"]}
    period |= {key: verdict[key] for key in ("result", "regret")}
    verdict |= pooled or {"periods": 1, **tested, "by_period": [period]}
    verdict |= {"random_splits": 1, "temporal_regret": None, "excess_regret": None}
    for any_verdict in (verdict, *stored["secondary_verdicts"]):
        any_verdict |= {"method": "single_pick", "pick_probability": None}


def results(stored: Json) -> Json:
    """Return the content of a results.json of format 1 in format 2."""
    new: Json = {"answer": None, **copy.deepcopy(stored), "format": 2, "has_returning_patients": False}
    new |= {key: [] for key in NEW_LISTS}
    for row in new["tuning"]:
        row.setdefault("members", [])
    for row in new["reference_scores"]:
        row["intervals"] = {}
    for row in new["clinical"]:
        row.update(auroc=None, auprc=None, net_benefit={})
    designs = map(_design, {row["design"] for row in new["scores"]})
    new["designs"] = sorted(designs, key=lambda design: (design["fold"], design["repeat"], design["name"]))
    _study(new["study"])
    _one_verdict(new)
    for rows in (new["splits"], new["held_out"]):
        _add_prevalence(rows)
        for row in rows:
            row["censored"] = 0
    if answer := new["answer"]:
        answer["has_returning_patients"] = False
        for row in answer["algorithms"]:
            row.update(latest_score=None, latest_regret=None)
    if cohort := new.get("cohort"):
        _cohort(cohort)
    if sites := new.get("sites"):
        sites["pooled"] = {}
    if shift := new.get("shift"):
        _not_made(shift)
        _add_prevalence([row for row in (shift["before"], shift["after"], *shift["periods"]) if row])
    if updating := new.get("updating"):
        _not_made(updating)
    return new


def record(stored: Json) -> Json:
    """Return a step's manifest, or the lineage.json that lists such manifests, converted from format 1 to format 2.

    Format 1 recorded no checksums, and its first release no file sizes, so these become None.
    """
    new: Json = stored | {"format": 2, "sha256": None}
    if "steps" in stored:
        return {"sizes": None} | new | {"steps": [record(step) for step in stored["steps"]]}
    new.setdefault("content", None)
    new["inputs"] = {re.sub("^last_trial$", "last_round", name): key for name, key in stored["inputs"].items()}
    if stored["asset"] == "verdict" and stored["summary"]:
        new["summary"] = copy.deepcopy(stored["summary"])
        _one_verdict(new["summary"])
    return new
