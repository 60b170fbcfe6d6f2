"""The section on all later periods together, which the answer rests on."""

from rankshift_assets.analysis.metrics.scores import label
from rankshift_assets.report.answer import AnswerResults
from rankshift_assets.report.cells import Number, Table
from rankshift_assets.report.results import StudyResults
from rankshift_assets.report.section import Section
from rankshift_assets.report.sentences import RESULTS, listed, told_apart
from rankshift_assets.schemas import RANDOM

TITLE = "Does the pick hold in every later period?"
OVERALL = {
    "worse": "was behind the best",
    "good_enough": "was within the margin of the best",
    "inconclusive": "was neither clearly behind the best nor surely within the margin",
}


def pooled_scores(results: AnswerResults) -> Table:
    answer, metric = results.the_answer, label(results.verdict.metric)
    advice = dict.fromkeys(answer.as_good, "cannot be told from it") | {answer.recommended: "recommended"}
    rows = [
        {
            "Algorithm": results.names.cell(row.algorithm),
            metric: Number.of(row.score),
            "Behind the best by": Number.of(row.regret),
            "Advice": advice.get(row.algorithm, "behind in the test era" if row.behind_in_test_era else "behind"),
        }
        for row in answer.algorithms
    ]
    note = "The mean over the periods, each weighted by its positives. The bounds on a gap are each one-sided 95%."
    return Table("All later periods together", rows if answer.pooled else [], note)


def by_period(results: StudyResults) -> Table:
    pooled = results.the_answer.pooled
    periods = pooled.by_period if pooled else []
    rows = [
        {
            "Period": time,
            "Design": results.design_cell(row.design),
            "Cases": row.cases,
            "Positives": row.positives,
            "First": results.names.cell(row.first),
            "The random pick is behind by": Number.of(row.regret),
            "Result": RESULTS[row.result],
        }
        for time, row in zip(told_apart([results.tested_on(row.design) for row in periods]), periods, strict=True)
    ]
    note = "Without the patients on whom the random split made its pick, so counts and order can differ elsewhere."
    return Table("Period by period", rows, note)


def section(results: StudyResults) -> Section | None:
    if not (pooled := results.the_answer.pooled):
        return None
    names, found = results.names, [period.result for period in pooled.by_period]
    pick = names(results.verdict.validation_picks[RANDOM])
    alone = listed([f"{words} in {found.count(result)}" for result, words in RESULTS.items() if result in found])
    firsts = sum(period.first == names.recommended for period in pooled.by_period)
    return Section(
        TITLE,
        f"Over {pooled.periods} periods together the random split's pick, {pick}, {OVERALL[pooled.result]}.",
        [
            f"Taken one at a time, it was {alone} of the {pooled.periods}.",
            f"The recommended algorithm, {names(results.the_answer.recommended)}, came first in {firsts or 'none'} of"
            " them.",
            "The order within one period is partly chance.",
        ],
        tables={"pooled_scores": pooled_scores(results), "by_period": by_period(results)},
    )
