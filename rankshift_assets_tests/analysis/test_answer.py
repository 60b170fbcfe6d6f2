"""The answer, on scorers whose truth is planted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis.clinical import measures
from rankshift_assets.analysis.clinical.alerts import alert_rates
from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.metrics.scores import CAUGHT, MetricSettings, score
from rankshift_assets.analysis.selection.forecast import Forecast
from rankshift_assets.analysis.selection.forward_periods import score_periods
from rankshift_assets.analysis.selection.power_analysis import detectable_gaps, power_analysis
from rankshift_assets.analysis.selection.recommendation import AnalysisInputs, recommend
from rankshift_assets.analysis.shift.drift import drift_between_eras
from rankshift_assets.report import points
from rankshift_assets.report.answer import in_words
from rankshift_assets_tests.analysis.planted import complete, judge

MEASURES = MetricSettings(0.2, [0.1, 0.2, 0.3], alert_rate=0.2)
SOUND = {"a": 1.5, "b": 1.0}


def scorers(designs, *, cases=1500, share=None, seeds=1, luck=0.0):
    """Calibrated risks. `designs` gives each algorithm's distance between the classes, and `share` the prevalence."""
    rng, parts = np.random.default_rng(0), []
    for at, (design, split) in enumerate((design, split) for design in designs for split in ("validation", "test")):
        rate = (share or {}).get(design, 0.2)
        ids, outcome = at * cases + np.arange(cases), (rng.random(cases) < rate).astype(int)
        shared = rng.normal(size=cases)
        for algorithm, distance in designs[design].items():
            noise = np.sqrt(0.95) * shared + np.sqrt(0.05) * rng.normal(size=cases)
            for seed in range(seeds):
                own = distance + luck * (seed - (seeds - 1) / 2)
                risk = expit(logit(rate) + own * (noise + own * outcome) - own**2 / 2)
                names = {"algorithm": algorithm, "design": design, "seed": seed, "split": split}
                parts.append(
                    pd.DataFrame({"case_id": ids, "patient_id": ids, **names, "outcome": outcome, "risk": risk})
                )
    return complete(pd.concat(parts, ignore_index=True))


def both(distances):
    return {"random": distances, "temporal": distances}


def answer(rows, metric="auprc", **more):
    verdict, evidence, resampled = judge(rows, MEASURES, metric)
    latest = rows.query("design == 'temporal' and split == 'test'")
    clinical = measures.Clinical(
        clinical=measures.clinical_measures(latest, resampled),
        alerts=alert_rates(latest, dict.fromkeys(latest["algorithm"], MEASURES.thresholds)),
        subgroups=[],
    )
    found = recommend(AnalysisInputs(rows, resampled, clinical.clinical, MEASURES, 200, **more), evidence, verdict)
    return in_words(found, verdict, clinical, rows["seed"].nunique())


def kinds(found):
    return {warning.kind for warning in found.warnings}


def text(found):
    return " ".join([found.headline, *(sentence for part in found.parts for sentence in part.sentences)])


def later(rows, change, algorithms=("a", "b")):
    which = (rows["design"] == "temporal") & rows["algorithm"].isin(algorithms)
    return rows.assign(risk=rows["risk"].mask(which, change(rows["risk"])))


@pytest.fixture(scope="module")
def sound():
    return scorers({"random": SOUND, "temporal": SOUND})


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "margin"), [("auprc", "2 points"), ("auroc", "1 point"), ("brier", "0.2 points")])
def test_a_sound_clear_winner_is_recommended_without_a_warning(sound, metric, margin):
    found = answer(sound, metric)
    assert (found.headline, found.as_good, found.warnings) == ("Take a forward.", [], [])
    assert (found.limited_by, found.missed.at_most) == (None, 0)
    assert "who also helped to choose it" in text(found)
    close = answer(scorers(both({"a": 1.5, "b": 1.5}), cases=300), metric)
    assert f"margin of {margin}" in text(close)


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
    assert "b had the best AUROC, but it was clearly behind on the latest patients" in text(found)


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
    assert found.headline.startswith("Take a forward only with the recent cases")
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
    assert "owed to splitting at random" in text(answer(rows))
    # The validation era now favours a, as the random split does.
    picking = (rows["design"] == "temporal") & (rows["split"] == "validation")
    rows.loc[picking, "algorithm"] = rows["algorithm"].map({"a": "b", "b": "a"})
    assert "random splitting is not shown to be to blame" in text(answer(rows))


def forecast_of(rows):
    return Forecast(score_periods(rows.query("split == 'test'"), MEASURES, 400), None, None, "auroc", np.ones(2))


def test_pooling_narrows_the_patients_noise_but_not_that_of_a_seed_that_is_always_lucky():
    designs = {name: {"a": 1.5, "b": 1.5} for name in ("rolling_1", "rolling_2", "rolling_3", "temporal")}
    forecast = forecast_of(scorers(designs, seeds=5, luck=0.1))
    pooled = forecast.next_period("auroc")
    one = forecast.in_period("rolling_1", "auroc")
    assert pooled.case_error.std() / one.case_error.std() == pytest.approx(np.sqrt(1261) / 65, abs=0.08)
    assert pooled.seed_error.std() / one.seed_error.std() == pytest.approx(1, abs=0.2)


