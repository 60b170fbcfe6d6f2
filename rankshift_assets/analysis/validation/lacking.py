"""The record of a model's input that new data lack, and the sentences that report such inputs."""

from rankshift_assets.engine.results import Result


class LackingInput(Result):
    """A static predictor or signal of a model that all or nearly all of some cases lack."""

    name: str
    importance: float | None
    """The input's share of the model's permutation importance, or None if the model's export does not record it."""


def share_of_importance(lacking: list[LackingInput]) -> str:
    """Return a phrase on how much a model relies on the `lacking` inputs, such as "24.4% of its importance"."""
    shares = [row.importance for row in lacking if row.importance is not None]
    return f"{sum(shares):.1%} of its importance" if shares else "a share of its importance that it does not record"


def lacking_in_words(lacking: list[LackingInput], most: int | None = None) -> str:
    """Return a sentence that names the `lacking` inputs, or the first `most`, with their shares of the importance."""
    names = [row.name if row.importance is None else f"{row.name} ({row.importance:.1%})" for row in lacking]
    if most and len(names) > most:
        names = [*names[:most], f"and {len(names) - most:,} more"]
    share = share_of_importance(lacking)
    return f"These data lack {len(lacking):,} of the model's inputs, with {share}: {', '.join(names)}."
