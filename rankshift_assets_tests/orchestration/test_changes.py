"""What Dagster shows after the study or its files have changed, and what becomes of damaged results."""

import functools
import hashlib
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import dagster as dg
import pandas as pd
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from rankshift_assets import load_model, load_results
from rankshift_assets.cli import deploying, stored
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.running import run_study
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.pipeline.project import Project
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow


class Loaded:
    """A study as the UI has it after a reload, with its runs in this process."""

    def __init__(self, folder, instance):
        study = folder / "study.yaml"
        self.project, self.instance = Project(load_study(study), folder / "out", study), instance
        self.defs = definitions([self.project])

    def materialise(self, assets=None):
        selection = assets and [f"small/{asset}" for asset in assets]
        is_by_seed = assets is None or any(asset.startswith("fit/") for asset in assets)
        how = {"selection": selection, "tags": all_seeds(self.project.study) if is_by_seed else None}
        if assets is None:
            how["selection"] = [f"small/{asset}" for asset in self.project.blueprint.assets]
        return dg.materialize(self.defs.assets, resources=self.defs.resources, instance=self.instance, **how)

    def unsynced(self, seed=None):
        """As the UI's button has them or, with a seed, as the pages of partitions do."""
        graph = self.defs.resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        keys = [key for key in graph.materializable_asset_keys if seed is None or graph.get(key).is_partitioned]
        keys = [key for key in keys if key.path[-1] != "export"]  # It is not in the job, whose button this is.
        return {"/".join(key.path[1:]) for key in keys if resolver.get_status(key, seed) != StaleStatus.FRESH}

    def red(self):
        """The assets whose latest run, or that of a seed, failed before it made them, and the checks that failed."""
        red = set()
        for run in self.instance.get_runs(ascending=True):
            for event in (entry.dagster_event for entry in self.instance.all_logs(run.run_id) if entry.dagster_event):
                if event.event_type == dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED and run.is_failure:
                    red.add((event.asset_key.to_user_string(), event.event_specific_data.partition))
                elif event.event_type == dg.DagsterEventType.ASSET_MATERIALIZATION:
                    red -= {(event.asset_key.to_user_string(), seed) for seed in (None, event.partition)}
                elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
                    check = event.event_specific_data
                    (red.discard if check.passed else red.add)((check.check_name, None))
        return {name for name, _ in red}

    def events(self, asset):
        """The metadata of each, the oldest first."""
        records = self.instance.fetch_materializations(dg.AssetKey(["small", asset]), 9, ascending=True).records
        return {
            int(each.timestamp * 1000): {name: one.value for name, one in each.asset_materialization.metadata.items()}
            for each in records
        }


def rows(markdown):
    header, _, *lines = (line.replace("\\", "").strip("|").split("|") for line in markdown.strip().splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    write_study(folder, made_up_cases(500), **CHEAPEST)
    (folder / "out").mkdir()
    with open_instance(folder / "out") as instance:
        Loaded(folder, instance).materialise()
    return folder


@pytest.fixture
def reload(first, tmp_path):
    shutil.copytree(first, tmp_path, symlinks=True, dirs_exist_ok=True)
    with open_instance(tmp_path / "out") as instance:
        yield functools.partial(Loaded, tmp_path, instance)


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


def test_an_export_that_is_not_whole_is_written_again(reload):
    ui = reload()
    ui.materialise(["export"])
    (folder,) = ui.project.folder.path.glob("exports/*")
    written = (folder / "model.onnx").stat().st_ino
    ui.materialise(["export"])
    assert (folder / "model.onnx").stat().st_ino == written
    (folder / "notes.txt").write_text("mine")
    for name in ("model.onnx", "MODEL_CARD.md"):
        (folder / name).unlink()
        ui.materialise(["export"])
        assert (folder / name).is_file()
        assert load_model(folder).recipe.origin.results == folder.name
    assert [path.read_text() for path in ui.project.folder.path.glob("set-aside/**/notes.txt")] == ["mine"]


def test_a_damaged_release_is_a_sentence_for_the_export_and_for_a_users_asset(reload, tmp_path):
    @dg.asset(ins={"cohort": dg.AssetIn(["small", "cohort"])})
    def mine(cohort):
        pytest.fail("there is no cohort to read")

    ui = reload()
    (tmp_path / "cases.csv").unlink()
    with pytest.raises(dg.Failure, match=r"cases\.csv"):
        ui.materialise(["export"])
    with pytest.raises(dg.Failure, match=r"cases\.csv"):
        dg.materialize([*ui.defs.assets, mine], selection=[mine], resources=ui.defs.resources)


@pytest.mark.parametrize("by_the_asset", [False, True])
def test_clean_keeps_and_names_the_results_that_a_model_came_from(reload, tmp_path, capsys, by_the_asset):
    ui, study = reload(), tmp_path / "study.yaml"
    old = ui.project.folder.linked("current")
    if by_the_asset:
        ui.materialise(["export"])
        ui.instance.wipe_assets([dg.AssetKey(["small", "export"])])
    else:
        deploying.export(study, ui.project.out, tmp_path / "model", None, tested=True)
    before = contents(old)
    Local(write_study(tmp_path, **CHEAPEST | {"analysis": CHEAPEST["analysis"] | {"resamples": 101}})).publish()
    assert ui.project.folder.linked("current") != old
    stored.clean(study, ui.project.out, 0, delete=True)
    assert contents(old) == before
    model = old.parents[1] / "exports" / old.name if by_the_asset else tmp_path / "model"
    assert f"results/{old.name}, to {model}" in capsys.readouterr().out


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
    study, out = second.project.out.parent / "study.yaml", second.project.out
    both = [load_results(each / "small") for each in (out, first / "out")]
    listed = pd.read_csv(out / "small/history.csv", dtype=str)
    assert list(listed["Results"]) == [results.path.name for results in both]
    assert list(listed["Release"]) == [results.summary["source"]["release"] for results in both]
    assert list(listed["Random split's cost"].str.split().str[0]) == [
        {"inconclusive": "unsettled"}.get(result := each.verdict["result"], result) for each in both
    ]
    assert pd.to_datetime(listed["Made (UTC)"]).notna().all()
    stored.history(study, out)
    assert both[1].summary["source"]["release"] in capsys.readouterr().out
    stored.lineage(study, "ranking", out, both[1].path.name[:6], short=True)
    assert "cases: 500" in capsys.readouterr().out


def test_the_lineage_of_the_ranking_is_a_short_chain(second):
    chain = {row["step"]: row["what"] for row in rows(list(second.events("ranking").values())[-1]["lineage"])}
    assert len(chain) < 15
    main = ["ranking", "predictions", "fit", "tuning", "splits", "cohort", "release"]
    assert [step for step in chain if step in main] == main
    assert chain["fit"] == "10 of them: logistic_regression, lightgbm by random, temporal, subsamples"
    assert "cases: 600" in chain["cohort"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".duckdb")
    return {path.relative_to(folder): path.read_bytes() for path in files}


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
