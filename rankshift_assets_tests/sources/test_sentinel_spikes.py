"""A frequent value such as -1 or 999 is taken for a code only if it lies apart from the others."""

import numpy as np
import pandas as pd
import pytest

from rankshift_assets.sources.missing_codes import sentinel_codes


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        (np.linspace(7, 7.6, 50), [-1], ["-1"]),
        (range(100), [-1], ["-1"]),
        (range(98), [998, 999], ["998", "999"]),
        (range(-20, 20), [-1], []),
        (range(18, 100), [99], []),
        (range(60, 1200), [999], []),
    ],
)
def test_spikes_that_look_like_codes(usual, odd, expected):
    assert sentinel_codes(pd.Series([*usual, *odd * 20], dtype=float).value_counts()) == expected
