"""Results by encounter, against a log that is small enough to count by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.validation.encounters import by_encounter

KINDS = {
    "caught, after an early alert": [(0.6, 30), (0.1, 10), (0.6, 4)],
    "alerted too early": [(0.7, 20), (0.1, 5)],
    "never scored in the horizon": [(0.1, 40)],
    "false alert": [(0.5, np.nan), (0.55, np.nan)],
    "quiet": [(0.1, np.nan), (0.2, np.nan)],
    "still open": [(0.9, 3)],
}
"""Each kind of encounter's scores, as the risk and the hours until the event."""


def log_of(counts):
    rows = []
    for (kind, scores), count in zip(KINDS.items(), counts, strict=True):
        for number in range(count):
            rows += [(f"{kind} {number}", risk, lead, kind == "still open") for risk, lead in scores]
    log = pd.DataFrame(rows, columns=["encounter_id", "risk", "lead_hours", "encounter_is_open"])
    return log.assign(patient_id=log["encounter_id"], outcome=(log["lead_hours"] <= 12).astype(int), weight=1.0)


def test_the_counts_and_lead_times():
    counts = [12, 10, 5, 20, 53, 7]
    encounters = by_encounter(log_of(counts), [0.5], scores_after_event=0)
    assert (encounters.count, encounters.with_event) == (100, 27)
    highest = np.repeat([0.6, 0.7, 0.1, 0.55, 0.2], counts[:5])
    assert encounters.auroc.estimate == pytest.approx(roc_auc_score(np.arange(100) < 27, highest))
    assert dict(encounters.alerts[0]) == {
        "threshold": 0.5,
        "alerted": 42,
        "alerts_per_encounter": (2 * 12 + 10 + 2 * 20) / 100,
        "events_caught": 12,
        "median_lead_hours": 30,
        "median_lead_hours_in_horizon": 4,
    }


def test_small_counts_are_masked():
    few_caught, few_alerted = by_encounter(log_of([9, 9, 5, 20, 50, 0]), [0.5, 0.65], 0).alerts
    assert (few_caught.alerted, few_caught.events_caught, few_caught.median_lead_hours) == (38, None, None)
    assert (few_alerted.alerted, few_alerted.alerts_per_encounter, few_alerted.events_caught) == (None, None, None)
    (few_missed,) = by_encounter(log_of([20, 3, 0, 20, 50, 0]), [0.5], 0).alerts
    assert few_missed.events_caught is None
    few_events = by_encounter(log_of([9, 0, 0, 20, 50, 0]), [0.5], 0)
    assert (few_events.count, few_events.with_event, few_events.auroc, few_events.alerts) == (79, None, None, [])
