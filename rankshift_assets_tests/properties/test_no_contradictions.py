"""No sentence of a study's answer contradicts another, whatever the study found.

Each test reads the sentences as a reader would, and works out what they should say without the report's code.
"""

import random
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from rankshift_assets.report.differences import change_in_words
from rankshift_assets.report.names import ALGORITHMS
from rankshift_assets.report.sections import verdict as cost_section
from rankshift_assets_tests.analysis.planted_answers import answer, scorers, text
from rankshift_assets_tests.properties.examples import MULTIPLE

NUMBER = r"[-+]?\d+(?:\.\d+)?"
KEYS = ("lightgbm", "mlp", "xgboost")
STORIES = ("all are alike", "the random test split is lucky", "all fall", "the best turns worst", "the best fades")


def simulated_predictions(story, rng):
    """Return the predictions of three algorithms, whose strengths in each design follow the story."""
    usual = dict(zip(KEYS, rng.sample([1.6, 1.5, 1.1], 3), strict=True))
    turned = {name: 2.7 - strength for name, strength in usual.items()}
    designs = {"random": usual, "temporal": usual}
    if story == "all are alike":
        designs = dict.fromkeys(designs, dict.fromkeys(KEYS, 1.5))
    elif story == "the random test split is lucky":
        designs["temporal"] = {name: strength + 0.15 for name, strength in usual.items()}
    elif story == "all fall":
        designs["temporal"] = {name: strength - 0.6 for name, strength in usual.items()}
    elif story == "the best turns worst":
        designs["temporal"] = {name: 2 * strength - 1.2 for name, strength in turned.items()}
    elif story == "the best fades":
        designs = {"random": usual, "forward_1": usual, "temporal": turned, "forward_latest": turned}
    cases = rng.choice([500, 700])
    share = {"temporal": rng.choice([0.2, 0.35]), "forward_1": 0.1}
    rows = scorers(designs, cases=cases, share=share)
    if story == "the random test split is lucky":
        lucky = scorers({"random": dict.fromkeys(KEYS, 3.5)}, cases=cases)
        is_replaced = (rows["design"] == "random") & (rows["split"] == "test")
        rows = pd.concat([rows[~is_replaced], lucky[lucky["split"] == "test"]], ignore_index=True)
    return rows


@pytest.fixture(scope="module")
def studies():
    """Each simulated study's predictions, with its answer."""
    predictions = [
        simulated_predictions(story, random.Random(f"{story} {seed}")) for story in STORIES for seed in range(MULTIPLE)
    ]
    return [(rows, answer(rows)) for rows in predictions]


def first_screen(result):
    return " ".join([*result.paragraphs, result.terms, *result.table.header, *map(" ".join, result.table.text)])


def test_a_change_is_shown_with_the_interval_that_judged_it(studies):
    seen = set()
    for _, result in studies:
        for change in [result.fitness[0].own_change, *result.average_change.values()]:
            words = change_in_words(change)
            low, high = map(float, re.search(rf"interval ({NUMBER}) to ({NUMBER})\)", words).groups())
            expected = "did not clearly change"
            if high < 0 or low > 0:
                expected = "fell" if high < 0 else "rose"
            assert words.startswith(expected)
            seen.add((expected, change.change.low < 0 < change.change.high))
        assert len(re.findall(r"AUROC[^.]* (?:fell|rose|did not clearly change)", text(result))) <= 1
    # Some fell, and some did not clearly change although their plain 95% interval leaves out zero.
    assert {("fell", False), ("did not clearly change", False)} <= seen


def test_to_select_has_one_meaning(studies):
    for rows, result in studies:
        assert not re.search(r"\bpick|came first", text(result))
        assert re.findall(r"[^.]*\bselect[^.?]*[.?]", first_screen(result)) == [
            " Does a random split select the wrong model here?"
        ]
        validation = rows.query("design == 'random' and split == 'validation'")
        scores = {
            key: average_precision_score(fit["outcome"], fit["risk"]) for key, fit in validation.groupby("algorithm")
        }
        selected = re.search(r"first random split (?:and its split by time both )?selected (\w+)", text(result))[1]
        assert selected == ALGORITHMS[max(scores, key=scores.get)]


def test_every_loss_has_its_level_and_agrees_with_what_is_said_of_it(studies):
    replies = set()
    for _, result in studies:
        words = text(result)
        assert not re.search(rf"\bpoints\b|loses (?!clearly|less|more|{NUMBER} \(90% interval)", words)
        assert not re.search(rf"at least {NUMBER}", words)
        (part,) = result.parts
        reply, reason = part.sentences
        replies.add(reply)
        if loss := re.search(rf"interval ({NUMBER}) to ({NUMBER})\) in AUPRC, and up to ({NUMBER}) is", reason):
            low, high, tolerated = map(float, loss.groups())
            assert (reply == "Yes.", reply == "No.") == (low > tolerated, high < tolerated)
        latest = result.verdict.by_period[-1].regret
        assert result.verdict.excess_regret.lower <= latest.lower
        if "is to blame" in words:
            assert latest.lower > 0
    assert {"Yes.", "Cannot tell."} <= replies


def test_a_measure_has_one_value_or_a_label_that_says_whose_it_is(studies):
    for rows, result in studies:
        latest = rows.query("design == 'temporal' and split == 'test' and algorithm == @result.recommended")
        key_figures = dict(result.table.text)
        assert key_figures["AUPRC"].startswith(f"{average_precision_score(latest['outcome'], latest['risk']):.3f} (")
        forecasts = cost_section.algorithms(SimpleNamespace(findings=result, verdict=result.verdict))
        assert not set(forecasts.header) & set(key_figures)
        assert not any("(" in cell for row in forecasts.text for cell in row)

        words = text(result)
        prevalences = [float(share) for share in re.findall(rf"Guessing scores ({NUMBER}) in AUPRC", words)]
        prevalences += [float(percent) / 100 for percent in re.findall(rf"({NUMBER})% of the latest", words)]
        prevalences += [float(count) / 1000 for count in re.findall(rf"({NUMBER}) have the outcome", words)]
        assert prevalences
        assert prevalences == pytest.approx([latest["outcome"].mean()] * len(prevalences), abs=0.005)


def test_the_first_screen_is_short_and_says_no_warning_twice(studies):
    for _, result in studies:
        assert len(re.findall(r"\S*[A-Za-z]\S*", first_screen(result))) <= 150
        assert all(len(warning.split()) <= 18 for warning in result.main_warnings)
        assert len(set(result.paragraphs)) == len(result.paragraphs)
