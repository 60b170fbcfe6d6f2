"""New cases are joined to their measurements, of which they may have none."""

import duckdb
import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.interface import FittedSchema, ReadContext, Signal
from rankshift_assets_tests.helpers import Local, write_study
from rankshift_assets_tests.sources.tables.daily_cases import CASES, LONG


def test_a_new_case_may_have_none_of_the_measurements(tmp_path):
    rows = pd.DataFrame({"id": CASES["id"][1:], "what": "urea", "hour": 1, "value": 5.0})
    rows.to_csv(tmp_path / "long.csv")
    local = Local(write_study(tmp_path, CASES, {"measurements": LONG}))
    signals = [Signal(**signal) for signal in local.make("measurements").json("signals")]
    fitted = FittedSchema(static={}, signals=signals, columns=[], other_signals=False, of_source={})

    def new_cases(cases):
        origins = {"cases": cases, "measurements": rows}
        context = ReadContext(local.graph.release, duckdb.connect, extract=tmp_path, scratch=tmp_path, origins=origins)
        return local.graph.study.source.new_cases(context, local.graph.study.eras, fitted)

    alone = new_cases(CASES[:1])
    assert (len(alone.static), len(pd.read_parquet(alone.rows))) == (1, 0)
    with pytest.raises(InputError, match="no id is that of a case"):
        new_cases(CASES.assign(id=CASES["id"] + 5000))
