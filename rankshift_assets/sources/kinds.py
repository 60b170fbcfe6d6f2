"""From a study's `source` to the code that reads it. A new kind of source adds a branch to each function."""

from rankshift_assets.sources.interface import SourceSteps
from rankshift_assets.sources.mimic import locate
from rankshift_assets.sources.mimic.steps import mimic_steps
from rankshift_assets.sources.release import Checksums, Release
from rankshift_assets.sources.tables import steps as tables
from rankshift_assets.study import MimicSource, Study


def find_release(study: Study, checksums: Checksums) -> Release:
    if isinstance(study.source, MimicSource):
        return locate.find_release(study.source.path, checksums)
    return tables.find_release(study.source, checksums)


def source_steps(study: Study, release: Release) -> SourceSteps:
    if isinstance(study.source, MimicSource):
        return mimic_steps(study.source, study.eras, release)
    return tables.table_steps(study.source, study.eras, release)
