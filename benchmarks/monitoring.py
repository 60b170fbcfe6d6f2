"""How often and how soon a validation finds a change in a model, on simulated streams that are looked at monthly.

Run as `python -m benchmarks.monitoring`. Each stream has 500 stays a month, a prevalence of 10% and an AUROC of 0.82.
The truth comes from numerical integration. Every look goes through the functions that give `validate` its answer.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import fsolve
from scipy.special import expit
from scipy.stats import norm

from rankshift_assets.analysis.monitoring.changes import account_of
from rankshift_assets.analysis.monitoring.judgement import Circumstances, judge
from rankshift_assets.analysis.monitoring.stream import Stream, scores_with_new_outcomes
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.sources.censoring import weighted_by_risk

SEED = 30_2027
"""The seed of the published figures. The method was developed on the seeds 1 to 9."""
STREAMS = 300
STAYS_A_MONTH = 500
DAYS_A_MONTH = 30
LOOKS = 24
PREVALENCE = 0.1
AUROC = 0.82
SOON = 4000
"""The number of stays within which a change must be found, and from which a right model must be passed."""
EARLY = 2000
FIVE_YEARS = 60 * STAYS_A_MONTH
HALF_A_YEAR = 6 * STAYS_A_MONTH


@cache
def line_for(auroc):
    """Return the intercept and the slope, on a standard normal severity, that give this AUROC at the prevalence."""
    severity = np.linspace(-8, 8, 4001)
    density = norm.pdf(severity) / norm.pdf(severity).sum()

    def errors(line):
        positives = density * expit(line[0] + line[1] * severity)
        negatives = density - positives
        concordant = positives @ (np.cumsum(negatives) - negatives / 2)
        return positives.sum() - PREVALENCE, concordant / (positives.sum() * negatives.sum()) - auroc

    return fsolve(errors, [-2.5, 1.0])


@dataclass(frozen=True)
class Truth:
    """How the outcomes arise: the factor on their odds, and the AUROC that the model's risks have."""

    odds: float = 1
    auroc: float = AUROC

    def risk(self, severity):
        intercept, slope = line_for(self.auroc)
        return expit(intercept + slope * severity + np.log(self.odds))


RIGHT = Truth()


def stays(count, rng, truth=RIGHT, start=0, end=None, a_day=STAYS_A_MONTH / DAYS_A_MONTH):
    """Return one row for each stay. The model is right, except from stay `start` to stay `end`, where `truth` rules."""
    severity = rng.normal(size=count)
    risk = RIGHT.risk(severity)
    true_risk = risk.copy()
    true_risk[start:end] = truth.risk(severity[start:end])
    number = np.arange(count)
    outcome = (rng.random(count) < true_risk).astype(int)
    day = np.floor(number / a_day + 1e-9)
    return pd.DataFrame({"patient_id": number, "time": day, "risk": risk, "outcome": outcome, "weight": 1.0})


def hourly(cases, hours):
    """Return a log in which each stay is scored every hour, `hours` times. Its times are in hours."""
    log = cases.loc[cases.index.repeat(hours)]
    hour = log.groupby("patient_id").cumcount()
    return log.assign(encounter_id=log["patient_id"], hour=hour, time=24 * log["time"] + hour)


def watched(log, horizon_hours):
    """Return the rows of a log that are watched, with their times in days."""
    rows = scores_with_new_outcomes(log, horizon_hours)
    return rows.assign(time=rows["time"] / 24)


def scored_24_times(cases, _rng):
    return watched(hourly(cases, 24), None)


def longer_with_the_event(cases, _rng):
    return watched(hourly(cases, np.where(cases["outcome"], 48, 12)), None)


def event_within_12_hours(cases, rng):
    """Score each stay hourly for a day, or until its event, with the true chance of an event in the next 12 hours."""
    hazard = -np.log1p(-cases["risk"]) / 24
    event_hour = rng.exponential(1 / hazard)
    cases = cases.assign(risk=-np.expm1(-12 * hazard), event_hour=event_hour)
    log = hourly(cases, np.minimum(np.ceil(event_hour), 24).astype(int))
    return watched(log.assign(outcome=(log["event_hour"] <= log["hour"] + 12).astype(int)), 12)


