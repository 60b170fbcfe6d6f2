"""A random-effects meta-analysis of one model's scores at the sites (Snell et al. 2018)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, stdtrit

from rankshift_assets.analysis.clinical.calibration import Z
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Result

FEWEST_SITES = 3
SCALES = {"auroc": (logit, expit), "observed_over_expected": (np.log, np.exp)}
"""By metric: to the scale on which sites are taken to be normal, and back."""


class PooledScore(Result):
    sites: int
    pooled: Interval
    at_a_new_site: tuple[float, float]
    """The 95% prediction interval."""
    i_squared: float
    """The share of the sites' variance that is not chance."""


def pooled_score(scores: Sequence[Interval], metric: str) -> PooledScore | None:
    """Pool by Paule and Mandel's variance, with Hartung and Knapp's interval where that is the wider one.

    A site's standard error is read from its interval. One whose interval reaches the end of the scale is left out.
    """
    from statsmodels.stats.meta_analysis import combine_effects

    there, back = SCALES[metric]
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = there(np.array([[each.estimate, each.low, each.high] for each in scores]).reshape(-1, 3))
    effect, low, high = rows[np.isfinite(rows).all(1) & (rows[:, 2] > rows[:, 1])].T
    if (count := len(effect)) < FEWEST_SITES:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        found = combine_effects(effect, ((high - low) / (2 * Z)) ** 2, method_re="pm", use_t=True)
    mean = found.mean_effect_re
    error = max(found.sd_eff_w_re, found.sd_eff_w_re_hksj)
    reach = stdtrit(count - 1, 0.975) * error
    spread = stdtrit(count - 2, 0.975) * np.sqrt(error**2 + max(found.tau2, 0))
    return PooledScore(
        sites=count,
        pooled=Interval(estimate=back(mean), low=back(mean - reach), high=back(mean + reach)),
        at_a_new_site=(back(mean - spread), back(mean + spread)),
        i_squared=max(found.i2, 0),
    )
