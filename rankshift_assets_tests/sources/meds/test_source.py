"""MEDS gives what the same data give as tables, and nothing from after the prediction time."""

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import yaml

from rankshift_assets.cli.meds import predictions as write_predictions
from rankshift_assets.errors import InputError
from rankshift_assets.sources.kinds import starter
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study
from rankshift_assets_tests.sources.meds.builder import study, write_meds

BIG = 2**62 + 1
NOON = pd.Timestamp("2012-06-01 12:00")
HOUR = pd.Timedelta(hours=1)


def two_subjects(folder, subject="subject_id", shift=0):
    noon = NOON + pd.DateOffset(years=shift)
    later = NOON + pd.DateOffset(years=shift + 6)
    rows = [
        (BIG, None, "GENDER//F", None, None),
        (BIG, None, "blood", None, "AB"),
        (BIG, noon - pd.Timedelta(days=365.25 * 40), "MEDS_BIRTH", None, None),
        (BIG, noon - 5 * HOUR, "pH", 6.9, None),
        (BIG, noon - 2 * HOUR, "pH", 7.4, None),
        (BIG, noon - HOUR, "intubated", None, None),
        (BIG, noon, "pH", 7.1, None),
        (BIG, noon, "MEDS_DEATH", None, None),
        (BIG, noon + HOUR / 3600, "pH", 6.5, None),
        (BIG, noon + HOUR, "DIAGNOSIS//sepsis", None, None),
        (BIG + 1, later, "pH", 7.3, None),
        (BIG + 1, later, "a newer test", 1, None),
    ]
    events = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value", "text_value"])
    labels = pd.DataFrame(
        {"subject_id": [BIG, BIG + 1], "prediction_time": [noon, later], "boolean_value": [True, False]}
    )
    write_meds(folder, events, labels, subject)


@pytest.mark.parametrize("subject", ["subject_id", "patient_id"])
def test_features_by_hand(tmp_path, subject):
    two_subjects(tmp_path, subject)
    local = study(tmp_path)
    of_ph = {"pH_first": 7.4, "pH_last": 7.1, "pH_min": 7.1, "pH_max": 7.4, "pH_mean": 7.25, "pH_measured": 1}
    static = {"age_at_prediction": 40, "GENDER//F": 1, "blood": "AB", "intubated_seen": 1}
    assert local.features().loc[1].to_dict() == static | of_ph
    assert local.make("cohort").frame("cohort")["patient_id"].to_list() == [BIG, BIG + 1]


def test_shifted_dates_give_features_but_no_study_until_a_side_table_dates_them(tmp_path):
    two_subjects(tmp_path, shift=130)
    assert len(study(tmp_path).features()) == 2
    with pytest.raises(InputError, match=r"not calendar time.*'calendar'"):
        study(tmp_path).project.preflight()
    pd.DataFrame({"subject_id": [BIG + 1, BIG], "year": [2011, 2019]}).to_csv(tmp_path / "years.csv")
    local = study(tmp_path, calendar={"path": "years.csv", "time": "year"})
    assert local.make("cohort").frame("cohort")["era"].to_list() == ["test", "train"]
    assert "a newer test_max" in local.features()


@pytest.mark.slow
def test_a_whole_study_from_init_to_meds_evaluation(tmp_path):
    cases = made_up_cases()
    time = pd.to_datetime(cases["year"].astype(str), format="%Y") + pd.to_timedelta(cases.index % 300, "D")
    events = pd.DataFrame({"subject_id": cases["id"], "time": time, "code": "age", "numeric_value": cases["age"]})
    labels = pd.DataFrame({"subject_id": cases["id"], "prediction_time": time, "boolean_value": cases["died"] == 1})
    write_meds(tmp_path, events, labels)
    proposed = yaml.safe_load(starter(tmp_path / "meds"))
    published = study(tmp_path, proposed["eras"], **proposed["source"]).publish()
    write_predictions(published, tmp_path / "scored")
    # Each algorithm also has two further random splits and three subsamples.
    assert len(list((tmp_path / "scored").iterdir())) == 2 * (2 * 2 + 2 + 3)
    scored = pyarrow.parquet.read_table(tmp_path / "scored/lightgbm-temporal-seed0.parquet").to_pandas()
    assert len(scored.merge(labels)) == len(scored) == (time >= proposed["eras"]["test"][0]).sum()
    assert scored["predicted_boolean_probability"].corr(scored["boolean_value"]) > 0.2


