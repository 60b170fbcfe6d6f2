"""Runs a study, and prints nothing."""

import contextlib
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from rankshift_assets.engine.store import Store
from rankshift_assets.orchestration.job import definitions
from rankshift_assets.orchestration.launch import launch
from rankshift_assets.orchestration.quick_storage import quick_storage
from rankshift_assets.orchestration.recorded import Recorded
from rankshift_assets.orchestration.runs import close_dead_runs, home, open_instance
from rankshift_assets.pipeline.assets.base import Asset
from rankshift_assets.pipeline.faults import all_faults
from rankshift_assets.pipeline.graph import Graph, graph_of_run
from rankshift_assets.pipeline.project import Project


class Observer:
    """Is told what a run does. This one ignores it."""

    def say(self, text: str) -> None:
        pass

    def progress(self, store: Store, steps: list[Asset]) -> AbstractContextManager[None]:
        """It is entered while `steps` are being made."""
        return contextlib.nullcontext()


@dataclass(frozen=True)
class Tally:
    trained: int
    reused: int


@dataclass(frozen=True)
class Finished:
    graph: Graph
    steps: list[Asset]
    published: Path
    fits: Tally
    placebos: Tally


@contextmanager
def alone(project: Project, observer: Observer) -> Iterator[None]:
    """One command at a time works in an --out folder. The lock ends with its process, however that ends."""
    project.folder.create()
    lock = FileLock(project.folder.out / ".run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        observer.say(f"Waiting for another run in {project.folder.out} to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _run(project: Project, until: str | None, observer: Observer) -> Finished:
    store, run_id = project.folder.store, str(uuid.uuid4())
    if until is None:
        project.preflight()
    with (
        alone(project, observer),
        quick_storage(home(project.folder.out)),
        open_instance(project.folder.out) as instance,
    ):
        close_dead_runs(instance)
        observer.say("Checking the source's files.")
        graph = graph_of_run(project.snapshot_of_run(run_id, with_models=until is None))
        if graph.release.notes:
            observer.say("\n".join([f"Using release {graph.release.label}.", *graph.release.notes]))
        assets, recorded = graph.until(until), Recorded(project, graph, instance)
        steps = [step for each in assets.values() for step in each]
        # The blueprint also has the assets that this cohort gives nothing to do, which would show as never made.
        if outstanding := list(filter(recorded.is_outstanding, assets if until else project.blueprint.assets)):
            with observer.progress(store, [step for step in steps if not store.find(step)]):
                launch(recorded, outstanding, run_id, observer.say)
        published = (
            project.folder.publish("preview", steps) if until else project.folder.publish("current", [graph.report])
        )

        def tally(fits: Sequence[Asset]) -> Tally:
            made_in = [store.get(step).run_id for step in fits if step.asset in assets]
            trained = sum(each == run_id for each in made_in)
            return Tally(trained, len(made_in) - trained)

        return Finished(graph, steps, published, tally(graph.fits), tally(graph.placebos))


def run_study(project: Project, until: str | None = None, observer: Observer | None = None) -> Finished:
    """Makes what is missing, and publishes `current` or, with `until`, `preview`."""
    definitions([project])  # It refuses an unknown algorithm or a faulty schedule before anything is read.
    with all_faults(project):
        return _run(project, until, observer or Observer())
