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


def test_the_shift_makes_one_comparison_and_explains_a_fall_elsewhere_that_it_does_not_show():
    told = text_of(shift.section(frozen(0.08), checks_with(0.83)))
    assert "frozen copy of GRU-D rose from 0.700 in the training era to 0.780 on the latest patients" in told
    assert "+0.080 (95% interval +0.060 to +0.100)" in told
    assert "The key figures, with their AUROC of 0.810, are of the GRU-D model that learnt from the whole era." in told
    assert not any(words in told for words in ("random split", "0.83"))
    assert "lower than on a random split" in text_of(shift.section(frozen(0.08), checks_with(0.83, "fell")))
    assert "random split" not in text_of(shift.section(frozen(-0.08), checks_with(0.83, "fell")))


def test_a_change_that_is_not_clear_keeps_its_interval_and_is_split_only_for_a_concept_shift():
    def told(case_mix, concept):
        parts = {"case_mix": around(case_mix), "concept": around(concept)}
        return text_of(shift.section(Shift(**dict(frozen(case_mix + concept)) | parts)))

    assert "to the latest patients: +0.015 (95% interval -0.005 to +0.035)." in told(0.03, -0.015)
    assert "mix of patients" not in told(0.03, -0.015)
    assert "two opposing parts" in told(0.05, -0.05)


def test_periods_within_one_month_are_told_apart():
    table = shift.section(frozen(0), eras={"train": "2020-03-01 to 2020-03-09", "test": "x"}).files["shift_periods"]
    assert [row[0] for row in table.text] == ["2020-03-01 to 2020-03-09", "2020-03, part 1", "2020-03, part 2"]
