"""The published figures stand beside ours, with the settings that differ."""

import pytest

from rankshift_assets.config.study import PRESETS, Budget
from rankshift_assets.report.findings import findings
from rankshift_assets.report.results import read_results
from rankshift_assets.report.sections import rankings
from rankshift_assets.sources.mimic.published import LEAKING_KEYS
from rankshift_assets.sources.mimic.source import MimicSource
from rankshift_assets.sources.release import Release
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study


def table(results, **keys):
    beside = MimicSource(kind="mimic-iv", path=".", **keys).describe(Release(label="3.1")).published
    rows = findings(results.comparison, results.study, results.cohort, beside)
    return rankings.findings_table(results.comparison.model_copy(update={"findings": rows})).rows


@pytest.mark.slow
def test_the_settings_that_differ_are_named_above_the_published_figures(tmp_path):
    analysis = {"resamples": 100, "shift": False, "updating": False}
    keys = {"budget": {"preset": "quick", "trials": 1, "seeds": 1}, "designs": {"forward": False}, "analysis": analysis}
    results = read_results(Local(write_study(tmp_path, made_up_cases(), **keys)).make("report").path)
    assert "protocol" not in {row.key for row in results.comparison.findings}
    settings, cohort, *_ = table(results)
    assert settings["This study"].startswith(
        "comorbidities: earlier-admissions; require_stored: true; budget: quick; trials: 1; seeds: 1; without CatBoost"
    )
    assert settings["Published"].startswith("30 trials, 5 seeds")
    assert cohort["Published"] == "32,315 cases, 3,611 positives"
    study = results.study.model_copy(update={"budget": Budget(preset="paper", **PRESETS["paper"])})
    settings, cohort, *_ = table(results.model_copy(update={"study": study}), **LEAKING_KEYS)
    assert settings["This study"].startswith("without CatBoost")
    assert cohort["Published"] == "32,315 cases, 3,611 positives"
