import pandas as pd
import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.eras import Eras, are_later


def test_what_is_later_than_a_model():
    eras = Eras(train=(2010, 2015), test=(2016, 2019))
    days = pd.to_datetime(pd.Series(["2019-12-31 23:00", "2020-01-01 00:00"]))
    for time, bound in (
        (days, 2019.0),
        (days, "2019-12"),
        (pd.Series([2019.9, 2020]), 2019.0),
        (pd.Series([2019, 2020]), "2019-03"),
    ):
        assert are_later(time, bound, eras).to_list() == [False, True]
    with pytest.raises(InputError, match="another kind"):
        are_later(pd.Series([43_000.0]), 2019.0, eras)
