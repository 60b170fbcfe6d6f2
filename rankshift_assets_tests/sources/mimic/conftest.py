import pytest

from rankshift_assets_tests.sources.mimic.builder import Builder


@pytest.fixture
def mimic(tmp_path):
    return Builder(tmp_path)
