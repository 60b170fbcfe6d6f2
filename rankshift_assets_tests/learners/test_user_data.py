"""A data file that a user's class reads counts as its code does."""

import shutil

import joblib
import numpy as np
import pandas as pd
import pytest

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.learners.user_data import require_exported_data
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

MODEL = """
import os
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from rankshift_assets import Learner

HERE = Path(__file__).parent


def torch_load(path):
    import torch

    return torch.load(path)


SIGN = {at_import}


class Mine(Learner):
    def fit(self, train, validation):
        self.sign = {fit}

    def predict(self, inputs):
        return 1 / (1 + np.exp(-SIGN * self.sign * {predict} * inputs.numeric[:, 0]))
"""
FIT = "fit/mine/temporal"
CSV, PARQUET = "float((HERE / 'data' / 'sign.txt').read_text())", "pq.read_table({})[0][0].as_py()"
COMPUTED = "float(open(os.path.join(HERE, 'data', 'txt.ngis'[::-1])).read())"
SQL = "duckdb.sql({}).fetchall()[0][0]"


def write_sign(path, sign):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pd.DataFrame({"sign": [sign]}).to_parquet(path)
    elif path.suffix == ".npy":
        np.save(path, sign)
    elif path.suffix == ".joblib":
        joblib.dump(sign, path)
    elif path.suffix == ".pt":
        import torch

        torch.save(sign, path)
    else:
        path.write_text(str(sign))


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Writes a study whose class takes the sign of age's effect from the given expressions."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("SIGN_FILE", str(tmp_path / "elsewhere/sign.txt"))

    def write(space=None, **reads):
        mine = {"name": "mine", "class": "my_models.Mine", "space": space or {}}
        path = write_study(
            tmp_path / "study",
            algorithms=["logistic_regression", mine],
            budget={"preset": "quick", "trials": 1, "seeds": 1},
            analysis={"resamples": 100, "shift": False, "updating": False},
        )
        text = MODEL.format(**{"at_import": 1, "fit": 1, "predict": 1} | reads)
        if "duckdb" in text:
            text = f"import duckdb\n{text}"
        path.with_name("my_models.py").write_text(text.replace("TMP", str(tmp_path)))
        return path

    return write


def fitted(path, run):
    """The run that made the fit, and whether it takes age for a risk."""
    entry = Local(path).make(FIT, run)
    assert abs(entry.result.test_auroc - 0.5) > 0.15
    return entry.run_id, entry.result.test_auroc > 0.5


@pytest.mark.parametrize(
    ("file", "reads"),
    [
        ("study/data/sign.txt", {"fit": CSV}),
        ("study/data/sign.txt", {"at_import": COMPUTED}),
        ("study/data/sign.txt", {"predict": COMPUTED}),
        ("cwd/sign.csv", {"fit": "pd.read_csv('sign.csv', header=None)[0][0]"}),
        ("cwd/sign.npy", {"predict": "np.load('SIGN.npy'.lower())"}),
        ("elsewhere/sign.joblib", {"at_import": "joblib.load('TMP/elsewhere/sign.joblib')"}),
        ("elsewhere/sign.txt", {"fit": "np.loadtxt(os.environ['SIGN_FILE'])"}),
        ("study/sign.pt", {"fit": "torch_load(HERE / 'sign.pt')"}),
        ("study/data/sign_3.parquet", {"fit": PARQUET.format("f'{HERE}/data/sign_{1 + 2}.parquet'")}),
        ("study/parts/any.parquet", {"predict": PARQUET.format("HERE / 'parts'")}),
        ("elsewhere/sign.parquet", {"fit": PARQUET.format("HERE.parent / 'elsewhere' / 'sign.parquet'")}),
        ("cwd/sign.parquet", {"fit": PARQUET.format("self.params['file']"), "space": {"file": "sign.parquet"}}),
        ("cwd/prior.csv", {"fit": SQL.format("\"SELECT * FROM 'prior.csv'\"")}),
        ("elsewhere/my prior.csv", {"fit": SQL.format("\"SELECT *\\nFROM read_csv('TMP/elsewhere/my prior.csv')\"")}),
        ("cwd/prior.csv", {"fit": SQL.format("f\"FROM '{'PRIOR'.lower()}.csv'\"")}),
        ("study/data/any.csv", {"predict": SQL.format("f\"FROM '{HERE}/data/*.csv'\"")}),
        ("elsewhere/sign.txt", {"fit": SQL.format("f\"FROM read_csv('{os.environ['SIGN_FILE']}')\"")}),
        ("study/sign.parquet", {"fit": PARQUET.format("HERE / ('SIGN'.lower() + '.parquet')")}),
    ],
)
def test_a_changed_file_gives_a_refit_and_no_other_file_does(study, tmp_path, file, reads):
    path = study(**reads)
    write_sign(tmp_path / file, 1)
    assert fitted(path, "first") == ("first", True)
    for folder in (path.parent, (tmp_path / file).parent):
        (folder / "_manuscript.txt").write_text("Draft")
    (tmp_path / file).touch()
    assert fitted(path, "second") == ("first", True)
    before = (tmp_path / file).read_bytes()
    write_sign(tmp_path / file, -1)
    assert fitted(path, "third") == ("third", False)
    (tmp_path / file).write_bytes(before)
    assert fitted(path, "fourth") == ("first", True)


