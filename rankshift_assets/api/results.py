"""A study's published results, as Python programs and notebooks read them."""

import html
import json
import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from rankshift_assets import migrations
from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.pipeline.publishing.patient_rows import pruning_note
from rankshift_assets.report.cost import cost_in_words

if TYPE_CHECKING:
    from rankshift_assets.config.study import Study
    from rankshift_assets.report.answer import Answer

StrPath: TypeAlias = str | os.PathLike[str]


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is damaged. Run the study again, which publishes it anew.") from None


def _stored_summary(path: Path) -> tuple[dict[str, Any], int]:
    """Return the content of a folder's results.json in today's format, and the format number that it was stored in.

    A preview has no results.json, so its summary holds only the description of its source.
    """
    if (path / "results.json").exists():
        stored = _read_json(path / "results.json")
        return migrations.upgrade("results", stored, path), stored["format"]
    stored = _read_json(path / "lineage.json")
    steps = migrations.upgrade("record", stored, path)["steps"]
    release = next(step for step in steps if step["asset"] == "release")
    return {"format": migrations.FORMAT, "source": release["summary"]}, stored["format"]


def _as_html(answer: "Answer") -> str:
    """Return a report's first screen, without its figure, as a notebook shows it."""

    def paragraphs(texts: list[str]) -> str:
        return "".join(f"<p>{html.escape(text)}</p>" for text in texts if text)

    page = f"<h3>{html.escape(answer.title)}</h3>" if answer.title else ""
    page += paragraphs([answer.dateline, *answer.notices])
    page += f"<p><strong>{html.escape(answer.headline)}</strong></p>"
    page += paragraphs([answer.certainty, *answer.replies])
    table = answer.table
    if table.rows:
        page += paragraphs([f"{table.title}."]) + pd.DataFrame(table.text, columns=table.header).to_html(index=False)
    return page + paragraphs([table.note, *(f"Warning: {text}" for text in answer.main_warnings)])


