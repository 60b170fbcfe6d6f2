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
    show_warnings,
)
from rankshift_assets.cli.progress import Terminal
from rankshift_assets.cli.watchdog import naming_a_crash
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.store import Store
from rankshift_assets.errors import ModelDoesNotHold
from rankshift_assets.orchestration.materializing import activity
from rankshift_assets.orchestration.running import Finished, run_study
from rankshift_assets.pipeline import demo
from rankshift_assets.pipeline.project import Project
from rankshift_assets.report.results import read_results


def _show_preview(store: Store, finished: Finished) -> None:
    """Print the cohort's size and attrition, for a run that `--until` stopped before any training."""
    graph = finished.graph
    cohort = store.get(graph.data.cohort).result
    show_heading(graph.study.name, graph.release.record())
    show_records("Attrition", cohort.attrition)
    if graph.study.has_eras:
        show_records("Eras", cohort.eras)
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
    """Print a complete study's results, after what moved since the results on another release of its data."""
    if step := finished.graph.release_comparison:
        comparison = store.get(step).result
        if comparison.compared_with:
            show(comparison.table)
    show_results(finished.published)


def _show_fit_counts(finished: Finished) -> None:
    """Print how many models of each kind the run trained, and how many it reused from the store."""
    tallies = {
        "further random splits": finished.split_fits,
        "learning curves": finished.subsample_fits,
        "placebos": finished.placebos,
    }
    tallies |= {f"fits of {name}": tally for name, tally in finished.fits_by_variant.items()}
    for name, tally in tallies.items():
        if tally.trained or tally.reused:
            print(f"{name}: {tally.trained} trained, {tally.reused} reused")
    if finished.graph.algorithms:
        print(f"fits: {finished.fits.trained} trained, {finished.fits.reused} reused")


def run(path: Path, out: Path, until: str | None = None, closing: Callable[[Path], None] = lambda _: None) -> None:
    """Run the study in the file `path`, and print its results.

    `ModelDoesNotHold` is then raised if a validated model does not hold. `closing` is called with the folder of the
    published results, so that a command can print some words after them.
    """
    project = Project(load_study(path), out)
    store = project.folder.store
    with naming_a_crash(activity):
        finished = run_study(project, until, Terminal())
    if until:
        _show_preview(store, finished)
    else:
        _show_study(store, finished)
    closing(finished.published)
    _show_fit_counts(finished)
    for algorithm in project.study.algorithms or ():
        if algorithm.may_read_unlisted_files:
            print(
                f"{algorithm.name} is trained again in every run. To have its fits reused, list the data files that it"
                " reads under 'reads', or write 'reads: []' if there are none.",
                file=sys.stderr,
            )
    if finished.graph.validation and not until:
        models = store.get(finished.graph.validation).result.validation
        failing = [f"'{name}'" for name, model in models.items() if model.result == "does_not_hold"]
        if failing:
            raise ModelDoesNotHold(f"exit code 3, as the result is does_not_hold for {', '.join(failing)}.")


def _show_planted(published: Path) -> None:
    """Print the truth that was planted in the demo's synthetic data, and whether the study found that truth."""
    comparison = read_results(published).require_comparison()
    is_found = demo.found_the_truth(comparison.recommendation, comparison.verdict)
    outcome = "The study found this." if is_found else "The study did not find this."
    if is_found and comparison.verdict.result == "inconclusive":
        outcome += " It is too small to be sure how much that choice loses, which is why it says 'Cannot tell'."
    console().print(f"\n{demo.PLANTED} {outcome}\n")


def run_demo(out: Path, seed: int = 0) -> None:
    Project(demo.study(out), out).folder.create()
    print(f"The demo runs on {demo.PATIENTS:,} synthetic patients, and takes a few minutes.", file=sys.stderr)
    study_file = demo.write(out, seed)
    run(study_file, out, closing=_show_planted)
    ui_command = shlex.join(["rankshift", "ui", str(study_file), "--out", str(out)])
    print(f"\nTo open the demo in Dagster's UI: {ui_command}")
