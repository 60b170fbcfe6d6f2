"""A folder of MIMIC-IV releases whose results are of 3.2, and what the schedule makes of each thing that befalls it."""

import gzip
import json
import shutil

import dagster as dg
import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.running import run_study
from rankshift_assets.pipeline.project import Project
from rankshift_assets_tests.helpers import CHEAPEST, Local, write_study

pytestmark = pytest.mark.slow


class Shelf:
    def __init__(self, folder, original):
        self.folder = folder
        self.original = original

    def add(self, name, label):
        """A copy of one synthetic release under another label, or with None under none."""
        path = shutil.copytree(self.original, self.folder / "releases" / name)
        self.label(path, label)
        return path

    def label(self, path, label):
        (path / "SYNTHETIC.json").unlink(missing_ok=True)
        if label:
            (path / "SYNTHETIC.json").write_text(json.dumps({"release": label}))

    def project(self, path="releases"):
        study = write_study(self.folder, source={"kind": "mimic-iv", "path": path}, **CHEAPEST)
        return Project(load_study(study), self.folder / "out")

    def tick(self):
        """The release that a run is launched on, or the reason why none is."""
        with dg.DagsterInstance.ephemeral() as instance:
            answer = schedule.tick(self.project(), instance)
        return f"run {answer.tags['rankshift/release']}" if isinstance(answer, dg.RunRequest) else answer.skip_message


@pytest.fixture(scope="module")
def published(tmp_path_factory, synthetic_release):
    shelf = Shelf(tmp_path_factory.mktemp("shelf"), synthetic_release)
    shelf.add("old", "3.1")
    shelf.add("new", "3.2")
    shelf.project()
    Local(shelf.folder / "study.yaml").publish()
    return shelf.folder


@pytest.fixture
def shelf(published, synthetic_release, tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "QUIET_SECONDS", 0)
    shutil.copytree(published, tmp_path, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns("store"))
    return Shelf(tmp_path, synthetic_release)


def test_a_newer_release_is_run_and_an_older_one_is_not(shelf):
    shelf.add("older", "2.2")
    assert shelf.tick() == "The results are up to date with release 3.2 (synthetic)."
    shelf.add("newer", "3.10")
    assert shelf.tick() == "run 3.10 (synthetic)"


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda new: (new / "icu/chartevents.csv.gz").write_bytes(gzip.compress(b"a,b\n")[:-6]), "is cut short"),
        (lambda new: (new / "icu/chartevents.csv.gz.tmp").touch(), "chartevents.csv.gz.tmp is still being downloaded"),
        (lambda new: (new / "SYNTHETIC.json").write_text(""), "SYNTHETIC.json is empty"),
        (shutil.rmtree, "no longer there"),
    ],
)
def test_nothing_steps_back_unless_the_study_names_the_older_release(shelf, mishap, reason):
    mishap(shelf.folder / "releases/new")
    reason_given = shelf.tick()
    assert "are not taken back to release 3.1" in reason_given
    assert reason in reason_given
    with pytest.raises(InputError, match=r"set source\.path to .*releases/old"):
        run_study(shelf.project())
    assert shelf.project("releases/old").snapshot().release.label == "3.1 (synthetic)"


def test_a_plain_file_that_is_cut_in_mid_row_launches_nothing(shelf):
    newer = shelf.add("newer", "3.3")
    rows = gzip.decompress((newer / "icu/chartevents.csv.gz").read_bytes())
    (newer / "icu/chartevents.csv.gz").unlink()
    (newer / "icu/chartevents.csv").write_bytes(rows[:-30])
    assert "icu/chartevents.csv ends in the middle of a row" in shelf.tick()
    (newer / "icu/chartevents.csv").write_bytes(rows)
    assert shelf.tick() == "run 3.3 (synthetic)"


@pytest.mark.parametrize("name", ["incoming", "backup-2023", "2024.10.01"])
def test_a_release_with_no_version_is_passed_over_by_name(shelf, name):
    shelf.add(name, "synthetic")
    reason_given = shelf.tick()
    assert f"releases/{name} has no version" in reason_given
    assert "up to date" not in reason_given
    (shelf.folder / "releases" / name).rename(shelf.folder / "releases/mimic-iv-3.3")
    assert shelf.tick() == "run synthetic"


@pytest.mark.parametrize("alone", [False, True])
def test_tables_wait_for_their_label(shelf, alone):
    if alone:
        shutil.rmtree(shelf.folder / "releases")
        shutil.rmtree(shelf.folder / "out")
    newer = shelf.add("3.3", None)
    assert "has no label" in shelf.tick()
    shelf.label(newer, "3.3")
    assert shelf.tick() == "run 3.3 (synthetic)"


def test_a_folder_with_only_its_top_level_files_is_named(shelf):
    newer = shelf.add("newer", "3.3")
    for module in ("hosp", "icu"):
        shutil.rmtree(newer / module)
    assert f"{newer} has none of its tables yet" in shelf.tick()
    (newer / "SYNTHETIC.json").write_text("")
    assert f"{newer}/SYNTHETIC.json is empty or damaged" in shelf.tick()
