"""What tuning tried, chose and cost: tables that the methods link to, and the curve that the UI shows."""

from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, label
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import design_cell
from rankshift_assets.report.results import StudyResults
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL
from rankshift_assets.training.tuning import TuningResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def hyperparameters(results: StudyResults) -> Table:
    rows: dict[tuple[str, str], Json] = {}
    for tuned in (row for row in results.tuning if row.design in MAIN_DESIGNS):
        for name, space in tuned.search_space.items():
            row: Json = {"Algorithm": results.names.cell(tuned.algorithm), "Hyperparameter": name, "Searched": space}
            chosen = tuned.best_hyperparameters[name]
            row = rows.setdefault((tuned.algorithm, name), row)
            row[f"Chosen, {tuned.design}"] = Number(chosen, ".4g") if isinstance(chosen, float) else str(chosen)
    return Table("Search spaces and chosen hyperparameters", list(rows.values()))


def tuning(results: StudyResults) -> Table:
    rows = [
        {
            "Algorithm": results.names.cell(row.algorithm),
            "Design": design_cell(row.design),
            "Trials": len(row.trials),
            "Diverged": row.diverged,
            "Best validation score": Number(row.best_validation_score, instead="not tuned"),
            "CPU seconds": Number(row.cpu_seconds, ",.1f"),
            "Device": row.device,
        }
        for row in results.tuning
        if row.design in MAIN_DESIGNS
    ]
    return Table(
        "Tuning and its cost", rows, "An ensemble's time is the sum of its members'. Time on a GPU is not counted."
    )


def tuning_curve(tuned: TuningResult) -> "Figure":
    """Draw each trial's validation score, and the best so far."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import DESIGNS, WIDTH

    figure = Figure((WIDTH, 2))
    axes = figure.subplots()
    scores = np.array([trial.score for trial in tuned.trials], float)
    number = np.arange(1, len(scores) + 1)
    best = np.fmin if STUDY_METRICS[tuned.metric].better == "lower" else np.fmax
    axes.plot(number, scores, "o", color=DESIGNS[RANDOM]["color"], label="Trial")
    axes.step(number, best.accumulate(scores), where="post", color=DESIGNS[TEMPORAL]["color"], label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Validation {label(tuned.metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def tables(results: StudyResults) -> dict[str, Table]:
    """Return the tables on tuning, by the name of their file."""
    return {"tuning": tuning(results), "hyperparameters": hyperparameters(results)}
