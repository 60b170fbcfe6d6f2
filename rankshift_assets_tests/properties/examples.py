"""Seeded examples for the property tests, and the small made-up inputs that they start from."""

import os
import random
import shutil
import traceback

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

MULTIPLE = int(os.environ.get("RANKSHIFT_TEST_EXAMPLES", 1))
"""How many times the usual number of examples to try."""
ONLY = os.environ.get("RANKSHIFT_TEST_SEEDS")
"""The numbers of the only examples to try, such as 17,204."""


def try_examples(name, count, folder, example):
    """Call `example(rng, notes)` in a new working folder for each seed, and then fail with every fault.

    An example adds to `notes` what it did, so that a fault can be understood without running it again.
    """
    faults = []
    for seed in map(int, ONLY.split(",")) if ONLY else range(count * MULTIPLE):
        notes = []
        scratch = folder / "example"
        scratch.mkdir()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(scratch)
            try:
                example(random.Random(f"{name} {seed}"), notes)
            except Exception:
                faults.append(
                    f"RANKSHIFT_TEST_SEEDS={seed}: {'; '.join(notes)}\n{traceback.format_exc(-5, chain=False)}"
                )
        shutil.rmtree(scratch)
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def cases_between(first_year, last_year, count, *, seed=0, strength=1.0, log_odds=-0.6):
    """Cases with the true `risk`. `strength` is the effect of the predictors, and `log_odds` sets the prevalence."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 12, count).round(1)
    ward = rng.choice(["north", "south", "east"], count)
    risk = expit(log_odds + strength * ((age - 60) / 9 + 0.8 * (ward == "east")))
    days = rng.integers(0, 365 * (last_year - first_year + 1), count)
    return pd.DataFrame(
        {
            "stay": 10_000 * first_year + np.arange(count),
            "person": 20_000 * first_year + rng.integers(0, 20 * count, count),
            "admitted": (pd.Timestamp(first_year, 1, 1) + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "age": age,
            "pressure": rng.normal(120, 20, count).round(),
            "ward": ward,
            "risk": risk.round(4),
            "died": (rng.random(count) < risk).astype(int),
        }
    )


def measurements_of(cases):
    """A long table with a pulse and a lactate for each case, in its first day."""
    rng = np.random.default_rng(0)
    parts = [
        cases[["stay"]].assign(
            signal=signal,
            hour=rng.uniform(0, 24, len(cases)).round(2),
            value=rng.normal(usual, usual / 5, len(cases)).round(1),
        )
        for signal, usual in {"pulse": 80, "lactate": 2}.items()
    ]
    return pd.concat(parts).sort_values(["stay", "hour"])


def study_keys():
    """The quickest study of `cases.csv`, which `cases_between(2010, 2019, ...)` has written."""
    return {
        "name": "small",
        "source": {
            "kind": "tables",
            "cases": "cases.csv",
            "id": "stay",
            "patient": "person",
            "time": "admitted",
            "outcome": "died",
            "predictors": ["age", "pressure", "ward"],
            "subgroups": ["ward"],
        },
        "eras": {"train": [2010, 2014], "validation": [2015, 2016], "test": [2017, 2019]},
        "algorithms": ["logistic_regression", "lightgbm"],
        "designs": {"forward": False},
        "budget": {"preset": "quick", "trials": 1, "seeds": 1},
        "analysis": {"resamples": 100, "shift": False, "updating": False},
    }


def predictions_of(designs, strengths, count, *, seed=0, seeds=1, prevalence=0.35):
    """Predictions for `compare`. `designs` gives the splits of each, and `strengths` each algorithm's separation.

    Each split has `count` cases. A subsample has those of its random split, and `forward_latest` the test era's.
    """
    rng = np.random.default_rng(seed)
    held_out = {}
    parts = []
    for design, splits in designs.items():
        for split in splits:
            case_id = count * len(held_out) + np.arange(count)
            outcome = rng.permutation(np.arange(count) < prevalence * count).astype(int)
            cases = pd.DataFrame({"case_id": case_id, "patient_id": case_id, "outcome": outcome})
            if design.startswith("subsample"):
                whole = design.partition("_of_")[2]
                cases = pd.concat([held_out[whole, part] for part in designs[whole]])
            elif (design, split) == ("forward_latest", "test"):
                cases = held_out["temporal", "test"]
            held_out[design, split] = cases
            size = 200 if design.startswith("subsample") else 700
            for algorithm, strength in strengths.items():
                for number in range(seeds):
                    risk = expit(strength * (cases["outcome"] - 0.5) + rng.normal(-0.6, 1, len(cases))).round(4)
                    fit = {"algorithm": algorithm, "design": design, "seed": number, "split": split}
                    parts.append(cases.assign(**fit, risk=risk, weight=1.0, returning=False, training_cases=size))
    return pd.concat(parts, ignore_index=True)
