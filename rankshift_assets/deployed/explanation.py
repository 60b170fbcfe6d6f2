"""Each predictor's contribution to a case's log odds, as Shapley values against one made-up typical case."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import Baseline, RiskLimits
from rankshift_assets.deployed.shapley import shapley_values
from rankshift_assets.engine.results import to_json
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.learners.microaggregation import is_common, pooled
from rankshift_assets.metrics import RISK_CLIP
from rankshift_assets.schemas import SMALLEST_COUNT

CASES_AT_ONCE = 512
ROWS_AT_ONCE = 4096
LEAST_OF_MEAN_RISK = 0.01
"""Where a model gives risks of exactly 0, its explanations take no risk to be under this share of the mean risk."""


def _median(values: np.ndarray, patient: np.ndarray) -> float | None:
    """Return the median after rare values are pooled, or None if too few patients have a value."""
    known = pooled(values.astype(float), patient)
    return None if np.isnan(known).all() else float(np.nanquantile(known, 0.5, method="lower"))


def _commonest(column: pd.Series, patient: np.ndarray) -> str | None:
    """Return the most common category, or None if too few patients have it."""
    level = column.mode()[0]
    return level if is_common((column == level).to_numpy(), patient) else None


def typical_case(table: pd.DataFrame, hourly: np.ndarray | None, patient: np.ndarray) -> Baseline:
    """Return a made-up case with each predictor's median or most common category.

    A predictor, or an hour of a signal, that most cases lack is missing in the made-up case too.
    """
    typical: dict[str, float | str | None] = dict.fromkeys(table.columns)
    for name in table.columns[table.notna().mean() > 0.5]:
        is_number = pd.api.types.is_numeric_dtype(table[name])
        typical[name] = _median(table[name].to_numpy(), patient) if is_number else _commonest(table[name], patient)
    if hourly is None:
        return Baseline(table=typical, hourly=None)
    medians = [_median(plane.ravel(), patient.repeat(hourly.shape[1])) for plane in hourly.transpose(2, 0, 1)]
    hours = np.where(np.isnan(hourly).mean(0) < 0.5, np.array(medians, float), np.nan)
    return Baseline(table=typical, hourly=to_json(hours))


def risk_limits(risks: np.ndarray) -> RiskLimits | None:
    """Return limits for explaining a model whose `risks` on real cases reach 0 or 1, and None for any other model.

    A forest's risk of 0 means only that no tree's leaf had the outcome. Taken as nearly impossible, such a risk would
    make all contributions huge. The lower limit is a hundredth of the mean risk, to one digit, and the upper limit is
    made likewise from the mean chance of no outcome. A few risks of 1 do not count, since any model rounds to 1 on an
    extreme case.
    """
    if risks.min() > 0 and np.count_nonzero(risks >= 1) < SMALLEST_COUNT:
        return None

    def margin(mean: float) -> float:
        return max(float(f"{LEAST_OF_MEAN_RISK * mean:.1g}"), RISK_CLIP)

    return RiskLimits(low=margin(risks.mean()), high=1 - margin(1 - risks.mean()))


def _mixed(cases: ModelInputs, baseline: Baseline, groups: list[PredictorGroup], coalitions: np.ndarray) -> ModelInputs:
    """Return a copy of all the cases for each row of `coalitions`, with some predictors set to the baseline's values.

    `coalitions` has the shape (copies, groups), and is true where a group of predictors keeps the case's values.
    """
    columns = {name: np.tile(values, len(coalitions)) for name, values in cases.columns.items()}
    hourly = None if cases.hourly is None else np.tile(cases.hourly, (len(coalitions), 1, 1))
    typical_hours = np.array(baseline.hourly or [], np.float32)
    for group, replaced in zip(groups, ~coalitions.T.repeat(len(cases), 1), strict=True):
        for name in group.columns:
            missing = "" if columns[name].dtype == object else np.nan
            columns[name][replaced] = missing if baseline.table[name] is None else baseline.table[name]
        if hourly is not None and group.channel is not None:
            hourly[replaced, :, group.channel] = typical_hours[:, group.channel]
    return ModelInputs(columns, hourly)


@dataclass(frozen=True)
class Explainer:
    """Explains the function `risks` by the Shapley value of each group of predictors, relative to `baseline`."""

    risks: Callable[[ModelInputs], np.ndarray]
    baseline: Baseline
    groups: list[PredictorGroup]
    limits: tuple[float, float] = (0, 1)
    """Any risk beyond these limits is explained as if it were at the limit."""

    def _log_odds(self, cases: ModelInputs, coalitions: np.ndarray) -> np.ndarray:
        """Return the log odds with shape (coalitions, cases), with predictors outside a coalition at the baseline."""
        size = max(1, ROWS_AT_ONCE // len(cases))
        chunks = (coalitions[start : start + size] for start in range(0, len(coalitions), size))
        pieces = (_mixed(cases, self.baseline, self.groups, chunk) for chunk in chunks)
        risks = np.concatenate([self.risks(piece) for piece in pieces]).astype(float)
        risks = risks.clip(*self.limits).clip(RISK_CLIP, 1 - RISK_CLIP)
        return np.log(risks / (1 - risks)).reshape(len(coalitions), len(cases))

    def _shapley_values(self, cases: ModelInputs) -> np.ndarray:
        """Return the Shapley values with shape (cases, groups). A case's values do not depend on the other cases."""
        return shapley_values(functools.partial(self._log_odds, cases), len(self.groups)).T

    def __call__(self, cases: ModelInputs) -> pd.DataFrame:
        """Return the columns `baseline` and `contribution_<predictor>`, which sum to each case's log odds.

        For that sum, the case's risk is kept within the `limits`.
        """
        starts = range(0, len(cases), CASES_AT_ONCE)
        values = np.vstack([self._shapley_values(cases[start : start + CASES_AT_ONCE]) for start in starts])
        contributions = pd.DataFrame(values, columns=[f"contribution_{group.name}" for group in self.groups])
        contributions.insert(0, "baseline", self._log_odds(cases[:1], np.zeros((1, len(self.groups)), bool)).item())
        return contributions
