"""An exported model's recipe, from format 1 to format 2.

Its model was a pickle, and stays one. Only its card said what it was trained on, and whether it was tested.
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
    """Return the types that were stored: the predictors' kinds, and which inputs of expressions are text."""
    if source["kind"] != "tables":
        return []
    expressions = [*source["derive"].values(), *source["include"].values()]
    found = [(name, "", kind) for name, kind in learnt["static"].items()]
    found += [(name, each, "text") for name in learnt["of_source"].pop("text") for each in expressions]
    formats = {"category": {"decimal": "."}}
    return [
        {
            "table": "cases",
            "name": name,
            "expression": expression,
            "type": {"kind": kind, "dash": None} | formats.get(kind, {}),
        }
        for name, expression, kind in found
    ]


def _count(found: re.Match[str] | None, group: int = 1) -> int | None:
    return int(found[group].replace(",", "")) if found else None


def _training(card: str, eras: Json) -> Json:
    is_tested = "**This is a model that was tested:**" in card
    found = re.search(r"It was trained on ([\d,]+) cases of (.+?)(?:,|\.$)", card, re.MULTILINE)
    until = eras["validation" if is_tested else "test"][1]
    return {"is_tested": is_tested, "cases": _count(found), "period": found[2] if found else None, "until": until}


def _tested(card: str) -> Json | None:
    if not (found := re.search(r"trained on (.+?), and tested on ([\d,]+) cases of (.+?), of which ([\d,]+)", card)):
        return None
    rows = re.findall(r"^\| (.+?) \| (\S+) \((\S+) to (\S+)\) \|$", card, re.MULTILINE)
    figures = {
        FIGURES[name]: dict(zip(("estimate", "low", "high"), map(float, ends), strict=True)) for name, *ends in rows
    }
    sizes = {"cases": _count(found, 2), "positives": _count(found, 4)}
    return {"trained_on": found[1], "tested_on": found[3], **sizes, "figures": figures}


def recipe(stored: Json, folder: Path) -> Json:
    new: Json = copy.deepcopy(stored) | {"format": 2}
    path = folder / "MODEL_CARD.md"
    card = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    new["learnt"] |= {"columns": _settled_columns(new["source"], new["learnt"]), "other_signals": True}
    new["profiles"] = [profile | {"outside": 0.02} for profile in new.pop("familiar")]
    members = new["members"]
    own_class = new.pop("own_class")
    line = new.pop("recalibration")
    training = _training(card, new["eras"])
    files = [each | {"path": f"members/{each['algorithm']}/model.joblib"} for each in members]
    files = files or [{"algorithm": new["algorithm"], "own_class": own_class, "path": "model.joblib"}]
    for file in files:
        if file["own_class"]:
            file["own_class"]["data"] = []
    cautions = [{"kind": "fault", "text": text} for text in new["cautions"]]
    if cautions and not training["is_tested"]:
        cautions = [{"kind": "earlier_fits", "text": EARLIER_FITS}]
    recalibrated = {"line": line, "cases": _count(re.search(r"recalibrated on ([\d,]+)", card)), "period": None}
    return new | {
        "members": [each["algorithm"] for each in members],
        "files": files,
        "recalibrations": [recalibrated] if line else [],
        "training": training,
        "tested": _tested(card),
        "cautions": cautions,
        "origin": dict.fromkeys(("date", "results", "release")),
        "description": "",
        "advice": [],
        "has_checks": False,
        **dict.fromkeys(("outcome_delay", "alert", "equation", "baseline")),
    }
