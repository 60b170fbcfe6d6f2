"""The methods text says what a study did, once and in the order of a paper, and nothing that it did not do."""

import re

import pytest

from rankshift_assets.report.results import read_results
from rankshift_assets_tests.helpers import CHEAPEST, Local, made_up_cases, write_study

pytestmark = pytest.mark.slow


def test_the_methods_of_a_study(tmp_path):
    source = {"include": {"over forty": "age > 40"}, "subgroups": ["ward"]}
    analysis = CHEAPEST["analysis"] | {"alert": {"sensitivity": 0.8}}
    study = write_study(tmp_path, made_up_cases(3000), source, budget=CHEAPEST["budget"], analysis=analysis)
    local = Local(study)
    results = read_results(local.publish())
    text = results.methods
    in_order = [
        "over forty [age > 40]",
        f"{results.cohort.positives:,} cases",
        *(f"'{name}'" for name in local.project.study.source.predictors),
        "70:15:15",
        "fitted with one seed",
        "bootstrap resamples",
        "alerts per 1,000 in the validation set",
        "chosen on the validation set to catch 80% of the outcomes",
        f"Python {results.provenance.versions['python']}",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), text, re.DOTALL), text
    assert text.count("over forty") == 1
    not_done = "[Cc]ensor|XGBoost|hourly|PyTorch|between seeds|permuted \\d+ times"
    not_for_a_paper = r"\(s\)|[Tt]his report|\b(?:analysis|budget|source|designs)\.\w|'quick'"
    assert re.findall(f"{not_done}|{not_for_a_paper}", text) == []
    for row in results.comparison.clinical.chosen_alerts:
        assert f"{row.threshold:g}" in results.comparison.clinical.measured("temporal")[row.algorithm].net_benefit