def censored(share):
    """Return a function that censors about this share of the stays at random, and weights them as `validate` does."""

    def censor(cases, rng):
        end = np.where(cases["outcome"], rng.random(len(cases)), 1)
        leaves = rng.random(len(cases)) * (1 - PREVALENCE / 2) / share
        is_censored = leaves < end
        cases = cases.assign(
            case_id=cases["patient_id"],
            era=cases["time"] // DAYS_A_MONTH,
            follow_up=np.minimum(end, leaves),
            censored=is_censored,
            outcome=cases["outcome"].mask(is_censored, 0),
        )
        return weighted_by_risk(cases, cases["risk"])

    return censor


def one_row_a_stay(cases, _rng):
    return cases


def answer(stream):
    """Return the account and the judgement that `validate` gives of a stream."""
    account, current_start = account_of(stream, MonitorConfig())
    return account, judge(account, stream.between(current_start, len(stream)), Circumstances())


def monthly_looks(stream, after, until) -> Iterator:
    """Yield the number of stays, the account and the judgement at each month's end between two numbers of stays."""
    for month in range(after // STAYS_A_MONTH + 1, until // STAYS_A_MONTH + 1):
        known = np.searchsorted(stream.time, month * DAYS_A_MONTH)
        yield month * STAYS_A_MONTH, *answer(stream.between(0, known))


def stays_before(day):
    return day * STAYS_A_MONTH / DAYS_A_MONTH


def right_model(rngs, recorded: Callable = one_row_a_stay):
    condemned = []
    passed = []
    for rng in rngs:
        stream = Stream.of(recorded(stays(LOOKS * STAYS_A_MONTH, rng), rng))
        results = {count: judgement.result for count, _, judgement in monthly_looks(stream, 0, LOOKS * STAYS_A_MONTH)}
        condemned.append("does_not_hold" in results.values())
        passed.append([result == "holds" for count, result in results.items() if count >= SOON])
    return (
        f"does_not_hold at any look in {np.mean(condemned):.1%}; from {SOON:,} stays on, holds at {np.mean(passed):.1%}"
        f" of the looks, {np.mean(passed, 0).min():.1%} at the worst look, and at every look in"
        f" {np.all(passed, 1).mean():.1%}"
    )


def changed_model(rngs, truth, kind, advice, sound_stays, recorded: Callable = one_row_a_stay, is_probability=True):
    """Change the truth on a random day of the month after `sound_stays`, and read the first look with a change."""
    rows = []
    for rng in rngs:
        start = sound_stays + int(rng.integers(STAYS_A_MONTH))
        cases = recorded(stays(start + SOON, rng, truth, start), rng)
        row = {"delay": np.inf, "error": np.inf, "is_right": False}
        for count, account, judgement in monthly_looks(
            Stream.of(cases, is_probability=is_probability), start, start + SOON
        ):
            if account.active_changes:
                change = account.active_changes[-1]
                is_right = (change.kind, judgement.advice) == (kind, advice)
                row = {"delay": count - start, "error": abs(stays_before(change.since) - start), "is_right": is_right}
                break
        rows.append(row)
    table = pd.DataFrame(rows)
    return (
        f"found within {SOON:,} stays in {np.isfinite(table['delay']).mean():.1%}, with the right kind and advice in"
        f" {table['is_right'].mean():.1%}; median delay to the look {table['delay'].median():,.0f} stays; median error"
        f" of the start {table['error'].median():,.0f}"
    )


def recovered_model(rngs, truth):
    """Put the model off for half a year. A stream counts only if its change was found, and then seen to have ended."""
    delays = []
    for rng in rngs:
        start = EARLY + int(rng.integers(STAYS_A_MONTH))
        end = start + HALF_A_YEAR
        stream = Stream.of(stays(end + SOON, rng, truth, start, end))
        delay = np.inf
        for count, account, judgement in monthly_looks(stream, end, end + SOON):
            if account.changes and judgement.result != "does_not_hold":
                delay = count - end
                break
        delays.append(delay)
    return f"seen within {SOON:,} stays in {np.isfinite(delays).mean():.1%}; median {np.median(delays):,.0f} stays"


def steady_model(rngs, truth, count, a_day):
    """Look once at a model that has been the same from its first stay on."""
    answers = [answer(Stream.of(stays(count, rng, truth, a_day=a_day))) for rng in rngs]
    results = pd.Series([judgement.result for _, judgement in answers]).value_counts(normalize=True)
    changes = [len(account.changes) for account, _ in answers]
    shares = ", ".join(f"{result} {share:.1%}" for result, share in results.items())
    return (
        f"{len(answers)} streams: {shares}; any change in {np.mean(np.greater(changes, 0)):.1%}, at most {max(changes)}"
    )


def scenarios() -> dict[str, Callable]:
    """Return, by name, the functions that measure a scenario on a list of random generators, one for each stream."""
    doubled = (Truth(odds=2), "too_low", "recalibrate")
    halved = (Truth(odds=0.5), "too_high", "recalibrate")
    large_fall = (Truth(auroc=0.65), "ranks_worse", "retrain")
    mild_fall = (Truth(auroc=0.74), "ranks_worse", "retrain")
    busy_years = 5 * 365 * 500
    return {
        "right, one row a stay": right_model,
        "right, 24 rows a stay": lambda rngs: right_model(rngs, scored_24_times),
        "right, stays with the event are longer": lambda rngs: right_model(rngs, longer_with_the_event),
        "right, 24 rows for an event within 12 hours": lambda rngs: right_model(rngs, event_within_12_hours),
        "right, 10% censored": lambda rngs: right_model(rngs, censored(0.1)),
        "odds double": lambda rngs: changed_model(rngs, *doubled, EARLY),
        "odds double after five years": lambda rngs: changed_model(rngs, *doubled, FIVE_YEARS),
        "odds double, 10% censored": lambda rngs: changed_model(rngs, *doubled, EARLY, censored(0.1)),
        "odds halve": lambda rngs: changed_model(rngs, *halved, EARLY),
        "AUROC falls to 0.65": lambda rngs: changed_model(rngs, *large_fall, EARLY),
        "AUROC falls to 0.65 after five years": lambda rngs: changed_model(rngs, *large_fall, FIVE_YEARS),
        "AUROC falls to 0.65, points": lambda rngs: changed_model(rngs, *large_fall, EARLY, is_probability=False),
        "AUROC falls to 0.74": lambda rngs: changed_model(rngs, *mild_fall, EARLY),
        "AUROC falls to 0.74 after five years": lambda rngs: changed_model(rngs, *mild_fall, FIVE_YEARS),
        "recovery from doubled odds": lambda rngs: recovered_model(rngs, Truth(odds=2)),
        "recovery from an AUROC of 0.65": lambda rngs: recovered_model(rngs, Truth(auroc=0.65)),
        "O/E of 1.29 on 1,000 stays": lambda rngs: steady_model(rngs, Truth(odds=1.42), 1000, 17),
        "right, five years of 500 a day": lambda rngs: steady_model(rngs[::10], RIGHT, busy_years, 500),
        "odds 1.15 times, five years of 500 a day": lambda rngs: steady_model(rngs[::10], Truth(1.15), busy_years, 500),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=STREAMS)
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--only", default="", help="Run only the scenarios whose name holds this text.")
    arguments = parser.parse_args()
    print(f"Simulated data: {arguments.streams} streams for each figure, from the seed {arguments.seed}.")
    for number, (name, measure) in enumerate(scenarios().items()):
        if arguments.only in name:
            rngs = [np.random.default_rng([arguments.seed, number, stream]) for stream in range(arguments.streams)]
            print(f"{name}: {measure(rngs)}", flush=True)


if __name__ == "__main__":
    main()
