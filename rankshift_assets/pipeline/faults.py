"""When a study's input is refused, the rest of it is looked through, so that the refusal lists every fault."""

from collections.abc import Iterator
from contextlib import contextmanager

from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import Project
from rankshift_assets.sources.faults import Faults


@contextmanager
def all_faults(project: Project) -> Iterator[None]:
    try:
        yield
    except InputError:
        faults = Faults()
        with faults.noted():
            raise
        with faults.noted():
            project.study.source.find_faults(project.find_release(up_to_bytes=0), project.study.eras, faults)
        faults.refuse()
