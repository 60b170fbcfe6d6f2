"""No sentence of a study's answer contradicts another, whatever the study found.

Each test reads the sentences as a reader would, and works out what they should say without the report's code.
"""

import random
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from rankshift_assets.analysis.metrics.bootstrap import Bootstrap, Interval, seed_scores
from rankshift_assets.analysis.selection.learning_curve import worth_of
from rankshift_assets.analysis.selection.ranking import rank
from rankshift_assets.analysis.selection.regret import Regret
from rankshift_assets.analysis.shift.permutation_importance import Importance, PredictorUse
from rankshift_assets.report import rivals
from rankshift_assets.report.console_text import WIDTH, answer_as_text
from rankshift_assets.report.differences import change_in_words, gap_cell
from rankshift_assets.report.names import ALGORITHMS, proper
from rankshift_assets.report.sections import benefit, importance, rankings, shift
from rankshift_assets.report.sections import verdict as cost_section
from rankshift_assets.report.size_sentences import would_more_cases_help
from rankshift_assets_tests.analysis.planted_answers import MEASURES, answer, scorers, text
from rankshift_assets_tests.properties.examples import MULTIPLE
from rankshift_assets_tests.report.sections.examples import checks_with, text_of
from rankshift_assets_tests.report.sections.test_shift import frozen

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
        assert not re.search(r"\bpick|came first|\b(its|split's) choice", text(result))
        assert re.findall(r"\w+ \w+ select\w*", first_screen(result))[:2] == ["random split select", "model it selects"]
        assert not any(name in " ".join(result.replies) for name in ALGORITHMS.values())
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
        assert not re.search(
            rf"\bpoints\b|(loses|trails the best by) (?!clearly|less|more|{NUMBER} \(90% interval)", words
        )
        assert not re.search(rf"at least {NUMBER}", words)
        (part,) = result.parts
        reply, reason = part.sentences
        replies.add(reply)
        assert "tolerated" in reason or (reply == "No." and "has the best AUPRC" in reason)
        if loss := re.search(rf"interval ({NUMBER}) to ({NUMBER})\) in AUPRC; up to ({NUMBER}) is", reason):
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
        mean_scores = cost_section.algorithms(SimpleNamespace(findings=result, verdict=result.verdict))
        assert not set(mean_scores.header) & set(key_figures)
        assert not any("(" in cell for row in mean_scores.text for cell in row)
        assert "forecast" not in " ".join([text(result), mean_scores.title, *mean_scores.header]).lower()

        words = text(result)
        prevalences = [float(share) for share in re.findall(rf"Guessing scores ({NUMBER}) in AUPRC", words)]
        prevalences += [float(percent) / 100 for percent in re.findall(rf"({NUMBER})% of the latest", words)]
        prevalences += [float(count) / 1000 for count in re.findall(rf"({NUMBER}) have the outcome", words)]
        assert prevalences
        assert prevalences == pytest.approx([latest["outcome"].mean()] * len(prevalences), abs=0.005)


def test_the_first_screen_is_short_and_says_no_warning_twice(studies):
    for _, result in studies:
        assert len(re.findall(r"\S*[A-Za-z]\S*", first_screen(result))) <= 150
        assert len(answer_as_text(result, WIDTH).splitlines()) <= 25
        assert all(len(warning.split()) <= 18 for warning in result.main_warnings)
        assert len(set(result.paragraphs)) == len(result.paragraphs)


def test_a_selected_algorithm_that_did_not_come_first_is_explained(studies):
    seen = set()
    for rows, result in studies:
        main_splits = rows.query("design in ('random', 'temporal')")
        scores = main_splits.groupby(["design", "split", "algorithm"]).apply(
            lambda fit: average_precision_score(fit["outcome"], fit["risk"])
        )
        best = scores.unstack("algorithm").idxmax(axis=1).unstack("split")
        differs = (best["validation"] != best["test"]).any()
        assert ("another algorithm can come first on its test patients" in text(result)) == differs
        seen.add(differs)
    assert seen == {True, False}


def test_fitness_for_use_is_denied_on_the_terms_of_the_headline(studies):
    for _, result in studies:
        finding = result.further_down[0]
        assert finding.startswith("Not until it is recalibrated.") == ("recalibrate it" in result.headline)
        assert finding.startswith("No.") == bool(re.search("Do not use|is not fit for use", result.headline))


def around(estimate, reach):
    return Interval(estimate=estimate, low=estimate - reach, high=estimate + reach)


intervals = st.builds(around, st.floats(-0.05, 0.1), st.floats(0.001, 0.08))


