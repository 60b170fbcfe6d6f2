"""What a study's things are called in Dagster."""

import dagster as dg

from rankshift_assets.config.study import Study

LOCATION = "rankshift_assets.definitions"
RELEASE_TAG = "rankshift/release"


class DagsterNames:
    def __init__(self, study: Study) -> None:
        self.prefix = study.name.replace("-", "_")
        self.job = f"{self.prefix}_study"
        self.schedule = f"{self.prefix}_on_new_release"
        self.tables = f"tables_{self.prefix}"
        self.io_manager = f"store_{self.prefix}"

    def asset(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, *asset.split("/")])

    def op(self, asset: str) -> str:
        return "__".join(self.asset(asset).path)
