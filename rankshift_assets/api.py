"""The Python interface: `run`, `compare`, `validate`, and a study's results as data frames."""

import hashlib
import html
import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rankshift_assets import migrations
from rankshift_assets.config.loading import as_yaml, read_keys, validated
from rankshift_assets.config.study import Study
from rankshift_assets.engine.files import atomic_write, set_aside, sha256
from rankshift_assets.engine.results import to_json
from rankshift_assets.engine.scratch import scratch_folder
from rankshift_assets.errors import InputError, RunFailed, naming_keywords
from rankshift_assets.features.hourly import Hourly
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.report.cost import cost_in_words
from rankshift_assets.sources.files.typed import as_arrow, with_named_index

StrPath: TypeAlias = str | os.PathLike[str]


def _read(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is damaged. Run the study again, which publishes it anew.") from None


def _stored_summary(path: Path) -> tuple[dict[str, Any], int]:
    """Return results.json and the format that it is stored in. A preview has none, and gives only its source."""
    if (path / "results.json").exists():
        stored = _read(path / "results.json")
        return migrations.upgrade("results", stored, path), stored["format"]
    stored = _read(path / "lineage.json")
    release = next(step for step in migrations.upgrade("record", stored, path)["steps"] if step["asset"] == "release")
    return {"format": migrations.FORMAT, "source": release["summary"]}, stored["format"]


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

    run_of: tuple[Study, Path] | None = None
    """The study and the folder for all results, if `run` returned these results. `export` needs them."""

    def __init__(self, path: Path) -> None:
        self.path: Path | None = path.resolve()
        self.summary, self._stored_format = _stored_summary(path)
        self._held: dict[str, pd.DataFrame] = {}

    def _paragraphs(self) -> list[str]:
        source = self.summary["source"]
        about = f"Results of release {source['release']}."
        if source.get("synthetic_model"):
            about += " The model learnt from synthetic data."
        elif source["synthetic"]:
            about += " The data are synthetic."
        if variant := self.summary.get("study", {}).get("variant"):
            about += f" This is the sensitivity analysis {variant}, and not the study's main result."
        verdict = self.summary.get("verdict")
        cost = [f"Cost of the random split: {cost_in_words(verdict['result'], verdict['method'])}."] if verdict else []
        if not (answer := self.summary.get("answer")):
            return [*cost, *self.summary.get("sentences", []), about]
        warnings = [f"Warning: {each['text']}" for each in answer["warnings"]]
        return [
            answer["headline"],
            *warnings,
            *(" ".join([part["title"], *part["sentences"]]) for part in answer["parts"]),
            *cost,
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
            frame = migrations.table(name, frame, self._stored_format)
        else:
            raise InputError(f"These results have no table '{name}'.")
        frame.attrs["synthetic"] = self.summary["source"]["synthetic"]
        return frame

    @property
    def verdict(self) -> dict[str, Any]:
        if "verdict" not in self.summary and "validation" in self.summary:
            raise InputError("This study trained nothing, so it has no verdict. Read `validation`.")
        if "verdict" not in self.summary:
            raise InputError("This is a preview, which has no verdict. Run the study without --until.")
        return self.summary["verdict"]

    @property
    def answer(self) -> dict[str, Any]:
        if not self.summary.get("answer"):
            raise InputError("These results have no answer: they are a preview, or were stored without one.")
        return self.summary["answer"]

    @property
    def validation(self) -> dict[str, Any]:
        if "validation" not in self.summary:
            raise InputError("These results have no validation: their study has no 'existing_models'.")
        return self.summary["validation"]

    @property
    def learning_curve(self) -> pd.DataFrame:
        """Each algorithm's `score` by `training_cases`, with the `low` and `high` ends of its interval."""
        if not (points := self.summary.get("learning_curve")):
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
        """The `case_id` of each case that the study left out, and the first `rule` that it failed: patient rows."""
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
        if self.path is None or not (self.path / "hourly.npz").exists():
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


@naming_keywords
def compare(
    predictions: pd.DataFrame,
    *,
    metric: str | None = None,
    margin: float | None = None,
    reference_prevalence: float | None = None,
    thresholds: Sequence[float] | None = None,
    resamples: int | None = None,
    alert: dict[str, float] | None = None,
    out: StrPath | None = None,
    name: str = "comparison",
) -> Results:
    """Rank and judge predictions that were made elsewhere.

    Args:
        predictions: A row for each case, algorithm, design and seed, with the columns that the manual lists.
        metric: The metric that ranks the algorithms.
        margin: The largest regret that is good enough.
        reference_prevalence: The prevalence to which AUPRC is adjusted. By default, that of the cases.
        thresholds: The risks at which net benefit and alerts are reported.
        resamples: The number of bootstrap resamples behind each interval.
        alert: A threshold or an aim, such as {"sensitivity": 0.8}.
        out: The folder to publish the report in. Without it, no file is kept.
        name: The name of the comparison's folder within `out`.

    Example:
        >>> rankshift.compare(results.predictions, metric="auroc").verdict
    """
    from rankshift_assets.pipeline.comparison import compare_into

    analysis = {"metric": metric, "margin": margin, "reference_prevalence": reference_prevalence, "alert": alert}
    with scratch_folder() as scratch:
        published = compare_into(
            predictions, Path(out or scratch), name, thresholds=thresholds, resamples=resamples, **analysis
        )
        results = load_results(published)
        if out is None:
            results._held = {table: results._table(table) for table in ("scores", "seed_scores", "predictions")}
            results.path = None
    return results


FROM_THE_COMMAND = "rankshift: "
DOES_NOT_HOLD = 3
# Jupyter sets the first. The command would then draw its bar into the pipe, ten times a second.
POSING_AS_A_TERMINAL = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")


def _with_import_path(entry: Any) -> Any:
    kind = entry.get("class") if isinstance(entry, Mapping) else None
    path = f"{kind.__module__}.{kind.__qualname__}" if inspect.isclass(kind) else kind
    if isinstance(path, str) and (path.startswith(("__main__.", "__main__:")) or "<locals>" in path):
        raise InputError(
            f"algorithms.{entry.get('name')}.class: a class defined in a notebook, a script or a function cannot"
            " be traced to its code. Put it in a module, such as my_models.py, and name it as my_models.MyClass."
        )
    return entry if path is None else {**entry, "class": path}


def _with_tables(keys: Mapping[str, Any], paths: Mapping[str, Path]) -> dict[str, Any]:
    if not paths:
        return dict(keys)
    source = keys.get("source")
    if not isinstance(source, Mapping) or source.get("kind") != "tables":
        raise InputError("A data frame can stand in only for a file of a source with 'kind: tables'.")
    source = dict(source) | ({"cases": paths["cases"]} if "cases" in paths else {})
    if "measurements" in paths:
        source["measurements"] = {**(source.get("measurements") or {}), "path": paths["measurements"]}
    return {**keys, "source": source}


def saved_frame(name: str, frame: pd.DataFrame, folder: Path) -> Path:
    """Save a frame under its content's digest, so that the same frame is the same release."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"'{name}' takes a pandas data frame. A file's name belongs in the study.")
    frame = with_named_index(frame)
    table = pa.table([as_arrow(column) for _, column in frame.items()], list(map(str, frame.columns)))
    pyarrow.parquet.write_table(table, stream := pa.BufferOutputStream())
    content = stream.getvalue()
    checksum = hashlib.sha256(content).hexdigest()
    target = folder / f"{name}-{checksum[:16]}.parquet"
    if target.exists() and sha256(target) != checksum:
        set_aside([target], folder.parent)
    if not target.exists():
        with atomic_write(target) as draft:
            draft.write_bytes(content)
    return target


@contextmanager
def naming_frames(frames: Mapping[str, Path]) -> Iterator[None]:
    """Make an error's message name each data frame, where it would name the file that the frame was saved as."""
    try:
        yield
    except (InputError, RunFailed) as error:
        for name, path in frames.items():
            error.args = (str(error).replace(str(path), f"The data frame '{name}'"),)
        raise


def as_trained_on(given: Results | StrPath | None) -> str | Path | None:
    """Return the argument `trained_on` as "none", a path or None."""
    if isinstance(given, Results) and given.path is None:
        raise InputError("'trained_on' takes the results of the model's study, and these results have no files.")
    if isinstance(given, Results):
        return given.path
    return Path(given) if isinstance(given, os.PathLike) else given


def _run_command(study: Study, folder: StudyFolder) -> None:
    """Run the study in a process of its own, and relay its progress, which a notebook would not show."""
    with tempfile.TemporaryDirectory(dir=folder.path) as scratch:
        (file := Path(scratch, "study.yaml")).write_text(as_yaml(to_json(study)), encoding="utf-8")
        command = [sys.executable, "-P", "-m", "rankshift_assets", "run", str(file), "--out", str(folder.out)]
        streams: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        ending: list[str] = []
        environment = {name: value for name, value in os.environ.items() if name not in POSING_AS_A_TERMINAL}
        with subprocess.Popen(command, env=environment | {"PYTHONIOENCODING": "utf-8"}, **streams) as process:
            try:
                for line in process.stderr or ():
                    if ending or line.startswith(FROM_THE_COMMAND):
                        ending.append(line)
                    else:
                        print(line, end="", flush=True)
            except KeyboardInterrupt:
                process.send_signal(signal.SIGINT)
                process.communicate()
                raise
    if process.returncode not in (0, DOES_NOT_HOLD):
        message = "".join(ending).removeprefix(FROM_THE_COMMAND).strip() or "The run stopped. Finished work is kept."
        raise (InputError if process.returncode == 2 else RunFailed)(message)


def prepared_study(
    study: StrPath | Mapping[str, Any], cases: pd.DataFrame | None, measurements: pd.DataFrame | None, out: StrPath
) -> tuple[Study, StudyFolder, dict[str, Path]]:
    """Return the validated study, its folder, and the files in that folder as which its data frames were saved."""
    keys, beside = (
        (dict(study), Path.cwd())
        if isinstance(study, Mapping)
        else (read_keys(Path(study)), Path(study).absolute().parent)
    )
    if isinstance(keys.get("algorithms"), list | tuple):
        keys["algorithms"] = list(map(_with_import_path, keys["algorithms"]))
    frames = {
        name: frame for name, frame in {"cases": cases, "measurements": measurements}.items() if frame is not None
    }
    # The name is checked before it becomes a folder.
    name = validated(_with_tables(keys, dict.fromkeys(frames, Path("frame"))), beside).name
    folder = StudyFolder(Path(out), name)
    folder.create()
    paths = {name: saved_frame(name, frame, folder.path / "frames") for name, frame in frames.items()}
    return validated(_with_tables(keys, paths), beside), folder, paths


@naming_keywords
def run(
    study: StrPath | Mapping[str, Any],
    *,
    cases: pd.DataFrame | None = None,
    measurements: pd.DataFrame | None = None,
    out: StrPath = "results",
) -> Results:
    """Run a study, reusing all that is stored, and print its progress.

    Args:
        study: A study file, or a dictionary of its keys.
        cases: A data frame in place of the file `source.cases`. It is kept in the study's folder.
        measurements: A data frame in place of the file `source.measurements.path`.
        out: The folder for all results.

    Example:
        >>> results = rankshift.run("study.yaml", cases=frame)
        >>> results.answer["recommended"]
    """
    prepared, folder, frames = prepared_study(study, cases, measurements, out)
    with naming_frames(frames):
        _run_command(prepared, folder)
    results = load_results(folder.path / "current")
    results.run_of = (prepared, folder.out)
    return results


@naming_keywords
def validate(
    cases: pd.DataFrame | StrPath,
    *,
    model: StrPath | None = None,
    risk: str | None = None,
    score: str | None = None,
    version: str | None = None,
    outcome: str | None = None,
    event_time: str | None = None,
    horizon_hours: float | None = None,
    time: str | None = None,
    time_zone: str | None = None,
    id: str | None = None,
    patient: str | None = None,
    encounter: str | None = None,
    site: str | None = None,
    subgroup: str | Sequence[str] = (),
    alert: Mapping[str, float] | None = None,
    outcome_delay: float | None = None,
    measurements: pd.DataFrame | StrPath | None = None,
    extra_columns: StrPath | None = None,
    trained_on: Results | StrPath | None = None,
    accept_missing: bool = False,
    duplicates: str | None = None,
    by: str | None = None,
    out: StrPath | None = None,
    name: str = "validation",
) -> Results:
    """Judge an existing model on cases whose outcomes have arrived. A model that does not hold raises no error.

    Args:
        cases: A data frame or a file of cases. For a model of MIMIC-IV, it may be a release.
        model: The folder of an exported model, or what `export` returned.
        risk, score: In place of `model`, a column of risks from 0 to 1, or a column of points.
        version: The column of the model's version. Only the live one is judged.
        outcome: The column of outcomes, which is blank while one is not known.
        event_time, horizon_hours: In place of `outcome`: when the event happened, and how soon after a score it counts.
        time: The column that says when each score was given. The periods and the alarm need it.
        time_zone: The hospital's zone, such as "America/New_York".
        id, patient, encounter: The columns that identify the case, the patient, and an encounter with many scores.
        site, subgroup: The column of hospitals or units, and the columns to report results by.
        alert: A threshold or an aim, such as {"sensitivity": 0.8}.
        outcome_delay: How many days it takes until every outcome is known.
        measurements: The measurements, if the model reads them. For MEDS, the data set's root.
        extra_columns: With a release, the file in place of the one that the model's study joined to its own.
        trained_on: For a model of MIMIC-IV or MEDS: its study's results, whose patients are left out, or "none".
        accept_missing: Whether to go on if another hospital's data lack some of the model's inputs.
        duplicates: "keep" or "drop", for rows that repeat far beyond chance.
        by: The length of the periods: "week", "month", "quarter" or "year".
        out: The folder to publish the report in. Without it, no file is kept.
        name: The name of the validation's folder within `out`.

    Example:
        >>> results = rankshift.validate(later_cases, model="model")
        >>> results.validation["model"]["result"]
    """
    from rankshift_assets.pipeline.validation_study import validation_study

    given = {"cases": cases} | ({} if measurements is None else {"measurements": measurements})
    frames = {key: table for key, table in given.items() if isinstance(table, pd.DataFrame)}
    paths = {key: Path("frame" if key in frames else table).expanduser() for key, table in given.items()}
    keys = validation_study(
        paths["cases"],
        name=name,
        model=None if model is None else Path(model).expanduser(),
        risk=risk,
        score=score,
        version=version,
        measurements=paths.get("measurements"),
        extra_columns=None if extra_columns is None else Path(extra_columns).expanduser(),
        trained_on=as_trained_on(trained_on),
        accept_missing=accept_missing,
        by=by,
        outcome_delay=outcome_delay,
        outcome=outcome,
        event_time=event_time,
        horizon_hours=horizon_hours,
        time=time,
        time_zone=time_zone,
        id=id,
        patient=patient,
        encounter=encounter,
        site=site,
        subgroup=[subgroup] if isinstance(subgroup, str) else subgroup,
        alert=alert,
        duplicates=duplicates,
    )
    with scratch_folder() as scratch:
        StudyFolder(Path(out or scratch), validated(keys, Path.cwd()).name).require_no_training()
        results = run(keys, **frames, out=out or scratch)
        results.run_of = None
        if out is None:
            tables = ("existing_risks", "cohort", "attrition", "exclusions")
            results._held = {table: results._table(table) for table in tables}
            results.path = None
    return results
