"""Small logs of scores, and the cohort that a validation reads from them."""

import duckdb
import numpy as np
import pandas as pd
from scipy.special import expit

from rankshift_assets.config.loading import validated
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets.sources.checksums import Checksums
from rankshift_assets.sources.interface import ReadContext

START = pd.Timestamp("2023-01-01")


def admissions(count=600, seed=0):
    """One score for each admission, about three a day."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-2, 1, count)).round(4)
    scored = START + pd.to_timedelta(np.sort(rng.integers(count * 480, size=count)), "min")
    return pd.DataFrame({"stay": 770_001 + np.arange(count), "scored": scored, "risk": risk}).assign(
        event=(rng.random(count) < risk).astype(int)
    )


def repeated(stays, times, hours):
    """Each admission scored several times, with its outcome in every row."""
    rows = stays.loc[stays.index.repeat(times)].reset_index(drop=True)
    return rows.assign(scored=rows["scored"] + pd.to_timedelta(rows.index % times * hours, "h"))


def study_and_context(folder, table, source=None, **options):
    table.to_csv(folder / "log.csv", index=False)
    outcome = {} if "event_time" in options else {"outcome": "event"}
    model = {} if "score" in options else {"risk": "risk"}
    keys = validation_study(folder / "log.csv", name="log", **({"time": "scored"} | outcome | model | options))
    keys["source"] |= source or {}
    study = validated(keys, folder)
    return study, ReadContext(study.source.find_release(Checksums(folder / "checksums")), duckdb.connect)


def read_cohort(folder, table, source=None, **options):
    study, context = study_and_context(folder, table, source, **options)
    return study.readers(context.release).cohort.read(context)
