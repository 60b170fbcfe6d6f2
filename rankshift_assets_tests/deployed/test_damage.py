"""A damaged export, an input that changes, a signal or a full disk gives no wrong risk and leaves no patient row."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import onnx
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import rankshift_assets as rankshift
from rankshift_assets.cli import deploying
from rankshift_assets.deployed.model import ExportedModel
from rankshift_assets.deployed.onnx_file import to_onnx
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.sources.eras import Eras, are_later, last_bound
from rankshift_assets.sources.tables.source import TablesSource
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def admitted_between(first, last, seed):
    hours = pd.date_range(first, f"{last} 23:00", freq="h")
    return made_up_cases(600, seed).assign(admitted=np.random.default_rng(seed).choice(hours, 600))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its data end on 20 August, in the middle of its test era."""
    keys = CHEAPEST | {"analysis": CHEAPEST["analysis"] | {"alert": {"threshold": 0.3}}}
    path = write_study(
        tmp_path_factory.mktemp("dated"),
        admitted_between("2024-01-01", "2024-08-20", 0),
        {"time": "admitted"},
        eras={"train": ["2024-01", "2024-05"], "test": ["2024-06", "2024-12"]},
        algorithms=["logistic_regression", {"name": "bayes", "class": "sklearn.naive_bayes.GaussianNB"}],
        **keys,
    )
    local = Local(path)
    local.make("report")
    return local


