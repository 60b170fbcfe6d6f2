"""A study that monitors a column of risks in a growing table, with its schedule and sensor called in this process."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import dagster as dg
import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from rankshift_assets.config.loading import load_study
from rankshift_assets.orchestration import schedule
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.runs import all_seeds
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing import pruning
from rankshift_assets_tests.orchestration.servers import VARIABLE, webhook_server

STUDY = {
    "name": "ward",
    "source": {
        "kind": "tables",
        "tables": {"scores": "scores.csv"},
        "cases": {"sql": "SELECT * FROM scores"},
        "id": "id",
        "time": "time",
        "outcome": "died",
    },
    "existing_models": {"vendor": {"column": "risk"}},
    "algorithms": [],
    "analysis": {"resamples": 100, "by": "year", "outcome_delay": 0},
    "compute": {"cores": 1},
    "notify": VARIABLE,
}
SOUND_CASES = 4100
"""The number of cases for which the risks are right. From then on the odds of death are four times as high."""


def scores(count):
    """Return the first `count` rows of the table."""
    rng = np.random.default_rng(0)
    position = np.arange(6000)
    log_odds = rng.normal(-1.5, 1.3, len(position))
    died = rng.random(len(position)) < expit(log_odds + np.log(4) * (position >= SOUND_CASES))
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(position, "h")
    table = {"id": 770_001 + position, "time": time, "risk": expit(log_odds).round(4), "died": died.astype(int)}
    return pd.DataFrame(table)[:count]


class Monitored:
    """The study in `folder`, as a code server has loaded it."""

    def __init__(self, folder, instance):
        self.folder = folder
        self.instance = instance
        self.reload()

    @classmethod
    @contextmanager
    def opened(cls, folder):
        """Yield the study, with a schedule that does not wait for its files and that keeps one run's patient rows."""
        (folder / "out").mkdir(exist_ok=True)
        with (
            open_instance(folder / "out") as instance,
            mock.patch.object(schedule, "QUIET_SECONDS", 0),
            mock.patch.object(pruning, "KEPT_RUNS", 1),
        ):
            yield cls(folder, instance)

    def reload(self, **keys):
        """Write the study file with these keys changed, and load it."""
        (self.folder / "study.yaml").write_text(yaml.safe_dump(STUDY | keys))
        self.project = Project(load_study(self.folder / "study.yaml"), self.folder / "out")
        self.defs = definitions([self.project])

    def deliver(self, table):
        table.to_csv(self.folder / "scores.csv", index=False)

    def tick(self):
        return schedule.tick(self.project, self.instance)

    def _run(self, tags):
        job = self.defs.resolve_job_def("ward_study")
        return job.execute_in_process(instance=self.instance, tags=tags, raise_on_error=False)

    def run_by_hand(self):
        return self._run(all_seeds(self.project.study))

    def run_on_schedule(self):
        return self._run(self.tick().tags)

    def sense(self):
        """Evaluate the sensor as a newly started daemon would, with no cursor."""
        return self.defs.resolve_sensor_def("ward_notify")(dg.build_sensor_context(instance=self.instance))

    def check(self, asset, name):
        """Return the latest evaluation of a check, or None if there is none."""
        key = dg.AssetCheckKey(dg.AssetKey(["ward", asset]), name)
        record = self.instance.get_latest_asset_check_evaluation_record(key)
        return record.evaluation if record else None


@dataclass(frozen=True)
class FiveRuns:
    """A study's folder, the names of its results in order, and the messages that were sent of them."""

    folder: Path
    results: list[str]
    messages: list[dict]


def live_through_five_runs(folder):
    """Run the study by hand, and then four times on its schedule. The third run is the first to see the model fail.

    A user leaves a file of their own in the results of the fourth run, and edits one of their tables.
    """
    results = []
    with Monitored.opened(folder) as study, webhook_server() as webhook:
        for number, count in enumerate([4000, SOUND_CASES, 5000, 5100, 5200], 1):
            study.deliver(scores(count))
            run = study.run_by_hand() if number == 1 else study.run_on_schedule()
            assert run.success
            study.sense()
            study.sense()
            current = study.project.folder.linked("current")
            results.append(current.name)
            if number == 4:
                scores(20).to_parquet(current / "my_cases.parquet")
                scores(30).to_parquet(current / "existing_risks.parquet")
    return FiveRuns(folder, results, webhook.messages)
