"""A study with folds of sites, from its table to its report."""

import json

import pandas as pd
import pytest

from rankshift_assets.designs.sites import Site
from rankshift_assets.engine.store import CheckFailed
from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, patient_ids_in, write_study

pytestmark = pytest.mark.slow
NAMES = ["<script>a</script>", "=1+1", "Saint Mary's", "北京", "e", None]
CASES = made_up_cases(1200).assign(hospital=NAMES * 200)


def study(folder, cases=CASES, sites=2):
    budget = {"preset": "quick", "trials": 1, "seeds": 2}
    return Local(write_study(folder, cases, {"site": "hospital"}, designs={"sites": sites}, budget=budget))


def test_the_report_has_the_sites_and_the_forward_answer_is_as_without_them(tmp_path):
    local = study(tmp_path)
    current = local.publish()
    results, page = json.loads((current / "results.json").read_text()), (current / "report.html").read_text()
    sites = results["sites"]
    assert sites["pick"] == results["verdict"]["validation_picks"]["random"]
    assert {row["site"]: row["cases"] for row in sites["by_site"]} == dict.fromkeys(NAMES[:5], 200)
    assert [fold["design"] for fold in sites["folds"]] == ["site_1", "site_2"]
    assert results["answer"]["parts"][-1]["title"] == "And for other sites?"
    assert "Cases without a site took no part" in results["methods"]
    assert "<script" not in page
    assert "&lt;script&gt;a" in page
    assert patient_ids_in(json.dumps(sites)) == []
    assert "'=1+1" in pd.read_csv(current / "shareable/tables/by_site.csv")["Site"].to_list()
    assert "Site 1" not in page + (current / "shareable/tables/splits.tex").read_text(encoding="utf-8")
    assert (current / "shareable/figures/sites.svg").exists()
    without = study(tmp_path, sites=0).make("verdict").result
    assert without.verdict == local.make("verdict").result.verdict


def test_flipping_the_tested_sites_outcomes_changes_no_risk_there(tmp_path, monkeypatch):
    # The folds are dealt by the counts of each class, so they are held still.
    folds = pd.Series([1, 1, 2, 2, 2], NAMES[:5])
    monkeypatch.setattr("rankshift_assets.designs.sites.folds_of_sites", lambda *_: folds)
    flipped = CASES.assign(died=CASES["died"].mask(CASES["hospital"].isin(NAMES[:2]), 1 - CASES["died"]))
    plain, other = (
        study(tmp_path, cases).make("fit/lightgbm/site_1").frame("predictions").query("split == 'test'")
        for cases in (CASES, flipped)
    )
    assert (plain["outcome"] != other["outcome"]).all()
    assert plain["risk"].to_list() == other["risk"].to_list()


def test_a_design_that_trains_on_a_tested_site_is_blocked(tmp_path, monkeypatch):
    honest = Site.assign_splits
    monkeypatch.setattr(
        Site, "assign_splits", lambda self, cohort: honest(self, cohort).mask(cohort.index < 6, "train")
    )
    with pytest.raises(CheckFailed, match="train cases of site_1 are from a tested site"):
        study(tmp_path).make("splits")


def test_too_few_sites_are_refused_before_any_step(tmp_path):
    local = study(tmp_path, sites=6)
    with pytest.raises(InputError, match="6 folds need 6 sites, and the cohort has 5"):
        local.project.preflight()
    assert not local.store.manifests("cohort")
