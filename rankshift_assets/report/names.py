"""The names by which a report calls algorithms and designs, such as "XGBoost". Data files use keys like `xgboost`."""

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
"""How a sentence refers to the test patients of each design other than the random split."""


def capital(text: str) -> str:
    """Return `text` with its first letter in upper case, and all other letters as they are."""
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class DisplayNames:
    """The names of a study's algorithms for a reader. Call it with an algorithm's key to get the name."""

    algorithms: Sequence[str] = ()
    recommended: str | None = None
    pick: str | None = None
    """The key of the algorithm that the study's random split picked."""
    target: str = TEMPORAL
    """The name of the design whose test patients the report describes: the split by time, the split by site, or the
    external data on which an existing model is validated."""
    labels: dict[str, str] = field(default_factory=dict)
    """Names to use instead of the built-in ones, by the algorithm's key."""
    patients: str | None = None
    """A phrase that sentences use for the tested patients in place of the usual one, such as "the latest patients". It
    is set where the figures describe only some of those patients."""

    @property
    def tested(self) -> str:
        """How a sentence refers to the target design's test patients, such as "the latest patients"."""
        return self.patients or TESTED[self.target]

    def __call__(self, key: str) -> str:
        """Return an algorithm's name for use inside a sentence, such as "XGBoost" for the key `xgboost`.

        If that name is itself the key of one of the study's algorithms, `key` is returned, so that the two stay
        distinct.
        """
        name = self.labels.get(key) or ALGORITHMS.get(key, key)
        return key if name in self.algorithms or capital(name) in self.algorithms else name

    def heading(self, key: str) -> str:
        """Return an algorithm's name with a capital first letter. A name that the user chose is left as it is."""
        return key if self(key) == key else capital(self(key))

    def cell(self, key: str) -> Named:
        """Return the table cell that names an algorithm."""
        return Named(key, self.heading(key), marked=key == self.recommended)


proper = DisplayNames()
"""The built-in algorithms' names, for use where a study's own list of algorithms is not at hand."""


def names_in(findings: Findings, verdict: Verdict) -> DisplayNames:
    """Return the names of a study's algorithms, together with which is recommended and which a random split picked."""
    keys = sorted(row.algorithm for row in findings.algorithms)
    return DisplayNames(keys, findings.recommended, verdict.validation_picks[RANDOM], verdict.target)


def design_cell(key: str) -> Named:
    """Return the table cell that names a design, such as "By time". A design without a built-in name keeps its key."""
    return Named(key, DESIGNS.get(key, key))
