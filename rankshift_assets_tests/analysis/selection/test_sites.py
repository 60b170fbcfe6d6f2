import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.sites import held_out_rows
from rankshift_assets.analysis.metrics.bootstrap import Estimates
from rankshift_assets.analysis.selection.sites import SiteMeans, evaluate_sites, groups_of_sites
from rankshift_assets.report.sections import sites as report
from rankshift_assets.report.style import render
from rankshift_assets_tests.analysis.planted import complete


def judged(rows, metric="auroc", margin=0.01):
    cohort = rows.drop_duplicates("case_id")[["case_id", "outcome", "weight", "site"]]
    return evaluate_sites(rows.drop(columns="site"), cohort, pick="pick", metric=metric, margin=margin, resamples=100)


def means_of(gaps, weights, patients_error=0.0):
    errors = np.array([[0, -patients_error], [0, 0], [0, patients_error]])
    values = [np.array([0.7, 0.7 + gap]) for gap in gaps]
    groups = [Estimates(["pick", "rival"], value, value + errors, by_seed=value[:, None]) for value in values]
    return SiteMeans(groups, np.array(weights) / sum(weights))


def test_with_equal_sites_the_bounds_are_those_of_a_t_test():
    gaps = [0.03, 0.05, 0.02, 0.06]
    regret = means_of(gaps, [1] * 4).regret("pick")
    assert (regret.lower, regret.upper) == pytest.approx(stats.ttest_1samp(gaps, 0).confidence_interval(0.9))


def test_sites_that_agree_by_luck_keep_their_patients_error():
    regret = means_of([0.01] * 4, [1] * 4, patients_error=0.02).regret("pick")
    assert (regret.lower, regret.upper) == pytest.approx((0, 0.01 + stats.t.ppf(0.95, 3) * 0.02 / 2))


def test_one_vast_site_does_not_pass_for_many():
    gaps = [0.03, 0.05, 0.04, 0.06, 0.04]
    assert means_of(gaps, [1] * 5).regret("pick").lower > 0
    assert means_of(gaps, [100, 1, 1, 1, 1]).regret("pick").lower == 0
    assert means_of(gaps, [100, 1, 1, 1, 1]).effective_groups == pytest.approx(104**2 / 10_004)


def test_small_sites_are_joined_until_they_can_be_scored():
    positives = {"a": 30, "b": 10, "c": 6, "d": 5, "e": 2, "f": 0}
    cases = pd.DataFrame([(site, int(at < count)) for site, count in positives.items() for at in range(50)])
    assert groups_of_sites(complete(cases.set_axis(["site", "outcome"], axis=1))) == dict(
        zip("abcdef", [0, 1, 2, 2, 2, 2], strict=True)
    )


def test_scores_are_scikit_learns_and_the_verdict_leaves_out_those_who_picked():
    rows = held_out_rows(np.random.default_rng(0), 4, 0.1, cases=400)
    picking = rows[rows["case_id"] % 5 == 0].assign(design="random", design_kind="random", split="validation")
    found = judged(pd.concat([rows, picking], ignore_index=True))

    def auroc(part, by):
        return part.query("algorithm == 'pick'").groupby(by).apply(lambda each: roc_auc_score(each.outcome, each.risk))

    by_site = {row.site: row.scores["pick"]["auroc"].estimate for row in found.by_site}
    assert by_site == pytest.approx(auroc(rows, "site").to_dict())
    assert [fold.scores["pick"]["auroc"] for fold in found.folds] == pytest.approx(auroc(rows, "design").to_list())
    left = rows[rows["case_id"] % 5 > 0]
    mean = np.average(auroc(left, "site"), weights=left.groupby("site")["outcome"].sum())
    assert {row.algorithm: row.score for row in found.verdict.algorithms}["pick"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("sites", "spread", "lead", "metric", "result", "opening"),
    [
        (8, 0.02, 0.4, "auroc", "worse", "Yes."),
        (8, 0.02, 0.4, "brier", "worse", "Yes."),
        (8, 0.02, -0.4, "auroc", "good_enough", "No."),
        (2, 0.6, 0.0, "auroc", "inconclusive", "Cannot tell."),
    ],
)
def test_a_planted_gap_is_found_and_two_sites_that_differ_settle_nothing(sites, spread, lead, metric, result, opening):
    found = judged(held_out_rows(np.random.default_rng(1), sites, spread, lead, cases=400), metric, margin=0.002)
    assert found.verdict.result == result
    assert report.answer(found).startswith(opening)
    assert bool(report.cautions(found, "pick")) == (result == "worse")


@pytest.mark.parametrize(
    ("upper", "result", "words"),
    [
        (0.008, "good_enough", "0.002 to 0.008) in AUROC; up to 0.01 is tolerated"),
        (0.03, "inconclusive", "0.002 to 0.030) in AUROC; up to 0.01 is tolerated"),
    ],
)
def test_a_sure_gap_that_may_be_small_is_said(upper, result, words):
    found = judged(held_out_rows(np.random.default_rng(1), 3, 0.02, cases=400))
    regret = found.verdict.regret.model_copy(update={"lower": 0.002, "upper": upper})
    verdict = found.verdict.model_copy(update={"regret": regret, "result": result})
    assert words in report.answer(found.model_copy(update={"verdict": verdict}))


def test_the_tables_show_the_recommended_algorithm_and_name_the_folds_sites():
    rows = held_out_rows(np.random.default_rng(0), 4, 0.1, 0.4, cases=400)
    found, cases = judged(rows), rows.query("algorithm == 'rival'")
    told = report.section(found, "rival")
    auroc = cases.groupby("site").apply(lambda each: roc_auc_score(each.outcome, each.risk))
    assert {row["Site"]: row["AUROC"].estimate for row in told.tables["by_site"].rows} == pytest.approx(auroc.to_dict())
    sites = cases.groupby("design")["site"].agg(lambda each: " and ".join(sorted(set(each))))
    assert [row["Tested at"] for row in told.files["site_folds"].rows] == sites.to_list()


def test_small_counts_and_the_names_of_tiny_sites_are_withheld():
    rows = held_out_rows(np.random.default_rng(0), 6, 0.1, cases=300)
    first = rows["design"] == "site_1"
    few_positives = rows["case_id"].isin(
        rows[first].drop_duplicates("case_id").tail(30).query("outcome == 0")["case_id"]
    )
    few_positives |= rows["case_id"] == rows[first & (rows["outcome"] == 1)]["case_id"].max()
    rows["site"] = rows["site"].mask(rows["case_id"] < 3, "Dr Rare's practice").mask(few_positives, "quiet")
    found = judged(rows)
    shown = {row.site: row for row in found.by_site if row.design == "site_1"}
    assert "Rare" not in found.model_dump_json()
    assert (shown["(other)"].cases, shown["quiet"].cases, shown["quiet"].positives) == (None, None, None)
    assert shown["quiet"].scores == {}


@pytest.mark.slow
def test_the_forest_plot_names_51_sites_apart_and_takes_their_names_as_text():
    rows = held_out_rows(np.random.default_rng(0), 51, 0.1, cases=400)
    found = judged(rows.assign(site="$x^$ <b>" + rows["site"]))
    figures = []
    svg = render(lambda: figures.append(report.forest(found)) or figures[0], "svg", "png", synthetic=True)["svg"]
    assert svg.decode().count("$x^$ &lt;b&gt;h") == 51
    first, second = (text.get_window_extent() for text in figures[0].axes[0].texts[:2])
    assert first.y0 > second.y1
