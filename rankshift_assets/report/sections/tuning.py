"""The tables of what hyperparameter tuning tried, chose and cost, and the figure of one search's progress."""

from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.engine.results import Json
from rankshift_assets.metrics import STUDY_METRICS, label
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import design_cell
from rankshift_assets.report.results import Comparison
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets.training.tuning import TuningResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _main_searches(comparison: Comparison) -> list[TuningResult]:
    return [search for search in comparison.tuning if search.design in MAIN_DESIGNS]


def hyperparameters(comparison: Comparison) -> Table:
    """Return the table of each hyperparameter's search space, and of the value chosen under each main design."""
    rows: dict[tuple[str, str], Json] = {}
    for search in _main_searches(comparison):
        algorithm = comparison.names.cell(search.algorithm)
        for name, space in search.search_space.items():
            first_cells = {"Algorithm": algorithm, "Hyperparameter": name, "Searched": space}
            row = rows.setdefault((search.algorithm, name), first_cells)
            chosen = search.best_hyperparameters[name]
            row[f"Chosen, {search.design}"] = Number(chosen, ".4g") if isinstance(chosen, float) else str(chosen)
    return Table("Search spaces and chosen hyperparameters", list(rows.values()))


def cost_of_tuning(comparison: Comparison) -> Table:
    """Return the table of each hyperparameter search's number of trials, best validation score and CPU time."""
    rows = [
        {
            "Algorithm": comparison.names.cell(search.algorithm),
            "Design": design_cell(search.design),
            "Trials": len(search.trials),
            "Diverged": search.diverged,
            "Best validation score": Number(
                search.best_validation_score, instead="given" if search.params_given else "not tuned"
            ),
            "CPU seconds": Number(search.cpu_seconds, ",.1f"),
            "Device": search.device,
        }
        for search in _main_searches(comparison)
    ]
    note = "An ensemble's time is the sum of its members'. Time on a GPU is not counted."
    if any(search.params_given for search in comparison.tuning):
        note += " Where the hyperparameters were given, nothing was searched."
    return Table("Tuning and its cost", rows, note)


def tuning_curve(search: TuningResult) -> "Figure":
    """Draw the validation score of each trial of a hyperparameter search, and a line for the best score so far."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import CONTRAST, MAIN, WIDTH

    figure = Figure((WIDTH, 2))
    axes = figure.subplots()
    scores = np.array([trial.score for trial in search.trials], float)
    trial_numbers = np.arange(1, len(scores) + 1)
    better_of = np.fmin if STUDY_METRICS[search.metric].better == "lower" else np.fmax
    best_so_far = better_of.accumulate(scores)
    axes.plot(trial_numbers, scores, "o", color=MAIN["color"], label="Trial")
    axes.step(trial_numbers, best_so_far, where="post", color=CONTRAST["color"], label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Validation {label(search.metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure
