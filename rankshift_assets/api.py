"""A study's results as data frames, and the comparison of predictions in a frame."""

import html
import json
import os
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rankshift_assets.engine.store import require_known_format
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly


def _read(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is damaged. Run the study again, which publishes it anew.") from None


def _summary(path: Path) -> dict[str, Any]:
    """A preview has no results.json. What is known of its source stands in its lineage."""
    if (path / "results.json").exists():
        return _read(path / "results.json")
    lineage = _read(path / "lineage.json")
    require_known_format(lineage, path)
    release = next(step for step in lineage["steps"] if step["asset"] == "release")
    return {"format": lineage["format"], "source": release["summary"]}


class Results:
    """One set of results. It keeps reading the same set, even if a newer one is published meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path: Path | None = path.resolve()
        self.summary: dict[str, Any] = _summary(path)
        self._held: dict[str, pd.DataFrame] = {}
        require_known_format(self.summary, path)

    def _paragraphs(self) -> list[str]:
        source = self.summary["source"]
        about = f"Results of release {source['release']}." + (" The data are synthetic." if source["synthetic"] else "")
        if not (answer := self.summary.get("answer")):
            return [about, *self.summary.get("sentences", [])]
        warnings = [f"Warning: {each['text']}" for each in answer["warnings"]]
        return [
            answer["headline"],
            *warnings,
            *(" ".join([part["title"], *part["sentences"]]) for part in answer["parts"]),
            about,
        ]

    def __repr__(self) -> str:
        return "\n\n".join(textwrap.fill(text, 100) for text in self._paragraphs())

    def _repr_html_(self) -> str:
        first, *others = map(html.escape, self._paragraphs())
        return "".join(f"<p>{text}</p>" for text in (f"<strong>{first}</strong>", *others))

    def _table(self, name: str) -> pd.DataFrame:
        file = self.path and self.path / f"{name}.{'csv' if name == 'attrition' else 'parquet'}"
        if name in self._held:
            frame = self._held[name].copy()
        elif file and file.exists():
            frame = pd.read_csv(file) if name == "attrition" else pd.read_parquet(file)
        else:
            raise InputError(f"These results have no table '{name}'.")
        frame.attrs["synthetic"] = self.summary["source"]["synthetic"]
        return frame

    @property
    def verdict(self) -> dict[str, Any]:
        if "verdict" not in self.summary:
            raise InputError("This is a preview, which has no verdict. Run the study without --until.")
        return self.summary["verdict"]

    @property
    def answer(self) -> dict[str, Any]:
        if "answer" not in self.summary:
            raise InputError("These results have no answer: they are a preview, or from before there was one.")
        return self.summary["answer"]

    @property
    def hourly(self) -> Hourly:
        if self.path is None or not (self.path / "hourly.npz").exists():
            raise InputError("These results have no hourly tensor.")
        return Hourly.read(self.path / "hourly.npz")

    scores = property(lambda self: self._table("scores"))
    seed_scores = property(lambda self: self._table("seed_scores"))
    predictions = property(lambda self: self._table("predictions"))
    cohort = property(lambda self: self._table("cohort"))
    attrition = property(lambda self: self._table("attrition"))
    features = property(lambda self: self._table("features"))
    splits = property(lambda self: self._table("splits"))


def load_results(folder: str | os.PathLike[str]) -> Results:
    """`folder` is a study's folder, such as results/demo, or one set of results in it, or a preview."""
    for path in (Path(folder), Path(folder, "current"), Path(folder, "preview")):
        if (path / "results.json").exists() or (path / "lineage.json").exists():
            return Results(path.resolve())
    raise InputError(f"{folder} holds no complete results. Give a study's folder, such as results/demo.")


def compare(
    predictions: pd.DataFrame,
    *,
    metric: str | None = None,
    margin: float | None = None,
    reference_prevalence: float | None = None,
    thresholds: Sequence[float] | None = None,
    resamples: int | None = None,
    out: str | os.PathLike[str] | None = None,
    name: str = "comparison",
) -> Results:
    """What `rankshift compare` does. The settings are those of a study's `analysis`. Without `out`, no file is kept."""
    from rankshift_assets.pipeline.external import compare_into

    analysis = {"metric": metric, "margin": margin, "reference_prevalence": reference_prevalence}
    with tempfile.TemporaryDirectory() as scratch:
        published = compare_into(
            predictions, Path(out or scratch), name, thresholds=thresholds, resamples=resamples, **analysis
        )
        results = load_results(published)
        if out is None:
            results._held = {table: results._table(table) for table in ("scores", "seed_scores", "predictions")}
            results.path = None
    return results
