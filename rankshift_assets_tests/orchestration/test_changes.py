"""What Dagster shows after the study or its files have changed."""

import hashlib
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import pandas as pd
import pytest

from rankshift_assets import load_results
from rankshift_assets.cli import stored
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.running import run_study
from rankshift_assets_tests.helpers import CHEAPEST, made_up_cases, write_study
from rankshift_assets_tests.orchestration.loaded_study import Loaded

pytestmark = pytest.mark.slow


def rows(markdown):
    header, _, *lines = (line.replace("\\", "").strip("|").split("|") for line in markdown.strip().splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def test_an_edit_marks_all_that_follows_from_it_and_the_button_brings_that_up_to_date(reload, tmp_path):
    assert reload().unsynced() == set()
    write_study(tmp_path, source={"predictors": ["age", "ward"]}, **CHEAPEST)
    ui = reload()
    marked = ui.unsynced()
    assert {"summary_features", "tuning/lightgbm/temporal", "predictions", "ranking", "verdict", "report"} <= marked
    assert not {"release", "cohort", "splits"} & marked
    assert "fit/lightgbm/temporal" in ui.unsynced(seed="0") - marked
    ui.materialise(marked)
    assert ui.unsynced() == ui.unsynced(seed="0") == set()
    assert list(load_results(ui.project.folder.path).features) == ["case_id", "age", "ward"]


def test_a_new_release_is_observed_once_and_the_button_rebuilds_all(reload, tmp_path, monkeypatch):
    def observed_versions():
        records = ui.instance.fetch_observations(dg.AssetKey(["small", "source"]), 9).records
        return [record.asset_observation.tags["dagster/data_version"] for record in records]

    monkeypatch.setattr(schedule, "QUIET_SECONDS", 0)
    ui = reload()
    schedule.tick(ui.project, ui.instance)
    assert len(observed_versions()) == 1
    assert ui.unsynced() == set()

    made_up_cases(550, seed=1).to_csv(tmp_path / "cases.csv", index=False)
    for _ in range(2):
        schedule.tick(ui.project, ui.instance)
    assert ui.unsynced() == {"release", "ranking", "report", "release_comparison"}

    ui.materialise(ui.unsynced())
    assert ui.unsynced() == ui.unsynced(seed="0") == set()
    assert len(load_results(ui.project.folder.path).cohort) == 550
    assert len(observed_versions()) == len(set(observed_versions())) == 2


def test_mending_a_leak_and_pressing_the_button_leaves_nothing_red(reload, tmp_path):
    cases = made_up_cases(500)
    predictors = {"predictors": ["age", "pressure", "ward", "leak"]}
    write_study(tmp_path, cases.assign(leak=cases["died"]), **CHEAPEST)
    reload().materialise()
    write_study(tmp_path, source=predictors, **CHEAPEST)
    with pytest.raises(dg.Failure, match="A check failed"):
        reload().materialise()
    write_study(tmp_path, **CHEAPEST)
    ui = reload()
    assert "no_predictor_gives_the_outcome" in ui.red()
    assert {"small/report", "small/fit/lightgbm/temporal"} <= ui.red() - {f"small/{name}" for name in ui.unsynced()}
    ui.materialise(ui.unsynced())
    assert ui.red() == ui.unsynced() == ui.unsynced(seed="0") == set()


def test_the_command_line_clears_what_a_launch_without_a_reload_left_red(reload, tmp_path):
    ui = reload()
    write_study(tmp_path, source={"predictors": ["age"]}, **CHEAPEST)
    with pytest.raises(dg.Failure, match="Reload the definitions"):
        ui.materialise()
    write_study(tmp_path, **CHEAPEST)
    assert {"small/release", "small/fit/lightgbm/temporal", "small/report"} <= ui.red()
    assert run_study(ui.project).fits.trained == 0
    assert ui.red() == ui.unsynced() == set()
    run_study(ui.project)
    assert len(ui.instance.get_runs()) == 3


def test_one_algorithm_in_a_new_folder_makes_the_data_that_it_needs(tmp_path):
    write_study(tmp_path, made_up_cases(500), **CHEAPEST)
    with dg.DagsterInstance.ephemeral() as instance:
        ui = Loaded(tmp_path, instance)
        with pytest.raises(dg.Failure, match=r"Materialise tuning/logistic_regression/random first\.$"):
            ui.materialise(["fit/logistic_regression/random"])
        assert not list(tmp_path.glob("out/small/store/cohort/*"))
        ui.materialise(["tuning/logistic_regression/random", "fit/logistic_regression/random"])
        assert not {"release", "cohort", "splits", "summary_features"} & ui.unsynced()
        assert "fit/logistic_regression/random" not in ui.unsynced(seed="0")
    assert not list(tmp_path.glob("out/small/store/*/lightgbm"))


def test_a_leak_in_data_that_were_not_selected_fails_their_check(tmp_path):
    cases = made_up_cases(500)
    write_study(tmp_path, cases.assign(age=cases["died"]), **CHEAPEST)
    with dg.DagsterInstance.ephemeral() as instance:
        ui = Loaded(tmp_path, instance)
        with pytest.raises(dg.Failure, match=r"A check failed.*'age'"):
            ui.materialise(["tuning/logistic_regression/random"])
        assert "no_predictor_gives_the_outcome" in ui.red()


@pytest.fixture(scope="module")
def second(first, tmp_path_factory):
    """A second release, which is read first and then brought up to date by the button."""
    folder = tmp_path_factory.mktemp("second")
    shutil.copytree(first, folder, symlinks=True, dirs_exist_ok=True)
    write_study(folder, made_up_cases(600, seed=1), **CHEAPEST)
    with open_instance(folder / "out") as instance:
        ui = Loaded(folder, instance)
        with pytest.raises(dg.Failure, match="has not been read yet"):
            ui.materialise(["ranking"])
        ui.materialise(["release", "cohort", "static_predictors", "subgroups", "reference_scores", "splits"])
        assert "prevalence_adjustment" not in ui.unsynced()
        ui.materialise(ui.unsynced() | {"release_comparison"})
        yield ui


def test_what_lies_between_the_selected_assets_is_made_and_recorded(second):
    assert second.unsynced() == second.unsynced(seed="0") == set()
    assert len(second.events("prevalence_adjustment")) == 2


def test_each_event_leads_to_its_own_report_and_its_own_files(first, second):
    for event, folder in zip(second.events("report").values(), (first, second.project.out.parent), strict=True):
        report = Path(event["dagster/uri"])
        assert report.read_bytes() == (folder / "out/small/current/report.html").read_bytes()
        assert event["report"].endswith(f"/{report.parent.name}/report.html)")
        address = urlsplit(event["from release"].removesuffix(")").partition("(")[2])
        release = second.events("release")[int(parse_qs(address.query)["asOf"][0])]
        checksum = hashlib.sha256((folder / "cases.csv").read_bytes()).hexdigest()
        assert address.path == "/assets/small/release"
        assert checksum in str(release)


def test_earlier_results_are_listed_and_traced(first, second, capsys):
    study = second.project.out.parent / "study.yaml"
    out = second.project.out
    both = [load_results(each / "small") for each in (out, first / "out")]
    listed = pd.read_csv(out / "small/history.csv", dtype=str)
    assert list(listed["Results"]) == [results.path.name for results in both]
    assert list(listed["Release"]) == [results.summary["source"]["release"] for results in both]
    assert list(listed["Random split's cost"]) == [
        {"inconclusive": "cannot tell", "good_enough": "within the margin"}[each.verdict["result"]] for each in both
    ]
    assert pd.to_datetime(listed["Made (UTC)"]).notna().all()
    stored.history(study, out)
    assert both[1].summary["source"]["release"] in capsys.readouterr().out
    stored.lineage(study, "ranking", out, both[1].path.name[:6], short=True)
    assert "500 cases" in capsys.readouterr().out


def test_the_lineage_of_the_ranking_is_a_short_chain(second):
    chain = {row["step"]: row["what"] for row in rows(list(second.events("ranking").values())[-1]["lineage"])}
    assert len(chain) < 15
    main = ["ranking", "predictions", "fit", "tuning", "splits", "cohort", "release"]
    assert [step for step in chain if step in main] == main
    assert (
        chain["fit"] == "10 fits of logistic_regression and lightgbm, under the designs random, temporal and subsamples"
    )
    assert "600 cases" in chain["cohort"]
