"""A fit of a user's class is reused only while the data files that the study lists for it are unchanged."""

import shutil

import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets_tests.helpers import Local, auroc_of, made_up_cases, write_study

MODEL = """
from pathlib import Path

import duckdb
import numpy as np
from rankshift_assets import Learner

HERE = Path(__file__).parent


def sign_in(path):
    return duckdb.sql(f"SELECT product(sign) FROM '{{path}}'").fetchall()[0][0]


SIGN = {at_import}


class Mine(Learner):
    def fit(self, train, validation):
        self.sign = {fit}

    def predict(self, inputs):
        return 1 / (1 + np.exp(-SIGN * self.sign * {predict} * inputs.numeric[:, 0]))
"""
FIT = "fit/mine/temporal"
BESIDE_THE_CODE = "sign_in(HERE / 'prior.csv')"


def write_sign(path, sign):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"sign\n{sign}\n")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Writes a study whose class takes the sign of age's effect from the given expressions."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def write(at_import=1, fit=1, predict=1, **algorithm_keys):
        path = write_study(
            tmp_path / "study",
            algorithms=["logistic_regression", {"name": "mine", "class": "my_models.Mine"} | algorithm_keys],
            budget={"preset": "quick", "trials": 1, "seeds": 1},
            analysis={"resamples": 100, "shift": False, "updating": False},
        )
        path.with_name("my_models.py").write_text(MODEL.format(at_import=at_import, fit=fit, predict=predict))
        return path

    return write


def start_run(path, run_id):
    return Local(path, graph=graph_of_run(Local(path).project.snapshot_of_run(run_id)))


def fitted(path, run_id):
    """Return the id of the run that made the fit, and whether the fit takes age for a risk."""
    entry = start_run(path, run_id).make(FIT, run_id)
    assert abs(auroc_of(entry) - 0.5) > 0.15
    return entry.run_id, auroc_of(entry) > 0.5


def fit_identity(graph):
    return graph.assets[FIT][0].identity


@pytest.mark.parametrize(
    ("file", "keys"),
    [
        ("study/prior.csv", {"at_import": BESIDE_THE_CODE, "reads": ["prior.csv"]}),
        ("cwd/prior.csv", {"fit": "sign_in('prior.csv')", "reads_in_fit": ["prior.csv"]}),
        ("home/parts/year=1/a.csv", {"predict": "sign_in(Path.home() / 'parts/*/*.csv')", "reads": ["~/parts"]}),
    ],
)
def test_a_change_to_a_listed_file_gives_a_refit_and_no_other_change_does(study, tmp_path, file, keys):
    path = study(**keys)
    write_sign(tmp_path / file, 1)
    assert fitted(path, "first") == ("first", True)
    write_sign(path.with_name("unrelated.csv"), 1)
    (tmp_path / file).touch()
    assert fitted(path, "second") == ("first", True)
    write_sign(tmp_path / file, -1)
    assert fitted(path, "third") == ("third", False)
    write_sign(tmp_path / file, 1)
    assert fitted(path, "fourth") == ("first", True)


def test_a_file_that_joins_a_listed_folder_gives_a_refit(study):
    path = study(fit="sign_in(HERE / 'data/*.csv')", reads=["data"])
    write_sign(path.parent / "data/one.csv", 1)
    assert fitted(path, "first") == ("first", True)
    write_sign(path.parent / "data/two.csv", -1)
    assert fitted(path, "second") == ("second", False)


@pytest.mark.parametrize("when", ["at_import", "fit"])
def test_a_class_without_a_list_is_trained_in_every_run(study, tmp_path, when):
    path = study(**{when: "sign_in('../elsewhere/' + 'vsc.roirp'[::-1])"})
    write_sign(tmp_path / "elsewhere/prior.csv", 1)
    assert fitted(path, "first") == ("first", True)
    write_sign(tmp_path / "elsewhere/prior.csv", -1)
    assert fitted(path, "second") == ("second", False)


