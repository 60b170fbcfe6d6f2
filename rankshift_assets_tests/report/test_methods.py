"""The methods text says what a study did, once and in the order of a paper, and nothing that it did not do."""

import re

import pytest
import yaml

from rankshift_assets.analysis.description import FlowBox
from rankshift_assets.config.protocol import departures
from rankshift_assets.config.study import Study
from rankshift_assets.learners.boosters import BOOSTER_BINS
from rankshift_assets.report.methods import cohort, protocol
from rankshift_assets.report.results import read_results
from rankshift_assets.sources.kinds import published_protocol
from rankshift_assets.sources.mimic import published
from rankshift_assets.sources.source_methods import SourceMethods
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study


def test_criteria_that_share_a_count_are_told_apart_by_their_numbers():
    source = SourceMethods(cases="", conditions={"Old": "age > 80"})
    flow = [
        FlowBox(rules=["Rows"], cases=1500, removed=0),
        FlowBox(rules=["Old", "Patient, admission and outcome on record", "Alive"], cases=400, removed=1100),
        FlowBox(rules=["Outcome recorded"], cases=380, removed=20),
        FlowBox(rules=["Site recorded"], cases=380, removed=0),
    ]
    assert cohort.criteria(source, flow) == [
        "The inclusion criteria were applied in this order: (1) Old [age > 80]; (2) patient, admission and outcome on"
        " record; (3) alive; (4) a recorded outcome; (5) a recorded site.",
        "Of 1,500 cases, criteria 1 to 3 together excluded 1,100 and criterion 4 excluded 20.",
    ]
    masked = [FlowBox(rules=["Rows", "Old"], cases=1495, removed=0)]
    assert cohort.criteria(source, masked)[1] == "Of the cases, criterion 1 excluded fewer than 10."
    assert cohort.criteria(source, [flow[0], flow[-1]])[1] == "No case failed these criteria."


def departures_in_words(keys):
    study = Study.model_validate(keys)
    figures = published.study(is_preview=False)
    return [protocol.departure_in_words(departure, study.budget, figures) for departure in departures(study)]


def test_each_departure_from_the_protocol_is_put_into_words():
    keys = yaml.safe_load(published_protocol())
    assert Study.model_validate(keys).budget.seeds == published.SEEDS
    keys["budget"] |= {"seeds": 3, "trials": 2}
    regression, forest, *_ = keys["algorithms"]
    del regression["class_weights"]
    del forest["class_weights"]
    forest["params"]["random"]["max_depth"] = 3
    keys["algorithms"][-2:] = ["tabm"]
    assert departures_in_words(keys) == [
        "the number of tuning trials (2 instead of 30)",
        "the number of seeds (3 instead of 5)",
        "the class weights of logistic regression and random forest",
        "the hyperparameters of random forest",
        "the omission of GRU-D and TFT",
        "the addition of TabM",
    ]
    of_the_defaults = departures_in_words(
        {"name": "mimic", "source": {"kind": "mimic-iv", "path": "."}, "budget": {"preset": "quick", "trials": 30}}
    )
    assert set(of_the_defaults) - set(protocol.SETTINGS.values()) == {"the number of seeds (3 instead of 5)"}


@pytest.mark.slow
def test_the_methods_of_a_study(tmp_path):
    cases = made_up_cases(3000).assign(blank=None)
    source = {"include": {"over forty": "age > 40"}, "subgroups": ["ward"], "predictors": ["age", "blank", "ward"]}
    analysis = CHEAPEST["analysis"] | {"alert": {"sensitivity": 0.8}}
    study = write_study(tmp_path, cases, source, budget=CHEAPEST["budget"], analysis=analysis)
    local = Local(study)
    results = read_results(local.publish())
    text = results.methods
    in_order = [
        "over forty [age > 40]",
        f"{results.cohort.positives:,} cases",
        "had 2 predictors. The table of cases supplied 'age' and 'ward'. 'blank' was missing for every case",
        "70:15:15",
        "fitted with one seed",
        f"at most {BOOSTER_BINS} for LightGBM",
        "bootstrap resamples",
        "ranked by their test scores",
        "alerts per 1,000 in the validation set",
        "chosen on the validation set to catch 80% of the outcomes",
        f"Python {results.provenance.versions['python']}",
        "implementation of logistic regression was rankshift's own",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text, re.DOTALL), text
    assert text.count("over forty") == 1
    not_done = (
        "[Cc]ensor|XGBoost|hourly|PyTorch|between seeds|each seed|Kendall|summaries|published|permuted \\d+ times"
    )
    not_for_a_paper = r"\(s\)|[Tt]his report|\b(?:analysis|budget|source|designs)\.\w|'quick'"
    assert re.findall(f"{not_done}|{not_for_a_paper}", text) == []
    for row in results.comparison.clinical.chosen_alerts:
        assert f"{row.threshold:g}" in results.comparison.clinical.measured("temporal")[row.algorithm].net_benefit