@pytest.mark.slow
def test_the_2012_challenge_gives_the_features_of_its_tables(real_data, tmp_path):
    cases = pd.read_csv(real_data / "physionet-2012/cases.csv.gz", nrows=1500).assign(year=2010)
    rows = pd.read_csv(real_data / "physionet-2012/measurements.csv.gz", nrows=600_000, keep_default_na=False)
    rows = rows[rows["hour"] < 48].assign(hour=lambda rows: (rows["hour"] * 60).round() / 60)
    rows.to_csv(tmp_path / "long.csv")
    long = {"path": "long.csv", "signal": "variable", "value": "value", "hour": "hour", "window_hours": 48}
    tables = Local(
        write_study(tmp_path, cases, {"id": "record_id", "predictors": ["age", "sex"], "measurements": long})
    )
    expected = tables.features()
    hourly = np.load(tables.make("hourly_features").path / "hourly.npy")

    time = NOON + pd.to_timedelta((rows["hour"] * 60).round(), "min")
    timed = pd.DataFrame(
        {"subject_id": rows["record_id"], "time": time, "code": rows["variable"], "numeric_value": rows["value"]}
    )
    age = pd.DataFrame({"subject_id": cases["record_id"], "code": "age", "numeric_value": cases["age"]})
    sex = pd.DataFrame({"subject_id": cases["record_id"], "code": "sex", "text_value": cases["sex"]})
    labels = pd.DataFrame(
        {"subject_id": cases["record_id"], "prediction_time": NOON + 48 * HOUR, "boolean_value": cases["died"] == 1}
    )
    write_meds(tmp_path, pd.concat([age, sex, timed]), labels)
    local = study(tmp_path, window_hours=48)
    pd.testing.assert_frame_equal(local.features().set_axis(expected.index), expected, check_exact=True)
    np.testing.assert_array_equal(np.load(local.make("hourly_features").path / "hourly.npy"), hourly)


@pytest.mark.slow
def test_the_open_demo_gives_features_for_its_labels(real_data, tmp_path):
    (tmp_path / "study.yaml").write_text(starter(real_data / "mimic-iv-demo-meds"))
    local = Local(tmp_path / "study.yaml")
    assert (len(local.features()), local.make("cohort").result.positives) == (74, 9)
    assert local.features()["LAB//220045//bpm_mean"].between(40, 160).all()
    assert {"GENDER//F", "LAB//220179//mmHg_mean", "LAB//223761//°F_mean", "LAB//50813//mmol/L_mean"} < {
        *local.features()
    }


def of_subjects(folder, rows, subjects=12, noon=NOON):
    """Every subject has a pulse in the window. `rows` holds subject, time, code and number."""
    rows = [*((subject, noon - HOUR, "pulse", 70) for subject in range(subjects)), *rows]
    events = pd.DataFrame(rows, columns=["subject_id", "time", "code", "numeric_value"])
    labels = pd.DataFrame({"subject_id": range(subjects), "prediction_time": noon, "boolean_value": False})
    write_meds(folder, events, labels.assign(boolean_value=labels.index == 0))
    return events, labels


def test_birth_and_death_may_begin_a_code(tmp_path):
    born = NOON - pd.Timedelta(days=365.25 * 40)
    of_subjects(tmp_path, [(0, born, "MEDS_BIRTH//HOME", None), (0, NOON, "MEDS_DEATH//HOSPITAL", None)])
    features = study(tmp_path).features()
    assert features.filter(like="MEDS").columns.empty
    assert features.loc[1, "age_at_prediction"] == 40


def test_rows_that_lost_their_time_are_left_out_and_counted(tmp_path):
    lost = [(0, None, "pulse", 0), (1, None, "lactate", 2), (1, None, "lactate", 9), (2, None, "height", 170)]
    of_subjects(tmp_path, [*lost, (3, None, "shock", None), (4, NOON + HOUR, "shock", None)])
    local = study(tmp_path)
    assert [name for name in local.features() if not name.startswith("pulse_")] == ["height"]
    assert local.features()["pulse_min"].min() == 70
    assert local.make("static_predictors").problems["events_have_times"][0].startswith("4 rows have no time")


