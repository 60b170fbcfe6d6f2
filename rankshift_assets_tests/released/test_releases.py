"""What users stored with each release still opens. `make_archive.py` says what an archive holds."""

import functools
import json
import re
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import TypeAdapter

import rankshift_assets
from rankshift_assets.analysis.selection.recommendation import Findings, VerdictFindings
from rankshift_assets.analysis.selection.verdict import Verdicts
from rankshift_assets.cli import plan, stored
from rankshift_assets.cli.commands import commands
from rankshift_assets.engine.results import to_json
from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.publishing.garbage_collection import usage
from rankshift_assets.pipeline.publishing.recalibrating import recalibrate
from rankshift_assets.report.answer import Answer
from rankshift_assets.report.results import FLATTENED_PARTS, Comparison, StudyResults
from rankshift_assets.schemas import COHORT, PREDICTIONS, SPLITS, designs_in, with_design_columns
from rankshift_assets.sources.eras import ERAS
from rankshift_assets_tests.helpers import Local
from rankshift_assets_tests.released.archives import ALGORITHMS, leaves, lost, unpack

PICKLES = [(release, name) for release, names in ALGORITHMS.items() for name in names if name != "ensemble"]
EXPORTED = [
    *(f"old/{name}" for name in ALGORITHMS["6634ac4"]),
    *("wide/lightgbm", "wide/recalibrated", "mimic/logistic_regression", "meds/logistic_regression"),
]
each_release = pytest.mark.parametrize("release", ALGORITHMS)
each_of_format_1 = pytest.mark.parametrize("release", ["c355455", "6634ac4"])


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return functools.cache(lambda release: unpack(release, tmp_path_factory.mktemp(release)))


def only(folder):
    (entry,) = folder.iterdir()
    return entry


def as_text(cell):
    """A cell of a table by era, as format 1 wrote it."""
    if cell["kind"] == "quartiles":
        return "{1:,g} ({0:,g} to {2:,g})".format(*cell["quartiles"])
    if cell["kind"] != "count":
        return cell["kind"].replace("_", " ")
    shares = " to ".join(f"{cell[key]:.1%}" for key in ("share", "share_at_most") if key in cell)
    return f"{cell['count']:,}" + (f" ({shares})" if shares else "")


def through_todays_types(summary):
    """Every key of a results.json, read by the type that holds it today. Format 1 may have no answer at all."""
    typed = {}
    for part in (*FLATTENED_PARTS.values(), Verdicts):
        typed |= to_json(part.model_validate(summary, extra="ignore"))
    fields = VerdictFindings.model_fields | Comparison.model_fields | StudyResults.model_fields
    for key in summary.keys() - typed.keys() - {"answer"}:
        typed[key] = to_json(TypeAdapter(fields[key].annotation).validate_python(summary[key], extra="ignore"))
    if summary["answer"]:
        return typed | StudyResults.from_json(typed | {"answer": known_keys_of(summary["answer"])}).as_json()
    return typed


def known_keys_of(answer):
    numbers = to_json(Findings.model_validate(answer, extra="ignore"))
    words = to_json(Answer.model_validate(answer, extra="ignore"))
    return numbers | words | {"limited_by": answer["limited_by"]}


def opened_whole(folder):
    """Every stored value is in its place, or in the one that today's format gives it."""
    results = rankshift_assets.load_results(folder)
    written = json.loads((results.path / "results.json").read_text())
    new, then = results.summary, written["verdict"]
    assert (written.pop("format"), new["format"], new["verdict"]["method"]) == (1, 3, "single_pick")
    pooled = written.get("answer", {}).pop("pooled", None) or {key: then[key] for key in ("result", "regret")}
    test_era = {key: then.pop(key) for key in ("result", "regret", "cost", "within_margin")}
    then |= pooled | {"test_era": test_era}
    cohort = written.get("cohort", {})
    for table in {"table_one", "drift", "missingness"} & set(cohort):
        for before, after in zip(cohort[table], new["cohort"][table], strict=True):
            assert [before.pop(era) for era in ERAS] == [as_text(after[era]) for era in ERAS]
    assert lost(new, written) == []
    assert "pooled" not in (new["answer"] or {})

    # No default of today's types fills a place that the migration left out.
    typed = through_todays_types(new)
    assert {re.sub(r"/\d+", "", place) for place in leaves(typed) - leaves(new)} == set()
    assert len(results.scores) == len(written["scores"])
    assert written["source"]["release"] in repr(results)
    assert "(one split)" in repr(results)
    predictions = results.predictions
    pd.testing.assert_frame_equal(PREDICTIONS.conform(predictions), predictions)
    assert (set(predictions["weight"]), set(predictions["returning"])) == ({1}, {False})
    assert new["designs"] == to_json(designs_in(with_design_columns(predictions[["design"]].drop_duplicates())))
    assert new["designs"] == to_json(designs_in(predictions))
    return results


