"""The observed asset at the head of a study's graph, which stands for the source's files or SQL queries.

Its data version is a digest of the files' checksums. So Dagster can show that a new data release has arrived before
any run has read the release.
"""

from collections.abc import Iterator

import dagster as dg

from rankshift_assets.config.study import Study
from rankshift_assets.engine.results import Json, to_json
from rankshift_assets.orchestration.failures import as_dagster_failures
from rankshift_assets.orchestration.history import DATA_VERSION, latest_observation, tags_of
from rankshift_assets.orchestration.names import SOURCE, DagsterNames
from rankshift_assets.orchestration.views.catalog import code_reference
from rankshift_assets.orchestration.views.values import metadata_values
from rankshift_assets.pipeline.project import Project
from rankshift_assets.sources.release import Release


def _metadata(release: Release) -> Json:
    return metadata_values(to_json(release.record()), synthetic=release.synthetic)


def record_observation(instance: dg.DagsterInstance, study: Study, release: Release) -> None:
    """Record in Dagster that the study's source now holds `release`, unless the latest observation already says so."""
    key = DagsterNames(study).asset(SOURCE)
    if tags_of(latest_observation(instance, key)).get(DATA_VERSION) == release.fingerprint:
        return
    observation = dg.AssetObservation(key, metadata=_metadata(release), tags={DATA_VERSION: release.fingerprint})
    instance.report_runless_asset_event(observation)


def source_asset(project: Project) -> dg.AssetsDefinition:
    """Return the study's observable source asset. Observing it checksums the files and runs any SQL queries."""
    names = DagsterNames(project.study)
    source = project.study.source
    spec = dg.AssetSpec(
        names.asset(SOURCE),
        description="The study's files or queries. The data version changes when they hold a new release.",
        group_name=names.group("data"),
        kinds={"sql" if source.queries else "file"},
        metadata=code_reference(type(source)),
    )

    @dg.multi_observable_source_asset(name=names.op(SOURCE), specs=[spec])
    def observe_source() -> Iterator[dg.ObserveResult]:
        with as_dagster_failures():
            project.require_as_loaded()
            release = project.find_release()
        yield dg.ObserveResult(
            asset_key=spec.key, data_version=dg.DataVersion(release.fingerprint), metadata=_metadata(release)
        )

    return observe_source
