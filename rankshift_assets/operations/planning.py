"""Checks a study's input, and puts into words and tables what a run would do."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis.description import PeriodCount, counts_over_time
from rankshift_assets.engine.results import frame_of, to_json
from rankshift_assets.metrics import label
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.running.planning import Plan, make_plan
from rankshift_assets.pipeline.running.training_time import duration
from rankshift_assets.report.cells import Table
from rankshift_assets.report.comparability import differences_in_words
from rankshift_assets.report.console_text import heading_of, records_table, warning_lines
from rankshift_assets.report.sample_size import sample_size_in_words, too_few_cases
from rankshift_assets.schemas import RANDOM

Block = str | Table
"""One piece of the output of `rankshift plan`: a paragraph of text, or a table."""
OVER_TIME = "Cases and outcomes over time"


@dataclass(frozen=True, repr=False)
class StudyPlan:
    """What a run of a study would do. A notebook shows it as the text that `rankshift plan` prints.

    Attributes:
        splits: The cases and positives in each split of each design.
        over_time: The cases and outcomes in each period. A count that is masked for privacy is missing.
        steps: For each stage, how many steps are stored and how many would run.
        training: Each algorithm's trials and fits that would run, and its rough `seconds`.
        seconds: The rough time of all training on this machine, with that of any sensitivity analyses.
        warnings: What the checks of the input found.
        text: The paragraphs and tables that the command prints.

    Example:
        >>> plan = rankshift.plan("study.yaml")
        >>> plan.splits.query("design == 'temporal'")
    """

    splits: pd.DataFrame
    over_time: pd.DataFrame
    steps: pd.DataFrame
    training: pd.DataFrame
    seconds: float
    warnings: list[str]
    text: list[Block]

    def __repr__(self) -> str:
        pieces = []
        for block in self.text:
            if isinstance(block, str):
                pieces.append("\n".join(textwrap.fill(line, 100) for line in block.splitlines()))
            elif block.rows:
                pieces.append(f"{block.title}\n{pd.DataFrame(block.text, columns=block.header).to_string(index=False)}")
        return "\n\n".join(pieces)


def over_time_table(counts: list[PeriodCount]) -> Table:
    """Return the table of cases and positives by period. A withheld count reads "masked", as a blank could mean 0."""
    rows = []
    for count in counts:
        rows.append({name: "masked" if value is None else value for name, value in to_json(count).items()})
    return records_table(OVER_TIME, rows)


def _input(plan: Plan) -> list[Block]:
    if plan.input is None:
        return [
            "The event tables are not read yet. The estimate is timed on synthetic patients, and leaves them out.\n"
            "If they give the features that are stored, those fits are reused."
        ]
    return [
        records_table("Columns, as they are read. An exported model reads new cases so too", plan.input.columns),
        records_table("Measurements left out", plan.input.rejected),
        records_table(
            "Wild values. Scaling withstands them; 'limits' takes them out of the measurements", plan.input.wild
        ),
        "\n".join([f"{plan.input.predictors:,} predictors", *warning_lines(plan.input.warnings)]),
    ]


def _training(plan: Plan) -> list[Block]:
    columns = ("algorithm", "trials", "fits", "split_fits", "subsample_fits", "placebo_fits")
    rows = []
    for training in plan.training:
        values = to_json(training)
        rows.append({name: values[name] for name in columns} | {"rough_time": duration(training.seconds)})
    blocks: list[Block] = [records_table("What would be trained", rows)]
    if plan.outdated:
        blocks.append(
            f"The stored fits of {', '.join(plan.outdated)} were made by another version of rankshift or of a"
            " library, and will be refitted once. The results that were published from them stay."
        )
    if plan.seconds:
        blocks.append(
            f"Roughly {duration(plan.seconds)} of training on this machine, {plan.at_once} at a time."
            " Reading the data, the analyses and the report come on top. The estimate is scaled from shortened fits on"
            " a sample of the cases, and the run corrects it as trials end."
        )
    if plan.wants_a_gpu:
        blocks.append(
            f"The neural networks take roughly {duration(plan.network_seconds)} of that on the CPU, so this study"
            " wants a GPU. Run it on a machine that has one, or shorten the search: lower 'budget.trials', or give"
            " hyperparameters under 'params'."
        )
    return blocks


def _warnings_of_variants(plan: Plan) -> list[str]:
    """Return sentences on each sensitivity analysis that has far more or fewer cases, or new data warnings."""
    warnings = []
    for name, differences in plan.data_differences.items():
        warnings += differences_in_words(name, differences)
    return warnings


def _variants(plan: Plan) -> list[Block]:
    """Return the training that each sensitivity analysis adds to the main study's, and the time of them all."""
    rows = []
    for name, variant in plan.variants.items():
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
    title = "What each sensitivity analysis would add. Work that analyses share is counted once"
    blocks: list[Block] = [records_table(title, rows)]
    if warnings := _warnings_of_variants(plan):
        blocks.append("\n".join(warning_lines([[warning] for warning in warnings])))
    if any(variant.seconds for variant in plan.variants.values()):
        blocks.append(f"With the sensitivity analyses, roughly {duration(plan.seconds_with_variants)} of training.")
    return blocks


