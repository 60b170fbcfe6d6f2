"""Our own ranking and prevalence code, given the published table, finds what the report prints as published."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.selection.ranking import leaders, rank
from rankshift_assets.analysis.shift.relative_change import relative_changes
from rankshift_assets.engine.results import frame_of
from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.report.names import proper
from rankshift_assets.sources.mimic import published

STUDY = published.study(is_preview=False)
FINDINGS = STUDY.findings
TEST_SPLITS = {row.design: row for row in STUDY.splits if row.split == "test"}


@pytest.fixture(scope="module")
def scores():
    rows = []
    for row in STUDY.algorithms:
        prevalence = TEST_SPLITS[row.design].positives / TEST_SPLITS[row.design].cases
        values = {
            ("validation", "auprc"): row.validation_auprc,
            ("test", "auprc"): row.auprc,
            ("test", "auroc"): row.auroc,
            ("test", "auprc_over_prevalence"): row.auprc / prevalence,
            # This one needs each patient's risk. The code asks for it, and no test reads its change.
            ("test", "auprc_at_reference"): row.auprc,
        }
        rows += [(row.name, row.design, split, 0, metric, value) for (split, metric), value in values.items()]
    table = pd.DataFrame(rows, columns=["algorithm", "design", "split", "seed", "metric", "value"])
    return table.sort_values("algorithm")


@pytest.fixture(scope="module")
def estimates(scores):
    by_design = {"random": {}, "temporal": {}}
    for (design, metric), rows in scores[scores["split"] == "test"].groupby(["design", "metric"]):
        values = rows["value"].to_numpy()
        by_design[design][metric] = Estimates(list(rows["algorithm"]), values, draws=np.tile(values, (2, 1)))
    return by_design


@pytest.fixture(scope="module")
def ranking(scores, estimates):
    return rank(scores, estimates, "auprc", [], [])


def test_tau(ranking):
    for metric in ("auprc", "auroc"):
        assert f"{ranking.agreement[metric].tau_b:.3f}" == FINDINGS[f"tau_{metric}"] == "0.778"


def test_the_winner_changes_and_the_pick_does_not(ranking):
    for design, top in ranking.top_margin.items():
        assert f"{proper(top.first)}, then {proper(top.second)}" == FINDINGS[f"first_{design}"]
        assert leaders(frame_of(ranking.validation_scores), design, "auprc") == ["lightgbm"]
    # The table is rounded to four decimals, and the published margin comes from unrounded scores.
    assert ranking.top_margin["random"].margin == pytest.approx(0.0098, abs=0.00011)


def test_the_places_moved(ranking):
    moves = [f"{proper(move.algorithm)} {move.random:g} to {move.temporal:g}" for move in ranking.places_moved]
    assert ", ".join(moves) == FINDINGS["places_moved"]
    assert moves[0] == "random forest 6 to 8"
    assert "GRU-D 8 to 7" in moves
    by_design = []
    for design in ranking.compared:
        ranks = [f"{row.rank:g}" for row in ranking.ranked(design) if BUILT_IN[row.algorithm].hourly]
        by_design.append(f"{', '.join(ranks)} ({design})")
    assert "; ".join(by_design) == FINDINGS["sequence_models"]


def test_the_changes(estimates):
    changes = relative_changes(estimates, {name: learner.family for name, learner in BUILT_IN.items()})
    for metric, expected in {"auprc": "+4.5%", "auprc_over_prevalence": "-13.9%", "auroc": "+0.3%"}.items():
        assert f"{changes.change[metric]:+.1%}" == FINDINGS[f"change_{metric}"] == expected
    families = [row for row in changes.change_by_family if row.metric == "auprc_over_prevalence"]
    largest, *_, smallest = (
        f"{row.family} {row.estimate:.1%}" for row in sorted(families, key=lambda row: row.estimate)
    )
    assert f"{largest} (largest), {smallest} (smallest)" == FINDINGS["families"]


def test_the_splits_add_up_to_the_cohort():
    for design, test in TEST_SPLITS.items():
        splits = [row for row in STUDY.splits if row.design == design]
        assert sum(row.cases for row in splits) == published.STAYS
        assert sum(row.positives for row in splits) == published.DEATHS
        assert f"{test.positives} positives, {test.positives / test.cases:.1%}" == FINDINGS[f"test_{design}"]
