"""What users save, edit or damage among rankshift's files is neither lost nor used."""

import json
import shutil
import stat

import duckdb
import pandas as pd
import pytest

from rankshift_assets import compare
from rankshift_assets.api.preparing import saved_frame
from rankshift_assets.cli import meds, stored
from rankshift_assets.engine import files
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.folder import StudyFolder
from rankshift_assets.pipeline.publishing.results import damaged_files, results_in, unchanged_published_files
from rankshift_assets_tests.analysis.planted import binormal_predictions
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

KEYS = {
    "algorithms": ["logistic_regression", "lightgbm"],
    "budget": {"preset": "quick", "trials": 1, "seeds": 1},
    "analysis": {"resamples": 100, "shift": False, "updating": False},
}


def change_a_digit(path):
    """Return the new content, which has the size of the old."""
    content = bytearray(path.read_bytes())
    at = max(at for at, byte in enumerate(content) if chr(byte) in "12345678")
    content[at] += 1
    path.write_bytes(content)
    return bytes(content)


def without_checksums(study):
    """Leave the records as the earlier releases wrote them. Their verdicts had other keys, so today's is left out."""
    for path in [*study.glob("store/**/manifest.json"), *study.glob("results/*/lineage.json")]:
        record = json.loads(path.read_text())
        for step in record.get("steps", [record]):
            if step["asset"] == "verdict":
                step["summary"] = {}
        path.write_text(
            json.dumps({key: record[key] for key in record.keys() - {"sha256", "checksum"}} | {"format": 1})
        )


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def aside(study, name):
    (path,) = (study / "set-aside").rglob(name)
    return path


def preview(folder):
    local = Local(folder / "study.yaml")
    local.make("summary_features")
    return local.project.folder.publish("preview", [local.graph.data.summary])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    Local(write_study(folder, made_up_cases(500), **KEYS)).publish()
    return folder


@pytest.fixture
def study(first, tmp_path):
    shutil.copytree(first, tmp_path, symlinks=True, dirs_exist_ok=True)
    return tmp_path / "out/small"


@pytest.fixture
def rerun(tmp_path):
    return lambda: Local(tmp_path / "study.yaml").publish()


def test_an_untouched_study_runs_again_in_silence(study, rerun, caplog):
    rerun()
    assert (caplog.text, (study / "set-aside").exists()) == ("", False)


def test_a_manuscript_stays_and_edited_files_are_set_aside(study, rerun, caplog):
    methods = study / "current/shareable/methods.tex"
    sound = methods.read_bytes()
    (study / "current/shareable/paper.tex").write_text("mine")
    edited = {name: change_a_digit(study / name) for name in ("current/lineage.json", "history.csv")}
    edited["methods.tex"] = change_a_digit(methods)
    rerun()
    assert (study / "current/shareable/paper.tex").read_text() == "mine"
    assert (methods.read_bytes(), damaged_files(study / "current")) == (sound, [])
    assert "shareable/paper.tex" in caplog.text
    for name, content in edited.items():
        kept = aside(study, name.removeprefix("current/"))
        assert (kept.read_bytes(), str(kept) in caplog.text) == (content, True)


def test_a_table_saved_in_the_database_is_kept(study, rerun):
    with duckdb.connect(study / "current/rankshift.duckdb") as connection:
        connection.execute("CREATE TABLE mine AS SELECT 7")
    rerun()
    with duckdb.connect(aside(study, "rankshift.duckdb")) as connection:
        assert connection.execute("FROM mine").fetchall() == [(7,)]


def test_a_database_with_a_table_in_its_log_is_not_taken_for_unchanged(study, rerun):
    rerun()
    database = (study / "current/rankshift.duckdb").resolve()
    with duckdb.connect(database) as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection.execute("CREATE TABLE mine AS SELECT 7")
    assert database not in unchanged_published_files(database.parent, StudyFolder(study.parent, "small").store)
    rerun()
    with duckdb.connect(aside(study, "rankshift.duckdb")) as connection:
        assert connection.execute("FROM mine").fetchall() == [(7,)]


def test_the_history_follows_results_that_were_made_again(study, rerun):
    shutil.rmtree(study / "store/report")
    shutil.rmtree(study / "store/verdict")
    cache = study / "automation/history_rows.json"
    cache.write_text(cache.read_text().replace('"Made (UTC)": "20', '"Made (UTC)": "19'))
    rerun()
    assets = json.loads((study / "current/results.json").read_text())["provenance"]["assets"]
    made_at = max(asset["made_at"] for asset in assets.values())
    assert pd.read_csv(study / "history.csv")["Made (UTC)"].to_list() == [made_at[:16].replace("T", " ")]


def test_nothing_is_written_through_a_link_to_the_users_folder(study, rerun, tmp_path):
    (study / "current/shareable").rename(tmp_path / "paper")
    (study / "current/shareable").symlink_to(tmp_path / "paper")
    edited = change_a_digit(tmp_path / "paper/methods.tex")
    rerun()
    assert ((tmp_path / "paper/methods.tex").read_bytes(), damaged_files(study / "current")) == (edited, [])


