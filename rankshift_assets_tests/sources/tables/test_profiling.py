"""`init` recognises a table's outcome and its words for missing."""

import zipfile

import numpy as np
import pytest
import yaml

from rankshift_assets.sources.kinds import starter
from rankshift_assets_tests.helpers import Local
from rankshift_assets_tests.sources.tables.yearly_cases import CASES


@pytest.mark.parametrize(
    ("column", "levels", "positive"),
    [
        ("outcome", ["DISCHARGE", "EXPIRY", "DAMA"], ["EXPIRY"]),
        ("result", ["negative", "positive", "other"], []),
        ("CNSR", [0, 1, 1], []),
    ],
)
def test_init_proposes_death_or_asks(tmp_path, column, levels, positive):
    CASES.drop(columns="died").assign(**{column: np.resize(levels, 400)}).to_csv(tmp_path / "cases.csv", index=False)
    text = starter(tmp_path / "cases.csv")
    assert yaml.safe_load(text)["source"]["outcome"]["positive"] == positive
    assert ("are positive, and which negative?" in text) == (not positive)


def test_init_reads_a_zip_and_lists_none_as_missing(tmp_path):
    with zipfile.ZipFile(tmp_path / "cases.zip", "w") as archive:
        archive.writestr("cases.csv", CASES.assign(smoker=np.resize(["0", "1", "None"], 400)).to_csv(index=False))
    (tmp_path / "study.yaml").write_text(starter(tmp_path / "cases.zip").replace("# - ", "- "))
    assert Local(tmp_path / "study.yaml").features()["smoker"].isna().sum() == 133
