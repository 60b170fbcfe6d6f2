"""The sentences, tables and warnings on alerts agree with the values that they print."""

import re

import numpy as np
import pytest

from rankshift_assets.analysis.clinical.alerts import ChosenAlert, ConfusionTable, judge_alert
from rankshift_assets.analysis.clinical.evaluation import RisksToEvaluate, evaluate
from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.report.cautions import alert_cautions
from rankshift_assets.report.clinical_sentences import sentences_at, share_in_words
from rankshift_assets.report.small_groups import alert_cells, per_thousand
from rankshift_assets.report.thresholds_table import thresholds_table
from rankshift_assets_tests.analysis.clinical.risks import true_risks

ROWS = true_risks(6000)
CHOSEN = ChosenAlert(algorithm="a", aim="alerts_per_1000", target=20, threshold=0.612)


@pytest.fixture(scope="module")
def clinical():
    """The evaluation of a model whose ward `quiet` has about half of the outcomes, and three alerts."""
    is_alerted = ROWS["risk"] >= CHOSEN.threshold
    is_quiet = np.where(is_alerted, is_alerted.cumsum() <= 3, ROWS.index % 2 == 0)
    wards = ROWS[["case_id"]].assign(ward=np.where(is_quiet, "quiet", "busy"))
    draws = Bootstrap(ROWS, MetricSettings(0.2, [0.1])).run(50)
    validation = true_risks(6000, seed=1)
    return evaluate(RisksToEvaluate(ROWS, draws, 50, 0.2, [0.1], [CHOSEN], wards, None, "era", validation))


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?[\d.]+", str(text))]


@pytest.mark.parametrize("aim", ["alerts_per_1000", "sensitivity"])
def test_an_aim_is_said_to_be_missed_exactly_where_the_printed_value_misses_it(clinical, aim):
    table = ConfusionTable(ROWS)
    rng = np.random.default_rng(0)
    is_workload = aim == "alerts_per_1000"
    results = set()
    for threshold in rng.uniform(0.2, 0.6, 150):
        rates = table.rates(threshold)
        scale = 1 if is_workload else 100
        interval = getattr(rates, aim)
        near = rng.choice([interval.estimate, interval.low if is_workload else interval.high])
        target = round(scale * near, rng.integers(2))
        alert = judge_alert(ChosenAlert(algorithm="a", aim=aim, target=target / scale, threshold=threshold), table)
        figures, judgement = sentences_at(clinical.model_copy(update={"chosen_alerts": [alert]}), rates)
        in_text = float(re.search(r"raises ([\d.]+)" if is_workload else r"catch ([\d.]+)", figures)[1])
        in_table, low, high = numbers_in(
            alert_cells(rates, alert)["Alerts per 1,000" if is_workload else "Sensitivity"]
        )
        for value in (in_text, in_table):
            assert ("missed" in judgement) == (value > target if is_workload else value < target), figures
        assert ("clearly" in judgement) == (low > target if is_workload else high < target)
        results.add(alert.result)
    assert results == {"met", "missed", "clearly_missed"}


def test_nothing_is_rounded_to_none_or_all():
    for tiny in 10 ** np.random.default_rng(0).uniform(-7, -1, 100):
        assert numbers_in(share_in_words(tiny))[0] > 0
        assert numbers_in(share_in_words(1 - tiny))[0] < 100
        estimate, low, _ = numbers_in(per_thousand(Interval(estimate=2 * tiny, low=tiny, high=1)))
        assert min(estimate, low) > 0


def test_the_chosen_threshold_is_marked_and_has_every_column(clinical):
    main = next(rates for rates in clinical.alerts if rates.threshold == CHOSEN.threshold)
    table = thresholds_table("", clinical, main)
    assert [row["Basis"].replace(" per 1,000", "") for row in table.rows] == ["10", "20, chosen", "30", "50", "100", ""]
    assert [row["Threshold"].text for row in table.rows if row["Threshold"].marked] == ["61.2%"]
    assert all(list(row) == table.header for row in table.rows)
    assert table.header[-1] == "Net benefit per 1,000"
    assert "set on the validation data" in table.note


def test_a_group_without_alerts_shows_a_bound_and_raises_a_warning(clinical):
    quiet = next(row for row in clinical.alerts_by_subgroup if (row.level, row.threshold) == ("quiet", 0.612))
    assert alert_cells(quiet)["Alerts per 1,000"] == "under 4"
    (warning,) = alert_cautions(clinical, "a")
    assert re.search(r"'ward: quiet' has \d+% of the outcomes but gets under 4 alerts in 1,000", warning.detail)
    assert alert_cautions(clinical.model_copy(update={"chosen_alerts": []}), "a") == []