@given(st.lists(intervals, min_size=1, max_size=5))
def test_importance_is_denied_only_if_no_interval_lies_above_zero(reliances):
    reliances = sorted(reliances, key=lambda reliance: -reliance.estimate)
    by_name = {f"x{number}": reliance for number, reliance in enumerate(reliances)}
    predictors = [PredictorUse(name=name, reliance=reliance) for name, reliance in by_name.items()]
    section = importance.section(Importance(algorithm="mlp", design="temporal", predictors=predictors, not_tried=0))
    above_zero = {name for name, reliance in by_name.items() if reliance.low > 0}
    assert ("any single predictor" in section.answer) == (not above_zero)
    claim = re.search(r"(?:relies most on|above 0 for) (.*)", section.answer)
    claimed = set(re.findall(r"x\d", claim[1])) if claim else set()
    assert bool(claimed) == bool(above_zero)
    assert claimed <= above_zero
    below_zero = {name for name, reliance in by_name.items() if reliance.high < 0}
    assert set(re.findall(r"x\d", " ".join(section.sentences))) == below_zero


@given(st.lists(intervals, min_size=1, max_size=4))
def test_each_threshold_gets_one_judgement_of_its_benefit(gains):
    by_threshold = dict(zip(("0.05", "0.1", "0.2", "0.3"), gains, strict=False))
    model = SimpleNamespace(
        algorithm="mlp",
        names=proper,
        checks=SimpleNamespace(
            prevalence=0.1, added_benefit={key: gain.estimate for key, gain in by_threshold.items()}
        ),
        tested_measures={"mlp": SimpleNamespace(net_benefit=by_threshold)},
    )
    finding, *others = benefit.benefit_in_words(model)
    named = re.findall(r"(\d+)%", " ".join([finding, *others]))
    assert sorted(int(percent) / 100 for percent in named) == list(map(float, by_threshold))
    assert finding.startswith("Yes") == ("did better" in finding)
    if "did better" in finding:
        assert all(by_threshold[f"{int(percent) / 100:g}"].low > 0 for percent in re.findall(r"(\d+)%", finding))


@given(st.floats(-0.1, 0.1))
def test_the_section_on_time_presumes_no_change_and_says_whose_each_auroc_is(gain):
    section = shift.section(frozen(gain), checks_with(1))
    assert section.title.startswith("Did ")
    words = text_of(section)
    for sentence in re.split(r"(?<=\.) ", words):
        if re.search(r"AUROC.* (from|of) 0\.\d{3}", sentence):
            assert "frozen copy" in sentence or "key figures" in sentence
    assert "key figures, with their AUROC of 0.810" in words
    if "AUROC of a frozen copy of GRU-D did not clearly change" in words:
        assert "The change" not in words


@given(intervals, st.sampled_from([0.01, 0.02, 0.05]))
def test_a_gain_from_more_cases_is_little_by_the_limit_that_is_stated(gain, margin):
    effects = SimpleNamespace(algorithm="mlp", from_doubling=gain, more_cases=worth_of(gain, margin))
    words = " ".join(would_more_cases_help(SimpleNamespace(algorithms=[effects]), "mlp", "auprc", proper, margin))
    limit = re.search(rf"A gain under ({NUMBER}) counts as little", words)
    assert bool(limit) != ("would still help" in words)
    assert ("would add little" in words) == bool(limit and gain.high < float(limit[1]))


def test_an_algorithm_that_gives_every_case_one_risk_is_named_once():
    strengths = {"lightgbm": 1.5, "mlp": 0.01, "xgboost": 1.5}
    rows = scorers({"random": strengths, "temporal": strengths}, cases=400, seeds=2)
    is_constant = (rows["algorithm"] == "xgboost") & (rows["design"] == "temporal")
    rows.loc[is_constant, "risk"] = 0.2 + 0.01 * rows["seed"]
    resampled = Bootstrap(rows.query("split == 'test'"), MEASURES).run(100)
    ranking = rank(seed_scores(rows, MEASURES), resampled, "auprc", [], [])
    assert rankings.without_discrimination(ranking) == [
        "XGBoost gave every test case the same risk in the split by time, so it only guesses there (AUROC 0.5)."
    ]


@given(st.sampled_from([0, 0.00004, 0.0004, 0.004]), st.sampled_from([0.0196, 0.01999, 0.0204, 0.3]))
def test_a_gap_in_a_table_is_not_rounded_onto_zero_or_the_margin(lower, upper):
    cell = gap_cell(Regret.model_construct(estimate=0.01, lower=lower, upper=upper), margin=0.02)
    _, low, high = map(float, re.findall(NUMBER, str(cell)))
    assert (low > 0, high < 0.02, high > 0.02) == (lower > 0, upper < 0.02, upper > 0.02)


@pytest.mark.parametrize(("gap", "is_avoided"), [(0.015, False), (0.03, True)])
def test_an_algorithm_is_not_to_be_avoided_for_a_gap_that_is_tolerated(studies, gap, is_avoided):
    _, result = studies[0]
    regret = Regret.model_construct(estimate=gap, lower=0.001, upper=0.05)
    rows = [
        row
        if row.algorithm == result.recommended
        else row.model_copy(update={"regret": regret, "latest_regret": regret})
        for row in result.algorithms
    ]
    findings = result.model_copy(update={"algorithms": rows, "as_good": [], "simplest": None})
    last = rivals.sentences(findings, result.verdict)[-1]
    assert (last.startswith("Avoid"), last.endswith("less than is tolerated.")) == (is_avoided, not is_avoided)
