"""Did performance change from the random design to the temporal, once prevalence is held equal?"""

import numpy as np
import pandas as pd

from rankshift_assets.evaluation.resampling import Resampled, interval
from rankshift_assets.steps import Json

CHANGES = ("auprc", "auprc_over_prevalence", "auprc_at_reference", "auroc")


def changes(resampled: Resampled, families: dict[str, str]) -> Json:
    """Relative changes, as fractions: for each algorithm, and their mean over all and over each family."""
    overall, by_algorithm = {}, []
    for metric in CHANGES:
        random, temporal = resampled["random"][metric], resampled["temporal"][metric]
        with np.errstate(divide="ignore", invalid="ignore"):
            change, draws = temporal.value / random.value - 1, temporal.draws / random.draws - 1
            overall[metric] = interval(change.mean(), draws.mean(1))
            by_algorithm += [
                {"algorithm": algorithm, "metric": metric} | interval(change[at], draws[:, at])
                for at, algorithm in enumerate(random.algorithms)
            ]
    each = pd.DataFrame(by_algorithm)
    by_family = each.assign(family=each["algorithm"].map(families)).groupby(["family", "metric"])["estimate"].mean()
    return {
        "change": {metric: found["estimate"] for metric, found in overall.items()},
        "change_intervals": overall,
        "change_by_algorithm": by_algorithm,
        "change_by_family": by_family.reset_index().to_dict("records"),
    }
