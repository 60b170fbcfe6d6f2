"""Predictions that were made elsewhere, compared without Dagster."""

import pandas as pd

from rankshift_assets.api.results import load_results
from rankshift_assets.pipeline.comparison import compare_into
from rankshift_assets_tests.analysis.clinical.risks import RATES, true_risks


def test_a_useful_model_of_a_rare_outcome_has_a_net_benefit_and_its_alert_is_judged(tmp_path):
    parts = []
    for at, (design, split) in enumerate((d, s) for d in ("random", "temporal") for s in ("validation", "test")):
        rows = true_risks(12_000, -6, at).assign(design=design, split=split)
        rows[["case_id", "patient_id"]] += at * len(rows)
        parts += [rows, rows.assign(algorithm="b", risk=rows["risk"].round(2))]
    folder = compare_into(pd.concat(parts), tmp_path, "rare", resamples=100, alert={"alerts_per_1000": 50})
    found = load_results(folder).summary
    assert found["thresholds"] == [0.002, 0.005, 0.01, 0.02]
    assert "no_net_benefit" not in [warning["kind"] for warning in found["answer"]["warnings"]]
    assert list(found["alerts"][0]) == ["algorithm", "threshold", *RATES, "net_benefit"]
    assert found["chosen_alerts"][0]["threshold"] in [row["threshold"] for row in found["alerts"]]
    page = (folder / "report.html").read_text()
    assert "of them are false" in page
    assert "to raise at most 50 alerts in 1,000 cases" in page
