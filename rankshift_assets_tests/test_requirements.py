"""The lowest versions that pyproject.toml allows can work together."""

import tomllib
from importlib import metadata

from packaging.requirements import Requirement

from rankshift_assets_tests.helpers import ROOT


def test_pandas_accepts_the_lowest_version_of_each_library_that_it_uses():
    ours = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    lowest = {needed.name.lower(): bound.version for needed in ours for bound in needed.specifier}
    # An installer does not hold us to these, and pandas refuses an older one only when it is needed.
    optional = [Requirement(line) for line in metadata.requires("pandas") if "extra ==" in line]
    of_pandas = [needed for needed in optional if needed.name.lower() in lowest]
    assert "openpyxl" in {needed.name for needed in of_pandas}
    assert [str(needed) for needed in of_pandas if lowest[needed.name.lower()] not in needed.specifier] == []
