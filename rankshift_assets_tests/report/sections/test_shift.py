"""The section on why performance moved must not seem to contradict the answer."""

from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.report.sections import shift
from rankshift_assets_tests.report.sections.examples import around, checks_with, text_of


def frozen(gain):
    def period(era, auroc):
        scores = {"auroc": around(auroc), "auprc_at_reference": around(0.3), "observed_over_expected": around(0.58)}
        return {"era": era, "period": "2020-03", "cases": 500, "positives": 50, "mean_risk": 0.1, **scores}

    before, after = period("train", 0.7), period("test", 0.7 + gain)
    predictor = {"name": "age", "drift": 0, "drifted": False, "reliance_before": 0, "reliance_after": 0}
    return Shift(
        algorithm="gru_d",
        before=before,
        after=after,
        total=around(gain),
        calibration={"total": around(0), "case_mix": None, "concept": None},
        predictors=[predictor | {"change": around(0), "harm": "no"}],
        periods=[before, after, after],
    )


def test_the_shift_gives_no_level_and_says_why_it_differs_from_the_answer_only_where_it_does():
    told = text_of(shift.section(frozen(0.08), checks_with(0.83)))
    assert (
        "became better at telling who will have the outcome (+8.0 points of AUROC, 95% interval +6.0 to +10.0)" in told
    )
    assert "as in the answer, the AUROC of GRU-D did not clearly change" in told
    assert not any(level in told for level in ("0.78", "58", "0.81", "83"))
    assert "as in the answer" not in text_of(shift.section(frozen(0.08), checks_with(0.83, "rose")))


def test_periods_within_one_month_are_told_apart():
    table = shift.section(frozen(0), eras={"train": "2020-03-01 to 2020-03-09", "test": "x"}).files["shift_periods"]
    assert [row[0] for row in table.text] == ["2020-03-01 to 2020-03-09", "2020-03, part 1", "2020-03, part 2"]
