"""Readers see the proper names of algorithms, and CSV files keep their keys."""

from rankshift_assets.learners.catalogue import BUILT_IN
from rankshift_assets.report.cells import Table
from rankshift_assets.report.names import ALGORITHMS, DisplayNames, proper


def test_a_reader_gets_proper_names_and_a_csv_file_the_keys(tmp_path):
    assert set(BUILT_IN) <= set(ALGORITHMS)
    table = Table("T", [{"Algorithm": proper.cell(key)} for key in ("gru_d", "random_forest", "my_own")])
    table.write_csv(tmp_path / "t.csv", synthetic=False)
    assert table.text == [["GRU-D"], ["Random forest"], ["my_own"]]
    assert (tmp_path / "t.csv").read_text("utf-8-sig").split() == ["Algorithm", "gru_d", "random_forest", "my_own"]
    assert DisplayNames(["LightGBM", "lightgbm"]).heading("lightgbm") == "lightgbm"
