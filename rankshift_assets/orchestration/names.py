"""The names that a study's assets, job, schedule and resources have in Dagster."""

import dagster as dg

from rankshift_assets.config.study import Study

LOCATION = "rankshift_assets.definitions"
"""The name of the Dagster code location, which is also the module that Dagster loads."""
RELEASE_TAG = "rankshift/release"
"""The run tag that holds the label of the data release which the run reads."""
SOURCE = "source"
"""The name of the observed asset that stands for a study's files or SQL queries."""


def key_prefix(study_name: str) -> str:
    """Return the first word of the asset keys of the study with this name."""
    return study_name.replace("-", "_")


class DagsterNames:
    """The Dagster names of one study. Each contains the study's name, so that studies can share a code location."""

    def __init__(self, study: Study) -> None:
        self.prefix = key_prefix(study.name)
        self.job = f"{self.prefix}_study"
        self.schedule = f"{self.prefix}_on_new_release"
        self.sensor = f"{self.prefix}_notify"
        self.tables = f"tables_{self.prefix}"
        self.io_manager = f"store_{self.prefix}"

    def asset(self, asset: str) -> dg.AssetKey:
        """Return the Dagster key for an asset's name within the study, such as `fit/lightgbm/temporal`."""
        return dg.AssetKey([self.prefix, *asset.split("/")])

    def op(self, asset: str) -> str:
        """Return the name of the Dagster op that makes the asset."""
        return "__".join(self.asset(asset).path)

    def group(self, group: str) -> str:
        """Return the Dagster name for one of the study's asset groups, such as `data`."""
        return f"{self.prefix}_{group}"

    def page(self, asset: str) -> str:
        """Return the address of the asset's page within Dagster's UI."""
        return f"/assets/{self.asset(asset).to_user_string()}"
