"""Why the random split's pick is behind: which algorithm is explained, what is fitted for it, and what is said."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rankshift_assets.analysis.shift.frozen_model import Shift
from rankshift_assets.analysis.shift.trailing_pick import trailing_pick
from rankshift_assets.pipeline.steps import recommended
from rankshift_assets.report.results import read_results
from rankshift_assets.report.sections import shift
from rankshift_assets.report.shift_sentences import FrozenCopy, why_behind
from rankshift_assets_tests.helpers import Local, patient_ids_in, write_study


def around(value, reach=0.02):
    return {"estimate": value, "low": value - reach, "high": value + reach}


def frozen(algorithm, change, lactate=(0, 0), harm="no", calibration=0):
    """A frozen model whose AUROC moved by `change`, with its reliance on lactate before and after."""
    scores = {"auprc_at_reference": around(0.3), "observed_over_expected": around(1)}
    periods = [
        {"era": era, "period": era, "cases": 500, "positives": 50, "mean_risk": 0.1, "auroc": around(auroc), **scores}
        for era, auroc in (("train", 0.7), ("test", 0.7 + change))
    ]
    before, after = lactate
    reliance = {"reliance_before": before, "reliance_after": after, "change": around(after - before)}
    return Shift(
        algorithm=algorithm,
        before=periods[0],
        after=periods[1],
        total=around(change),
        case_mix=around(0),
        concept=around(change),
        calibration={"total": around(calibration), "case_mix": None, "concept": None},
        predictors=[{"name": "lactate", "drift": 0, "drifted": False, "harm": harm, **reliance}],
        periods=periods,
    )


FALLEN = frozen("lightgbm", -0.2, (0.2, 0), "yes")
STEADY = frozen("mlp", 0)


def why(pick, best=STEADY):
    return " ".join(why_behind(FrozenCopy.of(pick, is_pick=True), FrozenCopy.of(best)))


@pytest.mark.parametrize(
    ("best", "as_good", "largest_loss", "expected"),
    [
        ("mlp", ["tft"], 0.05, "lightgbm"),
        ("lightgbm", [], 0.05, None),
        ("mlp", ["lightgbm"], 0.05, None),
        # It is surely behind, but by less than the margin, so the first screen calls it about as good.
        ("mlp", ["tft"], 0.01, None),
    ],
)
def test_the_likeliest_pick_is_explained_only_if_it_is_clearly_behind(best, as_good, largest_loss, expected):
    chances = {"random": {"tft": 0.3, "lightgbm": 0.6, "mlp": 0.1}, "temporal": {"tft": 1}}
    verdict = SimpleNamespace(pick_probability=chances, validation_picks={"random": "tft"}, margin=0.02)
    row = SimpleNamespace(algorithm="lightgbm", regret=SimpleNamespace(upper=largest_loss), behind_in_test_era=False)
    findings = SimpleNamespace(recommended=best, as_good=as_good, algorithms=[row])
    assert trailing_pick(findings, verdict) == expected


def test_a_fall_is_given_with_its_cause_and_its_predictor():
    text = why(FALLEN)
    finding = shift.section(STEADY, pick=FALLEN).answer
    assert "LightGBM fell from 0.700 in the training era to 0.500 on the latest patients" in finding
    assert "-0.200 (95% interval -0.220 to -0.180), mainly because similar patients" in finding
    assert text.endswith("It relied on lactate, which stopped working. MLP relied less on lactate.")
    assert "lactate, which became less useful" in why(frozen("lightgbm", -0.1, (0.2, 0.1), "yes"))
    assert "No single predictor" in why(frozen("lightgbm", -0.1, (0.02, 0), "unclear"))


def test_a_fall_that_both_share_is_not_given_as_the_reason():
    text = why(FALLEN, frozen("mlp", -0.19, (0.19, 0), "yes"))
    assert "MLP did not clearly rely less on lactate" in text
    assert text.endswith("so the fall may not explain the gap.")


def test_a_pick_that_did_not_fall_has_no_predictor_blamed():
    steady = frozen("lightgbm", -0.01, (0.2, 0.15), "unclear")
    assert why(steady).endswith("not shown to be the reason, and no predictor is blamed.")
    assert "lactate" not in why(steady) + shift.section(STEADY, pick=steady).answer
    assert "lost ground to MLP" in why(steady, frozen("mlp", 0.1))
    assert "expected outcomes fell" in shift.section(STEADY, pick=frozen("lightgbm", 0, calibration=-0.4)).answer


def test_a_predictor_that_was_screened_out_for_the_recommended_model_is_not_compared():
    other = STEADY.model_copy(update={"predictors": []})
    assert "MLP" not in why(FALLEN, other)
    assert shift.section(other, pick=FALLEN).sentences[-1] == "It relied on lactate, which stopped working."


def test_one_failed_fit_leaves_the_other_explained_and_too_few_cases_are_said_once():
    failed = Shift(algorithm="mine", not_made="fit_failed", error="ValueError")
    reason = "This analysis was not made: mine failed on a part of the cases, with ValueError."
    assert shift.section(STEADY, pick=failed).answer.endswith(reason)
    assert "The predictor most responsible is lactate." in shift.section(failed, pick=FALLEN).answer
    assert "copy of MLP" in shift.section(STEADY, pick=failed).answer
    assert "mine was left out" in shift.section(failed, pick=FALLEN).answer
    small = [Shift(algorithm=name, not_made="small_test_era") for name in ("mlp", "lightgbm")]
    assert shift.section(small[0], pick=small[1]).answer.count("was not made") == 1


def reversal(count=1900):
    """Extreme potassium, high or low, is deadly until 2015 and protective after it. Only trees can learn that."""
    rng = np.random.default_rng(0)
    year = rng.integers(2010, 2020, count)
    age, potassium, noise = rng.normal(size=(3, count))
    late = year > 2015
    extreme = np.abs(potassium) > 1
    died = rng.random(count) < expit(age + np.where(late, -0.5 - 2 * extreme, -2.5 + 4 * extreme))
    columns = {"age": age, "potassium": potassium, "assay": noise + 2 * late, "year": year, "died": died.astype(int)}
    return pd.DataFrame({"id": 770_001 + np.arange(count), **columns})


@pytest.mark.slow
def test_a_planted_reversal_is_named_and_another_pick_refits_nothing_else(tmp_path, monkeypatch):
    def study(margin):
        analysis = {"resamples": 100, "updating": False, "margin": margin}
        budget = {"preset": "quick", "trials": 1, "seeds": 1}
        source = {"predictors": ["age", "potassium", "assay"]}
        return Local(write_study(tmp_path, reversal(), source, budget=budget, analysis=analysis))

    first = study(0.02)
    first.publish()
    published = tmp_path / "out/small/current"
    results = read_results(published).comparison
    assert (results.shift.algorithm, results.pick_shift.algorithm) == ("logistic_regression", "lightgbm")
    assert [row.name for row in results.pick_shift.predictors if row.harm == "yes"] == ["potassium"]
    assert results.pick_shift.concept.high < -0.1
    assert patient_ids_in(results.pick_shift.model_dump_json()) == []
    expected = "It relied on potassium, which stopped working. Logistic regression relied less on potassium."
    assert expected in (published / "report.html").read_text()
    assert (published / "shareable/tables/pick_shift_predictors.csv").exists()
    assert "responsible is potassium" in first.view("pick_shift")["answer"]

    assert study(0.03).make("pick_shift", run="same pick").run_id == "test"

    monkeypatch.setattr(recommended, "trailing_pick", lambda findings, verdict: None)
    monkeypatch.setattr(recommended, "explain_shift", lambda *arguments: pytest.fail("nothing should be fitted"))
    other = study(0.04)
    redone = other.make("pick_shift", run="no pick")
    assert (redone.run_id, redone.result.model_dump()) == ("no pick", {})
    assert [other.make(asset, run="no pick").run_id for asset in ("shift", "importance")] == ["test", "test"]
