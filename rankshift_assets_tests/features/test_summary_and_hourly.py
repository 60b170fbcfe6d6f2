from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankshift_assets.errors import InputError
from rankshift_assets.features.hourly import hourly_means
from rankshift_assets.sources import grid, window
from rankshift_assets.sources.interface import Signal
from rankshift_assets.sources.summary import summarise
from rankshift_assets.sources.window import STATISTICS, Windows, cut_to_windows

WINDOW = 4
NAMES = ["a", "b"]
CASES = pd.DataFrame({"case_id": [1, 2, 3]})
SIGNALS = [Signal(name=name, statistics=STATISTICS, flag="measured") for name in NAMES]


def readings(first_quarter=0, last_quarter=4 * WINDOW - 1, names=NAMES):
    hour = st.integers(first_quarter, last_quarter).map(lambda quarter: quarter / 4)
    return st.lists(
        st.tuples(st.integers(1, 3), hour, st.sampled_from(names), st.floats(-1e6, 1e6)), min_size=1, max_size=30
    )


def frame(rows):
    return pd.DataFrame(rows, columns=["case_id", "hour", "signal", "value"])


def both(measurements):
    return summarise(CASES, measurements, SIGNALS), hourly_means(CASES["case_id"], measurements, NAMES, WINDOW)


def test_readings_at_one_time_are_averaged_for_first_and_last_only():
    summary, hourly = both(frame([(1, 0.5, "a", 10), (1, 0.5, "a", 20), (1, 3, "a", 60)]))
    assert summary.loc[0, "a_first":"a_measured"].to_list() == [15, 60, 10, 60, 30, 1]
    np.testing.assert_equal(hourly[0, :, 0], [15, np.nan, np.nan, 60])


@given(readings(), st.randoms())
def test_row_order_never_matters(rows, random):
    (summary, hourly) = both(frame(rows))
    (summary_again, hourly_again) = both(frame(random.sample(rows, len(rows))))
    pd.testing.assert_frame_equal(summary, summary_again, check_exact=True)
    np.testing.assert_array_equal(hourly, hourly_again)


@given(readings())
def test_both_formats_agree_with_pandas_and_each_other(rows):
    (summary, hourly), rows = both(frame(rows)), frame(rows)
    for (case, name), signal_rows in rows.groupby(["case_id", "signal"]):
        at_times = signal_rows.groupby("hour")["value"].mean()
        expected = [at_times.iloc[0], at_times.iloc[-1], *signal_rows["value"].agg(["min", "max", "mean"])]
        assert summary.loc[case - 1, f"{name}_first" : f"{name}_mean"].to_list() == pytest.approx(expected, abs=1e-6)
        by_hour = signal_rows.groupby(signal_rows["hour"].astype(int))["value"].mean().reindex(range(WINDOW))
        np.testing.assert_allclose(hourly[case - 1, :, NAMES.index(name)], by_hour, rtol=1e-6, atol=1e-6)
    np.testing.assert_array_equal(summary[["a_measured", "b_measured"]], (~np.isnan(hourly)).any(1))


@given(readings(), readings(4 * WINDOW, 100, [*NAMES, "c"]), readings(-100, -1))
@settings(max_examples=10)
def test_nothing_outside_the_window_matters(tmp_path_factory, inside, after, before):
    def features(rows):
        events = frame(rows).rename(columns={"case_id": "key", "hour": "time"})
        kept = folder / "kept.parquet"
        engine.register("events", events.assign(signal=events["signal"].map("abc".index)))
        cut = cut_to_windows(engine, Windows(CASES.assign(key=[1, 2, 3]), WINDOW, False), list("abc"), {}, kept)
        return summarise(CASES, kept, cut.signals)

    folder = tmp_path_factory.mktemp("window")
    engine = duckdb.connect()
    pd.testing.assert_frame_equal(features(inside), features(before + inside + after), check_exact=True)


@given(readings())
@settings(max_examples=10)
def test_a_file_read_a_few_cases_at_a_time_gives_the_same(tmp_path_factory, rows):
    file = tmp_path_factory.mktemp("parts") / "rows.parquet"
    frame(rows).to_parquet(file)
    with mock.patch.object(grid, "CASES_PER_BATCH", 2):
        (summary, hourly) = both(frame(rows))
        (summary_again, hourly_again) = both(file)
    pd.testing.assert_frame_equal(summary, summary_again, check_exact=True)
    np.testing.assert_array_equal(hourly, hourly_again)


@pytest.mark.parametrize("case_id", [list(range(40)), [f"stay {number:02}" for number in range(40)]])
def test_cases_that_straddle_row_groups_keep_all_their_readings(tmp_path, case_id):
    rng = np.random.default_rng(0)
    events = pd.DataFrame({"key": rng.integers(35, size=500), "signal": rng.integers(2, size=500)})
    events["time"] = rng.integers(4 * WINDOW, size=500) / 4
    events["value"] = rng.normal(size=500)
    cases = pd.DataFrame({"case_id": case_id})
    kept = tmp_path / "kept.parquet"
    with duckdb.connect() as engine, mock.patch.object(window, "ROWS_PER_GROUP", 7):
        engine.register("events", events)
        cut_to_windows(engine, Windows(cases.assign(key=range(40)), WINDOW, False), NAMES, {}, kept)
    rows = frame([(case_id[key], hour, NAMES[signal], value) for key, signal, hour, value in events.itertuples(False)])
    pd.testing.assert_frame_equal(summarise(cases, kept, SIGNALS), summarise(cases, rows, SIGNALS), check_exact=True)


def test_a_tensor_past_the_limit_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="past the limit"):
        hourly_means(pd.Series(range(1_000_000)), frame([]), [str(number) for number in range(500)], 720)
