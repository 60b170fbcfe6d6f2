"""A study of MIMIC-IV with a cohort, a predictor, a subgroup and an outcome of its own, through to `predict`."""

import re

import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets_tests.deployed.small_study import BRIEF, SMALL, assert_stored_risks
from rankshift_assets_tests.helpers import Local, write_study

pytestmark = pytest.mark.slow
SQL = """
    SELECT stay_id, focus, died, vasopressor FROM my_table
    LEFT JOIN (SELECT stay_id, bool_or(itemid = 221906) AS vasopressor FROM inputevents GROUP BY ALL) USING (stay_id)
"""


@pytest.fixture(scope="module")
def study(synthetic_release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    stays = pd.read_csv(synthetic_release / "icu/icustays.csv.gz")
    stays = stays.merge(pd.read_csv(synthetic_release / "hosp/admissions.csv.gz"), on="hadm_id")
    stays = stays.assign(died=stays["hospital_expire_flag"], focus=np.where(stays.index % 2, "lung", "gut"))
    stays.loc[stays.index % 10 > 0, ["stay_id", "focus", "died"]].to_csv(folder / "listed.csv", index=False)
    source = {
        "kind": "mimic-iv",
        "path": str(synthetic_release),
        "extra_columns": {"path": "listed.csv", "sql": SQL, "predictors": ["vasopressor", "focus"]},
        "include": {"Cohort file": "in_extra_columns", "Known": "died IS NOT NULL", "Ill": "sofa_without_drugs >= 1"},
        "subgroups": ["focus"],
        "outcome": {"column": "died"},
    }
    algorithms = ["logistic_regression", {"name": "lstm", "space": {"epochs": BRIEF["epochs"]}}]
    local = Local(write_study(folder, source=source, algorithms=algorithms, **SMALL))
    local.publish()
    export(local.project, folder / "model", "logistic_regression", tested=True)
    return local, folder


def test_the_results_have_the_exclusions_and_the_report_says_who_vouches(study):
    local, _ = study
    results = rankshift.load_results(local.project.folder.path)
    lost = -results.attrition.set_index("step")["cases"].diff()
    assert results.exclusions["rule"].value_counts().to_dict() == lost[lost > 0].to_dict()
    assert not results.exclusions["case_id"].isin(results.cohort["case_id"]).any()
    assert not list((results.path / "shareable").rglob("*.parquet"))
    report = (results.path / "report.html").read_text()
    titles = ("Cases excluded by each rule", "Characteristics of the included and the excluded cases")
    for words in ("author vouches that", "focus: lung", *titles):
        assert words in report


def test_the_model_runs_its_query_on_new_stays_and_names_the_rule_that_a_stay_failed(study, synthetic_release):
    local, folder = study
    model = rankshift.load_model(folder / "model")
    with pytest.raises(InputError, match=r"joined a file of its own.*--extra-columns"):
        model.score(synthetic_release)
    without_outcomes = pd.read_csv(folder / "listed.csv").assign(died=np.nan)
    risks = model.score(synthetic_release, extra_columns=without_outcomes).risks
    assert_stored_risks(local, "logistic_regression", risks)
    flagged = risks.set_index("case_id")["flagged"]
    exclusions = local.make("cohort").frame("exclusions")
    for rule in ("First ICU stay of the patient", "Aged 18 or more", "Cohort file", "Ill"):
        assert set(flagged[exclusions["case_id"][exclusions["rule"] == rule]]) == {f"outside the study's rules: {rule}"}


def test_the_card_shows_the_query_and_gives_a_flag_no_range(study):
    _, folder = study
    card = (folder / "model/MODEL_CARD.md").read_text()
    assert f"```sql\n{SQL.strip()}\n```" in card
    assert "| vasopressor | One of the study's own columns" in card
    assert "| dementia | float32 | 1 or 0 |" in card


def test_the_export_holds_no_stay_id_and_no_folder_of_the_user(study, synthetic_release):
    _, folder = study
    stay_ids = set(pd.read_csv(folder / "listed.csv")["stay_id"].astype(str))
    for path in (folder / "model").iterdir():
        text = path.read_text(encoding="latin-1")
        assert stay_ids.isdisjoint(re.findall(r"(?<![\w.])\d{8}(?!\w)", text))
        assert str(folder) not in text
        assert str(synthetic_release) not in text
