import functools

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from rankshift_assets.engine.results import frame_of
from rankshift_assets.engine.step import ancestry
from rankshift_assets.errors import InputError
from rankshift_assets.sources.mimic.outcomes import OUTCOMES
from rankshift_assets.sources.synthetic import admissions
from rankshift_assets.sources.synthetic.admissions import with_courses
from rankshift_assets.sources.synthetic.patients import draw_patients
from rankshift_assets.sources.synthetic.release import COLUMNS, write_release
from rankshift_assets_tests.helpers import Local, write_study


@pytest.mark.slow
def test_the_real_reader_finds_every_rule_and_fault_in_it(synthetic_release, tmp_path):
    local = Local(write_study(tmp_path, source={"kind": "mimic-iv", "path": str(synthetic_release)}))
    assert (local.graph.release.label, local.graph.release.synthetic) == ("3.1 (synthetic)", True)
    assert local.graph.report.published_study is None
    assert (frame_of(local.make("cohort").result.attrition)["cases"].diff()[1:-1] < 0).all()
    assert {row.reason for row in local.make("measurements").result.rejected} >= {
        "a bound (kept, as its number)",
        "no number",
        "outside the limits",
    }
    features = local.features()
    cohort = local.make("cohort").frame("cohort").set_index("case_id")
    assert features.shape[1] == 260
    assert features.notna().any().all()
    assert cohort["time"].nunique() == 5
    assert features["lactate_ordered"].groupby(cohort["outcome"]).mean().is_monotonic_increasing
    assert set(pd.read_csv(synthetic_release / "hosp/diagnoses_icd.csv.gz")["icd_version"]) == {9, 10}


@pytest.mark.slow
def test_features_and_scores_do_not_depend_on_the_number_of_cores(synthetic_release, tmp_path):
    study = write_study(tmp_path, source={"kind": "mimic-iv", "path": str(synthetic_release)})
    tables = []
    for threads in (1, 4):
        local = Local(study, tmp_path / str(threads))
        for step in ancestry([local.graph.data.summary, local.graph.data.reference_scores]):
            local.store.make(step, "test", functools.partial(duckdb.connect, config={"threads": threads}))
        tables.append(local.features().reset_index().merge(local.make("reference_scores").frame("reference_scores")))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_its_columns_are_those_of_the_real_files(real_data):
    for table, columns in COLUMNS.items():
        real = pd.read_csv(real_data / "mimic-iv-clinical-database-demo-2.2" / f"{table}.csv.gz", nrows=0)
        assert list(real.columns) == columns.split()


@pytest.mark.parametrize(("shift", "rises", "changes"), [("none", 0, 0), ("prevalence", 1, 0), ("concept", 1, 1)])
def test_the_planted_shift(shift, rises, changes):
    patients = draw_patients(np.random.default_rng(0), 200_000, shift)
    organs = np.column_stack(list(patients.organs.values()))
    eras = [patients.group == 0, patients.group == 4]
    early, late = (LogisticRegression().fit(organs[era], patients.died[era]).coef_ for era in eras)
    assert (patients.died[eras[1]].mean() - patients.died[eras[0]].mean() > 0.015) == rises
    assert (np.abs(late - early).max() > 0.2) == changes


def test_a_seed_gives_the_same_bytes_and_no_other_folder_is_overwritten(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_release(tmp_path / name, 20, seed=seed)
    a, b, c = ((tmp_path / name / "SHA256SUMS.txt").read_text() for name in "abc")
    assert a == b != c
    with pytest.raises(InputError, match="something other than a synthetic release"):
        write_release(tmp_path, 20)


@pytest.mark.slow
def test_it_carries_every_outcome_with_something_to_learn(synthetic_release, tmp_path):
    source = {"kind": "mimic-iv", "path": str(synthetic_release)}
    features = Local(write_study(tmp_path, source=source)).features()
    known = features[["age", "heart_rate_mean", "respiratory_rate_mean", "creatinine_max", "gcs_motor_mean"]]
    known = ((known - known.mean()) / known.std()).fillna(0)
    for outcome in OUTCOMES:
        cases = Local(write_study(tmp_path, source=source | {"outcome": outcome})).make("cohort").frame("cohort")
        assert cases.groupby("era")["outcome"].mean().between(0.03, 0.4).all()
        aurocs = cross_val_score(LogisticRegression(), known.loc[cases["case_id"]], cases["outcome"], scoring="roc_auc")
        assert aurocs.mean() > 0.6


@pytest.mark.slow
def test_the_course_of_a_stay_moves_neither_the_default_cohort_nor_its_predictors(tmp_path, monkeypatch):
    def made(name):
        write_release(tmp_path / name / "release", 150)
        local = Local(write_study(tmp_path / name, source={"kind": "mimic-iv", "path": "release"}))
        stays = pd.read_csv(tmp_path / name / "release/icu/icustays.csv.gz")
        return local.make("cohort").frame("cohort").merge(local.features(), on="case_id"), stays["los"].sum()

    first, days = made("first")
    monkeypatch.setattr(admissions, "with_courses", lambda _, *rest: with_courses(np.random.default_rng(1), *rest))
    second, other_days = made("second")
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert days != other_days


def test_results_are_stored_after_their_draw_and_some_after_the_window(tmp_path):
    write_release(tmp_path / "release", 150)
    labs = pd.read_csv(tmp_path / "release/hosp/labevents.csv.gz")
    assert (labs["storetime"] >= labs["charttime"]).all()
    local = Local(write_study(tmp_path, source={"kind": "mimic-iv", "path": "release"}))
    measured = local.make("measurements").result
    counts = local.make("static_predictors").result.counts
    late = sum(row.rows for row in measured.rejected if row.reason == "stored after the window")
    assert 0 < late < measured.measurements / 10
    assert 0 < counts["stays_with_an_earlier_admission"] < counts["stays"] / 2
