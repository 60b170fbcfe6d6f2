"""A made-up cohort for the tests of designs."""

import numpy as np
import pandas as pd


def cohort(seed=0, cases=2000, patients=1200):
    """Return cases of 2010 to 2019 with a rising prevalence. All the cases of a patient lie in one year."""
    rng = np.random.default_rng(seed)
    patient = rng.integers(patients, size=cases)
    time = 2010 + patient % 10
    era = np.select([time < 2016, time < 2018], ["train", "validation"], "test")
    outcome = (rng.random(cases) < 0.1 + 0.01 * (time - 2010)).astype(int)
    columns = {"patient_id": patient, "outcome": outcome, "time": time, "era": era}
    return pd.DataFrame({"case_id": range(cases), **columns, "weight": 1.0, "returning": False})
