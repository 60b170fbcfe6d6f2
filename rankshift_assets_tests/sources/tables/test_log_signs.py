"""Tables that are plainly logs of scores are refused until the study says so, and similar tables are not."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.sources.tables.score_logs import admissions, read_cohort, repeated

STAYS = admissions()
HOURLY = repeated(STAYS, 6, hours=1)


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (HOURLY, {"patient": "stay"}),
        (repeated(STAYS, 3, hours=24).assign(scored=lambda log: log["scored"].dt.date), {"patient": "stay"}),
        (repeated(STAYS, 4, hours=7 * 24), {"patient": "stay"}),
        (HOURLY, {}),
        (HOURLY.rename(columns={"stay": "PAT_ENC_CSN_ID"}).reset_index(names="row"), {"id": "row"}),
        (HOURLY.assign(risk=np.linspace(0.01, 0.5, len(HOURLY))), {"time": None}),
    ],
)
def test_repeated_scores_are_refused_until_the_encounter_is_named(tmp_path, log, options):
    with pytest.raises(InputError, match=r"repeated scores of one patient's encounter.*--encounter"):
        read_cohort(tmp_path, log, **options)
    encounter = "stay" if "stay" in log else "PAT_ENC_CSN_ID"
    cases = read_cohort(tmp_path, log, **options, encounter=encounter).cases
    assert (len(cases), cases["patient_id"].nunique()) == (len(log), len(STAYS))


@pytest.mark.parametrize("options", [{}, {"patient": "patient_id"}, {"patient": "patient_id", "time": None}])
def test_a_patients_separate_admissions_are_no_log(tmp_path, options):
    patients = np.random.default_rng(0).integers(200, size=len(STAYS))
    assert len(read_cohort(tmp_path, STAYS.assign(patient_id=patients), **options).cases) == len(STAYS)


def test_a_length_of_stay_is_no_identifier(tmp_path):
    busy = STAYS.assign(stay=STAYS.index % 15, scored=STAYS["scored"][0] + pd.to_timedelta(20 * STAYS.index, "min"))
    assert len(read_cohort(tmp_path, busy).cases) == len(STAYS)


def with_event_times(name, share_late, hours_late=3):
    """Most events follow their score by a day, and a share of them come before it."""
    is_late = np.random.default_rng(0).random(len(STAYS)) < share_late
    event_at = STAYS["scored"] + pd.to_timedelta(np.where(is_late, -hours_late, 24), "h")
    return STAYS.assign(**{name: event_at.where(STAYS["event"] == 1)})


@pytest.mark.parametrize(("name", "hours_late"), [("event_time", 3), ("Sepsis Onset", 0), ("deathtime", 40)])
def test_scores_at_or_after_the_event_are_refused_and_then_left_out(tmp_path, name, hours_late):
    log = with_event_times(name, 0.3, hours_late)
    with pytest.raises(InputError, match=f"column '{name}', row .* at or after the event.*--event-time"):
        read_cohort(tmp_path, log)
    cases = read_cohort(tmp_path, log, event_time=name).cases
    assert cases["outcome"].sum() == (log[name] > log["scored"]).sum()
    assert len(cases) == (~(log[name] <= log["scored"])).sum()


def test_other_times_are_no_sign_of_late_scores(tmp_path):
    table = with_event_times("event_time", 0).assign(
        admit_time=STAYS["scored"] - pd.Timedelta(hours=5),
        death_date=STAYS["scored"].dt.date.where(STAYS["event"] == 1),
    )
    assert len(read_cohort(tmp_path, table).cases) == len(STAYS)


@pytest.mark.parametrize(
    ("name", "versions"), [("model_version", [1.0, 2.0]), ("Version", ["v1", "v2"]), ("ModelName", ["old", "new"])]
)
def test_a_column_of_versions_is_refused_until_the_study_names_it(tmp_path, name, versions):
    log = STAYS.assign(**{name: np.repeat(versions, len(STAYS) // 2)})
    with pytest.raises(InputError, match=f"column '{name}'.*2 versions.*--version"):
        read_cohort(tmp_path, log)
    for options in ({"version": name}, {"subgroup": [name]}):
        assert len(read_cohort(tmp_path, log, **options).cases) == len(log)


def test_one_version_and_the_versions_of_other_things_pass(tmp_path):
    table = STAYS.assign(model_version=3, icd_version=9 + STAYS.index % 2, cardioversion=STAYS.index % 2)
    assert len(read_cohort(tmp_path, table).cases) == len(STAYS)
