"""The five outcomes: on invented patients, and on the open demo against queries of their own."""

import sqlite3

import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.outcomes import DEFAULT, OUTCOMES
from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.mimic.builder import cohort, removed

OTHERS = [name for name in OUTCOMES if name != DEFAULT]
UNTIMED = "Death flag and time of death agree"


def outcomes(local):
    return cohort(local)["outcome"].to_dict()


def returns(mimic, n, begins, ends):
    stay = {"stay_id": 900 + n, "intime": mimic.at(n, begins), "outtime": mimic.at(n, ends)}
    mimic.rows["icu/icustays"].append({"subject_id": n, "hadm_id": 100 + n} | stay)


def test_death_in_the_icu(mimic):
    mimic.patient(1).patient(2, died_at=70, ends=70).patient(3, died_at=72, ends=72).patient(4, died_at=73, ends=73)
    mimic.patient(5, died_at=150, ends=150).patient(6, hospital_expire_flag=1)
    returns(mimic, 5, 100, 151)
    local = mimic.run(outcome="icu_death")
    assert (outcomes(local), removed(local)[1:]) == ({1: 0, 2: 1, 3: 1, 4: 0, 5: 0}, [(UNTIMED, 1)])


def test_death_in_30_days(mimic):
    """All enter the ICU on 1 March and, unless said, leave the hospital on the 9th."""
    mimic.patient(1).patient(2, dod="2150-03-31").patient(3, dod="2150-04-01").patient(4, dod="2150-03-09")
    mimic.patient(5, died_at=100, ends=100).patient(6, died_at=24 * 40, ends=24 * 40, dod="2150-04-10")
    mimic.patient(7).admit(7, 50, begins=400, ends=500, died_at=500, in_icu=None)
    mimic.patient(8, dod="2150-03-05")
    mimic.patient(9, dod="2150-03-20").admit(9, 50, begins=2000, ends=2100, in_icu=None)
    # An organ donor's second admission does not undo the death.
    mimic.patient(10, died_at=70, ends=70, dod="2150-03-04").admit(10, 50, begins=71, ends=120, in_icu=None)
    local = mimic.run(outcome="death_30d")
    assert outcomes(local) == {1: 0, 2: 1, 3: 0, 4: 1, 5: 1, 6: 0, 7: 1, 10: 1}
    assert removed(local) == [("Not in hospital after the registered date of death", 2)]


def test_a_long_stay(mimic):
    mimic.patient(1).patient(2, in_icu=(0, 168)).patient(3, in_icu=(0, 168 + 1 / 60))
    mimic.patient(4, in_icu=(0, 100), died_at=100, ends=100).patient(5, in_icu=(0, 170), died_at=167, ends=167)
    mimic.patient(6, in_icu=(0, 180), died_at=180, ends=180).patient(7, died_at=100, ends=100)
    local = mimic.run(outcome="long_stay")
    assert outcomes(local) == {1: 0, 2: 0, 3: 1, 6: 1, 7: 0}
    assert removed(local) == [("Did not die in the ICU within 7 days", 2)]
    assert outcomes(mimic.open(outcome="long_stay", long_stay_days=3)) == {1: 0, 2: 1, 3: 1, 4: 1, 5: 1, 6: 1, 7: 0}


def test_a_return_to_the_icu(mimic):
    mimic.patient(1).patient(2).patient(3, died_at=200).patient(4, died_at=70, ends=70).patient(5, ends=71.9)
    mimic.patient(6, died_at=200).patient(7).patient(8).admit(8, 50, begins=300, ends=500, in_icu=(300, 400))
    for n, begins in ((2, 100), (3, 100), (7, 72)):
        returns(mimic, n, begins, 150)
    local = mimic.run(outcome="icu_readmission")
    assert outcomes(local) == {1: 0, 2: 1, 3: 1, 8: 0}
    assert removed(local)[1:] == [
        ("Left the ICU alive", 1),
        ("Stayed in hospital after leaving the ICU", 2),
        ("Did not die in hospital without a return to the ICU", 1),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("outcome", OTHERS)
def test_twins_until_the_window_ends_have_the_same_predictors(mimic, outcome):
    mimic.patient(1).patient(2, in_icu=(0, 400), ends=600, died_at=600, dod="2150-03-26")
    returns(mimic, 2, 450, 600)
    for n in (1, 2):
        mimic.admit(n, 50, begins=-900, ends=-800, in_icu=None)
        mimic.code(n, 10, "I509", extra=50).chart(n, "heart_rate", 3, 80).lab(n, "sodium", 5, 140)
    mimic.code(2, 10, "C780").chart(2, "heart_rate", 24, 160).lab(2, "lactate", 23, 9, stored=25)
    mimic.chart(2, "admission_weight", 26, 70).chart(2, "spo2", 20, 80, stored=30)
    mimic.rows["hosp/services"][1] |= {"transfertime": mimic.at(2, 25), "curr_service": "CSURG"}
    local = mimic.run(outcome=outcome)
    features = local.features()
    pd.testing.assert_series_equal(features.loc[201], features.loc[202], check_names=False)
    assert features.loc[202, ["heart_failure", "heart_rate_max", "sodium_last"]].to_list() == [1, 80, 140]
    scores = local.make("reference_scores").frame("reference_scores")
    assert scores["saps_ii"].nunique() == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outcome": "sepsis"}, "source.outcome: .*'icu_readmission'"),
        ({"outcome": "icu_death", "comorbidities": "this-admission"}, "would leak icu_death.*remove the key"),
        ({"outcome": "long_stay", "min_stay_hours": 168}, "every stay of 168 hours .* raise 'long_stay_days'"),
        ({"outcome": "long_stay", "long_stay_days": 2, "window_hours": 48}, "every stay of 48 hours"),
        ({"outcome": "death_30d", "window_hours": 720}, "would have lived for 30 days"),
        ({"long_stay_days": 3}, "needs 'outcome: long_stay'"),
    ],
)
def test_keys_that_do_not_fit_the_outcome(mimic, keys, message):
    with pytest.raises(InputError, match=message):
        mimic.open(**keys)


