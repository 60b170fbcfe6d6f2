"""The values of format 1 that the archives happen not to hold, and what is shown of old results."""

import json

import numpy as np
import pytest

from rankshift_assets import migrations
from rankshift_assets.errors import InputError
from rankshift_assets.report.names import proper
from rankshift_assets.report.overview import history_table, read_overview
from rankshift_assets.report.releases import compare_releases, summarise_release
from rankshift_assets.training.preprocessing import Scaler
from rankshift_assets_tests.released.archives import unpack


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    first, second = (unpack(release, tmp_path_factory.mktemp(release)) for release in ("c355455", "6634ac4"))
    return first / "results/old/current", second / "results/wide/current"


@pytest.fixture
def stored(folders):
    return json.loads((folders[1] / "results.json").read_text())


def upgraded(stored):
    return migrations.upgrade("results", stored, None)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("12,345", {"kind": "count", "count": 12345}),
        ("0 (0.0%)", {"kind": "count", "count": 0, "share": 0}),
        ("1,040 (12.1% to 12.4%)", {"kind": "count", "count": 1040, "share": 0.121, "share_at_most": 0.124}),
        ("-1.5e-05 (-2,300 to 1.23e+06)", {"kind": "quartiles", "quartiles": [-2300, -1.5e-5, 1_230_000]}),
        ("masked", {"kind": "masked"}),
        ("none known", {"kind": "none_known"}),
    ],
)
def test_a_cell_of_table_one_becomes_numbers(stored, text, cell):
    stored["cohort"]["table_one"][0]["test"] = text
    assert upgraded(stored)["cohort"]["table_one"][0]["test"] == cell


@pytest.mark.parametrize(
    ("sentence", "kind", "error"),
    [
        ("the test era has under 25 cases with the outcome, or without it", "small_test_era", None),
        ("the training era has too few cases with the outcome, or without it", "small_training_era", None),
        ("with this delay, not even the training era's outcomes were all known", "training_outcomes_unknown", None),
        ("with this delay, too few new outcomes were known in time to update anything", "few_new_outcomes", None),
        ("mine failed on a part of the cases, with KeyError", "fit_failed", "KeyError"),
    ],
)
def test_a_reason_becomes_its_kind(stored, sentence, kind, error):
    stored["shift"] |= {"not_made": sentence, "before": None, "after": None, "periods": []}
    stored["updating"]["not_made"] = sentence
    new = upgraded(stored)
    assert {(new[part]["not_made"], new[part]["error"]) for part in ("shift", "updating")} == {(kind, error)}


def test_the_verdict_is_that_of_all_periods_where_the_test_era_says_otherwise(stored):
    stored["verdict"]["result"] = "good_enough"
    verdict = upgraded(stored)["verdict"]
    assert (verdict["result"], verdict["periods"], verdict["test_era"]["result"]) == ("worse", 3, "good_enough")
    assert [verdict[key] for key in ("pick_probability", "temporal_regret", "excess_regret")] == [None] * 3
    assert stored["answer"]["pooled"], "what was given is not changed"


def test_the_first_release_is_not_given_todays_defaults(folders):
    new = upgraded(json.loads((folders[0] / "results.json").read_text()))
    designs, verdict = new["study"]["designs"], new["verdict"]
    assert (designs["forward"], designs["returning_patients"]) == (False, "drop")
    assert new["study"]["preprocessing"] == {"missing_indicators": False}
    assert (new["answer"], verdict["periods"], verdict["cases"]) == (None, 1, 79)


def test_the_first_scaler_has_no_tails():
    scaler, z = object.__new__(Scaler), np.array([[-1e9], [0.5], [70], [1e12]])
    scaler.__setstate__({"centre": np.zeros(1), "spread": np.ones(1)})
    np.testing.assert_allclose(scaler(z), z / np.sqrt(1 + z**2 / 16), rtol=1e-6)


@pytest.mark.parametrize("kind", ["results", "record", "recipe"])
def test_a_newer_format_is_refused(kind):
    with pytest.raises(InputError, match="newer rankshift"):
        migrations.upgrade(kind, {"format": migrations.FORMAT + 1}, "there")


def test_the_history_has_one_verdict_and_a_short_form(folders):
    published = dict(zip("ab", map(read_overview, folders), strict=True))
    assert [row[2:] for row in history_table(published).text] == [
        ["", "cannot tell (one split)", "a"],
        ["logistic_regression", "above zero (one split)", "b"],
    ]
    short = history_table(published, short=True)
    columns = zip(short.header, *short.text, strict=True)
    assert sum(max(map(len, " ".join(column).split())) for column in columns) <= 35


def test_a_comparison_has_before_beside_after_in_one_table(folders):
    first, second = map(read_overview, folders)
    moved = compare_releases(summarise_release(first), summarise_release(second))
    rows = {what: cells for what, *cells in moved.table.text}
    assert moved.table.header == ["What", "Before", "After"]
    assert rows["cases"] == ["400", "1,141"]
    assert rows["selected by the random split"] == [
        proper(overview.comparison.verdict.validation_picks["random"]) for overview in (first, second)
    ]
    assert "random pick" in [fact.what for fact in moved.facts]
    assert rows["random split's cost"] == ["cannot tell (one split)", "above zero (one split)"]
    rankings = [overview.comparison.ranking.ranked("temporal") for overview in (first, second)]
    scores = [next(row for row in ranking if row.algorithm == "lightgbm") for ranking in rankings]
    assert rows["AUPRC of LightGBM, split by time"] == [f"{row.mean:.3f}, rank {row.rank:g}" for row in scores]
    assert moved.changed_files == ["cases.csv", "long.csv"]
    assert "another version of rankshift" in moved.note


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"checksums": {"cases.csv": "other"}}, "Only the files differ."),
        ({"code": {"mine": "2", "mlp": "1"}}, "The files are the same, but the code, libraries or data files of mine "),
        ({"settings": "other", "checksums": {}}, "Besides the files, the study's settings changed"),
    ],
)
def test_a_comparison_names_what_else_changed(folders, change, note):
    before = summarise_release(read_overview(folders[1])).model_copy(update={"code": {"mine": "1", "mlp": "1"}})
    assert compare_releases(before, before.model_copy(update=change)).note.startswith(note)