def test_a_code_with_no_time_of_day_counts_at_the_days_end(tmp_path):
    today = NOON.normalize()
    days = [(0, today, "weight", 99), (0, today - 24 * HOUR, "weight", 80), (1, today, "DIAGNOSIS//shock", None)]
    of_subjects(tmp_path, days)
    features = study(tmp_path, window_hours=24).features()
    assert features.loc[1, "weight_max"] == 80
    assert "DIAGNOSIS//shock_seen" not in features


def test_a_modifier_makes_another_code(tmp_path):
    events, labels = of_subjects(tmp_path, [(0, NOON, "creatinine", 1.5), (1, NOON, "creatinine", 130)])
    write_meds(tmp_path, events.assign(unit=events["numeric_value"].map({1.5: "mg/dL", 130: "umol/L"})), labels)
    (tmp_path / "meds/metadata/dataset.json").write_text('{"code_modifier_columns": ["unit"]}')
    highest = study(tmp_path, codes=["creatinine", "pulse"]).features().filter(like="_max").max()
    assert highest.to_dict() == {"creatinine//mg/dL_max": 1.5, "creatinine//umol/L_max": 130, "pulse_max": 70}


def test_labels_of_subjects_in_no_shard_are_refused(tmp_path):
    events, labels = of_subjects(tmp_path, [])
    write_meds(tmp_path, events[events["subject_id"] < 7], labels)
    with pytest.raises(InputError, match="5 of 12 labels are of subjects that are in no shard"):
        study(tmp_path).features()


def test_a_code_that_every_case_has_alike_gives_way(tmp_path):
    rows = [(subject, NOON, f"rail {number}", None) for subject in range(12) for number in range(5)]
    rows += [(subject, NOON, f"lab {number}", subject) for subject in range(8) for number in range(4)]
    of_subjects(tmp_path, [*rows, (0, None, "GENDER//F", None)])
    chosen = {name.split("_")[0] for name in study(tmp_path, max_codes=5).features()}
    assert chosen == {"GENDER//F", "lab 0", "lab 1", "lab 2", "lab 3"}


def test_init_keeps_tasks_apart_whose_names_have_slashes(tmp_path):
    _, labels = of_subjects(tmp_path, [])
    for shard in ("mortality/icu/24h/train/0", "mortality/icu/24h/held_out/0", "mortality/icu/48h/0"):
        file = tmp_path / f"meds/labels/{shard}.parquet"
        file.parent.mkdir(parents=True)
        labels.assign(subject_id=labels["subject_id"] + 50 * ("train" in shard)).to_parquet(file)
    (tmp_path / "meds/tasks/death.parquet").unlink()
    proposed = starter(tmp_path / "meds")
    assert yaml.safe_load(proposed)["source"]["labels"].endswith("labels/mortality/icu/24h")
    assert "labels/mortality/icu/48h" in proposed


@pytest.mark.parametrize("keys", [{}, {"codes": ["pulse", "a rare disease"]}])
def test_a_code_that_one_subject_has_in_many_cases_is_not_chosen(tmp_path, keys):
    events, labels = of_subjects(tmp_path, [(0, None, "a rare disease", None)])
    again = labels.iloc[[0] * 12].assign(prediction_time=[NOON + (1 + hour) * HOUR for hour in range(12)])
    write_meds(tmp_path, events, pd.concat([labels, again], ignore_index=True))
    assert "a rare disease" not in study(tmp_path, **keys).features()


def test_a_code_in_two_units_is_refused_until_it_is_vouched_for(tmp_path):
    times = pd.Series(pd.date_range(NOON, periods=200))
    values = np.random.default_rng(0).normal(13, 1.5, 200) * np.repeat([1, 10], 100)
    labels = pd.DataFrame({"subject_id": range(200), "prediction_time": times, "boolean_value": [True, False] * 100})
    events = pd.DataFrame({"subject_id": range(200), "time": times, "code": "hb", "numeric_value": values})
    write_meds(tmp_path, events, labels)
    with pytest.raises(InputError, match=rf"'hb' steps from .* around {times[100]:%Y-%m-%d}"):
        study(tmp_path).features()
    np.testing.assert_allclose(study(tmp_path, same_unit=["hb"]).features()["hb_last"], values, rtol=1e-6)
