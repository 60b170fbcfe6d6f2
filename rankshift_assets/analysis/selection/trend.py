"""The trend over time in each algorithm's score, measured on the patients whom the random splits held out.

The forward periods show this trend poorly, since each period has its own models, and no period tests the earliest
cases. The random splits' models learn from all eras, as an exported model does, and their held-out patients span the
whole cohort. These scores never judge an algorithm on later patients: only their slope over time is used.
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
"""The label of the cases that are earlier than every test period of the splits by time. They form the first stretch of
time when a trend in the scores is fitted."""


@dataclass(frozen=True)
class Trend:
    """The slope of each algorithm's score over time. The unit of time is the number of cases in the test era."""

    slopes: dict[str, Estimates]
    """The change in each algorithm's score per unit of time, by metric."""
    ages: dict[str, float]
    """For each forward design, the time from the middle of its period to the middle of the period after the test
    era."""

    @classmethod
    def of(cls, predictions: pd.DataFrame, settings: MetricSettings) -> Self | None:
        """Return the trend, or None unless the random splits hold out enough patients of two stretches of time."""
        rows = _held_out_by_stretch(predictions)
        cases = dict(list(rows.drop_duplicates("case_id").groupby("design")))
        designs = judging_designs(predictions)
        if any(design not in cases for design in designs):
            return None
        stretches = [name for name in (BEFORE_THE_PERIODS, *designs) if name in cases]
        lengths = pd.Series({name: len(cases[name]) / len(cases[designs[-1]]) for name in stretches})
        middles = lengths.cumsum() - lengths / 2
        middle_of_next_period = lengths.sum() + 0.5
        ages = middle_of_next_period - middles
        events = pd.Series({name: rarer_class(cases[name]) for name in stretches})
        events = events[events >= FEWEST_OF_A_CLASS]
        if len(events) < 2:
            return None
        scores = Bootstrap(rows[rows["design"].isin(events.index)], settings).run(REFERENCE_RESAMPLES)
        # A weighted least-squares slope is a linear combination of the scores, with these coefficients.
        times = -ages[events.index]
        coefficients = events * (times - np.average(times, weights=events))
        coefficients /= coefficients @ times
        slopes = {}
        for metric in scores[events.index[0]]:
            by_stretch = [scores[name][metric] for name in events.index]
            slopes[metric] = Estimates(
                algorithms=by_stretch[0].algorithms,
                value=np.tensordot(coefficients, [estimates.value for estimates in by_stretch], 1),
                draws=np.tensordot(coefficients, [estimates.draws for estimates in by_stretch], 1),
            )
        return cls(slopes, ages[designs].to_dict())


def _held_out_once(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return one risk for each algorithm and case, from the first seed of the first random split that held it out."""
    rows = predictions[predictions["design_kind"] == DesignKind.RANDOM]
    return rows.sort_values(["repeat", "seed"], kind="stable").drop_duplicates(["algorithm", "case_id"])


def _held_out_by_stretch(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the random splits' held-out predictions, with `design` naming the stretch of time that each case is in.

    A case of the validation era that lies in no forward period gets no stretch, since the case is later than the
    training era and so does not come before the periods.
    """
    rows = _held_out_once(predictions)
    period_of_case = forward_test_rows(predictions).drop_duplicates("case_id").set_index("case_id")["design"]
    period = rows["case_id"].map(period_of_case)
    validation_era = predictions[(predictions["design"] == TEMPORAL) & (predictions["split"] == "validation")]
    is_before_the_periods = period.isna() & ~rows["case_id"].isin(validation_era["case_id"])
    return rows.assign(design=period.mask(is_before_the_periods, BEFORE_THE_PERIODS), seed=0)
