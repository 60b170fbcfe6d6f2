"""Makes a confusion table that is weighted for censoring agree with the number of alerts that were really raised.

Whether a case raised an alert is known even if its outcome is censored. Censoring weights reproduce that number only on
average, so rates taken from the weighted table alone would not add up with it. Raking (Deming and Stephan 1940) scales
the table's rows and columns until its margins are the observed share of alerts and the weighted prevalence. The odds
ratio between alert and outcome stays as the weights estimate it.
"""

import numpy as np


def raked(cells: np.ndarray, share_alerted: float | np.ndarray) -> np.ndarray:
    """Return a weighted confusion table, scaled so that `share_alerted` of it has an alert at an unchanged prevalence.

    The first axis of `cells` holds TP, FP, FN and TN, and a second axis may hold thresholds. The result has the same
    shape and total. A table that has no case on one side of the threshold cannot be scaled, and is returned as it is.
    """
    total = cells.sum(0)
    tp, fp, fn, tn = cells / total
    prevalence = tp + fn
    agreeing = tp * tn
    disagreeing = fp * fn
    # With both margins fixed, keeping the odds ratio is a quadratic equation in the share of true alerts.
    linear = agreeing * (share_alerted + prevalence) + disagreeing * (1 - share_alerted - prevalence)
    constant = agreeing * share_alerted * prevalence
    denominator = linear + np.sqrt(np.maximum(linear**2 - 4 * (agreeing - disagreeing) * constant, 0))
    true_alerts = 2 * constant / np.where(denominator > 0, denominator, 1)
    true_alerts = np.clip(true_alerts, share_alerted + prevalence - 1, np.minimum(share_alerted, prevalence))
    false_alerts = share_alerted - true_alerts
    shares = np.array([true_alerts, false_alerts, prevalence - true_alerts, 1 - prevalence - false_alerts]).clip(min=0)
    has_both_sides = (tp + fp > 0) & (fn + tn > 0)
    return np.where(has_both_sides, shares * total, cells)
