"""The `run` and `demo` commands."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from rankshift_assets.cli.console import (
    console,
    show,
    show_heading,
    show_records,
    show_results,
    show_validation,
    show_warnings,
)
from rankshift_assets.cli.progress import Terminal
from rankshift_assets.cli.watchdog import naming_a_crash
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import AlarmRaised
from rankshift_assets.orchestration.materializing import activity
from rankshift_assets.orchestration.running import Finished, run_study
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.results import read_results


def _show_preview(store: Store, finished: Finished) -> None:
    graph = finished.graph
    cohort = store.get(graph.data.cohort).result
    show_heading(graph.study.name, graph.release.record())
    show_records("Attrition", cohort.attrition)
    show_records("Eras", cohort.eras if graph.study.has_eras else [])
    counts = f"{cohort.cases:,} cases, {cohort.positives:,} positives"
    if graph.data.summary in finished.steps:
        counts += f", {store.get(graph.data.summary).result.predictors:,} predictors"
    print(f"\n{counts}")
    if graph.data.static in finished.steps:
        for name, count in store.get(graph.data.static).result.counts.items():
            print(f"{name.replace('_', ' ').capitalize()}: {count:,}")
    show_warnings([problems for step in finished.steps for problems in store.get(step).problems.values()])
    print(f"Files: {finished.published}")


def _show_study(store: Store, finished: Finished) -> None:
    (show_results if finished.graph.study.trains else show_validation)(finished.published)
    comparison = finished.graph.release_comparison
    if comparison and (moved := store.get(comparison).result).compared_with:
        show(moved.table)


def run(path: Path, out: Path, until: str | None = None, closing: Callable[[Path], None] = lambda _: None) -> None:
    project = Project(load_study(path), out)
    with naming_a_crash(activity):
        finished = run_study(project, until, Terminal())
    (_show_preview if until else _show_study)(project.folder.store, finished)
    closing(finished.published)
    tallies = {
        "further random splits": finished.split_fits,
        "learning curves": finished.subsample_fits,
        "placebos": finished.placebos,
    }
    for name, tally in tallies.items():
        if tally.trained or tally.reused:
            print(f"{name}: {tally.trained} trained, {tally.reused} reused")
    if project.study.trains:
        print(f"fits: {finished.fits.trained} trained, {finished.fits.reused} reused")
    for algorithm in project.study.algorithms or ():
        if algorithm.may_read_unlisted_files:
            print(
                f"{algorithm.name} is trained again in every run. To have its fits reused, list the data files that it"
                " reads under 'reads', or write 'reads: []' if there are none.",
                file=sys.stderr,
            )
    validation = None if until else finished.graph.validation
    if validation and (alarms := project.folder.store.get(validation).problems["no_alarm"]):
        raise AlarmRaised("; ".join(alarms))


def _show_planted(published: Path) -> None:
    results = read_results(published)
    found = demo.found_the_truth(results.answer, results.verdict)
    console().print(f"\n{demo.PLANTED} {'The study found this.' if found else 'The study did not find this.'}\n")


def run_demo(out: Path, seed: int = 0) -> None:
    Project(demo.study(out), out).folder.create()
    print(f"The demo runs on {demo.PATIENTS:,} synthetic patients, and takes a few minutes.", file=sys.stderr)
    study_file = demo.write(out, seed)
    run(study_file, out, closing=_show_planted)
    ui_command = shlex.join(["rankshift", "ui", str(study_file), "--out", str(out)])
    print(f"\nTo open the demo in Dagster's UI: {ui_command}")
