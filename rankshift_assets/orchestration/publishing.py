"""Publishes a study's results from within a Dagster run, and tidies up after a scheduled run."""

import dagster as dg

from rankshift_assets.orchestration.feed import record_published
from rankshift_assets.orchestration.history import AssetHistory
from rankshift_assets.orchestration.runs import active_runs, is_the_schedules_own
from rankshift_assets.pipeline.publishing.pruning import prune


def publish(history: AssetHistory, run: dg.DagsterRun) -> None:
    """Publish the stored report as the study's current results. A scheduled run then prunes the earlier ones."""
    project = history.project
    is_prunable = is_the_schedules_own(run) and not project.study.trains
    project.folder.publish("current", [history.graph.report], is_prunable=is_prunable)
    record_published(history.instance, project, history.graph.release)
    # Another run could be reading what would be deleted. The schedule's next look then does the pruning.
    is_alone = all(other.run_id == run.run_id for other in active_runs(history.instance, project.study))
    if is_prunable and is_alone:
        prune(project)
