"""What a run from the command line makes of results that were damaged or copied."""

import shutil
from pathlib import Path

import dagster as dg
import pytest

from rankshift_assets.cli import stored
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.running import run_study
from rankshift_assets.pipeline.project import Project
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study
from rankshift_assets_tests.orchestration.loaded_study import contents

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["results.json", "lineage.json", "cohort.parquet", "shareable/report.html"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:100])])
def test_a_damaged_file_is_published_again(first, reload, monkeypatch, name, damage):
    monkeypatch.setattr(schedule, "QUIET_SECONDS", 0)
    ui = reload()
    damage(ui.project.folder.path / "current" / name)
    assert isinstance(schedule.tick(ui.project, ui.instance), dg.RunRequest)
    finished = run_study(ui.project)
    assert contents(finished.published.resolve()) == contents((first / "out/small/current").resolve())
    assert len(ui.instance.get_runs()) == 1


def test_damaged_results_are_still_compared_with_the_next_release(reload, tmp_path):
    (tmp_path / "out/small/current/results.json").write_text("{")
    earlier = Local(write_study(tmp_path, made_up_cases(600), **CHEAPEST)).graph.snapshot.earlier_results
    assert earlier.facts["cases"] == 500
    (tmp_path / "out/small/current/lineage.json").write_text("")
    with pytest.raises(InputError, match=r"lineage\.json is damaged or missing\. Run the study"):
        stored.lineage(tmp_path / "study.yaml", "ranking", tmp_path / "out")


def test_a_copy_that_lost_its_links_and_modes_runs(first, tmp_path):
    shutil.copytree(first, tmp_path, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (tmp_path / "out/small/current/notes.txt").write_text("mine")
    finished = run_study(Project(load_study(tmp_path / "study.yaml"), tmp_path / "out"))
    assert (finished.published.is_symlink(), finished.fits.trained) == (True, 0)
    assert (finished.published / "cohort.parquet").stat().st_mode & 0o077 == 0
    assert [path.read_text() for path in tmp_path.rglob("notes.txt")] == ["mine"]
