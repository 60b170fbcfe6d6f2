"""A driver's values become Arrow columns of the right type."""

from rankshift_assets.sources.sql.values import as_column


def test_a_bit_is_its_number():
    assert as_column([b"\x01", None, b"\x00", b"\x10"]).to_pylist() == [1, None, 0, 16]
    assert as_column([b"\x01", b"\x01\xff"]).to_pylist() == ["1", "01ff"]
