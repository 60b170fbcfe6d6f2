"""Checks a study's input, and puts into words and tables what a run would do."""

import textwrap
from dataclasses import dataclass

import pandas as pd

from rankshift_assets.analysis.description import PeriodCount, counts_over_time
from rankshift_assets.designs.sizes import SplitSize
from rankshift_assets.engine.results import Json, frame_of, to_json
from rankshift_assets.metrics import label
from rankshift_assets.orchestration.definitions import definitions
from rankshift_assets.pipeline.project import Project, collecting_input_errors
from rankshift_assets.pipeline.running.planning import InputSummary, Plan, StepCount, make_plan
from rankshift_assets.pipeline.running.training_time import duration
from rankshift_assets.pipeline.steps.source import Rejected
from rankshift_assets.report.cells import PERCENT, Number, Table
from rankshift_assets.report.comparability import differences_in_words
from rankshift_assets.report.console_text import heading_of, records_table, warning_lines
from rankshift_assets.report.sample_size import sample_size_in_words, too_few_cases
from rankshift_assets.report.sentences import first_named
from rankshift_assets.schemas import FORWARD_LATEST, RANDOM

Block = str | Table
"""One piece of the output of `rankshift plan`: a paragraph of text, or a table."""
OVER_TIME = "Cases and outcomes over time"
KINDS_OF_TRAINING = {
    "trials": "Tuning trials",
    "fits": "Fits",
    "split_fits": "Fits on further random splits",
    "subsample_fits": "Learning-curve fits",
    "placebo_fits": "Placebo fits",
}
"""The heading of each count in the table of what would be trained, by the name of the count's field."""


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


def over_time_table(counts: list[PeriodCount], *, has_exact_times: bool = True) -> Table:
    """Return the table of cases and positives by period. A withheld count reads "masked", as a blank could mean 0.

    `has_exact_times` is false if the source dates each case only to a range of years.
    """
    rows = []
    for count in counts:
        rows.append({name: "masked" if value is None else value for name, value in to_json(count).items()})
    title = OVER_TIME if has_exact_times else f"{OVER_TIME}, by the first year of the range in which each case lies"
    return records_table(title, rows)


def _splits(sizes: list[SplitSize]) -> list[Block]:
    rows = []
    for size in sizes:
        rows.append(to_json(size) | {"prevalence": Number(size.prevalence, PERCENT)})
    headed = [{name.capitalize(): value for name, value in row.items()} for row in rows]
    blocks: list[Block] = [Table("Splits. A positive is a case with the outcome", headed)]
    if any(size.design == FORWARD_LATEST for size in sizes):
        blocks.append("Each forward design tests on one period, with models that are trained on the earlier cases.")
    return blocks


def _stored_steps(steps: list[StepCount]) -> list[Block]:
    """Return the table of the steps that earlier runs have stored, or nothing before a study's first run."""
    if not any(step.cached for step in steps):
        return []
    rows = [{"Step": step.asset, "Stored": step.cached, "Would run": step.would_run} for step in steps]
    return [Table("What earlier runs have stored, and what a run would add", rows)]


def rejected_table(rejected: list[Rejected]) -> Table:
    """Return the table of faulty measurements, with a row for each fault and the signals that have it most often."""
    by_reason: dict[str, list[Rejected]] = {}
    for count in sorted(rejected, key=lambda count: -count.rows):
        by_reason.setdefault(count.reason, []).append(count)
    rows = []
    for reason, counts in by_reason.items():
        signals = first_named([f"{count.signal} ({count.rows:,})" for count in counts])
        rows.append({"Fault": reason, "Measurements": sum(count.rows for count in counts), "Signals": signals})
    return Table("Faulty measurements. They are left out, unless the table says that they are kept", rows)


def _extreme_values(summary: InputSummary, source_kind: str) -> list[Block]:
    if not summary.wild:
        return []
    rows = [
        {"Name": row.name, "Middle 98% of values": row.usual, "Far below": row.far_below, "Far above": row.far_above}
        for row in summary.wild
    ]
    advice = "These values stay in the data. Check whether they are errors, or codes for a missing value."
    if source_kind == "tables":
        advice += (
            " In the study file, list such codes under 'source.missing', and give a signal's plausible range under"
            " 'source.measurements.limits'."
        )
    return [Table("Numbers of extreme values", rows), advice]


def _input(plan: Plan, source_kind: str) -> list[Block]:
    if plan.input is None:
        return [
            "The large tables of measurements are not read yet, so the time below is estimated on synthetic patients."
            " If those tables give the same predictors as in an earlier run, that run's fits are reused."
        ]
    count = f"The number of predictors is {plan.input.predictors:,}."
    return [
        records_table("How each column is read, here and by an exported model", plan.input.columns),
        rejected_table(plan.input.rejected),
        *_extreme_values(plan.input, source_kind),
        "\n".join([count, *warning_lines(plan.input.warnings)]),
    ]


def _training(plan: Plan) -> list[Block]:
    kinds = [kind for kind in KINDS_OF_TRAINING if kind == "fits" or any(getattr(row, kind) for row in plan.training)]
    rows: list[Json] = []
    for training in plan.training:
        counts = {KINDS_OF_TRAINING[kind]: getattr(training, kind) for kind in kinds}
        rows.append({"Algorithm": training.algorithm, **counts, "Time": duration(training.seconds)})
    blocks: list[Block] = [Table("What would be trained, and roughly how long it takes one model at a time", rows)]
    if plan.outdated:
        blocks.append(
            f"The stored fits of {', '.join(plan.outdated)} were made by another version of rankshift or of a"
            " library, and will be refitted once. The results that were published from them stay."
        )
    if plan.seconds:
        models = "one model" if plan.at_once == 1 else f"{plan.at_once} models"
        blocks.append(
            f"Roughly {duration(plan.seconds)} of training is expected on this machine, which trains {models} at a"
            " time. Reading the data, the analyses and the report take further time. The estimate comes from stored"
            " fits or from short fits on a sample of the cases, and a run corrects it once a minute."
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
        f" {expected.margin:g}. The margin is the largest gap between two algorithms that you accept as unimportant."
        " The first of the two gaps holds for algorithms whose risks are much alike, and the second for less similar"
        " ones. Both suppose an AUROC of 0.8, and ignore the variation between seeds."
    )
    if low > expected.margin:
        text += (
            "\nEven the first gap exceeds the margin. So unless one algorithm is far ahead, the study will probably not"
            " tell whether a random split selects the wrong model."
        )
    return [text]


def _without_training(over_time: list[PeriodCount], *, has_exact_times: bool) -> StudyPlan:
    text: list[Block] = [
        over_time_table(over_time, has_exact_times=has_exact_times),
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
        plan = make_plan(project) if project.study.trains else None
        cohort = project.cohort()
    has_exact_times = "time_end" not in cohort
    if plan is None:
        return _without_training(counts_over_time(cohort), has_exact_times=has_exact_times)
    too_few = too_few_cases(plan.sample_size)
    size_warnings = warning_lines([[too_few]] if too_few else [])
    sample_size = (
        f"{sample_size_in_words(plan.sample_size, is_auroc_supposed=True)} The report repeats this calculation with"
        " the AUROC that the recommended model reaches, so its numbers will differ."
    )
    text = [
        heading_of(project.study.name, plan.release.record()),
        *_splits(plan.sizes),
        over_time_table(plan.over_time, has_exact_times=has_exact_times),
        *_input(plan, project.study.source.kind),
        *_stored_steps(plan.steps),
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
