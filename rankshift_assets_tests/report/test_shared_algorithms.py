"""A study with other algorithms than the published one is compared with it on those that both have."""

from types import SimpleNamespace

import pandas as pd

from rankshift_assets.report import findings
from rankshift_assets.report.names import proper
from rankshift_assets.report.results import Finding
from rankshift_assets.report.sections.published import auprc_table
from rankshift_assets.report.shared_algorithms import published_findings_among, shared_algorithms
from rankshift_assets.schemas import MAIN_DESIGNS
from rankshift_assets.sources.mimic import published

STUDY = published.study(is_preview=True).model_copy(update={"departures": ["algorithms"]})
TWO = {"logistic_regression": 0.5, "lightgbm": 0.4}


def comparison_of(score_by_algorithm):
    """A study whose algorithms, given best first, score 10% more under the temporal design than under the random."""
    scores = [
        SimpleNamespace(algorithm=name, design=design, metric=metric, mean=score * factor, sd=0.01, rank=rank)
        for rank, (name, score) in enumerate(score_by_algorithm.items(), 1)
        for design, factor in zip(MAIN_DESIGNS, (1, 1.1), strict=True)
        for metric in ("auprc", "auroc")
    ]
    held_out = [SimpleNamespace(design=design, split="test", prevalence=0.1) for design in MAIN_DESIGNS]
    return SimpleNamespace(
        algorithms=list(score_by_algorithm),
        names=proper,
        scores_mean_risk=True,
        adjustment=SimpleNamespace(seed_scoring="mean_risk"),
        ranking=SimpleNamespace(scores=scores, validation_scores=scores, reference_scores=[], held_out=held_out),
    )


def test_all_ten_algorithms_give_the_published_findings():
    worked_out = published_findings_among(list(published.ALGORITHMS), STUDY)
    assert set(published.FINDINGS) - set(worked_out) == {
        "cohort",
        "test_random",
        "test_temporal",
        "bootstrap_tau",
        "compute",
    }
    # The published margin comes from unrounded scores, and only two of the families were published.
    for key in set(worked_out) - {"top_margin", "families"}:
        assert worked_out[key] == published.FINDINGS[key]


def test_the_published_findings_of_fewer_algorithms():
    of_two = published_findings_among(list(TWO), STUDY)
    assert of_two["change_auprc"] == f"{(0.6372 / 0.6159 + 0.6064 / 0.5551) / 2 - 1:+.1%}"
    assert of_two["first_random"] == "LightGBM, then logistic regression"
    of_three = published_findings_among([*TWO, "xgboost"], STUDY)
    assert (of_three["tau_auprc"], of_three["places_moved"]) == ("0.333", "LightGBM 2 to 1, XGBoost 1 to 2")
    assert set(published_findings_among(["mlp"], STUDY)) == {
        "change_auprc",
        "change_auroc",
        "change_auprc_over_prevalence",
    }
    assert published_findings_among(shared_algorithms(["mine"], STUDY), STUDY) == {}


def test_both_ranks_are_among_the_shared_algorithms_and_the_file_says_so(tmp_path):
    table = auprc_table(comparison_of({"mine": 0.6} | TWO), STUDY)
    assert table.title.endswith("and not the published protocol), ranked among the 2 algorithms that both studies have")
    table.write_csv(tmp_path / "table.csv", synthetic=True)
    rows = pd.read_csv(tmp_path / "table.csv").query("Design == 'random'").set_index("Algorithm")
    assert rows[["Rank", "Published rank"]].dropna(how="all").T.to_dict("list") == {
        "lightgbm": [2, 1],
        "logistic_regression": [1, 2],
    }
    assert set(rows["Protocol"]) == {"not the published protocol"}
    assert set(rows["Ranked among"]) == {"the 2 algorithms that both studies have"}


def test_a_finding_on_further_algorithms_stands_beside_no_published_one():
    rows = [
        Finding(key=key, finding=key, ours="ours", published="ten") for key in ("cohort", "change_auprc", "compute")
    ]

    def compared(scores):
        return [
            (row.key, row.ours, row.published) for row in findings._like_beside_like(rows, comparison_of(scores), STUDY)
        ]

    assert compared(TWO) == [("cohort", "ours", "ten"), ("change_auprc", "ours", "+6.3%"), ("compute", "ours", None)]
    assert compared({"mine": 0.6} | TWO)[1:3] == [
        ("change_auprc", "ours", None),
        ("change_auprc_shared", "+10.0%", "+6.3%"),
    ]
