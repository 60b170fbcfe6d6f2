"""The sentence, table and figure that set the sensitivity analyses beside the main study."""

import pytest

from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.comparability import DataDifferences, SizeDifference
from rankshift_assets.report.sections import sensitivity
from rankshift_assets_tests.analysis.summaries import MAIN, regret, variant

UNSETTLED = MAIN.model_copy(update={"verdict": "inconclusive"})
UNFIT = MAIN.model_copy(update={"faults": ["no_better_than_chance"]})
FAR_LOWER = Interval(estimate=0.65, low=0.6, high=0.7)
WORSE = {"faults": ["miscalibrated"], "clearly_new_faults": ["miscalibrated"]}
BEHIND = {"main_standing": "clearly_behind", "recommended": "mlp", "main_regret": regret(0.03, 0.06)}


@pytest.mark.parametrize(
    ("main", "variants", "opening", "reason"),
    [
        (MAIN, [{}, {}, {}], "The answer held in all 3 sensitivity analyses:", "LightGBM was recommended throughout"),
        (MAIN, [{}, {"main_standing": "within_margin"}], "The answer held in both", "first in b, but LightGBM was"),
        (MAIN, [{}, BEHIND], "The answer changed in 1 of the 2", "LightGBM was clearly behind in b;"),
        (MAIN, [{"verdict": "worse"}], "The answer changed in the sensitivity analysis", "above the margin in a."),
        (MAIN, [{}, WORSE], "The answer changed in 1 of", "was not fit for use in b (miscalibration);"),
        (MAIN, [{}, {"faults": ["miscalibrated"]}], "The answer was not contradicted", "in b (miscalibration), with"),
        (
            MAIN,
            [{}, {"verdict": "inconclusive"}],
            "The answer was not contradicted, but",
            "was too uncertain to judge in b.",
        ),
        (
            MAIN,
            [{}, BEHIND | {"other_question": "outcome"}],
            "The answer changed only with another outcome, which asks another question",
            "clearly behind in b (another outcome)",
        ),
        (MAIN, [BEHIND, BEHIND | {"other_question": "metric"}], "The answer changed in both", "a and b (another"),
        (UNSETTLED, [{}, {}], "The recommendation held in both", "random split stayed too uncertain to judge."),
        (UNSETTLED, [{}, {"verdict": "worse"}], "The recommendation held in both", "was above the margin in b."),
        (MAIN, [{}, {"auroc": FAR_LOWER}], "The answer held in both", "0.85 in the main study, was only 0.65 in b;"),
        (UNFIT, [{}, {}], "The answer held in both", "no recommended model was fit for use"),
        (MAIN, [{}, {"changes": {}}], "The answer held in the sensitivity analysis", "throughout"),
        (MAIN, [{"changes": {}}], "No sensitivity analysis changes a setting", "not put to a test"),
    ],
)
def test_the_sentence_says_whether_the_answer_held_and_why(main, variants, opening, reason):
    summaries = [variant(name, main, **differences) for name, differences in zip("abc", variants, strict=False)]
    sentence = sensitivity.in_one_sentence(main, summaries)
    assert sentence.startswith(opening)
    assert reason in sentence
    assert ". " not in sentence


def test_the_table_and_the_figure_have_a_row_for_each_analysis():
    variants = [
        variant("short", **BEHIND),
        variant("by_auroc", metric="auroc", margin=0.01, main_standing="not_tried", main_regret=None),
    ]
    section = sensitivity.section(MAIN, variants)
    assert [" | ".join(row) for row in section.tables["sensitivity_analyses"].text] == [
        "Main study | 1,000 | 100 | AUPRC | XGBoost | LightGBM | 0.80 | within the margin | LightGBM | 0.850 | ",
        "short | 1,000 | 100 | AUPRC | XGBoost | LightGBM | 0.80 | within the margin | MLP | 0.850 | Changed",
        "by_auroc | 1,000 | 100 | AUROC | XGBoost | LightGBM | 0.80 | within the margin | LightGBM | 0.850 | Left open",
    ]
    assert "LightGBM is 0.045 (90% interval 0.030 to 0.060) behind the best in AUPRC" in section.paragraphs[0]
    losses_of_the_algorithm = section.figures["sensitivity_analyses"].draw().axes[0]
    assert [bar.get_width() for bar in losses_of_the_algorithm.patches] == [0.02, 0.02, 0.01]
    assert list(losses_of_the_algorithm.lines[-1].get_xdata()[:2]) == [0.0025, 0.045]


def test_only_another_answer_to_the_same_question_is_a_warning():
    harmless = [
        variant("a", verdict="inconclusive", faults=["miscalibrated"]),
        variant("b", other_question="outcome", **BEHIND),
    ]
    assert sensitivity.cautions(harmless) == []
    (warning,) = sensitivity.cautions([*harmless, variant("c", **BEHIND)])
    assert warning.text.endswith("it changed in the sensitivity analysis c.")


def test_another_population_and_its_warnings_stand_beside_the_result():
    size = SizeDifference(cases=500, main_cases=1000, in_test_era=False)
    short = variant("short", data_differences=DataDifferences(size=size, warnings=["'sofa' is often unknown"]))
    section = sensitivity.section(MAIN, [short, variant("alike")])
    assert section.answer.endswith(
        " Another population was studied in short (500 cases against the main study's 1,000). The data of short gave"
        " warnings that the main study's did not."
    )
    judgements = [row[-1] for row in section.tables["sensitivity_analyses"].text]
    assert judgements == ["", "Held (other population, data warning)", "Held"]
    assert ["'sofa' is often unknown" in text for text in section.paragraphs] == [True, False]