def _evidence(plan: Plan) -> list[Block]:
    """Return the text on how small a gap between two algorithms the study's test cases could show."""
    expected = plan.evidence
    if not expected:
        return []
    low, high = expected.smallest_gaps
    periods = "one period" if expected.periods == 1 else f"{expected.periods} periods"
    text = (
        f"The answer will rest on {periods} with {expected.positives:,} positives. The smallest gap in"
        f" {label(expected.metric)} that could be shown is roughly {low:.2g} to {high:.2g}; the margin is"
        f" {expected.margin:g}. This is rough: it supposes models with an AUROC of 0.8 whose scores are much alike, or"
        " less so, and leaves out the noise between seeds."
    )
    if low > expected.margin:
        text += (
            "\nSo unless one algorithm is far ahead, the study will probably not tell whether a random split selects"
            " the wrong model."
        )
    return [text]


def _without_training(over_time: list[PeriodCount]) -> StudyPlan:
    text: list[Block] = [
        over_time_table(over_time),
        "Nothing is trained, so a run takes seconds, or a minute for a million cases. Large event tables add"
        " the time to scan them.",
    ]
    return StudyPlan(pd.DataFrame(), frame_of(over_time), pd.DataFrame(), pd.DataFrame(), 0, [], text)


def plan_study(project: Project) -> StudyPlan:
    """Return the study's splits and predictors, what a run would train, and roughly how long that would take."""
    # Building the definitions refuses an unknown algorithm or a faulty schedule, as a run would.
    definitions([project])
    project = project.queried()
    with collecting_input_errors(project):
        if not project.study.trains:
            return _without_training(counts_over_time(project.cohort()))
        plan = make_plan(project)
    too_few = too_few_cases(plan.sample_size)
    size_warnings = warning_lines([[too_few]] if too_few else [])
    sample_size = f"{sample_size_in_words(plan.sample_size)} Those are Riley's criteria, at a supposed AUROC."
    text = [
        heading_of(project.study.name, plan.release.record()),
        records_table("Splits", plan.sizes),
        over_time_table(plan.over_time),
        records_table("Steps", plan.steps),
        *_input(plan),
        *_training(plan),
        *_variants(plan),
        *_evidence(plan),
        "\n".join([sample_size, *size_warnings]),
    ]
    findings = [problem for problems in plan.input.warnings for problem in problems] if plan.input else []
    findings += _warnings_of_variants(plan)
    return StudyPlan(
        splits=frame_of(plan.sizes),
        over_time=frame_of(plan.over_time),
        steps=frame_of(plan.steps),
        training=frame_of(plan.training),
        seconds=plan.seconds_with_variants,
        warnings=[*findings, too_few] if too_few else findings,
        text=text,
    )
