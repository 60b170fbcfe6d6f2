"""Runs that are re-executed in the browser after the study has changed."""

import re
from pathlib import Path

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from rankshift_assets import load_results
from rankshift_assets.cli import stored
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets_tests.helpers import (
    COMMAND,
    alive,
    asset_keys,
    free_port,
    graphql,
    made_up_cases,
    rankshift,
    wait_for,
    write_study,
)
from rankshift_assets_tests.orchestration.ui.browser import PATIENCE, browser_page

pytestmark = pytest.mark.slow
TOKEN = "a-token-for-this-test"
ALGORITHMS = ["logistic_regression", "lightgbm"]


def study(folder, *, seeds, algorithms=ALGORITHMS):
    budget = {"preset": "quick", "trials": 1, "seeds": seeds}
    analysis = {"resamples": 100, "shift": False, "updating": False}
    return write_study(
        folder, made_up_cases(500), algorithms=algorithms, budget=budget, analysis=analysis, schedule="0 0 29 2 *"
    )


class Session:
    def __init__(self, folder, url, instance, page, server):
        self.server = server
        self.folder = folder
        self.url = url
        self.instance = instance
        self.page = page
        # `--until cohort` came first, so this run is of some assets, and names them.
        self.run = instance.get_runs(limit=1)[0]

    def reload(self, **keys):
        study(self.folder, **keys)
        location = 'repositoryLocationName: "rankshift_assets.definitions"'
        assert graphql(self.url, f"mutation {{ reloadRepositoryLocation({location}) {{ __typename }} }}", TOKEN)

    def reexecute(self):
        self.page.goto(f"{self.url}/runs/{self.run.run_id}")
        self.page.get_by_role("button", name="Re-execute all").click()


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reexecution")
    port = free_port()
    arguments = (study(folder, seeds=2), "--out", folder / "out")
    url = f"http://127.0.0.1:{port}"
    rankshift("run", *arguments, "--until", "cohort")
    rankshift("run", *arguments)
    command = ["env", f"RANKSHIFT_TOKEN={TOKEN}", COMMAND, "ui", *arguments, "--port", str(port)]
    with psutil.Popen(command) as server:
        try:
            wait_for(lambda: asset_keys(url, TOKEN))
            with open_instance(folder / "out") as instance, browser_page(url) as page:
                page.goto(f"{url}/?token={TOKEN}")
                yield Session(folder, url, instance, page, server)
        finally:
            if server.poll() is None:
                server.terminate()


@pytest.mark.parametrize(
    ("keys", "gone"),
    [
        ({"seeds": 1}, "seed 1"),
        ({"seeds": 2, "algorithms": ["logistic_regression", "xgboost"]}, "small/fit/lightgbm/random"),
    ],
)
def test_what_the_study_has_lost_is_named_and_no_run_is_left(ui, keys, gone):
    ui.reload(**keys)
    before = len(ui.instance.get_runs())
    with ui.page.expect_response(lambda response: "Reexecution" in response.url) as answered:
        ui.reexecute()
    assert answered.value.status == 200
    expect(ui.page.get_by_text(f"This run has {gone}, which")).to_be_visible(timeout=PATIENCE)
    assert len(ui.instance.get_runs()) == before


def test_seeds_that_were_added_are_fitted_too(ui):
    ui.reload(seeds=3)
    ui.reexecute()
    (run,) = wait_for(lambda: [run for run in ui.instance.get_runs() if run.parent_run_id and run.is_finished], 600)
    assert run.is_success
    assert set(load_results(ui.folder / "out/small").predictions["seed"]) == {0, 1, 2}
    assert ui.instance.get_materialized_partitions(dg.AssetKey(["small", "fit", "lightgbm", "random"])) == set("012")


def test_an_older_ranking_links_to_its_own_fits(ui):
    def first_event(*key):
        return ui.instance.fetch_materializations(dg.AssetKey(["small", *key]), 2, ascending=True).records

    ui.page.goto(f"{ui.url}/assets/small/ranking?view=events&asOf={int(first_event('ranking')[0].timestamp * 1000)}")
    ui.page.get_by_role("row", name="from fits").get_by_text("Show Markdown").click()
    ui.page.get_by_role("link", name="fit/lightgbm/temporal").click()
    made_at = int(first_event("fit", "lightgbm", "temporal")[-1].timestamp * 1000)
    ui.page.wait_for_url(re.compile(f"assets/small/fit/lightgbm/temporal.*asOf={made_at}"))
    expect(ui.page.get_by_text(ui.run.run_id[:8]).first).to_be_visible(timeout=PATIENCE)


def test_a_kill_of_the_ui_ends_all_its_processes_and_blocks_nothing(ui):
    earlier = {run.run_id for run in ui.instance.get_runs()}
    waiting = (dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.QUEUED)
    ui.reexecute()
    (run,) = wait_for(
        lambda: [run for run in ui.instance.get_runs() if run.run_id not in earlier and run.status not in waiting]
    )
    (daemon,) = (child for child in ui.server.children() if "dagster._daemon" in child.cmdline())
    family = ui.server.children(recursive=True)
    temporary = Path(daemon.environ()["TMPDIR"])
    ui.server.kill()
    wait_for(lambda: not alive(family))
    assert not temporary.exists()
    stored.clean(ui.folder / "study.yaml", ui.folder / "out", 0, delete=True)
    assert ui.instance.get_run_by_id(run.run_id).is_finished
