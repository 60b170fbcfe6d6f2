"""A study run from Python."""

import html

import pytest
import yaml

import rankshift_assets as rankshift
from rankshift_assets_tests.helpers import made_up_cases, write_study


def keys_of(folder):
    keys = yaml.safe_load(write_study(folder, budget={"preset": "quick", "trials": 1, "seeds": 1}).read_text())
    del keys["source"]["cases"]
    return keys


@pytest.mark.slow
def test_a_frame_is_run_once_and_shows_its_answer(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # As a Jupyter kernel does.
    keys, cases = keys_of(tmp_path), made_up_cases().set_index("id")
    results = rankshift.run(keys, cases=cases, out=tmp_path / "out")
    progress = capsys.readouterr().out
    assert "fit/lightgbm/temporal" in progress
    assert "\x1b" not in progress
    assert results.features["age"].to_list() == cases["age"].to_list()
    for shown in (" ".join(repr(results).split()), html.unescape(results._repr_html_())):
        assert shown.index(results.answer["title"]) < shown.index(results.answer["headline"]) < shown.index("Guessing")
    assert rankshift.run(keys, cases=cases.copy(), out=tmp_path / "out").path == results.path
    with pytest.raises(rankshift.InputError, match=r"^The data frame 'cases': no column 'ward'"):
        rankshift.run(keys, cases=cases.drop(columns="ward"), out=tmp_path / "out")


def test_a_class_of_the_notebook_is_refused(tmp_path):
    own = type("Mine", (rankshift.Learner,), {"__module__": "__main__"})
    keys = keys_of(tmp_path) | {"algorithms": ["lightgbm", {"name": "mine", "class": own}]}
    with pytest.raises(rankshift.InputError, match="Put it in a module"):
        rankshift.run(keys, cases=made_up_cases(), out=tmp_path / "out")
