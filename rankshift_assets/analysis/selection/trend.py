"""How one model's score changes with the time of the patients whom it is used on.

The forward periods show this poorly, since each has other models, and the earliest cases are tested in none. The random
splits' models learn from all eras, as an exported model does, and their held-out patients span the whole cohort. Their
scores never judge an algorithm on later patients: only their slope over time is used.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rankshift_assets.analysis.metrics.bootstrap import REFERENCE_RESAMPLES, Bootstrap, Estimates
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection.forward_periods import forward_test_rows, judging_designs
from rankshift_assets.designs.sizes import FEWEST_OF_A_CLASS
from rankshift_assets.schemas import TEMPORAL, DesignKind
from rankshift_assets.sources.censoring import rarer_class

BEFORE_THE_PERIODS = "before the periods"


@dataclass(frozen=True)
class Trend:
    """Time is counted in cases, and its unit is the size of the test era."""

    slopes: dict[str, Estimates]
    """By metric."""
    ages: dict[str, float]
    """By forward design: the time from the middle of its period to that of the period after the test era."""

    @classmethod
    def of(cls, predictions: pd.DataFrame, settings: MetricSettings) -> Self | None:
        """Return None unless the random splits hold out enough patients of two stretches of time."""
        tested = forward_test_rows(predictions).drop_duplicates("case_id")
        rows = _held_out_once(predictions)
        period = rows["case_id"].map(tested.set_index("case_id")["design"])
        # Where no forward period covers the validation era, its cases still come later than the training era's.
        in_validation_era = rows["case_id"].isin(_validation_era(predictions))
        rows = rows.assign(design=period.mask(period.isna() & ~in_validation_era, BEFORE_THE_PERIODS), seed=0)
        cases = dict(list(rows.drop_duplicates("case_id").groupby("design")))
        designs = judging_designs(predictions)
        if not cases.keys() >= set(designs):
            return None
        stretches = [name for name in (BEFORE_THE_PERIODS, *designs) if name in cases]
        lengths = pd.Series({name: len(cases[name]) / len(cases[designs[-1]]) for name in stretches})
        ages = lengths.sum() + 0.5 - (lengths.cumsum() - lengths / 2)
        events = pd.Series({name: rarer_class(cases[name]) for name in stretches})
        events = events[events >= FEWEST_OF_A_CLASS]
        if len(events) < 2:
            return None
        scores = Bootstrap(rows[rows["design"].isin(events.index)], settings).run(REFERENCE_RESAMPLES)
        times = -ages[events.index]
        leverage = events * (times - np.average(times, weights=events))
        leverage /= leverage @ times
        slopes = {
            metric: Estimates(
                like.algorithms,
                np.tensordot(leverage, [scores[name][metric].value for name in events.index], 1),
                np.tensordot(leverage, [scores[name][metric].draws for name in events.index], 1),
            )
            for metric, like in scores[events.index[0]].items()
        }
        return cls(slopes, ages[designs].to_dict())


def _held_out_once(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each algorithm's risk of each case from one fit: the first of the first random split that held it out."""
    rows = predictions[predictions["design_kind"] == DesignKind.RANDOM]
    return rows.sort_values(["repeat", "seed"], kind="stable").drop_duplicates(["algorithm", "case_id"])


def _validation_era(predictions: pd.DataFrame) -> pd.Series:
    return predictions["case_id"][(predictions["design"] == TEMPORAL) & (predictions["split"] == "validation")]