@each_of_format_1
@pytest.mark.parametrize("name", ["old", "comparison"])
def test_results_open_whole(archive, release, name):
    results = opened_whole(archive(release) / "results" / name)
    assert set(results.predictions["algorithm"]) == set(results.seed_scores["algorithm"]) == set(ALGORITHMS[release])


def test_results_with_forward_periods_sites_shift_and_updating_open_whole(archive):
    results = opened_whole(archive("6634ac4") / "results/wide")
    assert all(results.summary[part] for part in ("sites", "shift", "updating"))
    assert {"forward_1", "site_1", "site_2"} <= set(results.predictions["design"])
    assert results.answer["headline"] in " ".join(repr(results).split())


@each_of_format_1
def test_the_cohort_opens_in_the_results_and_in_the_preview(archive, release):
    study = archive(release) / "results/old"
    current, preview = (rankshift_assets.load_results(study / link) for link in ("current", "preview"))
    assert (len(current.cohort), len(current.splits), current.attrition["cases"].iloc[-1]) == (400, 800, 400)
    with pytest.raises(InputError, match="earlier versions of rankshift did not keep"):
        _ = current.exclusions
    pd.testing.assert_frame_equal(preview.features, current.features)
    for schema, table in ((COHORT, preview.cohort), (COHORT, current.cohort), (SPLITS, current.splits)):
        pd.testing.assert_frame_equal(schema.conform(table), table, check_like=True)
        assert (set(table["weight"]), set(table["returning"])) == ({1}, {False})
    shares = current.cohort.groupby("era")["outcome"].mean().to_dict()
    assert {era["era"]: era["prevalence"] for era in current.summary["cohort"]["eras"]} == pytest.approx(shares)


@pytest.mark.parametrize(("release", "name"), PICKLES)
def test_a_pickle_predicts_what_it_did(archive, release, name, request, monkeypatch):
    monkeypatch.syspath_prepend(archive(release))
    request.addfinalizer(lambda: sys.modules.pop("my_models", None))
    store = archive(release) / "results/old/store"
    fit = only(store / "fit" / name / "temporal")
    model, rows = joblib.load(fit / "model.joblib"), pd.read_parquet(fit / "predictions.parquet")
    features = only(store / ("hourly_features" if model["learner"].hourly else "summary_features"))
    table = pd.read_parquet(features / "features.parquet").set_index("case_id")
    hourly = np.load(features / "hourly.npy") if model["learner"].hourly else None
    inputs = model["preprocessor"](table, hourly)[table.index.get_indexer(rows["case_id"])]
    np.testing.assert_allclose(model["learner"].predict(inputs), rows["risk"], atol=1e-5)


@pytest.mark.parametrize("name", EXPORTED)
def test_an_exported_model_gives_the_risks_that_it_gave(archive, name):
    folder = archive("6634ac4")
    cases_and_measurements = sorted((folder / "new" / name).parent.iterdir())
    with pytest.warns(UserWarning, match="synthetic|training"):
        risks = rankshift_assets.load_model(folder / "models" / name).predict(*cases_and_measurements)
    then = pd.read_csv(folder / "risks" / f"{name}.csv")
    assert then["risk"].nunique() > 1
    assert list(risks) == [*then, "flagged"]
    assert risks.iloc[:, 0].astype(str).to_list() == then.iloc[:, 0].astype(str).to_list()
    np.testing.assert_allclose(risks["risk"], then["risk"], atol=1e-5)


