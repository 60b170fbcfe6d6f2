"""The estimates of time, against made-up costs."""

import pytest

from rankshift_assets.training.timing import SOME_CASES, FitTime, Sample, ShortFit, fixed_and_per_row, shortened

FITS = [ShortFit({"cost": cost}, repeats=10) for cost in (1, 9, 2, 4, 30, 2)]


def estimate(law, seconds, cases=30_000):
    tried = []

    def sample_of(rows):
        rows = min(rows, cases)
        return Sample(rows, lambda params: tried.append((params["cost"], rows)) or params["cost"] * law(rows))

    return FitTime(*fixed_and_per_row(sample_of, FITS, seconds)).seconds(cases), tried


@pytest.mark.parametrize("cases", [200, 1000, 30_000])
def test_a_fit_costs_the_mean_of_the_space_and_its_fixed_part_is_not_scaled(cases):
    assert estimate(lambda rows: 0.01 + rows * 1e-6, 100, cases)[0] == pytest.approx(10 * 8 * (0.01 + cases * 1e-6))


def test_a_slow_algorithm_is_tried_with_three_settings_on_few_cases():
    seconds, tried = estimate(lambda rows: rows / 1000, 1)
    assert {cost for cost, _ in tried} == {1, 9, 2}
    assert max(rows for _, rows in tried) == SOME_CASES
    assert seconds == pytest.approx(10 * 4 * 30)


def test_a_network_pays_its_fixed_part_for_each_batch():
    line = FitTime(fixed=1, per_row=0.001, rows_per_fixed=4000)
    assert (line.seconds(1000), line.seconds(12_000)) == (2, 15)


def test_no_fit_is_expected_to_pass_its_limit():
    assert shortened({"epochs": 4, "patience": 5, "learning_rate": 0.01}).repeats == 4
    assert shortened({"rounds": 25, "patience": 50, "learning_rate": 0.1}).repeats == 2
    assert shortened({"C": 1}) == ShortFit({"C": 1}, 1)


def test_a_booster_without_early_stopping_is_expected_to_grow_all_its_trees():
    assert shortened({"rounds": 601, "patience": 0, "learning_rate": 0.3}).repeats == 50


@pytest.mark.parametrize("params", [{"n_estimators": 500}, {"rounds": 500, "patience": 0, "learning_rate": 0.1}])
def test_the_time_to_set_up_a_fit_of_trees_is_counted_once(params):
    def sample_of(rows):
        return Sample(rows, lambda short: 0.2 + short.get("rounds", short.get("n_estimators")) * rows * 1e-6)

    fit_time = FitTime(*fixed_and_per_row(sample_of, [shortened(params)], seconds=1))
    assert fit_time.seconds(30_000) == pytest.approx(0.2 + 500 * 0.03)
