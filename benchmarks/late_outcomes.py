"""How often `validate` refuses a synthetic table for late outcomes: python -m benchmarks.late_outcomes

Each stream has 500 stays a month with true risks and a prevalence of about 10%. A right stream and a level step should
pass, and late outcomes should be refused. The truth of each stream is the way in which it was drawn.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.analysis.validation.late_outcomes import suspect_late_outcomes

STREAMS = 300
SEED = 30
STAYS_A_MONTH = 500
DAYS_A_MONTH = 30.4
LENGTHS = (3, 6, 12, 24, 60)
"""The lengths of the streams, in months."""


def stream(rng, months, *, odds=1.0, step_days=0, wait=None):
    """Draw a stream. In its last `step_days` the true odds are `odds` times the model's.

    `wait` draws the days until each event is recorded. An event that is not recorded by the last day reads 0.
    """
    count = months * STAYS_A_MONTH
    age = np.sort(rng.uniform(0, months * DAYS_A_MONTH, count))[::-1]
    log_odds = rng.normal(-2.85, 1.4, count)
    outcome = rng.random(count) < expit(log_odds + np.where(age < step_days, np.log(odds), 0))
    if wait:
        outcome &= wait(rng, count) <= age
    time = pd.Timestamp("2025-01-01") - pd.to_timedelta(age, "D")
    return pd.DataFrame({"time": time, "risk": expit(log_odds), "outcome": outcome.astype(int)})


TRUTHS = {
    "Right": {},
    "Step: the odds halve for the last month": {"odds": 0.5, "step_days": 30},
    "Step: the odds halve for the last two months": {"odds": 0.5, "step_days": 61},
    "Step: the odds halve for the last six months": {"odds": 0.5, "step_days": 182},
    "Step: the odds fall to a quarter for the last two months": {"odds": 0.25, "step_days": 61},
    "Late: every event is recorded after 7 days": {"wait": lambda rng, count: np.full(count, 7)},
    "Late: every event is recorded after 30 days": {"wait": lambda rng, count: np.full(count, 30)},
    "Late: events are recorded after 0 to 60 days": {"wait": lambda rng, count: rng.uniform(0, 60, count)},
    "Late: events are recorded after 30 days on average": {"wait": lambda rng, count: rng.exponential(30, count)},
    "Late: events are recorded after 0 to 180 days": {"wait": lambda rng, count: rng.uniform(0, 180, count)},
}


def is_refused(cases):
    return suspect_late_outcomes(cases, is_probability=True) is not None


def share_refused(truth, months, streams=STREAMS, seed=SEED):
    rngs = (np.random.default_rng([seed, list(TRUTHS).index(truth), months, number]) for number in range(streams))
    return np.mean([is_refused(stream(rng, months, **TRUTHS[truth])) for rng in rngs])


def share_ever_refused(months=24, streams=STREAMS, seed=SEED):
    """Return the share of right streams that are refused at any of their monthly looks."""
    refused = []
    for number in range(streams):
        cases = stream(np.random.default_rng([seed, len(TRUTHS), number]), months)
        refused.append(any(is_refused(cases[: look * STAYS_A_MONTH]) for look in range(1, months + 1)))
    return np.mean(refused)


def main():
    print(f"| Truth, on {STREAMS} synthetic streams |", " | ".join(f"{months} months" for months in LENGTHS), "|")
    for truth in TRUTHS:
        print(f"| {truth} |", " | ".join(f"{share_refused(truth, months):.1%}" for months in LENGTHS), "|", flush=True)
    print(f"Right streams that are refused at any of 24 monthly looks: {share_ever_refused():.1%}")


if __name__ == "__main__":
    main()
