"""One study with every design, placebos and awkward column names, from its table to its published folder."""

import html
import itertools
import json
import re
import shutil
import stat

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import average_precision_score, roc_auc_score

import rankshift_assets
from rankshift_assets.analysis.selection.verdict import Verdict
from rankshift_assets.cli.console import show_results
from rankshift_assets.report import sentences
from rankshift_assets.report.findings import findings
from rankshift_assets.report.results import read_results
from rankshift_assets.sources.mimic import published
from rankshift_assets_tests.helpers import Local, made_up_cases, patient_ids_in, write_study
from rankshift_assets_tests.report.browser import chromium_page, faults_of

pytestmark = pytest.mark.slow

AGE, WARD = """=1+1 "年齢" [a]; $x^$ 'y'""", "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    cases = made_up_cases(1500).assign(score=lambda cases: cases["age"].where(cases["id"] % 3 > 0))
    source = {"predictors": [AGE, "pressure", WARD], "subgroups": [WARD, AGE], "reference_scores": ["score"]}
    path = write_study(
        tmp_path_factory.mktemp("it's [here]"),
        cases.rename(columns={"age": AGE, "ward": WARD}),
        source,
        algorithms=["logistic_regression", "lightgbm", "xgboost"],
        designs={"random_repeats": 2, "past_random": True, "rolling": 2, "forward": False},
        budget={"preset": "quick", "trials": 1, "seeds": 2, "placebos": 19},
    )
    return Local(path)


@pytest.fixture(scope="module")
def current(local):
    return local.publish()


@pytest.fixture
def results(current):
    return json.loads((current / "results.json").read_text(), parse_constant=pytest.fail)


def test_the_published_files_keep_the_contract(current, results):
    columns = {
        name: list(pd.read_parquet(current / f"{name}.parquet"))
        for name in ("cohort", "features", "splits", "predictions")
    }
    promised = {
        "cohort": ["case_id", "patient_id", "outcome", "time", "era", "returning", "weight"],
        "features": ["case_id", AGE, "pressure", WARD],
        "splits": ["case_id", "design", "split", "weight", "returning"],
        "predictions": ["case_id", "patient_id", "algorithm", "design", "seed", "split", "outcome", "risk", "weight"],
    }
    assert [(name, column) for name in promised for column in promised[name] if column not in columns[name]] == []
    assert list(pd.read_csv(current / "attrition.csv")) == ["step", "cases", "positives"]
    assert (results["format"], results["source"]["synthetic"]) == (3, False)
    assert set(results["change"]) == {"auprc", "auprc_over_prevalence", "auprc_at_reference", "auroc"}
    assert results["reference_prevalence"] == pd.read_parquet(current / "cohort.parquet")["outcome"].mean()


def test_scores_can_be_recomputed_from_the_predictions(current, results):
    test = pd.read_parquet(current / "predictions.parquet").query("split == 'test'")
    each = test.groupby(["algorithm", "design", "seed"]).apply(lambda fit: roc_auc_score(fit["outcome"], fit["risk"]))
    found = {(row["algorithm"], row["design"]): row["mean"] for row in results["scores"] if row["metric"] == "auroc"}
    assert found == pytest.approx(each.groupby(["algorithm", "design"]).mean().to_dict(), abs=1e-11)


def test_the_placebo_p_can_be_recomputed_from_the_stored_risks(local, current, results):
    def at_reference(fit):
        share, reference = fit["outcome"].mean(), results["reference_prevalence"]
        weight = np.where(fit["outcome"], reference / share, (1 - reference) / (1 - share))
        return average_precision_score(fit["outcome"], fit["risk"], sample_weight=weight)

    real = pd.read_parquet(current / "predictions.parquet").query("design == 'temporal' and seed == 0")
    rows = pd.concat([real, *(local.store.get(step).frame("predictions") for step in local.graph.models.placebos)])
    scores = rows.query("split == 'test'").groupby(["design", "algorithm"]).apply(at_reference).unstack()
    gaps = [scores[one] - scores[other] for one, other in itertools.combinations(scores, 2)]
    distance = sum(((gap - gap.mean()) / gap.std()) ** 2 for gap in gaps)
    assert distance.nunique() == 20
    assert results["verdict"]["placebo_p"] == (distance >= distance["temporal"]).mean()
    fall = scores.drop("temporal").to_numpy().mean() - scores.loc["temporal"].mean()
    assert results["verdict"]["placebo"]["fall_from_time"] == pytest.approx(fall)


def test_the_extra_designs(results):
    extra = results["extra_designs"]
    assert sum(row["picked"] for row in extra["random_repeats"]) == results["verdict"]["random_splits"] >= 3
    assert [row["period"] for row in results["splits"] if row["design"] == "rolling_1"] == [
        "2010 to 2016",
        "2017",
        "2018",
    ]
    assert [row["design"] for row in results["verdict"]["by_period"]] == ["temporal"]  # Both lie in the test era.
    mean = {(row["design"], row["algorithm"]): row["mean"] for row in results["scores"] if row["metric"] == "auprc"}
    lead = (
        mean["temporal", results["verdict"]["validation_picks"]["temporal"]]
        - mean["past_random", extra["past_random"]["pick"]]
    )
    assert extra["past_random"]["cost"]["estimate"] == pytest.approx(lead)


def test_patient_rows_are_private_and_shared_files_hold_none(local, current):
    for path in [*current.glob("*.parquet"), current / "rankshift.duckdb", local.store.root]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    shared = [path for path in (current / "shareable").rglob("*.*") if path.suffix not in (".pdf", ".png", ".docx")]
    for path in [current / "results.json", current / "lineage.json", *shared]:
        assert patient_ids_in(path.read_text(encoding="utf-8")) == []
    suffixes = {path.suffix for path in (current / "shareable").rglob("*.*")}
    assert suffixes == {".html", ".svg", ".pdf", ".png", ".csv", ".tex", ".docx"}


def test_users_text_stays_text_and_the_page_works_offline(current):
    page = (current / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)', page))
    assert all((current / link).is_file() for link in re.findall(r'href="([^"#][^"]*)', page))
    assert page.count("<img") == len(list((current / "shareable/figures").glob("*.svg"))) > 8
    table_one = pd.read_csv(current / "shareable/tables/table_one.csv")
    assert any(name.startswith("'=1+1") for name in table_one["Characteristic"])
    assert r"\$x{\textasciicircum}\$" in (current / "shareable/tables/table_one.tex").read_text(encoding="utf-8")


def test_a_study_with_every_design_is_legible_in_a_browser(current):
    with chromium_page() as page:
        assert faults_of(page, current / "report.html") == []


def test_the_subgroups_are_those_of_the_recommended_algorithm_on_the_latest_patients(current, results):
    table = pd.read_csv(current / "shareable/tables/subgroups_recommended.csv").set_index("Subgroup")
    rows = pd.read_parquet(current / "predictions.parquet").merge(pd.read_parquet(current / "features.parquet"))
    own = rows[(rows["algorithm"] == results["answer"]["recommended"]) & (rows[WARD] == "east")]
    fits = own.query("design == 'temporal' and split == 'test'").groupby("seed")
    assert table["O/E"][f"{WARD}: east"] == pytest.approx((fits["outcome"].sum() / fits["risk"].sum()).mean())
    assert re.fullmatch(r".*: under [\d.]+ .*: [\d.]+ or more", f"{table.index[3]} {table.index[-1]}")


def test_an_open_notebook_blocks_nothing_and_views_follow_a_moved_folder(local, current, tmp_path):
    with duckdb.connect(current / "rankshift.duckdb") as notebook:
        local.publish()
        assert notebook.sql("SELECT count(*) FROM cohort JOIN features USING (case_id)").fetchall() == [(1500,)]
    shutil.copytree(local.project.out, tmp_path / "moved", symlinks=True)
    moved = Local(local.project.out.parent / "study.yaml", tmp_path / "moved").publish()
    with duckdb.connect(moved / "rankshift.duckdb", read_only=True) as notebook:
        views = dict(notebook.sql("SELECT view_name, sql FROM duckdb_views WHERE NOT internal").fetchall())
        assert {"cohort", "attrition", "features", "predictions", "scores", "splits"} <= set(views)
        assert all(str(tmp_path) in sql for sql in views.values())
        assert notebook.sql("SELECT count(*) FROM cohort").fetchall() == [(1500,)]


