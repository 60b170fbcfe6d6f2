"""An identifier is the same in any spelling, and one that has lost digits is refused."""

from decimal import Decimal

import pytest

from rankshift_assets.errors import InputError
from rankshift_assets.sources.cells import identifiers
from rankshift_assets_tests.sources.cells.columns import column


@pytest.mark.parametrize(
    "cells",
    [
        ["7", "100000"],
        ["7.0", "100000"],
        ["7", "1e+05"],
        ["7", "100,000"],
        ["7,00", "100000,00"],
        [7.0, 1e5],
        [Decimal("7.00"), Decimal("100000.00")],
    ],
)
def test_one_identifier_in_any_spelling(cells):
    assert identifiers.identifiers(column(cells)).to_list() == [7, 100_000]


def test_long_identifiers_keep_their_digits_or_are_refused():
    assert identifiers.validated_id_text(column([2**63 - 1])).to_list() == [str(2**63 - 1)]
    for lossy in (["1.23457E+11"], [float(2**60)]):
        with pytest.raises(InputError, match="lost digits"):
            identifiers.identifiers(column(lossy))
