"""Which version of a model is live."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.sources.tables.versions import live_version
from rankshift_assets_tests.sources.tables.score_logs import admissions, study_and_context


@pytest.mark.parametrize(
    ("versions", "live"),
    [
        (["9"] * 300 + ["10"] * 300, "10"),
        (["1"] * 200 + ["2"] * 200 + ["1"] * 200, "1"),
        (["old"] * 560 + ["new", "old"] * 20, "new"),
    ],
    ids=["replaced", "rolled back", "both score to the end"],
)
def test_the_live_version(versions, live):
    assert live_version(pd.Series(versions), pd.Series(range(600))) == live


def test_a_version_is_live_although_all_its_outcomes_are_pending(tmp_path):
    log = admissions().assign(version=np.repeat(["1.1", "1.10"], [570, 30])).sample(frac=1, random_state=0)
    study, context = study_and_context(tmp_path, log, version="version", outcome_delay=30, id="stay")
    cohort = study.readers(context.release).cohort.read(context).cases
    versions = study.source.version_column(study.eras, "version", "risk").read(replace(context, cohort=cohort))
    assert versions.live == "1.10"
    assert versions.of_case.tolist() == ["1.1"] * len(cohort)
