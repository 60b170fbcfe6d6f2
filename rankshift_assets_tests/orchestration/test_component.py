"""Two studies as components of a team's own Dagster project, which lies outside the checkout."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from rankshift_assets import load_results
from rankshift_assets_tests.helpers import CHEAPEST, ROOT, made_up_cases, write_study

PYPROJECT = """
[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "team"
"""
DEFINITIONS = """
from pathlib import Path

import dagster as dg

own_job = dg.define_asset_job("own_job", [dg.AssetKey(["second", "cohort"]), dg.AssetKey("cohort_size")])
defs = dg.Definitions.merge(
    dg.load_from_defs_folder(path_within_project=Path(__file__).parent),
    dg.Definitions(jobs=[own_job], executor=dg.multiprocess_executor, resources={"unit": "cases"}),
)


def resolve_own_job():
    return defs.resolve_job_def("own_job")
"""
OWN_ASSET = """
import dagster as dg


@dg.asset(ins={"cohort": dg.AssetIn(["second", "cohort"])})
def cohort_size(cohort, unit: dg.ResourceParam[str]) -> str:
    return f"{len(cohort)} {unit}"
"""
USE = """
import dagster as dg

from team.definitions import defs, resolve_own_job

if __name__ == "__main__":
    dg.Definitions.validate_loadable(defs)
    instance = dg.DagsterInstance.get()
    job = defs.resolve_job_def("first_study")
    assert job.executor_def.name == "in_process"
    assert job.execute_in_process(instance=instance, partition_key="0").success
    report = instance.get_latest_materialization_event(dg.AssetKey(["first", "report"]))
    print(report.asset_materialization.metadata["report"].value)

    # The team's executor gives each asset a process. The run also makes the release, which is not selected.
    with dg.execute_job(dg.reconstructable(resolve_own_job), instance) as result:
        assert result.success
    print(defs.load_asset_value("cohort_size", instance=instance))
"""


@pytest.mark.slow
def test_two_studies_run_beside_a_teams_own_asset_executor_and_resource(tmp_path):
    manuals_yaml = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/own-assets.md").read_text(), re.S)[1]
    files = {
        "pyproject.toml": PYPROJECT,
        "use.py": USE,
        "home/dagster.yaml": "telemetry: {enabled: false}",
        "team/__init__.py": "",
        "team/definitions.py": DEFINITIONS,
        "team/defs/__init__.py": "",
        "team/defs/own.py": OWN_ASSET,
    }
    for name, cases in (("first", 500), ("second", 450)):
        write_study(tmp_path / "studies" / name, made_up_cases(cases), name=name, compute={"cores": 1}, **CHEAPEST)
        component = yaml.safe_load(manuals_yaml)
        component["attributes"]["study"] = f"studies/{name}/study.yaml"
        files[f"team/defs/{name}/defs.yaml"] = yaml.safe_dump(component)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    environment = os.environ | {"DAGSTER_HOME": str(tmp_path / "home")}
    command = [sys.executable, tmp_path / "use.py"]
    done = subprocess.run(command, cwd=tmp_path / "home", env=environment, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr[-4000:]
    results = load_results(tmp_path / "results/first")
    assert len(results.cohort) == 500
    assert done.stdout.splitlines() == [str(results.path / "report.html"), "450 cases"]