@pytest.fixture(scope="module")
def exported(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name in ("logistic_regression", "bayes"):
        export(study.project, folder / name, name)
    return folder


@pytest.fixture
def model(exported, tmp_path):
    return shutil.copytree(exported / "logistic_regression", tmp_path / "model")


@pytest.fixture
def september(tmp_path):
    admitted_between("2024-09-01", "2024-09-13", 1).to_csv(tmp_path / "september.csv", index=False)
    return tmp_path / "september.csv"


def test_the_rest_of_a_month_counts_for_a_model_that_learnt_from_its_start(model, september, tmp_path):
    assert rankshift.load_model(model).recipe.training.until == "2024-08-20"
    recalibrate(model, september, tmp_path / "child")
    rest = admitted_between("2024-09-14", "2024-09-30", 2).assign(id=lambda cases: cases["id"] + 1000)
    pd.concat([pd.read_csv(september), rest]).to_csv(tmp_path / "month.csv", index=False)
    validation = rankshift.validate(tmp_path / "month.csv", model=tmp_path / "child").validation["model"]
    assert (validation["cases"], validation["positives"]) == (600, rest["died"].sum())
    assert validation["model"]["learnt_from"] == 600


@pytest.mark.parametrize(
    ("learnt", "later", "expected"),
    [
        (["2024-08-31 09:00", "2024-09-13 09:00"], ["2024-09-13 23:59", "2024-09-14 00:00"], "2024-09-13"),
        (["2024-08-01", "2024-09-01"], ["2024-09-30", "2024-10-01"], "2024-09"),
        ([2024.1, 2024.3], [2024.3, 2024.31], 2024.3),
        ([2023, 2024], [2024.9, 2025], 2024),
    ],
)
def test_a_model_has_learnt_up_to_its_last_case_as_finely_as_the_times_tell(learnt, later, expected):
    as_times = pd.to_datetime if isinstance(expected, str) else pd.to_numeric
    assert last_bound(pd.DataFrame({"time": as_times(learnt)})) == expected
    eras = Eras(train=(2010, 2015), test=(2016, 2030))
    assert are_later(pd.Series(as_times(later)), expected, eras).to_list() == [False, True]


@pytest.mark.parametrize(
    "file", ["logistic_regression/model.onnx", "logistic_regression/recipe.json", "bayes/model.joblib"]
)
def test_any_flipped_bit_is_refused(exported, tmp_path, file):
    path = shutil.copytree(exported, tmp_path / "copy") / file
    whole = path.read_bytes()
    for bit in np.random.default_rng(0).integers(0, 8 * len(whole), 200):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        with contextlib.suppress(ValueError):
            if json.loads(damaged) == json.loads(whole):
                continue  # The 17th digit of a number may not change it.
        with pytest.raises(InputError, match=r"has changed since it was exported|no whole model"):
            rankshift.load_model(path.parent)


@pytest.mark.parametrize(
    "edit",
    [
        lambda recipe: recipe["alert"].update(threshold=0.5),
        lambda recipe: recipe.pop("checksum", None),
        lambda recipe: recipe.update(format=2),
    ],
)
def test_an_edited_recipe_is_refused(model, september, tmp_path, edit):
    recipe = json.loads((model / "recipe.json").read_text())
    edit(recipe)
    (model / "recipe.json").write_text(json.dumps(recipe))
    for use in (
        lambda: rankshift.load_model(model),
        lambda: rankshift.validate(september, model=model),
        lambda: recalibrate(model, september, tmp_path / "child"),
    ):
        with pytest.raises(InputError, match=r"recipe.json has changed since it was exported"):
            use()


def test_the_card_gives_the_files_checksum_and_the_least_runtime(model):
    card = (model / "MODEL_CARD.md").read_text()
    assert hashlib.sha256((model / "model.onnx").read_bytes()).hexdigest() in card
    # ONNX Runtime 1.17 is the first with opset 20. Other operator sets need another version on the card.
    opsets = {opset.domain: opset.version for opset in onnx.load(model / "model.onnx").opset_import}
    assert opsets == {"": 20, "ai.onnx.ml": 3}
    assert "ONNX Runtime 1.17 or newer" in card


def test_a_recipes_layout_and_notes_on_the_card_are_no_damage(model):
    before = rankshift.load_model(model).recipe.id
    recipe = json.loads((model / "recipe.json").read_text())
    (model / "recipe.json").write_text(json.dumps(recipe, indent=4, sort_keys=True), newline="\r\n")
    (model / "MODEL_CARD.md").write_text("Approved by the committee.")
    assert rankshift.load_model(model).recipe.id == before


def test_an_export_keeps_its_libraries_to_one_thread(study, tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads = set()

    def counting(*arguments, **options):
        threads.update([int(os.environ["OMP_NUM_THREADS"])], (pool["num_threads"] for pool in threadpool_info()))
        return to_onnx(*arguments, **options)

    with threadpool_limits(2), mock.patch("rankshift_assets.deployed.writing.to_onnx", counting):
        export(study.project, tmp_path / "model", "logistic_regression")
        assert {pool["num_threads"] for pool in threadpool_info()} >= {2}
    assert threads == {1}
    assert "OMP_NUM_THREADS" not in os.environ


@pytest.mark.parametrize("is_folder", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_an_input_that_is_replaced_while_it_is_read_is_refused(model, tmp_path, is_folder, fails):
    (tmp_path / "parts").mkdir()
    file = tmp_path / "parts/cases.parquet"
    made_up_cases(50).to_parquet(file)
    made_up_cases(50, seed=1).to_parquet(tmp_path / "next.parquet")
    read = TablesSource.new_cases

    def replacing(*arguments):
        cases = read(*arguments)
        os.replace(tmp_path / "next.parquet", file)
        if fails:
            raise InputError("The file is damaged.")
        return cases

    with (
        mock.patch.object(TablesSource, "new_cases", replacing),
        pytest.raises(InputError, match=r"cases.parquet changed while it was read"),
    ):
        deploying.predict(model, file.parent if is_folder else file, None, tmp_path / "risks.csv")
    assert not (tmp_path / "risks.csv").exists()


ENDED = """
import os, pkgutil, sys
from rankshift_assets.cli.commands import main
owner, name, number = sys.argv[1:4]
owner = pkgutil.resolve_name(owner)
called = getattr(owner, name)
def ending(*arguments, **options):
    called(*arguments, **options)
    os.kill(os.getpid(), int(number))
setattr(owner, name, ending)
del sys.argv[1:4]
main()
"""
SCORING = ("rankshift_assets.pipeline.steps.existing:ExistingRisksStep", "make")


def ended(after, number, temporary, *words):
    """Run a command that gets the signal just after it has called the method `after`."""
    temporary.mkdir()
    command = [sys.executable, "-c", ENDED, *after, str(int(number)), *words]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(temporary)}, check=False).returncode == -number


def test_sigterm_leaves_nothing_of_a_recalibration(model, september, tmp_path):
    ended(SCORING, signal.SIGTERM, tmp_path / "tmp", "recalibrate", model, september, "--to", tmp_path / "child")
    assert not list((tmp_path / "tmp").iterdir())
    assert not list(tmp_path.glob("child*"))


def test_sigterm_leaves_no_draft_of_the_risks(model, september, tmp_path):
    words = ["predict", model, september, "--to", tmp_path / "risks.csv"]
    ended(("pandas:DataFrame", "to_csv"), signal.SIGTERM, tmp_path / "tmp", *words)
    assert not list(tmp_path.glob("risks*"))


def test_what_a_hard_kill_leaves_goes_with_the_next_recalibration(model, september, tmp_path, monkeypatch):
    ended(SCORING, signal.SIGKILL, tmp_path / "tmp", "recalibrate", model, september, "--to", tmp_path / "child")
    assert list((tmp_path / "tmp").rglob("*.parquet"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    # A run of Dagster in an earlier test leaves its own handler behind.
    earlier_handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    recalibrate(model, september, tmp_path / "child")
    assert signal.signal(signal.SIGTERM, earlier_handler) == signal.SIG_DFL
    assert not list((tmp_path / "tmp").iterdir())


def test_a_full_disk_is_named_by_what_could_not_be_written(study, model, september, tmp_path):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with (
        mock.patch.object(pd.DataFrame, "to_csv", side_effect=full),
        pytest.raises(OSError, match=f"^{tmp_path}/risks.csv could not be written. No space left"),
    ):
        deploying.predict(model, september, None, tmp_path / "risks.csv")
    with (
        mock.patch.object(Path, "write_bytes", side_effect=full),
        pytest.raises(OSError, match=f"^{tmp_path}/new could not be written. No space left"),
    ):
        export(study.project, tmp_path / "new", "logistic_regression")
    with (
        mock.patch.object(ExportedModel, "read", side_effect=duckdb.IOException("No space left on device")),
        pytest.raises(OSError, match=f"{tempfile.gettempdir()} could not be written. No space left.*TMPDIR"),
    ):
        recalibrate(model, september, tmp_path / "child")
    assert {path.name for path in tmp_path.iterdir()} == {"model", "september.csv"}
