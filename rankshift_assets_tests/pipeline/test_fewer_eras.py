"""Studies with two eras, and with none."""

import html
import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rankshift_assets import load_model, load_results
from rankshift_assets.config.loading import load_study
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.exporting import export
from rankshift_assets.pipeline.running.planning import make_plan
from rankshift_assets_tests.helpers import Local, made_up_cases, rankshift, write_study

CASES = made_up_cases(1200).assign(hospital=np.arange(1200) % 8, person=np.arange(1200) // 2)
SITES = {"time": None, "site": "hospital", "subgroups": ["ward"], "reference_scores": ["age"]}
TIME = r".{0,30}\b(?:later|latest|earlier|eras?|periods?|temporal|by time|in time|over time|drift\w*)\b"


@pytest.mark.slow
def test_with_two_eras_validation_is_drawn_from_the_first(tmp_path):
    keys = {"eras": {"train": [2010, 2016], "test": [2017, 2019]}, "designs": None}
    local = Local(
        write_study(
            tmp_path,
            CASES,
            {"patient": "person"},
            **keys,
            budget={"preset": "quick", "trials": 1, "seeds": 1, "placebos": 19},
        )
    )
    results = load_results(local.publish())
    rows = results.splits.query("design == 'temporal'").merge(CASES, left_on="case_id", right_on="id")
    assert ((rows["split"] == "test") == (rows["year"] >= 2017)).all()
    first = rows[rows["year"] < 2017]
    assert (first["split"] == "validation").mean() == pytest.approx(15 / 85, abs=0.01)
    assert first.groupby("person")["split"].nunique().max() == 1
    assert "divided the patients of the training era (2010 to 2016) at random" in results.summary["methods"]
    assert (results.summary["shift"]["not_made"], results.verdict["placebo"]["runs"]) == (None, 19)


@pytest.mark.slow
def test_a_study_across_sites_never_speaks_of_time(tmp_path):
    path = write_study(tmp_path, CASES.drop(columns="year"), SITES, eras=None, designs={"sites": 2})
    printed, results = rankshift("run", path, "--out", tmp_path / "out").stdout, load_results(tmp_path / "out/small")
    project = Local(path).project
    export(project, tmp_path / "model")
    page = re.sub(r"<style.*?</style>|<[^>]*>", " ", (results.path / "report.html").read_text(), flags=re.S)
    files = [*results.path.glob("shareable/tables/*.tex"), *results.path.glob("shareable/figures/*.svg")]
    texts = [printed, html.unescape(page), *(file.read_text() for file in [*files, tmp_path / "model/MODEL_CARD.md"])]
    assert [found for text in texts for found in re.findall(TIME, text, re.I)] == []

    sites = results.summary["sites"]["verdict"]
    assert (results.verdict["result"], results.verdict["regret"]) == (sites["result"], sites["regret"])
    assert set(results.predictions["design_kind"]) == {"random", "site", "subsample"}
    unseen = results.predictions.query(
        "design_kind == 'site' and split == 'test' and algorithm == 'logistic_regression' and seed == 0"
    )
    score = results.scores.query(
        "design == 'held_out_sites' and metric == 'auroc' and algorithm == 'logistic_regression'"
    )
    assert (len(unseen), score["mean"].item()) == (
        1200,
        pytest.approx(roc_auc_score(unseen["outcome"], unseen["risk"])),
    )
    assert load_model(tmp_path / "model").score(CASES).risks["risk"].notna().all()
    assert make_plan(project).evidence is None


@pytest.mark.parametrize(
    ("source", "designs", "said"),
    [
        ({}, None, "or set 'designs.sites'"),
        ({"time": "year"}, {"sites": 2}, "source.time"),
        ({}, {"sites": 2, "rolling": 2}, "designs.rolling"),
    ],
)
def test_what_needs_eras_is_refused(tmp_path, source, designs, said):
    with pytest.raises(InputError, match=f"'eras' is missing.*{said}"):
        load_study(write_study(tmp_path, CASES, SITES | source, eras=None, designs=designs))