def test_every_published_finding_has_ours_beside_it(current):
    results = read_results(current)
    assert results.comparison.published_study is None
    comparison = results.comparison.model_copy(update={"published_study": published.study(is_preview=False)})
    rows = findings(comparison, results.cohort)
    shown = {row.key: row.published for row in rows if row.published}
    # The study has three of the ten algorithms, and a table of scores gives no bootstrap and no time of tuning.
    assert set(shown) == set(published.FINDINGS) - {"sequence_models", "bootstrap_tau", "compute"}
    assert (shown["cohort"], shown["tau_auprc"]) == (published.FINDINGS["cohort"], "0.333")


def test_compare_repeats_a_studys_ranking_and_verdict(current, results):
    loaded = rankshift_assets.load_results(current.parent)
    compared = rankshift_assets.compare(
        loaded.predictions, resamples=200, reference_prevalence=results["reference_prevalence"]
    )
    pd.testing.assert_frame_equal(compared.scores, loaded.scores, atol=1e-11)
    assert (compared.verdict["result"], compared.verdict["placebo_p"]) == (loaded.verdict["result"], None)
    assert compared.verdict["regret"] == pytest.approx(loaded.verdict["regret"])


def test_time_is_blamed_only_by_the_placebo_test(results):
    def said(placebo_p, **changes):
        placebo = placebo_p and results["verdict"]["placebo"] | {"p": placebo_p}
        return sentences.of_time(Verdict(**results["verdict"] | {"placebo": placebo} | changes))

    assert "which this study did not make" in said(None, bootstrap_p=0.001)
    assert "There is evidence that time moved" in said(0.05)
    assert "no evidence that time moved" in said(0.1, bootstrap_p=0.001)


def test_the_rankings_name_the_winners_tau_and_the_top_margin(current, results):
    fits = pd.read_parquet(current / "predictions.parquet").query("split == 'test'")
    by_seed = fits.groupby(["design", "algorithm", "seed"]).apply(
        lambda fit: average_precision_score(fit["outcome"], fit["risk"])
    )
    mean, names = by_seed.groupby(["design", "algorithm"]).mean(), read_results(current).comparison.names
    page = html.unescape((current / "report.html").read_text(encoding="utf-8"))
    assert f"By AUPRC, {names(mean['random'].idxmax())} came first" in page
    assert f"Kendall's tau {kendalltau(mean['random'], mean['temporal']).statistic:.3f}" in page
    (top_margin,) = (row["ours"] for row in results["findings"] if row["key"] == "top_margin")
    assert top_margin.startswith(f"{-mean['random'].nlargest(2).diff().iloc[1]:.4f} against")


def test_the_terminal_and_python_show_the_first_screen_of_the_page(current, capsys):
    results = read_results(current)
    answer = results.answer
    show_results(current)
    header = html.unescape((current / "report.html").read_text(encoding="utf-8"))
    header = header.partition("<header>")[2].partition("</header>")[0]
    python = repr(rankshift_assets.load_results(current))
    assert answer.title == "Predicting 'died': 1,500 cases in cases.csv, 2010 to 2019"
    assert len(python.splitlines()) <= 30
    assert max(map(len, python.splitlines())) <= 100
    estimates = [row[1].split()[0] for row in answer.table.text]
    for shown in (header, capsys.readouterr().out, " ".join(python.split())):
        for words in (answer.title, answer.dateline, answer.headline, answer.certainty, *answer.main_warnings):
            assert shown.count(words) == 1
        assert all(estimate in shown for estimate in estimates)


def test_a_key_figure_has_the_interval_that_the_ranking_gives_it(current):
    results = read_results(current)
    comparison = results.comparison
    (ranked,) = (row for row in comparison.ranking.ranked("temporal") if row.algorithm == comparison.names.recommended)
    assert dict(results.answer.table.text)["AUPRC"] == f"{ranked.mean:.3f} ({ranked.low:.3f} to {ranked.high:.3f})"
