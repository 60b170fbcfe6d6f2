import numpy as np
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets_tests.helpers import Local, made_up_cases, write_study

ROWS = pd.DataFrame(
    [(1, "Na", 0, 140), (1, "Na", 1.5, 130), (1, "Na", 4, 99), (1, "pH", 1, 735), (2, "pH", 2, 7.4), (9, "pH", 1, 7)],
    columns=["id", "what", "hour", "value"],
)
START = pd.Timestamp("2015-06-01 22:30")


def study(folder, rows=ROWS, **keys):
    rows.to_csv(folder / "long.csv", index=False)
    long = {"path": "long.csv", "signal": "what", "value": "value", "window_hours": 4} | (keys or {"hour": "hour"})
    return Local(write_study(folder, made_up_cases(3).assign(id=[1, 2, 3], admitted=START), {"measurements": long}))


def test_window_limits_and_a_case_without_measurements(tmp_path):
    local = study(tmp_path, hour="hour", limits={"pH": [6, 8]})
    features = local.features()
    assert features.loc[1, "Na_first":"Na_measured"].to_list() == [140, 130, 130, 140, 135, 1]
    np.testing.assert_equal(features["pH_max"].to_numpy(), [np.nan, 7.4, np.nan])
    assert {(row.signal, row.reason) for row in local.make("measurements").result.rejected} == {
        ("Na", "outside the window"),
        ("pH", "outside the limits"),
        ("pH", "case not in the cohort"),
    }


def test_timestamps_give_what_hours_give(tmp_path):
    expected, stamped = study(tmp_path).features(), ROWS.assign(hour=START + pd.to_timedelta(ROWS["hour"], "h"))
    pd.testing.assert_frame_equal(study(tmp_path, stamped, timestamp="hour", start="admitted").features(), expected)


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        (ROWS.assign(id="0" + ROWS["id"].astype(str)), {}, "leading zeros"),
        (ROWS.assign(id=50), {}, "no id is that of a case"),
        (ROWS.assign(hour=100), {}, "none lies in hours 0 to 4"),
        (ROWS, {"hour": "hour", "signals": ["Naa"]}, "no 'Naa'. Did you mean 'Na'"),
    ],
)
def test_refusals(tmp_path, rows, keys, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, rows, **keys).features()
