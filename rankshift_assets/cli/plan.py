"""The `plan` command, which checks a study's input and estimates the work of a run without training for real."""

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
from rankshift_assets.schemas import RANDOM


def _show_input(study_plan: Plan) -> None:
    if study_plan.input is None:
        print("\nThe event tables are not read yet. The estimate is timed on synthetic patients, and leaves them out.")
        print("If they give the features that are stored, those fits are reused.")
        return
    show_records("Columns, as they are read. An exported model reads new cases so too", study_plan.input.columns)
    show_records("Measurements left out", study_plan.input.rejected)
    show_records(
        "Wild values. Scaling withstands them; 'limits' takes them out of the measurements", study_plan.input.wild
    )
    print(f"\n{study_plan.input.predictors:,} predictors")
    show_warnings(study_plan.input.warnings)


def _show_training(study_plan: Plan) -> None:
    columns = ("algorithm", "trials", "fits", "split_fits", "subsample_fits", "placebo_fits")
    rows = []
    for training in study_plan.training:
        values = to_json(training)
        rows.append({name: values[name] for name in columns} | {"rough_time": duration(training.seconds)})
    show_records("What would be trained", rows)
    if study_plan.outdated:
        print(
            f"\nThe stored fits of {', '.join(study_plan.outdated)} were made by another version of rankshift or of a"
            " library, and will be refitted once. The results that were published from them stay."
        )
    if study_plan.seconds:
        print(
            f"\nRoughly {duration(study_plan.seconds)} of training on this machine, {study_plan.at_once} at a time."
            " It is scaled from shortened fits on a sample of the cases, and can be off by a factor of two. The run"
            " corrects it as trials end."
        )
    if study_plan.wants_a_gpu:
        print(
            f"The neural networks take roughly {duration(study_plan.network_seconds)} of that on the CPU, so this study"
            " wants a GPU. Run it on a machine that has one, or shorten the search: lower 'budget.trials', or give"
            " hyperparameters under 'params'."
        )


def _show_variants(study_plan: Plan) -> None:
    """Print the training that each sensitivity analysis adds to the main study's, and the time of them all."""
    rows = []
    for name, variant in study_plan.variants.items():
        of_all_cases = [size for size in variant.sizes if size.design == RANDOM]
        rows.append(
            {
                "analysis": name,
                "cases": sum(size.cases for size in of_all_cases),
                "positives": sum(size.positives for size in of_all_cases),
                "trials": sum(training.trials for training in variant.training),
                "fits": sum(training.fits for training in variant.training),
                "other_fits": sum(row.split_fits + row.subsample_fits + row.placebo_fits for row in variant.training),
                "rough_time": duration(variant.seconds),
            }
        )
    show_records("What each sensitivity analysis would add. Work that analyses share is counted once", rows)
    if any(variant.seconds for variant in study_plan.variants.values()):
        print(f"\nWith the sensitivity analyses, roughly {duration(study_plan.seconds_with_variants)} of training.")


def _show_evidence(study_plan: Plan) -> None:
    """Print how small a gap between two algorithms the study's test cases could show."""
    expected = study_plan.evidence
    if not expected:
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


def plan(study_file: Path, out: Path) -> None:
    """Print the study's splits and predictors, what a run would train, and roughly how long that would take."""
    project = Project(load_study(study_file), out)
    # Building the definitions refuses an unknown algorithm or a faulty schedule, as a run would.
    definitions([project])
    project = project.queried()
    if not project.study.trains:
        with collecting_input_errors(project):
            show_records("Cases and outcomes over time", counts_over_time(project.cohort()))
        print("\nNothing is trained, so a run takes seconds, or a minute for a million cases.")
        return
    with collecting_input_errors(project):
        study_plan = make_plan(project)
    show_heading(project.study.name, study_plan.release.record())
    show_records("Splits", study_plan.sizes)
    show_records("Cases and outcomes over time", study_plan.over_time)
    show_records("Steps", study_plan.steps)
    _show_input(study_plan)
    _show_training(study_plan)
    _show_variants(study_plan)
    _show_evidence(study_plan)
    print(f"\n{sample_size_in_words(study_plan.sample_size)} Those are Riley's criteria, at a supposed AUROC.")
    if warning := too_few_cases(study_plan.sample_size):
        show_warnings([[warning]])
