"""The alarm's error rates on simulated streams, and the time to validate a million rows.

Run as `python -m benchmarks.monitoring`, or with `--rows FOLDER` for the time alone.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import RANKSHIFT, command
from rankshift_assets.analysis.validation.alarm import stream_of, watch
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.sources.pending import PendingRule

STREAMS = 500
CASES = 10_000
CASES_A_DAY = 20
CHANGE_AT = 2000
DAYS_BETWEEN_LOOKS = 30
DAYS_TO_KNOW_A_SURVIVAL = 30
ODDS = {
    "right": (1, 1),
    "10% too low": (1.1, 1.1),
    "10% too high": (1 / 1.1, 1 / 1.1),
    "odds double": (1, 2),
}
ARRIVALS = ("at once", "deaths sooner, with outcome_delay", "deaths sooner, without it")


def simulated(count, odds, rng):
    """Return cases at a prevalence near 10%. `odds` are the true ones over the model's, before and after a change."""
    log_odds = rng.normal(-2.55, 1, count)
    at = np.arange(count)
    outcome = (rng.random(count) < expit(log_odds + np.log(np.where(at < CHANGE_AT, *odds)))).astype(int)
    return pd.DataFrame({"case_id": at, "time": at // CASES_A_DAY, "risk": expit(log_odds), "outcome": outcome})


def first_alarm(cases, arrival, rng):
    """Look at the growing table again and again. Return the alarm's day, and the day on which it was seen."""
    days = np.where(cases["outcome"], rng.integers(0, 8, len(cases)), rng.integers(10, 31, len(cases)))
    known_on = cases["time"] + days * (arrival != "at once")
    last = cases["time"].max()
    rule = PendingRule(DAYS_TO_KNOW_A_SURVIVAL if arrival == ARRIVALS[1] else None)
    for today in [last] if arrival == "at once" else range(last % DAYS_BETWEEN_LOOKS, last + 1, DAYS_BETWEEN_LOOKS):
        table = cases[cases["time"] <= today]
        recorded = known_on[table.index] <= today
        judged = table[recorded & ~rule.too_recent(table, recorded)]
        if (~recorded[table["time"] <= judged["time"].max()]).mean() > 0.1:
            continue
        if raised := watch(stream_of(judged.assign(weight=1.0)), MonitorConfig()):
            return raised.alarm.time, raised.alarm.time if arrival == "at once" else today
    return np.nan, np.nan


def error_rates(streams):
    print(f"Simulated data: {streams} streams of {CASES:,} cases.")
    for arrival in ARRIVALS:
        for number, (name, odds) in enumerate(ODDS.items()):
            rngs = [np.random.default_rng([number, stream]) for stream in range(streams)]
            raised, seen = np.array([first_alarm(simulated(CASES, odds, rng), arrival, rng) for rng in rngs]).T
            line = f"{arrival}; {name}: {np.isfinite(raised).mean():.1%} alarm"
            if odds[0] != odds[1]:
                delays = [(np.nanmedian(days) + 1) * CASES_A_DAY - CHANGE_AT for days in (raised, seen)]
                line += f", after a median of {delays[0]:,.0f} cases, and seen after {delays[1]:,.0f}"
            print(line, flush=True)


def a_million_rows(folder):
    cases = simulated(1_000_000, (1, 1), np.random.default_rng(0))
    cases["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(cases.index // 1400, "D")
    folder.mkdir(parents=True)
    cases.to_csv(file := folder / "cases.csv", index=False)
    columns = ["--risk", "risk", "--outcome", "outcome", "--time", "time"]
    print("A million simulated rows:", command(RANKSHIFT, "validate", file, *columns, "--out", folder / "results"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=Path, metavar="FOLDER")
    parser.add_argument("--streams", type=int, default=STREAMS)
    arguments = parser.parse_args()
    a_million_rows(arguments.rows) if arguments.rows else error_rates(arguments.streams)
