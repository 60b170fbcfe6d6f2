"""A fault in a table of risks to validate gives one message."""

import pytest
import yaml

from rankshift_assets.errors import InputError
from rankshift_assets.pipeline.project import collecting_input_errors
from rankshift_assets.pipeline.validation_study import validation_study
from rankshift_assets_tests.helpers import Local
from rankshift_assets_tests.sources.tables.daily_cases import CASES, drawn


@pytest.mark.parametrize(
    ("change", "risk", "message"),
    [
        ({"risk": 100 * drawn(0.1, 0.3)}, "risk", "divide a percentage by 100"),
        ({"risk": drawn(0.1, 0.3).astype(object).mask(CASES.index == 5, "pending")}, "risk", "row 7: not a number"),
        ({"risk": drawn(0.1, 0.3).mask(CASES.index == 5, -1)}, "risk", "row 7: a risk lies between 0 and 1"),
        ({"risk": CASES.index % 2}, "risk", "only 0 and 1"),
        ({"risk": CASES.index % 3 / 2}, "risk", "labels and not probabilities"),
        ({"risk": 0.0}, "risk", "labels and not probabilities"),
        ({}, "rsk", "no column 'rsk'"),
        ({"year": 44_650 + CASES.index}, "risk", "a spreadsheet's count of days"),
        ({"year": 1_650_000_000 + 9000 * CASES.index}, "risk", "a count of seconds"),
    ],
)
@pytest.mark.parametrize("id", ["id", None])
def test_a_fault_in_a_table_to_validate_gives_one_line(tmp_path, change, risk, message, id):
    CASES.assign(risk=drawn(0.1, 0.3)).assign(**change).to_csv(tmp_path / "cases.csv", index=False)
    keys = validation_study(tmp_path / "cases.csv", name="check", risk=risk, outcome="died", time="year", id=id)
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(keys))
    local = Local(tmp_path / "study.yaml")
    with pytest.raises(InputError, match=message) as refusal, collecting_input_errors(local.project):
        local.make("validation")
    assert len(str(refusal.value).splitlines()) == 1
