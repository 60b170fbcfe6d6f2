"""The manual's OMOP study avoids each trap that it lists."""

import re

import pandas as pd
import pytest
import sqlalchemy as sa
import yaml

from rankshift_assets_tests.helpers import ROOT, Local

STUDY = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.S)[-1])
BIG = -(2**62) - 1


def table(columns, *rows):
    frame = pd.DataFrame(rows, columns=columns.split())
    for name in frame.filter(regex="_datetime$"):
        frame[name] = pd.to_datetime(frame[name])
        frame[name.removesuffix("time")] = frame[name].dt.date
    return frame


TABLES = {
    "person": table("person_id gender_concept_id year_of_birth", (BIG, 8507, 1950), (BIG - 1, 8532, 1960)),
    "visit_occurrence": table(
        "visit_occurrence_id person_id visit_concept_id visit_start_datetime visit_end_datetime",
        (1, BIG, 9201, "2016-01-01 10:00", "2016-01-05 10:00"),
        (2, BIG, 8870, "2017-01-01 10:00", "2017-01-05 10:00"),
        (3, BIG - 1, 9201, "2016-01-01 00:00", "2016-01-05 10:00"),  # No time of day.
        (4, BIG - 1, 9201, "2016-02-01 10:00", "2016-02-02 09:00"),  # Gone before the prediction.
        (5, BIG - 1, 9202, "2016-03-01 10:00", "2016-03-05 10:00"),  # An outpatient.
        (6, BIG - 1, 9201, "2019-03-01 10:00", "2019-03-05 10:00"),  # No longer observed.
    ),
    "death": table("person_id death_datetime", (BIG, "2017-01-05 00:00")),
    "observation_period": table(
        "person_id observation_period_start_datetime observation_period_end_datetime",
        *((person, "2015-01-01", "2018-01-01") for person in (BIG, BIG - 1)),
    ),
    "condition_occurrence": table(
        "person_id visit_occurrence_id condition_concept_id", (BIG, 1, 11), (BIG, 1, 0), (BIG, 2, 12)
    ),
    "measurement": table(
        "person_id measurement_concept_id unit_concept_id value_as_number measurement_datetime",
        (BIG, 7, 1, 1.0, "2017-01-01 12:00"),
        (BIG, 7, 2, 88.0, "2017-01-01 00:00"),
        (BIG, 7, 1, 9.0, "2017-01-02 00:00"),  # It may be from after the prediction.
        (BIG, 0, 1, 5.0, "2017-01-01 12:00"),
    ),
}


def over_files(folder, paths, **changes):
    source = {key: value for key, value in STUDY["source"].items() if key != "database"} | {"tables": paths} | changes
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY | {"source": source}))
    return Local(folder / "study.yaml")


def assert_right(local):
    assert local.make("cohort").frame("cohort")[["case_id", "outcome"]].to_numpy().tolist() == [[1, 0], [2, 1]]
    features = local.features()
    assert features[["age", "earlier_conditions"]].to_numpy().tolist() == [[66, 0], [67, 1]]
    assert features.filter(like="_max").loc[2].to_dict() == {"7 in 1_max": 1, "7 in 2_max": 88}


def test_over_files(tmp_path):
    for name, rows in TABLES.items():
        rows.rename(columns=str.upper).to_csv(tmp_path / f"{name}.csv", index=False)
    assert_right(over_files(tmp_path, {name: f"{name}.csv" for name in TABLES}))


def test_on_postgresql(tmp_path, postgresql, monkeypatch):
    for name, rows in TABLES.items():
        rows.to_sql(name, sa.create_engine(postgresql, poolclass=sa.NullPool), index=False)
    monkeypatch.setenv("OMOP_DB", postgresql)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(STUDY))
    assert_right(Local(tmp_path / "study.yaml"))


@pytest.mark.slow
def test_the_mimic_demo_has_the_deaths_of_its_own_admissions(real_data, tmp_path):
    paths = {path.name.partition(".")[0]: str(path) for path in real_data.glob("omop-mimic-demo/*.csv.gz")}
    rows = pd.read_parquet(over_files(tmp_path, paths, measurements=None).graph.release.files["cases"].path)
    (file,) = real_data.glob("mimic-iv-clinical*/**/admissions.csv.gz")
    stays = pd.read_csv(file, parse_dates=["admittime", "dischtime"])
    stays = stays[stays["dischtime"] - stays["admittime"] > pd.Timedelta(hours=24)]
    assert rows["died"].sum() == pytest.approx(stays["hospital_expire_flag"].sum(), abs=1)
    assert len(rows) == pytest.approx(len(stays), rel=0.1)
