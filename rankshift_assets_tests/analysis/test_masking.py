"""A masked count cannot be worked back from the figures beside it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rankshift_assets.analysis import description, masking
from rankshift_assets.analysis.clinical.subgroups import subgroup_measures
from rankshift_assets.analysis.metrics.scores import MetricSettings
from rankshift_assets.analysis.selection import ranking
from rankshift_assets.report.sections.cohort import in_a_cell
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets_tests.analysis.planted import complete

ERA = pd.Series(np.repeat(["train", "validation", "test"], 100))


def scored(outcome, designs=("temporal",)):
    risk, ids = np.random.default_rng(0).random(len(outcome)) / 2 + np.array(outcome) / 4, range(len(outcome))
    cases = complete(pd.DataFrame({"case_id": ids, "patient_id": ids, "outcome": outcome, "risk": risk}))
    return pd.concat([cases.assign(algorithm="a", design=design, seed=0) for design in designs], ignore_index=True)


def test_an_auroc_fits_every_count_of_positives_that_the_masked_one_could_be():
    test = scored(np.repeat([1, 0, 1, 0, 1, 0], [9, 40, 37, 166, 80, 200]))
    groups = test[["case_id"]].assign(ward=np.repeat(["few", "shield", "open"], [49, 203, 280]))
    found = {row.level: row for row in subgroup_measures(test, groups, MetricSettings(0.2), 50, {}).subgroups}
    assert [found[level].positives for level in ("few", "shield", "open")] == [None, None, 80]

    def counts_that_give(auroc, decimals):
        pairs = {count: count * (203 - count) for count in range(37, 46)}
        return [count for count, total in pairs.items() if round(round(auroc * total) / total, decimals) == auroc]

    exact = roc_auc_score(test["outcome"][49:252], test["risk"][49:252])
    assert counts_that_give(round(exact, 12), 12) == [37]
    assert found["shield"].scores["a"]["auroc"].estimate == round(exact, 2)
    assert len(counts_that_give(found["shield"].scores["a"]["auroc"].estimate, 2)) == 9
    assert all(value == round(value, 2) for score in found["shield"].scores["a"].values() for _, value in score)


def test_the_cohorts_tables_are_the_same_whether_few_or_fewer_values_are_missing():
    def tables(missing):
        column = pd.Series(np.arange(300) % 2 * 1.0).mask(ERA.index >= 300 - missing)
        column[280:] *= 0
        features = column.to_frame("flag")
        one = description.table_one(complete(pd.DataFrame({"era": ERA, "outcome": ERA.index % 2})), {"flag": column})
        return [row.model_dump_json() for row in (*one, *description.missingness(features, ERA))]

    assert tables(3) == tables(7)


def test_a_standardised_difference_is_masked_with_its_count_and_a_complete_change_is_named():
    late = ERA == "test"
    features = pd.DataFrame(
        {"few": pd.Series(1.0, ERA.index).mask((ERA.index < 4) | (ERA.index > 250)), "gone": np.where(late, np.nan, 1)}
    )
    gone, few = description.most_drifted(features, ERA)
    assert (gone.no_difference, in_a_cell(gone.train), in_a_cell(gone.test)) == ("complete", "0 (0.0%)", "100 (100.0%)")
    assert (few.no_difference, few.train.kind, np.isnan(few.standardised_difference)) == ("masked", "masked", True)


def test_drift_and_missingness_withhold_the_count_that_shields_a_small_one():
    ward = pd.Series(
        np.repeat(["a", "b", "a", "b", "a", "b", None], [85, 15, 85, 15, 75, 5, 20]), dtype="str"
    ).to_frame("ward")
    assert (
        description.most_drifted(ward, ERA)[0].test
        == description.missingness(ward, ERA)[0].test
        == description.WITHHELD
    )


def test_a_reference_score_on_a_few_cases_gives_neither_their_count_nor_a_score():
    test = scored(np.arange(100) % 2, MAIN_DESIGNS)
    scores = test[["case_id"]][:100].assign(rare=test["risk"][:6], thin=test["risk"][:15])
    rare, thin = ranking.score_references(scores, test, MetricSettings(0.2))[:2]
    assert (rare.cases, thin.cases) == (None, 15)
    assert np.isnan([rare.auroc, thin.auroc]).all()


@pytest.mark.parametrize(
    "levels",
    [
        ["under 55", "55 to under 74", "74 or more"],
        ["<18", "18-44", "45-100", ">100"],
        ["-2", "-1", "2", "10"],
        ["ICU 9", "ICU 10", "Ward 1", "other"],
    ],
)
def test_bands_stand_in_the_order_of_their_numbers(levels):
    assert list(masking.common_levels(pd.Series(levels[::-1] * 10)).cat.categories) == levels


def test_the_curves_of_a_log_stop_short_of_one_patients_scores():
    many = pd.DataFrame({"patient_id": np.repeat(range(30), 2), "risk": [0.05, 0.25] * 30})
    one = pd.DataFrame({"patient_id": 99, "risk": [0.65] * 40})
    scores = pd.concat([many, one], ignore_index=True).assign(weight=1.0)
    assert masking.shared_range(scores) == (0.05, 0.25)
    assert masking.shared_thresholds(scores, np.array([0.1, 0.2, 0.3, 0.6])).tolist() == [0.2]
