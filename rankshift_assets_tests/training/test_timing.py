"""The estimate, against made-up costs."""

import pytest

from rankshift_assets.training.timing import FEW_CASES, MAX_SECONDS, Sample, seconds_a_row

SETTINGS = [{"cost": cost} for cost in (1, 9, 2, 4, 30, 2)]


def estimate(law, cases, fits):
    spent = []

    def sample_of(rows):
        return Sample(rows, lambda params: spent.append(params["cost"] * law(rows)) or spent[-1])

    return seconds_a_row(sample_of, SETTINGS, cases, fits * cases) * cases, spent


def test_a_fit_costs_the_mean_of_the_space_and_not_the_first_trial():
    assert estimate(lambda rows: rows * 1e-5, 30_000, 89)[0] == pytest.approx(8 * 0.3)


def test_a_fixed_cost_is_not_scaled_up_with_the_cases():
    """With 200 fits to come there is time to try all the cases, so the estimate is exact. With 89 there is not."""
    assert estimate(lambda rows: 0.01 + rows * 1e-6, 30_000, 200)[0] == pytest.approx(8 * 0.04)
    assert estimate(lambda rows: 0.01 + rows * 1e-6, 30_000, 89)[0] == pytest.approx(8 * 0.04, rel=0.1)


def test_a_slow_algorithm_is_tried_three_times_on_few_cases():
    seconds, spent = estimate(lambda rows: rows / FEW_CASES * MAX_SECONDS, 10 * FEW_CASES, 89)
    assert len(spent) == 3
    assert seconds == pytest.approx(4 * 10 * MAX_SECONDS)


def test_growth_with_the_cases_is_taken_from_the_costly_settings():
    """The first three cost the same at any size, and next to nothing."""
    settings = [{"fixed": 1e-4, "a_row": 0}] * 3 + [{"fixed": 0, "a_row": 1e-5}] * 3

    def sample_of(rows):
        return Sample(rows, lambda params: params["fixed"] + params["a_row"] * rows)

    assert seconds_a_row(sample_of, settings, 30_000, 89 * 30_000) * 30_000 == pytest.approx(0.15, rel=0.01)