def test_a_pooled_interval_stays_within_the_range_of_its_score():
    designs = {name: {"a": 4.5, "b": 4.5} for name in ("rolling_1", "temporal")}
    pooled = forecast_of(scorers(designs, seeds=2, luck=1)).next_period("auprc")
    assert pooled.draws.max() > 1
    assert max(pooled.interval_of(name).high for name in "ab") == 1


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
        (lambda risk: 0 * risk, {"no_better_than_chance", "no_net_benefit", "performance_fell"}, "cannot be told from"),
    ],
)
def test_risks_that_are_off_later(sound, change, expected, words):
    found = answer(later(sound, change))
    assert expected <= kinds(found)
    assert not found.headline.startswith("Take")
    assert words in " ".join(warning.text for warning in found.warnings)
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
    assert (warning.kind, "score good (AUROC" in warning.text, "poor" in warning.text) == (
        "worse_than_reference",
        True,
        False,
    )


def test_a_fall_and_a_moved_prevalence():
    rows = scorers({"random": SOUND, "temporal": {"a": 0.9, "b": 0.6}}, share={"temporal": 0.3})
    found, shares = answer(rows), rows.groupby(["design", "split"])["outcome"].mean()
    assert kinds(found) == {"performance_fell", "prevalence_moved"}
    assert found.headline == "Take a forward, but read the warnings first."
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


def test_predictors_that_vanish():
    era, rng = pd.Series(np.repeat(["train", "validation", "test"], 300)), np.random.default_rng(0)
    number, code, late = pd.Series(rng.normal(size=900)), pd.Series(rng.choice(["x", "y"], 900)), era == "test"
    flag = (number > 0.8) * 1.0
    gone = {"blank": number.mask(late), "recoded": code.mask(late, code + "2"), "stuck": flag.mask(late, 0)}
    kept = {"steady": number, "thinner": number.mask(late & (code == "x")), "code": code, "flag": flag, "one": 1.0}
    drift = drift_between_eras(pd.DataFrame(gone | kept | {"new": number.where(late)}), era)
    assert [name for name in drift if drift[name].vanished] == list(gone)


@pytest.mark.parametrize(
    ("cases", "seeds", "cause", "needs"),
    [
        (0.003, 0.02, "seeds", (6, None)),
        (0.02, 0.003, "cases", (None, 900)),
        (0.011, 0.0225, "seeds", (40, None)),
        (0.02, 0.021, "seeds", (20, 3000)),
    ],
)
def test_what_limits_and_what_would_settle(cases, seeds, cause, needs):
    """With no gap, 1.645 SEs must fall below the margin of 0.02, so the SE below 0.01216."""
    from_cases, from_seeds = np.random.default_rng(0).normal(size=(2, 100_000, 1)) * [0, 1]
    errors = cases * from_cases + seeds * from_seeds
    found = power_analysis(Estimates(["a", "b"], np.zeros(2), errors, seeds * from_seeds), 0.02, 2, 300)
    assert (found.limited_by, found.se_from_cases, found.se_from_seeds) == (
        cause,
        *(pytest.approx(se, rel=0.02) for se in (cases, seeds)),
    )
    assert (found.seeds_needed, found.positives_needed) == needs


def test_two_noisy_seeds_are_blamed_and_not_the_patients():
    found = answer(scorers(both({"a": 1.5, "b": 1.5}), cases=4000, seeds=2, luck=0.2))
    assert found.limited_by == "seeds"
    assert "seeds in place of 2" in text(found)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=4, max_size=30), st.floats(0.05, 0.95))
def test_the_positives_caught_are_those_among_the_riskiest(cases, rate):
    outcome, risk = np.array([*cases, (0, 1), (1, 1)], int).T
    left, caught = rate * len(risk), 0
    for level in sorted(set(risk), reverse=True):
        flagged = min(left, (risk == level).sum())
        left, caught = left - flagged, caught + flagged * outcome[risk == level].mean()
    assert score(complete(pd.DataFrame({"outcome": outcome, "risk": risk / 5})), MetricSettings(0.2, alert_rate=rate))[
        CAUGHT
    ] == pytest.approx(caught / len(risk))


def test_the_gap_that_a_study_could_show_halves_with_four_times_the_cases():
    small, large = (np.array(detectable_gaps("auprc", 10 * positives, positives, 10)) for positives in (200, 800))
    np.testing.assert_allclose(small, 2 * large)
    assert 0 < large[0] < large[1]


@given(st.floats(0, 1))
def test_a_bound_is_never_rounded_to_a_stronger_claim(difference):
    assert float(points.at_least(difference)) - 1e-6 <= 100 * difference <= float(points.at_most(difference)) + 1e-6
