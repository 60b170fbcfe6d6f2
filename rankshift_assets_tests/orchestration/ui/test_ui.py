"""`rankshift ui` with its daemon, driven through a real browser."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
import psutil
import pytest
from playwright.sync_api import expect

from rankshift_assets.orchestration.failures import failures_of
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.ui.reports import report_address
from rankshift_assets.sources.synthetic.release import write_release
from rankshift_assets_tests.helpers import (
    CHEAPEST,
    COMMAND,
    ROOT,
    Local,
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

LOCATION = "/locations/rankshift_assets.definitions"
MARKUP = "![a_long_name](/favicon.ico) | <b>*bold*</b> `code`"
NEVER = "0 0 29 2 *"
CLASSIC = ["logistic_regression", "random_forest", "xgboost", "lightgbm", "catboost"]
NETWORKS = ["mlp", "ft_transformer", "lstm", "gru_d", "tft"]


@dataclass
class Served:
    folder: Path
    url: str
    token: str
    process: psutil.Popen
    instance: dg.DagsterInstance

    def succeeded(self, wanted):
        runs = [run for run in self.instance.get_runs() if wanted(run)]
        assert not [run for run in runs if run.is_failure]
        return [run for run in runs if run.is_success]

    def last_tick(self):
        selector = '{repositoryName: "__repository__", repositoryLocationName: "rankshift_assets.definitions",'
        selector += ' scheduleName: "watch_on_new_release"}'
        fields = "... on Schedule { scheduleState { ticks(limit: 1) { skipReason } } }"
        reply = graphql(self.url, f"{{ scheduleOrError(scheduleSelector: {selector}) {{ {fields} }} }}", self.token)
        return "".join(tick["skipReason"] or "" for tick in reply["scheduleOrError"]["scheduleState"]["ticks"])


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    """A running UI with three studies.

    `ten` has ten algorithms and has never run, `small` has only its cohort, and `watch` has results and a next release
    that is half there.
    """
    folder = tmp_path_factory.mktemp("ui")
    port = free_port()
    write_release(folder / "watch/releases/old", 1300, label="3.1")
    write_release(folder / "watch/releases/new", 1500, label="3.2", seed=1)
    (folder / "watch/releases/new/icu/chartevents.csv.gz").rename(folder / "chartevents.csv.gz")
    source = {"kind": "mimic-iv", "path": "releases"}
    watch = write_study(folder / "watch", source=source, name="watch", schedule="* * * * *", **CHEAPEST)
    cases = made_up_cases().rename(columns={"pressure": MARKUP})
    small = write_study(folder / "small", cases, {"predictors": ["age", MARKUP, "ward"]}, schedule=NEVER)
    ten = write_study(
        folder / "ten",
        source={"kind": "mimic-iv", "path": "../watch/releases/old"},
        name="ten",
        algorithms=[*CLASSIC, *({"name": name, "space": {"epochs": 1}} for name in NETWORKS)],
        schedule=NEVER,
        **CHEAPEST,
    )
    Local(watch, folder / "out").publish()
    rankshift("run", small, "--until", "cohort", "--out", folder / "out")
    with (folder / "printed").open("w") as printed:
        command = [COMMAND, "ui", ten, small, watch, "--out", folder / "out", "--port", str(port)]
        process = psutil.Popen(command, start_new_session=True, stdout=printed, stderr=printed)
    try:
        url, token = wait_for(
            lambda: re.search(r"(http\S+)/\?token=(\w+)\n", (folder / "printed").read_text())
        ).groups()
        wait_for(lambda: {"small/ranking", "watch/ranking"} <= asset_keys(url, token))
        with open_instance(folder / "out") as instance:
            yield Served(folder, url, token, process, instance)
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait()
        print((folder / "printed").read_text())


@pytest.fixture(scope="module")
def page(ui):
    with browser_page(ui.url) as page:
        expect.set_options(timeout=PATIENCE)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"/?token={ui.token}")
        assert ui.token not in page.url
        yield page
        assert [url for url in asked if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


def launch_all_partitions(page, address):
    page.goto(address)
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("button", name="All", exact=True).click()
    page.get_by_role("button", name=re.compile("^Launch")).click()
    expect(page.get_by_role("button", name=re.compile("^Launch"))).to_be_hidden()
    page.goto("about:blank")


def opened(page, key):
    """Open the dialog of the metadata entry with this key, and return the dialog."""
    page.get_by_placeholder("Filter metadata keys").fill(key)
    page.get_by_text("Show Markdown").click()
    return page.get_by_role("dialog")


@pytest.fixture(scope="module")
def launched(ui, page):
    launch_all_partitions(page, f"{LOCATION}/jobs/small_study")
    return wait_for(
        lambda: ui.succeeded(lambda run: run.job_name == "small_study" and "dagster/backfill" in run.tags), 600
    )


def test_the_first_page_shows_the_release_that_is_not_ready(ui, page):
    wait_for(lambda: "chartevents.csv.gz is missing" in ui.last_tick())
    page.goto("/")
    expect(page.get_by_text(re.compile("A newer release is not ready")).first).to_be_visible()


def test_the_job_leads_to_ten_algorithms_and_then_to_their_answer(ui, page):
    page.goto(f"{LOCATION}/jobs/ten_study")
    expect(page.get_by_role("button", name="Materialize all")).to_be_in_viewport()
    launch_all_partitions(page, f"{LOCATION}/jobs/ten_study")
    wait_for(lambda: ui.succeeded(lambda run: run.job_name == "ten_study"), 900)
    results = json.loads((ui.folder / "out/ten/current/results.json").read_text())
    assert len({row["algorithm"] for row in results["scores"]}) == 10

    page.goto("/assets/ten/report")
    expect(page.get_by_role("link", name="Open the report")).to_be_in_viewport()
    expect(page.get_by_role("row", name="answer").first).to_contain_text(results["answer"]["headline"])
    page.goto("/assets/ten/ranking")
    expect(page.get_by_text(re.compile("^Synthetic data: .* came first"))).to_be_in_viewport()
    panel = page.locator("[class*=assetEventMetadataScrollContainer]").last
    assert panel.evaluate("panel => panel.scrollWidth - panel.clientWidth") == 0


def test_a_study_launched_in_the_browser_succeeds_beside_the_command_lines_run(ui, page, launched):
    page.goto(f"{LOCATION}/jobs/small_study/runs")
    expect(page.get_by_text("Success", exact=True)).to_have_count(2)
    assert len(launched) == 1
    assert (ui.folder / "out/small/current/report.html").exists()


def test_a_ranking_leads_back_to_its_release(ui, page, launched):
    results = json.loads((ui.folder / "out/small/current/results.json").read_text())
    score = next(row for row in results["scores"] if (row["design"], row["metric"]) == ("temporal", "auprc"))
    page.goto("/assets/small/ranking")
    expect(page.get_by_text(f"{score['mean']:.3f} ({score['low']:.3f}").first).to_be_visible()
    page.get_by_placeholder("Filter metadata keys").fill("plot")
    page.get_by_text("Show Markdown").click()
    assert page.get_by_alt_text("slope_chart").evaluate("image => image.decode().then(() => image.naturalWidth)") > 500
    page.get_by_role("button", name="Close").click()
    page.get_by_placeholder("Filter metadata keys").fill("from release")
    page.get_by_role("link", name="as it was then").click()
    page.wait_for_url(re.compile("assets/small/release"))
    page.get_by_role("row", name="files").get_by_text("Show Markdown").click()
    expect(page.get_by_role("dialog").get_by_text(results["source"]["files"][0]["sha256"])).to_be_visible()


@pytest.mark.parametrize("asset", ["ranking", "verdict", "report", "cohort"])
def test_no_table_is_cut_off(page, launched, asset):
    page.goto(f"/assets/small/{asset}")
    panel = page.locator("[class*=assetEventMetadataScrollContainer]").last
    expect(panel.get_by_role("link", name="as it was then").first).to_be_attached()
    assert panel.evaluate("panel => panel.scrollWidth - panel.clientWidth") == 0


def test_a_wide_table_opens_whole_and_users_text_stays_text(page, launched):
    page.goto("/assets/small/summary_features")
    table = opened(page, "columns").get_by_role("table")
    expect(table.get_by_role("row").nth(2).get_by_role("cell")).to_have_text([MARKUP, "number", "0.0"])
    expect(table.locator("img, b, em, code, a")).to_have_count(0)


def test_one_click_opens_the_report(ui, page, launched):
    page.goto("/assets/small/report")
    page.get_by_role("link", name="Open the report").click()
    expect(page).to_have_title(re.compile("^small: "))
    with page.expect_download() as download:
        page.get_by_role("link", name="methods.tex").click()
    assert download.value.path().read_bytes() == (ui.folder / "out/small/current/shareable/methods.tex").read_bytes()


def test_a_script_in_a_report_does_not_run(ui, page):
    results = (ui.folder / "out/watch/current").resolve()
    planted = results / "shareable/planted.html"
    planted.write_text("<title>inert</title><script>document.title = 'ran'</script>")
    page.goto(f"/reports/watch/{results.name}/planted.html")
    planted.unlink()
    assert page.title() == "inert"


def test_the_real_server_is_behind_the_guard(ui):
    def status(path, **headers):
        connection = http.client.HTTPConnection(ui.url.removeprefix("http://"))
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    token = {"Authorization": f"Bearer {ui.token}"}
    report = report_address((ui.folder / "out/watch/current").resolve())
    for path in ("/runs", "/server_info", "/favicon.ico", report):
        assert [status(path), status(path, **token), status(path, **token, Host="elsewhere.invalid")] == [401, 200, 403]
    assert [status("/"), status("/", **token)] == [401, 307]
    assert status("/graphql?query=%7Bversion%7D", **token) == 405
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Protocol": "graphql-ws"}
    assert status("/graphql", **upgrade) == status("/graphql", **upgrade, **token, Origin="http://127.0.0.1:1") == 403
    assert status("/graphql", **upgrade, **token, Origin=ui.url) == 101


def test_a_run_of_the_command_line_is_re_executed_on_the_study_as_it_was_last_loaded(ui):
    (first,) = ui.instance.get_runs(dg.RunsFilter(job_name="small_study"), limit=1, ascending=True)

    def re_execute():
        parameters = f'{{parentRunId: "{first.run_id}", strategy: ALL_STEPS}}'
        fields = "... on LaunchRunSuccess { run { runId } }"
        mutation = f"mutation {{ launchRunReexecution(reexecutionParams: {parameters}) {{ {fields} }} }}"
        answer = graphql(ui.url, mutation, ui.token)
        run_id = answer["launchRunReexecution"]["run"]["runId"]
        wait_for(lambda: ui.instance.get_run_by_id(run_id).is_finished)
        return ui.instance.get_run_by_id(run_id)

    assert re_execute().is_success
    study = ui.folder / "small/study.yaml"
    loaded = study.read_text()
    study.write_text(loaded.replace("lightgbm", "xgboost"))
    failures = failures_of(ui.instance, re_execute().run_id)
    study.write_text(loaded)
    assert [failure.text for failure in failures] == [
        f"{study} has changed since it was loaded. Reload the definitions."
    ]


def test_one_seed_and_one_algorithm(ui, page, launched):
    page.goto("/assets/small/fit/lightgbm/temporal?view=partitions&partition=1")
    page.get_by_role("button", name=re.compile("Materialize")).first.click()
    page.get_by_role("button", name="Launch 1 run").click()
    expect(page.get_by_role("button", name=re.compile("^Launch"))).to_be_hidden()
    (run,) = wait_for(lambda: ui.succeeded(lambda run: run.tags.get("dagster/partition") == "1"))
    assert run.asset_selection == {dg.AssetKey(["small", "fit", "lightgbm", "temporal"])}

    launch_all_partitions(page, f"{LOCATION}/asset-groups/small_lightgbm")

    def materialised():
        runs = ui.succeeded(lambda run: not run.job_name.endswith("_study") and "dagster/backfill" in run.tags)
        return {key.to_user_string() for run in runs for key in run.asset_selection}

    wait_for(lambda: len(materialised()) >= 5, 600)
    assert materialised() == {"small/fit/lightgbm/random_splits", "small/fit/lightgbm/subsamples"} | {
        f"small/{stage}/lightgbm/{design}" for stage in ("tuning", "fit") for design in ("random", "temporal")
    }


def test_a_new_release_waits_until_it_is_whole_and_then_launches_one_run(ui, page):
    def rebuilds():
        return ui.instance.get_runs(dg.RunsFilter(job_name="watch_study"))

    wait_for(lambda: "chartevents.csv.gz is missing" in ui.last_tick())
    old = (ui.folder / "out/watch/current").resolve()
    assert rebuilds() == []
    (ui.folder / "chartevents.csv.gz").rename(ui.folder / "watch/releases/new/icu/chartevents.csv.gz")
    wait_for(lambda: ui.succeeded(lambda run: run.job_name == "watch_study"), 600)
    wait_for(lambda: "up to date with release 3.2 (synthetic)" in ui.last_tick())
    assert len(rebuilds()) == 1
    observations = ui.instance.fetch_observations(dg.AssetKey(["watch", "source"]), 9, ascending=True).records
    labels = [record.asset_observation.metadata["release"].value for record in observations]
    assert labels == ["3.1 (synthetic)", "3.2 (synthetic)"]
    assert observations[-1].timestamp < ui.instance.get_run_records(dg.RunsFilter(job_name="watch_study"))[0].start_time
    page.goto("/assets/watch/source")
    expect(page.get_by_text("3.2 (synthetic)").first).to_be_visible()
    assert json.loads((old / "results.json").read_text())["source"]["release"] == "3.1 (synthetic)"
    assert "Synthetic data" in (ui.folder / "out/watch/current/shareable/figures/slope_chart.svg").read_text()
    compared = ui.instance.get_latest_materialization_event(dg.AssetKey(["watch", "release_comparison"]))
    assert compared.asset_materialization.metadata["compared_with"].value == "3.1 (synthetic)"


def test_a_reload_shows_an_edited_study_also_after_a_typing_error(ui):
    def reload(old, new):
        """Edit the study file, reload it as the UI's button does, and return the server's reply as text."""
        study.write_text(study.read_text().replace(old, new))
        jobs = "... on RepositoryLocation { repositories { pipelines { name } } }"
        entries = f"locationEntries {{ locationOrLoadError {{ {jobs} ... on PythonError {{ cause {{ message }} }} }} }}"
        return str(graphql(ui.url, f"mutation {{ reloadWorkspace {{ ... on Workspace {{ {entries} }} }} }}", ui.token))

    study = ui.folder / "small/study.yaml"
    assert "Did you mean 'xgboost'?" in reload("lightgbm", "xgbost")
    assert "small_study" in reload("xgbost", "xgboost")
    assert "small/fit/xgboost/temporal" in asset_keys(ui.url, ui.token)


def test_dagster_gives_up_on_a_tick_no_sooner_than_the_longest_query_may(ui):
    """Dagster reads these variables when it is imported, and would repeat a tick that has timed out."""
    limits = {"code-server": "DAGSTER_GRPC_TIMEOUT_SECONDS", "dagster._daemon": "DAGSTER_SCHEDULE_GRPC_TIMEOUT_SECONDS"}
    for program, variable in limits.items():
        (process,) = (child for child in ui.process.children() if program in child.cmdline())
        assert int(process.environ()[variable]) > 10_000 * 60


def test_no_other_user_can_reach_a_socket_or_read_the_token(ui):
    sockets = []
    command_lines = []
    for member in [ui.process, *ui.process.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            sockets += member.net_connections("all")
            command_lines += member.cmdline()
    ports = {f"http://{each.laddr.ip}:{each.laddr.port}" for each in sockets if each.status == "LISTEN"}
    assert ports == {ui.url}
    paths = {Path(each.laddr) for each in sockets if each.family == socket.AF_UNIX and each.laddr}
    assert {stat.S_IMODE(path.parent.stat().st_mode) for path in paths} == {0o700}
    assert ui.token not in " ".join(command_lines)
    assert (ui.folder / "printed").read_text().count(ui.token) == 1
    stored = [file for file in (ui.folder / "out").rglob("*") if file.is_file()]
    assert stored
    for file in stored:
        # SQLite's log files come and go while the daemon runs.
        with contextlib.suppress(FileNotFoundError):
            assert ui.token.encode() not in file.read_bytes(), file


def test_a_second_ui_is_refused_and_ctrl_c_leaves_no_process(ui):
    second = ["ui", ui.folder / "small/study.yaml", "--out", ui.folder / "out", "--port"]
    assert "Choose another" in rankshift(*second, ui.url.rpartition(":")[2], expect=2).stderr
    assert "already serves" in rankshift(*second, free_port(), expect=2).stderr
    assert "16 or more" in rankshift(*second, free_port(), expect=2, RANKSHIFT_TOKEN="short").stderr
    family = ui.process.children(recursive=True)
    os.killpg(ui.process.pid, signal.SIGINT)
    assert ui.process.wait() == 0
    assert alive(family) == []


def test_dagster_dev_in_the_checkout_shows_the_users_study(tmp_path):
    port = free_port()
    names = {"RANKSHIFT_STUDY": write_study(tmp_path), "RANKSHIFT_OUT": tmp_path}
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"} | names
    command = [Path(COMMAND).with_name("dagster"), "dev", "--port", str(port)]
    with subprocess.Popen(command, cwd=ROOT, env=environment) as server:
        try:
            assert "small/fit/lightgbm/temporal" in wait_for(lambda: asset_keys(f"http://127.0.0.1:{port}"))
        finally:
            server.terminate()
