"""Logs of repeated scores, from the file to the report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rankshift_assets as rankshift
from benchmarks.score_log import hourly_log
from rankshift_assets.config.loading import validated as validated_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets_tests.analysis.validation.streams import stream
from rankshift_assets_tests.helpers import patient_ids_in
from rankshift_assets_tests.pipeline.validating import COLUMNS, local, published, validated

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
LOG = {"time": "scored", "encounter": "stay", "event_time": "onset", "horizon_hours": 12}


def test_the_sepsis_log_gives_its_known_figures(real_data, tmp_path):
    """One more score, a day after the last, leaves none of the real scores pending."""
    log = pd.read_csv(real_data / "sepsis-log/scores.csv.gz")
    log.loc[len(log)] = {"stay": 0, "scored": "2023-01-05 00:00:00", "risk": 0.01, "sirs": 0}
    risk = validated(tmp_path, log, risk="risk", **LOG)
    encounters = risk.encounters
    assert (risk.cases, risk.positives, risk.pending, encounters.scores_after_event) == (196_963, 4663, None, 1483)
    assert [round(figure.estimate, 3) for figure in (risk.auroc, risk.observed_over_expected)] == [0.810, 0.907]
    before_onset = log[:-1][~(pd.to_datetime(log["scored"]) >= pd.to_datetime(log["onset"]))[:-1]].groupby("stay")
    of_highest = roc_auc_score(before_onset["onset"].count() > 0, before_onset["risk"].max())
    assert encounters.auroc.estimate == pytest.approx(of_highest)
    assert round(of_highest, 4) == 0.8155
    (alerts,) = (row for row in encounters.alerts if row.threshold == 0.05)
    assert (encounters.count, encounters.with_event, alerts.alerted, alerts.events_caught) == (5029, 402, 721, 218)
    assert round(validated(tmp_path, log, score="sirs", **LOG).auroc.estimate, 4) == 0.6065


def test_points_are_judged_on_ranking_and_alerts_and_never_called_risks(tmp_path):
    log = hourly_log(900).drop(columns="risk")
    log["version"] = np.where(log["stay"] < 770_300, "a", "b")
    log["sex"] = log["sex"].astype("str").mask(log["stay"].between(770_500, 770_504), "Rare value")
    options = {"score": "points", "subgroup": ["sex"], "alert": {"threshold": 9}, "version": "version"}
    results = published(local(tmp_path, log, **options, **LOG))
    score = results.validation["score"]
    assert [score[key] for key in ("observed_over_expected", "slope", "brier", "checks")] == [None] * 4
    counted = results.existing_risks
    assert score["auroc"]["estimate"] == pytest.approx(roc_auc_score(counted["outcome"], counted["risk"]))
    assert "At a score of 9 or more" in " ".join(repr(results).split())
    page = re.sub(r'(?s)<(style|svg).*?</\1>|"data:[^"]*"', "", (results.path / "report.html").read_text())
    tables = "".join(path.read_text(encoding="utf-8-sig") for path in (results.path / "shareable").rglob("*.csv"))
    words = (
        re.sub("<[^>]*>", " ", page).rpartition("Provenance")[0] + tables + repr(results) + results.summary["methods"]
    )
    assert re.findall(r".{0,40}(?:\brisks?\b|O/E|Brier|[Nn]et benefit|slope|900%).{0,40}", words) == []
    assert "Rare value" not in page + tables + json.dumps(results.summary)
    assert not patient_ids_in(page + json.dumps(results.summary))


def test_the_live_version_gets_the_answer_and_the_retired_one_is_history(tmp_path):
    cases = stream(7000, 3, 1).assign(model_version=lambda rows: np.where(rows.index < 2000, 1.0, 2.0))
    live = cases[2000:]
    validation = validated(tmp_path, cases, **COLUMNS, version="model_version")
    assert (validation.result, validation.cases, validation.model.live_version) == ("holds", len(live), "2")
    retired, _ = validation.model.versions
    assert (retired.version, retired.cases, retired.last) == ("1", 2000, "2020-04-09")
    expected = cases["outcome"][:2000].sum() / cases["risk"][:2000].sum()
    assert retired.observed_over_expected.estimate == pytest.approx(expected)


def test_a_coin_at_one_site_and_an_alert_for_an_aim_from_python():
    cases = stream(6000).assign(hospital=lambda rows: np.where(rows.index % 5, "main", "annex"))
    is_annex = cases["hospital"] == "annex"
    cases.loc[is_annex, "risk"] = cases["risk"][is_annex].to_numpy()[::-1]
    results = rankshift.validate(cases, **COLUMNS, site="hospital", alert={"sensitivity": 0.8})
    validation = results.validation["risk"]
    assert validation["result"] != "holds"
    assert [fault["level"] for fault in validation["details"]["subgroup_faults"]] == ["annex"]
    threshold = validation["details"]["chosen_alerts"][0]["threshold"]
    assert (cases["risk"][cases["outcome"] == 1] >= threshold).mean() == pytest.approx(0.8, abs=0.005)
    assert "chosen on these same cases" in results.summary["answer"]["terms"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": "r", "score": "s", "outcome": "y"}, "Give one of"),
        ({"risk": "r", "outcome": "y", "horizon_hours": 12}, "needs --event-time"),
        ({"risk": "r", "outcome": "y", "event_time": "e"}, "takes the place of --outcome"),
        ({"risk": "r", "event_time": "e", "horizon_hours": 12}, "needs 'source.time'"),
        ({"risk": "r", "event_time": "e", "horizon_hours": 0, "time": "t"}, "horizon_hours"),
        ({"risk": "r", "outcome": "y", "version": "v"}, "version needs 'source.time'"),
        ({"risk": "r", "outcome": "y", "alert": {"threshold": 5}}, "threshold of risk"),
    ],
)
def test_options_that_do_not_fit_together(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        validated_study(validation_study(tmp_path / "log.csv", name="log", **options), tmp_path)