class Results:
    """One set of results. It keeps reading the same set, even if a newer one is published meanwhile.

    Attributes:
        path: The folder of results, or None if no file was kept.
        summary: All of results.json. `answer`, `verdict` and `validation` are parts of it.
        scores, predictions, cohort, features: Some of the published tables, as data frames.

    Example:
        >>> results = rankshift.load_results("results/demo")
        >>> results.answer["recommended"], results.scores.query("metric == 'auroc'")
    """

    run_of: "tuple[Study, Path] | None" = None
    """The study that produced these results and the `out` folder that it was run into, which `export` needs. It is None
    unless `run` returned these results."""

    def __init__(self, path: Path) -> None:
        self.path: Path | None = path.resolve()
        self.summary, self._stored_format = _stored_summary(path)
        self._in_memory: dict[str, pd.DataFrame] = {}

    def _first_screen(self) -> "Answer | None":
        """Return the study's answer, or None for a preview and for the earliest results, which have no answer."""
        # The answer's types import the code of all analyses, which a program that only reads tables does not need.
        from rankshift_assets.report.answer import Answer

        stored = self.summary.get("answer")
        return Answer.model_validate(stored, extra="ignore") if stored else None

    def _closing(self) -> list[str]:
        """Return the paragraphs that follow the answer: the release, and whatever an answer without a title lacks."""
        source = self.summary["source"]
        origin = f"Results of release {source['release']}."
        answer = self._first_screen()
        if answer and answer.title:
            return [origin]
        if source.get("synthetic_model"):
            origin += " The model learnt from synthetic data."
        elif source["synthetic"]:
            origin += " The data are synthetic."
        paragraphs = []
        if verdict := self.summary.get("verdict"):
            paragraphs.append(f"Cost of the random split: {cost_in_words(verdict['result'], verdict['method'])}.")
        if not answer:
            paragraphs += self.summary.get("sentences", [])
        return [*paragraphs, origin]

    def __repr__(self) -> str:
        from rankshift_assets.report.console_text import WIDTH, answer_as_text

        answer = self._first_screen()
        blocks = [answer_as_text(answer, WIDTH)] if answer else []
        blocks += [textwrap.fill(text, WIDTH) for text in self._closing()]
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        answer = self._first_screen()
        closing = "".join(f"<p>{html.escape(text)}</p>" for text in self._closing())
        return _as_html(answer) + closing if answer else closing

    def _detach(self, tables: tuple[str, ...]) -> None:
        """Read the named tables into memory and forget the folder, so that the folder can be deleted."""
        self._in_memory = {name: self._table(name) for name in tables}
        self.path = None

    def _refuse_if_pruned(self, file_name: str) -> None:
        """Raise an `InputError` that says why a file is gone, if it was deleted with these results' patient rows."""
        note = pruning_note(self.path) if self.path else None
        if note and file_name in note.files:
            raise InputError(f"{file_name} is gone. {note.in_words}")

    def _table(self, name: str) -> pd.DataFrame:
        suffix = ".csv" if name == "attrition" else ".parquet"
        file = self.path / f"{name}{suffix}" if self.path else None
        if name in self._in_memory:
            frame = self._in_memory[name].copy()
        elif file and file.exists():
            frame = pd.read_csv(file) if suffix == ".csv" else pd.read_parquet(file)
            frame = migrations.table(name, frame, self._stored_format)
        else:
            self._refuse_if_pruned(f"{name}{suffix}")
            raise InputError(f"These results have no table '{name}'.")
        frame.attrs["synthetic"] = self.summary["source"]["synthetic"]
        return frame

    @property
    def verdict(self) -> dict[str, Any]:
        """Whether choosing an algorithm on a random split loses more score than the study tolerates, and how much.

        The dictionary is the key `verdict` of results.json. A preview, or a study that trains nothing, raises an error.
        """
        if "verdict" not in self.summary and "validation" in self.summary:
            raise InputError("This study trained nothing, so it has no verdict. Read `validation`.")
        if "verdict" not in self.summary:
            raise InputError("This is a preview, which has no verdict. Run the study without --until.")
        return self.summary["verdict"]

    @property
    def answer(self) -> dict[str, Any]:
        """The study's conclusion with its warnings, as the key `answer` of results.json holds it."""
        if not self.summary.get("answer"):
            raise InputError("These results have no answer: they are a preview, or were stored without one.")
        return self.summary["answer"]

    @property
    def validation(self) -> dict[str, Any]:
        """How each existing model did on the study's cases, by the model's name."""
        if "validation" not in self.summary:
            raise InputError("These results have no validation: their study has no 'existing_models'.")
        return self.summary["validation"]

    @property
    def learning_curve(self) -> pd.DataFrame:
        """Each algorithm's `score` by `training_cases`, with the `low` and `high` ends of its interval."""
        points = self.summary.get("learning_curve")
        if not points:
            raise InputError(
                "These results have no learning curves. A study that trains makes them when it is run, and `compare`"
                " needs the designs of subsamples and the column 'training_cases'."
            )
        frame = pd.json_normalize(points)
        frame = frame.rename(columns={"score.estimate": "score", "score.low": "low", "score.high": "high"})
        frame.attrs["synthetic"] = self.summary["source"]["synthetic"]
        return frame

    @property
    def exclusions(self) -> pd.DataFrame:
        """The `case_id` of each case that the study left out, and the first inclusion `rule` that it failed.

        The table has a row for each such case, so it is patient data.
        """
        if self.path and (self.path / "cohort.parquet").exists() and not (self.path / "exclusions.parquet").exists():
            raise InputError(
                "These results have no 'exclusions', which earlier versions of rankshift did not keep. Run the study"
                " again. `attrition` has the count that each rule left."
            )
        return self._table("exclusions")

    @property
    def sensitivity_analyses(self) -> pd.DataFrame:
        """A row for the main study, named `main`, and one for each sensitivity analysis, with its size and answer."""
        if not self.summary.get("sensitivity_analyses"):
            raise InputError("These results have no sensitivity analyses. List some under 'sensitivity_analyses'.")
        frame = pd.DataFrame([self.summary["main_analysis"], *self.summary["sensitivity_analyses"]])
        frame.attrs["synthetic"] = self.summary["source"]["synthetic"]
        return frame

    @property
    def hourly(self) -> Hourly:
        """The hour-by-hour measurements of each case, as the sequence models read them."""
        if self.path is None or not (self.path / "hourly.npz").exists():
            self._refuse_if_pruned("hourly.npz")
            raise InputError("These results have no hourly tensor.")
        return Hourly.read(self.path / "hourly.npz")

    scores = property(lambda self: self._table("scores"))
    seed_scores = property(lambda self: self._table("seed_scores"))
    predictions = property(lambda self: self._table("predictions"))
    cohort = property(lambda self: self._table("cohort"))
    attrition = property(lambda self: self._table("attrition"))
    features = property(lambda self: self._table("features"))
    existing_risks = property(lambda self: self._table("existing_risks"))
    splits = property(lambda self: self._table("splits"))


def load_results(folder: StrPath) -> Results:
    """Open a study's published results.

    Args:
        folder: A study's folder, which gives its latest results or else its preview; or any one folder of results.

    Example:
        >>> rankshift.load_results("results/demo").scores
    """
    for path in (Path(folder), Path(folder, "current"), Path(folder, "preview")):
        if (path / "results.json").exists() or (path / "lineage.json").exists():
            return Results(path.resolve())
    raise InputError(f"{folder} holds no complete results. Give a study's folder, such as results/demo.")