def test_a_file_that_a_stored_query_names_gives_a_refit(study, tmp_path):
    path = study(fit=SQL.format("(HERE / 'query.sql').read_text()"))
    path.with_name("query.sql").write_text("SELECT *\nFROM 'prior.csv';")
    write_sign(tmp_path / "cwd/prior.csv", 1)
    assert fitted(path, "first") == ("first", True)
    write_sign(tmp_path / "cwd/prior.csv", -1)
    assert fitted(path, "second") == ("second", False)


def test_a_file_that_only_a_docstring_names_gives_no_refit(study):
    path = study(fit="1\n        'It comes from notes.txt, or another .txt file.'")
    write_sign(path.with_name("notes.txt"), 1)
    assert fitted(path, "first") == ("first", True)
    write_sign(path.with_name("notes.txt"), -1)
    assert fitted(path, "second") == ("first", True)


def test_an_export_names_no_home_folder_and_no_file_that_is_only_watched(study, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    query = SQL.format("f\"FROM '{'PRIOR'.lower()}.csv'\"")
    path = study(fit=f"{query} * np.loadtxt(os.environ['SIGN_FILE'])", predict="np.loadtxt(Path.home() / 'own.txt')")
    for name in ("home/own.txt", "elsewhere/sign.txt", "cwd/prior.csv", "cwd/unrelated.csv"):
        write_sign(tmp_path / name, 1)
    local = Local(path)
    local.make(FIT)
    files = local.graph.algorithms[1].own.data_of_export()
    assert {file.path: file.needed_to_predict for file in files} == {"~/own.txt": True, "sign.txt": False}
    require_exported_data(files, tmp_path / "code")
    write_sign(tmp_path / "home/own.txt", -1)
    with pytest.raises(InputError, match=r"home/own.txt, which is missing or is not as"):
        require_exported_data(files, tmp_path / "code")


def test_a_librarys_search_for_plugins_reads_no_data(study):
    local = Local(study(fit="len(__import__('importlib.metadata').metadata.entry_points(group='none')) + 1"))
    local.make(FIT)
    own = local.graph.algorithms[1].own
    assert (own.log.load().read, own.data_of_export()) == ({}, [])


def test_a_file_that_joins_a_listed_folder_gives_a_refit(study, tmp_path):
    path = study(fit="np.prod([float(each.read_text()) for each in (HERE / 'data').iterdir()])")
    write_sign(tmp_path / "study/data/one.txt", 1)
    assert [fitted(path, run) for run in ("first", "second")] == [("first", True)] * 2
    write_sign(tmp_path / "study/data/two.txt", -1)
    assert fitted(path, "third") == ("third", False)


@pytest.mark.parametrize(
    "writes",
    [
        "(HERE / 'log.txt').write_text(str(os.times())) and len((HERE / 'log.txt').read_text()) > 0",
        "pq.write_table(pa.table({'a': [os.urandom(9)]}), HERE / 'log.parquet') or 1",
        "duckdb.execute(\"COPY (SELECT random()) TO 'log.csv'\") and 1",
    ],
)
def test_a_file_that_the_class_writes_gives_no_refit(study, writes):
    path = study(fit=writes)
    assert [fitted(path, run) for run in ("first", "second")] == [("first", True)] * 2


@pytest.mark.parametrize("read", [CSV, COMPUTED])
def test_an_edit_during_a_run_stops_it_and_stores_no_fit_of_other_data(study, tmp_path, read):
    path, file = study(fit=read), tmp_path / "study/data/sign.txt"
    write_sign(file, 1)
    local = Local(path)
    local.make("tuning/mine/temporal")
    write_sign(file, -1)
    with pytest.raises(InputError, match=r"sign.txt, which my_models.Mine reads, changed while the study ran"):
        local.make(FIT)
    write_sign(file, 1)
    assert fitted(path, "next") == ("next", True)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_export_is_of_todays_data_holds_none_of_it_and_refuses_other(study, tmp_path):
    optional = f"({PARQUET.format('HERE / OPTIONAL')} if (HERE / OPTIONAL).exists() else -1)"
    path = study(fit=f"len(pd.read_csv(HERE / 'cases.csv')) / 900 * {CSV}", predict=optional)
    module = path.with_name("my_models.py")
    module.write_text(f"OPTIONAL = 'sign.parquet'\n{module.read_text()}")
    for name in ("sign.parquet", "data/sign.txt"):
        write_sign(path.parent / name, 1)
    Local(path).make("report")
    write_sign(path.parent / "data/sign.txt", -1)
    with pytest.raises(InputError, match="no results of the study as it is now"):
        export(Local(path).project, tmp_path / "model", "mine")
    write_sign(path.parent / "data/sign.txt", 1)
    export(Local(path).project, tmp_path / "model", "mine")
    code, cases = tmp_path / "model/code", made_up_cases(30, seed=1)
    assert [file.name for file in code.rglob("*")] == ["my_models.py"]
    with pytest.raises(InputError, match=r"code/sign.parquet, which is missing"):
        rankshift.load_model(tmp_path / "model").predict(cases)
    shutil.copy(path.with_name("sign.parquet"), code)
    shutil.rmtree(path.parent)
    model = rankshift.load_model(tmp_path / "model")
    assert model.predict(cases)["risk"].corr(cases["age"]) > 0.9
    write_sign(code / "sign.parquet", -1)
    with pytest.raises(InputError, match=r"code/sign.parquet, which is missing or is not as the study had it"):
        model.predict(cases)
