"""A random-effects meta-analysis of one model's scores at several sites (Snell et al. 2018)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, stdtrit

from rankshift_assets.analysis.clinical.calibration import Z
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.engine.results import Result

FEWEST_SITES = 3
SCALES = {"auroc": (logit, expit), "observed_over_expected": (np.log, np.exp)}
"""For each metric that is pooled over sites: the transformation under which the sites' scores are taken to be normally
distributed, and its inverse."""


class PooledScore(Result):
    """One model's score in one metric, pooled over the sites."""

    sites: int
    pooled: Interval
    at_a_new_site: tuple[float, float]
    """The 95% prediction interval of the model's score at a site that was not in the study."""
    i_squared: float
    """The share of the variance between the sites' scores that chance does not explain."""


def pooled_score(scores: Sequence[Interval], metric: str) -> PooledScore | None:
    """Return the random-effects mean of one model's scores at several sites, or None if too few sites are usable.

    The variance between sites is Paule and Mandel's, and the interval is Hartung and Knapp's if that is the wider one.
    A site's standard error is read from its interval. A site whose interval reaches the end of the metric's range, or
    has no width, is left out.
    """
    from statsmodels.stats.meta_analysis import combine_effects

    to_normal_scale, to_metric = SCALES[metric]
    sites = np.array([[score.estimate, score.low, score.high] for score in scores]).reshape(-1, 3)
    with np.errstate(divide="ignore", invalid="ignore"):
        sites = to_normal_scale(sites)
    is_usable = np.isfinite(sites).all(1) & (sites[:, 2] > sites[:, 1])
    effect, low, high = sites[is_usable].T
    count = len(effect)
    if count < FEWEST_SITES:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = ((high - low) / (2 * Z)) ** 2
        combined = combine_effects(effect, variance, method_re="pm", use_t=True)
    mean = combined.mean_effect_re
    se = max(combined.sd_eff_w_re, combined.sd_eff_w_re_hksj)
    error_of_mean = stdtrit(count - 1, 0.975) * se
    error_at_new_site = stdtrit(count - 2, 0.975) * np.sqrt(se**2 + max(combined.tau2, 0))
    return PooledScore(
        sites=count,
        pooled=Interval(
            estimate=to_metric(mean), low=to_metric(mean - error_of_mean), high=to_metric(mean + error_of_mean)
        ),
        at_a_new_site=(to_metric(mean - error_at_new_site), to_metric(mean + error_at_new_site)),
        i_squared=max(combined.i2, 0),
    )
