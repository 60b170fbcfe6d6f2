"""Each predictor's contribution to a case's log odds: Shapley values against one made-up baseline case."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logit

from rankshift_assets.analysis.clinical.calibration import RISK_CLIP
from rankshift_assets.deployed.inputs import ModelInputs
from rankshift_assets.deployed.recipe import Baseline
from rankshift_assets.engine.results import to_json
from rankshift_assets.features.groups import PredictorGroup
from rankshift_assets.learners.microaggregation import is_common, pooled

MOST_EXACT = 9
"""With more predictors than this, orders are sampled."""
ORDERS = 10
"""Each is walked forwards and backwards."""
CASES_AT_ONCE = 512
ROWS_AT_ONCE = 4096


def _median(values: np.ndarray, patient: np.ndarray) -> float | None:
    known = pooled(values.astype(float), patient)
    return None if np.isnan(known).all() else float(np.nanquantile(known, 0.5, method="lower"))


def _commonest(column: pd.Series, patient: np.ndarray) -> str | None:
    level = column.mode()[0]
    return level if is_common((column == level).to_numpy(), patient) else None


def typical_case(table: pd.DataFrame, hourly: np.ndarray | None, patient: np.ndarray) -> Baseline:
    """Return each predictor's pooled median or commonest category. What most cases lack is missing."""
    typical: dict[str, float | str | None] = dict.fromkeys(table.columns)
    for name in table.columns[table.notna().mean() > 0.5]:
        is_number = pd.api.types.is_numeric_dtype(table[name])
        typical[name] = _median(table[name].to_numpy(), patient) if is_number else _commonest(table[name], patient)
    if hourly is None:
        return Baseline(table=typical, hourly=None)
    medians = [_median(plane.ravel(), patient.repeat(hourly.shape[1])) for plane in hourly.transpose(2, 0, 1)]
    hours = np.where(np.isnan(hourly).mean(0) < 0.5, np.array(medians, float), np.nan)
    return Baseline(table=typical, hourly=to_json(hours))


def _mixed(cases: ModelInputs, baseline: Baseline, groups: list[PredictorGroup], own: np.ndarray) -> ModelInputs:
    """Return all cases once for each row of `own`, which says of each group whether a case keeps its own values."""
    columns = {name: np.tile(values, len(own)) for name, values in cases.columns.items()}
    hourly = None if cases.hourly is None else np.tile(cases.hourly, (len(own), 1, 1))
    typical_hours = np.array(baseline.hourly or [], np.float32)
    for group, replaced in zip(groups, ~own.T.repeat(len(cases), 1), strict=True):
        for name in group.columns:
            missing = "" if columns[name].dtype == object else np.nan
            columns[name][replaced] = missing if baseline.table[name] is None else baseline.table[name]
        if hourly is not None and group.channel is not None:
            hourly[replaced, :, group.channel] = typical_hours[:, group.channel]
    return ModelInputs(columns, hourly)


@dataclass(frozen=True)
class Explainer:
    risks: Callable[[ModelInputs], np.ndarray]
    baseline: Baseline
    groups: list[PredictorGroup]

    def _log_odds(self, cases: ModelInputs, own: np.ndarray) -> np.ndarray:
        """Return (rows of `own`, cases)."""
        step = max(1, ROWS_AT_ONCE // len(cases))
        pieces = (_mixed(cases, self.baseline, self.groups, own[at : at + step] > 0) for at in range(0, len(own), step))
        risks = np.concatenate([self.risks(piece) for piece in pieces])
        return logit(risks.clip(RISK_CLIP, 1 - RISK_CLIP)).reshape(len(own), len(cases))

    def _shapley_values(self, cases: ModelInputs) -> np.ndarray:
        """Return (cases, groups). The cases are the outputs of one game, so all get the same orders in any batch."""
        import shap

        def game(own: np.ndarray) -> np.ndarray:
            return self._log_odds(cases, own)

        count = len(self.groups)
        state = np.random.get_state()
        nobody = np.zeros((1, count))
        everybody = np.ones((1, count))
        try:
            if count <= MOST_EXACT:
                found = shap.ExactExplainer(game, nobody)(everybody, silent=True)
            else:
                sampling = shap.PermutationExplainer(game, nobody, seed=0)
                found = sampling(everybody, max_evals=ORDERS * (2 * count + 1), batch_size=2 * count + 1, silent=True)
        finally:
            np.random.set_state(state)  # The library seeds NumPy's global generator.
        return found.values.reshape(count, len(cases)).T

    def __call__(self, cases: ModelInputs) -> pd.DataFrame:
        """Return `baseline` and each `contribution_<predictor>`, which sum to a case's log odds."""
        parts = [self._shapley_values(cases[at : at + CASES_AT_ONCE]) for at in range(0, len(cases), CASES_AT_ONCE)]
        found = pd.DataFrame(np.vstack(parts), columns=[f"contribution_{group.name}" for group in self.groups])
        found.insert(0, "baseline", self._log_odds(cases[:1], np.zeros((1, len(self.groups)))).item())
        return found