@pytest.mark.parametrize("earlier_release", [False, True])
def test_files_left_behind_are_named_and_survive_cleaning(study, tmp_path, caplog, capsys, earlier_release):
    old = preview(tmp_path).resolve()
    step = Local(tmp_path / "study.yaml").make("summary_features").path
    (study / "current").unlink()
    if earlier_release:
        without_checksums(study)
    shutil.copytree(old, study / "results/submitted")
    shutil.copytree(step, step.with_name("backup"))
    added = [old / "paper.tex", step / "notes.txt", study / "results/notes.txt", study / "store/notes.partial"]
    for path in added:
        path.write_text("mine")
    change_a_digit(old / "attrition.csv")
    copies = [*files.files_in(study / "results/submitted"), *files.files_in(step.with_name("backup"))]
    mine = {path: path.read_bytes() for path in [*added, *copies, old / "attrition.csv"]}
    write_study(tmp_path, made_up_cases(400), **KEYS)
    assert preview(tmp_path).resolve() != old
    assert all(text in caplog.text for text in (str(old), "attrition.csv", "paper.tex"))

    before = files.files_in(study)
    stored.clean(tmp_path / "study.yaml", study.parent, 0, delete=False)
    going, staying = capsys.readouterr().out.split("Kept")
    assert all(path.exists() for path in before)
    assert all(str(path.relative_to(study)) in going for path in (old, step))
    assert ("submitted" in going, "submitted" in staying, "paper.tex" in staying) == (False, True, True)
    stored.clean(tmp_path / "study.yaml", study.parent, 0, delete=True)
    assert {path: path.read_bytes() for path in mine} == mine
    assert {path.name for path in [*old.iterdir(), *step.iterdir()]} == {"paper.tex", "attrition.csv", "notes.txt"}
    assert damaged_files(study / "preview") == []


@pytest.mark.parametrize("earlier_release", [False, True])
def test_damage_in_the_store_is_never_published(study, tmp_path, earlier_release):
    sound = (preview(tmp_path) / "attrition.csv").read_bytes()
    if earlier_release:
        without_checksums(study)
    (in_store,) = study.glob("store/cohort/*/attrition.csv")
    change_a_digit(in_store)
    assert (preview(tmp_path) / "attrition.csv").read_bytes() == in_store.read_bytes() == sound


def test_results_without_checksums_are_still_traced(study, tmp_path, capsys):
    without_checksums(study)
    stored.lineage(tmp_path / "study.yaml", "ranking", study.parent, short=True)
    assert "500 cases" in capsys.readouterr().out


def test_edited_results_are_not_passed_on(study, tmp_path):
    store = StudyFolder(study.parent, "small").store
    sound, file = results_in(study / "current", store), study / "current/results.json"
    file.write_text(file.read_text().replace('"cases": 500', '"cases": 900'))
    assert results_in(study / "current", store).cohort.cases == sound.cohort.cases == 500
    change_a_digit(study / "current/predictions.parquet")
    with pytest.raises(InputError, match=r"predictions\.parquet is damaged"):
        meds.predictions(study, tmp_path / "scored")


def test_compare_keeps_what_the_user_saved(tmp_path, caplog):
    strengths = {design: {"a": 1.0, "b": 0.5} for design in ("random", "temporal")}
    predictions = binormal_predictions(strengths, cases=300, seeds=1)
    published = compare(predictions, resamples=100, out=tmp_path).path
    (published / "shareable/paper.tex").write_text("mine")
    (published / "report.html").unlink()
    compare(predictions, resamples=100, out=tmp_path)
    assert ((published / "shareable/paper.tex").read_text(), "paper.tex" in caplog.text) == ("mine", True)


def test_a_changed_copy_of_a_frame_does_not_stand_in_for_it(tmp_path):
    frame = pd.DataFrame({"age": [61, 62]})
    path = saved_frame("cases", frame, tmp_path / "frames")
    (frame + 1).to_parquet(path)
    pd.testing.assert_frame_equal(pd.read_parquet(saved_frame("cases", frame, tmp_path / "frames")), frame)
    pd.testing.assert_frame_equal(pd.read_parquet(aside(tmp_path, path.name)), frame + 1)


def test_a_new_out_is_private(first):
    out = first / "out"
    assert {mode(path) for path in (out, out / ".dagster", out / "small", out / "small/current/shareable")} == {0o700}


def test_an_out_that_was_left_open_is_closed(study):
    (study / "runs").mkdir()
    folders = [study.parent, study.parent / ".dagster", study, study / "runs", study / "results"]
    for path in folders:
        path.chmod(0o755)
    StudyFolder(study.parent, "another").create()
    assert {mode(path) for path in folders} == {0o700}


@pytest.mark.parametrize("name", ["", "small"])
def test_a_folder_of_the_users_keeps_its_mode(tmp_path, name):
    write_study(tmp_path)
    theirs = tmp_path / "out" / name
    theirs.mkdir(parents=True)
    theirs.chmod(0o755)
    if name:
        (theirs / "notes.txt").write_text("mine")
    for _ in range(2):
        preview(tmp_path)
    ours = [path for path in theirs.iterdir() if path.name != "notes.txt"]
    assert (mode(theirs), {mode(path) & 0o077 for path in ours}) == (0o755, {0})


def test_a_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CLOCK_TICK_NS", 0)
    (path := tmp_path / "file").write_text("abc")
    assert files.sha256(path).startswith("ba7816bf")
    with monkeypatch.context() as patch:
        patch.delattr("hashlib.file_digest")
        assert files.sha256(path).startswith("ba7816bf")
    path.write_text("")
    assert files.sha256(path).startswith("e3b0c442")
