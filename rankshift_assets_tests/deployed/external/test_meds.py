"""A model of a MEDS data set is validated on another MEDS data set, and takes plain tables."""

import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets_tests.deployed.external.validations import facts_of, risks_of, validation
from rankshift_assets_tests.deployed.small_study import SMALL
from rankshift_assets_tests.helpers import made_up_cases
from rankshift_assets_tests.sources.meds import builder

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

CASES = made_up_cases(1300)


def write(folder, cases, *, years_shifted=0, ward="WARD//"):
    """Write each case's age at the very end of its window of 4 hours, and its pressure before and inside the window."""
    time = pd.to_datetime((cases["year"] + years_shifted).astype(str)) + pd.Timedelta(hours=12)

    def timed(code, hours_before, value):
        when = time - pd.Timedelta(hours=hours_before)
        return pd.DataFrame({"subject_id": cases["id"], "time": when, "code": code, "numeric_value": value})

    static = pd.DataFrame({"subject_id": cases["id"], "code": ward + cases["ward"]})
    events = [timed("age", 0, cases["age"]), timed("BP", 1, cases["pressure"]), timed("BP", 5, cases["age"]), static]
    labels = pd.DataFrame({"subject_id": cases["id"], "prediction_time": time, "boolean_value": cases["died"] == 1})
    builder.write_meds(folder, pd.concat(events), labels)
    return folder / "meds/tasks/death.parquet", folder / "meds"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The folders of a model of the first 900 cases, and of its study."""
    folder = tmp_path_factory.mktemp("meds")
    write(folder, CASES[:900])
    study = builder.study(folder, **SMALL)
    study.publish()
    export(study.project, folder / "model", "logistic_regression")
    return folder / "model", study.project.folder.path


def test_a_larger_data_set_is_judged_on_its_new_subjects_as_plain_tables_are(exported, tmp_path):
    model, results = exported
    labels, root = write(tmp_path, CASES)
    risks = risks_of(validation(tmp_path, labels, model, measurements=root, trained_on=results))
    new = CASES[900:]
    assert risks.index.to_list() == (new.index + 1).to_list()
    cases = pd.get_dummies(new["ward"], prefix="WARD", prefix_sep="//").assign(case_id=new["id"])
    measurements = pd.concat(
        pd.DataFrame({"case_id": new["id"], "hour": hour, "signal": signal, "value": new[column]})
        for hour, signal, column in [(4, "age", "age"), (3, "BP", "pressure"), (-1, "BP", "age")]
    )
    np.testing.assert_allclose(rankshift.load_model(model).predict(cases, measurements)["risk"], risks, 0, 1e-5)


def test_shifted_dates_give_no_periods_and_other_codes_are_lacking(exported, tmp_path):
    model, _ = exported
    labels, root = write(tmp_path, CASES[900:], years_shifted=150, ward="UNIT//")
    with pytest.raises(InputError, match=r"(?s)lack 3 of the model's inputs.*WARD//east.*--accept-missing"):
        facts_of(validation(tmp_path, labels, model, measurements=root, trained_on="none"))
    accepted = validation(tmp_path, labels, model, measurements=root, trained_on="none", accept_missing=True)
    assert facts_of(accepted).lacking[0].name == "WARD//east"
    assert "time" not in accepted.make("cohort").frame("cohort")
    assert accepted.make("validation").result.validation["model"].periods == []
