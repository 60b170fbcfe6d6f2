"""The section on what tuning tried, chose and cost."""

from typing import TYPE_CHECKING

import numpy as np

from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.engine.results import Json
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.names import design_cell
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Drawing, Section
from rankshift_assets.schemas import MAIN_DESIGNS, RANDOM, TEMPORAL
from rankshift_assets.training.tuning import TuningResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TITLE = "What did tuning cost?"
LEAST_SECONDS = 0.01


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
    return Table("Tuning", rows)


def compute(results: StudyResults) -> "Figure":
    from matplotlib.ticker import LogLocator, NullLocator

    from rankshift_assets.report.rows import Rows
    from rankshift_assets.report.style import DESIGNS, key_to_designs, legend, marks

    order = [row.algorithm for row in results.ranked(TEMPORAL)]
    rows = Rows.of_algorithms(results.names, order, ["CPU seconds\nof tuning", f"Test\n{label(results.metric)}"], 0.23)
    for shift, design in zip((-0.04, 0.04), MAIN_DESIGNS, strict=True):
        tuned, found = results.tuned(design), {row.algorithm: Number.of(row) for row in results.ranked(design)}
        seconds = [Number(max(tuned[name].cpu_seconds, LEAST_SECONDS)) if name in tuned else None for name in order]
        rows.whiskers(0, seconds, DESIGNS[design], shift)
        rows.whiskers(1, [found[name] for name in order], DESIGNS[design], shift)
    axes, powers = rows.panels[0], np.log10([max(row.cpu_seconds, LEAST_SECONDS) for row in results.tuning])
    axes.set(xscale="log", xlim=(10 ** np.floor(powers.min() - 0.1), 10 ** np.ceil(powers.max() + 0.1)))
    axes.xaxis.set_major_locator(LogLocator(numticks=3))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:,g}")
    legend(rows.figure, key_to_designs(), marks(results.names))
    return rows.figure


def tuning_curve(tuned: TuningResult) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    from rankshift_assets.report.style import DESIGNS, WIDTH

    figure = Figure((WIDTH, 2))
    axes, scores = figure.subplots(), np.array([trial.score for trial in tuned.trials], float)
    number, best = np.arange(1, len(scores) + 1), np.fmin if tuned.metric == "brier" else np.fmax
    axes.plot(number, scores, "o", color=DESIGNS[RANDOM]["color"], label="Trial")
    axes.step(number, best.accumulate(scores), where="post", color=DESIGNS[TEMPORAL]["color"], label="Best so far")
    axes.set(xlabel="Trial", ylabel=f"Validation {label(tuned.metric)}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def tables(results: StudyResults) -> dict[str, Table]:
    """Return the tables on tuning, by the name of their file."""
    return {"tuning": tuning(results), "hyperparameters": hyperparameters(results)}


def section(results: StudyResults) -> Section | None:
    if not (seconds := {name: row.cpu_seconds for name, row in results.tuned(TEMPORAL).items()}):
        return None
    names, best = results.names, results.answer.recommended
    least, most = (extreme(seconds, key=seconds.__getitem__) for extreme in (min, max))
    text = [f"The recommended algorithm, {names(best)}, took {seconds[best]:,.1f}."] if best in seconds else []
    if any(row.members for row in results.tuning):
        text.append("An ensemble's time is the sum of its members'.")
    if any(row.device != "cpu" for row in results.tuning):
        text.append("Time on a GPU is not counted.")
    caption = "The time that tuning took, on a log scale, beside the test score with its 95% interval."
    return Section(
        TITLE,
        f"Under the split by time, tuning took from {seconds[least]:,.1f} CPU seconds ({names(least)}) to"
        f" {seconds[most]:,.1f} ({names(most)}).",
        text,
        {"compute": Drawing(caption, lambda: compute(results))},
        {"tuning": tuning(results), "hyperparameters": hyperparameters(results)},
    )
