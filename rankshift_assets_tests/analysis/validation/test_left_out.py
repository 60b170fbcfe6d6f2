"""A validation publishes no count from 1 to 9 of the cases that it left out, nor a figure that gives one away."""

from rankshift_assets.analysis.validation.calendar import periods_by
from rankshift_assets.analysis.validation.figures import ValidationSettings, as_predictions, measure
from rankshift_assets.analysis.validation.judging import TableFacts, validation_of, watch
from rankshift_assets.analysis.validation.model_facts import ModelFacts
from rankshift_assets.config.study import MonitorConfig
from rankshift_assets.engine.results import to_json
from rankshift_assets_tests.analysis.validation.streams import stream


def test_the_results_are_the_same_for_every_small_count_of_cases_left_out():
    cases = stream(500).assign(weight=1.0, patient_id=range(500))
    rows = as_predictions(cases.assign(period=periods_by(cases["time"], None, 200)), "risk")
    model = ModelFacts(column="risk")
    watched = watch(rows, model, MonitorConfig(), 0)
    figures = measure(rows, rows[["case_id"]], rows[["case_id"]], ValidationSettings(None, None, 50), model)

    def published(pending, without_risk):
        left_out = pending + without_risk
        table = TableFacts(rows=500 + left_out, pending=pending, share_lost=pending / (500 + pending), lost=pending)
        facts = ModelFacts(column="risk", without_risk=without_risk)
        return to_json(validation_of(watched, figures, facts, table, MonitorConfig()))

    assert all(published(count, 0) == published(1, 0) for count in range(2, 10))
    assert all(published(0, count) == published(0, 1) for count in range(2, 10))
    assert [published(count, 0)["pending"] for count in (0, 9, 10)] == [0, None, 10]
