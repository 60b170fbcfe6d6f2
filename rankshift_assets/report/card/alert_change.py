"""Says how a model's latest recalibration changed its alerts, and how to get the earlier alerts back."""

import numpy as np

from rankshift_assets.deployed.recipe import AlertLoad, Recipe


def _load(load: AlertLoad) -> str:
    """Return words such as "60 alerts in 1,000 cases at a threshold of 0.2, with a sensitivity of 19%"."""
    threshold = f"at a threshold of {load.threshold:g}"
    if load.alerts_per_1000 is None:
        return f"alerts for nearly none or nearly all of the cases {threshold}"
    workload = f"{load.alerts_per_1000:,g} alerts in 1,000 cases {threshold}"
    return workload if load.sensitivity is None else f"{workload}, with a sensitivity of {load.sensitivity:.0%}"


def alert_change(recipe: Recipe) -> str:
    """Return sentences on a model's alerts before and after its latest recalibration, or "" if none were recorded.

    A fixed threshold that was kept selects other patients once the risks have moved, so advice follows in that case.
    """
    record = recipe.recalibrations[-1] if recipe.recalibrations else None
    if not (record and record.alerts_after and recipe.alert):
        return ""
    before = record.alerts_before
    after = record.alerts_after
    text = f"On the cases that recalibrated it, the model raises {_load(after)}."
    if not before:
        return text
    text += f" Before recalibrating, it raised {_load(before)}."
    equivalent = f"{record.line(np.array([before.threshold]))[0]:.3g}"
    if recipe.alert.aim == "threshold" and after.threshold == before.threshold != float(equivalent):
        text += (
            " The threshold is unchanged, but the risks have moved. Keep the threshold if it is the true risk at which"
            " you want to act. To alert on the same patients as before, recalibrate the earlier model again with"
            f" `--alert threshold {equivalent}`."
        )
    return text
