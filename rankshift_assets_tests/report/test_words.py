"""Numbers and names as a reader sees them, and sections that must not seem to contradict the answer."""

import math
from types import SimpleNamespace

import pytest

from rankshift_assets.analysis.clinical.performance_checks import PerformanceChecks
from rankshift_assets.analysis.metrics.bootstrap import Interval
from rankshift_assets.analysis.selection.ranking import Ranking, ReferenceScore
from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.performance_change import PerformanceChange
from rankshift_assets.analysis.shift.updating import Updating
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.report import labels, points
from rankshift_assets.report.cells import CHANGE, Number, Table
from rankshift_assets.report.names import ALGORITHMS, DisplayNames, proper
from rankshift_assets.report.sections import performance, rankings, shift, updating


def around(value, reach=0.02):
    return {"estimate": value, "low": value - reach, "high": value + reach}


def answered(ratio, direction="unclear"):
    change = {"before": 0.8, "after": 0.81, "change": around(0.01), "direction": direction}
    scores = {"auroc": around(0.81), "observed_over_expected": around(ratio), "slope": around(1)}
    return PerformanceChecks(
        algorithm="gru_d", prevalence=0.1, added_benefit={"0.1": 1}, references=[], own_change=change, **scores
    )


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


def never_updated(brier=0.1, most_gain=0):
    scores = {"brier": around(brier), "auroc": around(0.8), "auprc": around(0.3), "net_benefit": {}}
    scores["observed_over_expected"] = around(0.72)
    regret = dict.fromkeys(("estimate", "lower", "upper", "se_of_top_gap", "smallest_detectable_gap"), 0)
    regret["upper"] = most_gain
    never = {
        "strategy": "never",
        "gain": around(0, 0),
        "regret": regret,
        "clearly_beaten": False,
        "by_period": [scores],
    }
    return Updating(algorithm="gru_d", delay=0, delay_in_days=False, recommended="never", strategies=[never | scores])


def said(section):
    return " ".join([section.answer, *section.sentences])


def test_the_shift_gives_no_level_and_says_why_it_differs_from_the_answer_only_where_it_does():
    told = said(shift.section(frozen(0.08), answered(0.83)))
    assert (
        "became better at telling who will have the outcome (+8.0 points of AUROC, 95% interval +6.0 to +10.0)" in told
    )
    assert "as in the answer, the AUROC of GRU-D did not clearly change" in told
    assert not any(level in told for level in ("0.78", "58", "0.81", "83"))
    assert "as in the answer" not in said(shift.section(frozen(0.08), answered(0.83, "rose")))


def test_advice_against_updating_gives_no_level_and_leaves_the_warning_to_recalibrate_standing():
    told = said(updating.section(never_updated(), answered(0.6)))
    assert "The warning to recalibrate still stands" in told
    assert "72" not in told
    assert "at most 0.0%" not in told
    assert "warning" not in updating.section(never_updated(), answered(1)).answer


def test_a_gain_is_no_share_of_a_brier_score_near_zero():
    assert "by at most 5.0%" in said(updating.section(never_updated(brier=0.1, most_gain=0.005)))
    assert "%" not in said(updating.section(never_updated(brier=1e-6, most_gain=0.005)))


def test_a_protocols_change_that_rests_on_an_unlucky_split_says_why_it_differs():
    def told(protocol):
        steady = PerformanceChange(before=0.74, after=0.745, change=around(0.005), direction="unclear")
        metrics = ("auprc_at_reference", "auroc")
        results = SimpleNamespace(
            recommendation=SimpleNamespace(average_change=dict.fromkeys(metrics, steady), training_size=None),
            names=DisplayNames(),
            adjustment=SimpleNamespace(
                change_intervals={"auprc_at_reference": Interval(**around(0)), "auroc": Interval(**protocol)}
            ),
            ranking=SimpleNamespace(
                scores=[SimpleNamespace(design="random", metric="auroc", mean=mean) for mean in (0.69, 0.71)]
            ),
        )
        return " ".join(performance.sentences(results))

    assert "AUROC, +6.6%, reads otherwise because it starts from one random test split" in told(around(0.066, 0.058))
    assert "happened to score 0.700" in told(around(0.066, 0.058))
    assert "protocol" not in told(around(0.01))


def test_periods_within_one_month_are_told_apart():
    table = shift.section(frozen(0), eras={"train": "2020-03-01 to 2020-03-09", "test": "x"}).files["shift_periods"]
    assert [row[0] for row in table.text] == ["2020-03-01 to 2020-03-09", "2020-03, part 1", "2020-03, part 2"]


def test_no_zero_has_a_minus_sign_and_no_gap_is_rounded_to_nothing():
    assert str(Number(-0.0001, ".3f", -0.0004, 0.01)) == "0.000 (0.000 to 0.010)"
    assert str(Number(-0.0001, CHANGE)) == "+0.0%"
    assert (points.at_least(0.000034), points.at_most(0.000034)) == ("0.003", "0.004")


def test_a_reference_score_that_no_later_case_has_says_so():
    scores = dict.fromkeys(("auprc", "auroc", "auprc_at_reference"), math.nan)
    absent = ReferenceScore(score="news", design="temporal", cases=0, of=200, intervals={}, **scores)
    (row,) = rankings.reference_scores(Ranking.model_construct(reference_scores=[absent])).text
    assert row[2:] == ["0", "200", "no case has it", "no case has it"]


def test_a_reader_gets_proper_names_and_a_csv_file_the_keys(tmp_path):
    assert set(BUILT_IN) <= set(ALGORITHMS)
    table = Table("T", [{"Algorithm": proper.cell(key)} for key in ("gru_d", "random_forest", "my_own")])
    table.write_csv(tmp_path / "t.csv", synthetic=False)
    assert table.text == [["GRU-D"], ["Random forest"], ["my_own"]]
    assert (tmp_path / "t.csv").read_text("utf-8-sig").split() == ["Algorithm", "gru_d", "random_forest", "my_own"]
    assert DisplayNames(["LightGBM", "lightgbm"]).heading("lightgbm") == "lightgbm"


@pytest.mark.parametrize(
    "pattern", ["{}" + "x" * 90, "x" * 90 + "{}", "x" * 60 + "{}" + "x" * 60, "a" + " " * 30 + "{}"]
)
def test_long_names_stay_distinct_and_in_their_place(pattern):
    texts = [pattern.format(part) for part in ("one", "two", "two" + "y" * 40 + "1" + "y" * 40, "two" + "y" * 81)]
    shown = labels.distinct(texts, 1.2)
    assert len(set(shown)) == 4
    assert all(labels.width_of(label) <= 1.2 and label.count("\n") < 2 for label in shown)
