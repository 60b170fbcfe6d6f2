"""Whoever launches a run chooses its config, so that must redirect nothing."""

import dagster as dg
import pytest

from rankshift_assets.config.loading import load_study
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.pipeline.project import Project
from rankshift_assets_tests.helpers import write_study


def settings(config_type, path=()):
    """The path of each value that the schema lets a run set. `Any` is what Dagster gives a thing that reads none."""
    if hasattr(config_type, "fields"):
        return {
            each for name, field in config_type.fields.items() for each in settings(field.config_type, (*path, name))
        }
    return set() if config_type.key == "Any" else {".".join(path)}


@pytest.fixture(scope="module")
def defs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    return definitions([Project(load_study(write_study(folder)), folder)])


def test_a_run_can_configure_only_dagsters_logger_and_default_io_manager(defs):
    jobs = defs.resolve_all_job_defs()
    assert {job.name for job in jobs} == {"small_study", "__ASSET_JOB"}
    for job in jobs:
        configurable = settings(job.run_config_schema.config_type)
        assert configurable == {
            "loggers.console.config.log_level",
            "loggers.console.config.name",
            "resources.io_manager.config.base_dir",
        }


@pytest.mark.parametrize("config", [{"address": "tcp://127.0.0.1:1"}, {"database": "other.duckdb"}, {"out": "other"}])
def test_config_for_a_resource_is_refused(defs, config):
    job = defs.resolve_job_def("small_study")
    assert defs.resources
    for key in defs.resources:
        with pytest.raises(dg.DagsterInvalidConfigError, match="unexpected config entry"):
            dg.validate_run_config(job, {"resources": {key: {"config": config}}})


def test_the_default_io_manager_is_given_nothing_to_write(defs, tmp_path):
    """Its key is left free, since a user's definitions may be merged with the study's."""
    done = dg.materialize(
        defs.assets,
        selection=["small/release", "small/cohort", "small/splits"],
        resources={**defs.resources, "io_manager": dg.FilesystemIOManager(base_dir=str(tmp_path))},
    )
    assert done.get_asset_check_evaluations()
    assert list(tmp_path.iterdir()) == []
