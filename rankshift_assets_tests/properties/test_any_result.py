"""Any result that the analyses can give is put into words, with no trace of a missing number."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.special import expit, logit

from rankshift_assets.report import writing
from rankshift_assets.report.style import render
from rankshift_assets_tests.properties.examples import cases_between, predictions_of, study_keys, try_examples
from rankshift_assets_tests.properties.in_process import reply_to

pytestmark = pytest.mark.filterwarnings("ignore")

MISSING_NUMBER = re.compile(r"\b(?:nan|NaN|NaT|inf|None(?! (?:of|is|was|has)\b))\b|<NA>")
"""A sentence may begin with "None of"."""
MOST_DRAWS = 20
METRICS = ("auprc", "auroc", "brier", "log_loss")
ALERTS = (("threshold", 0.001), ("threshold", 0.3), ("threshold", 0.999), ("sensitivity", 0.99), ("alerts_per_1000", 1))


def sometimes(rng, chance=0.25):
    return rng.random() < chance


def odd_risks(rng, risk, outcome):
    """Return the name of a kind of model, and its risks."""
    kinds = {
        "as it is": risk,
        "constant": 0 * risk + 0.3,
        "perfect": 0.01 + 0.98 * outcome,
        "nearly constant": 0.3 + 1e-9 * risk,
        "far too low": 1e-6 * risk,
        "far too high": 1 - 1e-6 * (1 - risk),
        "too extreme": expit(30 * logit(risk)),
        "of two values": 0.2 + 0.5 * (risk > risk.median()),
        "reversed": 1 - risk,
    }
    kind = rng.choice(["as it is"] * 3 + list(kinds))
    return kind, kinds[kind]


def some_analysis(rng):
    choices = {
        "metric": METRICS,
        "margin": (1e-6, 0.5),
        "reference_prevalence": (0.001, 0.9),
        "alert": [dict([aim]) for aim in ALERTS],
    }
    return {key: rng.choice(values) for key, values in choices.items() if sometimes(rng, 0.35)}


def some_cases(rng, notes, keys, first_year, last_year, counts):
    """Write `cases.csv`, and add to the study's `keys` what reads it."""
    drawn = {
        "count": rng.choice(counts),
        "seed": rng.randrange(1000),
        "strength": rng.choice([0, 0.3, 1, 1, 3]),
        "log_odds": rng.choice([-2, -0.6, -0.6, 0, 1.5]),
    }
    cases = cases_between(first_year, last_year, **drawn)
    numbers = np.random.default_rng(drawn["seed"])
    late = cases["admitted"].rank(pct=True) > rng.choice([0.5, 0.7, 0.9])
    changes = {
        "nothing": {},
        "the effects reverse": {"died": cases["died"].mask(late, 1 - cases["died"])},
        "the outcome grows rare": {"died": cases["died"].mask(late & (cases.index % 3 > 0), 0)},
        "a predictor vanishes": {"age": cases["age"].mask(late)},
        "a unit changes": {"age": cases["age"].mask(late, 12 * cases["age"])},
        "a ward opens": {"ward": cases["ward"].mask(late, "west")},
        "a ward is tiny": {"ward": cases["ward"].mask(cases.index < 3, "west")},
        "a ward has no outcome": {"died": cases["died"].mask(cases["ward"] == "north", 0)},
        "patients return": {"person": cases["person"] % (len(cases) // 2 + 1)},
        "the predictors are constant": {"age": 60, "pressure": 120},
    }
    change = rng.choice(list(changes))
    cases = cases.assign(**changes[change], hospital=numbers.choice(list("ABCD"), len(cases), p=[0.4, 0.3, 0.28, 0.02]))
    model, cases["risk"] = odd_risks(rng, cases["risk"], cases["died"])
    if sometimes(rng):
        cases["score"] = cases["age"].mask(numbers.random(len(cases)) < rng.choice([0, 0.5, 0.98]))
        keys["source"]["reference_scores"] = ["score"]
    if sometimes(rng):
        leaves = numbers.random(len(cases)) < rng.choice([0.01, 0.3])
        cases["days"] = np.where(leaves | (cases["died"] == 1), numbers.integers(1, 30, len(cases)), 40)
        cases["died"] = cases["died"].mask(leaves, 0)
        keys["source"]["outcome"] = {"event": "died", "follow_up": "days", "horizon": 30}
    notes += [f"cases {drawn}", f"over time {change}", f"the risks are {model}"]
    return cases


def a_study(rng, notes, _exported):
    keys = study_keys()
    cases = some_cases(rng, notes, keys, 2010, 2019, [250, 400, 700])
    keys["analysis"] |= some_analysis(rng) | {"shift": sometimes(rng, 0.5), "updating": sometimes(rng, 0.5)}
    keys["designs"] = {key: sometimes(rng) for key in ("forward", "past_random")} | {"rolling": int(sometimes(rng))}
    keys["budget"]["seeds"] = 2 if sometimes(rng, 0.15) else 1
    if sometimes(rng, 0.3):
        keys["existing_models"] = {"old": {"column": "risk"}}
    if sometimes(rng):
        keys["source"]["site"] = "hospital"
        keys["designs"]["sites"] = 2
        if sometimes(rng, 0.5):
            del keys["eras"], keys["source"]["time"]
    elif sometimes(rng):
        keys["eras"] = {"train": [2010, 2016], "test": [2017, 2019]}
    return run(cases, keys, notes)


def a_validation(rng, notes, exported):
    keys = {key: study_keys()[key] for key in ("name", "source")}
    keys |= {"algorithms": [], "existing_models": {"old": {"column": "risk"}}, "analysis": {"resamples": 100}}
    # The exported model has learnt from the years up to 2019.
    first_year = rng.choice([2018, 2019, 2020, 2020])
    cases = some_cases(rng, notes, keys, first_year, first_year + 1, [1, 8, 30, 100, 400, 400, 1500])
    if sometimes(rng, 0.4):
        keys["existing_models"]["old"] = {"path": str(exported)}
    del keys["source"]["predictors"]
    for column in ("died", "risk"):
        if sometimes(rng):
            share = rng.choice([0.02, 0.3, 0.95])
            order = rng.choice(["admitted", "stay"])
            cases[column] = cases[column].mask(cases[order].rank(pct=True) > 1 - share)
            notes.append(f"{column} is blank in the last {share} by {order}")
    if sometimes(rng):
        cases["other"] = cases["risk"].mask(cases.index >= rng.choice([0, 5, 200])) / 2
        keys["existing_models"]["other"] = {"column": "other"}
    if sometimes(rng):
        keys["source"]["site"] = "hospital"
    if sometimes(rng, 0.15):
        del keys["source"]["time"]
    else:
        choices = {"by": ("quarter", "year"), "outcome_delay": (0, 30, 1000), "monitor": [{"cases": 100, "level": 0.5}]}
        keys["analysis"] |= {key: rng.choice(values) for key, values in choices.items() if sometimes(rng)}
    if sometimes(rng):
        keys["analysis"]["alert"] = {"threshold": rng.choice([0.001, 0.3, 0.999])}
    return run(cases, keys, notes)


def run(cases, keys, notes):
    cases.to_csv("cases.csv", index=False)
    Path("study.yaml").write_text(yaml.safe_dump(keys))
    notes.append(str({key: value for key, value in keys.items() if value != study_keys().get(key)}))
    return reply_to("run", "study.yaml")


def a_comparison(rng, notes, _exported):
    main_splits = ("test",) if sometimes(rng) else ("validation", "test")
    designs = dict.fromkeys(("random", "temporal"), main_splits)
    for design in ("random_1", "rolling_1", "rolling_2", "forward_1", "forward_latest", "past_random", "external"):
        if sometimes(rng, 0.2):
            designs[design] = rng.choice([main_splits, ("test",)])
    for number, whole in enumerate(("random", "random", "random_1"), 1):
        if whole in designs and sometimes(rng):
            designs[f"subsample_{number}_of_{whole}"] = ("test",)
    strengths = {name: rng.choice([0, 1, 1, 3]) for name in "abc"[: rng.choice([2, 3])]}
    drawn = {
        "count": rng.choice([20, 60, 300]),
        "seeds": rng.choice([1, 2]),
        "prevalence": rng.choice([0.05, 0.5, 0.9]),
    }
    rows = predictions_of(designs, strengths, **drawn, seed=rng.randrange(1000))
    notes += [str(designs), str(strengths), str(drawn)]
    for name in strengths:
        is_changed = (rows["algorithm"] == name) & rows["design"].isin(rng.choice([list(designs), ["temporal"]]))
        model, risk = odd_risks(rng, rows["risk"], rows["outcome"])
        rows["risk"] = rows["risk"].mask(is_changed, risk)
        notes.append(f"{name} is {model}")
    if sometimes(rng, 0.15):
        rows["risk"] = rows.groupby(["design", "seed", "case_id"])["risk"].transform("first")
        notes.append("all have the first's risks")
    if sometimes(rng, 0.15):
        rows["returning"] = (rows["design"] == "temporal") & (rows["case_id"] % 3 == 0)
        notes.append("patients return")
    if sometimes(rng, 0.15):
        rows["weight"] = np.where(rows["case_id"] % 5 == 0, 0, 1.25)
        notes.append("cases are censored")
    rows.to_csv("predictions.csv", index=False)
    options = []
    for key, value in some_analysis(rng).items():
        options += [f"--{key.replace('_', '-')}", *(next(iter(value.items())) if key == "alert" else [value])]
    notes.append(str(options))
    return reply_to("compare", "predictions.csv", *options)


def texts_of_the_report():
    """The page as it is read, and the tables and methods for a paper."""
    (folder,) = Path("results").glob("*/current")
    shown = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", (folder / "report.html").read_text(), flags=re.DOTALL)
    return [html.unescape(shown), *(path.read_text() for path in (folder / "shareable").rglob("*.tex"))]


def text_of_a_figure(draw):
    drawing = render(draw, "svg", synthetic=False)["svg"].decode()
    return " ".join(re.findall(r"<text[^>]*>(.*?)</text>", drawing, flags=re.DOTALL))


@pytest.mark.parametrize(("draw", "count"), [(a_study, 1), (a_comparison, 1), (a_validation, 3)])
def test_any_result_is_put_into_words(draw, count, sound, tmp_path, monkeypatch):
    """Of each report's figures one is drawn, since all would take longer than the analyses."""
    figures = []

    def note_figure(figure, *forms, **_):
        figures.append(figure)
        return dict.fromkeys(forms, b"")

    monkeypatch.setattr(writing, "render", note_figure)

    def example(rng, notes):
        figures.clear()
        for _ in range(MOST_DRAWS):
            notes.clear()
            if not (reply := draw(rng, notes, sound / "model")).is_refusal:
                break
        assert not reply.is_refusal, reply.text
        drawn = rng.sample(figures, min(1, len(figures)))
        for text in [reply.text, *texts_of_the_report(), *map(text_of_a_figure, drawn)]:
            text = " ".join(text.split())
            missing = MISSING_NUMBER.search(text)
            assert not missing, text[max(missing.start() - 150, 0) : missing.end() + 60]

    try_examples(draw.__name__, count, tmp_path, example)
