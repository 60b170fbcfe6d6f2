"""Frees the disk space of a study's superseded results, at a time when no Dagster run can be using them."""

from rankshift_assets.engine.files import delete_files
from rankshift_assets.errors import InputError
from rankshift_assets.orchestration.exports import recorded_exports
from rankshift_assets.orchestration.instance import open_instance
from rankshift_assets.orchestration.liveness import close_dead_runs, is_served
from rankshift_assets.orchestration.running import Observer, locking_results
from rankshift_assets.orchestration.runs import active_runs
from rankshift_assets.pipeline.project import Project
from rankshift_assets.pipeline.publishing.garbage_collection import Usage, usage
from rankshift_assets.pipeline.publishing.patient_rows import delete_with_a_note


def clean(project: Project, keep_results: int, observer: Observer, *, delete: bool) -> Usage:
    """Return the study's use of disk space. With `delete`, also delete what is superseded.

    `keep_results` is the number of earlier results that keep their patient rows. All results keep their aggregates.
    """
    if not project.folder.store.root.exists():
        raise InputError(f"Nothing is stored in {project.folder.path}.")
    with locking_results(project, observer), open_instance(project.folder.out) as instance:
        served = is_served(project.folder.out)
        close_dead_runs(instance, served=served)
        # A queued run counts only while a UI is running, since nothing else would launch it.
        if delete and active_runs(instance, project.study, with_queued=served):
            raise InputError("A run of this study is queued or under way. Clean when it has ended.")
        disk_usage = usage(project, keep_results, recorded_exports(project, instance))
        if delete:
            for folder, files in disk_usage.spare.files.items():
                if folder in disk_usage.earlier_aggregates.files:
                    delete_with_a_note(folder, files, by="clean")
                else:
                    delete_files(folder, files)
    return disk_usage
