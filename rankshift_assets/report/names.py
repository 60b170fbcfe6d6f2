"""What algorithms and designs are called in front of a reader. Files for programs keep their keys."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rankshift_assets.analysis.selection.recommendation import Findings
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.report.cells import Named
from rankshift_assets.schemas import EXTERNAL, FORWARD_LATEST, HELD_OUT_SITES, RANDOM, TEMPORAL

ALGORITHMS = {
    "logistic_regression": "logistic regression",
    "random_forest": "random forest",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "mlp": "MLP",
    "ft_transformer": "FT-Transformer",
    "tabm": "TabM",
    "lstm": "LSTM",
    "gru_d": "GRU-D",
    "tft": "TFT",
    "ensemble": "Ensemble",
}
SPLITS = {RANDOM: "Random split", TEMPORAL: "Split by time", HELD_OUT_SITES: "Split by site"}
DESIGNS = {
    RANDOM: "Random",
    TEMPORAL: "By time",
    HELD_OUT_SITES: "By site",
    "past_random": "Random, earlier eras",
    FORWARD_LATEST: "Forward, latest",
    EXTERNAL: "Validation",
}
TESTED = {TEMPORAL: "the latest patients", HELD_OUT_SITES: "the patients of unseen sites", EXTERNAL: "these patients"}
"""By the design that the random one is set against: on whom it tests."""


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class DisplayNames:
    """The algorithms' names for a reader. `pick` is the random split's."""

    algorithms: Sequence[str] = ()
    recommended: str | None = None
    pick: str | None = None
    target: str = TEMPORAL
    labels: dict[str, str] = field(default_factory=dict)
    """Names that stand in place of the usual ones."""
    patients: str | None = None
    """The tested patients in words, where they are only a part of those that `target` stands for."""

    @property
    def tested(self) -> str:
        return self.patients or TESTED[self.target]

    def __call__(self, key: str) -> str:
        """Return the name as inside a sentence. A key stays if another algorithm already has its proper name."""
        name = self.labels.get(key) or ALGORITHMS.get(key, key)
        return key if name in self.algorithms or capital(name) in self.algorithms else name

    def heading(self, key: str) -> str:
        """Return the name with a capital, unless it is a user's own."""
        return key if self(key) == key else capital(self(key))

    def cell(self, key: str) -> Named:
        return Named(key, self.heading(key), marked=key == self.recommended)


proper = DisplayNames()


def names_in(found: Findings, verdict: Verdict) -> DisplayNames:
    keys = sorted(row.algorithm for row in found.algorithms)
    return DisplayNames(keys, found.recommended, verdict.validation_picks[RANDOM], verdict.target)


def design_cell(key: str) -> Named:
    """Return the name for a reader of a design that has no fold or repeat."""
    return Named(key, DESIGNS.get(key, key))
