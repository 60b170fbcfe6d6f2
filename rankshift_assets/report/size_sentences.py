"""Sentences on how the number of training cases affects a model's score."""

from rankshift_assets.analysis.selection.learning_curve import WORTHWHILE_SHARE, TrainingSize
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.metrics import label
from rankshift_assets.report.differences import exactly, signed
from rankshift_assets.report.names import DisplayNames

WOULD_MORE_HELP = {
    "help": "More cases would still help {name}.",
    "add_little": "More cases would add little to {name}.",
    "unclear": "These data cannot say whether more cases would help {name} enough to matter.",
}


def would_more_cases_help(
    size: TrainingSize, algorithm: str, metric: str, names: DisplayNames, margin: float
) -> list[str]:
    """Return sentences on whether more training cases would improve an algorithm's score, and by how much.

    Unless the cases would clearly help, a last sentence says which gain counts as little under the study's `margin`.
    """
    effects = next(row for row in size.algorithms if row.algorithm == algorithm)
    text = [
        WOULD_MORE_HELP[effects.more_cases].format(name=names(algorithm)),
        f"If its learning curve goes on as it began, twice as many cases of the same kind would change its"
        f" {label(metric)} by {signed(effects.from_doubling)}.",
    ]
    if effects.more_cases != "help":
        text.append(f"A gain under {exactly(WORTHWHILE_SHARE * margin)} counts as little.")
    return text


def owed_to_size(change: PerformanceChange, size: TrainingSize | None) -> list[str]:
    """Return a sentence on how much of a change in score between two designs comes from their training sizes.

    The sentence is meant to follow the one that states the change. Without learning curves the list is empty.
    """
    if not size or not change.from_size:
        return []
    return [
        f"Training on {size.compared:,} cases in place of the random split's {size.random:,} would by itself change"
        f" that score by {signed(change.from_size)}."
    ]