@pytest.mark.parametrize(
    ("keys", "is_reused"), [({}, False), ({"reads": []}, True), ({"class": "sklearn.naive_bayes.GaussianNB"}, True)]
)
def test_which_classes_share_their_fits_between_runs(study, keys, is_reused):
    path = study(**keys)
    first = start_run(path, "first").graph
    second = start_run(path, "second").graph
    built_in = "fit/logistic_regression/temporal"
    assert (fit_identity(first) == fit_identity(second)) == is_reused
    assert first.assets[built_in][0].identity == second.assets[built_in][0].identity
    assert first.algorithms[1].code_digest() == second.algorithms[1].code_digest()


def test_whatever_trains_nothing_sees_the_fits_of_the_latest_run(study):
    run = start_run(study(), "first")
    project = run.project
    project.snapshot_of_run("preview", with_models=False)
    assert fit_identity(graph_of_run(project.snapshot_to_read("second"))) == fit_identity(run.graph)
    assert fit_identity(Graph(project.snapshot())) == fit_identity(run.graph)
    second = fit_identity(graph_of_run(project.snapshot_of_run("second")))
    assert second != fit_identity(run.graph)
    assert fit_identity(graph_of_run(project.snapshot_to_read("second"))) == second


@pytest.mark.parametrize(
    ("listed", "message"),
    [("typo.csv", "typo.csv does not exist"), (".", "holds the study's results"), ("prior.csv", "could read either")],
)
def test_a_list_that_cannot_be_right_is_refused(study, tmp_path, listed, message):
    path = study(reads=[listed])
    write_sign(tmp_path / "study/prior.csv", 1)
    write_sign(tmp_path / "cwd/prior.csv", -1)
    with pytest.raises(InputError, match=f"algorithms.mine.reads: .*{message}"):
        Local(path)


def test_an_edit_during_a_run_stops_it_and_stores_no_fit_of_other_data(study):
    path = study(fit=BESIDE_THE_CODE, reads=["prior.csv"])
    write_sign(path.with_name("prior.csv"), 1)
    local = Local(path)
    local.make("tuning/mine/temporal")
    write_sign(path.with_name("prior.csv"), -1)
    with pytest.raises(InputError, match=r"prior.csv, which my_models.Mine reads, changed while the study ran"):
        local.make(FIT)
    write_sign(path.with_name("prior.csv"), 1)
    assert fitted(path, "next") == ("next", True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_export_is_of_todays_data_holds_none_of_it_and_refuses_other(study, tmp_path):
    path = study(
        fit="sign_in(HERE / 'patients.csv')",
        predict=BESIDE_THE_CODE,
        reads=["prior.csv"],
        reads_in_fit=["patients.csv"],
    )
    write_sign(path.with_name("prior.csv"), 1)
    write_sign(path.with_name("patients.csv"), 1)
    start_run(path, "first").make("report")
    write_sign(path.with_name("patients.csv"), -1)
    with pytest.raises(InputError, match="no results of the study as it is now"):
        export(Local(path).project, tmp_path / "model", "mine")
    write_sign(path.with_name("patients.csv"), 1)
    export(Local(path).project, tmp_path / "model", "mine")
    code = tmp_path / "model/code"
    cases = made_up_cases(30, seed=1)
    assert [file.name for file in code.rglob("*")] == ["my_models.py"]
    with pytest.raises(InputError, match=r"code/prior.csv, which is missing"):
        rankshift.load_model(tmp_path / "model")
    shutil.copy(path.with_name("prior.csv"), code)
    shutil.rmtree(path.parent)
    model = rankshift.load_model(tmp_path / "model")
    assert model.predict(cases)["risk"].corr(cases["age"]) > 0.9
    write_sign(code / "prior.csv", -1)
    with pytest.raises(InputError, match=r"code/prior.csv, which is missing or is not as the study had it"):
        model.predict(cases)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_class_without_a_list_is_exported_only_while_it_gives_the_tested_risks(study, tmp_path):
    path = study(predict="sign_in('prior.csv')")
    prior = tmp_path / "cwd/prior.csv"
    write_sign(prior, 1)
    start_run(path, "first").make("report")
    export(Local(path).project, tmp_path / "model", "mine", tested=True)
    rankshift.load_model(tmp_path / "model")
    write_sign(prior, -1)
    with pytest.raises(InputError, match="no longer gives the risks that the study tested"):
        export(Local(path).project, tmp_path / "other", "mine", tested=True)
    with pytest.raises(InputError, match="does not give the risks that it was exported with"):
        rankshift.load_model(tmp_path / "model")