@each_of_format_1
def test_lineage_and_history_read_the_old_store(archive, release, capsys):
    study, out = archive(release) / "study.yaml", archive(release) / "results"
    stored.lineage(study, "ranking", out)
    steps = {step["title"]: step for step in yaml.safe_load(capsys.readouterr().out)["steps"]}
    assert steps["tuning/tree/temporal"]["best_hyperparameters"] == {"max_depth": 3}
    assert [file["file"] for file in steps["release"]["files"]] == ["cases.csv", "long.csv"]
    assert steps["tuning/tree/temporal"]["from"] == ["summary_features", "splits (temporal)", "cohort"]
    stored.lineage(study, "report", out)
    steps = yaml.safe_load(capsys.readouterr().out)["steps"]
    assert [step["verdict"] for step in steps if "verdict" in step] == [
        {"result": "inconclusive", "method": "single_pick"}
    ]
    stored.history(study, out)
    assert (out / "old/current").resolve().name[:6] in capsys.readouterr().out


@each_release
def test_cleaning_finds_all_of_an_old_store_in_use(archive, release):
    study, out = archive(release) / "study.yaml", archive(release) / "results"
    files = list(out.glob("old/store/fit/**/manifest.json"))
    local = Local(study, out)
    found = usage(local.project)
    assert len(files) >= 24
    assert {path.parent for path in files} <= set(found.in_use.files)
    assert (found.earlier_results.files, found.left_alone) == ({}, [])


@pytest.mark.slow
@each_release
def test_an_upgrade_keeps_the_old_results_and_gives_the_same_splits(release, tmp_path, capsys):
    study, out = unpack(release, tmp_path) / "study.yaml", tmp_path / "results"
    before, fits = rankshift_assets.load_results(out / "old"), set(out.glob("old/store/fit/*/*/*/model.joblib"))
    if release == "c355455":
        changed_defaults = "preprocessing: {missing_indicators: false}\ndesigns: {forward: false}\n"
        study.write_text(study.read_text() + changed_defaults)
        plan.plan(study, out)
        assert "will be refitted once" in capsys.readouterr().out
    stored.clean(study, out, 0, delete=True)
    assert len(fits) >= 24
    assert all(path.exists() for path in fits)
    local = Local(study, out)
    after = rankshift_assets.load_results(local.publish())
    assert list(local.project.folder.history()) == [after.path, before.path]
    for table in ("cohort", "features"):
        then = getattr(before, table)
        pd.testing.assert_frame_equal(getattr(after, table)[then.columns], then)
    assert after.attrition["cases"].iloc[-1] == before.attrition["cases"].iloc[-1]
    # Rare values are now pooled before training, which moves a linear model's risks a little and regrows the trees.
    keys = ["case_id", "patient_id", "algorithm", "design", "seed", "split", "outcome"]
    paired = before.predictions.merge(after.predictions, on=keys, validate="1:1")
    assert len(paired) == len(before.predictions)
    linear = paired[paired["algorithm"] == "logistic_regression"]
    assert (linear["risk_x"] - linear["risk_y"]).abs().mean() < 0.01
    assert {path.name for path in before.path.iterdir()} <= {path.name for path in after.path.iterdir()}


@each_release
def test_the_asset_keys_stay(archive, release):
    folder = archive(release)
    lineage = json.loads((folder / "results/old/current/lineage.json").read_text())
    today = Local(folder / "study.yaml", folder / "elsewhere").graph.assets
    assert {step["asset"] for step in lineage["steps"]} | {"release_comparison"} <= set(today)


def test_the_names_that_the_released_manuals_show_stay():
    python = "run load_model load_results compare Results InputError Learner Inputs Labelled Diverged between one_of"
    assert [name for name in python.split() if not hasattr(rankshift_assets, name)] == []
    shown = "demo run ui init plan lineage history clean compare synth export predict meds-predictions"
    assert set(shown.split()) <= set(commands.commands)


@pytest.mark.slow
def test_an_old_export_is_recalibrated_on_later_cases(archive, tmp_path):
    folder = archive("6634ac4")
    pd.read_csv(folder / "cases.csv").assign(year=2020).to_csv(later := tmp_path / "later.csv", index=False)
    recipe = recalibrate(folder / "models/old/ensemble", later, tmp_path / "new", measurements=folder / "long.csv")
    before, after = (
        rankshift_assets.load_model(model).score(later, folder / "long.csv").risks["risk"]
        for model in (folder / "models/old/ensemble", tmp_path / "new")
    )
    np.testing.assert_allclose(after, recipe.recalibrations[-1].line(before))
    assert after.mean() == pytest.approx(pd.read_csv(later)["died"].mean(), abs=0.002)
    assert "runs code" in (tmp_path / "new/MODEL_CARD.md").read_text()
