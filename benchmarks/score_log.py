"""The time and memory of `rankshift validate` on a synthetic log: python -m benchmarks.score_log FOLDER [SCORES]"""

import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit

from benchmarks import measuring

HORIZON_HOURS = 12
MEAN_STAY_HOURS = 40
OPTIONS = (
    *("--risk", "risk", "--time", "scored", "--encounter", "stay"),
    *("--event-time", "onset", "--horizon-hours", str(HORIZON_HOURS), "--subgroup", "sex"),
)


def hourly_log(stays, seed=0, days=3 * 365):
    """Draw a log of hourly scores, whose `risk` is the true chance of an event within the next 12 hours.

    Each stay has a steady hazard of its own. It is scored until discharge, even after its event, and an event counts
    for 12 hours after the last score. `points` rank the stays as the risks do, from 0 to 20.
    """
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-4.3, 1.2, stays)
    hazard = -np.log1p(-expit(log_odds)) / HORIZON_HOURS
    hours = rng.geometric(1 / MEAN_STAY_HOURS, stays)
    until_event = np.ceil(60 * rng.exponential(1 / hazard)) / 60
    has_event = until_event <= hours - 1 + HORIZON_HOURS
    admitted = np.datetime64("2021-01-01", "s") + 60 * np.sort(rng.integers(days * 24 * 60, size=stays))
    onset = np.where(has_event, admitted + np.round(3600 * until_event).astype(int), np.datetime64("NaT"))
    stay = np.repeat(np.arange(stays), hours)
    hour = np.arange(len(stay)) - np.repeat(np.cumsum(hours) - hours, hours)
    columns = {
        "stay": 770_001 + stay,
        "scored": admitted[stay] + 3600 * hour,
        # The jitter is too small to matter, and gives the file as many distinct risks as a real log has.
        "risk": expit(log_odds[stay] + rng.normal(0, 0.02, len(stay))).round(6),
        "points": np.clip(2 * log_odds + 15, 0, 20).round().astype(int)[stay],
        "onset": onset[stay],
        "sex": pd.Categorical.from_codes(rng.integers(2, size=stays)[stay], ["F", "M"]),
    }
    return pd.DataFrame(columns)


def write_log(folder, scores):
    """Return a CSV file of about so many scores, which is written once and kept."""
    path = folder / f"log-{scores}.csv"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        log = hourly_log(int(1.01 * scores / MEAN_STAY_HOURS))[:scores]
        pyarrow.csv.write_csv(pa.Table.from_pandas(log), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def main(folder, scores=10_000_000):
    log = write_log(folder, scores)
    out = folder / f"results-{time.time_ns()}"
    reading = measuring.command(measuring.RANKSHIFT, "validate", log, *OPTIONS, "--out", out)
    shutil.rmtree(out)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(reading.output)
    print(f"validate, on {scores:,} synthetic scores: {reading}, {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