@pytest.mark.parametrize("outcome", ["long_stay", "icu_readmission"])
def test_every_rule_is_in_the_methods_text(mimic, outcome):
    local = mimic.patient(1).run(outcome=outcome, include={"Older": "age >= 60"})
    account = local.project.study.source.describe(local.graph.release)
    steps = [row.step for row in local.make("cohort").result.attrition]
    assert "; ".join(steps[1:]) in account.description.replace(" (age >= 60)", "")
    assert "Older (age >= 60)" in account.description
    assert "{" not in account.description + "".join(account.caveats)


# For SQLite, from other columns where the files have them: `los`, `discharge_location`, and the table of transfers.
FIRST_STAYS = """
    CREATE VIEW firsts AS
    SELECT *, discharge_location IS 'DIED' AS died, (
        SELECT count(*) FROM transfers AS t
        WHERE t.hadm_id = i.hadm_id AND t.intime >= i.outtime AND t.intime < dischtime AND t.eventtype = 'transfer'
    ) AS later_moves
    FROM icustays AS i JOIN admissions USING (subject_id, hadm_id) JOIN patients USING (subject_id)
    WHERE intime = (SELECT min(intime) FROM icustays WHERE subject_id = i.subject_id)
        AND 24 * los >= {hours} AND 24 * (julianday(dischtime) - julianday(intime)) >= {hours}
        AND ({any_year} OR substr(intime, 1, 4) = CAST(anchor_year AS TEXT))
"""
ON_THE_DEMO = {
    "hospital_death": "SELECT stay_id, died FROM firsts",
    "icu_death": "SELECT stay_id, died AND later_moves = 0 FROM firsts",
    "death_30d": "SELECT stay_id, dod IS NOT NULL AND dod <= date(intime, '+30 days') FROM firsts",
    "long_stay": "SELECT stay_id, los > 7 FROM firsts WHERE los > 7 OR later_moves OR NOT died",
    "icu_readmission": """
        SELECT stay_id, stays > 1 FROM firsts
        JOIN (SELECT hadm_id, count(*) AS stays FROM icustays GROUP BY hadm_id) USING (hadm_id)
        WHERE later_moves AND (stays > 1 OR NOT died)
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("widest", [False, True])
def test_the_open_demo_against_a_query_written_apart(real_data, tmp_path, outcome, widest):
    demo = real_data / "mimic-iv-clinical-database-demo-2.2"
    database = sqlite3.connect(":memory:")
    for table in ("hosp/patients", "hosp/admissions", "hosp/transfers", "icu/icustays"):
        pd.read_csv(demo / f"{table}.csv.gz").to_sql(table.split("/")[1], database)
    database.execute(FIRST_STAYS.format(hours=1 if widest else 30, any_year=widest))
    expected = dict(database.execute(ON_THE_DEMO[outcome]))
    database.close()
    source = {"kind": "mimic-iv", "path": str(demo), "outcome": outcome}
    eras = None
    if widest:
        source |= {"era_rule": "interval", "min_stay_hours": 0, "window_hours": 1}
        eras = {"train": [2000, 2040], "validation": [2041, 2042], "test": [2043, 2044]}
    cases = cohort(Local(write_study(tmp_path, source=source, eras=eras, algorithms=None)))
    assert cases.set_index("case_id")["outcome"].to_dict() == expected
    assert set(expected.values()) == {0, 1}
