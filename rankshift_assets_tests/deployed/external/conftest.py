"""One small study of a synthetic release, its exports, and the same stays as another hospital would give them."""

import pandas as pd
import pytest

from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.sources.mimic import items
from rankshift_assets_tests.deployed.small_study import SMALL
from rankshift_assets_tests.helpers import Local, write_study

BOUND = r"^[<>] ?(\d+(?:\.\d+)?)"
OWN_COLUMN = {"sql": "SELECT stay_id, first_careunit AS unit FROM icustays", "predictors": ["unit"]}
ALGORITHMS = [{"name": "lightgbm", "space": {"rounds": 30}}, {"name": "gru_d", "space": {"epochs": 1}}]


@pytest.fixture(scope="package")
def study(synthetic_release, tmp_path_factory):
    source = {"kind": "mimic-iv", "path": str(synthetic_release), "extra_columns": OWN_COLUMN}
    local = Local(write_study(tmp_path_factory.mktemp("study"), source=source, algorithms=ALGORITHMS, **SMALL))
    local.publish()
    return local


@pytest.fixture(scope="package")
def model(study, tmp_path_factory):
    """The folder of LightGBM, refitted on all eras."""
    folder = tmp_path_factory.mktemp("model")
    export(study.project, folder, "lightgbm")
    return folder


@pytest.fixture(scope="package")
def tested_model(study, tmp_path_factory):
    """The folder of the fit of GRU-D that the study tested."""
    folder = tmp_path_factory.mktemp("tested")
    export(study.project, folder, "gru_d", tested=True)
    return folder


@pytest.fixture(scope="package")
def cases(study):
    cohort = study.make("cohort").frame("cohort")
    static = study.make("static_predictors").frame("static_predictors")
    return cohort[["case_id", "patient_id", "outcome"]].merge(static)


@pytest.fixture(scope="package")
def measurements(study, synthetic_release):
    """The release's own rows under the model's names, with pandas alone. No window or limit is applied."""
    stays = study.make("cohort").frame("cohort")[["case_id", "patient_id", "intime"]]
    times = ["charttime", "storetime"]
    charted = pd.read_csv(synthetic_release / "icu/chartevents.csv.gz", parse_dates=times, dtype={"value": str})
    labs = pd.read_csv(synthetic_release / "hosp/labevents.csv.gz", parse_dates=times, dtype={"value": str})
    rows = pd.concat(
        [
            charted.merge(stays, left_on="stay_id", right_on="case_id"),
            labs.merge(stays, left_on="subject_id", right_on="patient_id"),
        ],
        ignore_index=True,
    )
    names = {itemid: item.name for item in (*items.VITALS, *items.LABS) for itemid in item.itemids}
    bound = rows["value"].str.extract(BOUND)[0].fillna(rows["comments"].str.extract(BOUND)[0]).astype(float)
    table = pd.DataFrame(
        {
            "case_id": rows["case_id"],
            "hour": (rows["charttime"] - rows["intime"]).dt.total_seconds() / 3600,
            "signal": rows["itemid"].map(names),
            "value": rows["valuenum"].fillna(bound).mask(rows["value"] == "No Response-ETT", 0),
        }
    )
    was_reported_late = rows["storetime"] >= rows["intime"] + pd.Timedelta(hours=24)
    return table[table["signal"].notna() & ~was_reported_late]
