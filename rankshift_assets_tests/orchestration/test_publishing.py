"""What the runs of a monitoring study leave on the disk, and what `clean` leaves of that."""

import pandas as pd
import pytest

from rankshift_assets import InputError, load_results
from rankshift_assets.cli import stored
from rankshift_assets.pipeline.publishing import history_rows
from rankshift_assets.pipeline.publishing.results import damaged_files
from rankshift_assets_tests.orchestration.loaded_study import contents
from rankshift_assets_tests.orchestration.monitored_study import scores

pytestmark = pytest.mark.slow


def table_sizes(folder):
    """Return the numbers of rows of the Parquet files with any, which tell which run wrote each file."""
    return {len(pd.read_parquet(path)) for path in folder.rglob("*.parquet")} - {0}


def results_of(monitored, five_runs, number):
    return monitored.project.folder.path / "results" / five_runs.results[number - 1]


@pytest.mark.parametrize("place", ["store", "snapshots", "results"])
def test_rows_stay_of_the_persons_run_the_first_detection_and_the_latest_run(five_runs, place):
    users_tables = {20, 30} if place == "results" else set()
    assert table_sizes(five_runs.folder / "out/ward" / place) == {4000, 5000, 5200} | users_tables


def test_pruned_results_open_and_say_why_a_table_is_gone(monitored, five_runs, capsys):
    results = load_results(results_of(monitored, five_runs, 2))
    assert results.validation["vendor"]["cases"] == results.attrition["cases"].iloc[-1] == 4100
    assert (results.path / "shareable/tables/calibration.csv").exists()
    assert "data:image/svg" in (results.path / "shareable/report.html").read_text()
    with pytest.raises(InputError, match=r"cohort\.parquet is gone.* only the latest scheduled runs"):
        _ = results.cohort
    with pytest.raises(InputError, match="no table 'predictions'"):
        _ = results.predictions
    stored.history(monitored.folder / "study.yaml", monitored.project.out)
    assert capsys.readouterr().out.count("deleted") == 2


def test_results_that_the_schedule_has_no_record_of_are_never_pruned(monitored, five_runs):
    """An earlier release of rankshift left no record of which runs were scheduled."""
    monitored.project.folder.scheduled.path.unlink()
    monitored.deliver(scores(5300))
    assert monitored.run_on_schedule().success
    assert damaged_files(results_of(monitored, five_runs, 5)) == []
    for place in ("store", "snapshots"):
        assert 5200 in table_sizes(monitored.project.folder.path / place)


def test_scheduled_results_that_a_person_runs_too_are_kept(monitored, five_runs):
    assert monitored.run_by_hand().success
    monitored.deliver(scores(5300))
    assert monitored.run_on_schedule().success
    assert damaged_files(results_of(monitored, five_runs, 5)) == []
    for place in ("store", "snapshots"):
        assert 5200 in table_sizes(monitored.project.folder.path / place)


def test_a_refused_feed_leaves_only_its_latest_snapshot(monitored):
    for count in (5300, 5400, 5500):
        monitored.deliver(pd.concat([scores(count), scores(1)]))
        assert "Waiting" in monitored.tick().skip_message
    assert table_sizes(monitored.project.folder.path / "snapshots") == {4000, 5000, 5200, 5501}


def test_clean_keeps_the_history_all_aggregates_and_the_first_detection(monitored, five_runs, capsys):
    study = monitored.project.folder.path
    history = (study / "history.csv").read_text()
    aggregates = contents(results_of(monitored, five_runs, 1) / "shareable")
    stored.clean(monitored.folder / "study.yaml", monitored.project.out, 0, delete=True)
    assert f"first detected a change in a model:\n  results/{five_runs.results[2]}" in capsys.readouterr().out
    assert table_sizes(study) == {20, 30, 5000, 5200}
    assert contents(results_of(monitored, five_runs, 1) / "shareable") == aggregates
    assert (study / "history.csv").read_text() == history
    assert [row["Results"] for row in monitored.project.folder.history_table().rows] == five_runs.results[::-1]
    with pytest.raises(InputError, match="by `rankshift clean`"):
        _ = load_results(results_of(monitored, five_runs, 1)).existing_risks


def test_the_history_is_listed_without_reading_earlier_results(monitored, monkeypatch):
    monkeypatch.setattr(history_rows, "results_in", lambda *_: pytest.fail("earlier results were read again"))
    assert len(monitored.project.folder.history_table().rows) == 5
