"""A model of MIMIC-IV is validated and recalibrated on a later release, on plain tables, and on the 2012 Challenge."""

import re
import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.sources.mimic import readers
from rankshift_assets.sources.synthetic.release import write_release
from rankshift_assets_tests.deployed.external.validations import facts_of, risks_of, validation
from rankshift_assets_tests.helpers import CHEAPEST, ROOT, Local, write_study
from rankshift_assets_tests.pipeline.validating import published

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    """A release with the first one's 1,500 patient ids, and 700 more."""
    folder = tmp_path_factory.mktemp("second") / "release"
    write_release(folder, 2200, label="4.0")
    return folder


@pytest.fixture(scope="module")
def tables(cases, measurements, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    cases.assign(year=2000 + cases.index % 4).to_csv(folder / "cases.csv", index=False)
    measurements.to_parquet(folder / "measurements.parquet")
    return folder / "cases.csv", folder / "measurements.parquet"


def test_a_later_release_is_judged_without_the_studys_patients(
    study, model, cases, second_release, tmp_path, monkeypatch
):
    scans = []
    extract = readers.extract
    monkeypatch.setattr(readers, "extract", lambda *arguments: scans.append(1) or extract(*arguments))
    later = validation(tmp_path, second_release, model, trained_on=study.project.folder.path)
    results = published(later)
    assert len(scans) == 1
    is_new = ~results.cohort["patient_id"].isin(cases["patient_id"])
    risks = results.existing_risks
    assert 0 < is_new.sum() < len(is_new)
    assert risks["case_id"].to_list() == results.cohort["case_id"][is_new].to_list()
    assert results.validation["model"]["auroc"]["estimate"] == pytest.approx(
        roc_auc_score(risks["outcome"], risks["risk"])
    )
    assert f"Another {(~is_new).sum():,} cases are left out, since the model learnt from their patients" in (
        (results.path / "report.html").read_text()
    )
    assert results.summary["source"]["synthetic"]
    assert results.answer["title"].endswith(" to 2022")
    assert "on the cases up to the years 2020 to 2022." in (results.path / "report.html").read_text()


def test_a_tested_model_keeps_its_test_era_and_its_stored_risks(study, tested_model, synthetic_release, tmp_path):
    results = shutil.copytree(study.project.folder.path / "current", tmp_path / "copy")
    risks = risks_of(validation(tmp_path, synthetic_release, tested_model, trained_on=results))
    stored = study.make("fit/gru_d/temporal").frame("predictions").query("split == 'test'").sort_values("case_id")
    assert risks.index.to_list() == stored["case_id"].to_list()
    np.testing.assert_allclose(risks, stored["risk"], rtol=0, atol=1e-5)


def test_trained_on_is_needed_and_must_be_the_models_own(study, model, synthetic_release, tables, tmp_path):
    other = Local(write_study(tmp_path / "other", **CHEAPEST))
    other.make("cohort")
    other_results = other.project.folder.publish("preview", other.graph.assets["cohort"])
    edited = shutil.copytree(study.project.folder.path / "current", tmp_path / "edited")
    pd.read_parquet(edited / "cohort.parquet")[1:].to_parquet(edited / "cohort.parquet")
    refusals = [
        (None, "--trained-on RESULTS"),
        ("none", "the very files"),
        (other_results, "does not hold the cohort"),
        (edited, "does not hold the cohort"),
        (tmp_path / "absent", "does not hold the cohort"),
    ]
    for trained_on, message in refusals:
        with pytest.raises(InputError, match=message):
            validation(tmp_path, synthetic_release, model, trained_on=trained_on)
    with pytest.raises(InputError, match="--patient"):
        validation(tmp_path, tables[0], model, measurements=tables[1], trained_on=study.project.folder.path)
    with pytest.raises(InputError, match="--time is for a table"):
        validation(tmp_path, synthetic_release, model, trained_on="none", time="intime")


def test_a_recalibrations_patients_are_left_out_too(study, model, cases, second_release, tmp_path):
    folder = shutil.copytree(study.project.folder.path / "current", tmp_path / "results")
    recipe = recalibrate(model, second_release, tmp_path / "child", trained_on=folder)
    later = validation(tmp_path, second_release, tmp_path / "child", trained_on=folder)
    patients = later.make("cohort").frame("cohort")["patient_id"]
    assert recipe.recalibrations[-1].cases == (~patients.isin(cases["patient_id"])).sum()
    assert facts_of(later).of_known_patients == len(patients)
    texts = "".join(
        (tmp_path / "child" / name).read_text() for name in ("MODEL_CARD.md", "recipe.json", "lineage.json")
    )
    assert not set(re.findall(r"(?<![\w.])\d{8}(?!\w)", texts)) & set(patients.astype(str))
    assert str(tmp_path) not in texts
    shutil.rmtree(folder / "recalibrations")
    with pytest.raises(InputError, match="also recalibrated"):
        validation(tmp_path, second_release, tmp_path / "child", trained_on=folder)


def test_a_hospitals_recalibration_leaves_out_its_own_years(model, tables, tmp_path):
    cases = pd.read_csv(tables[0]).drop(columns="weight")
    cases.query("year <= 2001").to_csv(tmp_path / "early.csv", index=False)
    cases.to_csv(tmp_path / "all.csv", index=False)
    options = {"measurements": tables[1], "trained_on": "none", "time": "year"}
    with pytest.raises(InputError, match=r"lack 1 of the model's inputs.*weight"):
        recalibrate(model, tmp_path / "early.csv", tmp_path / "child", **options)
    recipe = recalibrate(
        model, tmp_path / "early.csv", tmp_path / "child", accept_missing=True, outcome_delay=0, **options
    )
    assert recipe.recalibrations[-1].lacking == ["weight"]
    later = validation(tmp_path, tmp_path / "all.csv", tmp_path / "child", accept_missing=True, **options)
    assert risks_of(later).index.to_list() == cases.query("year > 2001")["case_id"].to_list()
    assert not facts_of(later).has_untraceable_recalibration
    with pytest.raises(InputError, match=r"measurements\.parquet is one of the very files .* recalibrated on"):
        validation(tmp_path, tmp_path / "all.csv", tmp_path / "child", measurements=tables[1], trained_on="none")


def test_another_unit_heads_the_warnings_and_stops_a_recalibration(model, tables, measurements, tmp_path):
    is_urea = measurements["signal"] == "urea_nitrogen"
    measurements.assign(value=measurements["value"] * np.where(is_urea, 0.357, 1)).to_parquet(tmp_path / "si.parquet")
    options = {"measurements": tmp_path / "si.parquet", "trained_on": "none"}
    warning = published(validation(tmp_path, tables[0], model, **options)).answer["warnings"][0]["detail"]
    assert re.search(r"urea_nitrogen.* has a median of about", warning)
    with pytest.raises(InputError, match=r"urea_nitrogen.*--accept-drift"):
        recalibrate(model, tables[0], tmp_path / "child", **options)


def test_the_manuals_study_file_reads_a_hospitals_own_layout(model, cases, measurements, tmp_path):
    (text,) = re.findall("```yaml\n(.*?)```", (ROOT / "docs/external-validation.md").read_text(), re.S)
    (tmp_path / "study.yaml").write_text(text)
    (tmp_path / "model").symlink_to(model)
    admitted = pd.Timestamp("2019-01-01 08:10") + pd.to_timedelta(7 * cases.index, "h")
    stays = cases.rename(columns={"case_id": "stay", "outcome": "died"}).assign(admitted=admitted)
    stays["gender"] = stays.pop("sex").map({0: "F", 1: "M"})
    stays.to_csv(tmp_path / "stays.csv", index=False)
    rows = measurements.merge(stays[["stay", "admitted"]], left_on="case_id", right_on="stay")
    rows["taken"] = rows["admitted"] + pd.to_timedelta((3600 * rows["hour"]).round(), "s")
    rows = rows.rename(columns={"signal": "name", "value": "result"})
    rows[["stay", "name", "result", "taken"]].to_csv(tmp_path / "readings.csv", index=False)
    risks = Local(tmp_path / "study.yaml").make("existing/mimic").frame("risks")["risk"]
    np.testing.assert_allclose(risks, rankshift.load_model(model).predict(cases, measurements)["risk"], 0, 1e-5)


def test_the_manuals_query_validates_a_synthetic_model_on_the_2012_challenge(model, real_data, tmp_path, monkeypatch):
    (query,) = re.findall("```sql\n(.*?)```", (ROOT / "docs/external-validation.md").read_text(), re.S)
    for name in ("cases.csv.gz", "measurements.csv.gz"):
        (tmp_path / name).symlink_to(real_data / "physionet-2012" / name)
    monkeypatch.chdir(tmp_path)
    duckdb.connect().execute(query)
    options = {"measurements": tmp_path / "measurements.parquet", "trained_on": "none", "accept_missing": True}
    results = published(validation(tmp_path, tmp_path / "cases.parquet", model, **options))
    adults = pd.read_csv(tmp_path / "cases.csv.gz").query("age >= 18")
    judged = results.validation["model"]
    assert (judged["cases"], judged["positives"]) == (len(adults), adults["died"].sum())
    lacking = {row["name"] for row in judged["model"]["lacking"]}
    assert {"spo2", "gcs_motor", "chloride", "heart_failure", "unit"} <= lacking
    assert lacking.isdisjoint({"age", "sex", "weight", "gcs_total", *re.findall(r", '(\w+)'\)", query)})
    # The Challenge's pO2 is in mmHg too, but real patients' first value is half as high again as the synthetic ones'.
    assert list(judged["model"]["unit_steps"]) == ["po2_first"]
    assert "lacking_inputs" in [warning["kind"] for warning in results.answer["warnings"]]

    shareable = results.path / "shareable"
    assert "learnt from made-up patients" in (results.path / "report.html").read_text()
    assert {"Synthetic data" in path.read_text() for path in shareable.glob("figures/*.svg")} == {True}
    assert {pd.read_csv(path)["Data"][0] for path in shareable.glob("tables/*.csv")} == {"synthetic"}
    assert results.existing_risks.attrs["synthetic"]
