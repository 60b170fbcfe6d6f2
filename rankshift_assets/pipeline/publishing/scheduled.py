"""The record of what a study's schedule has stored. Automatic pruning deletes only what this record names."""

from rankshift_assets.engine.results import Result


class Scheduled(Result):
    """The runs that a schedule launched, and the folders that they created. Each list has the oldest entry first."""

    runs: list[str] = []
    """The ids of the runs."""
    results: list[str] = []
    """The names of the folders of published results that still hold patient rows."""
    snapshots: list[str] = []
    """The names of the folders that hold the rows of SQL queries."""

    def with_run(self, run_id: str) -> "Scheduled":
        return self.model_copy(update={"runs": _ending_with(self.runs, run_id)})

    def with_results(self, name: str) -> "Scheduled":
        return self.model_copy(update={"results": _ending_with(self.results, name)})

    def without_results(self, name: str) -> "Scheduled":
        return self.model_copy(update={"results": [other for other in self.results if other != name]})

    def with_snapshot(self, name: str) -> "Scheduled":
        return self.model_copy(update={"snapshots": _ending_with(self.snapshots, name)})


def _ending_with(names: list[str], last: str) -> list[str]:
    return [*(name for name in names if name != last), last]
