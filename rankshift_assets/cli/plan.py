"""The `plan` command."""

from pathlib import Path

from rankshift_assets.analysis.description import counts_over_time
from rankshift_assets.cli.console import show_heading, show_records, show_warnings
from rankshift_assets.config.loading import load_study
from rankshift_assets.engine.results import to_json
from rankshift_assets.metrics import label
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.running.planning import Plan, make_plan
from rankshift_assets.pipeline.running.training_time import duration
from rankshift_assets.report.sample_size import sample_size_in_words, too_few_cases


def _show_input(found: Plan) -> None:
    if found.input is None:
        print("\nThe event tables are not read yet. The estimate is timed on synthetic patients, and leaves them out.")
        print("If they give the features that are stored, those fits are reused.")
        return
    show_records("Columns, as they are read. An exported model reads new cases so too", found.input.columns)
    show_records("Measurements left out", found.input.rejected)
    show_records("Wild values. Scaling withstands them; 'limits' takes them out of the measurements", found.input.wild)
    print(f"\n{found.input.predictors:,} predictors")
    show_warnings(found.input.warnings)


def _show_training(found: Plan) -> None:
    counts = ("algorithm", "trials", "fits", "split_fits", "subsample_fits", "placebo_fits")
    rows = [
        {name: to_json(row)[name] for name in counts} | {"rough_time": duration(row.seconds)} for row in found.training
    ]
    show_records("What would be trained", rows)
    if found.outdated:
        print(
            f"\nThe stored fits of {', '.join(found.outdated)} were made by another version of rankshift or of a"
            " library, and will be refitted once. The results that were published from them stay."
        )
    if found.seconds:
        print(
            f"\nRoughly {duration(found.seconds)} of training on this machine, {found.at_once} at a time. It is"
            " scaled from shortened fits on a sample of the cases, and can be off by a factor of two. The run"
            " corrects it as trials end."
        )


def _show_evidence(found: Plan) -> None:
    if not (expected := found.evidence):
        return
    low, high = expected.smallest_gaps
    periods = "one period" if expected.periods == 1 else f"{expected.periods} periods"
    print(
        f"\nThe answer will rest on {periods} with {expected.positives:,} positives. The smallest gap in"
        f" {label(expected.metric)} that could be shown is roughly {low:.2g} to {high:.2g}; the margin is"
        f" {expected.margin:g}. This is rough: it supposes models with an AUROC of 0.8 whose scores are much alike, or"
        " less so, and leaves out the noise between seeds."
    )
    if low > expected.margin:
        print("So unless one algorithm is far ahead, expect the random split's pick to be left unsettled.")


def plan(path: Path, out: Path) -> None:
    project = Project(load_study(path), out)
    definitions([project])
    project = project.queried()
    if not project.study.trains:
        with collecting_input_errors(project):
            show_records("Cases and outcomes over time", counts_over_time(project.cohort()))
        print("\nNothing is trained, so a run takes seconds, or a minute for a million cases.")
        return
    with collecting_input_errors(project):
        found = make_plan(project)
    show_heading(project.study.name, found.release.record())
    show_records("Splits", found.sizes)
    show_records("Cases and outcomes over time", found.over_time)
    show_records("Steps", found.steps)
    _show_input(found)
    _show_training(found)
    _show_evidence(found)
    print(f"\n{sample_size_in_words(found.sample_size)} Those are Riley's criteria, at a supposed AUROC.")
    show_warnings([[text] for text in [too_few_cases(found.sample_size)] if text])
