"""Migrates an exported model's `recipe.json` from format 1 to format 2.

The model itself is a pickle, and stays one. Format 1 recorded a model's training cases and test results only in the
text of its card, so these are parsed from the card.
"""

import copy
import re
from pathlib import Path
from typing import Any

Json = dict[str, Any]

EARLIER_FITS = (
    "Its study warned of earlier fits of this algorithm, as its card says. This model was fitted anew and has not been"
    " tested, so it may err in the same way or in another."
)
FIGURES = {
    "AUROC": "auroc",
    "AUPRC": "auprc",
    "Brier score": "brier",
    "Observed over expected outcomes": "observed_over_expected",
    "Calibration slope": "slope",
}


def _settled_columns(source: Json, learnt: Json) -> list[Json]:
    """Return the type by which each column of a model's input is read, from what a recipe of format 1 recorded.

    Format 1 recorded each predictor's type, and which columns its SQL expressions read as text.
    """
    if source["kind"] != "tables":
        return []
    expressions = [*source["derive"].values(), *source["include"].values()]
    columns = [_column(name, "", kind) for name, kind in learnt["static"].items()]
    for name in learnt["of_source"].pop("text"):
        columns += [_column(name, expression, "text") for expression in expressions]
    return columns


def _column(name: str, expression: str, kind: str) -> Json:
    column_type = {"kind": kind, "dash": None}
    if kind == "category":
        column_type["decimal"] = "."
    return {"table": "cases", "name": name, "expression": expression, "type": column_type}


def _count(match: re.Match[str] | None, group: int = 1) -> int | None:
    return int(match[group].replace(",", "")) if match else None


def _training(card: str, eras: Json) -> Json:
    is_tested = "**This is a model that was tested:**" in card
    match = re.search(r"It was trained on ([\d,]+) cases of (.+?)(?:,|\.$)", card, re.MULTILINE)
    until = eras["validation" if is_tested else "test"][1]
    return {"is_tested": is_tested, "cases": _count(match), "period": match[2] if match else None, "until": until}


def _tested(card: str) -> Json | None:
    """Return the test results that the card's text gives, or None if it gives none."""
    match = re.search(r"trained on (.+?), and tested on ([\d,]+) cases of (.+?), of which ([\d,]+)", card)
    if not match:
        return None
    figures = {}
    for label, estimate, low, high in re.findall(r"^\| (.+?) \| (\S+) \((\S+) to (\S+)\) \|$", card, re.MULTILINE):
        figures[FIGURES[label]] = {"estimate": float(estimate), "low": float(low), "high": float(high)}
    return {
        "trained_on": match[1],
        "tested_on": match[3],
        "cases": _count(match, 2),
        "positives": _count(match, 4),
        "figures": figures,
    }


def training_profile(profile: Json, pickled_categories: dict[str, list[str]]) -> Json:
    """Return a predictor's profile with its categories, which format 1 stored in the model's pickle alone.

    This step is separate from `recipe`, because opening a pickle runs code and reading a recipe must not.
    """
    if profile["levels"] is None and profile["predictor"] in pickled_categories:
        return profile | {"levels": pickled_categories[profile["predictor"]]}
    return profile


def recipe(stored: Json, folder: Path) -> Json:
    """Return a recipe of format 1 in format 2. `folder` is the model's folder, which holds its card."""
    new: Json = copy.deepcopy(stored) | {"format": 2}
    path = folder / "MODEL_CARD.md"
    card = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    new["learnt"] |= {"columns": _settled_columns(new["source"], new["learnt"]), "other_signals": True}
    new["profiles"] = [profile | {"outside": 0.02} for profile in new.pop("familiar")]
    members = new["members"]
    own_class = new.pop("own_class")
    line = new.pop("recalibration")
    training = _training(card, new["eras"])
    files = [member | {"path": f"members/{member['algorithm']}/model.joblib"} for member in members]
    files = files or [{"algorithm": new["algorithm"], "own_class": own_class, "path": "model.joblib"}]
    for file in files:
        if file["own_class"]:
            file["own_class"]["data"] = []
    cautions = [{"kind": "fault", "text": text} for text in new["cautions"]]
    if cautions and not training["is_tested"]:
        cautions = [{"kind": "earlier_fits", "text": EARLIER_FITS}]
    recalibrated = {"line": line, "cases": _count(re.search(r"recalibrated on ([\d,]+)", card)), "period": None}
    return new | {
        "members": [member["algorithm"] for member in members],
        "files": files,
        "recalibrations": [recalibrated] if line else [],
        "training": training,
        "tested": _tested(card),
        "cautions": cautions,
        "origin": dict.fromkeys(("date", "results", "release")),
        "description": "",
        "advice": [],
        "has_checks": False,
        "outcome_delay": None,
        "alert": None,
        "equation": None,
        "baseline": None,
    }
