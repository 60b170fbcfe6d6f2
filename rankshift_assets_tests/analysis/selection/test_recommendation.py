"""The recommendation and its warnings, on scorers whose truth is planted."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rankshift_assets_tests.analysis.planted import judge
from rankshift_assets_tests.analysis.planted_answers import MEASURES, answer, kinds, scorers, text

SOUND = {"a": 1.5, "b": 1.0}


def both(distances):
    return {"random": distances, "temporal": distances}


def later(rows, change, algorithms=("a", "b")):
    which = (rows["design"] == "temporal") & rows["algorithm"].isin(algorithms)
    return rows.assign(risk=rows["risk"].mask(which, change(rows["risk"])))


@pytest.fixture(scope="module")
def sound():
    return scorers({"random": SOUND, "temporal": SOUND})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "margin"),
    [("auprc", "0.02"), ("auroc", "0.01"), ("brier", "0.002"), ("log_loss", "0.006")],
)
def test_a_sound_clear_winner_is_recommended_without_a_warning(sound, metric, margin):
    found = answer(sound, metric)
    assert (found.headline, found.as_good, found.warnings) == ("Take a.", [], [])
    assert (found.limited_by, found.missed.at_most) == (None, 0)
    assert "also helped to choose the algorithm" in text(found)
    close = answer(scorers(both({"a": 1.5, "b": 1.5}), cases=300), metric)
    assert f"up to {margin} is tolerated" in text(close)


def test_where_the_periods_agree_each_counts_by_its_positives_and_two_thirds_of_the_next():
    behind = {"a": 1.0, "b": 1.5}
    designs = {"random": SOUND, "temporal": behind} | {f"rolling_{n}": behind for n in (1, 2, 10)}
    rows = scorers(designs, share={"rolling_1": 0.05, "rolling_2": 0.4})
    order = ["rolling_1", "rolling_2", "rolling_10", "temporal"]
    periods = rows.query("design != 'random' and split == 'test'").groupby(["design", "algorithm"])
    scores = periods.apply(lambda fit: roc_auc_score(fit["outcome"], fit["risk"])).unstack().loc[order]
    weights = periods["outcome"].sum().unstack()["a"][order] * [8, 12, 18, 27]
    verdict = judge(rows, MEASURES, "auroc")[0]
    assert [period.design for period in verdict.by_period] == order
    assert [period.weight for period in verdict.by_period] == pytest.approx((weights / weights.sum()).to_list())
    assert verdict.regret.estimate == pytest.approx(np.average(scores["b"] - scores["a"], weights=weights))
    assert (verdict.result, verdict.periods, verdict.cases) == ("worse", 4, 6000)


def test_an_algorithm_that_is_clearly_behind_on_the_latest_patients_is_not_recommended():
    ahead = {"a": 1.0, "b": 1.2}
    rows = scorers({"random": SOUND, "temporal": {"a": 1.3, "b": 1.1}}, cases=400)
    # The earlier period is so much larger that it outweighs the latest, although the two disagree.
    earlier = scorers({"forward_1": ahead}, cases=200_000).query("split == 'test'")
    rows = pd.concat([rows, earlier], ignore_index=True)
    found = answer(rows, "auroc")
    assert (found.algorithms[0].algorithm, found.recommended) == ("b", "a")
    assert "b had the best AUROC over all later periods, and then fell clearly behind on the latest" in text(found)


def test_the_forward_design_of_the_test_era_judges_in_place_of_the_temporal():
    rows = scorers(both(SOUND) | {"forward_latest": {"a": 1.0, "b": 1.5}})
    verdict = judge(rows, MEASURES)[0]
    assert [period.design for period in verdict.by_period] == ["forward_latest"]
    assert (answer(rows).recommended, verdict.test_winners["temporal"]) == ("b", "a")


def test_a_fit_that_fails_only_for_want_of_recent_cases_does_not_condemn_its_algorithm():
    rows = scorers({"random": SOUND, "temporal": SOUND})
    refitted = rows.query("design == 'temporal' and split == 'test'")
    refitted = refitted.assign(design="forward_latest", design_kind="forward_latest")
    stale = later(rows, lambda risk: 1 - risk, ["a"])
    found = answer(pd.concat([stale, refitted], ignore_index=True))
    assert found.headline.startswith("Take a only with the recent cases")
    assert found.needs_recent_cases.auroc.estimate == pytest.approx(1 - found.fitness[0].auroc.estimate)
    assert {"no_better_than_chance", "needs_recent_cases"} <= kinds(found)
    assert answer(pd.concat([rows, refitted], ignore_index=True)).warnings == []


def test_a_rolling_split_on_the_test_eras_cases_does_not_count_them_twice():
    rows = scorers(both(SOUND) | {"rolling_1": SOUND})
    again = rows[rows["design"] == "temporal"].assign(design="rolling_2", design_kind="rolling", fold=2)
    verdict = judge(pd.concat([rows, again], ignore_index=True), MEASURES)[0]
    assert [period.design for period in verdict.by_period] == ["rolling_1", "temporal"]
    assert verdict.regret == judge(rows, MEASURES)[0].regret


def test_a_pick_that_fails_only_in_the_latest_period_is_never_called_good_enough():
    ahead = {"a": 2.0, "b": 1.0}
    rows = scorers({"random": ahead, "forward_1": ahead, "forward_2": ahead, "temporal": {"a": 1.3, "b": 1.8}})
    verdict = judge(rows, MEASURES)[0]
    assert (verdict.result, answer(rows).recommended) == ("worse", "b")
    assert verdict.by_period[-1].weight > 0.95
    findings = answer(rows)
    assert "periods_disagree" not in kinds(findings)
    hidden = verdict.model_copy(update={"result": "inconclusive"})
    assert "periods_disagree" in {flag.kind for flag in findings.flags(hidden)}


def test_one_weak_algorithm_with_erratic_seeds_blurs_no_other():
    steady = scorers(both({"a": 1.5, "b": 1.4, "c": 1.5}), cases=6000, seeds=3, luck=0.005)
    like = steady[steady["algorithm"] == "a"]
    noise = np.random.default_rng(1).normal(size=len(like))
    weak = like.assign(algorithm="weak", risk=expit(noise + (0.45 + 0.25 * like["seed"]) * like["outcome"] - 2))
    rows = pd.concat([steady, weak], ignore_index=True)
    assert "b" not in answer(steady).as_good
    assert answer(rows).as_good == answer(steady).as_good
    assert judge(rows, MEASURES)[0].regret.upper == pytest.approx(judge(steady, MEASURES)[0].regret.upper, rel=0.15)


def test_random_splitting_is_blamed_only_where_picking_by_time_costs_less():
    turned = {"a": 1.0, "b": 1.8}
    rows = scorers({"random": SOUND, "temporal": turned})
    assert "splitting at random is to blame" in text(answer(rows))
    # The validation era now favours a, as the random split does.
    picking = (rows["design"] == "temporal") & (rows["split"] == "validation")
    rows.loc[picking, "algorithm"] = rows["algorithm"].map({"a": "b", "b": "a"})
    assert "the loss may not come from splitting at random" in text(answer(rows))


def test_a_useless_model_is_never_called_good():
    found = answer(scorers(both({"a": 0.07, "b": 0.07}), cases=6000))
    assert found.headline.startswith("Do not use these models")
    assert {"no_better_than_chance", "margin_is_large"} <= kinds(found)


@pytest.mark.parametrize(
    ("change", "expected", "words"),
    [
        (lambda risk: 0.5 + risk / 2, {"miscalibrated", "no_net_benefit"}, "too high"),
        (lambda risk: risk / 2, {"miscalibrated"}, "too low"),
        (lambda risk: expit(2.5 * logit(risk) + 1.2), {"miscalibrated"}, "too extreme"),
        (
            lambda risk: 0 * risk,
            {"no_better_than_chance", "no_net_benefit", "performance_fell"},
            "is hardly better",
        ),
    ],
)
def test_risks_that_are_off_later(sound, change, expected, words):
    found = answer(later(sound, change))
    assert expected <= kinds(found)
    assert any(advice in found.headline for advice in ("recalibrate it", "not fit for use", "Do not use"))
    assert words in " ".join(warning.in_full for warning in found.warnings)
    assert "nan" not in text(found)


def test_a_pick_that_ranks_well_but_is_miscalibrated_is_named_and_is_not_offered_as_the_simplest():
    simple = "logistic_regression"
    rows = scorers({"random": {simple: 2, "b": 1}, "temporal": {simple: 1.5, "b": 1.5}})
    twin = rows[(rows["algorithm"] == "b") & (rows["design"] == "temporal")]["risk"].to_numpy()
    rows.loc[(rows["algorithm"] == simple) & (rows["design"] == "temporal"), "risk"] = twin / 3
    found = answer(rows)
    assert (found.recommended, found.as_good, found.simplest) == ("b", [simple], None)
    assert (simple, "miscalibrated") in {(warning.algorithm, warning.kind) for warning in found.warnings}
    rows.loc[(rows["algorithm"] == simple) & (rows["design"] == "temporal"), "risk"] = twin
    assert answer(rows).simplest == simple


def test_a_better_existing_score_is_a_warning_and_a_worse_one_is_not(sound):
    cases = sound.drop_duplicates("case_id")
    noise = np.random.default_rng(1).normal(size=len(cases))
    scores = cases[["case_id"]].assign(good=noise + 2.5 * cases["outcome"], poor=noise, absent=np.nan)
    (warning,) = answer(
        sound, reference_scores=scores.mask(cases["case_id"] % 3 == 0).assign(case_id=cases["case_id"])
    ).warnings
    assert (warning.kind, "score good (AUROC" in warning.in_full, "poor" in warning.in_full) == (
        "worse_than_reference",
        True,
        False,
    )


def test_a_fall_and_a_moved_prevalence():
    rows = scorers({"random": SOUND, "temporal": {"a": 0.9, "b": 0.6}}, share={"temporal": 0.3})
    found, shares = answer(rows), rows.groupby(["design", "split"])["outcome"].mean()
    assert kinds(found) == {"performance_fell", "prevalence_moved"}
    assert found.headline == "Take a, but read the warnings first."
    assert (found.prevalence.before, found.prevalence.after) == pytest.approx(
        (shares["random"].mean(), shares["temporal", "test"])
    )


@pytest.mark.parametrize("luck", [1.0, 2.2])
def test_one_lucky_or_unlucky_random_test_split_is_no_fall_and_no_rise(sound, luck):
    odd = scorers({"random": dict.fromkeys(SOUND, luck), "temporal": SOUND})
    rows = pd.concat(
        [sound.query("design != 'random' or split != 'test'"), odd.query("design == 'random' and split == 'test'")]
    )
    change = answer(rows).fitness[0].own_change
    assert change.direction == "unclear"
    assert not change.change.low < 0 < change.change.high


def test_two_noisy_seeds_are_blamed_and_not_the_patients():
    found = answer(scorers(both({"a": 1.5, "b": 1.5}), cases=4000, seeds=2, luck=0.2))
    assert found.limited_by == "seeds"
    assert "seeds in place of 2" in text(found)
