"""`run`, `demo` and `ui`."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rankshift_assets import demo
from rankshift_assets.commands.console import show_records, show_results, show_warnings
from rankshift_assets.commands.progress import showing_progress
from rankshift_assets.errors import InputError
from rankshift_assets.graph import Graph, pinned_graph
from rankshift_assets.orchestration import server
from rankshift_assets.orchestration.job import definitions
from rankshift_assets.orchestration.launch import Launcher
from rankshift_assets.orchestration.runs import close_dead_runs, open_instance
from rankshift_assets.project import Project
from rankshift_assets.report.methods import SYNTHETIC
from rankshift_assets.steps import Step
from rankshift_assets.study import load_study


@contextmanager
def alone(project: Project) -> Iterator[None]:
    """One command at a time works in an --out folder. The lock ends with its process, however that ends."""
    project.folder.create()
    lock = FileLock(project.folder.out / ".run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print(f"Waiting for another run in {project.folder.out} to end.", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _show_preview(project: Project, graph: Graph, steps: list[Step]) -> None:
    store, published = project.folder.store, project.folder.publish("preview", steps)
    cohort = store.get(graph.source.cohort).summary
    print(f"\n{project.study.name}, release {graph.pin.release.label}")
    if graph.pin.release.synthetic:
        print(SYNTHETIC)
    show_records("Attrition", cohort["attrition"])
    show_records("Eras", cohort["eras"])
    predictors = f", {store.get(graph.summary).summary['predictors']:,} predictors" if graph.summary in steps else ""
    print(f"\n{cohort['cases']:,} cases, {cohort['positives']:,} positives{predictors}")
    show_warnings([problems for step in steps for problems in store.get(step).manifest["checks"].values()])
    print(f"Files: {published}")


def _show_study(project: Project, graph: Graph) -> None:
    published, moved = (
        project.folder.publish("current", [graph.report]),
        project.folder.store.get(graph.comparison).summary,
    )
    if moved["compared_with"]:
        show_records(f"Since release {moved['compared_with']}. {moved['note']}", moved["facts"])
        show_records("Scores and ranks, before and after", moved["scores"])
    show_results(published)


def run(path: Path, out: Path, until: str | None = None) -> None:
    project = Project(load_study(path), out)
    definitions([project])  # It refuses an unknown algorithm or a faulty schedule before anything is read.
    store, name = project.folder.store, str(uuid.uuid4())
    if until is None:
        project.preflight()
    with alone(project), open_instance(project.folder.out) as instance:
        close_dead_runs(instance)
        print("Checking the source's files.", file=sys.stderr, flush=True)
        graph = pinned_graph(project.pin(name))
        for reason in graph.pin.release.passed_over:
            print(f"Using release {graph.pin.release.label}, as a newer one is not ready. {reason}", file=sys.stderr)
        assets, launcher = graph.until(until), Launcher(project, graph, instance)
        steps = [step for each in assets.values() for step in each]
        lacking = [step for step in steps if not store.find(step)]
        if outstanding := launcher.outstanding(assets):
            with showing_progress(graph, store, lacking):
                launcher.run(outstanding, name)
        if until:
            _show_preview(project, graph, steps)
        else:
            _show_study(project, graph)
    for kind, fits in (("placebos", set(graph.placebos) & set(steps)), ("fits", set(graph.fits) & set(steps))):
        if fits or kind == "fits":
            print(f"{kind}: {len(fits & set(lacking))} trained, {len(fits - set(lacking))} reused")


def run_demo(out: Path) -> None:
    Project(demo.study(out), out).folder.create()
    print(f"The demo runs on {demo.PATIENTS:,} synthetic patients, and takes a few minutes.", file=sys.stderr)
    run(demo.write(out), out)


def ui(paths: list[Path], out: Path, port: int) -> None:
    projects = [Project(load_study(path), out) for path in paths]
    definitions(projects)
    server.require_free(port)
    folder = projects[0].folder
    folder.create()
    try:
        with FileLock(folder.out / ".ui.lock", timeout=0):
            print(f"Dagster is starting at http://{server.HOST}:{port}. Ctrl-C stops it, and its runs.", flush=True)
            server.serve(paths, folder.out, port)
    except Timeout:
        raise InputError(
            f"A UI already serves {folder.out}. Stop it, and name all the studies in one command."
        ) from None
