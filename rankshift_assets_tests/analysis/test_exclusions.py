"""Each rule's loss by era, and the included cases beside the excluded."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis import description, exclusions, masking
from rankshift_assets.sources.cohort import Attrition

ERAS = ["train", "validation", "test"]


def selected(cases):
    """The cohort, the excluded cases and the flow chart, where the column `fails` names each case's rule."""
    cases = cases.assign(case_id=cases.index, outcome=cases.index % 2)
    rules = Attrition("All", cases)
    for rule in sorted(cases["fails"].dropna().unique()):
        rules.keep(rule, cases["fails"] != rule)
    return rules.cases.reset_index(drop=True), rules.excluded, description.flow(rules.table)


def repeated(counts, columns=("fails", "era")):
    return pd.DataFrame([row for row, count in counts.items() for _ in range(count)], columns=list(columns))


def test_a_share_is_of_the_cases_of_the_era_that_reached_the_rule():
    counts = {("a", "train"): 100, ("b", "train"): 50, ("b", "test"): 20, (None, "train"): 50, (None, "test"): 60}
    first, second = exclusions.losses_by_era(*selected(repeated(counts)))
    assert (first.rules, first.train.count, first.train.share, first.test.count) == (["a"], 100, 0.5, 0)
    assert (second.train.share, second.test.count, second.test.share) == (0.5, 20, 0.25)


@pytest.mark.parametrize("seed", range(40))
def test_no_small_count_shows_or_is_left_by_subtraction_from_the_flow_chart(seed):
    rng = np.random.default_rng(seed)
    counts = {(rule, era): rng.choice([0, 0, 2, 7, 15, 40]) for rule in "abcd" for era in [*ERAS, None]}
    cohort, excluded, boxes = selected(repeated(counts | {(None, era): 30 for era in ERAS}))
    for loss in exclusions.losses_by_era(cohort, excluded, boxes):
        in_flow = sum(box.removed for box in boxes if set(box.rules) <= set(loss.rules))
        cells = {era: getattr(loss, era).count for era in ERAS if getattr(loss, era).count is not None}
        assert cells == {era: sum(counts[rule, era] for rule in loss.rules) for era in cells}
        assert not any(map(masking.is_small, [*cells.values(), in_flow - sum(cells.values())]))


def test_the_comparison_reveals_neither_a_masked_cell_of_table_one_nor_a_few_excluded_first():
    counts = {
        ("a", "train", "north"): 3,
        ("b", "train", "north"): 20,
        ("b", "train", "abroad"): 30,
        (None, "train", "north"): 40,
        (None, "train", "south"): 40,
        (None, "train", "east"): 40,
        (None, "test", "north"): 40,
        (None, "test", "south"): 4,
        (None, "test", "east"): 20,
    }
    cases = repeated(counts, ("fails", "era", "ward"))
    cohort, excluded, boxes = selected(cases)
    wards = pd.DataFrame({"case_id": excluded["case_id"], "ward": cases["ward"][excluded["case_id"]].to_numpy()})
    rows = exclusions.included_and_excluded(cohort, excluded, boxes, [cohort[["ward"]]], [wards])
    assert {row.characteristic: (row.included.count, row.excluded.count) for row in rows} == {
        "Cases": (184, 50),
        "Positives": (92, 25),
        "ward: east": (None, 0),
        "ward: north": (80, 20),
        "ward: south": (None, 0),
        "ward: (other)": (0, 30),
    }
