"""What `init` proposes for a table."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.kinds import starter
from rankshift_assets_tests.helpers import Local, made_up_cases, patient_ids_in

CASES = made_up_cases(600)


def confirmed(folder, path):
    """The study, once every predictor that is offered has been taken."""
    (folder / "study.yaml").write_text(starter(path).replace("# - ", "- "))
    return Local(folder / "study.yaml")


@pytest.mark.slow
@pytest.mark.parametrize(
    "cases",
    [
        CASES.assign(year=pd.Timestamp("2020-03-01") + pd.to_timedelta(np.arange(600) % 51, "D")),
        CASES.assign(died=CASES["died"].map({0: "Home", 1: "Expired"})).rename(columns={"died": "left to"}),
        CASES.assign(smoker=np.arange(600) % 2, name=[f"n{at}" for at in range(600)], dod=CASES["died"] * 7),
        CASES.assign(note=["", "a;b;c;d;e;f;g;h;i;j;k;l"] * 300, bp=[f"{at}/80" for at in range(600)]),
    ],
)
def test_the_proposed_study_can_run(tmp_path, cases):
    cases.to_csv(tmp_path / "cases.csv", index=False)
    local = confirmed(tmp_path, tmp_path / "cases.csv")
    assert local.make("cohort").result.positives == CASES["died"].sum()
    assert local.project.preflight()
    assert {"age", "pressure", "ward"} <= set(local.features()) <= {"age", "pressure", "ward", "smoker", "note"}
    assert not patient_ids_in((tmp_path / "study.yaml").read_text())


def test_a_table_with_no_header_is_refused(tmp_path):
    CASES.to_csv(tmp_path / "cases.csv", index=False, header=False)
    with pytest.raises(InputError, match="no row of column names"):
        starter(tmp_path / "cases.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "outcome", "time"),
    [
        ("nhanes/nhanes", ["status", "time"], "year"),
        ("fars/fars", ["injury"], "year"),
        ("ist/ist", ["DIED"], "rand_month"),
    ],
)
def test_real_tables(real_data, tmp_path, file, outcome, time):
    source = confirmed(tmp_path, real_data / f"{file}.csv.gz").project.study.source
    assert (source.outcome_definition.columns, source.time) == (outcome, time)
    assert len(source.predictors) >= 5
