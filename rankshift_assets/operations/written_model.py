"""The description of a model's folder that `export` or `recalibrate` has just written."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

from rankshift_assets.deployed.recipe import CARD, MAY_ONLY_LOOK_TOO_HIGH, Recipe
from rankshift_assets.report.card.alert_change import alert_change
from rankshift_assets.report.card.status import status


@dataclass(frozen=True)
class WrittenModel:
    """A model that `export` or `recalibrate` wrote. It can be given wherever the path of a model is asked for.

    It only describes the model's folder. To score cases, open it with `load_model`.

    Attributes:
        path: The model's folder.
        algorithm: The name of the model's algorithm.
        summary: What was written, and whether that very model has been tested.
        warnings: The warnings that go with the model's risks.

    Example:
        >>> model = rankshift.export(results, "model")
        >>> print(model.card)
        >>> rankshift.validate(later_cases, model=model)
        >>> risks = rankshift.load_model(model).predict(new_cases)
    """

    path: Path
    algorithm: str
    summary: str
    warnings: list[str]

    @classmethod
    def recalibrated(cls, recipe: Recipe, to: Path) -> "WrittenModel":
        """Return the description of the model that `recalibrate` has written to `to`."""
        record = recipe.recalibrations[-1]
        line = record.line
        correction = f"The new log odds are {line.intercept:+.3f} + {line.slope:.3f} times the old ones."
        paragraphs = [" ".join([correction, *status(recipe)])]
        if alerts := alert_change(recipe):
            paragraphs.append(alerts)
        paragraphs.append(f"Read {to / CARD}. Validate it on cases that did not recalibrate it.")
        warnings = list(recipe.warnings)
        if record.lowered_risks:
            warnings.append(f"The risks were lowered. {MAY_ONLY_LOOK_TOO_HIGH}")
        return cls(to.absolute(), recipe.algorithm, "\n".join(paragraphs), warnings)

    @property
    def card(self) -> str:
        """The text of the model's card, in Markdown."""
        return (self.path / CARD).read_text(encoding="utf-8")

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return textwrap.fill(self.summary, 100, break_long_words=False, break_on_hyphens=False)
