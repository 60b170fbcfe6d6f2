"""Recalibrating an exported model."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import rankshift_assets as rankshift
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets_tests.helpers import made_up_cases
from rankshift_assets_tests.pipeline.validating import later_cases, validated

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


def test_recalibrating_repairs_the_level_and_names_the_parent(exported_model, tmp_path):
    later_cases().to_csv(tmp_path / "2020.csv", index=False)
    child = recalibrate(exported_model, tmp_path / "2020.csv", tmp_path / "child")
    parent = rankshift.load_model(exported_model)
    cases = later_cases(seed=2, year=2021)
    before, after = (each.predict(cases).dropna() for each in (parent, rankshift.load_model(tmp_path / "child")))
    line = child.recalibrations[-1].line
    np.testing.assert_allclose(logit(after["risk"]), line.intercept + line.slope * logit(before["risk"]), atol=1e-9)
    assert after["alert"][cases["died"] == 1].mean() == pytest.approx(0.8, abs=0.06)
    found = validated(tmp_path, pd.concat([later_cases(), cases]), model=tmp_path / "child")
    assert (found.cases, found.observed_over_expected.estimate) == (len(after), pytest.approx(1, abs=0.1))
    card = (tmp_path / "child/MODEL_CARD.md").read_text()
    steps = json.loads((tmp_path / "child/lineage.json").read_text())["steps"]
    assert f"from the model `{parent.recipe.id}`" in card
    assert "has not been validated" in card
    assert (steps[-1]["asset"], steps[-1]["summary"]) == ("recalibration", {"parent": parent.recipe.id})
    assert "2020.csv" in [
        file["file"] for step in steps if step["asset"] == "release" for file in step["summary"]["files"]
    ]
    with pytest.raises(InputError, match="must be later"):
        recalibrate(tmp_path / "child", tmp_path / "2020.csv", tmp_path / "grandchild")


def test_recalibrating_refuses_late_outcomes_until_the_delay_is_stated(exported_model, tmp_path):
    known = later_cases(1500)
    not_yet_recorded = later_cases(800, seed=2, year=2021).assign(died=0)
    pd.concat([known, not_yet_recorded]).to_csv(tmp_path / "late.csv", index=False)
    with pytest.raises(InputError, match="--outcome-delay"):
        recalibrate(exported_model, tmp_path / "late.csv", tmp_path / "child")
    child = recalibrate(exported_model, tmp_path / "late.csv", tmp_path / "child", outcome_delay=1)
    assert child.recalibrations[-1].cases == len(known.query("age >= 30"))


def test_recalibrating_refuses_a_stated_delay_that_is_too_short(exported_model, tmp_path):
    not_yet_recorded = [later_cases(800, seed=seed, year=2019 + seed).assign(died=0) for seed in (2, 3)]
    pd.concat([later_cases(1500), *not_yet_recorded]).to_csv(tmp_path / "late.csv", index=False)
    with pytest.raises(InputError, match="stated delay of 1 seems too short"):
        recalibrate(exported_model, tmp_path / "late.csv", tmp_path / "child", outcome_delay=1)


def test_recalibrating_uses_only_the_cases_since_the_last_change(exported_model, tmp_path):
    as_in_training = made_up_cases(3000, seed=3).assign(year=2020)
    with_fewer_deaths = later_cases(3000, year=2021)
    pd.concat([as_in_training, with_fewer_deaths]).to_csv(tmp_path / "both.csv", index=False)
    child = recalibrate(exported_model, tmp_path / "both.csv", tmp_path / "child", outcome_delay=0)
    assert child.recalibrations[-1].cases == len(with_fewer_deaths.query("age >= 30"))
    risks = rankshift.load_model(tmp_path / "child").predict(with_fewer_deaths)["risk"]
    assert risks.mean() == pytest.approx(with_fewer_deaths["died"][risks.notna()].mean(), rel=0.01)


def test_a_fixed_threshold_comes_with_its_alerts_before_and_after_and_a_way_back(exported_model, tmp_path):
    made_up_cases(600, seed=3).assign(year=2020).to_csv(tmp_path / "2020.csv", index=False)
    recalibrate(exported_model, tmp_path / "2020.csv", tmp_path / "fixed", alert={"threshold": 0.3})
    cases = later_cases(800, year=2021).query("age >= 30")
    kept = rankshift.recalibrate(tmp_path / "fixed", cases, tmp_path / "kept", out=tmp_path / "none")
    before = rankshift.load_model(tmp_path / "fixed").predict(cases)["alert"]
    after = rankshift.load_model(kept).predict(cases)["alert"]
    for verb, alerts in {"raised": before, "raises": after}.items():
        words = (
            f"{verb} {1000 * alerts.mean():.0f} alerts in 1,000 cases at a threshold of 0.3, with a sensitivity of"
            f" {alerts[cases['died'] == 1].mean():.0%}."
        )
        assert words in kept.summary
        assert words in kept.card
    threshold = float(re.search(r"--alert threshold ([\d.]+)", kept.summary)[1])
    as_before = rankshift.load_model(kept).predict(cases)["risk"] >= threshold
    assert (as_before != before).mean() < 0.005 < (after != before).mean()


def test_lowering_the_risks_warns_to_check_that_outcomes_are_recorded(exported_model, tmp_path):
    halved = later_cases(800)
    raised = halved.assign(died=halved["died"].where(halved.index % 2 == 1, 1))
    for name, cases in {"halved": halved, "raised": raised}.items():
        model = rankshift.recalibrate(exported_model, cases, tmp_path / name, out=tmp_path / "none")
        assert ("outcomes are still fully recorded" in " ".join(model.warnings)) == (name == "halved")
